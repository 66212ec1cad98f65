package enumerate

import (
	"math"
	"slices"

	"ftnet/internal/kernel"
	"ftnet/lint/bound"
	"ftnet/lint/prove/internal/prepared"
	"ftnet/models"
)

// Radius bounds, for each neuron of the layer that the last walk visited, how far a true output
// lies from the one visited for its set, or from the healthy one that Enter computed. It covers
// rounding and the crashes left out, and may be +Inf.
func (e *Enumerator) Radius() []float64 {
	faults := e.run.Space.Faults()
	radius, magnitude := kernel.Sided{}, kernel.NewSided(e.net.Inputs())
	for j, x := range e.outputs[0] {
		magnitude.Lo[j], magnitude.Hi[j] = -math.Abs(x), math.Abs(x)
	}
	for l := 1; l <= e.run.Layer; l++ {
		layer, lv := e.net.Layer(l), &e.levels[l]
		moved, sizes := make([]float64, layer.Out), make([]float64, layer.Out)
		e.net.Sizes(sizes, l, magnitude)
		if l > 1 {
			radius.Sum(moved, layer.Weights)
		}
		radius, magnitude = kernel.NewSided(layer.Out), kernel.NewSided(layer.Out)
		total := 0.0
		for i, size := range sizes {
			own := lv.seen.Hi[i] // a radial sum has no negative term
			if !layer.Radial() {
				size += math.Abs(layer.Bias[i])
				own = size
			}
			off := moved[i] + e.net.OwnError(own+moved[i], faults) + e.net.DeployedSumError(l, size)
			z := models.Interval{Lo: lv.seen.Lo[i] - off, Hi: lv.seen.Hi[i] + off}
			y := bound.Image(layer.Activation, z)
			r := layer.Activation.Slopes(z).Magnitude()*off + lv.skipped[i] +
				e.net.OwnActivationError(l, z, y) + e.net.DeployedActivationError(l, z, y)
			r += e.net.OwnError(r+off*layer.Activation.K(), 0)
			radius.Lo[i], radius.Hi[i] = -r, r
			magnitude.Lo[i], magnitude.Hi[i] = -y.Magnitude()-r, y.Magnitude()+r
			total += magnitude.Hi[i]
		}
		e.meter.Charge(2*len(layer.Weights)*prepared.CostStreamed + 2*layer.Out*prepared.CostInterval)
		if !(total <= math.MaxFloat64) {
			return slices.Repeat([]float64{math.Inf(1)}, e.net.Width(e.run.Layer))
		}
	}
	return radius.Hi
}
