package objective

import (
	"ftnet/internal/torch"
	"ftnet/models/fault"
)

// largestPower is the p of the norm that stands for a tensor's largest magnitude, on which an int8
// step and a stuck extreme depend. A true maximum would pass a gradient to one weight a step.
const largestPower = 256

// asStored is layer l, counted from 1, in the data's units. Faults strike those numbers, and not the rescaled ones.
func (n *Network) asStored(l int) Layer {
	s, layer := n.scope(), n.Layers[l-1]
	if !layer.Bias.Exists() {
		layer.Bias = s.Zeros(layer.Weight.Shape()[0])
	}
	factor := n.toDataUnits(l - 1)
	if !factor.Exists() {
		return layer
	}
	layer.Weight = layer.Weight.Mul(factor)
	if l == 1 {
		layer.Bias = layer.Bias.Sub(s.Floats(n.Inputs.Shift, len(n.Inputs.Shift)).Linear(layer.Weight, torch.Tensor{}))
	} else {
		layer.Bias = layer.Bias.Mul(factor.View(-1)).Add(s.Floats(n.Outputs.Shift, len(n.Outputs.Shift)))
	}
	return layer
}

// unscaledInputs is the batch's inputs in the data's units.
func (p *Pass) unscaledInputs() torch.Tensor {
	s, scaling := p.scope(), p.Network.Inputs
	if scaling.Scale == nil {
		return p.Batch.Inputs
	}
	return p.Batch.Inputs.Mul(s.Floats(scaling.Scale, 1, len(scaling.Scale))).Add(s.Floats(scaling.Shift, 1, len(scaling.Shift)))
}

// shifts is how far faults of a layer's stored values can move its sums, either way. What cannot happen does not exist.
type shifts struct {
	drift torch.Tensor // of every sum at once
	each  torch.Tensor // of one sum, by one counted fault
	// inputs widens the layer's inputs, in place of its weights' part of drift. That is the same, and saves a matrix product.
	inputs torch.Tensor
}

// received bounds the magnitude of each input of layer l, under all earlier faults and in the data's units.
func (w *walk) received(l int) torch.Tensor {
	switch {
	case w.graph != nil:
		return w.values(l-1, w.reached).magnitude()
	case l == 1 && w.WholeBox:
		return w.scope().Floats(w.Box.Magnitudes(), 1, len(w.Box))
	case l == 1:
		return w.unscaledInputs().Abs()
	}
	values := w.values(l-1, w.reached)
	if w.layers[l-2].Activation.Range().Lo >= 0 {
		return values.hi
	}
	return values.magnitude()
}

// shifts is those of layer l, in the network's units. The walk must stand at the layer before.
func (w *walk) shifts(l int) (s shifts) {
	if !w.Model.OnStored() || w.layers[l-1].Radial() {
		return s
	}
	weights, biases := w.exposure(l, fault.Weight), w.exposure(l, fault.Bias)
	if weights == (exposure{}) && biases == (exposure{}) {
		return s
	}
	layer, received, last := w.asStored(l), w.received(l), l == len(w.layers)
	if weights.drift > 0 && l > 1 && !last && !w.sent.isPoint() {
		s.inputs, weights.drift = received.Times(weights.drift*w.strength), 0
	}
	var sizes, biasSizes torch.Tensor
	if weights.drift > 0 || last && weights.ofItself > 0 {
		sizes = layer.Weight.Abs()
	}
	if biases != (exposure{}) {
		biasSizes = layer.Bias.Abs()
	}
	switch {
	case weights.drift > 0 && biases.drift > 0:
		s.drift = received.Linear(sizes, biasSizes)
	case weights.drift > 0:
		s.drift = received.Linear(sizes, torch.Tensor{})
	case biases.drift > 0:
		s.drift = biasSizes.View(1, -1)
	}
	switch {
	case !weights.counted():
	case weights.ofItself == 0:
		s.each = largest(received).Mul(weights.change(torch.Tensor{}, layer.Weight))
	case last:
		s.each = largestProducts(received, weights.change(sizes, layer.Weight))
	default: // the worst fault of the layer stands for that of each neuron
		columns := layer.Weight.LargestInColumns()
		s.each = largest(received.Mul(weights.change(columns, columns)))
	}
	if biases.counted() {
		s.each = larger(s.each, biases.change(biasSizes, layer.Bias).View(1, -1))
	}
	return shifts{w.inNetworkUnits(l, s.drift, w.Drift*w.strength), w.inNetworkUnits(l, s.each, w.strength), s.inputs}
}

// change is the most that one counted fault moves values of these sizes, where all includes the largest of their tensor.
func (e exposure) change(sizes, all torch.Tensor) (change torch.Tensor) {
	if e.ofItself > 0 {
		change = sizes.Times(e.ofItself)
	}
	if e.ofLargest > 0 {
		change = plus(change, all.Norm(largestPower).Times(e.ofLargest))
	}
	if e.fixed > 0 {
		change = change.Plus(e.fixed)
	}
	return change
}

// inNetworkUnits rescales a shift of layer l's sums, if there is one, and multiplies it by a factor.
func (w *walk) inNetworkUnits(l int, shift torch.Tensor, factor float64) torch.Tensor {
	switch {
	case !shift.Exists():
		return shift
	case l < len(w.layers) || !w.foldsOutputs():
		return shift.Times(factor)
	}
	return shift.Mul(w.eachOutput(func(k int) float64 { return factor / w.outputScale(k) }))
}

// whole is the shift of a sum that all of so many counted faults strike, with its drift.
func (s shifts) whole(faults int) torch.Tensor {
	if !s.each.Exists() {
		return s.drift
	}
	return plus(s.drift, s.each.Times(float64(faults)))
}

// shifting is the perturbation of counted faults that each move one of hidden layer l's sums. It is in
// proportion to their number, so the worst case is that many times the worst single one.
func (w *walk) shifting(l int, sums intervals, each torch.Tensor) perturbation {
	faults := float64(w.Count.In(l))
	w.reached = w.activate(l, sums.widened(each.Times(faults)))
	t := perturbation{1, w.reached.hi.Sub(w.sent.hi), w.sent.lo.Sub(w.reached.lo), faults}
	if faults > 1 {
		steepest := each.Times(w.layers[l-1].Activation.K())
		t.rise, t.fall = t.rise.Minimum(steepest), t.fall.Minimum(steepest)
	}
	return t
}

// addToLeads adds the output layer's shifts to each rival's score. A counted fault strikes the rival or
// the true class, and not both.
func (w *walk) addToLeads(scores torch.Tensor, s shifts) torch.Tensor {
	var gains torch.Tensor
	isTrue := w.isTrue()
	ofTruth := func(shift torch.Tensor) torch.Tensor { return shift.Mul(isTrue).Sum(1).View(-1, 1) }
	lone := w.Network.outputs() == 1 // its rival of 0 is not stored, so the two have one shift between them
	if s.drift.Exists() {
		gains = s.drift
		if !lone {
			gains = gains.Add(ofTruth(gains))
		}
	}
	if each := s.each; each.Exists() {
		if each.Shape()[1] > 1 {
			each = each.Maximum(ofTruth(each))
		}
		gains = plus(gains, each.Times(float64(w.Count.In(len(w.layers)))))
	}
	if !gains.Exists() {
		return scores
	}
	return scores.Add(gains.Mul(isTrue.Neg().Plus(1)))
}

// larger is the maximum with a tensor that need not exist yet.
func larger(most, t torch.Tensor) torch.Tensor {
	if !most.Exists() {
		return t
	}
	return most.Maximum(t)
}
