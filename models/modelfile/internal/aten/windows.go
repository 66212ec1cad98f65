package aten

import (
	"slices"
	"strings"

	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// windowed has the operators that slide over feature maps, or pad them.
func windowed(name string) (op operator, found bool) {
	const convolution, maxPool = "input weight bias stride padding dilation ", "self kernel_size stride padding dilation ceil_mode"
	switch name {
	case "conv1d", "conv2d", "_convolution_mode":
		op = operator{convolution + "groups", call.convolve}
	case "convolution", "_convolution":
		op = operator{convolution + "transposed output_padding groups benchmark deterministic cudnn_enabled allow_tf32", call.convolve}
	case "max_pool1d", "max_pool2d":
		op = operator{maxPool, call.maxPool}
	case "max_pool1d_with_indices", "max_pool2d_with_indices":
		op = operator{maxPool, func(c call) any { return []any{c.maxPool(), byProduct{}} }}
	case "avg_pool1d", "avg_pool2d":
		op = operator{"self kernel_size stride padding ceil_mode count_include_pad divisor_override", call.avgPool}
	case "adaptive_avg_pool1d", "adaptive_avg_pool2d", "_adaptive_avg_pool2d":
		op = operator{"self output_size", func(c call) any { return c.adaptivePool(chain.Mean) }}
	case "adaptive_max_pool1d", "adaptive_max_pool2d":
		op = operator{"self output_size", func(c call) any { return []any{c.adaptivePool(chain.Largest), byProduct{}} }}
	case "pad":
		op = operator{"self pad mode value", func(c call) any {
			mode, _ := c.operands["mode"].(string)
			return c.pad("pad", mode)
		}}
	case "constant_pad_nd":
		op = operator{"self pad value", func(c call) any { return c.pad("pad", "constant") }}
	case "reflection_pad1d", "reflection_pad2d":
		op = operator{"self padding", func(c call) any { return c.pad("padding", "reflect") }}
	case "replication_pad1d", "replication_pad2d":
		op = operator{"self padding", func(c call) any { return c.pad("padding", "replicate") }}
	default:
		return op, false
	}
	return op, true
}

// perAxis reads a setting that has one value for each axis, or one for all. It is nil if there is none.
func (c call) perAxis(name string, axes int) []int {
	switch list := c.integers(name); len(list) {
	case 0:
		return nil
	case 1:
		return slices.Repeat(list, axes)
	default:
		return list
	}
}

func (c call) convolve() any {
	weight, x := chain.Required(c.value("weight")), chain.AsFlow(c.value("input"))
	axes := weight.Rank() - 2
	if c.flag("transposed") {
		chain.Unsupported("conv_transpose")
	}
	if axes != 1 && axes != 2 {
		chain.Unsupported("conv3d")
	}
	window := chain.Window{Kernel: weight.Shape[2:], Stride: c.perAxis("stride", axes), Dilation: c.perAxis("dilation", axes)}
	switch word, _ := c.operands["padding"].(string); word {
	case "same":
		window = window.Same(c.shapeOf("input"), false)
	case "valid":
	default:
		window.Before = c.perAxis("padding", axes)
		window.After = window.Before
	}
	return x.Conv(chain.LayerName(weight), weight, c.constant("bias"), window, c.integer("groups", 1))
}

// mapAxes is the number of axes that a pooling operator's name gives.
func (c call) mapAxes() int {
	if strings.Contains(c.name, "1d") {
		return 1
	}
	return 2
}

func (c call) poolWindow() chain.Window {
	axes := c.mapAxes()
	padding := c.perAxis("padding", axes)
	window := chain.Window{Kernel: c.perAxis("kernel_size", axes), Stride: c.perAxis("stride", axes), Dilation: c.perAxis("dilation", axes),
		Before: padding, After: padding, Ceil: c.flag("ceil_mode")}
	if window.Stride == nil {
		window.Stride = window.Kernel
	}
	return window
}

func (c call) maxPool() any { return c.flow().MaxPool(c.poolWindow()) }

func (c call) avgPool() any {
	if c.operands["divisor_override"] != nil {
		refusal.Raise("divisor_override is not supported: multiply the mean by a constant instead")
	}
	return c.flow().AvgPool(c.poolWindow(), c.operands["count_include_pad"] == nil || c.flag("count_include_pad"))
}

func (c call) adaptivePool(kind chain.Reduction) *chain.Flow {
	if sizes, listed := c.operands["output_size"].([]any); listed {
		sizes = slices.Clone(sizes)
		for i, size := range sizes {
			if size == nil { // that axis stays as it is
				sizes[i] = c.extentOf(i - len(sizes))
			}
		}
		c.operands["output_size"] = sizes
	}
	return c.flow().AdaptivePool(kind, c.perAxis("output_size", c.mapAxes()))
}

var paddings = map[string]chain.Padding{
	"": chain.Constant, "constant": chain.Constant, "reflect": chain.Reflect, "replicate": chain.Edge, "circular": chain.Wrap,
}

// pad reads a list of pairs, which starts at the last axis.
func (c call) pad(list, mode string) any {
	x, amounts := c.flow(), c.integers(list)
	if paddings[mode] == "" || len(amounts)%2 != 0 || len(amounts) > 2*tensor.MaxRank {
		refusal.Damaged("padding has the mode %.40q and %d amounts", mode, len(amounts))
	}
	for i := 0; i < len(amounts); i += 2 {
		x = x.Pad(-1-i/2, amounts[i], amounts[i+1], paddings[mode], c.number("value", 0))
	}
	return x
}
