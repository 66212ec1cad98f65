package chain

import (
	"cmp"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
)

// lower adds the nodes that a flow needs, and returns its layout.
func (b *builder) lower(f *Flow) layout {
	switch o := f.op.(type) {
	case nil:
		return b.cast(f)
	case lowerer:
		return o.lower(b, f)
	case permutation, selection, expansion:
		return b.moved(b.layouts[f.parent], b.moves(f))
	case concatenation:
		return b.joined(f, o.axis)
	case dense:
		return b.dense(f, o)
	case convolution:
		return b.convolution(f, o)
	case radial:
		return b.radial(f, o)
	case pooling:
		return b.pool(f, o, b.operand(f.parent))
	case reduction:
		return b.reduce(f, o)
	case addition:
		return b.addition(f, o)
	case scaling:
		return b.scale(f, o)
	case batchNorm:
		return b.batchNorm(f, o)
	case layerNorm:
		run := tensor.Count(f.sample[o.axis:])
		return b.addInPlace(f, &op.LayerNorm{Width: tensor.Count(f.sample), Weight: b.absent(run, 1), Bias: b.absent(run, 0), Eps: o.eps}, b.operand(f.parent))
	case activation:
		return b.activate(f, models.Activation(o))
	case clip:
		return b.clip(f, o)
	case limit:
		return b.limit(f, o)
	case prelu:
		return b.prelu(f, o)
	case unrecorded:
		return b.noteGap(f, o)
	}
	refuseAfterHead()
	return layout{}
}

// absent stands for a tensor that the file does not hold.
func (b *builder) absent(count int, value float64) models.Parameter {
	b.graph.Spend(count)
	return models.Parameter{Values: slices.Repeat([]float64{value}, count), Absent: true}
}

// parameter loads a tensor, which stands for count times the value if it is nil.
func (b *builder) parameter(t *tensor.Tensor, count int, value float64) models.Parameter {
	if t == nil {
		return b.absent(count, value)
	}
	return models.Parameter{Name: t.Name, Values: t.Finite(), Format: t.Format(), Codings: t.Codings(), Place: t.Place()}
}

// spend counts the multiply-adds of one sample.
func (b *builder) spend(factors ...int) {
	b.multiplyAdds += tensor.Count(factors)
	if b.multiplyAdds > maxMultiplyAdds {
		refusal.Raise("one sample takes more than the limit of %d multiply-adds", maxMultiplyAdds)
	}
}

// addLayer adds an operator whose parameters are loaded from the tensors. The bias may be nil.
func (b *builder) addLayer(f *Flow, o models.Op, plane int, from layout, weight, bias *tensor.Tensor) layout {
	b.layers++
	if b.layers > MaxLayers {
		refusal.Raise("the network has more than the limit of %d layers", MaxLayers)
	}
	if earlier, tied := b.tied[weight.Identity()]; tied {
		b.graph.Assume("The weights of layer %.80q are used more than once. Each use counts as a layer of its own, whose neurons fail separately.", earlier)
	} else {
		b.tied[weight.Identity()] = f.name
	}
	b.spend(weight.Count(), plane)
	b.fillGap(f)
	added, slip := b.add(f, o, plane, from), weight.Slip(weight.Type)
	if bias != nil {
		slip += bias.Slip(bias.Type)
	}
	b.count(b.node(added), 0, slip, 1)
	return added
}

// dense is a convolution of single points where a sample has several rows along the last axis.
func (b *builder) dense(f *Flow, d dense) layout {
	out, in := d.weight.Shape[0], d.weight.Shape[1]
	weights, bias, rows := b.parameter(d.weight, 0, 0), b.parameter(d.bias, out, 0), tensor.Count(f.sample)/out
	if rows == 1 {
		return b.addLayer(f, &op.Dense{In: in, Out: out, Weights: weights, Bias: bias}, 1, b.operand(f.parent), d.weight, d.bias)
	}
	from := b.ordered(f, b.moved(b.layouts[f.parent], b.transposed([]int{rows, in}, []int{1, 0})))
	conv := &op.Conv{Window: lineOf(rows, 1), Channels: in, Filters: out, Groups: 1, Weights: weights, Bias: bias}
	return b.moved(b.addLayer(f, conv, rows, from, d.weight, d.bias), b.transposed([]int{out, rows}, []int{1, 0}))
}

// lineOf is a window that slides along a map of one axis.
func lineOf(size, kernel int) op.Window {
	return op.Window{Map: [2]int{1, size}, Kernel: [2]int{1, kernel}, Stride: [2]int{1, 1}, Dilation: [2]int{1, 1}}
}

// convolution is a dense layer where its kernel covers the whole map, once.
func (b *builder) convolution(f *Flow, c convolution) layout {
	if f.sample[0] != 1 {
		refusal.Raise("convolution %.80q takes the shape %s, which holds several images of one sample, and that is not supported", f.name, describe(f.parent.shape))
	}
	filters, from := f.sample[1], b.operand(f.parent)
	weights, bias, plane := b.parameter(c.weight, 0, 0), b.parameter(c.bias, filters, 0), tensor.Count(f.sample[2:])
	var o models.Op = &op.Conv{Window: c.window, Channels: f.parent.sample[1], Filters: filters, Groups: c.groups, Weights: weights, Bias: bias}
	if c.groups == 1 && c.window.Kernel == c.window.Map && c.window.Before == [2]int{} && c.window.After == [2]int{} {
		o = &op.Dense{In: tensor.Count(f.parent.sample), Out: filters, Weights: weights, Bias: bias}
	}
	return b.addLayer(f, o, plane, from, c.weight, c.bias)
}

func (b *builder) pool(f *Flow, p pooling, from layout) layout {
	places := p.window.Places()
	plane := places[0] * places[1]
	channels := tensor.Count(f.sample) / plane
	b.spend(channels, plane, p.window.Kernel[0], p.window.Kernel[1])
	b.graph.Spend(plane * p.window.Kernel[0] * p.window.Kernel[1] / 32) // to check the windows
	if p.largest {
		return b.add(f, &op.MaxPool{Window: p.window, Channels: channels}, plane, from)
	}
	return b.add(f, &op.AvgPool{Window: p.window, Channels: channels, CountPadding: p.countPadding}, plane, from)
}

func (b *builder) reduce(f *Flow, r reduction) layout {
	if r.kind == LogSumExp {
		Unsupported(string(r.kind))
	}
	from, width := b.layouts[f.parent], tensor.Count(f.sample)
	count, order := tensor.Count(f.parent.sample)/width, axesLast(len(f.shape), r.axes)
	if count == 1 {
		return from
	}
	if r.kind == Total { // an Add takes its rows one after another
		order = slices.Concat(r.axes, order[:len(order)-len(r.axes)])
	}
	if !slices.IsSorted(order) {
		from = b.moved(from, b.transposed(f.parent.sample, order))
	}
	from = b.ordered(f, from)
	if r.kind == Total {
		return b.add(f, &op.Add{Width: width, Signs: b.absent(count, 1).Values}, 0, from)
	}
	return b.pool(f, pooling{window: lineOf(count, count), largest: r.kind == Largest}, from)
}

// addends lays out a flow's two operands alike.
func (b *builder) addends(f *Flow) (first, second layout) {
	first, second = b.whole(f.parent), b.whole(f.others[0])
	if !slices.Equal(first.index, second.index) {
		return b.operand(f.parent), b.operand(f.others[0])
	}
	return first, second
}

func (b *builder) addition(f *Flow, a addition) layout {
	first, second := b.addends(f)
	return b.addInPlace(f, &op.Add{Width: tensor.Count(f.sample), Signs: []float64{1, a.sign}}, first, second)
}

// laid lays a constant over a flow's operand. Its values are repeated only where no [op.Repeat] can do that.
func (b *builder) laid(f *Flow, c constant) (layout, op.Repeat, models.Parameter) {
	c = c.within(f)
	from := b.whole(f.parent)
	p := models.Parameter{Name: c.name, Values: c.values, Format: c.format, Codings: c.codings, Place: c.place, Absent: c.name == "" && len(c.values) == 1}
	r, ok := b.repeat(from, c.shape, f.sample)
	if !ok {
		from = b.operand(f.parent)
		r, ok = b.repeat(from, c.shape, f.sample)
	}
	if !ok {
		stored, spread := p, b.spread(c.shape, f.sample)
		r.Plane, p.Values, p.Place = 0, picked(c.values, spread), p.Place.Through(models.View{Listed: spread})
		if len(stored.Codings) > 1 {
			p.Codings = make([]models.Coding, len(spread))
			for i, at := range spread {
				p.Codings[i] = stored.Coding(at)
			}
		}
	}
	return from, r, p
}

func picked(values []float64, index []int) []float64 {
	picked := make([]float64, len(index))
	for i, at := range index {
		picked[i] = values[at]
	}
	return picked
}

var arithmetic = map[Operator]op.Arithmetic{Add: op.Plus, Subtract: op.Minus, Multiply: op.Times, Divide: op.Over}

func (b *builder) scale(f *Flow, s scaling) layout {
	if s.idle() && (s.operator != Add || b.layouts[f.parent].index != nil) {
		return b.cast(f)
	}
	from, r, by := b.laid(f, s.constant)
	if node := b.unshared(from); node != nil && !node.Activates() && b.gap == nil && adopt(node, s, r, by) {
		node.File.Sums = coarser(coarser(node.File.Sums, from.casts), f.precision)
		b.count(node, 0, s.slip, 1)
		return from
	}
	if s.idle() {
		return b.cast(f)
	}
	scaled := b.addInPlace(f, &op.Scale{Repeat: r, Arithmetic: arithmetic[s.operator], By: by}, from)
	b.count(b.node(scaled), 0, s.slip, 1)
	return scaled
}

// adopt makes a constant the bias of a node that has none, or the weight of a LayerNorm, if it fits.
func adopt(node *models.Node, s scaling, r op.Repeat, by models.Parameter) bool {
	var own *models.Parameter
	plane, operator := 1, s.operator
	switch o := node.Op.(type) {
	case *op.Dense:
		own = &o.Bias
	case *op.Conv:
		own, plane = &o.Bias, node.Width()/o.Filters
	case *op.LayerNorm:
		if s.slip != 0 { // its bound on rounding holds for exact parameters only
			return false
		}
		own = &o.Bias
		if operator == Multiply && o.Bias.Absent {
			own, operator = &o.Weight, Add
		}
	}
	if operator != Add || own == nil || !own.Absent {
		return false
	}
	if len(by.Values) == 1 {
		by.Values = slices.Repeat(by.Values, len(own.Values))
		by.Place = by.Place.Through(models.View{Shape: []int{len(own.Values)}, Strides: []int{0}})
	} else if len(by.Values) != len(own.Values) || max(r.Plane, 1) != plane {
		return false
	}
	by.Absent = false
	*own = by
	return true
}

func (b *builder) batchNorm(f *Flow, n batchNorm) layout {
	channels, from := f.sample[1], b.whole(f.parent)
	shape := resized(ones(len(f.shape)), 1, channels)
	r, ok := b.repeat(from, shape, f.sample)
	if !ok {
		from = b.operand(f.parent)
		r, _ = b.repeat(from, shape, f.sample)
	}
	slip := 0.0
	for _, t := range []*tensor.Tensor{n.Weight, n.Bias, n.Mean, n.Variance} {
		if t != nil {
			slip += t.Slip(cmp.Or(f.kind, tensor.Float32))
		}
	}
	normalised := b.addInPlace(f, &op.BatchNorm{Repeat: r, Eps: n.Eps, Weight: b.parameter(n.Weight, channels, 1), Bias: b.parameter(n.Bias, channels, 0),
		Mean: b.parameter(n.Mean, 0, 0), Variance: b.parameter(n.Variance, 0, 0)}, from)
	b.count(b.node(normalised), 0, slip, 1)
	return normalised
}
