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
func (e *Enumerator) Radius() []float64 { return e.radiusUpTo(e.run.Node, false) }

// CloseRadius is [Enumerator.Radius] with an ellipsoid carried through the tail's dense layers. That costs
// a few products of matrices for each, and is far closer after many layers of ReLUs.
func (e *Enumerator) CloseRadius() []float64 { return e.radiusUpTo(e.run.Node, true) }

// radiusUpTo also leaves, as each level's hullOff, the same bound for its pre-activations.
func (e *Enumerator) radiusUpTo(last int, closely bool) []float64 {
	// ranges holds both the true and the computed outputs of each node, under every set.
	ranges, radii := make([][]models.Interval, last+1), make([][]float64, last+1)
	radii[0] = make([]float64, len(e.outputs[0]))
	for _, x := range e.outputs[0] {
		ranges[0] = append(ranges[0], models.Point(x))
	}
	overflows, carried := false, false
	for l := 1; l <= last; l++ {
		node, lv := e.net.Node(l), &e.levels[l]
		if overflows {
			radii[l] = slices.Repeat([]float64{math.Inf(1)}, node.Width())
			lv.hullOff = radii[l]
			continue
		}
		var noise []float64
		lv.hullOff, noise = e.sumsOff(l, models.Received(node, ranges, nil), models.Received(node, radii, nil))
		if carried {
			e.narrow(l, noise)
		} else {
			noise = lv.hullOff
		}
		bends := make([]bend, node.Width())
		ranges[l], radii[l] = make([]models.Interval, node.Width()), make([]float64, node.Width())
		total := 0.0
		for i, off := range lv.hullOff {
			z := models.Interval{Lo: lv.seen.Lo[i] - off, Hi: lv.seen.Hi[i] + off}
			if e.dead(l, i) {
				continue
			}
			y, slopes := bound.Image(node.Activation, z), node.Activation.Slopes(z)
			own := lv.skipped[i] + e.net.ProofActivationRounding(l, z, y) + e.net.Target.ActivationError(l, z, y)
			own += e.net.ProofRounding(own+off*(slopes.Magnitude()+node.Activation.K()), 0)
			r := slopes.Magnitude()*off + own
			bends[i] = bend{slopes, slopes.Magnitude()*noise[i] + own}
			if e.net.At(l).Sites > 0 {
				y = y.Hull(models.Point(0))
			}
			ranges[l][i], radii[l][i] = y.Widen(r), r
			total += ranges[l][i].Magnitude()
		}
		e.meter.Charge(2*e.net.At(l).MultiplyAdds*prepared.CostStreamed + 2*node.Width()*prepared.CostInterval)
		overflows = !(total <= math.MaxFloat64)
		goesOn := closely && l >= e.tail && l < last && e.net.At(l+1).Dense != nil && node.Activation.PiecewiseStraight()
		if goesOn {
			e.bendEllipsoid(l, bends, carried)
		}
		carried = goesOn
	}
	if overflows {
		return slices.Repeat([]float64{math.Inf(1)}, e.net.Width(last))
	}
	return radii[last]
}

// dead reports whether a ReLU gives exactly 0 under every set, both as computed and in truth.
func (e *Enumerator) dead(l, i int) bool {
	lv := &e.levels[l]
	return e.net.Node(l).Activation.Kind == models.ReLU && lv.seen.Hi[i]+lv.hullOff[i] < 0
}

func (e *Enumerator) living(l int) (values []int) {
	for i := range e.net.Width(l) {
		if !e.dead(l, i) {
			values = append(values, i)
		}
	}
	return values
}

// narrow takes the ellipsoid to node l's sums, and lowers their hullOff to its radius plus their own noise.
func (e *Enumerator) narrow(l int, noise []float64) {
	e.ellipsoid.weigh(l, e.living(l))
	for r, i := range e.ellipsoid.on {
		if off := e.ellipsoid.radius(r) + noise[i]; off < e.levels[l].hullOff[i] {
			e.levels[l].hullOff[i] = off
		}
	}
}

// bendEllipsoid takes the ellipsoid to node l's outputs. If none was carried to its sums, the bends' noise is all there is.
func (e *Enumerator) bendEllipsoid(l int, bends []bend, carried bool) {
	if s := &e.ellipsoid; !carried {
		s.on = e.living(l)
		s.shape = resized(s.shape, len(s.on)*len(s.on))
		clear(s.shape)
	}
	// A crash passes on no difference.
	mayCrash := func(site int) {
		for i := site * e.levels[l].plane; i < (site+1)*e.levels[l].plane; i++ {
			bends[i].slope = bends[i].slope.Hull(models.Point(0))
		}
	}
	for _, s := range e.levels[l].sites {
		mayCrash(int(s.index))
	}
	for _, p := range e.run.Space.Pinned {
		if p.Node == l {
			mayCrash(p.Neuron)
		}
	}
	e.ellipsoid.activate(bends)
}

// sumsOff bounds how far node l's true pre-activations are from the computed ones, for inputs
// within x that are off by at most radius. For a linear node, noise is the part that its own rounding adds.
func (e *Enumerator) sumsOff(l int, x []models.Interval, radius []float64) (off, noise []float64) {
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
		return off, nil
	}
	within, received, zeros := kernel.NewIntervals(len(x)), 0.0, 0
	for j, r := range radius {
		within.Lo[j], within.Hi[j] = -r, r
	}
	if slices.Max(radius) > 0 {
		e.net.Sizes(off, l, within)
	}
	for j, v := range x {
		within.Lo[j], within.Hi[j] = -v.Magnitude(), v.Magnitude()
		received += v.Magnitude()
		if v == (models.Interval{}) && facts.Dense != nil {
			zeros++
		}
	}
	e.net.Sizes(sizes, l, within)
	// In the front, each crash may change every term of a sum once more.
	passes := 1.0
	if l <= e.tail {
		passes += float64(2 * faults)
	}
	noise = make([]float64, facts.Width)
	for i, size := range sizes {
		size += facts.OffsetSizes[i]
		noise[i] = e.net.ProofSumRounding(l, i, passes*size+off[i], faults) + e.net.Target.SparseSumError(l, i, zeros, size, received)
		if e.run.Rough && l >= e.stripsFrom {
			noise[i] += e.net.Rough().SparseSumError(l, i, zeros, size, received)
		}
		off[i] += noise[i]
	}
	return off, noise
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
