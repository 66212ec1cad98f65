package onnx

import (
	"cmp"
	"slices"

	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// mapOp reads the nodes that act on feature maps.
func (n *node) mapOp() chain.Value {
	switch n.op {
	case "Conv":
		weight := chain.Required(n.in(1))
		kernel := weight.Shape[min(2, weight.Rank()):]
		if stated := n.ints("kernel_shape"); stated != nil && !slices.Equal(stated, kernel) {
			refusal.Damaged("a Conv states the kernel %v, but has weights of shape %v", stated, weight.Shape)
		}
		return n.flow().Conv(chain.LayerName(weight), weight, chain.AsConstant(n.in(2)), n.window(kernel), n.integer("group", 1))
	case "MaxPool":
		n.attribute("storage_order") // of the indices, which may not be used
		return n.flow().MaxPool(n.window(n.ints("kernel_shape")))
	case "AveragePool":
		return n.averagePool()
	case "GlobalAveragePool":
		return n.flow().Reduce(chain.Mean, n.mapAxes(), true)
	case "GlobalMaxPool":
		return n.flow().Reduce(chain.Largest, n.mapAxes(), true)
	case "Pad":
		return n.pad()
	}
	return nil
}

// averagePool refuses the windows whose padding ONNX Runtime does not count as PyTorch does.
func (n *node) averagePool() chain.Value {
	w, countPadding := n.window(n.ints("kernel_shape")), n.integer("count_include_pad", 0) != 0
	pooled := n.flow().AvgPool(w, countPadding)
	if !countPadding {
		return pooled
	}
	if n.opset >= 19 && len(w.After) == 2 && w.After[0] > w.Before[1] {
		refusal.Raise("runtimes differ on an average that counts more padding below than on the left: export it with an opset before 19, or pad it by a Pad node")
	}
	if w.Ceil && (n.opset < 19 || len(w.After) == 2 && w.After[0] != w.Before[1]) {
		w.Ceil = false
		if !slices.Equal(n.flow().AvgPool(w, true).Shape(), pooled.Shape()) {
			refusal.Raise("runtimes differ on an average with both ceil_mode and count_include_pad: export it without count_include_pad")
		}
	}
	return pooled
}

// mapAxes lists the axes after those of the batch and the channels.
func (n *node) mapAxes() []int {
	if len(n.shape()) < 3 {
		refusal.Raise("%s gets a value of %d axes, which holds no feature maps", n.op, len(n.shape()))
	}
	return chain.Axes(len(n.shape()))[2:]
}

func (n *node) window(kernel []int) chain.Window {
	pads := n.ints("pads")
	w := chain.Window{Kernel: kernel, Stride: n.ints("strides"), Dilation: n.ints("dilations"),
		Before: pads[:len(pads)/2], After: pads[len(pads)/2:], Ceil: n.integer("ceil_mode", 0) != 0}
	if len(n.shape()) == len(kernel)+1 {
		refusal.Damaged("a %s over %d axes gets a value of %d", n.op, len(kernel), len(n.shape()))
	}
	auto := cmp.Or(n.text("auto_pad", ""), "NOTSET")
	if auto == "NOTSET" {
		return w
	}
	padded := chain.Window{Kernel: kernel, Stride: w.Stride, Dilation: w.Dilation}
	switch auto {
	case "SAME_UPPER", "SAME_LOWER":
		padded = w.Same(n.shape(), auto == "SAME_LOWER")
		n.refuseOddSame(padded)
	case "VALID":
		if w.Ceil {
			refusal.Raise("runtimes differ on a window with both ceil_mode and the auto_pad VALID: export it with explicit pads")
		}
	default:
		refusal.Damaged("a %s has the auto_pad %.40q", n.op, auto)
	}
	if slices.ContainsFunc(pads, func(pad int) bool { return pad != 0 }) && !slices.Equal(pads, slices.Concat(padded.Before, padded.After)) {
		refusal.Raise("the pads %v contradict the auto_pad %s", pads, auto)
	}
	return padded
}

// refuseOddSame refuses the windows that ONNX Runtime does not pad as the standard says.
func (n *node) refuseOddSame(w chain.Window) {
	odd := n.op != "Conv" && slices.ContainsFunc(w.Dilation, func(dilation int) bool { return dilation != 1 })
	for i, stride := range w.Stride {
		odd = odd || (n.shape()[2+i]-1)%stride > w.Kernel[i] // it then skips the first points, in place of the last
	}
	if odd {
		refusal.Raise("runtimes differ on the auto_pad SAME with these strides or dilations: export it with explicit pads")
	}
}

func (n *node) pad() chain.Value {
	f, pads, axes, fill := n.flow(), n.list("pads", 1), n.list("axes", 3), n.float("value", 0)
	if pads == nil {
		pads = n.ints("paddings") // as opset 1 calls them
	}
	if axes == nil {
		axes = chain.Axes(len(n.shape()))
	}
	if len(pads) != 2*len(axes) {
		refusal.Damaged("a Pad has %d sizes for %d axes", len(pads), len(axes))
	}
	if value := chain.AsConstant(n.in(2)); value != nil && value.Count() > 0 {
		fill, _ = chain.Setting(value.Reshape())
	}
	kind := chain.Padding(n.text("mode", "constant"))
	for i, axis := range axes {
		f = f.Pad(axis, pads[i], pads[len(axes)+i], kind, fill)
	}
	return f
}

// normalisation reads the nodes that normalise by a sample's own statistics.
func (n *node) normalisation() chain.Value {
	if n.op != "LayerNormalization" && n.op != "InstanceNormalization" {
		return nil
	}
	weight, shape := chain.Required(n.in(1)), n.shape()
	norm := chain.Norm{Name: chain.LayerName(weight), Weight: weight, Bias: chain.AsConstant(n.in(2)), Eps: n.float("epsilon", 1e-5)}
	if n.op == "InstanceNormalization" {
		norm.Weight, norm.Bias = n.flow().PerChannel(weight), n.flow().PerChannel(chain.Required(n.in(2)))
		return n.flow().LayerNorm(norm, shape[n.mapAxes()[0]:])
	}
	sizes := shape[tensor.Axis(n.integer("axis", -1), len(shape)):]
	if slices.Equal(sizes, []int{chain.AnyWidth}) {
		sizes = []int{weight.Count()}
	}
	// The statistics are computed in this type, if it is the coarser.
	kind, stash := chain.TypeOf(n.in(0)), typeOf(n.integer("stash_type", floatCode))
	if kind.Precision().Coarser(stash.Precision()) == kind.Precision() {
		stash = kind
	}
	return n.Cast(chain.AsFlow(n.Cast(n.in(0), stash)).LayerNorm(norm, sizes), kind)
}
