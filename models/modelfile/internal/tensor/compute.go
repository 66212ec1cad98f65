package tensor

import (
	"math"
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
		view = *t.derive(t.Values(), t.Shape)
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

func (t *Tensor) derive(values []float64, shape []int) *Tensor {
	derived := t.budget.Of(t.Type, values, shape...)
	derived.Name, derived.FromBatch = t.Name, t.FromBatch
	return derived
}

// Map applies a function to every element, giving a tensor of the stated type.
func (t *Tensor) Map(kind Type, function func(float64) float64) *Tensor {
	values := t.Values()
	for i, v := range values {
		values[i] = function(v)
	}
	mapped := t.derive(values, t.Shape)
	mapped.Type = kind
	return mapped
}

// Combine applies a function to the elements of two tensors, with broadcasting.
func (t *Tensor) Combine(u *Tensor, function func(a, b float64) float64) *Tensor {
	shape := BroadcastShape(t.Shape, u.Shape)
	values := t.Expand(shape).Values()
	operands := u.Values()
	u.derive(operands, u.Shape).Expand(shape).walk(func(element, index int) { values[element] = function(values[element], operands[index]) })
	combined := t.derive(values, shape)
	combined.FromBatch = t.FromBatch || u.FromBatch
	if !t.Type.Float() && u.Type.Float() {
		combined.Type = u.Type
	}
	return combined
}

// Sum adds along the listed axes, which keep the size 1.
func (t *Tensor) Sum(axes []int) *Tensor {
	shape := slices.Clone(t.Shape)
	for _, axis := range axes {
		shape[Axis(axis, t.Rank())] = 1
	}
	values := t.Values()
	t.budget.Spend(Count(shape))
	sums := t.derive(make([]float64, Count(shape)), shape)
	sums.Expand(t.Shape).walk(func(element, index int) { sums.storage.computed[index] += values[element] })
	return sums
}

// Norm is the Euclidean length along the listed axes, which keep the size 1.
func (t *Tensor) Norm(axes []int) *Tensor {
	return t.Map(t.Type, func(v float64) float64 { return v * v }).Sum(axes).Map(t.Type, math.Sqrt)
}

// Product is the matrix product of matrices or vectors.
func (t *Tensor) Product(u *Tensor) *Tensor {
	if min(t.Rank(), u.Rank()) < 1 || max(t.Rank(), u.Rank()) > 2 || t.Shape[t.Rank()-1] != u.Shape[0] {
		refusal.Raise("tensors %.80q and %.80q, of shapes %v and %v, cannot be multiplied", t.Name, u.Name, t.Shape, u.Shape)
	}
	rows, inner, columns := Count(t.Shape[:t.Rank()-1]), u.Shape[0], Count(u.Shape[1:])
	t.budget.Spend(Count([]int{rows, columns, 1 + inner/64}))
	a, b, values := t.Values(), u.Values(), make([]float64, rows*columns)
	for i, factor := range a {
		sums := values[i/inner*columns:]
		for j, v := range b[i%inner*columns:][:columns] {
			sums[j] += factor * v
		}
	}
	product := t.derive(values, slices.Concat(t.Shape[:t.Rank()-1], u.Shape[1:]))
	product.FromBatch = t.FromBatch || u.FromBatch
	return product
}

// Times is a·b, for [Tensor.Combine].
func Times(a, b float64) float64 { return a * b }

// Over is a divided by b.
func Over(a, b float64) float64 { return a / b }

// Plus is a + b.
func Plus(a, b float64) float64 { return a + b }

// Minus is a − b.
func Minus(a, b float64) float64 { return a - b }

// WeightNorm is the weight g·v/‖v‖ of weight normalisation. The shape of g says which axes the norm covers.
func WeightNorm(v, g *Tensor) *Tensor {
	if g.Rank() != 0 && g.Rank() != v.Rank() {
		refusal.Raise("tensor %.80q of shape %v is not the length of %.80q, of shape %v", g.Name, g.Shape, v.Name, v.Shape)
	}
	var axes []int
	for axis := range v.Rank() {
		if g.Rank() == 0 || g.Shape[axis] == 1 {
			axes = append(axes, axis)
		}
	}
	return v.Combine(g.Combine(v.Norm(axes), Over), Times)
}
