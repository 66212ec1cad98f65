package inject

import (
	"context"

	"ftnet/internal/kernel"
)

// worker is one goroutine's memory. None of it grows with the number of trials.
type worker[T kernel.Float] struct {
	*engine[T]
	drawer  *drawer
	healthy *healthyPass[T]
	groups  []*group[T]
	tally   tally
	outcome outcome
	// record takes each fault set's outcome. It is the tally's, unless a pilot run wants them.
	record func(*outcome, []hit)
}

// group is the fault sets that share the lanes of a tile, and their score so far.
type group[T kernel.Float] struct {
	score kernel.Score[T]
	spans []span[T]
}

func (c *campaign[T]) worker(id int) *worker[T] {
	if c.workers[id] == nil {
		w := &worker[T]{engine: newEngine(c), drawer: c.sampler.drawer(), healthy: newHealthyPass(c)}
		w.record = w.tally.add
		c.workers[id] = w
	}
	return c.workers[id]
}

// runBatch runs count trials, step apart.
func (w *worker[T]) runBatch(ctx context.Context, first, step int64, count int) {
	for len(w.groups)*w.copies < count {
		w.groups = append(w.groups, &group[T]{})
	}
	for index := 0; index < w.tiles && ctx.Err() == nil; index++ {
		t := w.healthy.scratch
		if index < len(w.cache) {
			t = w.cache[index]
		} else {
			w.healthy.run(t, index)
		}
		for done := 0; done < count; done += w.copies {
			g := w.groups[done/w.copies]
			if w.PerRow {
				g = w.groups[0] // nothing lasts from tile to tile
			}
			if w.PerRow || index == 0 {
				w.drawGroup(g, index, first+int64(done)*step, step, min(w.copies, count-done))
			}
			if changes := w.run(t, g.spans); changes != nil {
				g.score.Add(changes, &t.want)
			}
			if w.PerRow || index == w.tiles-1 {
				for i := range g.spans {
					w.harvest(&g.score, &g.spans[i], index)
				}
			}
		}
	}
}

// drawGroup deals the lanes of a tile to some trials: a span for each, or for each of its rows.
func (w *worker[T]) drawGroup(g *group[T], index int, first, step int64, trials int) {
	g.score, g.spans = kernel.Score[T]{}, g.spans[:0]
	length := min(lanes, w.rows-index*lanes) // the lanes of one trial
	width := length
	if w.PerRow {
		width = 1
	} else if w.copies == 1 {
		length, width = lanes, lanes // padding takes the faults too, so whole vectors can be used
	}
	for from := 0; from < trials*length; from += width {
		if len(g.spans) == cap(g.spans) {
			g.spans = append(g.spans, span[T]{})
		} else {
			g.spans = g.spans[:len(g.spans)+1] // with its slices, for reuse
		}
		sp := &g.spans[len(g.spans)-1]
		row, _ := w.row(index, from)
		sp.trial, sp.from, sp.to = first+int64(from/length)*step, from, from+width
		sp.hits = w.drawer.draw(sp.hits, sp.trial, row)
		sp.index(w.net)
	}
}

// harvest adds up a span's lanes, and records the outcome of its fault set.
func (w *worker[T]) harvest(score *kernel.Score[T], sp *span[T], index int) {
	o, counts := &w.outcome, &score.Counts
	*o = outcome{trial: sp.trial, brokenRow: -1}
	o.row, _ = w.row(index*int(one[T](w.PerRow)), sp.from)
	for lane := sp.from; lane < sp.to; lane++ {
		o.figures[squaredDeviation] += score.Sums.Squares[lane]
		o.figures[absoluteDeviation] += score.Sums.Magnitudes[lane]
		o.figures[changedRows] += float64(counts.Changed[lane])
		o.figures[lostRows] += float64(counts.Lost[lane])
		o.figures[brokenRows] += float64(counts.Broken[lane])
		o.figures[addedError] += 2*score.Sums.Products[lane] + score.Sums.Squares[lane]
		if largest := float64(counts.Largest[lane]); largest > o.largest {
			o.largest = largest
			o.row, _ = w.row(int(counts.LargestAt[lane]), lane)
		}
		if o.brokenRow < 0 && counts.Broken[lane] > 0 {
			o.brokenRow, _ = w.row(int(counts.BrokenAt[lane]), lane)
		}
	}
	if !w.Classifier {
		o.figures[changedRows], o.figures[lostRows] = 0, 0
	}
	if w.Targets.Rows == 0 {
		o.figures[addedError] = 0
	}
	w.record(o, sp.hits)
}
