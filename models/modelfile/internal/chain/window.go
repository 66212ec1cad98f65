package chain

import (
	"slices"

	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
)

// Window slides over the last one or two axes. Each list has an entry for each of them, and all
// but Kernel may be nil.
type Window struct {
	Kernel, Stride, Dilation []int
	Before, After            []int // padding
	Ceil                     bool  // as in [op.Window]
}

type (
	convolution struct {
		window       op.Window
		weight, bias *tensor.Tensor // bias may be nil
		groups       int
	}
	pooling struct {
		window                op.Window
		axes                  int // that the window slides over
		largest, countPadding bool
	}
	// reduction leaves one value for each of the listed axes, which are in order.
	reduction struct {
		kind Reduction
		axes []int
	}
)

// Reduction is a way to make one value of many.
type Reduction string

// The reductions.
const (
	Total   Reduction = "sum"
	Mean    Reduction = "mean"
	Largest Reduction = "maximum"
	// LogSumExp is only supported as a part of a log-softmax.
	LogSumExp Reduction = "logsumexp"
)

// over lays the window over the last axes of a flow.
func (w Window) over(f *Flow, what string) op.Window {
	axes := len(w.Kernel)
	if axes < 1 || axes > 2 {
		refusal.Raise("%s has %d axes, and only one or two are supported", what, axes)
	}
	if open(f.shape) || len(f.shape) > axes && slices.ContainsFunc(f.shape[len(f.shape)-axes:], Dynamic) {
		refusal.Raise("%s needs its input's sizes, and %w", what, ErrNoInputShape)
	}
	if len(f.shape) != axes+1 && len(f.shape) != axes+2 {
		refusal.Raise("%s over %d axes gets the shape %s", what, axes, describe(f.shape))
	}
	pair := func(list []int, otherwise int) [2]int {
		pair := [2]int{otherwise, otherwise}
		if len(list) != axes && len(list) != 0 {
			refusal.Damaged("%s over %d axes has a setting for %d", what, axes, len(list))
		}
		copy(pair[2-axes:], list)
		return pair
	}
	window := op.Window{Map: pair(f.shape[len(f.shape)-axes:], 1), Kernel: pair(w.Kernel, 1), Stride: pair(w.Stride, 1),
		Dilation: pair(w.Dilation, 1), Before: pair(w.Before, 0), After: pair(w.After, 0), Ceil: w.Ceil}
	for axis := range 2 {
		sizes := []int{window.Kernel[axis], window.Stride[axis], window.Dilation[axis], window.Before[axis] + 1, window.After[axis] + 1}
		if slices.Min(sizes) < 1 || slices.Max(sizes) > maxWidth {
			refusal.Raise("%s has a kernel, a stride, a dilation or padding that is too small or too large", what)
		}
	}
	return window
}

// Same pads the window so that it has a place for every stride of a shape. An odd place of padding
// goes last or, if early, first.
func (w Window) Same(shape []int, early bool) Window {
	axes := len(w.Kernel)
	w.Before, w.After, w.Ceil = nil, nil, false
	window := w.over(&Flow{shape: shape}, "a window")
	for axis := 2 - axes; axis < 2; axis++ {
		size, stride := window.Map[axis], window.Stride[axis]
		total := max((size-1)/stride*stride+window.Dilation[axis]*(window.Kernel[axis]-1)+1-size, 0)
		w.Before, w.After = append(w.Before, total/2), append(w.After, total-total/2)
	}
	if early {
		w.Before, w.After = w.After, w.Before
	}
	return w
}

// slid is a shape after a window has slid over its last axes.
func slid(shape []int, window op.Window, axes int) []int {
	places := window.Places()
	if places[0] < 1 || places[1] < 1 {
		refusal.Raise("a kernel of %v does not fit the shape %s", window.Kernel[2-axes:], describe(shape))
	}
	return slices.Concat(shape[:len(shape)-axes], places[2-axes:])
}

// Conv convolves [batch, channels, map…] or [channels, map…]. The weights are by filter, channel of
// its group and point of the kernel, and they set the window's kernel. The bias may be nil.
func (f *Flow) Conv(name string, weight, bias *tensor.Tensor, w Window, groups int) *Flow {
	if weight.Rank() < 3 || weight.Count() == 0 || weight.FromBatch {
		refusal.Raise("convolution %.80q has weights of shape %v", name, weight.Shape)
	}
	w.Kernel, f = weight.Shape[2:], f.known()
	window, axes := w.over(f, "a convolution"), len(w.Kernel)
	if len(f.shape) == axes+1 {
		batched := f.Reshape(ranked(f.shape, axes+2)).Conv(name, weight, bias, w, groups)
		return batched.Reshape(batched.shape[1:])
	}
	filters := weight.Shape[0]
	if groups < 1 || filters%groups != 0 || f.shape[1] != weight.Shape[1]*groups || bias != nil && (bias.Count() != filters || bias.FromBatch) {
		refusal.Raise("convolution %.80q, with weights of shape %v in %d groups, does not fit its bias or the shape %s", name, weight.Shape, groups, describe(f.shape))
	}
	shape := resized(slid(f.shape, window, axes), 1, filters)
	return f.unpadded(&window).thenShaped(convolution{window, weight, bias, groups}, shape).layer(name, weight, bias)
}

// unpadded moves zeros that were put around a map into a window's own padding.
func (f *Flow) unpadded(window *op.Window) *Flow {
	s, ok := f.op.(selection)
	if !ok || s.axis < 2 {
		return f
	}
	axis, size, before := s.axis+2-len(f.shape), f.parent.shape[s.axis], slices.Index(s.places, 0)
	for i, place := range s.places {
		if before < 0 || before+size > len(s.places) || place != Constant.source(i-before, size) {
			return f
		}
	}
	window.Before[axis] += before
	window.After[axis] += len(s.places) - size - before
	window.Map[axis] = size
	return f.parent.unpadded(window)
}

// MaxPool gives the largest value in each window.
func (f *Flow) MaxPool(w Window) *Flow { return f.pool(w, pooling{largest: true}) }

// AvgPool gives the mean of each window, which may count its padding.
func (f *Flow) AvgPool(w Window, countPadding bool) *Flow {
	return f.pool(w, pooling{countPadding: countPadding})
}

func (f *Flow) pool(w Window, p pooling) *Flow {
	f = f.known()
	p.window, p.axes = w.over(f, "pooling"), len(w.Kernel)
	return f.thenShaped(p, slid(f.shape, p.window, p.axes))
}

// AdaptivePool reduces the last axes to the given sizes, in PyTorch's windows, by [Mean] or [Largest].
func (f *Flow) AdaptivePool(kind Reduction, sizes []int) *Flow {
	window := Window{Kernel: sizes}.over(f.known(), "adaptive pooling")
	f = f.known()
	first, even := len(f.shape)-len(sizes), true
	kernel := make([]int, len(sizes))
	for i, size := range sizes {
		kernel[i], even = f.shape[first+i]/size, even && f.shape[first+i]%size == 0
	}
	if even {
		return f.pool(Window{Kernel: kernel, Stride: kernel}, pooling{largest: kind == Largest})
	}
	f.graph.Spend(tensor.Count(window.Kernel[:]) * costOfAFlow)
	// The windows differ in size, so each is an operation of its own.
	var cells func(part Value, axis int) Value
	cells = func(part Value, axis int) Value {
		if axis == len(f.shape) {
			return AsFlow(part).Reduce(kind, Axes(axis)[first:], true)
		}
		size, parts := f.shape[axis], make([]Value, sizes[axis-first])
		for i := range parts {
			parts[i] = cells(f.graph.Slice(part, axis, i*size/len(parts), ((i+1)*size+len(parts)-1)/len(parts), 1), axis+1)
		}
		return Join(parts, axis)
	}
	return AsFlow(cells(f, first))
}

// Reduce leaves one value for the listed axes, or for all if none is listed. They stay as single axes if keep is set.
func (f *Flow) Reduce(kind Reduction, axes []int, keep bool) *Flow {
	if len(axes) == 0 {
		axes = Axes(len(f.shape))
	}
	if distances := f.sumOfSquaredOffsets(axes, keep); kind == Total && distances != nil {
		return distances
	}
	if f.integer() {
		refuseIntegers()
	}
	shape, resolved := f.sized("a "+string(kind)).shape, make([]int, len(axes))
	for i, axis := range axes {
		f, resolved[i] = f.along("a "+string(kind), axis)
		shape = resized(shape, resolved[i], 1)
	}
	slices.Sort(resolved)
	reduced := f.thenShaped(reduction{kind, slices.Compact(resolved)}, shape)
	if keep {
		return reduced
	}
	return reduced.Reshape(Squeezed(shape, axes))
}
