package chain

import (
	"errors"
	"slices"

	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// Sizes that only a real input would fix stand in as large primes, so that shape arithmetic works
// on them as on any other size, and a reshape that suits only some batches does not fit.
const (
	Batch    = 1_000_003
	AnyWidth = 1_000_033
)

// Dynamic reports whether a size depends on the input.
func Dynamic(size int) bool { return size > 0 && (size%Batch == 0 || size%AnyWidth == 0) }

var (
	// ErrNoInputShape says that the model can be read only with [Request.InputShape].
	ErrNoInputShape = errors.New("the file does not record the input's shape: give that of one sample with --input-shape, such as 3,32,32")
	// ErrOneRow says that the model runs, if at all, only on a batch of one. Read it again with [Request.OneRow].
	ErrOneRow = errors.New("a reshape joins the rows of a batch, or fits only some numbers of rows")
)

// input is one of the model's inputs.
type input struct {
	number   int
	count    int  // of its elements, once a later operation has told the size of [AnyWidth]
	recorded bool // whether the file gives its shape
}

// Input declares the model's next input. Without a shape, it is a batch of rows of any width.
// Without a type, it holds floats like the first layer's. A row of the network holds the inputs
// that the output depends on, in this order.
func (g *Graph) Input(shape []int, kind tensor.Type) *Flow {
	g.inputs++
	in := &input{number: g.inputs, recorded: shape != nil || g.InputShape != nil}
	switch {
	case shape == nil && g.InputShape != nil:
		shape = append([]int{Batch}, g.InputShape...)
	case shape == nil:
		shape = []int{Batch, AnyWidth}
	case len(shape) == 0 || slices.Contains(shape, 0):
		refusal.Raise("the input has the shape %v, which holds no row of features", shape)
	default:
		shape = g.filled(shape)
	}
	if g.OneRow && shape[0] == Batch {
		shape[0] = 1
	}
	return (&Flow{graph: g, input: in, shape: shape}).as(kind)
}

// filled copies a shape, with the sizes that the user gives for those that the file leaves open.
func (g *Graph) filled(shape []int) []int {
	shape = slices.Clone(shape)
	sample := shape[min(1, len(shape)-1):]
	unknown := slices.DeleteFunc(Axes(len(sample)), func(axis int) bool { return !Dynamic(sample[axis]) })
	switch {
	case len(sample) == len(g.InputShape):
		for _, axis := range unknown {
			sample[axis] = g.InputShape[axis]
		}
	case len(unknown) > 1 && (g.InputShape != nil || len(unknown) > 2 || Dynamic(shape[0])):
		refusal.Raise("it takes the shape %s, and %w", describe(shape), ErrNoInputShape)
	case len(unknown) == 1 && g.InputShape != nil:
		sample[unknown[0]] = max(1, tensor.Count(g.InputShape)/tensor.Count(resized(sample, unknown[0], 1)))
	}
	tensor.Count(shape)
	return shape
}

func open(shape []int) bool { return tensor.Count(shape)%AnyWidth == 0 }

// learn notes the input's size, if a flow of an open width is given a shape that has none.
func (in *input) learn(before, after []int) {
	if open(before) && !open(after) && in.count == 0 {
		in.count = tensor.Count(after)
	}
}

// closed is a flow's shape with the width that has been learnt for it, if any.
func (f *Flow) closed() []int {
	axis := slices.IndexFunc(f.shape, func(size int) bool { return size%AnyWidth == 0 })
	if axis < 0 || f.input.count == 0 {
		return f.shape
	}
	rest := tensor.Count(f.shape) / f.shape[axis]
	if f.input.count%rest != 0 {
		f.tryOneRow(true)
		refusal.Raise("a value of shape %s does not fit the layer that takes it", describe(f.shape))
	}
	return resized(f.shape, axis, f.input.count/rest)
}

// known is the flow with any width that has been learnt since it was made.
func (f *Flow) known() *Flow {
	if shape := f.closed(); !slices.Equal(shape, f.shape) {
		return f.thenShaped(nil, shape)
	}
	return f
}

// sized is [Flow.known] for an operation that cannot do without the width.
func (f *Flow) sized(what string) *Flow {
	f = f.known()
	if open(f.shape) {
		refusal.Raise("%s needs its input's sizes, and %w", what, ErrNoInputShape)
	}
	return f
}

// endingIn takes a last axis of an open width to hold the given axes.
func (f *Flow) endingIn(sizes []int) *Flow {
	f = f.known()
	if last := len(f.shape) - 1; last >= 0 && f.shape[last] == AnyWidth {
		return f.thenShaped(nil, slices.Concat(f.shape[:last], sizes))
	}
	return f
}

// tryOneRow gives up on a misfit that a batch of one might cure.
func (f *Flow) tryOneRow(mightCure bool) {
	if mightCure && !f.graph.OneRow {
		refusal.Raise("%w", ErrOneRow)
	}
}
