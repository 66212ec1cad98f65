package inject

import (
	"context"
	"slices"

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

	faultyReturn returned           // see throughHead
	blockScratch []kernel.Neuron[T] // see shallow

	// record takes each fault set's outcome. It is the tally's, unless a pilot run wants them.
	record func(*outcome, []hit)
}

// group is the fault sets that share the lanes of a tile, and their score so far.
type group[T kernel.Float] struct {
	score kernel.Score[T]
	// ofLogits has the classes, where score is of what a head returns. Otherwise it is nil.
	ofLogits *kernel.Score[T]
	spans    []span[T]
}

func (c *campaign[T]) worker(id int) *worker[T] {
	if c.workers[id] == nil {
		w := &worker[T]{engine: newEngine(c), drawer: c.drawer(), healthy: newHealthyPass(c), faultyReturn: newReturned(c.net.Outputs())}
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
	if w.PerRow {
		w.runRows(ctx, first, step, trials)
		return
	}
	width := w.rows
	if w.copies == 1 {
		width = lanes // padding takes the faults too, so that whole vectors can be used
	}
	groups := w.emptyGroups((trials + w.copies - 1) / w.copies)
	for i := range trials {
		w.addSpan(groups[i/w.copies], first+int64(i)*step, 0, i%w.copies*width, width)
	}
	if w.shallow != nil {
		w.runShallow(ctx, groups)
		return
	}
	for index := 0; index < w.tiles && ctx.Err() == nil; index++ {
		t := w.tileAt(index)
		for _, g := range groups {
			w.score(t, g)
		}
	}
	w.mendWeights()
	for _, g := range groups {
		w.recordAll(g)
	}
}

// runRows is runBatch where each row has a fault set of its own, and so a span of one lane.
func (w *worker[T]) runRows(ctx context.Context, first, step int64, trials int) {
	for index := 0; index < w.tiles; index++ {
		t, length := w.tileAt(index), min(lanes, w.rows-index*lanes)
		for set, sets := 0, trials*length; set < sets; {
			if ctx.Err() != nil {
				return
			}
			g, used := w.emptyGroups(1)[0], w.copies*length
			for end := min(sets, set+w.atOnce, (set/used+1)*used); set < end; set++ {
				row, _ := w.row(index, set%used)
				w.addSpan(g, first+int64(set/length)*step, row, set%used, 1)
			}
			w.score(t, g)
			w.recordAll(g)
		}
	}
}

func (w *worker[T]) emptyGroups(n int) []*group[T] {
	for len(w.groups) < n {
		w.groups = append(w.groups, &group[T]{})
	}
	for _, g := range w.groups[:n] {
		g.score, g.spans = kernel.Score[T]{}, g.spans[:0]
		if w.Classifier && !w.net.Head.None() {
			g.ofLogits = &kernel.Score[T]{}
		}
	}
	return w.groups[:n]
}

// addSpan draws a fault set for some lanes, in the memory of the span that was last in its place.
func (w *worker[T]) addSpan(g *group[T], trial int64, row, from, width int) {
	g.spans = slices.Grow(g.spans, 1)[:len(g.spans)+1]
	sp := &g.spans[len(g.spans)-1]
	sp.trial, sp.from, sp.to, sp.hits = trial, from, from+width, w.drawer.draw(sp.hits, trial, row)
	sp.index(w.net)
}

func (w *worker[T]) score(t *tile[T], g *group[T]) {
	changes := w.run(t, g.spans)
	if changes == nil {
		return
	}
	if g.ofLogits != nil {
		g.ofLogits.Add(changes, &t.want)
	}
	if !w.net.Head.None() {
		w.throughHead(changes, t.returned)
	}
	g.score.Add(changes, &t.want)
}

func (w *worker[T]) recordAll(g *group[T]) {
	if g.ofLogits != nil {
		g.score.Counts.Changed, g.score.Counts.Lost = g.ofLogits.Counts.Changed, g.ofLogits.Counts.Lost
	}
	for i := range g.spans {
		w.record(w.harvest(&g.score, &g.spans[i]), g.spans[i].hits)
	}
}

// harvest adds up a span's lanes into the outcome of its fault set.
func (w *worker[T]) harvest(score *kernel.Score[T], sp *span[T]) *outcome {
	var squares, magnitudes, products, changed, lost, broken float64
	var largest T
	counts, worstLane := &score.Counts, 0
	for lane := sp.from; lane < sp.to; lane++ {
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
