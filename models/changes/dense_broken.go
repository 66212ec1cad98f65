package changes

import (
	"math"

	"ftnet/models"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

// What a faulty connection costs a tile, in weights of a dense product: adding its term, and
// first checking every lane for a signal that would cancel.
const termCost, checkCost = 5, 50

// brokenLayer is an evaluator's copy of a dense layer, into which one set's faults are written. Where
// correcting the healthy sums would cost more than working them out, or would lose them in a huge
// signal, the layer is simply run again on this copy.
type brokenLayer[T kernel.Float] struct {
	weights kernel.Weights[T]
	start   []kernel.Neuron[T] // the biases, and what faulty connections carry
	holds   *Span[T]           // whose faults it has, if any
	finite  bool               // every weight is, so silent senders add nothing
}

// crowded reports whether the hits' terms would cost more than the layer's whole product.
func crowded(d *op.Dense, hits []Hit) bool {
	return termCost*len(hits) > d.In*d.Out
}

// shouldSumLayer reports whether to run node i again for a span that has the whole tile.
func (d *dense[T]) shouldSumLayer(e *Evaluator[T], i int, sp *Span[T]) bool {
	inlet, hits := e.nodes[i].inlet, sp.connections(i)
	before := &e.stages[inlet]
	if len(hits) == 0 {
		return false
	}
	cost, mayCancel := termCost, e.Wild && before.disturbed()
	if mayCancel {
		cost += checkCost
	}
	if crowded(d.Dense, hits) || cost*len(hits) > d.Out*max(e.tile.senders[inlet]-len(before.signal.Active), d.In/16) {
		return true
	}
	if !mayCancel {
		return false
	}
	for k := range hits {
		before.touch(hits[k].From, e.tile.values[inlet])
	}
	for lane := range lanes {
		if firstCancelling(d.Dense, hits, before.values, lane, e.tame[inlet]) < len(hits) {
			return true
		}
	}
	return false
}

// sumLayer works out all of node i's sums from what it receives and its faulty weights.
func (d *dense[T]) sumLayer(e *Evaluator[T], i int, sp *Span[T]) {
	inlet := e.nodes[i].inlet
	s, before, broken := &e.stages[i], &e.stages[inlet], d.breakLayer(e, i, sp)
	received, changed := e.tile.values[inlet], before.signal.Active
	senders := e.senders[:0]
	for k, sending := range e.tile.sending[inlet] {
		if len(changed) > 0 && int(changed[0]) == k {
			sending, changed = true, changed[1:]
		}
		if sending || !broken.finite {
			senders = append(senders, int32(k))
		}
	}
	if before.disturbed() {
		for _, k := range senders {
			before.touch(k, received)
		}
		received = before.values
	}
	s.full = true
	broken.weights.Add(s.values, broken.start, kernel.Signal[T]{Values: received, Active: senders})
	if e.holdsChanges(i) {
		kernel.Changes(s.values, s.values, e.tile.values[i], e.all[:len(s.values)], kernel.NoFloor[T](), s.active)
	}
	if e.Wild && before.disturbed() && sp.connections(i)[0].Kind == SetConnection && !allFinite(kernel.Flat(s.values)) {
		// A weight of 0 does not cut off an infinite signal, as a faulty connection does.
		for _, h := range sp.connections(i) {
			before.touch(h.From, e.tile.values[inlet])
		}
		d.sumAfresh(e, i, sp, received, math.MaxFloat32)
	}
}

func allFinite[T kernel.Float](values []T) bool {
	for _, x := range values {
		if !models.Finite(float64(x)) {
			return false
		}
	}
	return true
}

// breakLayer gives the evaluator's copy of node i, with the span's faults in it.
func (d *dense[T]) breakLayer(e *Evaluator[T], i int, sp *Span[T]) *brokenLayer[T] {
	s := &e.stages[i]
	if s.broken == nil {
		s.broken = &brokenLayer[T]{start: kernel.NewNeurons[T](d.Out)}
		s.broken.weights.CopyFrom(&d.weights)
	}
	b := s.broken
	if b.holds == sp {
		return b
	}
	d.mend(b, i)
	b.holds, b.finite = sp, true
	hits := sp.connections(i)
	for j := range d.Out {
		weights, step := b.weights.Row(j)
		start := 0.0
		if !e.holdsChanges(i) { // an output's bias is in neither its healthy sum nor this one
			start = d.Bias.Values[j]
		}
		for ; len(hits) > 0 && int(hits[0].To) == j; hits = hits[1:] {
			h, weight := &hits[0], T(hits[0].Value)
			if h.Kind == SetConnection {
				start, weight = start+weightAt(d.Dense, h)*h.Value, 0
			}
			weights[int(h.From)*step] = weight
			if !models.Finite(float64(weight)) {
				b.finite = false
			}
		}
		fill(b.start[j][:], T(start))
	}
	return b
}

// mend takes the faults out of the evaluator's copy of node i.
func (d *dense[T]) mend(b *brokenLayer[T], i int) {
	if b.holds == nil {
		return
	}
	if hits := b.holds.connections(i); crowded(d.Dense, hits) {
		b.weights.CopyFrom(&d.weights)
	} else {
		for k := range hits {
			weights, step := b.weights.Row(int(hits[k].To))
			weights[int(hits[k].From)*step] = T(weightAt(d.Dense, &hits[k]))
		}
	}
	b.holds = nil
}

// Release takes all faults out of the evaluator's copies of the weights.
func (e *Evaluator[T]) Release() {
	for _, i := range e.live {
		if b := e.stages[i].broken; b != nil {
			e.steps[i].(*dense[T]).mend(b, i)
		}
	}
}
