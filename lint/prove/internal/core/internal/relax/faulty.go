package relax

import (
	"slices"

	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/kernel"
)

// fork starts the faulty track and the difference, and returns the last node in which both
// networks compute the same, though its neurons may then fail. One target runs both, so they round alike up to there.
func (b *Bounder) fork(r Request, differences bool) int {
	l := r.Space.FirstNode(b.net.Last())
	if b.net.Drift > 0 && b.net.Model != fault.WeightDrift {
		l = b.net.Failing[0]
	}
	switch {
	case r.Reachable != nil:
		l = r.Reachable.Node
	case b.net.OnSums() || l == b.net.Last():
		l--
	}
	healthy := b.healthy.stages[l]
	copy(b.faulty.stages, b.healthy.stages[:l])
	s := b.faulty.begin(l)
	assign(s.z, healthy.z)
	assign(s.y, healthy.y)
	b.faulty.fork, b.faulty.reachable = l, r.Reachable
	if r.Reachable != nil {
		spread(s, r.Reachable)
	}
	b.fail(b.faulty, l)
	if healthy.passable && s.bounded && r.Reachable == nil {
		assign(s.slope, healthy.slope)
		assign(s.offset, healthy.offset)
		assign(s.inner, healthy.inner)
		b.failLines(s)
		copy(s.tangents, healthy.tangents)
		s.passable = true
	}
	if differences {
		for k := range l + 1 {
			if slices.Max(b.net.At(k).Readers) > l {
				none := b.change.begin(k)
				fill(none.z, models.Interval{})
				assign(none.y, b.healthy.stages[k].slip)
				measure(none)
			}
		}
		b.fail(b.change, l)
	}
	return l
}

// fail puts the faults of node l on a track whose outputs are known.
func (b *Bounder) fail(t *track, l int) {
	switch s := t.stages[l]; {
	case l == 0:
	case !b.net.OnSums():
		b.failNeurons(t, l)
	case t == b.faulty:
		b.failSums(l)
	default:
		s.effects = append(s.effects, b.faulty.stages[l].effects...)
	}
	if l > b.faulty.fork {
		b.confine(t, l)
	}
	measure(t.stages[l])
}

// spread sets a stage's outputs to the extent of a reachable set.
func spread(s *stage, c *Reachable) {
	c.packed.Pack(c.Points.Values, c.Points.Cols, c.Points.Rows, 1, c.Points.Cols)
	c.radius = kernel.NewIntervals(len(c.Radius))
	for j, extent := range c.Points.Extent() {
		set(c.radius, j, models.Interval{}.Widen(c.Radius[j]))
		set(s.y, j, outward(extent.Widen(c.Radius[j])))
	}
}

// advance takes the faulty track and the difference through node l, each narrowing the other.
func (b *Bounder) advance(l int, r Request, differences bool) {
	m := r.Method
	healthy, faulty := b.healthy.stages[l], b.openSums(b.faulty, l)
	b.intervalSums(b.faulty, l)
	if differences {
		change := b.openSums(b.change, l)
		b.intervalSums(b.change, l)
		exchange(healthy, faulty, change)
		if m.Difference {
			b.linearSums(b.change, l, func(i int) bool { return b.moves(l, at(healthy.z, i).Hull(at(faulty.z, i)), stillForError) })
			exchange(healthy, faulty, change)
		}
	}
	// One set of crashes at one input leaves only rounding open, which the last passes take in.
	if m.Alone && (!b.point || len(b.space.Groups) > 0 || b.net.Model.Arbitrary() || b.net.Drift > 0 || r.Reachable != nil) {
		still := stillForMargin
		if r.Goal.Relative() {
			still = stillForError
		}
		b.linearSums(b.faulty, l, b.gainsOnFaulty(l, still))
	}
	b.activate(b.faulty, l)
	if differences {
		exchange(healthy, faulty, b.change.stages[l])
		b.activateChange(l)
	}
	b.finish(b.faulty, l, m.Alone && !b.independent(l))
	if differences {
		b.finish(b.change, l, m.Difference)
	}
}

// gainsOnFaulty says which neurons of node l would gain by a narrower range.
func (b *Bounder) gainsOnFaulty(l int, still float64) func(i int) bool {
	a, z, mayFail := b.net.Node(l).Activation, b.faulty.stages[l].z, b.mayFail(l) || b.feedsCurve(l)
	return func(i int) bool { return b.moves(l, at(z, i), still) && (mayFail || !a.StraightOn(at(z, i))) }
}

// independent reports whether node l is in a run that starts from one input. Each of its values then
// has a range of its own, on which a pass does best to end.
func (b *Bounder) independent(l int) bool {
	run := b.net.At(l).Run
	return b.point && b.net.Model.OnStored() && run != nil && b.net.At(run[0]).Layer == 1
}

// mayFail reports whether a free fault's effect depends on the outputs of node l.
func (b *Bounder) mayFail(l int) bool {
	next := l
	if b.net.OnSums() {
		next = slices.Max(b.net.At(l).Readers)
	}
	return b.net.Model != fault.WeightDrift && slices.ContainsFunc(b.space.Groups, func(g space.Group) bool { return g.First() <= next && l <= g.Last() })
}

func exchange(healthy, faulty, change *stage) {
	for i := range healthy.size {
		narrow(change.z, i, outward(minus(at(faulty.z, i), at(healthy.z, i))))
		narrow(faulty.z, i, outward(plus(at(healthy.z, i), at(change.z, i))))
	}
}

func (b *Bounder) finish(t *track, l int, lines bool) {
	b.fail(t, l)
	if lines {
		b.drawLines(t, l)
	}
}

// A neuron whose output moves less than this is not worth a pass. A margin only has to stay
// positive, while an error may be tiny and is wanted to a fraction of a percent.
const (
	stillForError  = 1e-4
	stillForMargin = 2e-2
)

// moves reports whether the output of a neuron varies enough over z to matter.
func (b *Bounder) moves(l int, z models.Interval, still float64) bool {
	a := b.net.Node(l).Activation
	if !a.Range().Bounded() || a.PiecewiseStraight() {
		still = 0 // its outputs have no natural scale
	}
	return a.Image(z).Width() > still
}
