package vertices

import (
	"math"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models/kernel"
)

// mostChangeNodes is how far before the logits a crash may lie for intervals on its change to be of any use.
const mostChangeNodes = 3

// change is the memory for following what one crash changes.
type change struct {
	rises, falls, lo, hi []float64
	slips                []float64 // of the logits; empty until they are needed
}

// followChange limits, by intervals, how far the crash of a site moves each row from where the known crashes leave it.
func (b *Bounder) followChange(f int) {
	t, site := &b.reference, b.reference.sites[f]
	sums := t.stages[site.Node].sums
	for l := site.Node + 1; l <= b.net.Last(); l++ {
		s, facts := t.stages[l], b.net.At(l)
		rises, falls := zeroed(&b.rises, facts.Width), zeroed(&b.falls, facts.Width)
		if l == site.Node+1 {
			most, least := sums.Hi[site.Neuron], max(sums.Lo[site.Neuron], 0)
			for i, weight := range facts.Columns().Row(site.Neuron) {
				rises[i], falls[i] = -weight*least, weight*most
				if weight < 0 {
					rises[i], falls[i] = -weight*most, weight*least
				}
			}
		} else {
			kernel.Intervals{Lo: b.lo, Hi: b.hi}.Sum(rises, facts.Dense.Weights.Values)
			kernel.Intervals{Lo: b.hi, Hi: b.lo}.Sum(falls, facts.Dense.Weights.Values)
			for i := range falls {
				falls[i] = -falls[i]
			}
			b.meter.Charge(2 * facts.MultiplyAdds * prepared.CostStreamed)
		}
		b.meter.Charge(prepared.CostCall + facts.Width*8*prepared.CostScalar)
		lo, hi := sized(&b.lo, facts.Width), sized(&b.hi, facts.Width)
		for i, noise := range s.noise {
			// Each network rounds in its own way, and the rounding of these sums is within the proof's share of that.
			lo[i], hi[i] = -falls[i]-2*noise, rises[i]+2*noise
			if l < b.net.Last() && s.place[i] < 0 {
				lo[i], hi[i] = 0, 0
			} else if l < b.net.Last() {
				highest := above(s.sums.Hi[i] + min(hi[i], s.ceilings.added[s.row[i]*s.ceilings.sites+f]))
				hi[i] = max(min(hi[i], above(highest-max(s.sums.Lo[i], 0))), 0)
				lo[i] = min(max(lo[i], -s.sums.Hi[i]), 0)
			}
		}
	}
	moved, size := zeroed(&b.rises, len(b.tops)), zeroed(&b.falls, len(b.tops))
	kernel.Intervals{Lo: b.lo, Hi: b.hi}.Sum(moved, b.rows)
	for k := range b.lo {
		b.hi[k] = max(math.Abs(b.lo[k]), math.Abs(b.hi[k]))
		b.lo[k] = -b.hi[k]
	}
	kernel.Intervals{Lo: b.lo, Hi: b.hi}.Sum(size, b.rows)
	for row := range moved {
		b.moved[row*len(t.sites)+f] = moved[row] + b.net.ProofRounding(size[row], 0)
	}
}

// slip is how far the target's fault-free logit k can be from the one that the error is taken from.
func (b *Bounder) slip(k int) float64 {
	if !b.net.FromExact {
		return 0
	}
	if len(b.slips) > 0 {
		return b.slips[k]
	}
	off := kernel.NewIntervals(b.net.Width(0))
	for l := 1; l <= b.net.Last(); l++ {
		s, next := b.from.stages[l], kernel.NewIntervals(b.net.Width(l))
		b.net.Sizes(next.Hi, l, off)
		for i, noise := range s.noise {
			next.Hi[i] += noise + b.net.ProofRounding(next.Hi[i], 0)
			if l < b.net.Last() { // both networks' outputs lie between 0 and this
				next.Hi[i] = min(next.Hi[i], max(s.sums.Hi[i], 0))
			}
			next.Lo[i] = -next.Hi[i]
		}
		off = next
	}
	b.meter.Charge(b.net.MultiplyAdds*prepared.CostStreamed + b.net.Values*prepared.CostInterval)
	b.slips = append(b.slips, off.Hi...)
	return b.slips[k]
}
