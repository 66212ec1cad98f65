package inject

import (
	"math"

	"ftnet/internal/kernel"
	"ftnet/models"
)

// What a faulty connection costs a tile, in weights of a dense product: adding its term, and
// first checking every lane for a signal that would cancel.
const termCost, checkCost = 5, 50

// brokenLayer is a worker's copy of a dense layer, into which one set's faults are written. Where
// correcting the healthy sums would cost more than working them out, or would lose them in a huge
// signal, the layer is simply run again on this copy.
type brokenLayer[T kernel.Float] struct {
	weights kernel.Weights[T]
	start   []kernel.Neuron[T] // the biases, and what faulty synapses carry
	holds   *span[T]           // whose faults it has, if any
	finite  bool               // every weight is, so silent senders add nothing
}

// crowded reports whether the hits' terms would cost more than the layer's whole product.
func crowded(layer *models.Layer, hits []hit) bool {
	return !layer.Radial() && termCost*len(hits) > len(layer.Weights)
}

// shouldSumLayer reports whether to run layer l again for a span that has the whole tile.
func (e *engine[T]) shouldSumLayer(l int, signal kernel.Signal[T], sp *span[T]) bool {
	layer, hits, before := e.net.Layer(l), sp.connections(l), &e.stages[l-1]
	if len(hits) == 0 || layer.Radial() {
		return false
	}
	cost, mayCancel := termCost, e.wildValues && len(signal.Active) > 0
	if mayCancel {
		cost += checkCost
	}
	if crowded(layer, hits) || cost*len(hits) > layer.Out*max(e.tile.senders[l-1]-len(signal.Active), layer.In/16) {
		return true
	}
	if !mayCancel {
		return false
	}
	for i := range hits {
		before.touch(hits[i].from, e.tile.values[l-1])
	}
	for lane := range lanes {
		if firstCancelling(layer, hits, before.values, lane, e.tame[l-1]) < len(hits) {
			return true
		}
	}
	return false
}

// sumLayer works out all of layer l's sums from what it receives and its faulty weights.
func (e *engine[T]) sumLayer(l int, signal kernel.Signal[T], sp *span[T]) {
	s, before, broken := &e.stages[l], &e.stages[l-1], e.breakLayer(l, sp)
	received, changed := e.tile.values[l-1], signal.Active
	e.senders = e.senders[:0]
	for k, sending := range e.tile.sending[l-1] {
		if len(changed) > 0 && int(changed[0]) == k {
			sending, changed = true, changed[1:]
		}
		if sending || !broken.finite {
			e.senders = append(e.senders, int32(k))
		}
	}
	if len(signal.Active) > 0 {
		for _, k := range e.senders {
			before.touch(k, received)
		}
		received = before.values
	}
	s.dense = true
	broken.weights.Add(s.values, broken.start, kernel.Signal[T]{Values: received, Active: e.senders})
	if l == len(e.stages)-1 { // the output layer holds changes
		kernel.Changes(s.values, s.values, e.tile.values[l], e.all[:len(s.values)], kernel.NoFloor[T](), s.active)
	}
	if e.wildValues && len(signal.Active) > 0 && sp.connections(l)[0].effect == setSynapse && !allFinite(kernel.Flat(s.values)) {
		// A weight of 0 does not cut off an infinite signal, as a faulty synapse does.
		for _, h := range sp.connections(l) {
			before.touch(h.from, e.tile.values[l-1])
		}
		e.sumAfresh(l, sp, received, math.MaxFloat32)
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

// breakLayer gives the worker's copy of layer l, with the span's faults in it.
func (e *engine[T]) breakLayer(l int, sp *span[T]) *brokenLayer[T] {
	s, layer := &e.stages[l], e.net.Layer(l)
	if s.broken == nil {
		s.broken = &brokenLayer[T]{start: kernel.NewNeurons[T](layer.Out)}
		s.broken.weights.CopyFrom(e.weights[l])
	}
	b := s.broken
	if b.holds == sp {
		return b
	}
	e.mendLayer(l)
	b.holds, b.finite = sp, true
	hits := sp.connections(l)
	for j := range layer.Out {
		weights, step := b.weights.Row(j)
		start := 0.0
		if l < len(e.net.Layers) { // an output's bias is in neither its healthy sum nor this one
			start = layer.Bias[j]
		}
		for ; len(hits) > 0 && int(hits[0].neuron) == j; hits = hits[1:] {
			h, weight := &hits[0], T(hits[0].value)
			if h.effect == setSynapse {
				start, weight = start+h.weight(layer)*h.value, 0
			}
			weights[int(h.from)*step] = weight
			if !models.Finite(float64(weight)) {
				b.finite = false
			}
		}
		fill(b.start[j][:], T(start))
	}
	return b
}

// mendLayer takes the faults out of the worker's copy of layer l.
func (e *engine[T]) mendLayer(l int) {
	b, layer := e.stages[l].broken, e.net.Layer(l)
	if b == nil || b.holds == nil {
		return
	}
	if hits := b.holds.connections(l); crowded(layer, hits) {
		b.weights.CopyFrom(e.weights[l])
	} else {
		for i := range hits {
			weights, step := b.weights.Row(int(hits[i].neuron))
			weights[int(hits[i].from)*step] = T(hits[i].weight(layer))
		}
	}
	b.holds = nil
}

// mendWeights must run before the spans' memory is used for other sets.
func (e *engine[T]) mendWeights() {
	for l := 1; l < len(e.stages); l++ {
		e.mendLayer(l)
	}
}
