package trainer

import "math"

const (
	stepsPerAdjustment = 8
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

// adjust raises the weight while T is over budget, and lowers it otherwise.
func (a *autoWeight) adjust(t, epsilon, nominalError float64, steps int) {
	if math.IsNaN(nominalError) {
		nominalError = 0 // a classifier has no ε′
	}
	if a.Weight == 0 {
		a.Weight, a.LeastError = leastWeight, nominalError
	}
	a.LeastError = min(a.LeastError, nominalError)
	// A harder penalty raises ε′ and so shrinks the budget. Without a floor, that would run away.
	budget := max(epsilon-nominalError, (epsilon-a.LeastError)/2)
	if budget <= 0 {
		budget = max(epsilon, nominalError) // first fit, with a T that is no larger than the error
	}
	excess := min(max(knob("GAIN", 5)*math.Log(t/(aim*budget)), -1), 1)
	stride := min(math.Log(mostWeight/leastWeight)*stepsPerAdjustment/(knob("SWEEP", sweepShare)*float64(steps)), 1)
	a.Weight = min(max(a.Weight*math.Exp(stride*excess), leastWeight), mostWeight)
}
