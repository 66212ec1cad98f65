package harden

import (
	"slices"

	"ftnet/models"
	"ftnet/models/op"
)

// carry gives an operator that treats each copy of its input as o treats the original, and the
// layout of its output. It gives nil where the copies must be merged first.
func carry(o models.Op, in layout) (models.Op, layout) {
	width, outputs := o.Size()
	if in.keeps(width) {
		return o, unchanged(outputs)
	}
	switch o := o.(type) {
	case *op.Scale, *op.BatchNorm:
		return adjusting(o, in), in
	case *op.Select:
		return carrySelect(o, in)
	case *op.MaxPool:
		if channels := in.channels(width / o.Channels); channels != nil {
			return &op.MaxPool{Window: o.Window, Channels: len(channels)}, channels.spread(outputs / o.Channels)
		}
	case *op.AvgPool:
		if channels := in.channels(width / o.Channels); channels != nil {
			return &op.AvgPool{Window: o.Window, Channels: len(channels), CountPadding: o.CountPadding}, channels.spread(outputs / o.Channels)
		}
	}
	return nil, nil
}

// carrySelect selects all first copies, then all second ones and so on, which keeps channels whole.
func carrySelect(s *op.Select, in layout) (models.Op, layout) {
	if layout(s.From).keeps(s.In) {
		return op.Copy(len(in)), in
	}
	var out layout
	carried, places := &op.Select{In: len(in)}, in.places(s.In)
	for nth := range slices.Max(in.counts(s.In)) {
		for old, from := range s.From {
			if from == op.Zero && nth == 0 {
				carried.From, out = append(carried.From, op.Zero), append(out, old)
			} else if from != op.Zero && nth < len(places[from]) {
				carried.From, out = append(carried.From, places[from][nth]), append(out, old)
			}
		}
	}
	if out == nil {
		return nil, nil
	}
	return carried, out
}

// adjusting lays out an operator that treats each value in its place.
func adjusting(o models.Op, l layout) models.Op {
	if width, _ := o.Size(); l.keeps(width) {
		return o
	}
	var repeat *op.Repeat
	o = op.CloneOp(o)
	switch o := o.(type) {
	case *op.Clip:
		return &op.Clip{Limits: pick(o.Limits, l, 1)}
	case *op.Scale:
		repeat = &o.Repeat
	case *op.BatchNorm:
		repeat = &o.Repeat
	case *op.PReLU:
		repeat = &o.Repeat
	}
	plane := max(repeat.Plane, 1)
	repeat.Width = len(l)
	if l.channels(plane) == nil {
		repeat.Plane = 1
	}
	for _, p := range o.Parameters() {
		if old := p.Values; len(old) > 1 {
			p.Values = nil
			for at := 0; at < len(l); at += max(repeat.Plane, 1) {
				p.Values = append(p.Values, old[l[at]/plane%len(old)])
			}
		}
	}
	return o
}

// widen gives an operator that computes each copy of o's outputs on its own. If it needs copies of
// o's input too, reads is their layout.
func widen(o models.Op, out layout) (wide models.Op, reads layout) {
	in, outputs := o.Size()
	pooling := func(channels int) (models.Op, layout) {
		reads := out.channels(outputs / channels).spread(in / channels)
		wide, _ := carry(o, reads)
		return wide, reads
	}
	switch o := o.(type) {
	case *op.Radial:
		return &op.Radial{In: o.In, Out: len(out), Centres: picked(o.Centres, out, o.In), Sigma: picked(o.Sigma, out, 1)}, nil
	case *op.Conv:
		return convFilters(o, out)
	case *op.Select:
		return &op.Select{In: o.In, From: pick(o.From, out, 1)}, nil
	case *op.MaxPool:
		return pooling(o.Channels)
	case *op.AvgPool:
		return pooling(o.Channels)
	case *op.Add:
		for row := range slices.Chunk(unchanged(in), o.Width) {
			reads = append(reads, pick(row, out, 1)...)
		}
		return &op.Add{Width: len(out), Signs: o.Signs}, reads
	}
	return adjusting(o, out), out
}

func picked(p models.Parameter, l layout, run int) models.Parameter {
	p.Values = pick(p.Values, l, run)
	return p
}

func denseRows(d *op.Dense, out layout) *op.Dense {
	return &op.Dense{In: d.In, Out: len(out), Weights: picked(d.Weights, out, d.In), Bias: picked(d.Bias, out, 1)}
}

// convFilters is widen for a convolution. Groups must be equal, so if they change, each filter
// becomes a group with its own copy of the channels that it reads.
func convFilters(c *op.Conv, out layout) (_ *op.Conv, reads layout) {
	in, outputs := c.Size()
	wide, filters := *c, out.channels(outputs/c.Filters)
	wide.Filters, wide.Weights, wide.Bias = len(filters), picked(c.Weights, filters, len(c.Filter(0))), picked(c.Bias, filters, 1)
	if c.Groups == 1 {
		return &wide, nil
	}
	wide.Groups, wide.Channels = len(filters), len(filters)*c.Channels/c.Groups
	for _, filter := range filters {
		reads = append(reads, filter/(c.Filters/c.Groups))
	}
	return &wide, reads.spread(in / c.Groups)
}

// denseReading gives the layer that computes d's sums from copies of its inputs.
func denseReading(d *op.Dense, in layout, constants func() []float64) *op.Dense {
	reading := &op.Dense{In: len(in), Out: d.Out}
	reading.Weights, reading.Bias = share(d.Weights, d.Bias, in, 1, constants)
	return reading
}

// convReading is denseReading for a convolution, or nil where no convolution does that.
func convReading(c *op.Conv, in layout, constants func() []float64) *op.Conv {
	plane := c.Map[0] * c.Map[1]
	channels := in.channels(plane)
	if c.Groups > 1 || channels == nil {
		return nil
	}
	// A constant channel adds the same at every place only if it is flat, and equals any padding.
	levels, padded := make([]float64, c.Channels), c.Before != [2]int{} || c.After != [2]int{} || c.Ceil
	for channel, count := range channels.counts(c.Channels) {
		if count > 0 {
			continue
		}
		values := constants()[channel*plane:][:plane]
		levels[channel] = values[0]
		if slices.Min(values) != slices.Max(values) || padded && values[0] != 0 {
			return nil
		}
	}
	reading := *c
	reading.Channels = len(channels)
	reading.Weights, reading.Bias = share(c.Weights, c.Bias, channels, c.Kernel[0]*c.Kernel[1], func() []float64 { return levels })
	return &reading
}

// share divides each input's weights among its copies. Each input has a run of weights in the row
// of each bias. What an input with no copy sends goes into the biases, which cannot fail.
func share(weights, bias models.Parameter, in layout, run int, constants func() []float64) (shared, sums models.Parameter) {
	size := len(weights.Values) / len(bias.Values)
	counts := in.counts(size / run)
	var sent []float64
	if slices.Contains(counts, 0) {
		sent = constants()
	}
	shared, sums = weights, bias
	shared.Values, sums.Values = make([]float64, 0, len(bias.Values)*len(in)*run), slices.Clone(bias.Values)
	for i := range sums.Values {
		row := weights.Values[i*size:][:size]
		for _, old := range in {
			for _, weight := range row[old*run:][:run] {
				shared.Values = append(shared.Values, weight/float64(counts[old]))
			}
		}
		for at := 0; at < size && sent != nil; at++ {
			if counts[at/run] == 0 {
				sums.Values[i] += row[at] * sent[at/run]
			}
		}
	}
	sums.Absent = bias.Absent && slices.Equal(sums.Values, bias.Values)
	return shared, sums
}
