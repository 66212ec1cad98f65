package changes

import (
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

// conv is a convolution. Its sums are the healthy ones plus the weighted changes, at the places
// whose window sees any.
//
// One group's signal is copied into a padded map, point by point with the channels side by side.
// A weight then meets the value at a fixed distance from its window's corner, so each place is one
// product of the dense kernel, over the values that are not 0.
type conv[T kernel.Float] struct {
	*op.Conv
	places, padded    [2]int
	channels, filters int   // of one group
	taps              []int // each kernel point's distance from the corner, in points of the padded map
	weights           []kernel.Weights[T]
	biases            []kernel.Neuron[T]
}

// mapMemory is an evaluator's room for one group of a convolution.
type mapMemory[T kernel.Float] struct {
	values, sums []kernel.Neuron[T]
	counts       []int32 // by point, of the channels that are present
	present      []int32 // those channels, in the places of values
	active       []int32
}

func newConv[T kernel.Float](o *op.Conv) *conv[T] {
	c := &conv[T]{Conv: o, places: o.Places(), channels: o.Channels / o.Groups, filters: o.Filters / o.Groups, biases: repeated[T](o.Bias.Values)}
	for axis := range 2 {
		c.padded[axis] = max(o.Before[axis]+o.Map[axis], (c.places[axis]-1)*o.Stride[axis]+(o.Kernel[axis]-1)*o.Dilation[axis]+1)
	}
	for point := range o.Kernel[0] * o.Kernel[1] {
		c.taps = append(c.taps, point/o.Kernel[1]*o.Dilation[0]*c.padded[1]+point%o.Kernel[1]*o.Dilation[1])
	}
	reach := (slices.Max(c.taps) + 1) * c.channels
	spread := make([]float64, c.filters*reach)
	c.weights = make([]kernel.Weights[T], o.Groups)
	for group := range c.weights {
		for f := range c.filters {
			for k, weight := range o.Filter(group*c.filters + f) {
				spread[f*reach+c.taps[k%len(c.taps)]*c.channels+k/len(c.taps)] = weight
			}
		}
		c.weights[group].Pack(spread, reach, c.filters)
	}
	return c
}

func (c *conv[T]) plane() int { return c.places[0] * c.places[1] }

// spread copies the listed values of one group into the padded map.
func (c *conv[T]) spread(m *mapMemory[T], group int, values []kernel.Neuron[T], listed []int32) {
	points := c.padded[0] * c.padded[1]
	if len(m.values) < points*c.channels {
		m.values, m.present = kernel.NewNeurons[T](points*c.channels), make([]int32, points*c.channels)
	}
	if len(m.sums) < c.filters {
		m.sums = kernel.NewNeurons[T](c.filters)
	}
	m.counts = slices.Grow(m.counts[:0], points)[:points]
	clear(m.counts)
	width, size := uint32(c.Map[1]), uint32(c.Map[0]*c.Map[1])
	for _, k := range listed {
		channel, at := int(uint32(k)/size)-group*c.channels, uint32(k)%size
		point := (int(at/width)+c.Before[0])*c.padded[1] + int(at%width) + c.Before[1]
		m.values[point*c.channels+channel] = values[k]
		m.present[point*c.channels+int(m.counts[point])] = int32(channel)
		m.counts[point]++
	}
}

// add sets sums to start plus the weighted signal, at each place that the signal reaches, and
// tells reached of every such output. start may be sums.
func (c *conv[T]) add(m *mapMemory[T], sums, start []kernel.Neuron[T], signal kernel.Signal[T], reached func(int32) bool) {
	plane, groupSize := c.plane(), c.channels*c.Map[0]*c.Map[1]
	for rest := signal.Active; len(rest) > 0; {
		group := int(rest[0]) / groupSize
		n, _ := slices.BinarySearch(rest, int32((group+1)*groupSize))
		c.spread(m, group, signal.Values, rest[:n])
		rest = rest[n:]
		for place := range plane {
			corner := place/c.places[1]*c.Stride[0]*c.padded[1] + place%c.places[1]*c.Stride[1]
			active := m.active[:0]
			for _, tap := range c.taps {
				for _, channel := range m.present[(corner+tap)*c.channels:][:m.counts[corner+tap]] {
					active = append(active, int32(tap*c.channels)+channel)
				}
			}
			m.active = active
			if len(active) == 0 {
				continue
			}
			own, first := m.sums[:c.filters], group*c.filters*plane+place
			for f := range own {
				own[f] = start[first+f*plane]
			}
			c.weights[group].Add(own, own, kernel.Signal[T]{Values: m.values[corner*c.channels:], Active: active})
			for f := range own {
				sums[first+f*plane] = own[f]
				reached(int32(first + f*plane))
			}
		}
	}
}

func (c *conv[T]) All(e *Evaluator[T], i int, sums []kernel.Neuron[T]) {
	c.sumAll(&e.maps, sums, e.healthySignal(e.nodes[i].inlet))
}

func (c *conv[T]) sumAll(m *mapMemory[T], sums []kernel.Neuron[T], signal kernel.Signal[T]) {
	plane := c.plane()
	for j := range sums {
		sums[j] = c.biases[j/plane]
	}
	c.add(m, sums, sums, signal, func(int32) bool { return false })
}

func (c *conv[T]) Receive(e *Evaluator[T], i int, spans []Span[T]) {
	s := &e.stages[i]
	if sp := &spans[0]; sp.whole() && c.mustRerun(e, i, sp) {
		s.full = true
		c.rerun(e, i, sp)
	} else {
		c.add(&e.maps, s.values, e.tile.sums[i], e.stages[e.nodes[i].inlet].signal, s.mark)
		for n := range spans {
			if sp := &spans[n]; !sp.whole() && c.mustRerun(e, i, sp) {
				s.touchAll(e.tile.sums[i])
				c.rerun(e, i, sp)
			} else {
				c.breakWeights(e, i, sp)
			}
		}
	}
	e.shiftByBiases(i, c.Bias.Values, int32(c.plane()), spans)
}

// uses lists a term for each place at which a faulty weight meets the map. It lasts until the next call.
func (c *conv[T]) uses(e *Evaluator[T], h *Hit) []kernel.Term[T] {
	filter, point := int(h.To), int(h.From)%len(c.taps)
	channel, change := filter/c.filters*c.channels+int(h.From)/len(c.taps), T(h.Value-c.Filter(filter)[h.From])
	top, left := point/c.Kernel[1]*c.Dilation[0]-c.Before[0], point%c.Kernel[1]*c.Dilation[1]-c.Before[1]
	terms := e.terms[:0]
	for down := range c.places[0] {
		y := top + down*c.Stride[0]
		for right := 0; right < c.places[1] && y >= 0 && y < c.Map[0]; right++ {
			if x := left + right*c.Stride[1]; x >= 0 && x < c.Map[1] {
				to, from := (filter*c.places[0]+down)*c.places[1]+right, (channel*c.Map[0]+y)*c.Map[1]+x
				terms = append(terms, kernel.Term[T]{To: int32(to), From: int32(from), Weight: change})
			}
		}
	}
	e.terms = terms
	return terms
}

// breakWeights corrects each channel for the span's faults in its filter.
func (c *conv[T]) breakWeights(e *Evaluator[T], i int, sp *Span[T]) {
	s, hits := &e.stages[i], sp.connections(i)
	for k := range hits {
		terms := c.uses(e, &hits[k])
		for _, term := range terms {
			s.touch(term.To, e.tile.sums[i])
		}
		addTerms(s.values, e.sendersOf(i, terms), terms, sp)
	}
}

// mustRerun reports whether the terms of a span's faulty weights would cost more than running the
// layer again, or would have to take a huge signal away.
func (c *conv[T]) mustRerun(e *Evaluator[T], i int, sp *Span[T]) bool {
	const termCost, laneCost = 32, 8 // in the batched kernel's multiply-adds
	hits, rows, inlet := sp.connections(i), sp.To-sp.From, e.nodes[i].inlet
	if len(hits) > 1 && len(hits)*(termCost+laneCost*rows) > len(c.Weights.Values)*rows {
		return true
	}
	for k := 0; k < len(hits) && e.Wild && e.stages[inlet].disturbed(); k++ {
		terms := c.uses(e, &hits[k])
		senders := e.sendersOf(i, terms)
		for _, term := range terms {
			for _, x := range senders[term.From][sp.From:sp.To] {
				if math.Abs(float64(x)) > e.tame[inlet] {
					return true
				}
			}
		}
	}
	return false
}

// rerun works out all sums in a span's lanes with its faulty weights.
func (c *conv[T]) rerun(e *Evaluator[T], i int, sp *Span[T]) {
	edit := e.edited(i, sp, sp.connections(i))
	if sp.whole() {
		if edit.conv == nil {
			edit.conv = newConv[T](edit.op.(*op.Conv))
		}
		received := e.received(i)
		edit.conv.sumAll(&e.maps, e.stages[i].values, kernel.Signal[T]{Values: received, Active: e.all[:len(received)]})
		return
	}
	if edit.kernel == nil {
		edit.kernel = op.Forward[T](edit.op)
	}
	rerun(&e.rows, edit.kernel, e.stages[i].values, e.received(i), sp.From, sp.To)
	// The batched kernel multiplies the padding too, which gives NaN where a weight is not finite.
	done := int32(-1)
	for _, h := range sp.connections(i) {
		if h.To == done || models.Finite(float64(T(h.Value))) {
			continue
		}
		done = h.To
		for place := range c.plane() {
			e.sumPlainly(i, edit.op.(models.Linear), int(h.To)*c.plane()+place, sp)
		}
	}
}
