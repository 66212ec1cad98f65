package onnx

import (
	"math"
	"slices"

	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

func (n *node) constantOp() chain.Value {
	switch n.op {
	case "Constant":
		return n.literal()
	case "ConstantOfShape":
		fill := chain.Value(n.Of(tensor.Float32, []float64{0}))
		if value := n.attribute("value"); value != nil {
			fill = n.constant(n.outputs[0], value.get(attributeTensor))
		}
		return n.Expand(chain.Reshape(fill, nil), chain.Required(n.in(0)).Ints())
	case "Shape":
		sizes := n.vector(n.shape())
		sizes.FromBatch = slices.ContainsFunc(n.shape(), chain.Dynamic)
		return n.Slice(sizes, 0, n.integer("start", 0), n.integer("end", math.MaxInt), 1)
	case "Size":
		size := n.vector([]int{tensor.Count(n.shape())}).Reshape()
		size.FromBatch = slices.ContainsFunc(n.shape(), chain.Dynamic)
		return size
	case "ReduceProd":
		return n.product()
	}
	return nil
}

func (n *node) literal() chain.Value {
	switch {
	case n.unread["value"] != nil:
		return n.constant(n.outputs[0], n.attribute("value").get(attributeTensor))
	case n.unread["value_float"] != nil:
		return n.Of(tensor.Float32, []float64{n.float("value_float", 0)})
	case n.unread["value_floats"] != nil:
		return n.floats("value_floats")
	case n.unread["value_int"] != nil:
		return n.vector([]int{n.integer("value_int", 0)}).Reshape()
	}
	return n.vector(n.attribute("value_ints").integers(attributeInts))
}

// product multiplies a list of sizes, which is how some converters flatten.
func (n *node) product() chain.Value {
	sizes := chain.Required(n.in(0))
	if sizes.Rank() != 1 || len(n.list("axes", 1)) > 1 {
		chain.Unsupported(n.op)
	}
	product := n.vector([]int{tensor.Count(sizes.Ints())})
	product.FromBatch = sizes.FromBatch
	if n.integer("keepdims", 1) == 0 {
		return product.Reshape()
	}
	return product
}

func (n *node) shapeOp() chain.Value {
	value := n.in(0)
	switch n.op {
	case "Identity":
		return value
	case "Flatten":
		shape, axis := n.shape(), n.integer("axis", 1)
		if axis != len(shape) {
			axis = tensor.Axis(axis, len(shape))
		}
		return chain.Reshape(value, []int{tensor.Count(shape[:axis]), tensor.Count(shape[axis:])})
	case "Reshape":
		target, literalZero := n.list("shape", 1), n.integer("allowzero", 0) != 0
		for i, size := range n.shape() {
			if i < len(target) && target[i] == 0 && !literalZero {
				target[i] = size
			}
		}
		return chain.Reshape(value, target)
	case "Squeeze":
		return chain.Reshape(value, chain.Squeezed(n.shape(), n.list("axes", 1)))
	case "Unsqueeze":
		return chain.Reshape(value, chain.Unsqueezed(n.shape(), n.list("axes", 1)))
	case "Transpose":
		order := n.ints("perm")
		if order == nil {
			order = chain.Reversed(len(n.shape()))
		}
		return chain.Permute(value, order)
	case "Expand":
		return n.Expand(value, chain.Required(n.in(1)).Ints())
	case "Concat":
		return chain.Join(n.inputs, n.integer("axis", 1))
	case "Gather":
		return n.gather(n.integer("axis", 0))
	case "Tile":
		return n.tile()
	case "Slice":
		return n.slice()
	}
	return nil
}

func (n *node) gather(axis int) chain.Value {
	places, ok := n.in(1).(*tensor.Tensor)
	if !ok {
		return n.label()
	}
	shape := n.shape()
	axis = tensor.Axis(axis, len(shape))
	return chain.Reshape(chain.Pick(n.in(0), axis, places.Ints()), slices.Concat(shape[:axis], places.Shape, shape[axis+1:]))
}

func (n *node) tile() chain.Value {
	value, shape, repeats := n.in(0), n.shape(), chain.Required(n.in(1)).Ints()
	if len(repeats) != len(shape) || len(n.inputs) > 2 {
		refusal.Raise("a Tile needs one count for each axis")
	}
	for axis, count := range repeats {
		if count != 1 {
			n.Spend(tensor.Count([]int{count, shape[axis]}))
			value = chain.Pick(value, axis, slices.Repeat(chain.Axes(shape[axis]), count))
		}
	}
	return value
}

func (n *node) split() []chain.Value {
	shape, sizes := n.shape(), n.list("split", 1)
	axis, parts := tensor.Axis(n.integer("axis", 0), len(shape)), max(1, n.integer("num_outputs", len(n.outputs)))
	if sizes == nil {
		sizes = n.Chunks(shape[axis], (shape[axis]-1)/parts+1)
	}
	return n.Split(n.in(0), axis, sizes)
}

func (n *node) slice() chain.Value {
	starts, ends, axes, steps := n.list("starts", 1), n.list("ends", 2), n.list("axes", 3), n.list("steps", 4)
	if axes == nil {
		axes = chain.Axes(len(starts))
	}
	if steps == nil {
		steps = slices.Repeat([]int{1}, len(starts))
	}
	if len(ends) != len(starts) || len(axes) != len(starts) || len(steps) != len(starts) {
		refusal.Damaged("the lists of a Slice differ in length")
	}
	value := n.in(0)
	for i, axis := range axes {
		value = n.Slice(value, axis, starts[i], ends[i], steps[i])
	}
	return value
}
