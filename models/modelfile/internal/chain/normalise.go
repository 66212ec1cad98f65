package chain

import (
	"cmp"
	"slices"

	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// Norm is a normalisation's tensors. Weight and Bias may be nil, and a LayerNorm has no others.
type Norm struct {
	Name                         string
	Mean, Variance, Weight, Bias *tensor.Tensor
	Eps                          float64
}

type (
	batchNorm Norm
	// layerNorm covers the axes from this one on.
	layerNorm struct {
		axis int
		eps  float64
	}
	// addition adds a second flow, times a sign.
	addition struct{ sign float64 }
)

// RequireStatistics refuses a normalisation that would use the batch's own.
func (n Norm) RequireStatistics() {
	if n.Mean == nil || n.Variance == nil {
		refusal.Raise("BatchNorm %.80q keeps no running statistics, so each row's output depends on the rest of its batch", n.Name)
	}
}

// RefuseBatchStatistics refuses a BatchNorm that a graph runs in training mode.
func RefuseBatchStatistics() {
	refusal.Raise("BatchNorm uses each batch's own statistics, as in training mode, so a row's output depends on the other rows: " +
		"call model.eval() before exporting")
}

// BatchNorm normalises axis 1 with running statistics.
func (f *Flow) BatchNorm(n Norm) *Flow {
	n.RequireStatistics()
	if len(f.shape) < 2 {
		refusal.Raise("BatchNorm %.80q gets the shape %s, which has no axis of features", n.Name, describe(f.shape))
	}
	if len(f.shape) == 2 {
		f = f.endingIn([]int{n.Mean.Count()})
	}
	f = f.sized("BatchNorm").promotedBy(n.Mean)
	for _, t := range []*tensor.Tensor{n.Mean, n.Variance, n.Weight, n.Bias} {
		if t != nil && (t.Count() != f.shape[1] || t.FromBatch) {
			refusal.Raise("BatchNorm %.80q has %d features but gets the shape %s", n.Name, t.Count(), describe(f.shape))
		}
	}
	normalised := f.then(batchNorm(n))
	normalised.name, normalised.precision = n.Name, coarser(normalised.precision, n.Variance.Type.Precision())
	return normalised
}

// LayerNorm normalises the last axes, which have the given sizes, by their own statistics.
func (f *Flow) LayerNorm(n Norm, sizes []int) *Flow {
	f = f.endingIn(sizes)
	axis := len(f.shape) - len(sizes)
	if len(sizes) == 0 || axis < 0 || !slices.Equal(f.shape[axis:], sizes) {
		refusal.Raise("LayerNorm %.80q covers the shape %v but gets %s", n.Name, sizes, describe(f.shape))
	}
	f = f.then(layerNorm{axis, n.Eps})
	f.name = n.Name
	if n.Weight != nil {
		f = f.withConstant(Multiply, n.Weight)
	}
	if n.Bias != nil {
		f = f.withConstant(Add, n.Bias)
	}
	return f
}

// PerChannel shapes a list so that it broadcasts along the flow's axis 1.
func (f *Flow) PerChannel(t *tensor.Tensor) *tensor.Tensor {
	return t.Reshape(resized(ones(max(len(f.shape)-1, 1)), 0, -1)...)
}

// speltLayerNorm recognises (x − mean)/√(variance + eps), given a flow and what it is divided or
// multiplied by. It returns nil for anything else.
func (f *Flow) speltLayerNorm(operator Operator, by *Flow) *Flow {
	x, axes := f.lessIts(Mean)
	if x == nil {
		return nil
	}
	precision, inverted := f.precision, operator == Multiply
	// step goes to the next operation that computes something.
	step := func(to *Flow) *Flow {
		for ; to.op == nil && to.parent != nil && slices.Equal(to.shape, to.parent.shape); to = to.parent {
			f.graph.Spend(1)
			precision = coarser(precision, to.precision)
		}
		precision = coarser(precision, to.precision)
		return to
	}
	by = step(by)
	if inverted && by.op == function("reciprocal") {
		by, inverted = step(by.parent), false
	}
	if by.op != map[bool]function{false: "sqrt", true: "rsqrt"}[inverted] {
		return nil
	}
	by = step(by.parent)
	eps, ok := by.op.(scaling)
	if !ok || eps.operator != Add || !eps.uniform || eps.slip > 1e-6 {
		return nil
	}
	by = step(by.parent)
	if mean, ok := by.op.(reduction); !ok || mean.kind != Mean || !slices.Equal(mean.axes, axes) {
		return nil
	}
	by = step(by.parent)
	if by.op != (curve{plain: polynomial{2: 1}}) {
		return nil
	}
	if same, sameAxes := step(by.parent).lessIts(Mean); same != x || !slices.Equal(sameAxes, axes) {
		return nil
	}
	order := axesLast(len(x.shape), axes)
	normalised := x.Permute(order).then(layerNorm{len(order) - len(axes), eps.values[0]})
	normalised.precision = cmp.Or(precision, normalised.precision)
	return normalised.Permute(inverse(order))
}

// lessIts returns x and the axes, if the flow is x less a reduction of x along them.
func (f *Flow) lessIts(kind Reduction) (x *Flow, axes []int) {
	if f.op != (addition{-1}) {
		return nil, nil
	}
	reduced := f.others[0]
	if reduced.op == (expansion{}) {
		reduced = reduced.parent
	}
	if r, ok := reduced.op.(reduction); ok && r.kind == kind && reduced.parent == f.parent {
		return f.parent, r.axes
	}
	return nil, nil
}

// plus adds another flow times a sign, with broadcasting.
func (f *Flow) plus(sign float64, g *Flow) *Flow {
	f, g = f.alike(g)
	return f.then(addition{sign}).with(g)
}

// alike broadcasts two flows to one shape.
func (f *Flow) alike(g *Flow) (*Flow, *Flow) {
	if !open(g.closed()) && len(f.shape) == len(g.shape) {
		f = f.endingIn(g.closed()[max(len(g.shape)-1, 0):])
	}
	f, g = f.known(), g.known()
	shape := tensor.BroadcastShape(f.shape, g.shape)
	return f.expanded(shape), g.expanded(shape)
}

// larger is the larger of two flows at each element.
func (f *Flow) larger(g *Flow) *Flow {
	f, g = f.alike(g)
	rank, shape := len(f.shape), append(slices.Clone(f.shape), 1)
	return AsFlow(Join([]Value{f.Reshape(shape), g.Reshape(shape)}, rank)).Reduce(Largest, []int{rank}, false)
}
