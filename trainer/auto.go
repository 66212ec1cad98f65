package trainer

import "math"

const (
	// Measuring T is not free, so a long run adjusts only every few steps.
	leastAdjustments, mostStepsPerAdjustment = 500, 8
	// The weight is of log T, so its useful range does not depend on the data's units or on depth.
	leastWeight, mostWeight = 1e-7, 10.0
	// sweepShare is the share of a run that the weight needs to cross that range.
	sweepShare = 0.25
	// aim is the share of the budget that T is steered to, as other rows may show a larger ε′.
	aim = 0.9
)

// autoWeight steers the weight of the Theorem 2 penalty until T meets the budget.
type autoWeight struct {
	Weight     float64
	LeastError float64 // the smallest ε′ seen
}

func stepsPerAdjustment(steps int) int {
	return min(divideUp(steps, leastAdjustments), mostStepsPerAdjustment)
}

// adjust raises the weight while T is over budget, and lowers it otherwise.
func (a *autoWeight) adjust(t, epsilon, nominalError float64, step, steps int) {
	if math.IsNaN(nominalError) {
		nominalError = 0 // a classifier has no ε′
	}
	if a.Weight == 0 {
		a.Weight, a.LeastError = leastWeight, nominalError
	}
	a.LeastError = min(a.LeastError, nominalError)
	// A harder penalty raises ε′ and so shrinks the budget, which would run away without a floor.
	// The floor starts high, as ε′ has yet to fall. If ε′ is out of reach, the fit comes first.
	floor := max((epsilon-a.LeastError)/2, epsilon*(1-float64(step)/float64(steps)))
	if a.LeastError >= epsilon {
		floor = a.LeastError
	}
	excess := min(max(5*math.Log(t/(aim*max(epsilon-nominalError, floor))), -1), 1)
	stride := min(math.Log(mostWeight/leastWeight)*float64(stepsPerAdjustment(steps))/(sweepShare*float64(steps)), 1)
	a.Weight = min(max(a.Weight*math.Exp(stride*excess), leastWeight), mostWeight)
}
