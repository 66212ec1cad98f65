package protect

import (
	"context"
	"math/bits"

	"ftnet/models/changes"
	"ftnet/models/changes/byrow"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// worker is one goroutine's memory.
type worker struct {
	*search
	evaluator *byrow.Evaluator
	judge     judge
	overhead  int64 // work that the evaluator does not count

	flips []flip
	hits  []changes.Hit // by flip, unless they are one neuron's
	// Where they are one neuron's: each value's first flip, and the largest change of a code.
	starts  []int
	largest int64
	harms   byrow.Outcomes[harm]
	last    harm // of [worker.run]
}

// flip is one of the bits that are being tried.
type flip struct {
	index, bit int32
	change     int32 // of an integer code
	rows       int32 // that it broke
}

// What it costs, in multiply-adds, to start an evaluation, to list a flip, and to turn a sum into a code.
const callCost, listCost, codeCost = 2000, 100, 64

// take makes a row the present one.
func (w *worker) take(row int) {
	w.overhead += callCost
	if row < len(w.cache) {
		w.evaluator.Use(w.cache[row])
		w.judge.expect(w.cache[row].Logits())
	} else {
		w.judge.expect(w.evaluator.Enter(w.Rows.Row(row)))
	}
}

// list lays out the flips of a span, which is one neuron's if byNeuron.
func (w *worker) list(span Span, byNeuron bool) {
	w.flips, w.hits, w.starts, w.largest = w.flips[:0], w.hits[:0], w.starts[:0], 0
	t := span.Tensor
	for index := span.From; index < span.To; index++ {
		w.starts = append(w.starts, len(w.flips))
		coding := t.Coding(index)
		code := coding.Code(t.Values[index])
		for open := w.Open(t, index); open != 0; open &= open - 1 {
			f := flip{index: int32(index), bit: int32(bits.TrailingZeros32(open))}
			if byNeuron {
				f.change = coding.FlipCode(code, 1<<f.bit) - code // it wraps, as the sum does
				w.largest = max(w.largest, int64(f.change), -int64(f.change))
			} else {
				w.hits = append(w.hits, w.hit(t, index, int(f.bit)))
			}
			w.flips = append(w.flips, f)
		}
	}
	w.starts, w.overhead = append(w.starts, len(w.flips)), w.overhead+listCost*int64(len(w.flips))
}

// sweep tries a span's flips on every row, and reports whether it got through.
func (w *worker) sweep(ctx context.Context, span Span) (critical []Bit, decided bool) {
	byNeuron := w.byNeuron(span.Tensor)
	w.list(span, byNeuron)
	count := func(f *flip, h *harm) {
		if h.breaks && (w.CountRows || f.rows == 0) {
			f.rows++
		}
	}
	for row := 0; row < w.Rows.Rows && len(w.flips) > 0; row++ {
		if ctx.Err() != nil {
			return nil, false
		}
		w.take(row)
		if byNeuron {
			w.sweepNeuron(span, count)
			continue
		}
		for i := range w.flips {
			if f := &w.flips[i]; f.rows == 0 || w.CountRows {
				count(f, w.run(w.hits[i:i+1]))
			}
		}
	}
	for _, f := range w.flips {
		if f.rows > 0 {
			critical = append(critical, Bit{Tensor: span.Tensor, Index: f.index, Bit: f.bit, Rows: f.rows})
		}
	}
	return critical, true
}

// run gives the harm of hits at the present row. It lasts until the next call.
func (w *worker) run(hits []changes.Hit) *harm {
	w.overhead += callCost
	w.last = w.judge.harm(w.evaluator.Run(hits))
	return &w.last
}

// sweepNeuron visits those flips of a neuron's weights or bias that change its code at the present
// row. All that give it the same code share an evaluation.
func (w *worker) sweepNeuron(span Span, visit func(*flip, *harm)) {
	t := span.Tensor
	n := w.evaluator.Neuron(t.Node, span.From/t.PerUnit)
	if t.Store == fault.Weight && n.Still(w.largest*(op.Codes-1)) {
		return
	}
	w.harms.Begin()
	judge := func(logits []float64) harm {
		w.overhead += callCost
		return w.judge.harm(logits)
	}
	for k := range span.To - span.From {
		x := int32(1)
		if t.Store == fault.Weight {
			x = n.Input(k)
		}
		if x == 0 {
			continue
		}
		flips := w.flips[w.starts[k]:w.starts[k+1]]
		w.overhead += codeCost * int64(len(flips))
		for i := range flips {
			if h := w.harms.Of(n, flips[i].change*x, judge); h != nil {
				visit(&flips[i], h)
			}
		}
	}
}
