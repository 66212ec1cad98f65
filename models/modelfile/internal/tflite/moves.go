package tflite

import (
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// move reads the operators that only copy values, and those that compute shapes.
func (n *node) move() bool {
	switch n.op {
	case "RESHAPE", "SQUEEZE", "EXPAND_DIMS":
		n.give(n.in(0), chain.Reshape(n.in(0).get(), n.reshaped(n.in(0).shape())))
	case "SPACE_TO_BATCH_ND":
		refuseBlocks()
	case "BATCH_TO_SPACE_ND":
		n.dilated()
	case "TRANSPOSE":
		n.give(n.in(0), chain.Permute(n.in(0).get(), n.list(1)))
	case "BROADCAST_TO":
		n.give(n.in(0), n.Expand(n.in(0).get(), n.sizes(1)))
	case "SLICE":
		n.give(n.in(0), n.slice())
	case "STRIDED_SLICE":
		n.give(n.in(0), n.stridedSlice())
	case "GATHER":
		n.give(n.in(0), n.gather())
	case "TILE":
		n.give(n.in(0), n.tile())
	case "SPLIT", "SPLIT_V", "UNPACK":
		n.split()
	case "CONCATENATION", "PACK":
		n.join()
	case "PAD", "PADV2", "MIRROR_PAD":
		n.pad()
	case "SHAPE":
		n.out().held = n.vector(n.in(0).shape())
	case "REDUCE_PROD":
		n.out().held = n.product()
	case "FILL":
		n.give(n.in(1), n.in(1).constant().Reshape().Expand(n.sizes(0)))
	default:
		return false
	}
	return true
}

// give sets the outputs to copies of an operand's elements.
func (n *node) give(from *value, results ...chain.Value) {
	if len(results) != len(n.outputs) {
		refusal.Damaged("it has %d outputs for %d results", len(n.outputs), len(results))
	}
	for i, out := range n.outputs {
		if out.kind != from.kind || out.coded() != from.coded() || len(from.scales) > 1 {
			refusal.Raise("it copies %s into %s, or their scales do not suit that", from.kind, out.kind)
		}
		out.held = results[i]
		if f, flows := results[i].(*chain.Flow); flows && from.coded() {
			out.held = n.copied(f, from.coding(), out.coding(), models.Everything())
		}
	}
}

func (n *node) sizes(i int) []int {
	sizes := n.list(i)
	tensor.Count(sizes)
	return sizes
}

func (n *node) vector(list []int) *tensor.Tensor {
	values := make([]float64, len(list))
	for i, v := range list {
		values[i] = float64(v)
	}
	return n.Of("int32", values, len(list))
}

func (n *node) product() *tensor.Tensor {
	if !n.in(0).isConstant() || len(n.in(0).shape()) != 1 || n.out().kind.Float() || n.out().coded() || len(n.list(1)) == 0 {
		n.in(0).get()
		chain.Unsupported(n.op)
	}
	product := n.vector([]int{tensor.Count(n.list(0))})
	if n.options.flag(0) {
		return product
	}
	return product.Reshape()
}

// reshaped is the shape that the operator makes of another.
func (n *node) reshaped(shape []int) []int {
	switch target := n.optional(1); {
	case n.op == "SQUEEZE":
		return chain.Squeezed(shape, n.ints(n.options, 0))
	case n.op == "EXPAND_DIMS":
		return chain.Unsqueezed(shape, []int{n.setting(1)})
	case target != nil && target.kind == "int32" && len(target.shape()) == 1:
		return tensor.Resolve(n.list(1), tensor.Count(shape))
	}
	return tensor.Resolve(n.ints(n.options, 0), tensor.Count(shape)) // as older files have it
}

func (n *node) slice() chain.Value {
	result, shape, starts, sizes := n.in(0).get(), n.in(0).shape(), n.list(1), n.list(2)
	if len(starts) != len(shape) || len(sizes) != len(shape) {
		refusal.Damaged("it has %d starts and %d sizes for %d axes", len(starts), len(sizes), len(shape))
	}
	for axis, start := range starts {
		end := start + sizes[axis]
		if sizes[axis] == -1 {
			end = shape[axis]
		}
		if start < 0 || end < start || end > shape[axis] {
			refusal.Damaged("it takes places %d to %d of %d", start, end, shape[axis])
		}
		result = n.Slice(result, axis, start, end, 1)
	}
	return result
}

func (n *node) stridedSlice() chain.Value {
	const noStart, noEnd, ellipsis, newAxis, dropAxis, relativeEnds = 0, 1, 2, 3, 4, 5
	result, starts, ends, steps := n.in(0).get(), n.list(1), n.list(2), n.list(3)
	if len(ends) != len(starts) || len(steps) != len(starts) || len(starts) > tensor.MaxRank {
		refusal.Damaged("it has %d starts, %d ends and %d steps", len(starts), len(ends), len(steps))
	}
	if n.options.flag(relativeEnds) {
		refusal.Raise("ends that count from the starts are not supported")
	}
	marked := func(mask, i int) bool { return n.options.integer(mask)>>i&1 != 0 }
	axis := 0
	for i, step := range steps {
		shape, start, end := chain.ShapeOf(result), starts[i], ends[i]
		if marked(noStart, i) {
			start = min(max(step, -1), 0)
		}
		if marked(noEnd, i) {
			end = math.MaxInt32 * min(max(step, -1), 1)
		}
		switch {
		case marked(ellipsis, i):
			rest := slices.DeleteFunc(chain.Axes(len(steps))[i+1:], func(k int) bool { return marked(newAxis, k) })
			axis = max(axis, len(shape)-len(rest))
		case marked(newAxis, i):
			result, axis = chain.Reshape(result, chain.Unsqueezed(shape, []int{axis})), axis+1
		case marked(dropAxis, i) && step < 1:
			refusal.Damaged("it takes one place with the step %d", step)
		case marked(dropAxis, i):
			result = chain.Reshape(chain.Pick(result, axis, []int{start}), slices.Delete(slices.Clone(shape), axis, axis+1))
		default:
			result, axis = n.Slice(result, axis, start, end, step), axis+1
		}
	}
	return result
}

func (n *node) gather() chain.Value {
	const along, batchAxes = 0, 1
	n.in(1).get()
	if !n.in(1).isConstant() {
		refusal.Raise("it looks rows up by index, as an embedding does, which is not supported")
	}
	if n.options.integer(batchAxes) != 0 {
		refusal.Raise("batch_dims is not supported")
	}
	shape, axis := n.in(0).shape(), n.options.integer(along)
	return chain.Reshape(chain.Pick(n.in(0).get(), axis, n.list(1)), chain.Unflattened(shape, axis, n.in(1).shape()))
}

func (n *node) tile() chain.Value {
	result, shape, times := n.in(0).get(), n.in(0).shape(), n.sizes(1)
	if len(times) != len(shape) {
		refusal.Damaged("it has %d counts for %d axes", len(times), len(shape))
	}
	for axis, count := range times {
		if count != 1 {
			n.Spend(tensor.Count([]int{shape[axis], max(count, 1)}))
			result = chain.Pick(result, axis, slices.Repeat(chain.Axes(shape[axis]), count))
		}
	}
	return result
}

func (n *node) split() {
	x, axis := n.in(0), 0
	switch n.op {
	case "SPLIT":
		x, axis = n.in(1), n.setting(0)
	case "SPLIT_V":
		axis = n.setting(2)
	default:
		axis = n.options.integer(1)
	}
	whole := x.shape()[tensor.Axis(axis, len(x.shape()))]
	sizes := slices.Repeat([]int{whole / len(n.outputs)}, len(n.outputs))
	if n.op == "SPLIT_V" {
		sizes = n.list(1)
		if rest := slices.Index(sizes, -1); rest >= 0 {
			for _, size := range sizes {
				whole -= size
			}
			sizes[rest] = whole - 1
		}
	}
	parts := n.Split(x.get(), axis, sizes)
	for i := 0; i < len(parts) && n.op == "UNPACK"; i++ {
		parts[i] = chain.Reshape(parts[i], chain.Unflattened(x.shape(), axis, nil))
	}
	n.give(x, parts...)
}

func (n *node) join() {
	axis, parts := n.options.integer(0), make([]chain.Value, len(n.inputs))
	if n.op == "PACK" {
		axis = n.options.integer(1)
	} else if n.options.flag(1) {
		refusal.Raise("it has a fused activation, on which runtimes differ")
	}
	for i := range parts {
		part := n.in(i)
		n.requireAlike(part)
		parts[i] = part.get()
		if part.coded() {
			parts[i] = n.joinable(part)
		}
		if n.op == "PACK" {
			parts[i] = chain.Reshape(parts[i], chain.Unsqueezed(part.shape(), []int{axis}))
		}
	}
	n.out().held = chain.Join(parts, axis)
}

// joinable gives a part of a concatenation the coding of the whole, which the uint8 kernel does in floats.
func (n *node) joinable(part *value) *chain.Flow {
	from, to := part.coding(), n.out().coding()
	switch {
	case part.isConstant():
		refusal.Raise("it joins constants to computed codes, which is not supported")
	case from == to:
		return part.flow()
	case part.kind != "uint8" || n.op == "PACK":
		refusal.Raise("it joins codes of different scales, on which runtimes differ")
	}
	factor := float32(from.Scale) * (1 / float32(to.Scale))
	return n.recoded(part.flow(), from, to, func(code int32) int32 {
		return nearest(float32(float32(code)*factor)-float32(float32(from.Zero)*factor)) + to.Zero
	})
}

func (n *node) pad() {
	x, pads, kind, fill := n.in(0), n.list(1), chain.Constant, 0.0
	if len(pads) != 2*len(x.shape()) || slices.ContainsFunc(pads, func(pad int) bool { return pad < 0 }) {
		refusal.Damaged("it has the padding %v for %d axes", pads[:min(len(pads), tensor.MaxRank)], len(x.shape()))
	}
	if n.op == "MIRROR_PAD" {
		kind = chain.Reflect
		if n.options.flag(0) {
			refusal.Raise("symmetric padding is not supported: use the mode REFLECT")
		}
	}
	if v := n.optional(2); v != nil {
		n.requireAlike(v)
		fill = v.decoded().Reshape().Values()[0]
	}
	if x.coded() && (fill != 0 || x.coding() != n.out().coding()) {
		refusal.Raise("it pads codes with a value other than 0, or changes their scale, which is not supported")
	}
	f, order := x.flow(), chain.Axes(len(x.shape()))
	if len(order) == len(toPlanar) { // so that a convolution can take the padding over
		f, order = x.maps(), toPlanar
	}
	for axis, own := range order {
		f = f.Pad(axis, pads[2*own], pads[2*own+1], kind, fill)
	}
	n.give(x, f)
	if len(order) == len(toPlanar) {
		n.out().holdMaps(f)
	}
}
