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
	flips     []flip
	starts    []int // by value of the span: its first flip
}

// flip is one bit of the span under way.
type flip struct {
	Bit
	hit    [1]changes.Hit
	change int32 // of an integer weight's code
}

// What starting an evaluation costs, and turning a sum into a code, in multiply-adds.
const callCost, codeCost = 2000, 32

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

// run gives the present row's logits under one hit, or nil if they do not change.
func (w *worker) run(hit *[1]changes.Hit) []float64 {
	w.overhead += callCost
	return w.evaluator.Run(hit[:])
}

// list lays out a span's flips, and gives the largest change of a code among them.
func (w *worker) list(span Span) (largest int64) {
	w.flips, w.starts = w.flips[:0], w.starts[:0]
	for index := span.From; index < span.To; index++ {
		w.starts = append(w.starts, len(w.flips))
		for open := w.Open(span.Tensor, index); open != 0; open &= open - 1 {
			bit := bits.TrailingZeros32(open)
			f := flip{Bit: Bit{Tensor: span.Tensor, Index: int32(index), Bit: int32(bit)}, hit: [1]changes.Hit{w.hit(span.Tensor, index, bit)}}
			f.change, _ = w.prepared.SumChange(&f.hit[0])
			w.flips, largest = append(w.flips, f), max(largest, magnitude(f.change))
		}
	}
	w.starts = append(w.starts, len(w.flips))
	return largest
}

func magnitude(x int32) int64 { return max(int64(x), -int64(x)) }

// sweep tries a span's flips on every row, and reports whether it got through.
func (w *worker) sweep(ctx context.Context, span Span) (critical []Bit, decided bool) {
	largest, byNeuron := w.list(span), w.byNeuron(span.Tensor)
	for row := 0; row < w.Rows.Rows && len(w.flips) > 0; row++ {
		if ctx.Err() != nil {
			return nil, false
		}
		w.take(row)
		if byNeuron {
			w.sweepNeuron(span, largest)
			continue
		}
		for i := range w.flips {
			if f := &w.flips[i]; (f.Rows == 0 || w.CountRows) && w.judge.breaks(w.run(&f.hit)) {
				f.Rows++
			}
		}
	}
	for i := range w.flips {
		if f := &w.flips[i]; f.Rows > 0 {
			critical = append(critical, f.Bit)
		}
	}
	return critical, true
}

// sweepNeuron tries the flips of one neuron's weights or bias. Those that give it the same code share an evaluation.
func (w *worker) sweepNeuron(span Span, largestChange int64) {
	const broke, held = 1, 2
	t := span.Tensor
	n := w.evaluator.Neuron(t.Node, span.From/t.PerUnit)
	if t.Store == fault.Weight && n.Still(largestChange*(op.Codes-1)) {
		return
	}
	var outcomes [op.Codes]uint8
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
			code := n.Code(flips[i].change * x)
			outcome := &outcomes[uint8(code)]
			if *outcome == 0 {
				*outcome, w.overhead = held, w.overhead+callCost
				if w.judge.breaks(n.Logits(code)) {
					*outcome = broke
				}
			}
			if *outcome == broke && (w.CountRows || flips[i].Rows == 0) {
				flips[i].Rows++
			}
		}
	}
}
