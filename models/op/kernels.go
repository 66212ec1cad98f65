// Package op has the operators that a network is made of, one to a file.
//
// An operator says which inputs each output reads, and the functions here derive the rest: its
// batched evaluation, its backward product and its columns. One that has a faster way says so
// through an optional method.
package op

import (
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/kernel"
)

// Kernel maps rows of values to rows of results. Any number of goroutines may call it, and a row's
// result does not depend on the other rows.
type Kernel[T kernel.Float] func(dst, src []T, rows int)

// The optional fast paths. Each may return nil, to leave the work to the general one.
type (
	forwarder interface {
		forward32() Kernel[float32]
		forward64() Kernel[float64]
	}
	backwarder interface{ backward() Kernel[float64] }
	singler    interface {
		single() func(i int, src []float64) float64
	}
	absoluter interface{ absolute() models.Linear }
	columner  interface {
		column(terms []models.Term, j int) []models.Term
	}
)

// Forward lays an operator out for evaluating batches.
func Forward[T kernel.Float](o models.Op) Kernel[T] {
	if fast, ok := o.(forwarder); ok {
		var k Kernel[T]
		switch k := any(&k).(type) {
		case *Kernel[float32]:
			*k = fast.forward32()
		case *Kernel[float64]:
			*k = fast.forward64()
		}
		if k != nil {
			return k
		}
	}
	if linear, ok := o.(models.Linear); ok {
		return multiply[T](rowsOf(linear), Offsets(linear))
	}
	in, out := o.Size()
	return func(dst, src []T, rows int) {
		x, y := make([]float64, in), make([]float64, out)
		for r := range rows {
			convert(x, src[r*in:])
			o.Eval(y, x)
			convert(dst[r*out:][:out], y)
		}
	}
}

func convert[To, From kernel.Float](to []To, from []From) {
	for i := range to {
		to[i] = To(from[i])
	}
}

// Backward turns rows of coefficients on the outputs into coefficients on the inputs.
func Backward(o models.Linear) Kernel[float64] {
	if fast, ok := o.(backwarder); ok {
		if k := fast.backward(); k != nil {
			return k
		}
	}
	return multiply[float64](rowsOf(o).transposed(), nil)
}

// Absolute multiplies by the magnitudes of the weights, and adds no offset.
func Absolute(o models.Linear) Kernel[float64] {
	if fast, ok := o.(absoluter); ok {
		return Forward[float64](fast.absolute())
	}
	rows := rowsOf(o)
	for i := range rows.terms {
		rows.terms[i].Weight = math.Abs(rows.terms[i].Weight)
	}
	return multiply[float64](rows, nil)
}

// AbsoluteBackward is [Backward] with the magnitudes of a dense operator's weights.
func AbsoluteBackward(d *Dense) Kernel[float64] { return Backward(d.absolute()) }

// Columns gives a function that appends the outputs that read input j.
func Columns(o models.Op) func(terms []models.Term, j int) []models.Term {
	if fast, ok := o.(columner); ok {
		return fast.column
	}
	columns := rowsOf(o).transposed()
	return func(terms []models.Term, j int) []models.Term { return append(terms, columns.row(j)...) }
}

// Offsets lists the constant of each output.
func Offsets(o models.Linear) []float64 {
	_, out := o.Size()
	offsets := make([]float64, out)
	for i := range offsets {
		offsets[i], _ = o.Offset(i)
	}
	return offsets
}

// Fans has the most inputs that one output reads, and the most outputs that read one input.
func Fans(o models.Op) (in, out int) {
	width, outputs := o.Size()
	if _, ok := o.(models.Connected); ok {
		return width, outputs
	}
	if fast, ok := o.(interface{ fans() (in, out int) }); ok {
		return fast.fans()
	}
	var terms []models.Term
	readers := make([]int, width)
	for i := range outputs {
		terms = o.Row(terms[:0], i)
		in = max(in, len(terms))
		for _, t := range terms {
			readers[t.At]++
		}
	}
	return in, slices.Max(readers)
}

// evalRows is the plain evaluation of a linear operator.
func evalRows(o models.Linear, dst, src []float64) {
	var terms []models.Term
	for i := range dst {
		terms = o.Row(terms[:0], i)
		sum := 0.0
		for _, t := range terms {
			sum += t.Weight * src[t.At]
		}
		offset, _ := o.Offset(i)
		dst[i] = sum + offset
	}
}

// sparse is a matrix stored as the terms of each row.
type sparse struct {
	columns int
	starts  []int // of each row in terms, and the end of the last
	terms   []models.Term
}

func (s sparse) row(i int) []models.Term { return s.terms[s.starts[i]:s.starts[i+1]] }

func rowsOf(o models.Op) sparse {
	in, out := o.Size()
	s := sparse{columns: in, starts: make([]int, out+1)}
	for i := range out {
		s.terms = o.Row(s.terms, i)
		s.starts[i+1] = len(s.terms)
	}
	return s
}

func (s sparse) transposed() sparse {
	t := sparse{columns: len(s.starts) - 1, starts: make([]int, s.columns+1), terms: make([]models.Term, len(s.terms))}
	for _, term := range s.terms {
		t.starts[term.At+1]++
	}
	for j := range s.columns {
		t.starts[j+1] += t.starts[j]
	}
	next := slices.Clone(t.starts)
	for i := range t.columns {
		for _, term := range s.row(i) {
			t.terms[next[term.At]] = models.Term{At: i, Weight: term.Weight}
			next[term.At]++
		}
	}
	return t
}

// multiply adds the offsets too, unless they are nil.
func multiply[T kernel.Float](s sparse, offsets []float64) Kernel[T] {
	in, out := s.columns, len(s.starts)-1
	return func(dst, src []T, rows int) {
		for r := range rows {
			x, y := src[r*in:][:in], dst[r*out:][:out]
			for i := range y {
				var sum T
				for _, t := range s.row(i) {
					sum += T(t.Weight) * x[t.At]
				}
				y[i] = sum
			}
			for i, offset := range offsets {
				y[i] += T(offset)
			}
		}
	}
}

func magnitudes(p models.Parameter) models.Parameter {
	p.Values = slices.Clone(p.Values)
	for i, v := range p.Values {
		p.Values[i] = math.Abs(v)
	}
	return p
}

// Zeros is a bias that the file does not hold.
func Zeros(n int) models.Parameter { return models.Parameter{Values: make([]float64, n), Absent: true} }

// Ones is a scale that the file does not hold.
func Ones(n int) models.Parameter {
	return models.Parameter{Values: slices.Repeat([]float64{1}, n), Absent: true}
}

// WeightMax is the largest magnitude by which a linear operator multiplies, or 0 for a curved one.
func WeightMax(o models.Op) (largest float64) {
	if _, ok := o.(models.Linear); !ok {
		return 0
	}
	if o.Role() == models.Weighs {
		return o.Parameters()[0].Max()
	}
	for _, t := range rowsOf(o).terms {
		largest = max(largest, math.Abs(t.Weight))
	}
	return largest
}

// Single gives a function that evaluates one output of a curved operator, or nil where that would
// be no cheaper than evaluating them all.
func Single(o models.Op) func(i int, src []float64) float64 {
	if fast, ok := o.(singler); ok {
		return fast.single()
	}
	return nil
}
