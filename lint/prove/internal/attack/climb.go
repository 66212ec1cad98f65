package attack

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/models"
)

const (
	climbSteps   = 60
	firstStride  = 0.02 // of each range
	finestStride = 1e-6
)

// Climb moves the input within the box, up the gradient of the harm that the faults do.
func (a *Attacker) Climb(found Found, box models.Box) Found {
	input, heading := slices.Clone(found.Input), make([]float64, len(box))
	strides := slices.Repeat([]float64{firstStride}, len(box))
	for step, moved := 0, true; step < climbSteps && moved && !a.meter.Halted(); step++ {
		if here := a.measureAt(input, found.Faults); here.Harm > found.Harm {
			found = found.Or(here.kept())
		}
		direction := a.worstDirection()
		a.faulty.differentiate(a.goal, direction, 0)
		if a.goal.Relative() {
			a.healthy.differentiate(a.goal, direction, 0)
			floats.Sub(a.faulty.byOutput[0], a.healthy.byOutput[0])
		}
		moved = false
		for j, v := range box {
			slope := a.faulty.byOutput[0][j]
			// Each input has a stride of its own, which shrinks when it overshoots a ridge.
			if slope*heading[j] < 0 {
				strides[j] /= 2
			} else if slope*heading[j] > 0 {
				strides[j] = min(1.3*strides[j], 10*firstStride)
			}
			heading[j] = slope
			if (slope > 0 || slope < 0) && strides[j] > finestStride {
				next := Tame(v).Clamp(input[j] + math.Copysign(strides[j]*extent(v, input[j]), slope))
				input[j], moved = next, moved || next != input[j]
			}
		}
	}
	return found
}

// extent is the scale on which an input varies.
func extent(v models.Interval, x float64) float64 {
	if v.Bounded() {
		return v.Width()
	}
	return 4 * (1 + math.Abs(x))
}
