package enumerate

import (
	"math"

	"ftnet/lint/bound"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/kernel"
)

// A tracked walk gives each state a radius of its own. That is far smaller than the one radius of
// all states, which takes every neuron at the steepest that any state has it.

// tracking is what a level holds for a tracked walk, state by state.
type tracking struct {
	off     []float64 // how far each true pre-activation can be from the computed one
	radius  []float64 // the same for the outputs
	nextOff []float64 // off, in the next node
	// The rows of radius and nextOff for the state whose crashes are being chosen.
	ownRadius, ownOff []float64

	spare, middle []float64
}

func (t *tracking) allocate(width, next int) {
	if t.off == nil {
		t.off, t.radius, t.spare = make([]float64, batchStates*width), make([]float64, batchStates*width), make([]float64, batchStates*width)
		t.nextOff = make([]float64, batchStates*next)
	}
}

// tracked is state s's row of a tracked walk's values, or nil in another walk.
func (e *Enumerator) tracked(values []float64, s, width int) []float64 {
	if !e.run.Tracked {
		return nil
	}
	return values[s*width : (s+1)*width]
}

// trackActivation sets the radius of the outputs that the states' sums in node l give.
func (e *Enumerator) trackActivation(l int, sums []float64) {
	t, a := &e.levels[l].tracking, e.net.Node(l).Activation
	upper, lower, z := t.radius[:len(sums)], t.spare[:len(sums)], models.Point(sums[0])
	for i, sum := range sums {
		upper[i], lower[i] = sum+t.off[i], sum-t.off[i]
		if upper[i] > z.Hi {
			z.Hi = upper[i]
		}
		if lower[i] < z.Lo {
			z.Lo = lower[i]
		}
	}
	y := bound.Image(a, z)
	slack := 3*e.net.ProofActivationRounding(l, z, y) + e.net.Target.ActivationError(l, z, y)
	e.meter.Charge(len(sums) * 4 * prepared.CostActivation)
	if _, dips := a.LowestAt(); dips {
		for i := range upper {
			upper[i] = a.K()*t.off[i] + slack
		}
		return
	}
	kernel.Activate(a, upper, upper)
	kernel.Activate(a, lower, lower)
	middle := append(t.middle[:0], sums...)
	kernel.Activate(a, middle, middle)
	for i, y := range middle {
		upper[i] = max(math.Abs(upper[i]-y), math.Abs(y-lower[i])) + slack
	}
	t.middle = middle
}

// trackSums sets nextOff from the states' outputs of node l. A crash only takes terms away, so
// it serves for every choice of crashes in that node.
func (e *Enumerator) trackSums(l int, outputs []float64, states int) {
	t, next := &e.levels[l].tracking, e.net.At(l+1)
	rate := e.net.ProofRounding(1, e.run.Space.Faults()) + e.net.Target.SumRate(l+1)
	spread, largest := t.spare[:len(outputs)], 0.0
	for j, y := range outputs {
		reach := math.Abs(y) + t.radius[j]
		spread[j] = t.radius[j] + rate*reach
		if math.Abs(y) <= e.levels[l].negligible {
			spread[j] += math.Abs(y) // its crash may be left out
		}
		if reach > largest {
			largest = reach
		}
	}
	next.Absolute()(t.nextOff, spread, states)
	for i, size := range next.OffsetSizes {
		own := e.net.ProofSumRounding(l+1, i, size, e.run.Space.Faults()) + e.net.Target.SumError(l+1, i, size, largest*float64(next.In))
		for s := range states {
			t.nextOff[s*next.Width+i] += own
		}
	}
	e.meter.Charge(max(states, prepared.CostStreamed)*next.MultiplyAdds + next.Width*prepared.CostInterval/4)
}
