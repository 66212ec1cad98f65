package chart

import (
	"math"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
)

// scale maps an axis's values to the range 0…1. The plotting library sees only those, since it
// panics on infinities and on zeros under a logarithm.
type scale struct {
	Axis
	lo, hi float64 // after the logarithm, if any
}

// farthest keeps the difference of two values finite.
const farthest = 1e300

func (a Axis) transform(value float64) float64 {
	if a.Log {
		return math.Log10(max(value, 0))
	}
	return value
}

func newScale(axis Axis, values []float64) scale {
	s := scale{Axis: axis, lo: math.Inf(1), hi: math.Inf(-1)}
	for _, value := range values {
		if t := axis.transform(value); math.Abs(t) <= farthest {
			s.lo, s.hi = min(s.lo, t), max(s.hi, t)
		}
	}
	size := max(math.Abs(s.lo), math.Abs(s.hi))
	switch {
	case s.lo > s.hi:
		s.lo, s.hi = 0, 1
	case s.hi-s.lo > max(size*1e-9, 1/farthest):
	case axis.Log || axis.Whole && size < 1e6:
		s.lo, s.hi = s.lo-1, s.hi+1
	case size <= 1/farthest:
		s.lo, s.hi = 0, 1
	default:
		s.lo, s.hi = s.lo-size/10, s.hi+size/10
	}
	margin := (s.hi - s.lo) * 0.05
	s.lo, s.hi = s.lo-margin, s.hi+margin
	return s
}

// at places a value. Beyond is −1 or +1 for one that lies off that end.
func (s scale) at(value float64) (position float64, beyond int) {
	position = (s.transform(value) - s.lo) / (s.hi - s.lo)
	switch {
	case position < 0:
		return 0, -1
	case position > 1:
		return 1, 1
	}
	return position, 0
}

func (s scale) position(value float64) float64 {
	position, _ := s.at(value)
	return position
}

func (s scale) ticks() plot.ConstantTicks {
	var ticks plot.ConstantTicks
	for _, value := range s.tickValues() {
		if position, beyond := s.at(value); beyond == 0 && (!s.Whole || value == math.Trunc(value)) {
			ticks = append(ticks, plot.Tick{Value: position, Label: s.format(value)})
		}
	}
	return ticks
}

func (s scale) tickValues() []float64 {
	decades := s.hi - s.lo
	switch {
	case !s.Log:
		return roundValues(s.lo, s.hi)
	case decades < 1:
		return roundValues(math.Pow(10, s.lo), min(math.Pow(10, s.hi), math.MaxFloat64))
	}
	var values []float64
	stride := int(math.Ceil(decades / 7))
	for power := int(math.Floor(s.lo/float64(stride))) * stride; float64(power) <= s.hi; power += stride {
		values = append(values, math.Pow10(power))
		if decades < 3 {
			values = append(values, 2*math.Pow10(power), 5*math.Pow10(power))
		}
	}
	return values
}

// roundValues covers a range with multiples of 1, 2 or 5 times a power of ten.
func roundValues(lo, hi float64) []float64 {
	const most = 8
	unit := math.Pow(10, math.Floor(math.Log10((hi-lo)/most)))
	step := 10 * unit
	for _, factor := range []float64{5, 2, 1} {
		if (hi-lo)/(factor*unit) <= most {
			step = factor * unit
		}
	}
	values := make([]float64, most+1)
	for i := range values {
		values[i] = (math.Ceil(lo/step) + float64(i)) * step
	}
	return values
}

func (s scale) format(value float64) string {
	unit := ""
	if s.Percent {
		value, unit = 100*value, "%"
	}
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 12, 64), 64) // drops the rounding of a product
	text := strconv.FormatFloat(value, 'g', -1, 64)
	return strings.NewReplacer("e+0", "e", "e+", "e", "e-0", "e−", "-", "−").Replace(text) + unit
}
