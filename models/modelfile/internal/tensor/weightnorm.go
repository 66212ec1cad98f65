package tensor

import (
	"math"
	"slices"

	"ftnet/models/modelfile/internal/refusal"
)

// NormAxes lists the axes that a weight norm covers, if g has the shape of v's lengths along them.
// Those are all axes, or all but one.
func NormAxes(v, g *Tensor) (axes []int, fits bool) {
	for axis, size := range v.Shape {
		if g.Rank() != v.Rank() || g.Shape[axis] == 1 {
			axes = append(axes, axis)
		} else if g.Shape[axis] != size {
			return nil, false
		}
	}
	return axes, (g.Rank() == 0 || g.Rank() == v.Rank()) && len(axes) >= v.Rank()-1
}

// WeightNorm is the weight g·v/‖v‖ of weight normalisation, with a norm for each index of one axis.
// With the axis −1, as in PyTorch, there is one norm.
func WeightNorm(v, g *Tensor, axis int) *Tensor {
	axes, fits := NormAxes(v, g)
	kept := 1
	if axis != -1 {
		axis = Axis(axis, v.Rank())
		kept = v.Shape[axis]
	}
	if !fits || g.Count() != kept || kept > 1 && slices.Contains(axes, axis) {
		refusal.Raise("tensor %.80q of shape %v is not the length of %.80q, of shape %v, for a weight norm with dim=%d", g.Name, g.Shape, v.Name, v.Shape, axis)
	}
	return v.Rescale(g.Combine(v.squares(axes).Apply(math.Sqrt, false), Over), Times)
}

// wide reports whether a tensor is exact, and of a type in which underflow is too small to matter.
// Arithmetic on it then needs no slack for each element, which would double the time and memory.
func (t *Tensor) wide() bool { return (t.Type == Float32 || t.Type == Float64) && t.slack() == nil }

// squares adds the squares along the listed axes, which keep the size 1.
func (t *Tensor) squares(axes []int) *Tensor {
	if !t.wide() {
		return t.Combine(t, Times).Sum(axes)
	}
	sums, values := t.zeroSums(axes), t.Values()
	totals := sums.storage.computed
	sums.Expand(t.Shape).walk(func(element, index int) { totals[index] += values[element] * values[element] })
	sums.storage.slack = make([]float64, len(totals))
	for i, total := range totals {
		sums.storage.slack[i] = t.Type.Precision().Format().Sum(len(values)/len(totals), total)
	}
	return sums
}

// Rescale is [Tensor.Combine] for a product or quotient of many weights and a few factors.
func (t *Tensor) Rescale(factors *Tensor, function func(a, b float64) float64) *Tensor {
	slip := factors.Slip(t.Type)
	if !t.wide() || factors.Type != t.Type || factors.FromBatch || !(slip < 0.5) {
		return t.Combine(factors, function)
	}
	shape := BroadcastShape(t.Shape, factors.Shape)
	values, operands := t.Expand(shape).Values(), factors.Values()
	factors.derive(operands, factors.Shape).Expand(shape).walk(func(element, index int) { values[element] = function(values[element], operands[index]) })
	scaled := t.derive(values, shape)
	scaled.storage.slip = (slip + 3*t.Type.Precision().Format().Unit) / (1 - slip)
	return scaled
}
