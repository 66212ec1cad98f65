package inject

import (
	"math/rand/v2"
	"slices"
	"sort"

	"ftnet/models"
)

// effect is what a hit replaces. Within a layer, hits are in this order.
type effect uint8

const (
	setWeight  effect = iota // the connection's weight is value
	setSynapse               // the connection carries value
	setNeuron                // the neuron outputs value
	flipNeuron               // the neuron's output has the bits of flips inverted
)

// hit is one faulty place.
type hit struct {
	layer, neuron, from int32
	flips               uint32 // also kept for a weight, whose value already has them flipped
	value               float64
	effect              effect
}

func (h *hit) onConnection() bool { return h.effect <= setSynapse }

// weight is the healthy weight of the hit's connection into the layer.
func (h *hit) weight(layer *models.Layer) float64 {
	return layer.Weights[int(h.neuron)*layer.In+int(h.from)]
}

// leading splits off the hits that belong, which must all come before those that do not. It
// doubles its stride, so that neither a short run nor a long one takes many steps.
func leading(hits []hit, belongs func(*hit) bool) (run, rest []hit) {
	low, high := 0, 1
	for high <= len(hits) && belongs(&hits[high-1]) {
		low, high = high, 2*high
	}
	n := low + sort.Search(min(high-1, len(hits))-low, func(i int) bool { return !belongs(&hits[low+i]) })
	return hits[:n], hits[n:]
}

// drawer is one goroutine's state for drawing.
type drawer struct {
	*sampler
	source rand.PCG
	rng    *rand.Rand
	sites  []int
	taken  []uint64 // see [pool.byCount]
	spare  []hit
}

func (s *sampler) drawer() *drawer {
	d := &drawer{sampler: s}
	d.rng = rand.New(&d.source)
	return d
}

// scramble is SplitMix64's step, so that neighbouring seeds start unrelated streams.
func scramble(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// draw returns a trial's faults at a row, in the memory of hits. They are ordered by layer,
// then connections before neurons, then by neuron and sender.
func (d *drawer) draw(hits []hit, trial int64, row int) []hit {
	if !d.PerRow {
		row = 0
	}
	stream := scramble(scramble(d.Seed) + uint64(trial))
	d.source.Seed(stream, scramble(stream+uint64(row)))
	hits = hits[:0]
	split := 0 // where the second source's hits start
	for i := range d.pools {
		p := &d.pools[i]
		switch {
		case d.Exhaustive:
			d.sites, trial = p.byRank(d.sites[:0], trial%p.sets), trial/p.sets
		case p.count >= 0:
			d.sites = p.byCount(d.sites[:0], d.rng, &d.taken)
		default:
			d.sites = p.byRate(d.sites[:0], d.rng, d.neverEmpty)
		}
		hits = d.place(hits, p)
		if p.model == d.pools[0].model {
			split = len(hits)
		}
	}
	if split < len(hits) {
		hits = d.interleave(hits, split)
	}
	return hits
}

// interleave puts the hits of two sources, each in order, into one order.
func (d *drawer) interleave(hits []hit, split int) []hit {
	d.spare = append(d.spare[:0], hits...)
	connections, neurons := d.spare[:split], d.spare[split:]
	if !d.pools[0].model.OnConnections() {
		connections, neurons = neurons, connections
	}
	hits = hits[:0]
	for l := int32(1); len(connections)+len(neurons) > 0; l++ {
		for _, source := range [...]*[]hit{&connections, &neurons} {
			var own []hit
			own, *source = leading(*source, func(h *hit) bool { return h.layer == l })
			hits = append(hits, own...)
		}
	}
	return hits
}

// place turns the drawn sites into hits, a layer at a time.
func (d *drawer) place(hits []hit, p *pool) []hit {
	sites, start := d.sites, 0
	for at := 0; len(sites) > 0; at++ {
		if sites[0] < p.ends[at] {
			n, _ := slices.BinarySearch(sites, p.ends[at])
			first := len(hits)
			hits = d.locate(hits, p, p.layers[at], sites[:n], start)
			d.fill(hits[first:], p, at)
			sites = sites[n:]
		}
		start = p.ends[at]
	}
	return hits
}

// locate appends a hit for each site of layer l, whose first site is start. Flipped bits of one
// value make one hit.
func (d *drawer) locate(hits []hit, p *pool, l int, sites []int, start int) []hit {
	perNeuron, flips := 1, p.model.FlipsBits()
	if p.effect <= setSynapse {
		perNeuron = d.net.Layer(l).In
	}
	n, neuron, neuronStart, previous := len(hits), 0, 0, -1
	hits = slices.Grow(hits, len(sites))[:n+len(sites)]
	for _, site := range sites {
		index, mask := site-start, uint32(0)
		if flips {
			index, mask = index/len(d.bits), 1<<(d.bits[index%len(d.bits)]&31)
		}
		if index == previous {
			hits[n-1].flips |= mask
			continue
		}
		if index-neuronStart >= perNeuron { // dividing at every site would take most of the time
			neuron = index / perNeuron
			neuronStart = neuron * perNeuron
		}
		h := &hits[n]
		h.layer, h.neuron, h.from, h.flips, h.value, h.effect = int32(l), int32(neuron), int32(index-neuronStart), mask, 0, p.effect
		n, previous = n+1, index
	}
	return hits[:n]
}

// fill gives their values to the hits in the pool's layer number at.
func (d *drawer) fill(hits []hit, p *pool, at int) {
	layer := d.net.Layer(p.layers[at])
	switch p.model {
	case StuckAt, WeightStuckAt:
		for i := range hits {
			hits[i].value = d.StuckAt
		}
	case Byzantine, SynapseByzantine:
		for i := range hits {
			values := p.ranges[at][hits[i].from]
			hits[i].value = values.Clamp(values.Mid() + (2*d.rng.Float64()-1)*(values.Hi/2-values.Lo/2))
		}
	case WeightBitFlip:
		for i := range hits {
			h := &hits[i]
			h.value = d.Format.flip(h.weight(layer), h.flips, d.largestWeight[h.layer-1])
		}
	case WeightNoise:
		for i := range hits {
			weight, noise := hits[i].weight(layer), d.Noise*d.rng.NormFloat64()
			if d.RelativeNoise {
				noise *= weight
			}
			hits[i].value = weight + noise
		}
	}
}
