package models

import (
	"math"
	"slices"

	"ftnet/internal/parallel"
	"ftnet/internal/rounding"
)

// Op is an operator: a function from one row of values to another. Package op has them all. Each
// is either [Linear] or [Curved], and is never changed once it is shared.
type Op interface {
	// Kind names the operator, such as "dense".
	Kind() string
	Role() Role
	// Size is the number of values that it takes and gives.
	Size() (in, out int)
	// Parameters lists the tensors that it computes with, any weights first.
	Parameters() []*Parameter
	// Validate checks that the sizes and the parameters fit together.
	Validate() error
	// Eval computes one row in plain float64. It is the reference that witnesses are replayed on.
	Eval(dst, src []float64)
	// Row appends the inputs that output i reads, in rising order. Their weights count only if the operator is linear.
	Row(terms []Term, i int) []Term
}

// MultiplyAdds counts the terms of all of an operator's outputs, unless it counts them itself.
func MultiplyAdds(o Op) (total int) {
	if counted, ok := o.(interface{ MultiplyAdds() int }); ok {
		return counted.MultiplyAdds()
	}
	_, out := o.Size()
	var terms []Term
	for i := range out {
		terms = o.Row(terms[:0], i)
		total += len(terms)
	}
	return total
}

// Term is an input or an output of an operator, with the weight that joins it to another.
type Term struct {
	At     int
	Weight float64
}

// Role is an operator's part in a layer.
type Role uint8

// The roles.
const (
	Routes    Role = iota // it moves, adds or pools values
	Weighs                // it begins a layer, and its first parameter is the layer's weights
	Adjusts               // it scales or normalises each value in its place
	Activates             // it is an activation whose parameters differ between neurons
)

// Linear is an operator whose output i is the weighted sum of its row's inputs, plus an offset.
type Linear interface {
	Op
	// Offset is the constant of output i, and the summed magnitudes of the constants that it is made of.
	Offset(i int) (value, size float64)
}

// Curved is an operator that is not linear. Every result holds for all inputs within the
// intervals x, which may be unlimited, and is rounded outward.
type Curved interface {
	Op
	// Enclose sets intervals that hold the outputs.
	Enclose(dst, x []Interval)
	// Linearise sets a tangent that holds each output.
	Linearise(dst []Tangent, x []Interval)
	// Spread bounds how far each output moves between two inputs that differ by at most off.
	Spread(dst, off []float64, x []Interval)
	// Rounding bounds the error of each output in a floating-point format, that of rounding the
	// inputs and parameters to it included. It is +Inf where a value could overflow.
	Rounding(dst []float64, x []Interval, format rounding.Format)
}

// Tangent says that an output, less Slope times input From and less Also, lies in Rest.
type Tangent struct {
	From  int
	Slope float64
	Also  Term // a second input, for a sum of two
	Rest  Interval
}

// PassBack turns a coefficient on the output into coefficients on the inputs, and adds them.
func (t *Tangent) PassBack(inputs []float64, coefficient float64) {
	inputs[t.From] += coefficient * t.Slope
	if t.Also.Weight != 0 {
		inputs[t.Also.At] += coefficient * t.Also.Weight
	}
}

// Connected is an operator with a connection of its own from every input to every output. Only
// such connections can fail.
type Connected interface {
	Op
	// Sum is output i.
	Sum(i int, src []float64) float64
	// Term is what the connection from input j adds to output i when it carries a value.
	Term(i, j int, value float64) float64
	// TermRange holds Term for all carried values, before rounding.
	TermRange(i, j int, carried Interval) Interval
}

// Parameter is a tensor that an operator computes with.
type Parameter struct {
	Name   string    // in the file
	Values []float64 // in the operator's own order
	Format Precision // that the file stores it in; empty for a network from no file
	// Codings is set for an integer format. Each serves an equal run of the values.
	Codings []Coding
	Absent  bool   // the file holds no such tensor, and Values stand for its lack
	Place   *Place // nil for values that are not a view of a tensor in a file
}

// Max is the largest magnitude among the values. It is not finite if any of them is not.
func (p *Parameter) Max() float64 {
	const chunk = 1 << 15
	largest := make([]uint64, len(p.Values)/chunk+1)
	parallel.For(len(largest), func(_, i int) {
		// Without their signs, floats order as their bits do, NaN last, and integers compare faster.
		var top uint64
		for _, weight := range p.Values[i*chunk : min((i+1)*chunk, len(p.Values))] {
			if bits := math.Float64bits(weight) << 1; bits > top {
				top = bits
			}
		}
		largest[i] = top
	})
	return math.Float64frombits(slices.Max(largest) >> 1)
}
