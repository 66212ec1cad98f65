package byrow

import (
	"slices"

	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/op"
)

// roomOf is memory for node i's values.
func (e *Evaluator) roomOf(i int) []float64 {
	if e.room[i] == nil {
		e.room[i] = make([]float64, e.net.Width(i))
	}
	return e.room[i]
}

// evaluate works out all of node i in float64, with its faults, from the values of its sources.
func (e *Evaluator) evaluate(i int) {
	own := e.roomOf(i)
	e.values[i] = own
	if i == 0 {
		copy(own, e.row.front[0])
	} else {
		node := e.net.Node(i)
		received := models.Received(node, e.values, e.joined)
		if len(node.From) > 1 {
			e.joined = received
		}
		e.apply(i, own, received)
		for j := 0; j < len(own) && e.overflows; j++ {
			own[j] = changes.Overflow(own[j])
		}
		for j := 0; j < len(own) && node.Activation.Kind != models.Identity; j++ {
			own[j] = node.Activation.Eval(own[j])
		}
	}
	e.misreport(i)
}

// apply runs node i's operator with its faulty stored values and connections.
func (e *Evaluator) apply(i int, dst, received []float64) {
	f, o, run := &e.faults[i], e.net.Node(i).Op, e.batched.Kernel(i)
	stored, connections := f.weights, f.weights
	if len(stored) > 0 && stored[0].Kind == changes.SetConnection {
		stored = nil
	} else {
		connections = nil
	}
	if f.edited == nil && len(stored)+len(f.biases) > 0 {
		f.editedOp = changes.Edited(o, slices.Concat(stored, f.biases))
		f.edited = kernelOf(f.editedOp, stored)
	}
	if f.edited != nil {
		o, run = f.editedOp, f.edited
	}
	run(dst, received, 1)
	e.work += int64(e.costs[i])
	carried := map[int32][]float64{}
	for _, h := range connections {
		if carried[h.To] == nil {
			carried[h.To] = slices.Clone(received)
		}
		carried[h.To][h.From] = h.Value
	}
	for j, inputs := range carried {
		dst[j] = o.(models.Connected).Sum(int(j), inputs)
	}
}

// kernelOf avoids the batched kernel where a weight is not finite, since it multiplies the padding too.
func kernelOf(o models.Op, weights []changes.Hit) op.Kernel[float64] {
	if slices.ContainsFunc(weights, func(h changes.Hit) bool { return !models.Finite(h.Value) }) {
		return func(dst, src []float64, _ int) { o.Eval(dst, src) }
	}
	return op.Forward[float64](o)
}

// misreport applies the hits on node i's neurons to its values in float64.
func (e *Evaluator) misreport(i int) {
	hits, values := e.faults[i].neurons, e.values[i]
	for k := range hits {
		for j, end := hits[k].Neurons(e.net); j < end; j++ {
			values[j] = e.damage(&hits[k], values[j])
		}
	}
}

// damage is what a hit makes of a neuron's value.
func (n *Network) damage(h *changes.Hit, value float64) float64 {
	switch h.Kind {
	case changes.FlipNeuron:
		return n.codings[h.Node].Flip(value+0, h.Flips) // adding 0 turns −0 into 0
	case changes.ShiftNeuron:
		return value + h.Value
	default:
		return h.Value
	}
}
