package changes

import (
	"slices"

	"ftnet/models"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

// whole is any operator: where its input changes at all, its batched kernel runs again, in float64.
type whole[T kernel.Float] struct{}

func (whole[T]) All(e *Evaluator[T], i int, sums []kernel.Neuron[T]) {
	rerun(&e.rows64, e.batched.Kernel(i), sums, e.tile.values[e.nodes[i].inlet], 0, lanes)
}

func (whole[T]) Receive(e *Evaluator[T], i int, spans []Span[T]) {
	s := &e.stages[i]
	faultyBiases := slices.ContainsFunc(spans, func(sp Span[T]) bool { return len(sp.biases(i)) > 0 })
	if !faultyBiases && !e.stages[e.nodes[i].inlet].disturbed() {
		return
	}
	s.full = true
	received := e.received(i)
	rerun(&e.rows64, e.batched.Kernel(i), s.values, received, 0, lanes)
	for n := range spans {
		if sp := &spans[n]; len(sp.biases(i)) > 0 {
			rerun(&e.rows64, op.Forward[float64](e.edited(i, sp, sp.biases(i)).op), s.values, received, sp.From, sp.To)
		}
	}
}

// rowMemory is room for a tile's values row by row, as batched kernels take them.
type rowMemory[U kernel.Float] struct{ in, out []U }

// rerun applies a batched kernel to the lanes from…to−1.
func rerun[U, In, Out kernel.Float](m *rowMemory[U], k op.Kernel[U], sums []kernel.Neuron[Out], received []kernel.Neuron[In], from, to int) {
	const rowsAtOnce = 8 // more would thrash the cache where a row's length is a power of two
	in, out := len(received), len(sums)
	m.in, m.out = slices.Grow(m.in[:0], rowsAtOnce*in)[:rowsAtOnce*in], slices.Grow(m.out[:0], rowsAtOnce*out)[:rowsAtOnce*out]
	for ; from < to; from += rowsAtOnce {
		rows := min(rowsAtOnce, to-from)
		for j := range received {
			for row, x := range received[j][from : from+rows] {
				m.in[row*in+j] = U(x)
			}
		}
		k(m.out, m.in, rows)
		for j := range sums {
			lanes := sums[j][from : from+rows]
			for row := range lanes {
				lanes[row] = Out(m.out[row*out+j])
			}
		}
	}
}

// edit is a node's operator with one span's faulty stored values.
type edit[T kernel.Float] struct {
	of identity[T]
	op models.Op
}

func (e *Evaluator[T]) edited(i int, sp *Span[T], hits []Hit) *edit[T] {
	kept := &e.stages[i].edit
	if kept.of != sp.identity() {
		*kept = edit[T]{of: sp.identity(), op: Edited(e.nodes[i].Op, hits)}
	}
	return kept
}

// sumPlainly works out one output of a linear operator in a span's lanes, term by term in float64.
func (e *Evaluator[T]) sumPlainly(i int, o models.Linear, j int, sp *Span[T]) {
	inlet := e.nodes[i].inlet
	before, senders := &e.stages[inlet], e.tile.values[inlet]
	var sums kernel.Neuron[float64]
	e.row = o.Row(e.row[:0], j)
	for _, term := range e.row {
		sender := &senders[term.At]
		if before.disturbed() && (before.full || before.marked[term.At]) {
			sender = &before.values[term.At]
		}
		for lane := sp.From; lane < sp.To; lane++ {
			sums[lane] += term.Weight * float64(sender[lane])
		}
	}
	offset, _ := o.Offset(j)
	for lane := sp.From; lane < sp.To; lane++ {
		e.stages[i].values[j][lane] = T(sums[lane] + offset)
	}
}
