package relax

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
)

// Healthy is the range of every fault-free pre-activation over some box.
// It has, node by node, the lower ends and then the upper ones.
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
	b.enterInput(box)
	passes := effort != Intervals && (!b.point || b.net.Target.Rounds())
	for l := 1; l <= b.net.Last(); l++ {
		s := b.openSums(t, l)
		if known != nil {
			s.recall(known)
			known = known[2*len(s.size):]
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
			b.followSlip(l)
		}
		if passes {
			b.drawLines(t, l)
		}
	}
	b.healthyUnbounded = b.unbounded
}

func (b *Bounder) enterInput(box models.Box) {
	b.box, b.alone, b.unbounded, b.healthyUnbounded, b.pool.used = box, false, false, false, 0
	b.point = !slices.ContainsFunc(box, func(v models.Interval) bool { return v.Lo != v.Hi })
	b.limited = box.Bounded()
	input := b.healthy.begin(0)
	for j, v := range box {
		set(input.y, j, v)
	}
	measure(input)
}

// recall narrows a stage's pre-activations by the ranges at the start of a list from [track.sums].
func (s *stage) recall(known []float64) {
	for i := range s.size {
		narrow(s.z, i, models.Interval{Lo: known[i], Hi: known[len(s.size)+i]})
	}
}

// followSlip bounds how far the target's fault-free outputs of node l are from the exact ones.
func (b *Bounder) followSlip(l int) {
	s, facts := b.healthy.stages[l], b.net.At(l)
	if b.unbounded {
		return
	}
	moved, before := b.pool.vector(facts.Width), b.joined(b.healthy, l, slipOf)
	if facts.Curved != nil {
		facts.Curved.Spread(moved, before.Hi, b.received(b.healthy, l))
		floats.Add(moved, s.noise)
	} else {
		b.net.Sizes(moved, l, before)
		_, received := b.healthy.sources(b.net.Node(l))
		for i := range moved {
			moved[i] += b.net.Target.SumError(l, i, s.size[i], received)
		}
	}
	for i := range moved {
		z := at(s.z, i)
		slopes := b.net.Node(l).Activation.Slopes(z)
		slip := (slopes.Magnitude()+b.net.ProofSlopeRounding(l, slopes))*moved[i] + b.net.Target.ActivationError(l, z, at(s.y, i))
		slip += b.net.ProofRounding(slip, 0)
		set(s.slip, i, models.Interval{Lo: -slip, Hi: slip})
		b.unbounded = b.unbounded || !models.Finite(slip)
	}
	b.meter.Charge(facts.MultiplyAdds*prepared.CostStreamed + facts.Width*prepared.CostInterval/4)
}

// Healthy copies what Enter found.
func (b *Bounder) Healthy() Healthy { return b.healthy.sums(b.net.Last()) }

// sums copies the ranges of the pre-activations up to a node.
func (t *track) sums(last int) []float64 {
	values := 0
	for _, s := range t.stages[1 : last+1] {
		values += len(s.size)
	}
	known := make([]float64, 0, 2*values)
	for _, s := range t.stages[1 : last+1] {
		known = append(append(known, s.z.Lo...), s.z.Hi...)
	}
	return known
}
