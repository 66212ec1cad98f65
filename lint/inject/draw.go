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
	taken  []uint64        // see [pool.byCount]
	parts  [][]changes.Hit // by source, and last the list
	order  []int           // of the parts, by [stage]
	spare  []changes.Hit
}

func (s *sampler) drawer() *drawer {
	d := &drawer{sampler: s}
	d.rng = rand.New(&d.source)
	d.parts, d.order = make([][]changes.Hit, len(s.Sources)+1), s.partOrder()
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
	d.seed(trial, row, 0)
	hits = hits[:0]
	several := len(d.order) > 1 || d.List != nil // otherwise the hits need no merging
	if several {
		d.startParts(trial)
	}
	owed := d.NeverEmpty // a fault, by this pool or a later one
	for i := range d.pools {
		p := &d.pools[i]
		switch {
		case d.Exhaustive && p.count >= 0:
			d.sites, trial = p.byRank(d.sites[:0], trial%p.sets), trial/p.sets
		case p.count >= 0:
			d.sites = p.byCount(d.sites[:0], d.rng, &d.taken)
		case !owed || p.chanceOfAny() > 0 && (p.chanceOfAny() >= p.chanceFromHere || d.rng.Float64()*p.chanceFromHere < p.chanceOfAny()):
			d.sites = p.byRate(d.sites[:0], d.rng, owed)
		default:
			continue
		}
		owed = owed && len(d.sites) == 0
		if several {
			d.parts[p.source] = d.place(d.parts[p.source], p)
		} else {
			hits = d.place(hits, p)
		}
	}
	if several {
		return d.combine(hits)
	}
	return hits
}

// scrambledOne sets a trial's streams far apart.
const scrambledOne = 0x910a2dec89025cc1

// seed starts one of the streams of a trial at a row.
func (d *drawer) seed(trial int64, row int, number uint64) {
	stream := scramble(scramble(d.Seed) + uint64(trial))
	d.source.Seed(stream+number*scrambledOne, scramble(stream+uint64(row)))
}

// place turns the drawn sites into hits, a block at a time.
func (d *drawer) place(hits []changes.Hit, p *pool) []changes.Hit {
	sites, start := d.sites, 0
	for at := 0; len(sites) > 0; at++ {
		if sites[0] < p.ends[at] {
			n, _ := slices.BinarySearch(sites, p.ends[at])
			first := len(hits)
			hits = d.locate(hits, p, &p.blocks[at], sites[:n], start)
			d.fill(hits[first:], p.Behaviour, &p.blocks[at])
			sites = sites[n:]
		}
		start = p.ends[at]
	}
	return hits
}

// locate appends a hit for each site of a block, whose first site is start. Flipped bits of one
// value make one hit.
func (d *drawer) locate(hits []changes.Hit, p *pool, b *block, sites []int, start int) []changes.Hit {
	perNeuron, flips := b.perUnit, p.Model.Effect() == fault.Flip
	for i := 0; b.skips != nil && i < len(sites); i++ {
		skipped, _ := slices.BinarySearch(b.skips, sites[i]-start+1)
		sites[i] += skipped
	}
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
func (d *drawer) fill(hits []changes.Hit, source *fault.Behaviour, b *block) {
	effect := source.Model.Effect()
	if effect == fault.Zero || b.first.Kind == changes.FlipNeuron {
		return
	}
	if moves(effect) {
		d.move(hits, source, b)
		return
	}
	for i := range hits {
		h := &hits[i]
		index := int(h.To)*b.perUnit + int(h.From)
		switch coding := b.coding(index); effect {
		case fault.AnyValue:
			values := b.ranges[index%len(b.ranges)]
			h.Value = heldWithin(coding, values.Clamp(values.Mid()+(2*d.rng.Float64()-1)*(values.Hi/2-values.Lo/2)), source.Capacity)
		case fault.Flip:
			h.Value = coding.Flip(b.tensor.Values[index], h.Flips)
		default:
			level := 0
			if len(b.levels) > 1 {
				level = d.rng.IntN(len(b.levels))
			}
			h.Value = coding.Nearest(b.levels[level])
		}
	}
}

// move adds noise or drift to stored values.
func (d *drawer) move(hits []changes.Hit, source *fault.Behaviour, b *block) {
	stored, drifts, noise := b.tensor.Values, source.Model == fault.WeightDrift, source.Noise
	for i := range hits {
		h := &hits[i]
		healthy := stored[int(h.To)*b.perUnit+int(h.From)]
		switch {
		case drifts:
			h.Value = healthy + float64(source.Drift*(2*d.rng.Float64()-1)*healthy)
		case noise.Relative:
			h.Value = healthy + noise.Size*d.rng.NormFloat64()*healthy
		default:
			h.Value = healthy + noise.Size*d.rng.NormFloat64()
		}
	}
}
