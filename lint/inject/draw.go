package inject

import (
	"cmp"
	"math/rand/v2"
	"slices"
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

// drawer is one goroutine's state for drawing.
type drawer struct {
	*sampler
	source rand.PCG
	rng    *rand.Rand
	sites  []int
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
	for i := range d.pools {
		switch p := &d.pools[i]; {
		case d.Exhaustive:
			d.sites, trial = p.byRank(d.sites[:0], trial%p.sets), trial/p.sets
		case p.count >= 0:
			d.sites = p.byCount(d.sites[:0], d.rng)
		default:
			d.sites = p.byRate(d.sites[:0], d.rng, d.neverEmpty)
		}
		hits = d.place(hits, &d.pools[i])
	}
	if len(d.Sources) > 1 {
		slices.SortFunc(hits, func(a, b hit) int {
			return cmp.Or(int(a.layer-b.layer), int(a.effect)-int(b.effect), int(a.neuron-b.neuron), int(a.from-b.from))
		})
	}
	return hits
}

// place turns the drawn sites into hits. Flipped bits of one value make one hit.
func (d *drawer) place(hits []hit, p *pool) []hit {
	at, start, flips, connection := 0, 0, p.model.FlipsBits(), p.model.OnConnections()
	for i := 0; i < len(d.sites); {
		for d.sites[i] >= p.ends[at] {
			at, start = at+1, p.ends[at]
		}
		h, index := hit{layer: int32(p.layers[at])}, d.sites[i]-start
		if flips {
			index /= len(d.bits)
			for first := start + index*len(d.bits); i < len(d.sites) && d.sites[i] < first+len(d.bits); i++ {
				h.flips |= 1 << d.bits[d.sites[i]-first]
			}
		} else {
			i++
		}
		h.neuron = int32(index)
		if connection {
			in := d.net.Layer(int(h.layer)).In
			h.neuron, h.from = int32(index/in), int32(index%in)
		}
		d.fill(&h, p.model, index)
		hits = append(hits, h)
	}
	return hits
}

// fill says what the hit does. index is its place among the layer's neurons or weights.
func (d *drawer) fill(h *hit, m Model, index int) {
	switch weights := d.net.Layer(int(h.layer)).Weights; m {
	case Crash, Byzantine:
		h.effect = setNeuron
	case StuckAt:
		h.effect, h.value = setNeuron, d.StuckAt
	case BitFlip:
		h.effect = flipNeuron
	case SynapseCrash, SynapseByzantine:
		h.effect = setSynapse
	case WeightStuckAt:
		h.value = d.StuckAt
	case WeightBitFlip:
		h.value = d.Format.flip(weights[index], h.flips, d.largestWeight[h.layer-1])
	case WeightNoise:
		noise := d.Noise * d.rng.NormFloat64()
		if d.RelativeNoise {
			noise *= weights[index]
		}
		h.value = weights[index] + noise
	}
	if m.Arbitrary() {
		values := d.valuesAt(m, int(h.layer), int(h.from))
		h.value = values.Clamp(values.Mid() + (2*d.rng.Float64()-1)*(values.Hi/2-values.Lo/2))
	}
}
