package protect

import (
	"context"
	"errors"
	"math/bits"
	"slices"
	"time"

	"ftnet/internal/parallel"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/changes/byrow"
	"ftnet/models/fault"
)

// Question says when a flip breaks a row: always if it makes an output NaN or infinite, and as the fields say.
type Question struct {
	Network *models.Network
	Rows    models.Matrix
	// Behaviour's Bits and Protection say which bits can flip.
	fault.Behaviour
	// Classifier adds a change of the top class. That is the lowest on a tie, so a tie with a higher class breaks nothing.
	Classifier bool
	// Budget, if set, adds a change of an output, after the head, by more than this.
	Budget models.PerOutput
	// CountRows goes on with a bit after the first row that it breaks.
	CountRows bool
}

func (q *Question) judge() judge {
	return judge{head: q.Network.Head, classifier: q.Classifier, budget: q.Budget}
}

const (
	workUnit   = 1_000_000 // the multiply-adds in one of [prove.Limits.Work]
	cacheBytes = 512 << 20
	roundSpans = 32 // a limit on work is looked at between rounds, so the result does not depend on the cores
)

// search is what the workers share.
type search struct {
	Question
	atlas    *fault.Atlas
	prepared *byrow.Network
	cache    []*byrow.Row // the first rows
	workers  []*worker
}

func newSearch(q Question) (*search, error) {
	if q.Rows.Rows == 0 || q.Rows.Cols != q.Network.Inputs() {
		return nil, errors.New("critical bits are found on rows that the network takes, and there are none")
	}
	if err := errors.Join(q.Budget.Validate(q.Network.Outputs()), changes.CheckSize(q.Network)); err != nil {
		return nil, err
	}
	var options byrow.Options
	if !q.Network.Integer() { // with codings, sums overflow as float32's do
		options.Codings = slices.Repeat([]models.Coding{{Format: models.Float32}}, len(q.Network.Nodes)+1)
	}
	prepared, err := byrow.Prepare(q.Network, options)
	if err != nil {
		return nil, err
	}
	q.Model = fault.WeightBitFlip
	s := &search{Question: q, atlas: fault.NewAtlas(q.Network), prepared: prepared}
	for range parallel.Workers() {
		s.workers = append(s.workers, &worker{search: s, evaluator: prepared.NewEvaluator(), judge: q.judge()})
	}
	return s, nil
}

// work is what has been done, in the units of [prove.Limits.Work].
func (s *search) work() (total int64) {
	for _, w := range s.workers {
		total += w.evaluator.Work() + w.overhead
	}
	return total / workUnit
}

// fillCache runs further rows through the healthy network, up to a total.
func (s *search) fillCache(ctx context.Context, rows int) {
	from := len(s.cache)
	s.cache = append(s.cache, make([]*byrow.Row, rows-from)...)
	parallel.For(rows-from, func(id, i int) {
		if ctx.Err() == nil {
			s.cache[from+i] = s.workers[id].evaluator.NewRow(s.Rows.Row(from + i))
		}
	})
}

// within ends a context at the time limit.
func within(ctx context.Context, limits prove.Limits) (context.Context, context.CancelFunc) {
	if limits.Time == prove.NoTimeLimit {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, limits.Time)
}

// Search flips every open bit of every stored value, one at a time, on every row. Whatever a limit or
// the context leaves untried is undecided.
func Search(ctx context.Context, q Question, limits prove.Limits) (*Critical, error) {
	started := time.Now()
	s, err := newSearch(q)
	if err != nil {
		return nil, err
	}
	timed, cancel := within(ctx, limits)
	defer cancel()
	s.fillCache(timed, min(q.Rows.Rows, cacheBytes/s.prepared.RowBytes()))
	c, spans := &Critical{}, s.spans()
	for first := 0; first < len(spans); first += roundSpans {
		round := spans[first:min(first+roundSpans, len(spans))]
		found, decided := make([][]Bit, len(round)), make([]bool, len(round))
		if timed.Err() == nil && (limits.Work <= 0 || s.work() < limits.Work) {
			parallel.For(len(round), func(id, i int) { found[i], decided[i] = s.workers[id].sweep(timed, round[i]) })
		}
		for i, span := range round {
			c.Bits = append(c.Bits, found[i]...)
			if !decided[i] {
				c.Undecided += s.openBits(span)
			}
		}
		if limits.Progress != nil && decided[0] {
			limits.Progress(prove.Progress{Done: float64(first) / float64(len(spans)), Status: "looking for critical bits"})
		}
	}
	c.Effort = prove.Effort{Work: s.work(), Elapsed: time.Since(started), Stopped: prove.OutOfWork}
	switch {
	case c.Undecided == 0:
		c.Stopped = prove.Finished
	case ctx.Err() != nil:
		c.Stopped = prove.Interrupted
	case timed.Err() != nil:
		c.Stopped = prove.OutOfTime
	}
	return c, nil
}

func (s *search) openBits(span Span) (open int64) {
	if s.Protection == nil || s.Protection.Values[span.Tensor.TensorID] == nil {
		return int64(span.To-span.From) * int64(bits.OnesCount32(s.Open(span.Tensor, -1)))
	}
	for index := span.From; index < span.To; index++ {
		open += int64(bits.OnesCount32(s.Open(span.Tensor, index)))
	}
	return open
}

// spans cuts the tensors into jobs, the last layers first: their flips cost least to try.
func (s *search) spans() (spans []Span) {
	const spanWork, mostValues, leastValues = 1 << 32, 64, 4
	values := min(max(spanWork/32/s.Rows.Rows/max(s.Network.MultiplyAdds(), 1), leastValues), mostValues)
	for _, t := range slices.Backward(s.atlas.Tensors()) {
		size := values
		if s.byNeuron(t) {
			size = t.PerUnit
		}
		for from := 0; from < len(t.Values) && s.Exposed(t); from += size {
			spans = append(spans, Span{t, from, min(from+size, len(t.Values))})
		}
	}
	return spans
}

// byNeuron reports whether a tensor belongs to an integer dense layer.
func (s *search) byNeuron(t *fault.Tensor) bool {
	_, shifts := s.prepared.SumChange(new(s.hit(t, 0, 0)))
	return shifts
}

func (s *search) hit(t *fault.Tensor, index, bit int) changes.Hit {
	f := t.Site(index)
	f.Flips = 1 << bit
	return changes.HitOf(s.atlas, f)
}
