package relax

import (
	"math"
	"slices"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
)

// openCurved bounds the outputs of curved node l, and gives passes a tangent through each. The
// operator faces all that its sources can send, so its rest takes no account of the fault count.
func (b *Bounder) openCurved(t *track, l int) {
	s, facts := t.stages[l], b.net.At(l)
	x, z := b.inputs(t, l, false), make([]models.Interval, facts.Width)
	if t == b.change {
		b.curvedChange(l, z, x)
	} else {
		facts.Curved.Enclose(z, x)
		facts.Curved.Linearise(s.tangents, x)
		b.net.Target.CurvedError(s.noise, l, b.withFaultyConnections(t, l, x))
	}
	if b.net.Model.OnConnections() {
		b.pinCurved(t, l, z, x)
	}
	for i, tangent := range s.tangents {
		noise, linear := b.overflows(s.noise[i]), x[tangent.From].Times(tangent.Slope)
		s.size[i] = linear.Magnitude() + x[tangent.Also.At].Times(tangent.Also.Weight).Magnitude() + tangent.Rest.Magnitude()
		set(s.rest, i, tangent.Rest.Widen(noise+b.net.ProofRounding(s.size[i], b.faultsOn(t))).Sane())
		narrow(s.z, i, outward(z[i].Widen(noise)))
		if t != b.change && s.z.Lo[i] < 0 && (t == b.healthy || facts.Stored == nil) {
			narrow(s.z, i, models.Interval{Lo: b.net.Target.Least(l, i), Hi: math.Inf(1)})
		}
	}
	b.meter.Charge(prepared.CostCall + facts.MultiplyAdds*4*prepared.CostScalar + facts.Width*prepared.CostInterval)
}

// curvedChange holds f(x + δ) − f(x). Both values lie on one tangent over both networks' inputs, so
// the difference is its slope times δ, give or take the width of its rest.
func (b *Bounder) curvedChange(l int, z, delta []models.Interval) {
	s, curved := b.change.stages[l], b.net.At(l).Curved
	both, off, spread := b.received(b.healthy, l), b.pool.vector(len(delta)), b.pool.vector(len(z))
	for j, faulty := range b.inputs(b.faulty, l, false) {
		both[j], off[j] = both[j].Hull(faulty), delta[j].Magnitude()
	}
	curved.Linearise(s.tangents, both)
	curved.Spread(spread, off, both)
	for i, tangent := range s.tangents {
		z[i] = models.Interval{Lo: -spread[i], Hi: spread[i]}.Sane()
		s.tangents[i].Rest = outward(minus(tangent.Rest, tangent.Rest))
		if !(s.tangents[i].Rest.Hi < spread[i]) {
			s.tangents[i] = models.Tangent{Rest: z[i]}
		}
		s.noise[i] = b.healthy.stages[l].noise[i] + b.faulty.stages[l].noise[i]
	}
}

// withFaultyConnections widens inputs by what faulty connections into node l can carry.
func (b *Bounder) withFaultyConnections(t *track, l int, x []models.Interval) []models.Interval {
	if s := t.stages[l]; !b.net.Model.OnConnections() || b.net.At(l).Connected == nil || s.perturbations.depth == 0 && len(s.pinned) == 0 {
		return x
	}
	x = slices.Clone(x)
	for j, carried := range b.net.At(l).Carried() {
		x[j] = x[j].Hull(carried)
	}
	return x
}

// pinCurved sums each neuron that a known faulty connection enters afresh, term by term.
func (b *Bounder) pinCurved(t *track, l int, z, x []models.Interval) {
	s, connected := t.stages[l], b.net.At(l).Connected
	for _, p := range s.pinned {
		sum, size := z[p.Neuron], 0.0
		if t != b.change {
			sum = models.Interval{}
		}
		for j := range x {
			at := slices.IndexFunc(s.pinned, func(other space.Pinned) bool { return other.Neuron == p.Neuron && other.From == j })
			var term models.Interval
			switch {
			case at >= 0 && (t != b.change || j == p.From):
				term = b.pinnedTerm(t, l, s.pinned[at])
			case t != b.change:
				term = connected.TermRange(p.Neuron, j, x[j])
			}
			sum, size = plus(sum, term), size+term.Magnitude()
		}
		if t == b.change {
			size += b.healthy.stages[l].z.Hi[p.Neuron] // a difference of terms rounds with their size
		}
		z[p.Neuron] = sum.Widen(b.net.ProofRounding(size, b.faults)).Sane()
		s.tangents[p.Neuron] = models.Tangent{Rest: z[p.Neuron]}
	}
}

// slopes reports whether a pass through a stage would reach its sources at all.
func (s *stage) slopes() bool {
	return s.tangents == nil || slices.ContainsFunc(s.tangents, func(t models.Tangent) bool { return t.Slope != 0 })
}
