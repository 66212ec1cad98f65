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

	blockScratch []kernel.Neuron[T] // see shallow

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

// tileAt takes a healthy tile from the cache, or works it out.
func (w *worker[T]) tileAt(index int) *tile[T] {
	if index < len(w.cache) {
		return w.cache[index]
	}
	w.healthy.run(w.healthy.scratch, index)
	return w.healthy.scratch
}

// runBatch runs some trials, step apart.
func (w *worker[T]) runBatch(ctx context.Context, first, step int64, trials int) {
	for len(w.groups)*w.copies < trials {
		w.groups = append(w.groups, &group[T]{})
	}
	if w.shallow != nil {
		w.runShallow(ctx, first, step, trials)
		return
	}
	for index := 0; index < w.tiles && ctx.Err() == nil; index++ {
		t := w.tileAt(index)
		for done := 0; done < trials; done += w.copies {
			g := w.groups[done/w.copies]
			if w.PerRow {
				g = w.groups[0] // nothing lasts from tile to tile
			}
			if w.PerRow || index == 0 {
				w.drawGroup(g, index, first+int64(done)*step, step, min(w.copies, trials-done))
			}
			if changes := w.run(t, g.spans); changes != nil {
				g.score.Add(changes, &t.want)
			}
			if w.PerRow || index == w.tiles-1 {
				for i := range g.spans {
					w.record(w.harvest(&g.score, &g.spans[i]), g.spans[i].hits)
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

// harvest adds up a span's lanes into the outcome of its fault set.
func (w *worker[T]) harvest(score *kernel.Score[T], sp *span[T]) *outcome {
	var squares, magnitudes, products, changed, lost, broken float64
	var largest T
	counts, worstLane := &score.Counts, 0
	for lane := sp.from; lane < min(sp.to, lanes); lane++ {
		squares, magnitudes, products = squares+score.Sums.Squares[lane], magnitudes+score.Sums.Magnitudes[lane], products+score.Sums.Products[lane]
		changed, lost, broken = changed+float64(counts.Changed[lane]), lost+float64(counts.Lost[lane]), broken+float64(counts.Broken[lane])
		if counts.Largest[lane] > largest {
			largest, worstLane = counts.Largest[lane], lane
		}
	}
	o := &w.outcome
	*o = outcome{trial: sp.trial, largest: float64(largest), brokenRow: -1, figures: [...]float64{
		squaredDeviation: squares, absoluteDeviation: magnitudes, addedError: 2*products + squares,
		changedRows: changed, lostRows: lost, brokenRows: broken,
	}}
	o.row, _ = w.row(int(counts.LargestAt[worstLane]), worstLane)
	for lane := sp.from; broken > 0 && o.brokenRow < 0; lane++ {
		if counts.Broken[lane] > 0 {
			o.brokenRow, _ = w.row(int(counts.BrokenAt[lane]), lane)
		}
	}
	if !w.Classifier {
		o.figures[changedRows], o.figures[lostRows] = 0, 0
	}
	if w.Targets.Rows == 0 {
		o.figures[addedError] = 0
	}
	return o
}
