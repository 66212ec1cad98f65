package relax

import (
	"slices"

	"ftnet/models"
)

// Healthy is the range of every fault-free pre-activation over some box.
type Healthy []ranges

// Effort is how hard [Bounder.Enter] works on the healthy network.
type Effort uint8

// The efforts.
const (
	Intervals Effort = iota
	Linear
	Recall // the known ranges were found for this very box
)

// Enter bounds the healthy network over a box. known, if not nil, holds over a box around it.
func (b *Bounder) Enter(box models.Box, known Healthy, effort Effort) {
	t := b.healthy
	b.box, b.unbounded, b.pool.used, t.floor = box, false, 0, 0
	b.point = !slices.ContainsFunc(box, func(v models.Interval) bool { return v.Lo != v.Hi })
	input := t.begin(0)
	for j, v := range box {
		set(input.y, j, v)
	}
	measure(input)
	for l := 1; l <= b.net.Last(); l++ {
		s := b.openSums(t, l)
		if known != nil {
			assign(s.z, known[l-1])
		}
		if effort != Recall {
			b.intervalSums(t, l)
		}
		if effort == Linear && !b.exact() {
			b.linearSums(t, l, func(i int) bool { return b.moves(l, at(s.z, i), stillForError) })
		}
		b.activate(t, l)
		measure(s)
		if effort != Intervals && !b.exact() {
			b.drawLines(t, l)
		}
		t.settle(l)
	}
	b.healthyUnbounded = b.unbounded
}

// exact reports whether the healthy network is known up to the proof's own rounding.
func (b *Bounder) exact() bool { return b.point && !b.net.Single }

// Healthy copies what Enter found.
func (b *Bounder) Healthy() Healthy {
	var known Healthy
	for _, s := range b.healthy.stages[1:] {
		known = append(known, ranges{Lo: slices.Clone(s.z.Lo), Hi: slices.Clone(s.z.Hi)})
	}
	return known
}
