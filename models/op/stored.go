package op

import (
	"iter"
	"math"

	"ftnet/internal/rounding"
	"ftnet/models"
)

// WeightsPerUnit counts the weights of one neuron or filter, which stand together in the first
// parameter. It is 0 for an operator with no weights.
func WeightsPerUnit(o models.Op) int {
	switch o := o.(type) {
	case *Conv:
		return o.patch()
	case models.Connected:
		in, _ := o.Size()
		return in
	}
	return 0
}

// Biases lists, by their places among its parameters, an operator's biases and a normalisation's
// scales and shifts. It leaves out those that the file does not hold.
func Biases(o models.Op) (stored []int) {
	var places []int
	switch o := o.(type) {
	case *Lookup:
		if o.By.Values != nil && o.Part == models.Adjusts {
			places = []int{0}
		}
	case *Dense, *Conv:
		places = []int{1}
	case *BatchNorm, *LayerNorm:
		places = []int{0, 1}
	case *Scale:
		places = []int{0}
	}
	for _, place := range places {
		if !o.Parameters()[place].Absent {
			stored = append(stored, place)
		}
	}
	return stored
}

// BiasPlane counts the outputs in a row that one value of [Biases] serves, as in a [Repeat].
func BiasPlane(o models.Op) int {
	switch o := o.(type) {
	case *Conv:
		return area(o.Places())
	case *BatchNorm:
		return max(o.Plane, 1)
	case *Scale:
		return max(o.Plane, 1)
	case *Lookup:
		return max(o.Plane, 1)
	}
	return 1
}

// Uses visits the outputs that value index of an operator's parameter serves, each with the input
// that it meets there. A bias meets none, which is −1.
func Uses(o models.Op, parameter, index int) iter.Seq2[int, int] {
	return func(yield func(out, in int) bool) {
		perUnit := WeightsPerUnit(o)
		if c, ok := o.(*Conv); ok && parameter == 0 {
			c.uses(index/perUnit, index%perUnit, yield)
			return
		}
		if perUnit > 0 && parameter == 0 {
			yield(index/perUnit, index%perUnit)
			return
		}
		_, width := o.Size()
		plane := BiasPlane(o)
		for first := index * plane; first < width; first += plane * len(o.Parameters()[parameter].Values) {
			for out := first; out < first+plane; out++ {
				in := out
				if perUnit > 0 {
					in = -1
				}
				if !yield(out, in) {
					return
				}
			}
		}
	}
}

// Perturbation holds what an output gains when a stored value that it uses takes any value in to,
// and the input that this meets is in x. The gains from several stored values add up. Size is
// the magnitude of the terms that it is made of, for the allowance for rounding.
func Perturbation(o models.Op, parameter, index int, to, x models.Interval) (gain models.Interval, size float64) {
	stored := o.Parameters()[parameter].Values[index]
	change, factor := models.Interval{Lo: to.Lo - stored, Hi: to.Hi - stored}, models.Point(1)
	switch o := o.(type) {
	case *Radial: // (x − c′)² − (x − c)² = (c′ − c)(c′ + c − 2x)
		factor = models.Interval{Lo: to.Lo + stored - 2*x.Hi, Hi: to.Hi + stored - 2*x.Lo}.Times(1 / o.Sigma.Values[index/o.In])
		reach := to.Magnitude() + math.Abs(stored) + 2*x.Magnitude()
		return change.Product(factor), reach * reach / o.Sigma.Values[index/o.In]
	case *Lookup:
		return models.Interval{}.Widen(o.To.Range().Width()), o.To.Range().Width()
	case *BatchNorm:
		if parameter == 0 {
			mean, inverse := o.Mean.Values[index], 1/math.Sqrt(o.Variance.Values[index]+o.Eps)
			factor = models.Interval{Lo: x.Lo - mean, Hi: x.Hi - mean}.Times(inverse)
			return change.Product(factor), rounding.MulUp(change.Magnitude(), (x.Magnitude()+math.Abs(mean))*inverse)
		}
	case *LayerNorm:
		if parameter == 0 {
			return change.Product(models.Interval{}.Widen(math.Sqrt(float64(o.run())))), change.Magnitude() * float64(o.run())
		}
	case *Scale:
		switch {
		case o.Arithmetic == Minus:
			factor = models.Point(-1)
		case o.Arithmetic == Times:
			factor = x
		case o.Arithmetic == Over && to.Contains(0):
			return models.Everything(), math.Inf(1)
		case o.Arithmetic == Over:
			change = models.Interval{Lo: 1/to.Hi - 1/stored, Hi: 1/to.Lo - 1/stored}
			return change.Product(x), rounding.MulUp(change.Magnitude()+2/math.Abs(stored), x.Magnitude())
		}
	default:
		if parameter == 0 {
			factor = x
		}
	}
	gain = change.Product(factor)
	return gain, gain.Magnitude()
}
