package onnx

import (
	"slices"

	"ftnet/models/op"
)

func (n *nodeWriter) conv(c *op.Conv) {
	window := c.Window
	for axis := range 2 { // a Conv has no ceil_mode
		window.After[axis] = max(window.After[axis], overhang(c.Window, axis))
	}
	attributes := append(n.slide(window, c.Channels), integerAttribute("group", c.Groups))
	n.shape[0] = c.Filters
	operands := []string{n.parameter(c.Weights, "weight", slices.Concat([]int{c.Filters, c.Channels / c.Groups}, c.Kernel[3-len(n.shape):])...)}
	if !lacks(c.Bias) {
		operands = append(operands, n.parameter(c.Bias, "bias", c.Filters))
	}
	n.add("Conv", operands, attributes...)
}

// overhang is how far the window's last place reaches beyond the map.
func overhang(w op.Window, axis int) int {
	return max((w.Places()[axis]-1)*w.Stride[axis]+w.Dilation[axis]*(w.Kernel[axis]-1)+1-w.Before[axis]-w.Map[axis], 0)
}

// slide shapes the rows as maps of one axis or two, and gives the window's attributes. It leaves
// the shape that the next node will give.
func (g *writer) slide(w op.Window, channels int) []message {
	first, places := 0, w.Places()
	if len(g.shape) != 3 && w.Map[0] == 1 && w.Kernel[0] == 1 && w.Before[0]+w.After[0] == 0 {
		first = 1
	}
	g.view(slices.Concat([]int{channels}, w.Map[first:])...)
	g.shape = slices.Concat([]int{channels}, places[first:])
	attributes := []message{
		integersAttribute("kernel_shape", w.Kernel[first:]...), integersAttribute("strides", w.Stride[first:]...),
		integersAttribute("pads", slices.Concat(w.Before[first:], w.After[first:])...),
	}
	if slices.Max(w.Dilation[first:]) > 1 {
		attributes = append(attributes, integersAttribute("dilations", w.Dilation[first:]...))
	}
	return attributes
}

// pool is slide for pooling. Runtimes differ on ceil_mode, so padding stands for it, unless that
// would be as wide as the kernel, which they refuse.
func (g *writer) pool(w op.Window, channels int) []message {
	padded := w
	padded.Ceil = false
	for axis := range 2 {
		reach := overhang(w, axis)
		if reach >= w.Kernel[axis] && w.Ceil {
			return append(g.slide(w, channels), integerAttribute("ceil_mode", 1))
		}
		if reach > w.After[axis] || w.After[axis] >= w.Kernel[axis] {
			padded.After[axis] = reach
		}
	}
	return g.slide(padded, channels)
}

func (g *writer) averagePool(p *op.AvgPool) {
	w := p.Window
	if w.Dilation != [2]int{1, 1} {
		g.has(19)
	}
	var counted []message
	even := w.Before == w.After && (w.Before[0] == w.Before[1] || w.Map[0] == 1 && len(g.shape) != 3 && w.Before[0] == 0)
	switch {
	case !p.CountPadding || w.Before == [2]int{} && w.After == [2]int{}:
	case even && !w.Ceil:
		counted = append(counted, integerAttribute("count_include_pad", 1))
	default:
		w = g.pad(w, p.Channels)
	}
	g.add("AveragePool", nil, append(g.pool(w, p.Channels), counted...)...)
}

// pad puts a window's padding into the maps, and returns the window that is left. ONNX Runtime
// miscounts uneven padding in a mean, and would turn a plain Pad node back into that.
func (g *writer) pad(w op.Window, channels int) op.Window {
	rest := op.Window{Kernel: w.Kernel, Stride: w.Stride, Dilation: w.Dilation}
	for axis := range 2 {
		rest.Map[axis] = w.Before[axis] + w.Map[axis] + w.After[axis]
		rest.After[axis] = max(overhang(w, axis)-w.After[axis], 0)
	}
	from := slices.Repeat([]int{op.Zero}, channels*rest.Map[0]*rest.Map[1])
	for at := range channels * w.Map[0] * w.Map[1] {
		channel, y, x := at/w.Map[1]/w.Map[0], at/w.Map[1]%w.Map[0], at%w.Map[1]
		from[(channel*rest.Map[0]+y+w.Before[0])*rest.Map[1]+x+w.Before[1]] = at
	}
	g.pick(from)
	return rest
}
