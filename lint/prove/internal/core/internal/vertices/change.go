package vertices

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/kernel"
)

// mostChangeNodes is how far before the logits a crash may lie for intervals on its change to be of any use.
const mostChangeNodes = 3

// change is what the crash of a neuron that sent y does to a node: perUnit·y, plus a rest from lo to hi. Only
// the first part keeps the signs by which paths cancel, so it goes on through every neuron that stays on.
type change struct {
	perUnit, lo, hi    []float64
	sums, rises, falls []float64
	slips              []float64 // of the logits; empty until they are needed
}

// followChange limits how far the crash of a site moves each row from where the known crashes leave it.
func (b *Bounder) followChange(f int) {
	t, site := &b.reference, b.reference.sites[f]
	sums := t.stages[site.Node].sums
	sent := models.Interval{Lo: max(sums.Lo[site.Neuron], 0), Hi: sums.Hi[site.Neuron]}
	for l := site.Node + 1; l <= b.net.Last(); l++ {
		s, facts := t.stages[l], b.net.At(l)
		if l == site.Node+1 {
			floats.ScaleTo(sized(&b.perUnit, facts.Width), -1, facts.Columns().Row(site.Neuron))
			zeroed(&b.lo, facts.Width)
			zeroed(&b.hi, facts.Width)
		} else {
			b.weighChange(facts.Dense.Weights.Values)
		}
		// Each network rounds in its own way, and the rounding of these sums is within the proof's share of that.
		floats.AddScaled(b.lo, -2, s.noise)
		floats.AddScaled(b.hi, 2, s.noise)
		if l < b.net.Last() {
			b.activateChange(l, f, sent)
		}
		b.meter.Charge(prepared.CostCall + facts.Width*8*prepared.CostScalar)
	}
	size, ends := zeroed(&b.scratch, len(b.tops)), kernel.Intervals{Lo: sized(&b.falls, len(b.lo)), Hi: sized(&b.rises, len(b.lo))}
	for k, slope := range b.perUnit {
		ends.Hi[k] = math.Abs(slope)*sent.Hi + b.hi[k] - b.lo[k]
		ends.Lo[k] = -ends.Hi[k]
	}
	ends.Sum(size, b.rows)
	b.weighChange(b.rows)
	for row, slope := range b.perUnit {
		b.moved[row*len(t.sites)+f] = max(slope*sent.Lo, slope*sent.Hi) + b.hi[row] + b.net.ProofRounding(size[row], 0)
	}
}

// weighChange takes the change through some rows of weights.
func (b *Bounder) weighChange(rows []float64) {
	n := len(rows) / len(b.perUnit)
	kernel.Intervals{Lo: b.perUnit, Hi: b.perUnit}.Sum(zeroed(&b.sums, n), rows)
	kernel.Intervals{Lo: b.lo, Hi: b.hi}.Sum(zeroed(&b.rises, n), rows)
	kernel.Intervals{Lo: b.hi, Hi: b.lo}.Sum(zeroed(&b.falls, n), rows)
	b.perUnit, b.sums, b.hi, b.rises, b.lo, b.falls = b.sums, b.perUnit, b.rises, b.hi, b.falls, b.lo
	b.meter.Charge(3 * len(rows) * prepared.CostStreamed)
}

// activateChange takes the change that site f makes through the ReLUs of node l.
func (b *Bounder) activateChange(l, f int, sent models.Interval) {
	s := b.reference.stages[l]
	for i, slope := range b.perUnit {
		if s.place[i] < 0 {
			b.perUnit[i], b.lo[i], b.hi[i] = 0, 0, 0
			continue
		}
		least, most := slope*sent.Lo, slope*sent.Hi
		if slope < 0 {
			least, most = most, least
		}
		lo, hi := least+b.lo[i], most+b.hi[i]
		if s.sums.Lo[i] > 0 && s.sums.Lo[i]+lo > 0 && hi <= s.magnitude.Hi[i] { // a larger change would round by more than is allowed for
			continue
		}
		highest := above(s.sums.Hi[i] + min(hi, s.ceilings.added[s.row[i]*s.ceilings.sites+f]))
		b.perUnit[i], b.lo[i], b.hi[i] = 0, min(max(lo, -s.sums.Hi[i]), 0), max(min(hi, above(highest-max(s.sums.Lo[i], 0))), 0)
	}
	for _, site := range b.reference.known {
		if site.Node == l {
			b.perUnit[site.Neuron], b.lo[site.Neuron], b.hi[site.Neuron] = 0, 0, 0
		}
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
