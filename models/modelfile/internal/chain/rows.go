package chain

import (
	"slices"

	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// A network computes one sample, and a file's shapes hold a batch. This file finds the batch in
// each shape, and refuses what would let one sample's values reach another's.

func refuseMixing(what string, axis int, shape []int) {
	refusal.Raise("%s runs along axis %d of the shape %s, so it would mix the rows of a batch", what, axis, describe(shape))
}

// findSamples sets each flow's sample. The flows are in order, with the inputs first. A sample is
// the fewest last axes of the input that the model keeps to themselves.
func (g *Graph) findSamples(flows, inputs []*Flow) {
	shape := inputs[0].shape
	err := ErrNoInputShape
	for axis := len(shape); axis >= 0 && !Dynamic(tensor.Count(shape[axis:])); axis-- {
		rows, width := tensor.Count(shape[:axis]), tensor.Count(shape[axis:])
		asked := g.InputShape != nil && len(inputs) == 1 && tensor.Count(g.InputShape) == width
		if axis == 0 && len(shape) > 1 && shape[0] > 1 && !asked && !slices.ContainsFunc(flows, func(f *Flow) bool { return f.weighsAtOnce(width) }) {
			break // the first axis is a batch
		}
		if g.InputShape != nil && len(inputs) == 1 && width < tensor.Count(g.InputShape) && axis > 1 {
			continue
		}
		g.Spend(len(flows))
		err = refusal.Catch(func() {
			for _, f := range flows {
				f.findSample(rows)
			}
		})
		if err == nil {
			return
		}
	}
	if len(shape) > 1 && slices.ContainsFunc(shape[1:], Dynamic) {
		err = ErrNoInputShape
	}
	refusal.Raise("%w", err)
}

// weighsAtOnce reports whether the flow is a layer that takes this many values as one sample.
func (f *Flow) weighsAtOnce(width int) bool {
	switch f.op.(type) {
	case dense, radial:
		return tensor.Count(f.parent.shape) == width && f.parent.shape[len(f.parent.shape)-1] == width
	case convolution:
		return f.parent.shape[0] == 1
	}
	return false
}

// across names the flow's operation, and lists the axes along which it does not treat all places alike.
func (f *Flow) across() (what string, axes []int) {
	all := Axes(len(f.shape))
	switch o := f.op.(type) {
	case dense, radial:
		return "a layer", all[len(all)-1:]
	case convolution:
		return "a convolution", all[1:]
	case pooling:
		return "pooling", all[len(all)-o.axes:]
	case reduction:
		return "a " + string(o.kind), o.axes
	case batchNorm:
		return "BatchNorm", []int{1}
	case layerNorm:
		return "LayerNorm", all[o.axis:]
	case selection:
		return "a slice or padding", []int{o.axis}
	case concatenation:
		return "a concatenation", []int{o.axis}
	case bothClasses:
		return "a concatenation", []int{o.axis}
	case softmax:
		return string(o.head), all[o.from:o.to]
	case decision:
		return "argmax", []int{o.axis}
	case interface{ varies() []int }:
		return "a constant", o.varies()
	}
	return "", nil
}

func (f *Flow) findSample(rows int) {
	switch {
	case f.parent == nil:
		f.run = tensor.Count(f.shape) / rows
	case f.op == nil:
		f.run = f.parent.run
	default:
		f.run = f.runAfter(f.parent)
		if slices.ContainsFunc(f.others, func(other *Flow) bool { return f.runAfter(other) != f.run }) {
			refusal.Raise("two values meet whose batches lie along different axes, which would mix the rows")
		}
	}
	// Row r holds the elements whose index, divided by the run, leaves r when divided by rows.
	f.sample = slices.Clone(f.shape)
	for axis, stride := range strides(f.shape) {
		end := stride * f.shape[axis]
		if lo, hi := max(stride, f.run), min(end, f.run*rows); hi > lo && lo > 0 && lo%stride == 0 && hi%lo == 0 && end%hi == 0 {
			f.sample[axis] /= hi / lo
		}
	}
	if count := tensor.Count(f.sample); count*rows != tensor.Count(f.shape) || Dynamic(count) {
		refusal.Raise("a reshape or a broadcast to the shape %s splits or joins the rows of a batch", describe(f.shape))
	}
	if tensor.Count(f.sample) > maxWidth {
		refusal.Raise("a value has the shape %s, and the limit is %d numbers for each sample", describe(f.shape), maxWidth)
	}
}

// runAfter follows the batch from an operand into the flow, which has as many axes.
func (f *Flow) runAfter(operand *Flow) int {
	what, axes := f.across()
	for _, axis := range axes {
		if operand.sample[axis] != operand.shape[axis] {
			refuseMixing(what, axis, operand.shape)
		}
	}
	before, after := strides(operand.shape), strides(f.shape)
	if p, ok := f.op.(permutation); ok {
		after = tensor.Permuted(after, inverse(p.order))
	}
	run, last := 1, -1
	for axis := len(before) - 1; axis >= 0; axis-- {
		switch {
		case operand.sample[axis] == operand.shape[axis]:
		case last < 0:
			run, last = operand.run/before[axis]*after[axis], axis
		case after[axis] != before[axis]/before[last]*after[last]:
			refusal.Raise("a transpose of the shape %s mixes the rows of a batch", describe(operand.shape))
		}
	}
	return run
}

// requireWholeRows refuses an output in which the values of several samples share a row.
func (f *Flow) requireWholeRows() {
	for axis := 1; axis < len(f.shape); axis++ {
		if f.sample[axis] != 1 && f.sample[axis] != f.shape[axis] && f.shape[0] != 1 {
			refusal.Raise("a reshape joins the rows of a batch: the output has the shape %s", describe(f.shape))
		}
	}
}
