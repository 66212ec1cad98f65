package relax

import (
	"math"
	"slices"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
	"ftnet/models/fault"
)

// Weights that drift by ρ add at most ρ·|a|·|W|·|y| to a·z. On its range, |y| lies under a line, which
// is y itself where that is not negative. So drift passes backward as weights do.

// drifts reports whether the stored values of node l drift in the space.
func (b *Bounder) drifts(l int) bool {
	return b.net.Drift > 0 && (b.net.Model != fault.WeightDrift || slices.ContainsFunc(b.space.Groups, func(g space.Group) bool { return sitesIn(g, l) != nil }))
}

// driftWeights adds the drift of linear node l's weights to the shifts, or leaves it to the passes.
func (b *Bounder) driftWeights(t *track, l int, shifts ranges) {
	s, facts, faulty := t.stages[l], b.net.At(l), b.faulty.stages[l]
	drift, x := b.net.Drift*(1+b.net.ProofRounding(1, 0)), b.received(b.faulty, l)
	onward := t == b.faulty && facts.Dense != nil && models.Box(x).Bounded() && slices.ContainsFunc(x, func(v models.Interval) bool { return v.Lo != v.Hi })
	for i, size := range faulty.size {
		// The size is of all the terms, and covers their rounding only as far as they do not drift.
		reach := drift * size * b.perturbationRate(l)
		if !onward {
			reach += drift * (size - facts.OffsetSizes[i])
		}
		set(shifts, i, at(shifts, i).Widen(reach))
	}
	if !onward {
		return
	}
	s.driftLines = b.pool.ranges(facts.In)
	for j, v := range x {
		slope, offset := math.Copysign(1, v.Hi), 0.0
		if v.Lo < 0 && v.Hi > 0 {
			slope = (v.Hi + v.Lo) / v.Width()
			offset = max(v.Hi-slope*v.Hi, -v.Lo-slope*v.Lo) + b.net.ProofRounding(v.Magnitude(), 0)
		} else if v.Lo < 0 {
			slope = -1
		}
		s.driftLines.Lo[j], s.driftLines.Hi[j] = drift*slope, drift*offset
	}
	b.meter.Charge(facts.In * prepared.CostInterval / 4)
}

// addDrift takes rows of |a|·|W| into a pass, whose coefficients on the inputs are in received.
func (p *pass) addDrift(s *stage, received, sizes []float64) {
	slopes, offsets := s.driftLines.Lo, s.driftLines.Hi
	for r := range p.upper {
		row, sum := received[r*len(slopes):][:len(slopes)], 0.0
		for j, size := range sizes[r*len(slopes):][:len(slopes)] {
			row[j] += math.Abs(size) * slopes[j]
			sum += math.Abs(size) * offsets[j]
		}
		p.upper[r] += sum
	}
	p.meter.Charge(len(received) * prepared.CostScalar)
}

// driftThrough is addDrift for coefficients on the sums of node l, which it overwrites.
func (p *pass) driftThrough(s *stage, l int, received, own []float64) {
	facts := p.net.At(l)
	for i, a := range own {
		own[i] = math.Abs(a)
	}
	sizes := p.borrow(facts.In)
	facts.AbsoluteBackward()(sizes, own, len(p.upper))
	p.meter.Charge(max(len(p.upper), prepared.CostStreamed) * facts.MultiplyAdds)
	p.addDrift(s, received, sizes)
	p.release(sizes)
}
