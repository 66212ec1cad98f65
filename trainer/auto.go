package trainer

import (
	"math"

	"ftnet/constraint/objective"
	"ftnet/models"
)

const (
	// Measuring T is not free, so a long run adjusts only every few steps.
	leastAdjustments, mostStepsPerAdjustment = 500, 8
	// The weight is of log T, so its useful range does not depend on the data's units or on depth.
	leastWeight, mostWeight = 1e-7, 10.0
	// sweepShare is the share of a run that the weight needs to cross that range.
	sweepShare = 0.25
)

// autoWeight steers the weight of the Theorem 2 penalty until each output's T meets its budget.
type autoWeight struct {
	Weight      float64
	LeastErrors models.PerOutput // the smallest ε′ seen
	Budgets     models.PerOutput // as of the last adjustment
}

func stepsPerAdjustment(steps int) int {
	return min(divideUp(steps, leastAdjustments), mostStepsPerAdjustment)
}

// adjust raises the weight while some output's T is over its budget, and lowers it otherwise.
func (a *autoWeight) adjust(bounds, epsilons, nominal models.PerOutput, step, steps int) {
	if a.Weight == 0 {
		a.Weight, a.LeastErrors = leastWeight, nominal
	}
	least, budgets, worst := make(models.PerOutput, len(bounds)), make(models.PerOutput, len(bounds)), 0.0
	for k, t := range bounds {
		epsilon := epsilons.Of(k)
		least[k] = min(a.LeastErrors.Of(k), nominal.Of(k))
		// A harder penalty raises ε′ and so shrinks the budget, which would run away without a floor.
		// The floor starts high, as ε′ has yet to fall. If ε′ is out of reach, the fit comes first.
		floor := max((epsilon-least[k])/2, epsilon*(1-float64(step)/float64(steps)))
		if least[k] >= epsilon {
			floor = least[k]
		}
		budgets[k] = max(epsilon-nominal.Of(k), floor)
		worst = max(worst, t/(objective.Aim*budgets[k]))
	}
	a.LeastErrors, a.Budgets = least, budgets
	excess := min(max(5*math.Log(worst), -1), 1)
	stride := min(math.Log(mostWeight/leastWeight)*float64(stepsPerAdjustment(steps))/(sweepShare*float64(steps)), 1)
	a.Weight = min(max(a.Weight*math.Exp(stride*excess), leastWeight), mostWeight)
}
