package vertices

import (
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models/kernel"
)

// track is the network under some known faults, and under those with each one of some sites.
type track struct {
	stages []*stage // may be another track's
	own    []*stage
	known  []strike
	sites  []Site // in the order of their nodes
	// directions bounds the goal's directions.
	directions ceilings
}

// stage is what a track knows of one node.
type stage struct {
	// These are by neuron. One that is silent is 0 throughout the box, whichever site fails.
	sums      kernel.Intervals // under the known faults alone
	rest      kernel.Intervals // what a sum has besides its terms: the bias, rounding and any known shift
	faults    kernel.Intervals // what its site's fault can do
	magnitude kernel.Intervals // ± the most that it sends; 0 if it is silent
	noise     []float64        // the target's and the proof's rounding of its sum
	size      []float64        // the summed magnitudes of that sum's terms
	row       []int            // of its sum among the ceilings, which minus the sum follows
	place     []int            // among the live neurons, or −1

	ceilings ceilings
	lines
}

func newTrack(net *prepared.Network) (t track) {
	for l := range net.Last() + 1 {
		n := net.Width(l)
		t.own = append(t.own, &stage{
			sums: kernel.NewIntervals(n), magnitude: kernel.NewIntervals(n), noise: make([]float64, n), size: make([]float64, n),
			rest: kernel.NewIntervals(n), faults: kernel.NewIntervals(n), row: make([]int, n), place: make([]int, n),
		})
	}
	for j := range net.Width(0) {
		t.own[0].live = append(t.own[0].live, j)
	}
	t.stages = slices.Clone(t.own)
	return t
}

func (t *track) sitesBefore(node int) int {
	return sort.Search(len(t.sites), func(f int) bool { return t.sites[f].Node >= node })
}

func (t *track) sitesIn(node int) []Site { return t.sites[t.sitesBefore(node):t.sitesBefore(node+1)] }

// follow works a track out from node first on. It takes the earlier nodes from a track in which they
// receive the same. It reports false if the target could overflow, or the meter halted it.
func (b *Bounder) follow(t, earlier *track, first int, silent Silent) bool {
	copy(t.stages, earlier.stages[:first])
	for l := first; l <= b.net.Last(); l++ {
		t.stages[l], b.neurons = t.own[l], b.neurons[:0]
		for i := range b.net.Width(l) {
			if !silent.has(b.firstValue[l] + i) {
				b.neurons = append(b.neurons, i)
			}
		}
		b.measureShifts(t, l)
		if b.meter.Halted() || !b.measureNoise(t, l) {
			return false
		}
		starts := b.startRows(t, l)
		if l < b.net.Last() {
			b.descend(t, l-1, starts, b.constants, &t.stages[l].ceilings)
		}
		b.drawLines(t, l, starts)
	}
	return true
}

func (b *Bounder) measureNoise(t *track, l int) bool {
	s, facts, received := t.stages[l], b.net.At(l), t.stages[l-1].magnitude
	b.net.Sizes(s.size, l, received)
	clear(s.noise)
	total := floats.Sum(received.Hi) + b.carriedInto(l)
	for _, i := range b.neurons {
		s.size[i] += facts.OffsetSizes[i] + s.fault(i).Magnitude()
		s.noise[i] = b.net.ProofSumRounding(l, i, s.size[i], b.net.Values) + b.net.Target.SumError(l, i, s.size[i], total)
		s.rest.Lo[i], s.rest.Hi[i] = facts.Offsets[i]-s.noise[i], facts.Offsets[i]+s.noise[i]
	}
	for _, known := range t.known {
		if known.Node == l && b.net.OnSums() {
			s.rest.Lo[known.Neuron] += known.by.Lo
			s.rest.Hi[known.Neuron] += known.by.Hi
		}
	}
	b.meter.Charge(facts.MultiplyAdds*prepared.CostStreamed + len(b.neurons)*costNeuron)
	return floats.Sum(s.noise) < largest
}

// costNeuron is the work of one neuron's ranges and lines.
const costNeuron = 5 * prepared.CostInterval

// startRows gives each neuron two rows: its weights from the live neurons before it, and minus those. It sets their constants too.
func (b *Bounder) startRows(t *track, l int) []float64 {
	s, facts, senders := t.stages[l], b.net.At(l), t.stages[l-1].live
	rows, constants := sized(&b.starts, 2*len(b.neurons)*len(senders)), sized(&b.constants, 2*len(b.neurons))
	inOrder := len(senders) == facts.In && slices.IsSorted(senders)
	for n, i := range b.neurons {
		weights, up, down := facts.Dense.Into(i), rows[2*n*len(senders):][:len(senders)], rows[(2*n+1)*len(senders):][:len(senders)]
		if inOrder {
			copy(up, weights)
		} else {
			for k, j := range senders {
				up[k] = weights[j]
			}
		}
		floats.ScaleTo(down, -1, up)
		s.row[i], constants[2*n], constants[2*n+1] = 2*n, s.rest.Hi[i], -s.rest.Lo[i]
	}
	b.meter.Charge(len(rows) * prepared.CostScalar)
	return rows
}

// Silent has a bit for each hidden neuron that is 0 throughout a box, under some sets of faults. Nil has none.
type Silent []uint64

func (s Silent) has(value int) bool { return s != nil && s[value/64]>>(value%64)&1 == 1 }

// silentOn lists the neurons that are not live on a track.
func (b *Bounder) silentOn(t *track) Silent {
	silent := make(Silent, b.net.Values/64+1)
	for l := 1; l < b.net.Last(); l++ {
		for i, place := range t.stages[l].place {
			if value := b.firstValue[l] + i; place < 0 {
				silent[value/64] |= 1 << (value % 64)
			}
		}
	}
	return silent
}
