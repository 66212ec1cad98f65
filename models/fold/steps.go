package fold

import (
	"cmp"
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/op"
)

// scales reports whether a node is arithmetic with constants.
func scales(node *models.Node) bool {
	switch node.Op.(type) {
	case *op.Scale, *op.BatchNorm:
		return true
	}
	return false
}

// step is one operation with constants. The slice has one for each value.
type step struct {
	arithmetic op.Arithmetic
	by         []float64
}

func (s step) multiplies() bool { return s.arithmetic == op.Times || s.arithmetic == op.Over }

// stepsOf spells out a node that scales, without the steps that change nothing in any arithmetic.
func stepsOf(node *models.Node) (steps []step) {
	add := func(arithmetic op.Arithmetic, repeat op.Repeat, constants []float64) {
		s, neutral := step{arithmetic, make([]float64, repeat.Width)}, 0.0
		if s.multiplies() {
			neutral = 1
		}
		for i := range s.by {
			s.by[i] = constants[i/max(repeat.Plane, 1)%len(constants)]
		}
		if slices.ContainsFunc(constants, func(v float64) bool { return v != neutral }) {
			steps = append(steps, s)
		}
	}
	switch o := node.Op.(type) {
	case *op.Scale:
		add(o.Arithmetic, o.Repeat, o.By.Values)
	case *op.BatchNorm:
		deviation := make([]float64, len(o.Variance.Values))
		for i, variance := range o.Variance.Values {
			deviation[i] = math.Sqrt(variance + o.Eps)
		}
		add(op.Minus, o.Repeat, o.Mean.Values)
		add(op.Over, o.Repeat, deviation)
		add(op.Times, o.Repeat, o.Weight.Values)
		add(op.Plus, o.Repeat, o.Bias.Values)
	}
	return steps
}

// sameWithin reports whether a node treats all values of each map alike.
func sameWithin(node *models.Node, plane int) bool {
	for _, s := range stepsOf(node) {
		for i, v := range s.by {
			if v != s.by[i-i%plane] {
				return false
			}
		}
	}
	return true
}

// affine is what a run of steps does to one value: x·scale + shift.
type affine struct {
	scale, shift float64
	size         float64 // the shift as it would be if nothing in it cancelled
	// The most that a value on the way has since grown, and shrunk. A factor of 0 counts as 1.
	grown, shrunk float64
	// The largest scale and size on the way, which a factor of 0 would hide.
	peakScale, peakSize float64
}

// compose gives what the steps do to each of width values.
func compose(steps []step, width int) []affine {
	all := slices.Repeat([]affine{{scale: 1, grown: 1, shrunk: 1, peakScale: 1}}, width)
	for _, s := range steps {
		for i, v := range s.by {
			all[i].apply(s.arithmetic, v)
		}
	}
	return all
}

func (a *affine) apply(arithmetic op.Arithmetic, v float64) {
	factor := 1.0
	switch arithmetic {
	case op.Plus:
		a.shift, a.size = a.shift+v, a.size+math.Abs(v)
	case op.Minus:
		a.shift, a.size = a.shift-v, a.size+math.Abs(v)
	case op.Times:
		a.scale, a.shift, factor = a.scale*v, a.shift*v, math.Abs(v)
	case op.Over:
		a.scale, a.shift, factor = a.scale/v, a.shift/v, math.Abs(1/v)
	}
	a.size *= factor
	a.grown, a.shrunk = max(1, a.grown*cmp.Or(factor, 1)), max(1, a.shrunk/cmp.Or(factor, 1))
	a.peakScale, a.peakSize = max(a.peakScale, math.Abs(a.scale)), max(a.peakSize, a.size)
}

// swing is [models.Computation.Swing] for a value of at most gain times the layer's inputs, plus a
// constant. A factor of 0 leaves no trace of the value in the weights, but the file still computes
// it, and an overflow there gives NaN.
func (a *affine) swing(gain, constant float64, format models.Precision) float64 {
	swing := max(a.grown, a.shrunk)
	if a.scale != 0 {
		return swing
	}
	if !(constant*a.peakScale+a.peakSize < cmp.Or(format, models.Float64).Format().Largest/4) {
		return math.MaxFloat64
	}
	return max(swing, gain*a.peakScale)
}
