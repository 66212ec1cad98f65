package chain

import (
	"slices"
	"strconv"
	"strings"

	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

func describe(shape []int) string {
	sizes := make([]string, len(shape))
	for i, size := range shape {
		if sizes[i] = strconv.Itoa(size); Dynamic(size) {
			sizes[i] = "?"
		}
	}
	return "[" + strings.Join(sizes, ", ") + "]"
}

// Reshape gives the flow another shape, of which one size may be −1.
func (f *Flow) Reshape(target []int) *Flow {
	if slices.Equal(target, f.shape) {
		return f
	}
	f.requireRows("a reshape")
	count := tensor.Count(f.shape)
	if count%AnyWidth != 0 {
		return f.thenShaped(nil, tensor.Resolve(target, count))
	}
	// The file does not record the input's shape, so the reshape is what tells it.
	shape := slices.Clone(target)
	if free := slices.Index(shape, -1); free == 0 && len(shape) > 1 {
		shape[0] = Batch
	} else if free >= 0 {
		shape[free] = AnyWidth
	}
	return f.thenShaped(nil, shape)
}

// Permute reorders the axes. Only single axes may move, or the two of a matrix.
func (f *Flow) Permute(order []int) *Flow {
	shape := tensor.Permuted(f.shape, order)
	var moved []int
	for i, axis := range order {
		if shape[i] != 1 {
			moved = append(moved, tensor.Axis(axis, len(shape)))
		}
	}
	permuted := f.thenShaped(nil, shape)
	permuted.byColumns = f.byColumns != !slices.IsSorted(moved)
	if permuted.byColumns && len(shape) != 2 {
		refusal.Raise("a transpose of the shape %s reorders the features, which is not supported: reorder the data instead", describe(f.shape))
	}
	return permuted
}

// endsInRow reports whether a row of this width is made of whole axes of the shape.
func endsInRow(shape []int, width int) bool {
	for axis := range len(shape) + 1 {
		if size := tensor.Count(shape[axis:]); size == width || size%AnyWidth == 0 {
			return true
		}
	}
	return false
}

// Flattened is a shape with the axes from…to merged.
func Flattened(shape []int, from, to int) []int {
	from, to = tensor.Axis(from, len(shape)), tensor.Axis(to, len(shape))
	if from > to {
		refusal.Damaged("a flatten runs from axis %d back to axis %d", from, to)
	}
	return slices.Concat(shape[:from], []int{tensor.Count(shape[from : to+1])}, shape[to+1:])
}

// Squeezed is a shape without those listed axes that are single, or without any if none is listed.
func Squeezed(shape, axes []int) []int {
	listed := map[int]bool{}
	for _, axis := range axes {
		listed[tensor.Axis(axis, len(shape))] = true
	}
	squeezed := []int{}
	for axis, size := range shape {
		if size != 1 || len(axes) > 0 && !listed[axis] {
			squeezed = append(squeezed, size)
		}
	}
	return squeezed
}

// Unsqueezed is a shape with single axes added at the listed places of the result.
func Unsqueezed(shape, axes []int) []int {
	places := make([]int, len(axes))
	for i, axis := range axes {
		places[i] = tensor.Axis(axis, len(shape)+len(axes))
	}
	slices.Sort(places)
	result := slices.Clone(shape)
	for _, place := range places {
		result = slices.Insert(result, min(place, len(result)), 1)
		tensor.Count(result)
	}
	return result
}

// Unflattened is a shape with one axis split, and may hold a −1.
func Unflattened(shape []int, axis int, sizes []int) []int {
	axis = tensor.Axis(axis, len(shape))
	return slices.Concat(shape[:axis], sizes, shape[axis+1:])
}

// Reversed is the order of axes that runs backwards.
func Reversed(rank int) []int {
	order := Axes(rank)
	slices.Reverse(order)
	return order
}
