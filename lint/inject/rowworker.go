package inject

import (
	"context"
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/changes/byrow"
)

// rowWorker is one goroutine's memory in a [rowCampaign].
type rowWorker struct {
	*rowCampaign
	evaluator *byrow.Evaluator
	drawer    *drawer
	returned  []float64
	tally     tally

	// By trial of the batch under way.
	sets   [][]changes.Hit
	scores []score
	plain  []int // the trials that are not in the sweep
	sweep  sweep

	// record takes each fault set's outcome. It is the tally's, unless a pilot run wants them.
	record  func(*outcome, []changes.Hit)
	options Options
}

// score is how far one fault set moved the outputs of some rows. A row is broken if the change of
// an output is NaN or beyond float32's range. It then counts as wrong, and in nothing else.
type score struct {
	squares, magnitudes, products, largest float64
	changed, lost, broken                  int32
	row, brokenRow                         int32 // the first with the largest change, and the first that is broken
}

// add takes the score of later rows.
func (s *score) add(later *score) {
	if later.largest > s.largest {
		s.largest, s.row = later.largest, later.row
	}
	if later.broken > 0 && s.broken == 0 {
		s.brokenRow = later.brokenRow
	}
	s.squares, s.magnitudes, s.products = s.squares+later.squares, s.magnitudes+later.magnitudes, s.products+later.products
	s.changed, s.lost, s.broken = s.changed+later.changed, s.lost+later.lost, s.broken+later.broken
}

func (c *rowCampaign) worker(id int) *rowWorker {
	if c.workers[id] == nil {
		w := &rowWorker{rowCampaign: c, evaluator: c.prepared.NewEvaluator(), drawer: c.drawer(), returned: make([]float64, c.net.Outputs())}
		w.record = func(o *outcome, hits []changes.Hit) {
			w.tally.add(o, hits, c.ranking)
			w.options.note(c.sampler, o, hits)
		}
		c.workers[id] = w
	}
	return c.workers[id]
}

// judge scores one row's faulty logits, which are nil if they did not change.
func (w *rowWorker) judge(row int, logits []float64) score {
	s, want := score{row: int32(row), brokenRow: int32(row)}, &w.expected[row]
	if logits == nil {
		return s
	}
	right, returned := int32(count(want.top == want.label)), logits
	broken := score{lost: right, broken: 1, row: s.row, brokenRow: s.row}
	if !w.head.None() {
		for k, y := range logits {
			if !(math.Abs(y-want.logits[k]) < math.MaxFloat32) {
				return broken // even where the head would hide it
			}
		}
		returned = w.returned
		copy(returned, logits)
		w.head.Apply(returned)
	}
	squares, magnitudes, largest := 0.0, 0.0, uint64(0) // sizes rank as their bits do, which compare faster
	for k, y := range returned {
		change := y - want.returned[k]
		size := math.Abs(change)
		if !(size < math.MaxFloat32) {
			return broken
		}
		squares, magnitudes, largest = squares+change*change, magnitudes+size, max(largest, math.Float64bits(size))
		if want.residuals != nil {
			s.products += change * want.residuals[k]
		}
	}
	s.squares, s.magnitudes, s.largest = squares, magnitudes, math.Float64frombits(largest)
	top := models.TopClass(logits)
	s.changed, s.lost = int32(count(top != want.top)), right-int32(count(top == want.label))
	return s
}

func (w *rowWorker) recordScore(trial int64, s *score, hits []changes.Hit) {
	o := outcome{trial: trial, largest: s.largest, row: int(s.row), brokenRow: -1}
	o.figures[squaredDeviation], o.figures[absoluteDeviation], o.figures[brokenRows] = s.squares, s.magnitudes, float64(s.broken)
	if s.broken > 0 {
		o.brokenRow = int(s.brokenRow)
	}
	if w.Classifier {
		o.figures[changedRows], o.figures[lostRows] = float64(s.changed), float64(s.lost)
	}
	if w.Targets.Rows > 0 {
		o.figures[addedError] = 2*s.products + s.squares
	}
	w.record(&o, hits)
}

// take makes a row the evaluator's present one.
func (w *rowWorker) take(row int) {
	if row < len(w.cache) {
		w.evaluator.Use(w.cache[row])
	} else {
		w.evaluator.Enter(w.Rows.Row(row))
	}
}

// runBatch runs some trials, step apart.
func (w *rowWorker) runBatch(ctx context.Context, first, step int64, trials int) {
	grow(&w.sets, trials-1)
	if w.runsWhole() {
		w.runWhole(ctx, first, step, trials)
		return
	}
	if w.PerRow {
		w.runRows(ctx, first, step, trials)
		return
	}
	w.scores, w.plain = slices.Grow(w.scores[:0], trials)[:trials], w.plain[:0]
	clear(w.scores)
	w.sweep.reset()
	for i := range trials {
		w.sets[i] = w.drawer.draw(w.sets[i], first+int64(i)*step, 0)
		if len(w.sets[i]) > 0 && !w.sweep.add(w.prepared, i, w.sets[i]) {
			w.plain = append(w.plain, i)
		}
	}
	w.sweep.arrange()
	for from := 0; from < w.Rows.Rows; {
		to := max(from+1, min(from+w.rowsAtOnce(), len(w.cache)))
		w.runTogether(ctx, from, to)
		from = to
	}
	for i := 0; i < trials && ctx.Err() == nil; i++ {
		w.recordScore(first+int64(i)*step, &w.scores[i], w.sets[i])
	}
}

// rowsAtOnce is how many rows stay in cache while a batch goes through them. A large fault set is
// better written into the weights once for all rows.
func (w *rowWorker) rowsAtOnce() int {
	const largeSet, cachedBytes = 16, 256 << 10
	if w.expectedHits() > largeSet {
		return len(w.cache)
	}
	return cachedBytes / w.prepared.RowBytes()
}

// runTogether runs the batch on the rows from…to−1, which are in the cache unless there is just one.
func (w *rowWorker) runTogether(ctx context.Context, from, to int) {
	if ctx.Err() != nil {
		return
	}
	w.take(from)
	eachRow := func(visit func(row int)) {
		for row := from; row < to; row++ {
			if to-from > 1 {
				w.take(row)
			}
			visit(row)
		}
	}
	for n, i := range w.plain {
		if (n%64 == 0 || to-from > 1) && ctx.Err() != nil {
			return
		}
		w.evaluator.Strike(w.sets[i])
		eachRow(func(row int) {
			if logits := w.evaluator.Faulty(); logits != nil {
				s := w.judge(row, logits)
				w.scores[i].add(&s)
			}
		})
	}
	for k := range w.sweep.neurons {
		eachRow(func(row int) { w.sweepNeuron(&w.sweep.neurons[k], row) })
	}
}

// runRows is runBatch where each row has a fault set of its own.
func (w *rowWorker) runRows(ctx context.Context, first, step int64, trials int) {
	for row := 0; row < w.Rows.Rows && ctx.Err() == nil; row++ {
		w.take(row)
		for i := range int64(trials) {
			w.sets[0] = w.drawer.draw(w.sets[0], first+i*step, row)
			s := w.judge(row, w.evaluator.Run(w.sets[0]))
			w.recordScore(first+i*step, &s, w.sets[0])
		}
	}
}
