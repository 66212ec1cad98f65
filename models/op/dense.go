package op

import (
	"fmt"
	"math"

	"ftnet/models"
	"ftnet/models/kernel"
)

// Dense is a fully connected layer: output i is w_i·x + b_i.
type Dense struct {
	In, Out int
	Weights models.Parameter // Out rows of In values
	Bias    models.Parameter
}

// NewDense has as many outputs as biases.
func NewDense(weights, bias []float64) *Dense {
	return &Dense{In: len(weights) / max(len(bias), 1), Out: len(bias), Weights: models.Parameter{Values: weights}, Bias: models.Parameter{Values: bias}}
}

func (d *Dense) Kind() string                    { return "dense" }
func (d *Dense) Role() models.Role               { return models.Weighs }
func (d *Dense) Size() (in, out int)             { return d.In, d.Out }
func (d *Dense) Parameters() []*models.Parameter { return []*models.Parameter{&d.Weights, &d.Bias} }

func (d *Dense) Validate() error {
	if len(d.Weights.Values) != d.In*d.Out || len(d.Bias.Values) != d.Out {
		return fmt.Errorf("%d weights and %d biases do not fill %d neurons of %d inputs", len(d.Weights.Values), len(d.Bias.Values), d.Out, d.In)
	}
	return nil
}

// Into returns the weights into output i.
func (d *Dense) Into(i int) []float64 { return d.Weights.Values[i*d.In : (i+1)*d.In] }

// Eval gives each [Dense.Sum] to the last bit. Four go side by side, since one would wait on itself.
func (d *Dense) Eval(dst, src []float64) {
	i := 0
	for ; i+4 <= len(dst); i += 4 {
		var s0, s1, s2, s3 float64
		w0, w1, w2, w3, bias := d.Into(i)[:len(src)], d.Into(i + 1)[:len(src)], d.Into(i + 2)[:len(src)], d.Into(i + 3)[:len(src)], d.Bias.Values[i:]
		for j, x := range src {
			s0, s1, s2, s3 = s0+w0[j]*x, s1+w1[j]*x, s2+w2[j]*x, s3+w3[j]*x
		}
		dst[i], dst[i+1], dst[i+2], dst[i+3] = s0+bias[0], s1+bias[1], s2+bias[2], s3+bias[3]
	}
	for ; i < len(dst); i++ {
		dst[i] = d.Sum(i, src)
	}
}

func (d *Dense) Sum(i int, src []float64) float64 {
	sum := 0.0
	for j, weight := range d.Into(i) {
		sum += weight * src[j]
	}
	return sum + d.Bias.Values[i]
}

func (d *Dense) Term(i, j int, value float64) float64 { return d.Weights.Values[i*d.In+j] * value }

func (d *Dense) TermRange(i, j int, carried models.Interval) models.Interval {
	return carried.Times(d.Weights.Values[i*d.In+j])
}

func (d *Dense) Row(terms []models.Term, i int) []models.Term {
	for j, weight := range d.Into(i) {
		terms = append(terms, models.Term{At: j, Weight: weight})
	}
	return terms
}

func (d *Dense) Offset(i int) (value, size float64) {
	return d.Bias.Values[i], math.Abs(d.Bias.Values[i])
}

func (d *Dense) MultiplyAdds() int          { return d.In * d.Out }
func (d *Dense) forward32() Kernel[float32] { return denseForward[float32](d) }
func (d *Dense) forward64() Kernel[float64] { return denseForward[float64](d) }

func denseForward[T kernel.Float](d *Dense) Kernel[T] {
	weights, bias := &kernel.Packed[T]{}, make([]T, d.Out)
	weights.Pack(d.Weights.Values, d.In, d.Out, 1, d.In)
	convert(bias, d.Bias.Values)
	return func(dst, src []T, rows int) {
		weights.Mul(dst, d.Out, src, d.In, rows)
		for r := range rows {
			sums := dst[r*len(bias):][:len(bias)]
			for i, b := range bias {
				sums[i] += b
			}
		}
	}
}

func (d *Dense) backward() Kernel[float64] {
	weights := &kernel.Packed[float64]{}
	weights.Pack(d.Weights.Values, d.Out, d.In, d.In, 1)
	return func(dst, src []float64, rows int) { weights.Mul(dst, d.In, src, d.Out, rows) }
}

func (d *Dense) absolute() models.Linear {
	return &Dense{In: d.In, Out: d.Out, Weights: magnitudes(d.Weights), Bias: Zeros(d.Out)}
}

func (d *Dense) column(terms []models.Term, j int) []models.Term {
	for i := range d.Out {
		terms = append(terms, models.Term{At: i, Weight: d.Weights.Values[i*d.In+j]})
	}
	return terms
}
