package objective

import (
	"cmp"
	"slices"

	"ftnet/internal/torch"
	"ftnet/lint/bound"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// maximumPower is the p of the norms that stand for the weight maxima in the penalty.
const maximumPower = 32

// Penalty is T, the theorem's bound in the data's units, as a term of a loss. Each maximum in it
// is a p-norm, which is a little larger. A true maximum would pass a gradient to one weight a step.
// With factors, it is the largest of the outputs' own bounds, each times its factor.
func (n *Network) Penalty(f Faults, factors models.PerOutput) torch.Tensor {
	return n.folded().theorem(f, factors, func(t torch.Tensor) torch.Tensor { return t.Norm(maximumPower) })
}

// Bounds is T for each output. Unless stored values fail, it is in proportion to the largest weight into that output.
func (n *Network) Bounds(f Faults) (bounds models.PerOutput) {
	n.scope().WithoutGradients(func() {
		n := n.folded()
		t := n.theorem(f, nil, func(t torch.Tensor) torch.Tensor { return t.Abs().Max() }).Item()
		weights := n.steepness(n.depth(), nil).Abs().Float64s()
		if f.Model.OnStored() {
			weights = n.headSlopes(nil)
		}
		largest := cmp.Or(slices.Max(weights), 1)
		for row := range slices.Chunk(weights, len(weights)/n.outputs()) {
			bounds = append(bounds, t*(slices.Max(row)/largest))
		}
	})
	return bounds
}

// theorem measures the network with largest, and attaches the gradient that package bound gives.
func (n *Network) theorem(f Faults, factors models.PerOutput, largest func(torch.Tensor) torch.Tensor) torch.Tensor {
	if f.Model.OnStored() {
		return n.storedTheorem(f, largest).Times(slices.Max(n.headSlopes(factors)))
	}
	shape := bound.Shape{Connections: f.Model.OnConnections(), Inputs: n.Layers[0].Weight.Shape()[1]}
	for _, input := range f.Box {
		shape.InputReach = max(shape.InputReach, bound.Reach(f.Behaviour, input, input.Magnitude()))
	}
	weights, outputs := make([]torch.Tensor, len(n.Layers)), make([]torch.Tensor, len(n.Layers))
	var ranges []intervals
	for l, layer := range n.Layers {
		measured := bound.Layer{Neurons: layer.Weight.Shape()[0], K: layer.Activation.K()}
		if l > 0 || shape.Connections { // no faulty neuron comes before the first matrix
			weights[l] = largest(n.steepness(l, factors))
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
			if f.Model == fault.BitFlip && !f.flipsFloats() {
				measured.Reach = f.sent(layer.Activation).Width()
			} else if !f.Model.Paper() {
				measured.Reach = f.sent(layer.Activation).Magnitude() + magnitude
			}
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
// The output layer's weights take in the head's slope, and any factors.
func (n *Network) steepness(l int, factors models.PerOutput) torch.Tensor {
	layer := n.Layers[l]
	if l == n.depth() {
		if factors == nil {
			factors = models.PerOutput{1}
		}
		return layer.Weight.Mul(n.eachOutput(func(k int) float64 { return n.outputScale(k) * n.headSlope(k) * factors.Of(k) }).View(-1, 1))
	}
	if layer.Radial() {
		_, scale := n.Inputs.Column(0)
		unit := op.NewRadial(nil, []float64{scale * scale})
		return layer.Bias.Times(-0.5).Exp().Times(unit.K())
	}
	if factor := n.toDataUnits(l); factor.Exists() {
		return layer.Weight.Mul(factor)
	}
	return layer.Weight
}
