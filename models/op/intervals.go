package op

import (
	"math"

	"ftnet/internal/parallel"
	"ftnet/internal/rounding"
	"ftnet/models"
	"ftnet/models/kernel"
)

// Enclose sets intervals that hold an operator's outputs for all inputs within x, rounded outward.
func Enclose(o models.Op, dst, x []models.Interval) {
	if curved, ok := o.(models.Curved); ok {
		curved.Enclose(dst, x)
		return
	}
	if dense, ok := o.(*Dense); ok {
		dense.enclose(dst, x)
		return
	}
	if conv, ok := o.(*Conv); ok && models.Box(x).Bounded() {
		conv.enclose(dst, x)
		return
	}
	var terms []models.Term
	for i := range dst {
		terms = o.Row(terms[:0], i)
		offset, size := o.(models.Linear).Offset(i)
		sum := outwardSum{models.Point(offset), size, size}
		for _, t := range terms {
			sum.add(x[t.At].Times(t.Weight))
		}
		dst[i] = sum.total(len(terms))
	}
}

// outwardSum adds intervals, and keeps the summed magnitudes of each end to size its rounding.
type outwardSum struct {
	models.Interval
	loSize, hiSize float64
}

func (s *outwardSum) add(term models.Interval) {
	s.Lo, s.Hi = s.Lo+term.Lo, s.Hi+term.Hi
	s.loSize, s.hiSize = s.loSize+math.Abs(term.Lo), s.hiSize+math.Abs(term.Hi)
}

func (s *outwardSum) total(terms int) models.Interval {
	return models.Interval{Lo: s.Lo - rounding.Proof.Sum(terms, s.loSize), Hi: s.Hi + rounding.Proof.Sum(terms, s.hiSize)}.Sane()
}

// encloseUnbounded leaves a sum as soon as both its ends are unlimited.
func (d *Dense) encloseUnbounded(dst, x []models.Interval) {
	for i := range dst {
		offset, size := d.Offset(i)
		sum := outwardSum{models.Point(offset), size, size}
		for j := 0; j < d.In && min(sum.loSize, sum.hiSize) <= math.MaxFloat64; j++ {
			sum.add(d.TermRange(i, j, x[j]))
		}
		dst[i] = sum.total(d.In)
	}
}

// enclose takes bounded inputs to the vector kernels and all cores.
func (d *Dense) enclose(dst, x []models.Interval) {
	const weightsPerJob = 1 << 16
	if !models.Box(x).Bounded() {
		d.encloseUnbounded(dst, x)
		return
	}
	upper, lower, size := kernel.NewIntervals(d.In), kernel.NewIntervals(d.In), kernel.NewIntervals(d.In)
	for j, v := range x {
		upper.Lo[j], upper.Hi[j] = v.Lo, v.Hi
		lower.Lo[j], lower.Hi[j] = v.Hi, v.Lo
		size.Lo[j], size.Hi[j] = -v.Magnitude(), v.Magnitude()
	}
	perJob := weightsPerJob/d.In + 1
	parallel.For((d.Out+perJob-1)/perJob, func(_, job int) {
		for i := job * perJob; i < min((job+1)*perJob, d.Out); i++ {
			bias := d.Bias.Values[i]
			sums := [3]float64{bias, bias, math.Abs(bias)}
			for k, side := range [3]kernel.Intervals{lower, upper, size} {
				side.Sum(sums[k:k+1], d.Into(i))
			}
			sum := outwardSum{models.Interval{Lo: sums[0], Hi: sums[1]}, sums[2], sums[2]}
			dst[i] = sum.total(d.In)
		}
	})
}

// flat sets tangents with no slope, which say only what the enclosure does.
func flat(o models.Curved, dst []models.Tangent, x []models.Interval) {
	outputs := make([]models.Interval, len(dst))
	o.Enclose(outputs, x)
	for i, output := range outputs {
		dst[i] = models.Tangent{Rest: output}
	}
}

// bent is a function of one value that is straight between its corners, which rise.
type bent struct {
	at      func(x float64) float64
	corners [2]float64
}

// rest holds the function less slope·x. Its extremes lie at the ends and the corners.
func (b bent) rest(x models.Interval, slope float64) models.Interval {
	rest, size := models.Interval{Lo: math.Inf(1), Hi: math.Inf(-1)}, 0.0
	for _, p := range [4]float64{x.Lo, x.Clamp(b.corners[0]), x.Clamp(b.corners[1]), x.Hi} {
		value, line := b.at(p), models.Point(p).Times(slope).Hi
		rest = rest.Hull(models.Point(value - line))
		if models.Finite(value) {
			size = max(size, math.Abs(value)+math.Abs(line))
		}
	}
	return rest.Widen(rounding.Proof.Sum(1, size)).Sane()
}

// tangent has the slope of the chord.
func (b bent) tangent(from int, x models.Interval) models.Tangent {
	slope := (b.at(x.Hi) - b.at(x.Lo)) / x.Width()
	if x.Lo == x.Hi {
		step := 1e-6 * (1 + math.Abs(x.Lo))
		slope = (b.at(x.Lo+step) - b.at(x.Lo)) / step
	}
	if !x.Bounded() || !models.Finite(slope) {
		slope = 0
	}
	return models.Tangent{From: from, Slope: slope, Rest: b.rest(x, slope)}
}
