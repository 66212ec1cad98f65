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
		sizes[i] = strconv.Itoa(size)
		if Dynamic(size) {
			sizes[i] = "?"
		}
	}
	return "[" + strings.Join(sizes, ", ") + "]"
}

func ones(rank int) []int { return slices.Repeat([]int{1}, rank) }

// ranked is a shape with single axes before it, up to a rank.
func ranked(shape []int, rank int) []int { return append(ones(rank-len(shape)), shape...) }

// resized is a shape with another size along one axis.
func resized(shape []int, axis, size int) []int {
	shape = slices.Clone(shape)
	shape[axis] = size
	return shape
}

// strides lists the distance between neighbours along each axis.
func strides(shape []int) []int {
	strides := make([]int, len(shape))
	for axis := range shape {
		strides[axis] = tensor.Count(shape[axis+1:])
	}
	return strides
}

// axesLast is the order of axes in which the listed ones come last.
func axesLast(rank int, axes []int) []int {
	return append(slices.DeleteFunc(Axes(rank), func(axis int) bool { return slices.Contains(axes, axis) }), axes...)
}

// inverse is the order of axes that undoes another.
func inverse(order []int) []int {
	inverse := make([]int, len(order))
	for i, axis := range order {
		inverse[axis] = i
	}
	return inverse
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
