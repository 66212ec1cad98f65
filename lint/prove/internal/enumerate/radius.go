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
	faults, radius := e.run.Space.Faults(), kernel.Sided{}
	magnitude, total := e.inputMagnitude()
	for l := 1; l <= e.run.Layer; l++ {
		layer, lv := e.net.Layer(l), &e.levels[l]
		moved, sizes := make([]float64, layer.Out), make([]float64, layer.Out)
		e.net.Sizes(sizes, l, magnitude)
		if l > 1 {
			radius.Sum(moved, layer.Weights)
		}
		radius, magnitude = kernel.NewSided(layer.Out), kernel.NewSided(layer.Out)
		received := total
		total = 0
		for i, size := range sizes {
			own := lv.seen.Hi[i] // a radial sum has no negative term
			if !layer.Radial() {
				size += math.Abs(layer.Bias[i])
				own = size
			}
			off := moved[i] + e.net.OwnError(own+moved[i], faults) + e.net.Target.SumError(l, i, size, received)
			z := models.Interval{Lo: lv.seen.Lo[i] - off, Hi: lv.seen.Hi[i] + off}
			y := bound.Image(layer.Activation, z)
			r := layer.Activation.Slopes(z).Magnitude()*off + lv.skipped[i] +
				e.net.OwnActivationError(l, z, y) + e.net.Target.ActivationError(l, z, y)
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

// Logits holds the logits of every set that the last walk visited, and the healthy ones.
func (e *Enumerator) Logits() []models.Interval {
	seen := e.levels[e.net.Last()].seen
	logits := make([]models.Interval, len(seen.Lo))
	for k := range logits {
		logits[k] = models.Interval{Lo: seen.Lo[k], Hi: seen.Hi[k]}
	}
	return logits
}

// inputMagnitude is ± the size of each input, and the sum of those sizes.
func (e *Enumerator) inputMagnitude() (magnitude kernel.Sided, total float64) {
	magnitude = kernel.NewSided(e.net.Inputs())
	for j, x := range e.outputs[0] {
		magnitude.Lo[j], magnitude.Hi[j] = -math.Abs(x), math.Abs(x)
		total += math.Abs(x)
	}
	return magnitude, total
}
