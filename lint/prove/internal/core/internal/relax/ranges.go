package relax

import "ftnet/models"

// These methods show what the last bound found, to whoever chooses where to divide its case.

// Sums holds a pre-activation of node l in both networks, whichever faults occur.
func (b *Bounder) Sums(l, i int) models.Interval {
	s := b.faulty.stages[l]
	return at(b.healthy.stages[l].z, i).Hull(at(s.z, i)).Widen(s.perturbations.total(i))
}

// Change is the most that one fault of a value of node l, or into it, changes it.
func (b *Bounder) Change(l, i int) (change float64) {
	s := b.faulty.stages[l]
	if !b.net.Model.OnSynapses() {
		change = minus(b.net.Emitted(l), at(s.y, i)).Magnitude()
	}
	for _, e := range s.effects {
		change = max(change, at(e.ranks[0], i).Magnitude())
	}
	return change
}

// Perturbations gives the most that each faulty connection into node l moves its sum.
func (b *Bounder) Perturbations(l int) func(i, from int) float64 {
	sent, carried := b.received(b.faulty, l), b.net.At(l).Carried()
	return func(i, from int) float64 { return b.termChange(l, i, from, carried[from], sent[from]).Magnitude() }
}
