package chain

import (
	"slices"

	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
)

// These operations only move values. The builder keeps track of them, and adds a node only where
// an operator needs its input in another order.
type (
	permutation struct{ order []int }
	// selection keeps the listed places along an axis, and [op.Zero] adds a place of zeros.
	selection struct {
		axis   int
		places []int
	}
	// expansion repeats values along single axes.
	expansion     struct{}
	concatenation struct{ axis int }
)

// Reshape gives the flow another shape, of which one size may be −1.
func (f *Flow) Reshape(target []int) *Flow {
	if slices.Equal(target, f.shape) {
		return f
	}
	f = f.known()
	shape := slices.Clone(target)
	free := slices.Index(shape, -1)
	switch {
	case !open(f.shape):
		if err := refusal.Catch(func() { shape = tensor.Resolve(target, tensor.Count(f.shape)) }); err != nil {
			f.tryOneRow(Dynamic(tensor.Count(f.shape)))
			refusal.Raise("%w", err)
		}
	// The file does not record the input's shape, so the reshape is what tells it.
	case free == 0 && len(shape) > 1 && f.graph.OneRow:
		shape[0] = 1
	case free == 0 && len(shape) > 1:
		shape[0] = Batch
	case free >= 0:
		shape[free] = AnyWidth
	}
	return f.thenShaped(nil, shape)
}

// Permute reorders the axes.
func (f *Flow) Permute(order []int) *Flow {
	f = f.known()
	shape := tensor.Permuted(f.shape, order)
	order = tensor.Permuted(Axes(len(shape)), order)
	if slices.IsSorted(slices.DeleteFunc(slices.Clone(order), func(axis int) bool { return f.shape[axis] == 1 })) {
		return f.thenShaped(nil, shape)
	}
	return f.thenShaped(permutation{order}, shape)
}

// along checks that an operation may act along an axis, and resolves the axis.
func (f *Flow) along(what string, axis int) (*Flow, int) {
	f, axis = f.sized(what), tensor.Axis(axis, len(f.shape))
	if Dynamic(f.shape[axis]) && axis > 0 && Dynamic(f.shape[0]) {
		refusal.Raise("%s runs along axis %d of the shape %s, and %w", what, axis, describe(f.shape), ErrNoInputShape)
	}
	if Dynamic(f.shape[axis]) {
		refuseMixing(what, axis, f.shape)
	}
	return f, axis
}

// pick keeps places that may count from the end.
func (f *Flow) pick(axis int, places []int) *Flow {
	f, axis = f.along("a slice", axis)
	size, resolved := f.shape[axis], make([]int, len(places))
	for i, place := range places {
		if place < -size || place >= size {
			refusal.Damaged("the index %d is out of range for %d elements", place, size)
		}
		resolved[i] = (place + size) % size
	}
	return f.selected(axis, resolved)
}

func (f *Flow) selected(axis int, places []int) *Flow {
	if len(places) == f.shape[axis] && inOrder(places) {
		return f
	}
	return f.thenShaped(selection{axis, places}, resized(f.shape, axis, len(places)))
}

// Pick keeps the listed places along an axis. They may count from the end.
func Pick(v Value, axis int, places []int) Value {
	if f, ok := v.(*Flow); ok {
		return f.pick(axis, places)
	}
	t := Required(v)
	picked := t.Pick(axis, places)
	if t.FromBatch && !t.Type.Float() && slices.ContainsFunc(t.Ints(), Dynamic) {
		picked.FromBatch = slices.ContainsFunc(picked.Ints(), func(size int) bool { return size >= Batch/2 })
	}
	return picked
}

// Slice keeps every step-th place from start to just before end, with Python's rules for the ends.
func (g *Graph) Slice(v Value, axis, start, end, step int) Value {
	shape := ShapeOf(v)
	if start == 0 && step == 1 && end >= shape[tensor.Axis(axis, len(shape))] {
		return v
	}
	if step == 0 {
		refusal.Damaged("a slice has the step 0")
	}
	if f, ok := v.(*Flow); ok {
		v, _ = f.along("a slice", axis)
	}
	size, backward := ShapeOf(v)[tensor.Axis(axis, len(shape))], min(max(step, -1), 0)
	resolve := func(at int) int {
		if at < 0 {
			return max(at+size, backward)
		}
		return min(at, size+backward)
	}
	start, end, step = resolve(start), resolve(end), min(max(step, -size-1), size+1)
	if start < 0 {
		refusal.Raise("a backward slice starts before the first element, where runtimes differ")
	}
	g.Spend(size)
	var places []int
	for at := start; (end-at)*step > 0; at += step {
		places = append(places, at)
	}
	return Pick(v, axis, places)
}

// Split cuts a value along an axis, into parts of the given sizes.
func (g *Graph) Split(v Value, axis int, sizes []int) []Value {
	if f, ok := v.(*Flow); ok {
		v, _ = f.along("a split", axis)
	}
	shape, start := ShapeOf(v), 0
	whole, parts := shape[tensor.Axis(axis, len(shape))], make([]Value, len(sizes))
	for i, size := range sizes {
		if size < 0 || size > whole-start || i == len(sizes)-1 && start+size != whole {
			refusal.Damaged("a split's sizes do not add up to the %d values of its axis", whole)
		}
		if size > 0 {
			parts[i] = g.Slice(v, axis, start, start+size, 1)
		}
		start += size
	}
	return parts
}

// Chunks lists the sizes of parts that have at most size values each, and whole in all.
func (g *Graph) Chunks(whole, size int) (sizes []int) {
	if size < 1 {
		refusal.Damaged("a split has parts of %d values", size)
	}
	g.Spend(whole / size)
	for ; whole > 0; whole -= size {
		sizes = append(sizes, min(size, whole))
	}
	return sizes
}

// Padding says what lies beyond the ends of an axis.
type Padding string

// The kinds of padding, as ONNX names them.
const (
	Constant Padding = "constant"
	Edge     Padding = "edge"
	Reflect  Padding = "reflect"
	Wrap     Padding = "wrap"
)

// source is the place along an axis of this size that a place beyond it copies.
func (p Padding) source(at, size int) int {
	switch {
	case at >= 0 && at < size:
		return at
	case p == Constant:
		return op.Zero
	case p == Edge:
		return min(max(at, 0), size-1)
	case p == Wrap:
		return (at%size + size) % size
	case p == Reflect && at > -size && at < 2*size-1:
		return min(max(at, -at), 2*size-2-at)
	}
	refusal.Raise("padding of the kind %.40q is unknown, or wider than the values that it mirrors", p)
	return 0
}

// Pad adds places before and after an axis, or removes them for a negative number. Constant padding holds fill.
func (f *Flow) Pad(axis, before, after int, kind Padding, fill float64) *Flow {
	if before == 0 && after == 0 {
		return f
	}
	f, axis = f.along("padding", axis)
	size := f.shape[axis]
	if max(before, after) > maxWidth || min(before, after) <= -size || before+after <= -size || kind != Constant && min(before, after) < 0 && max(before, after) > 0 {
		refusal.Raise("padding of %d and %d does not suit an axis of %d values", before, after, size)
	}
	f.graph.Spend(before + size + after)
	places, added := make([]int, before+size+after), make([]float64, before+size+after)
	for i := range places {
		places[i] = kind.source(i-before, size)
		if places[i] == op.Zero {
			added[i] = fill
		}
	}
	padded := f.selected(axis, places)
	if fill == 0 || kind != Constant {
		return padded
	}
	return padded.withConstant(Add, f.graph.Of(tensor.Float64, added, resized(ones(len(f.shape)), axis, len(added))...))
}

// expanded broadcasts the flow to a shape.
func (f *Flow) expanded(shape []int) *Flow {
	if tensor.Count(shape) == tensor.Count(f.shape) {
		return f.Reshape(shape)
	}
	f = f.sized("a broadcast")
	return f.Reshape(ranked(f.shape, len(shape))).thenShaped(expansion{}, shape)
}

// Expand broadcasts a value to a shape.
func (g *Graph) Expand(v Value, shape []int) Value {
	if f, ok := v.(*Flow); ok {
		return f.broadcast(g.Scalar(0).Expand(shape))
	}
	return Required(v).Expand(shape)
}

// Join concatenates values along an axis.
func Join(values []Value, axis int) Value {
	first := slices.IndexFunc(values, flows)
	if len(values) == 0 {
		refusal.Damaged("a concatenation has no operand")
	}
	if first < 0 {
		constants := make([]*tensor.Tensor, len(values))
		for i, v := range values {
			constants[i] = Required(v)
		}
		return tensor.Concatenate(constants, axis)
	}
	if len(values) == 1 {
		return values[0]
	}
	like, axis := AsFlow(values[first]).along("a concatenation", axis)
	var parts []*Flow
	for _, v := range values {
		if f, ok := v.(*Flow); ok {
			parts = append(parts, f.sized("a concatenation"))
		} else if t := Required(v); t.Count() > 0 {
			parts = append(parts, like.holding(t, axis))
		}
	}
	return concatenate(parts, axis)
}

func flows(v Value) bool {
	_, ok := v.(*Flow)
	return ok
}

// holding is a flow of constants that can be joined to f along an axis.
func (f *Flow) holding(t *tensor.Tensor, axis int) *Flow {
	if t.Rank() != len(f.shape) {
		refusal.Damaged("values of shapes %s and %s are joined", describe(f.shape), describe(t.Shape))
	}
	f.graph.Spend(t.Shape[axis])
	return f.selected(axis, slices.Repeat([]int{op.Zero}, t.Shape[axis])).withConstant(Add, t)
}

func concatenate(parts []*Flow, axis int) *Flow {
	first, last, size := parts[0], parts[len(parts)-1], 0
	for _, part := range parts {
		if len(part.shape) != len(first.shape) || !slices.Equal(resized(part.shape, axis, 1), resized(first.shape, axis, 1)) {
			first.tryOneRow(Dynamic(tensor.Count(first.shape)) != Dynamic(tensor.Count(part.shape)))
			refusal.Damaged("values of shapes %s and %s are joined", describe(first.shape), describe(part.shape))
		}
		size += part.shape[axis]
	}
	shape := resized(first.shape, axis, size)
	joined := first.thenShaped(concatenation{axis}, shape).with(parts[1:]...)
	if len(parts) == 2 && size == 2 && last.uncast().op == activation(sigmoid) {
		if base, curves := relate(parts...); base == last && curves[0] == (curve{plain: polynomial{1, -1}}) {
			return last.thenShaped(bothClasses{axis}, shape)
		}
	}
	return joined
}
