package inject

import (
	"math/rand/v2"
	"slices"

	"ftnet/models/changes"
	"ftnet/models/fault"
)

// drawer is one goroutine's state for drawing.
type drawer struct {
	*sampler
	source rand.PCG
	rng    *rand.Rand
	sites  []int
	taken  []uint64 // see [pool.byCount]
	spare  []changes.Hit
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
// then connections and stored values before neurons, then by site.
func (d *drawer) draw(hits []changes.Hit, trial int64, row int) []changes.Hit {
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
func (d *drawer) interleave(hits []changes.Hit, split int) []changes.Hit {
	d.spare = append(d.spare[:0], hits...)
	connections, neurons := d.spare[:split], d.spare[split:]
	if d.pools[0].model.Target() == fault.OnNeuron {
		connections, neurons = neurons, connections
	}
	hits = hits[:0]
	for l := 0; len(connections)+len(neurons) > 0; l++ {
		for _, source := range [...]*[]changes.Hit{&connections, &neurons} {
			var own []changes.Hit
			own, *source = changes.Leading(*source, func(h *changes.Hit) bool { return d.layerOf(h) == l })
			hits = append(hits, own...)
		}
	}
	return hits
}

// place turns the drawn sites into hits, a block at a time.
func (d *drawer) place(hits []changes.Hit, p *pool) []changes.Hit {
	sites, start := d.sites, 0
	for at := 0; len(sites) > 0; at++ {
		if sites[0] < p.ends[at] {
			n, _ := slices.BinarySearch(sites, p.ends[at])
			first := len(hits)
			hits = d.locate(hits, p, &p.blocks[at], sites[:n], start)
			d.fill(hits[first:], p.model.Effect(), &p.blocks[at])
			sites = sites[n:]
		}
		start = p.ends[at]
	}
	return hits
}

// locate appends a hit for each site of a block, whose first site is start. Flipped bits of one
// value make one hit.
func (d *drawer) locate(hits []changes.Hit, p *pool, b *block, sites []int, start int) []changes.Hit {
	perNeuron, flips := b.perUnit, p.model.Effect() == fault.Flip
	n, neuron, neuronStart, previous := len(hits), 0, 0, -1
	hits = slices.Grow(hits, len(sites))[:n+len(sites)]
	for _, site := range sites {
		index, mask := site-start, uint32(0)
		if flips {
			index, mask = index/len(b.bits), 1<<(b.bits[index%len(b.bits)]&31)
		}
		if index == previous {
			hits[n-1].Flips |= mask
			continue
		}
		if index-neuronStart >= perNeuron { // dividing at every site would take most of the time
			neuron = index / perNeuron
			neuronStart = neuron * perNeuron
		}
		h := &hits[n]
		*h = b.first
		h.To, h.From, h.Flips = int32(neuron), int32(index-neuronStart), mask
		n, previous = n+1, index
	}
	return hits[:n]
}

// fill gives their values to the hits in a block. A flipped neuron's depends on the row.
func (d *drawer) fill(hits []changes.Hit, effect fault.Effect, b *block) {
	if effect == fault.Zero || b.first.Kind == changes.FlipNeuron {
		return
	}
	if effect == fault.Noise {
		for i := range hits {
			h := &hits[i]
			h.Value = fault.AddNoise(b.stored[int(h.To)*b.perUnit+int(h.From)], d.Noise*d.rng.NormFloat64(), d.RelativeNoise)
		}
		return
	}
	for i := range hits {
		h := &hits[i]
		index := int(h.To)*b.perUnit + int(h.From)
		switch coding := b.coding(index); effect {
		case fault.AnyValue:
			values := b.ranges[index%len(b.ranges)]
			h.Value = heldWithin(coding, values.Clamp(values.Mid()+(2*d.rng.Float64()-1)*(values.Hi/2-values.Lo/2)), d.Capacity())
		case fault.Flip:
			h.Value = coding.Flip(b.stored[index], h.Flips)
		default:
			h.Value = heldWithin(coding, d.StuckAt, 0)
		}
	}
}
