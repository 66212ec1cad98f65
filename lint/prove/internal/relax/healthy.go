package relax

import (
	"slices"

	"ftnet/lint/prove/internal/prepared"
	"ftnet/models"
)

// Healthy is the range of every fault-free pre-activation over some box.
// It has, layer by layer, the lower ends and then the upper ones.
type Healthy []float64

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
	b.limited = box.Bounded()
	input := t.begin(0)
	for j, v := range box {
		set(input.y, j, v)
	}
	measure(input)
	passes := effort != Intervals && (!b.point || b.net.Target.Rounds())
	for l := 1; l <= b.net.Last(); l++ {
		s := b.openSums(t, l)
		if known != nil {
			known = known[copy(s.z.Lo, known):]
			known = known[copy(s.z.Hi, known):]
		}
		if effort != Recall {
			b.intervalSums(t, l)
		}
		// At one input the ranges are as narrow as rounding leaves them, which only the logits feel.
		if effort == Linear && (!b.point || passes && l == b.net.Last()) {
			b.linearSums(t, l, func(i int) bool { return b.moves(l, at(s.z, i), stillForError) })
		}
		b.activate(t, l)
		measure(s)
		if b.net.FromExact {
			b.followDrift(l)
		}
		if passes {
			b.drawLines(t, l)
		}
		t.settle(l)
	}
	b.healthyUnbounded = b.unbounded
}

// followDrift bounds how far the target's fault-free outputs of layer l are from the exact ones.
func (b *Bounder) followDrift(l int) {
	s, before, layer := b.healthy.stages[l], b.healthy.stages[l-1], b.net.Layer(l)
	if b.unbounded {
		return
	}
	moved := b.pool.vector(layer.Out)
	if l > 1 {
		before.drift.Sum(moved, layer.Weights)
	}
	for i := range moved {
		z := at(s.z, i)
		slopes := layer.Activation.Slopes(z)
		drift := (slopes.Magnitude()+b.net.OwnSlopeError(l, slopes))*(moved[i]+b.net.Target.SumError(l, i, s.size[i], before.sentInAll)) +
			b.net.Target.ActivationError(l, z, at(s.y, i))
		drift += b.net.OwnError(drift, 0)
		set(s.drift, i, models.Interval{Lo: -drift, Hi: drift})
		b.unbounded = b.unbounded || !models.Finite(drift)
	}
	b.meter.Charge(len(layer.Weights)*prepared.CostStreamed + layer.Out*prepared.CostInterval/4)
}

// Healthy copies what Enter found.
func (b *Bounder) Healthy() Healthy {
	known := make(Healthy, 0, 2*(b.net.Neurons()+b.net.Outputs()))
	for _, s := range b.healthy.stages[1:] {
		known = append(append(known, s.z.Lo...), s.z.Hi...)
	}
	return known
}
