package tensor

import (
	"slices"

	"ftnet/models/modelfile/internal/refusal"
)

// Axis resolves an axis that may count from the end.
func Axis(axis, rank int) int {
	if axis < -rank || axis >= rank {
		refusal.Raise("axis %d is out of range for a value of %d axes", axis, rank)
	}
	return (axis + rank) % rank
}

// Permuted reorders a list of sizes or strides, checking that the order is a permutation.
func Permuted(list, order []int) []int {
	permuted, seen := make([]int, len(order)), map[int]bool{}
	for i, axis := range order {
		axis = Axis(axis, len(list))
		permuted[i], seen[axis] = list[axis], true
	}
	if len(order) != len(list) || len(seen) != len(list) {
		refusal.Damaged("%d axes are reordered by a list that is not their permutation", len(list))
	}
	return permuted
}

// Permute reorders the axes.
func (t *Tensor) Permute(order []int) *Tensor {
	view := *t
	view.Shape, view.strides = Permuted(t.Shape, order), Permuted(t.strides, order)
	return &view
}

// Transpose swaps the axes of a matrix.
func (t *Tensor) Transpose() *Tensor {
	if t.Rank() != 2 {
		refusal.Raise("tensor %.80q of shape %v is used as a matrix", t.Name, t.Shape)
	}
	return t.Permute([]int{1, 0})
}

// Resolve fills in the one size of −1 that a target shape for count elements may have.
func Resolve(target []int, count int) []int {
	shape := slices.Clone(target)
	if free := slices.Index(shape, -1); free >= 0 {
		shape[free] = 1
		shape[free] = count / max(1, Count(shape))
	}
	if Count(shape) != count {
		refusal.Raise("a reshape does not fit its input, or fits only some numbers of rows")
	}
	return shape
}

// Reshape gives the same elements another shape, of which one size may be −1.
func (t *Tensor) Reshape(target ...int) *Tensor {
	view := *t
	if !t.contiguous() {
		view = *t.follow(t.Values())
		view.storage.slack, view.storage.codings, view.storage.which = t.slacks(nil, t.Type), t.storage.codings, t.whichCodings()
	}
	view.Shape = Resolve(target, t.Count())
	view.strides = rowMajor(view.Shape)
	return &view
}

// BroadcastShape is the shape of an element-wise operation on two others.
func BroadcastShape(a, b []int) []int {
	if len(a) < len(b) {
		a, b = b, a
	}
	shape := slices.Clone(a)
	for i, size := range b {
		switch at := &shape[len(a)-len(b)+i]; {
		case *at == 1:
			*at = size
		case size != 1 && size != *at:
			refusal.Raise("the shapes %v and %v do not broadcast", a, b)
		}
	}
	return shape
}

// Expand repeats the tensor along new or single axes.
func (t *Tensor) Expand(shape []int) *Tensor {
	view := *t
	view.Shape = BroadcastShape(t.Shape, shape)
	view.strides = make([]int, view.Rank())
	for i, size := range t.Shape {
		if size != 1 {
			view.strides[view.Rank()-t.Rank()+i] = t.strides[i]
		}
	}
	return &view
}

// Unrepeated undoes [Tensor.Expand], and leaves single axes in place of those that repeat.
func (t *Tensor) Unrepeated() *Tensor {
	view := *t
	view.Shape = slices.Clone(t.Shape)
	for axis, stride := range t.strides {
		if stride == 0 {
			view.Shape[axis] = min(t.Shape[axis], 1)
		}
	}
	return &view
}

func (t *Tensor) derive(values []float64, shape []int) *Tensor {
	derived := t.budget.Of(t.Type, values, shape...)
	derived.Name, derived.FromBatch = t.Name, t.FromBatch
	return derived
}
