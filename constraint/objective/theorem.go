package objective

import (
	"ftnet/internal/torch"
	"ftnet/lint/bound"
	"ftnet/models"
)

// maximumPower is the p of the norms that stand for the weight maxima in the penalty.
const maximumPower = 32

// Penalty is T, the theorem's bound in the data's units, as a term of a loss. Each maximum in it
// is a p-norm, which is a little larger. A true maximum would pass a gradient to one weight a step.
func (n *Network) Penalty(f Faults) torch.Tensor {
	return n.theorem(f, func(t torch.Tensor) torch.Tensor { return t.Norm(maximumPower) })
}

// Bound is T itself.
func (n *Network) Bound(f Faults) (t float64) {
	n.scope().WithoutGradients(func() {
		t = n.theorem(f, func(t torch.Tensor) torch.Tensor { return t.Abs().Max() }).Item()
	})
	return t
}

// theorem measures the network with largest, and attaches the gradient that package bound gives.
func (n *Network) theorem(f Faults, largest func(torch.Tensor) torch.Tensor) torch.Tensor {
	shape := bound.Shape{Synapses: f.Model.OnSynapses(), Inputs: n.Layers[0].Weight.Shape()[1]}
	for _, input := range f.Box {
		shape.InputReach = max(shape.InputReach, bound.Reach(f.Behaviour, input, input.Magnitude()))
	}
	weights, outputs := make([]torch.Tensor, len(n.Layers)), make([]torch.Tensor, len(n.Layers))
	var ranges []span
	for l, layer := range n.Layers {
		measured := bound.Layer{Neurons: layer.Weight.Shape()[0], K: layer.Activation.K()}
		if l > 0 || shape.Synapses { // no faulty neuron comes before the first matrix
			weights[l] = largest(n.steepness(l))
			measured.WeightMax = weights[l].Item()
		}
		if possible := layer.Activation.Range(); l < n.depth() {
			magnitude := possible.Magnitude()
			if !possible.Bounded() {
				if ranges == nil {
					ranges = n.ranges(f.Box)
				}
				outputs[l] = largest(ranges[l+1].magnitude())
				magnitude = outputs[l].Item()
			}
			measured.Reach = bound.Reach(f.Behaviour, possible, magnitude)
		}
		shape.Layers = append(shape.Layers, measured)
	}
	gradient := shape.Gradient(f.Count)
	var t torch.Tensor
	rest := gradient.Bound
	attach := func(to torch.Tensor, slope float64) {
		if to.Exists() {
			t, rest = plus(t, to.Times(slope)), rest-slope*to.Item()
		}
	}
	for l := range n.Layers {
		attach(weights[l], gradient.WeightMax[l])
		attach(outputs[l], gradient.Reach[l])
	}
	return t.Plus(rest)
}

// steepness gives a dense layer's weights in the data's units, or each Gaussian's steepest slope.
func (n *Network) steepness(l int) torch.Tensor {
	layer := n.Layers[l]
	if layer.Radial() {
		_, scale := n.Inputs.Column(0)
		unit := models.Layer{Activation: layer.Activation, Sigma: []float64{scale * scale}}
		return layer.Bias.Times(-0.5).Exp().Times(unit.K())
	}
	if factor := n.toDataUnits(l); factor.Exists() {
		return layer.Weight.Mul(factor)
	}
	return layer.Weight
}
