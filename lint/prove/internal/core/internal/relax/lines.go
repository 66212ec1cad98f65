package relax

import (
	"math"

	"ftnet/lint/bound"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
)

// activate works out node l's outputs on the healthy or the faulty track.
func (b *Bounder) activate(t *track, l int) {
	s, a := t.stages[l], b.net.Node(l).Activation
	for i := range s.size {
		z := at(s.z, i)
		y := bound.Image(a, z)
		set(s.y, i, y.Widen(b.net.Target.ActivationError(l, z, y)))
	}
}

// activateChange works out φ(z + δ) − φ(z), which is δ times the slope of some chord.
func (b *Bounder) activateChange(l int) {
	s, healthy, faulty := b.change.stages[l], b.healthy.stages[l], b.faulty.stages[l]
	for i := range s.size {
		set(s.y, i, outward(minus(at(faulty.y, i), at(healthy.y, i))).Sane())
		slopes, delta := b.chordSlopes(l, i), at(s.z, i)
		set(s.slope, i, slopes)
		if delta.Bounded() {
			y := chordRange(slopes, delta.Lo).Hull(chordRange(slopes, delta.Hi))
			narrow(s.y, i, y.Widen(b.changeError(l, i)))
		}
	}
}

func (b *Bounder) chordSlopes(l, i int) models.Interval {
	return b.net.Node(l).Activation.Slopes(at(b.healthy.stages[l].z, i).Hull(at(b.faulty.stages[l].z, i)))
}

func chordRange(slopes models.Interval, delta float64) models.Interval {
	return models.Point(slopes.Lo * delta).Hull(models.Point(slopes.Hi * delta))
}

// changeError covers the rounding of the slopes, and the target's two activations.
func (b *Bounder) changeError(l, i int) float64 {
	healthy, faulty := b.healthy.stages[l], b.faulty.stages[l]
	return b.net.ProofSlopeRounding(l, at(b.change.stages[l].slope, i))*at(b.change.stages[l].z, i).Magnitude() +
		b.net.Target.ActivationError(l, at(healthy.z, i), at(healthy.y, i)) +
		b.net.Target.ActivationError(l, at(faulty.z, i), at(faulty.y, i))
}

// measure notes the most that each neuron of a finished stage sends on.
func measure(s *stage) {
	total := 0.0
	for j := range s.size {
		magnitude := s.sent(j).Magnitude()
		for _, e := range s.effects {
			magnitude = max(magnitude, at(e.ranks[0], j).Magnitude()/2)
		}
		s.magnitude.Lo[j], s.magnitude.Hi[j] = -magnitude, magnitude
		total += magnitude
	}
	s.sentInAll, s.bounded = total, total <= math.MaxFloat64
}

// drawLines makes node l passable on a track, where its ranges are finite.
func (b *Bounder) drawLines(t *track, l int) {
	s, node := t.stages[l], b.net.Node(l)
	if bounded, _ := t.sources(node); !bounded || !s.bounded || !s.slopes() {
		return
	}
	total := 0.0
	for i := range s.size {
		if !at(s.z, i).Bounded() {
			return
		}
		if t == b.change {
			b.fold(t, l, i, b.changeLines(l, i), b.changeError(l, i))
		} else {
			z, y := at(s.z, i), at(s.y, i)
			lines := node.Activation.Relax(z, b.anchor(t, l, i))
			b.fold(t, l, i, lines, b.net.ProofActivationRounding(l, z, y)+b.net.Target.ActivationError(l, z, y))
		}
		total += math.Abs(s.offset.Lo[i]) + math.Abs(s.offset.Hi[i])
	}
	b.failLines(s)
	s.passable = total <= math.MaxFloat64
	if t != b.change && !node.Activation.PiecewiseStraight() {
		b.meter.Charge(len(s.size) * prepared.CostRelaxation)
	}
}

// cornerAnchor leans a cornered activation's lower line towards its flat side. On ACAS Xu, a
// third of the way in place of a half needs four times fewer boxes.
const cornerAnchor = 0.35

// anchor is where a neuron's lines should be closest.
func (b *Bounder) anchor(t *track, l, i int) float64 {
	z := at(t.stages[l].z, i)
	switch {
	case t == b.faulty && b.point:
		return z.Clamp(at(b.healthy.stages[l].z, i).Mid()) // most fault sets hardly move most neurons
	case b.net.Node(l).Activation.PiecewiseStraight():
		return z.Lo + cornerAnchor*z.Width()
	default:
		return z.Mid()
	}
}

// changeLines holds slopes·δ between its chords, or between constants where those are closer.
func (b *Bounder) changeLines(l, i int) models.Relaxation {
	s := b.change.stages[l]
	slopes, delta, y := at(s.slope, i), at(s.z, i), at(s.y, i)
	left, right := chordRange(slopes, delta.Lo), chordRange(slopes, delta.Hi)
	lines := models.Relaxation{Lower: models.Line{Offset: y.Lo}, Upper: models.Line{Offset: y.Hi}}
	if delta.Width() == 0 {
		return lines
	}
	if left.Hi+right.Hi < 2*y.Hi {
		slope := slopes.Clamp((right.Hi - left.Hi) / delta.Width())
		lines.Upper = models.Line{Slope: slope, Offset: max(left.Hi-slope*delta.Lo, right.Hi-slope*delta.Hi)}
	}
	if left.Lo+right.Lo > 2*y.Lo {
		slope := slopes.Clamp((right.Lo - left.Lo) / delta.Width())
		lines.Lower = models.Line{Slope: slope, Offset: min(left.Lo-slope*delta.Lo, right.Lo-slope*delta.Hi)}
	}
	return lines
}

// fold stores a neuron's lines with its rest in their offsets, widened by slack and by the
// rounding of a pass through them.
func (b *Bounder) fold(t *track, l, i int, lines models.Relaxation, slack float64) {
	s, lower, upper := t.stages[l], lines.Lower, lines.Upper
	z, rest, steepest := at(s.z, i), at(s.rest, i), max(math.Abs(lower.Slope), math.Abs(upper.Slope))
	size := steepest*(s.size[i]+rest.Magnitude()+z.Magnitude()) + math.Abs(lower.Offset) + math.Abs(upper.Offset)
	slack += b.net.ProofRounding(size, b.faultsOn(t))
	s.slope.Lo[i], s.slope.Hi[i] = lower.Slope, upper.Slope
	s.inner.Lo[i] = lower.Offset + max(lower.Slope*z.Lo, lower.Slope*z.Hi)
	s.inner.Hi[i] = upper.Offset + min(upper.Slope*z.Lo, upper.Slope*z.Hi)
	s.offset.Lo[i] = lower.Offset + min(lower.Slope*rest.Lo, lower.Slope*rest.Hi) - slack
	s.offset.Hi[i] = upper.Offset + max(upper.Slope*rest.Lo, upper.Slope*rest.Hi) + slack
}
