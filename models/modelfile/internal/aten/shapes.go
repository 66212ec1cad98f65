package aten

import (
	"slices"

	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

func reshaping(parameters string, shape func(c call) []int) operator {
	return operator{"self " + parameters, func(c call) any { return chain.Reshape(c.self(), shape(c)) }}
}

func permuting(parameters string, order func(c call, rank int) []int) operator {
	return operator{"self " + parameters, func(c call) any { return chain.Permute(c.self(), order(c, len(c.shape()))) }}
}

func shaping(name string) (op operator, found bool) {
	switch name {
	case "view", "_unsafe_view", "view_copy":
		op = reshaping("size", func(c call) []int {
			if _, isList := c.operands["size"].([]any); !isList {
				refusal.Raise("a view reads a tensor's bits as another type, which is not supported")
			}
			return c.integers("size")
		})
	case "reshape":
		op = reshaping("shape", func(c call) []int { return c.integers("shape") })
	case "view_as", "reshape_as":
		op = reshaping("other", func(c call) []int { return chain.ShapeOf(c.value("other")) })
	case "flatten":
		op = reshaping("start_dim end_dim", func(c call) []int {
			return chain.Flattened(c.shape(), c.integer("start_dim", 0), c.integer("end_dim", -1))
		})
	case "unflatten":
		op = reshaping("dim sizes", func(c call) []int { return chain.Unflattened(c.shape(), c.integer("dim", 0), c.integers("sizes")) })
	case "squeeze":
		op = reshaping("dim", func(c call) []int { return chain.Squeezed(c.shape(), c.integers("dim")) })
	case "unsqueeze":
		op = reshaping("dim", func(c call) []int { return chain.Unsqueezed(c.shape(), c.integers("dim")) })
	case "permute":
		op = permuting("dims", func(c call, _ int) []int { return c.integers("dims") })
	case "transpose", "mT":
		op = permuting("dim0 dim1", func(c call, rank int) []int { return chain.Swapped(rank, c.integer("dim0", -2), c.integer("dim1", -1)) })
	case "swapaxes":
		op = permuting("axis0 axis1", func(c call, rank int) []int { return chain.Swapped(rank, c.integer("axis0", 0), c.integer("axis1", 0)) })
	case "movedim", "moveaxis":
		op = permuting("source destination", func(c call, rank int) []int {
			from, to := tensor.Axis(c.integer("source", 0), rank), tensor.Axis(c.integer("destination", 0), rank)
			return slices.Insert(slices.Delete(chain.Axes(rank), from, from+1), to, from)
		})
	case "t", "numpy_T":
		op = permuting("", func(_ call, rank int) []int { return chain.Reversed(rank) })
	case "expand":
		op = operator{"self size implicit", call.expand}
	case "expand_as":
		op = operator{"self other", func(c call) any { return c.Expand(c.self(), chain.ShapeOf(c.value("other"))) }}
	case "size", "sym_size":
		op = operator{"self dim", call.size}
	case "dim":
		op = operator{"self", func(c call) any { return len(c.shape()) }}
	case "contiguous", "clone", "detach", "alias", "data", "cpu", "lift_fresh_copy":
		op = operator{"self memory_format", func(c call) any { return c.self() }}
	case "to", "_to_copy", "type_as":
		// The overloads put a type, a device or a tensor first, and a type after a device.
		op = operator{"self other dtype layout device pin_memory non_blocking copy memory_format",
			func(c call) any { return c.cast(c.self(), "other", "dtype") }}
	case "numel":
		op = operator{"self", func(c call) any { return c.counted(tensor.Count(c.shape()), len(c.shape()) > 1) }}
	case "zeros", "ones":
		op = operator{"size dtype layout device pin_memory", func(c call) any { return c.filled(tensor.Truth(c.name == "ones")) }}
	case "full":
		op = operator{"size fill_value dtype layout device pin_memory", func(c call) any { return c.filled(c.number("fill_value", 0)) }}
	case "arange":
		op = operator{"start end step dtype layout device pin_memory", call.count}
	case "tensor":
		op = operator{"data dtype device requires_grad", call.literal}
	default:
		return op, false
	}
	return op, true
}

// literal is torch.tensor of a number or a list of numbers, which makes floats float32 by default.
func (c call) literal() any {
	result := c.value("data")
	if items, ok := result.([]any); ok {
		rows := make([]chain.Value, len(items))
		for i, item := range items {
			rows[i] = chain.Reshape(c.asValue(item), []int{1})
		}
		result = chain.Join(rows, 0)
	}
	if c.operands["dtype"] == nil && !chain.Integer(result) {
		return c.Cast(result, tensor.Float32)
	}
	return c.cast(result, "dtype")
}

func (c call) expand() any {
	shape := c.integers("size")
	for i, size := range shape {
		if size == -1 {
			shape[i] = 1
		}
	}
	return c.Expand(c.self(), shape)
}

// count is torch.arange of whole numbers, as padding and indexing use it.
func (c call) count() any {
	start, end, step := c.integer("start", 0), c.integer("end", 0), c.integer("step", 1)
	if c.operands["end"] == nil {
		start, end = 0, start
	}
	if step < 1 || chain.Dynamic(end) {
		chain.Unsupported("aten::arange over the batch or downward")
	}
	c.Spend(max(end-start, 0))
	var values []float64
	for at := start; at < end; at += step {
		values = append(values, float64(at))
	}
	return c.cast(c.Of(tensor.Int64, values, len(values)), "dtype")
}

func (c call) filled(value float64) chain.Value {
	element := c.cast(c.Scalar(value), "dtype")
	if c.operands["dtype"] == nil {
		element = c.Cast(element, tensor.Float32)
	}
	return c.Expand(element, c.integers("size"))
}

// counted gives a size that depends on the input as a tensor that is marked so, and any other as an int.
func (c call) counted(size int, coversBatch bool) any {
	// A trace's example batch is not the only one that it runs on.
	if _, flows := c.self().(*chain.Flow); !chain.Dynamic(size) && (!flows || !coversBatch) {
		return size
	}
	marked := c.Of(tensor.Int64, []float64{float64(size)})
	marked.FromBatch = true
	return marked
}

func (c call) size() any {
	shape := c.shape()
	sizes := make([]any, len(shape))
	for axis, size := range shape {
		sizes[axis] = c.counted(size, axis == 0 && len(shape) > 1)
	}
	if c.operands["dim"] == nil {
		return sizes
	}
	return sizes[tensor.Axis(c.integer("dim", 0), len(shape))]
}
