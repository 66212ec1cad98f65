package relax

import (
	"slices"

	"ftnet/lint/bound"
	"ftnet/lint/prove/internal/prepared"
	"ftnet/lint/prove/internal/space"
	"ftnet/models"
)

// placesIn returns the group's spans that lie in layer l.
func placesIn(g space.Group, l int) []space.Span {
	first := slices.IndexFunc(g.Spans, func(span space.Span) bool { return span.Layer == l })
	if first < 0 {
		return nil
	}
	last := first
	for last < len(g.Spans) && g.Spans[last].Layer == l {
		last++
	}
	return g.Spans[first:last]
}

func (b *Bounder) pin(s *stage, l int) {
	for _, p := range b.space.Pinned {
		if p.Layer == l {
			s.pinned = append(s.pinned, p)
		}
	}
}

// failNeurons puts layer l's neuron faults on a stage of the faulty track or of the difference.
// A free fault replaces ŷ by a value v, so on either track it adds v − ŷ.
func (b *Bounder) failNeurons(t *track, l int) {
	s, faulty := t.stages[l], b.faulty.stages[l]
	asTracked := func(j int, values models.Interval) models.Interval {
		if t == b.change {
			return outward(minus(values, at(b.healthy.stages[l].y, j)))
		}
		return values
	}
	b.pin(s, l)
	for _, p := range s.pinned {
		set(s.y, p.Neuron, asTracked(p.Neuron, p.Values))
	}
	carried := b.net.Carried(l, 0)
	for g, group := range b.space.Groups {
		spans := placesIn(group, l)
		if spans == nil {
			continue
		}
		e := effect{group: g, ranks: []ranges{b.pool.ranges(len(s.size))}, direct: b.pool.ranges(len(s.size))}
		for _, span := range spans {
			for j := span.From; j < span.To; j++ {
				set(e.ranks[0], j, minus(carried, at(faulty.y, j)))
				failed := asTracked(j, carried)
				e.direct.Lo[j], e.direct.Hi[j] = failed.Lo-s.y.Lo[j], failed.Hi-s.y.Hi[j]
			}
		}
		s.effects = append(s.effects, e)
	}
}

// termChange holds what a connection adds to a pre-activation by carrying values in place of sent.
func termChange(layer *models.Layer, neuron, from int, values, sent models.Interval) models.Interval {
	if layer.Radial() {
		return bound.Sane(minus(bound.TermRange(layer, neuron, from, values), bound.TermRange(layer, neuron, from, sent)))
	}
	return bound.TermRange(layer, neuron, from, minus(values, sent))
}

// synapseEffects ranks, for each neuron of layer l, the effects of its free connections.
func (b *Bounder) synapseEffects(l int, effects []effect) []effect {
	layer, sent := b.net.Layer(l), b.faulty.stages[l-1].y
	for g, group := range b.space.Groups {
		spans := placesIn(group, l)
		if spans == nil {
			continue
		}
		depth := min(group.Count, layer.In)
		raising, lowering := b.pool.vector(layer.Out*depth), b.pool.vector(layer.Out*depth)
		changes := b.pool.ranges(layer.In)
		for j := range layer.In {
			set(changes, j, minus(b.net.Carried(l-1, j), at(sent, j)))
		}
		for _, span := range spans {
			for i := span.From / layer.In; i*layer.In < span.To; i++ {
				up, down := raising[i*depth:(i+1)*depth], lowering[i*depth:(i+1)*depth]
				from, to := max(span.From-i*layer.In, 0), min(span.To-i*layer.In, layer.In)
				if layer.Radial() {
					for j := from; j < to; j++ {
						change := termChange(layer, i, j, b.net.Carried(l-1, j), at(sent, j))
						keep(up, change.Hi)
						keep(down, -change.Lo)
					}
				} else {
					rankProducts(up, down, layer.Row(i)[from:to], changes.Lo[from:to], changes.Hi[from:to])
				}
			}
			b.meter.Charge((span.To - span.From) * prepared.CostScalar)
		}
		effects = append(effects, effect{group: g, ranks: b.ranked(raising, lowering, depth)})
	}
	return effects
}

// rankProducts keeps the largest rises and falls of weight × change. A zero weight times an
// unlimited change is NaN, which rightly counts for nothing.
func rankProducts(up, down, weights, lo, hi []float64) {
	rise, fall := up[0], -down[0]
	for j, weight := range weights {
		a, b := weight*lo[j], weight*hi[j]
		if a > rise || b > rise {
			keep(up, max(a, b))
			rise = up[0]
		}
		if a < fall || b < fall {
			keep(down, -min(a, b))
			fall = -down[0]
		}
	}
}

// ranked turns a heap for each neuron into a vector for each rank.
func (b *Bounder) ranked(raising, lowering []float64, depth int) []ranges {
	neurons := len(raising) / depth
	ranks := make([]ranges, depth)
	for k := range ranks {
		ranks[k] = b.pool.ranges(neurons)
	}
	for i := range neurons {
		up, down := raising[i*depth:(i+1)*depth], lowering[i*depth:(i+1)*depth]
		slices.Sort(up)
		slices.Sort(down)
		for k, rank := range ranks {
			rank.Lo[i], rank.Hi[i] = -down[depth-1-k], up[depth-1-k]
		}
	}
	return ranks
}

// freeSynapses holds the summed effect of the free faults on the connections into neuron i.
func (s *stage) freeSynapses(i int) (sum models.Interval) {
	for _, e := range s.synapseEffects() {
		for _, rank := range e.ranks {
			sum = plus(sum, at(rank, i))
		}
	}
	return sum
}
