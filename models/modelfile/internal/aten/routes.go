package aten

import (
	"math"
	"slices"

	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// routing has the operators that take tensors apart and put them together.
func routing(name string) (op operator, found bool) {
	switch name {
	case "slice":
		op = operator{"self dim start end step", func(c call) any {
			return c.Slice(c.self(), c.integer("dim", 0), c.integer("start", 0), c.integer("end", math.MaxInt), c.integer("step", 1))
		}}
	case "narrow":
		op = operator{"self dim start length", func(c call) any {
			start := c.integer("start", 0)
			if start < 0 {
				start += c.extent()
			}
			return c.Slice(c.self(), c.integer("dim", 0), start, start+c.integer("length", 0), 1)
		}}
	case "select":
		op = operator{"self dim index", func(c call) any { return c.at(c.integer("index", 0)) }}
	case "index_select":
		op = operator{"self dim index", func(c call) any { return chain.Pick(c.self(), c.integer("dim", 0), c.integers("index")) }}
	case "index", "_unsafe_index":
		op = operator{"self indices", call.index}
	case "flip":
		op = operator{"self dims", call.flip}
	case "repeat":
		op = operator{"self repeats", call.repeat}
	case "unbind":
		op = operator{"self dim", call.unbind}
	case "chunk":
		op = operator{"self chunks dim", func(c call) any {
			chunks := max(c.integer("chunks", 1), 1)
			return c.split(c.Chunks(c.extent(), (c.extent()+chunks-1)/chunks))
		}}
	case "split":
		op = operator{"self split_size dim", func(c call) any {
			if _, listed := c.operands["split_size"].([]any); listed {
				return c.split(c.integers("split_size"))
			}
			return c.split(c.Chunks(c.extent(), c.integer("split_size", 0)))
		}}
	case "split_with_sizes":
		op = operator{"self split_sizes dim", func(c call) any { return c.split(c.integers("split_sizes")) }}
	case "cat", "concat", "concatenate":
		op = operator{"tensors dim", func(c call) any { return chain.Join(c.tensors(), c.integer("dim", 0)) }}
	case "hstack":
		op = operator{"tensors", func(c call) any {
			values := c.tensors()
			return chain.Join(values, min(len(chain.ShapeOf(values[0]))-1, 1))
		}}
	case "stack":
		op = operator{"tensors dim", call.stack}
	default:
		return op, false
	}
	return op, true
}

// extent is the size of the axis "dim", which must be fixed.
func (c call) extent() int { return c.extentOf(c.integer("dim", 0)) }

func (c call) extentOf(axis int) int {
	size := c.shape()[tensor.Axis(axis, len(c.shape()))]
	if size%chain.AnyWidth == 0 {
		refusal.Raise("%w", chain.ErrNoInputShape)
	}
	if chain.Dynamic(size) {
		refusal.Raise("it runs along the batch, so it would mix the rows")
	}
	c.Spend(size)
	return size
}

// at drops the axis "dim", keeping one place along it.
func (c call) at(index int) chain.Value {
	axis := c.integer("dim", 0)
	picked := chain.Pick(c.self(), axis, []int{index})
	return chain.Reshape(picked, chain.Squeezed(chain.ShapeOf(picked), []int{axis}))
}

func (c call) unbind() any {
	parts := make([]any, c.extent())
	for i := range parts {
		parts[i] = c.at(i)
	}
	return parts
}

func (c call) split(sizes []int) any {
	var parts []any
	for _, part := range c.Split(c.self(), c.integer("dim", 0), sizes) {
		parts = append(parts, part)
	}
	return parts
}

func (c call) repeat() any {
	repeats := c.integers("repeats")
	added := max(len(repeats)-len(c.shape()), 0)
	value := chain.Reshape(c.self(), chain.Unsqueezed(c.shape(), chain.Axes(added)))
	for axis, times := range repeats {
		shape := slices.Clone(chain.ShapeOf(value))
		if shape[axis] == 1 {
			shape[axis] = times
			value = c.Expand(value, shape)
			continue
		}
		tensor.Count([]int{times})
		c.Spend(times)
		value = chain.Join(slices.Repeat([]chain.Value{value}, times), axis)
	}
	return value
}

func (c call) flip() any {
	value := c.self()
	for _, axis := range c.integers("dims") {
		value = chain.Pick(value, axis, chain.Reversed(c.extentOf(axis)))
	}
	return value
}

// index reads lists of places along neighbouring axes, where each list varies along its own axis of the result.
func (c call) index() any {
	items, _ := c.operands["indices"].([]any)
	first := slices.IndexFunc(items, func(item any) bool { return item != nil })
	for len(items) > 0 && items[len(items)-1] == nil {
		items = items[:len(items)-1]
	}
	value := c.self()
	for axis := first; axis >= 0 && axis < len(items); axis++ {
		places, _ := items[axis].(*tensor.Tensor)
		if places == nil || places.Type != tensor.Int64 && places.Type != "int32" ||
			places.Rank() != len(items)-axis || places.Count() != places.Shape[0] {
			refusal.Raise("only fixed lists of places can index a tensor, one for each axis")
		}
		value = chain.Pick(value, axis, places.Ints())
	}
	return value
}

func (c call) tensors() []chain.Value {
	items, _ := c.operands["tensors"].([]any)
	if len(items) == 0 {
		refusal.Damaged("it joins no tensors")
	}
	c.Spend(len(items))
	values := make([]chain.Value, len(items))
	for i, item := range items {
		values[i] = Value(item)
	}
	return values
}

func (c call) stack() any {
	values, axis := c.tensors(), c.integer("dim", 0)
	for i, value := range values {
		values[i] = chain.Reshape(value, chain.Unsqueezed(chain.ShapeOf(value), []int{axis}))
	}
	return chain.Join(values, axis)
}
