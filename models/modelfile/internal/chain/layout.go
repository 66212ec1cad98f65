package chain

import (
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
)

// layout says where the network holds one sample of a flow.
type layout struct {
	nodes []int // whose values are taken one after another
	index []int // for each element, its place among those values or [op.Zero]; nil if they are just the elements
	// sole says that no other flow sees these values, so the next operation may become a part of their node.
	sole  bool
	casts models.Precision // the coarsest format that the values have passed through since
}

func inOrder(index []int) bool {
	for i, at := range index {
		if at != i {
			return false
		}
	}
	return true
}

func (b *builder) width(nodes []int) (width int) {
	b.graph.Spend(len(nodes))
	for _, node := range nodes {
		width += b.net.Width(node)
	}
	return width
}

// strided lists, for each element of a shape, the sum of its coordinates times the steps.
func (b *builder) strided(shape, steps []int) []int {
	b.graph.Spend(tensor.Count(shape))
	index := make([]int, 1, tensor.Count(shape))
	for axis := len(shape) - 1; axis >= 0; axis-- {
		block := index
		for i := 1; i < shape[axis]; i++ {
			for _, at := range block {
				index = append(index, at+i*steps[axis])
			}
		}
	}
	return index
}

// spread lists the element of a smaller shape that broadcasting puts at each element of a larger one.
func (b *builder) spread(small, large []int) []int {
	steps := strides(small)
	for axis, size := range small {
		if size == 1 {
			steps[axis] = 0
		}
	}
	return b.strided(large, steps)
}

func (b *builder) transposed(shape, order []int) []int {
	return b.strided(tensor.Permuted(shape, order), tensor.Permuted(strides(shape), order))
}

// moves lists the element of its operand that each of a flow's elements copies. It is nil for a flow that computes.
func (b *builder) moves(f *Flow) []int {
	switch o := f.op.(type) {
	case permutation:
		return b.transposed(f.parent.sample, o.order)
	case expansion:
		return b.spread(f.parent.sample, f.sample)
	case selection:
		b.graph.Spend(tensor.Count(f.sample))
		inner, size, index := tensor.Count(f.sample[o.axis+1:]), f.parent.sample[o.axis], make([]int, tensor.Count(f.sample))
		for i := range index {
			index[i] = op.Zero
			if place := o.places[i/inner%len(o.places)]; place != op.Zero {
				index[i] = (i/inner/len(o.places)*size+place)*inner + i%inner
			}
		}
		return index
	}
	return nil
}

// moved is a layout after its elements have been moved.
func (b *builder) moved(l layout, moves []int) layout {
	index := slices.Clone(moves)
	for i, at := range moves {
		if at != op.Zero && l.index != nil {
			index[i] = l.index[at]
		}
	}
	l.index = index
	return b.tidied(l)
}

// tidied drops the nodes that a layout does not use, and an index that changes nothing.
func (b *builder) tidied(l layout) layout {
	if len(l.nodes) > 1 {
		starts := []int{0}
		for _, node := range l.nodes {
			starts = append(starts, starts[len(starts)-1]+b.net.Width(node))
		}
		var used []int
		shifts, width := map[int]int{}, 0
		for i, at := range l.index {
			if at == op.Zero {
				continue
			}
			part, _ := slices.BinarySearch(starts[1:], at+1)
			if _, seen := shifts[l.nodes[part]]; !seen {
				shifts[l.nodes[part]], used = width, append(used, l.nodes[part])
				width += b.net.Width(l.nodes[part])
			}
			l.index[i] = at - starts[part] + shifts[l.nodes[part]]
		}
		if used == nil {
			used = l.nodes[:1]
		}
		l.nodes = used
	}
	if len(l.index) == b.width(l.nodes) && inOrder(l.index) {
		l.index = nil
	}
	return l
}

// joined is the layout of a concatenation.
func (b *builder) joined(f *Flow, axis int) layout {
	b.graph.Spend(tensor.Count(f.sample))
	joined := layout{index: make([]int, tensor.Count(f.sample))}
	whole, start, first := tensor.Count(f.sample[axis:]), 0, 0
	for _, part := range f.operands() {
		l, run := b.layouts[part], tensor.Count(part.sample[axis:])
		b.graph.Spend(len(l.nodes))
		for i := range tensor.Count(part.sample) {
			at := i
			if l.index != nil {
				at = l.index[i]
			}
			if at != op.Zero {
				at += first
			}
			joined.index[i/run*whole+start+i%run] = at
		}
		joined.nodes, joined.casts = append(joined.nodes, l.nodes...), coarser(joined.casts, l.casts)
		start, first = start+run, first+b.width(l.nodes)
	}
	return b.tidied(joined)
}

// ordered returns a layout without an index, and adds the node that this may take.
func (b *builder) ordered(f *Flow, l layout) layout {
	if l.index == nil {
		return l
	}
	plane := b.plane(l.nodes)
	for i, at := range l.index {
		if plane > 0 && len(l.index)%plane == 0 && at == op.Zero && l.index[i-i%plane] == op.Zero {
			continue // a map of padding
		}
		if plane > 0 && (len(l.index)%plane != 0 || at%plane != i%plane || at-i%plane != l.index[i-i%plane]) {
			plane = 0 // the maps do not stay whole
		}
	}
	ordered := b.add(f, &op.Select{In: b.width(l.nodes), From: l.index}, plane, l)
	b.node(ordered).Name, ordered.casts = "", l.casts
	return ordered
}

// operand is the layout of a flow, in order. Its readers share any node that this adds.
func (b *builder) operand(f *Flow) layout {
	if b.layouts[f].index != nil {
		b.place(f, b.ordered(f, b.layouts[f]))
	}
	return b.layouts[f]
}

// whole is the layout of a flow that holds each value of its nodes once, in any order. An
// element-wise operation can act on those as they lie.
func (b *builder) whole(f *Flow) layout {
	l := b.layouts[f]
	if len(l.index) != b.width(l.nodes) {
		return b.operand(f)
	}
	b.graph.Spend(len(l.index))
	seen := make([]bool, len(l.index))
	for _, at := range l.index {
		if at == op.Zero || seen[at] {
			return b.operand(f)
		}
		seen[at] = true
	}
	return l
}

// plane is the size of the maps of some nodes, or 0 if they differ.
func (b *builder) plane(nodes []int) int {
	if slices.Contains(nodes, 0) {
		return 0
	}
	plane := b.net.Node(nodes[0]).Plane
	if slices.ContainsFunc(nodes, func(node int) bool { return b.net.Node(node).Plane != plane }) {
		return 0
	}
	return plane
}

// met lists, for each value of a whole layout's nodes, the element of a constant that it meets.
func (b *builder) met(l layout, constant, sample []int) []int {
	met := b.spread(constant, sample)
	for i, element := range slices.Clone(met[:len(l.index)]) {
		met[l.index[i]] = element
	}
	return met
}

// repeat lays a constant of some shape over a whole layout's nodes. It fails if the constant's
// elements do not come round in turn.
func (b *builder) repeat(l layout, constant, sample []int) (op.Repeat, bool) {
	r, count := op.Repeat{Width: tensor.Count(sample)}, tensor.Count(constant)
	if count == 1 {
		return r, true
	}
	if l.index == nil {
		first, end := slices.IndexFunc(constant, func(size int) bool { return size > 1 }), len(constant)
		for constant[end-1] == 1 {
			end--
		}
		r.Plane = tensor.Count(sample[end:])
		return r, slices.Equal(constant[first:end], sample[first:end])
	}
	met := b.met(l, constant, sample)
	r.Plane = slices.IndexFunc(met, func(element int) bool { return element != 0 })
	for i, element := range met {
		if r.Plane == 0 || element != i/r.Plane%count {
			return r, false
		}
	}
	return r, true
}
