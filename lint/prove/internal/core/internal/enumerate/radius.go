package enumerate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/rounding"
	"ftnet/lint/bound"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/kernel"
)

// Radius bounds, for each value of the node that the last walk visited, how far a true output
// lies from the one visited for its set, or from the healthy one that Enter computed. It covers
// rounding and the crashes left out, and may be +Inf.
func (e *Enumerator) Radius() []float64 { return e.radiusUpTo(e.run.Node) }

// radiusUpTo also leaves, as each level's hullOff, the same bound for its pre-activations.
func (e *Enumerator) radiusUpTo(last int) []float64 {
	// ranges holds both the true and the computed outputs of each node, under every set.
	ranges, radii := make([][]models.Interval, last+1), make([][]float64, last+1)
	radii[0] = make([]float64, len(e.outputs[0]))
	for _, x := range e.outputs[0] {
		ranges[0] = append(ranges[0], models.Point(x))
	}
	overflows := false
	for l := 1; l <= last; l++ {
		node, lv := e.net.Node(l), &e.levels[l]
		if overflows {
			radii[l] = slices.Repeat([]float64{math.Inf(1)}, node.Width())
			lv.hullOff = radii[l]
			continue
		}
		lv.hullOff = e.sumsOff(l, models.Received(node, ranges, nil), models.Received(node, radii, nil))
		ranges[l], radii[l] = make([]models.Interval, node.Width()), make([]float64, node.Width())
		total := 0.0
		for i, off := range lv.hullOff {
			z := models.Interval{Lo: lv.seen.Lo[i] - off, Hi: lv.seen.Hi[i] + off}
			y := bound.Image(node.Activation, z)
			r := node.Activation.Slopes(z).Magnitude()*off + lv.skipped[i] +
				e.net.ProofActivationRounding(l, z, y) + e.net.Target.ActivationError(l, z, y)
			r += e.net.ProofRounding(r+off*node.Activation.K(), 0)
			if e.net.At(l).Sites > 0 {
				y = y.Hull(models.Point(0))
			}
			ranges[l][i], radii[l][i] = y.Widen(r), r
			total += ranges[l][i].Magnitude()
		}
		e.meter.Charge(2*e.net.At(l).MultiplyAdds*prepared.CostStreamed + 2*node.Width()*prepared.CostInterval)
		overflows = !(total <= math.MaxFloat64)
	}
	if overflows {
		return slices.Repeat([]float64{math.Inf(1)}, e.net.Width(last))
	}
	return radii[last]
}

// sumsOff bounds how far node l's true pre-activations are from the computed ones, for inputs
// within x that are off by at most radius.
func (e *Enumerator) sumsOff(l int, x []models.Interval, radius []float64) []float64 {
	facts, faults := e.net.At(l), e.run.Space.Faults()
	off, sizes := make([]float64, facts.Width), make([]float64, facts.Width)
	if facts.Curved != nil {
		facts.Curved.Spread(off, radius, x)
		e.net.Target.CurvedError(sizes, l, x)
		floats.Add(off, sizes)
		if facts.Connected != nil { // a sum of squares, whose terms are never negative
			copy(sizes, e.levels[l].seen.Hi)
			floats.Scale(e.net.ProofRounding(1, 0), sizes)
		} else {
			facts.Curved.Rounding(sizes, x, rounding.Proof)
		}
		floats.Add(off, sizes)
		return off
	}
	within, received := kernel.NewIntervals(len(x)), 0.0
	for j, r := range radius {
		within.Lo[j], within.Hi[j] = -r, r
	}
	if slices.Max(radius) > 0 {
		e.net.Sizes(off, l, within)
	}
	for j, v := range x {
		within.Lo[j], within.Hi[j] = -v.Magnitude(), v.Magnitude()
		received += v.Magnitude()
	}
	e.net.Sizes(sizes, l, within)
	// In the front, each crash may change every term of a sum once more.
	passes := 1.0
	if l <= e.tail {
		passes += float64(2 * faults)
	}
	for i, size := range sizes {
		size += facts.OffsetSizes[i]
		off[i] += e.net.ProofSumRounding(l, i, passes*size+off[i], faults) + e.net.Target.SumError(l, i, size, received)
	}
	return off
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
