package relax

import (
	"ftnet/models"
	"ftnet/models/op"
)

// These methods show what the last bound found, to whoever chooses where to divide its case.

// Sums holds a pre-activation of node l in both networks, whichever faults occur.
func (b *Bounder) Sums(l, i int) models.Interval {
	s := b.faulty.stages[l]
	z := at(s.z, i)
	if !b.alone {
		z = z.Hull(at(b.healthy.stages[l].z, i))
	}
	return z.Widen(s.perturbations.total(i))
}

// Change is the most that one fault of a value of node l, or into it, changes it.
func (b *Bounder) Change(l, i int) (change float64) {
	s := b.faulty.stages[b.net.End(l)]
	if b.net.Model.Paper() && !b.net.OnSums() {
		change = minus(b.net.Emitted(l), at(s.y, i)).Magnitude()
	}
	for _, e := range s.effects {
		change = max(change, at(e.ranks[0], i).Magnitude())
	}
	return change
}

// Sent holds value i of node l in the faulty network, whichever faults occur.
func (b *Bounder) Sent(l, i int) models.Interval { return b.faulty.stages[l].sent(i) }

// Perturbations gives the most that each faulty connection or stored value of node l moves a sum.
func (b *Bounder) Perturbations(l int) func(i, from int) float64 {
	if stored := b.net.At(l).Stored; stored != nil {
		x := b.received(b.faulty, l)
		return func(unit, k int) (most float64) {
			t, index := stored.Value(unit, k)
			reach := b.net.Reach(t, 1)(index)
			for _, in := range op.Uses(b.net.Node(l).Op, t.Place, index) {
				gain, _ := op.Perturbation(b.net.Node(l).Op, t.Place, index, reach, x[max(in, 0)])
				most += gain.Magnitude()
			}
			return most
		}
	}
	sent, carried := b.received(b.faulty, l), b.net.At(l).Carried()
	return func(i, from int) float64 { return b.termChange(l, i, from, carried[from], sent[from]).Magnitude() }
}
