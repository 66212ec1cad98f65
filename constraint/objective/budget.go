package objective

import (
	"math"

	"ftnet/internal/torch"
	"ftnet/models"
)

// Aim is the share of a budget that training steers to, as other rows may need more.
const Aim = 0.9

const (
	// uniformPower is the p of the means that stand for the largest error and deviation.
	uniformPower = 8
	// evenShare of the term ignores ε, so that an output with room to spare is still fitted.
	evenShare = 0.03
	// stiffness makes the price of the whole variance stop a deviation within 5% past its aim.
	stiffness = 10
)

// againstEpsilon is (‖error‖ + ‖deviation‖)² of the outputs that use most of their own ε.
func (p *Pass) againstEpsilon(misses, deviations torch.Tensor, epsilon models.PerOutput) torch.Tensor {
	if p.outputs() == 1 {
		return powerMean(misses).Add(powerMean(deviations)).Square()
	}
	strictest := 0.0
	for k := range p.outputs() {
		strictest = max(strictest, p.outputScale(k)/epsilon.Of(k))
	}
	needs := columnPowerMeans(misses).Add(columnPowerMeans(deviations))
	shares := needs.Mul(p.eachOutput(func(k int) float64 { return p.outputScale(k) / epsilon.Of(k) / strictest }))
	return powerMean(shares).Square().Times(1 - evenShare).Add(needs.Square().Mean().Times(evenShare))
}

// overBudget is 0 while every deviation is within the aim. It grows with the logarithm of the
// excess, so that a start far over budget does not swamp the fit.
func (p *Pass) overBudget(deviations torch.Tensor, budget models.PerOutput) torch.Tensor {
	shares := deviations.Mul(p.eachOutput(func(k int) float64 { return p.outputScale(k) / (Aim * budget.Of(k)) }))
	return shares.Norm(maximumPower).View(1).Total(func(share float64) (float64, float64) {
		if share <= 1 {
			return 0, 0
		}
		excess := math.Log(share)
		return stiffness * excess * excess, 2 * stiffness * excess / share
	})
}

// powerMean is mean(|t|ᵖ)^(1/p).
func powerMean(t torch.Tensor) torch.Tensor {
	return t.Norm(uniformPower).Times(math.Pow(float64(t.Elements()), -1.0/uniformPower))
}

// columnPowerMeans is one row, with the powerMean of each column.
func columnPowerMeans(t torch.Tensor) torch.Tensor {
	const tiny = 1e-20 // keeps a column of zeros from dividing by 0
	shape := t.Shape()
	largest := make([]float64, shape[1])
	for i, value := range t.Float64s() {
		largest[i%shape[1]] = max(largest[i%shape[1]], math.Abs(value), tiny)
	}
	unit := t.Scope().Floats(largest, 1, shape[1]) // so that the powers neither overflow nor vanish
	return t.Div(unit).Pow(uniformPower).Sum(0).Times(1 / float64(shape[0])).Plus(tiny).Pow(1.0 / uniformPower).Mul(unit)
}
