package op

import (
	"errors"
	"math"
	"slices"

	"ftnet/models"
)

// BatchNorm normalises with running statistics: (x − mean)/√(variance + Eps)·weight + bias.
type BatchNorm struct {
	Repeat
	Weight, Bias, Mean, Variance models.Parameter
	Eps                          float64
}

func (b *BatchNorm) Kind() string            { return "batch_norm" }
func (b *BatchNorm) Role() models.Role       { return models.Adjusts }
func (b *BatchNorm) Eval(dst, src []float64) { evalRows(b, dst, src) }

func (b *BatchNorm) Parameters() []*models.Parameter {
	return []*models.Parameter{&b.Weight, &b.Bias, &b.Mean, &b.Variance}
}

func (b *BatchNorm) Validate() error {
	// A negative variance could cancel Eps, and no allowance covers the rounding of that.
	if slices.ContainsFunc(b.Variance.Values, func(v float64) bool { return v < 0 || !(v+b.Eps > 0) }) || b.Eps < 0 {
		return errors.New("a variance is negative, or is 0 with no eps")
	}
	return b.validate(b.Parameters())
}

func (b *BatchNorm) factor(i int) float64 {
	return b.of(&b.Weight, i) / math.Sqrt(b.of(&b.Variance, i)+b.Eps)
}

func (b *BatchNorm) Row(terms []models.Term, i int) []models.Term {
	return append(terms, models.Term{At: i, Weight: b.factor(i)})
}

func (b *BatchNorm) Offset(i int) (value, size float64) {
	mean, bias := b.of(&b.Mean, i)*b.factor(i), b.of(&b.Bias, i)
	return bias - mean, math.Abs(bias) + math.Abs(mean)
}
