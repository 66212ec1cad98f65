package inject

import (
	"context"
	"slices"

	"ftnet/models/changes"
	"ftnet/models/kernel"
)

// worker is one goroutine's memory. None of it grows with the number of trials.
type worker[T kernel.Float] struct {
	*campaign[T]
	evaluator *changes.Evaluator[T]
	drawer    *drawer
	scratch   *tile[T]  // for a tile that is not in the cache
	outputs   []float64 // of one row
	groups    []*group[T]
	tally     tally
	outcome   outcome

	faultyReturn  returned           // see throughHead
	noMargins     kernel.Expected[T] // see score
	bundleScratch []kernel.Neuron[T] // see shallow

	// record takes each fault set's outcome. It is the tally's, unless a pilot run wants them.
	record  func(*outcome, []changes.Hit)
	options Options
}

// group is the fault sets that share the lanes of a tile, and their score so far.
type group[T kernel.Float] struct {
	score kernel.Score[T]
	// ofLogits has the classes, where score is of what a head returns or outputs fail. Otherwise it is nil.
	ofLogits *kernel.Score[T]
	spans    []changes.Span[T]
	trials   []int64    // by span
	rows     [lanes]int // by span, where each row has faults of its own
}

func (c *campaign[T]) worker(id int) *worker[T] {
	if c.workers[id] == nil {
		w := &worker[T]{campaign: c, evaluator: c.setup.NewEvaluator(), drawer: c.drawer(), faultyReturn: newReturned(c.net.Outputs())}
		w.scratch, w.outputs = c.newTile(w.evaluator.Scratch()), make([]float64, c.net.Outputs())
		w.noMargins.Margins = kernel.NewNeurons[T](c.net.Outputs())
		w.record = func(o *outcome, hits []changes.Hit) {
			w.tally.add(o, hits, c.ranking)
			w.options.note(c.sampler, o, hits)
		}
		c.workers[id] = w
	}
	return c.workers[id]
}

// tileAt takes a healthy tile from the cache, or works it out.
func (w *worker[T]) tileAt(index int) *tile[T] {
	if index < len(w.cache) {
		return w.cache[index]
	}
	w.enter(w.scratch, index)
	return w.scratch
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
	w.evaluator.Release()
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
		g.score, g.spans, g.trials = kernel.Score[T]{}, g.spans[:0], g.trials[:0]
		if w.Classifier && (w.outputsTie || !w.net.Head.None()) {
			g.ofLogits = &kernel.Score[T]{}
		}
	}
	return w.groups[:n]
}

// addSpan draws a fault set for some lanes, in the memory of the span that was last in its place.
func (w *worker[T]) addSpan(g *group[T], trial int64, row, from, width int) {
	g.spans = slices.Grow(g.spans, 1)[:len(g.spans)+1]
	sp := &g.spans[len(g.spans)-1]
	sp.From, sp.To, sp.Hits, g.trials = from, from+width, w.drawer.draw(sp.Hits, trial, row), append(g.trials, trial)
	g.rows[len(g.spans)-1] = row
	if w.shallow != nil {
		w.shallow.Index(sp)
	} else {
		w.setup.Index(sp)
	}
}

func (w *worker[T]) score(t *tile[T], g *group[T]) {
	moves := w.evaluator.Run(t.Tile, g.spans)
	if moves == nil {
		return
	}
	if g.ofLogits != nil && w.outputsTie {
		// A margin plus a change would leave the class to rounding.
		w.noMargins.Classes, w.noMargins.Residuals = t.want.Classes, t.want.Residuals
		g.ofLogits.Add(w.evaluator.Outputs(), &w.noMargins)
	} else if g.ofLogits != nil {
		g.ofLogits.Add(moves, &t.want)
	}
	if !w.net.Head.None() {
		w.throughHead(moves, t.returned)
	}
	g.score.Add(moves, &t.want)
}

func (w *worker[T]) recordAll(g *group[T]) {
	if g.ofLogits != nil {
		g.score.Counts.Changed, g.score.Counts.Lost = g.ofLogits.Counts.Changed, g.ofLogits.Counts.Lost
	}
	for i := range g.spans {
		w.record(w.harvest(g, i), g.spans[i].Hits)
	}
}

// harvest adds up a span's lanes into the outcome of its fault set.
func (w *worker[T]) harvest(g *group[T], span int) *outcome {
	score, sp := &g.score, &g.spans[span]
	var squares, magnitudes, products, changed, lost, broken float64
	var largest T
	counts, worstLane := &score.Counts, 0
	for lane := sp.From; lane < sp.To; lane++ {
		squares, magnitudes, products = squares+score.Sums.Squares[lane], magnitudes+score.Sums.Magnitudes[lane], products+score.Sums.Products[lane]
		changed, lost, broken = changed+float64(counts.Changed[lane]), lost+float64(counts.Lost[lane]), broken+float64(counts.Broken[lane])
		if counts.Largest[lane] > largest {
			largest, worstLane = counts.Largest[lane], lane
		}
	}
	o := &w.outcome
	*o = outcome{trial: g.trials[span], largest: float64(largest), brokenRow: -1, figures: [...]float64{
		squaredDeviation: squares, absoluteDeviation: magnitudes, addedError: 2*products + squares,
		changedRows: changed, lostRows: lost, brokenRows: broken,
	}}
	o.row = g.rows[span]
	if !w.PerRow {
		o.row, _ = w.row(int(counts.LargestAt[worstLane]), worstLane)
	}
	for lane := sp.From; broken > 0 && o.brokenRow < 0; lane++ {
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
