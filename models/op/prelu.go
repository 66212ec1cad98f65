package op

import (
	"math"

	"ftnet/internal/rounding"
	"ftnet/models"
)

// PReLU is a leaky ReLU whose slope below 0 differs between neurons, or is not positive.
type PReLU struct {
	Repeat
	Slopes models.Parameter
}

func (p *PReLU) Kind() string                    { return "prelu" }
func (p *PReLU) Role() models.Role               { return models.Activates }
func (p *PReLU) Parameters() []*models.Parameter { return []*models.Parameter{&p.Slopes} }
func (p *PReLU) Validate() error                 { return p.validate(p.Parameters()) }

func (p *PReLU) Row(terms []models.Term, i int) []models.Term {
	return append(terms, models.Term{At: i})
}

func (p *PReLU) neuron(i int) bent {
	slope := p.of(&p.Slopes, i)
	return bent{at: func(x float64) float64 {
		if x < 0 {
			return models.Point(x).Times(slope).Hi
		}
		return x
	}}
}

func (p *PReLU) steepest(i int) float64 { return max(1, math.Abs(p.of(&p.Slopes, i))) }

func (p *PReLU) Eval(dst, src []float64) {
	for i, x := range src {
		dst[i] = p.neuron(i).at(x)
	}
}

func (p *PReLU) Enclose(dst, x []models.Interval) {
	for i := range dst {
		dst[i] = p.neuron(i).rest(x[i], 0)
	}
}

func (p *PReLU) Linearise(dst []models.Tangent, x []models.Interval) {
	for i := range dst {
		dst[i] = p.neuron(i).tangent(i, x[i])
	}
}

func (p *PReLU) Spread(dst, off []float64, _ []models.Interval) {
	for i := range dst {
		dst[i] = rounding.MulUp(p.steepest(i), off[i])
	}
}

func (p *PReLU) Rounding(dst []float64, x []models.Interval, format rounding.Format) {
	for i := range dst {
		dst[i] = format.Sum(1, p.steepest(i)*x[i].Magnitude()) + format.Tiny*(p.steepest(i)+x[i].Magnitude())
	}
}

func (p *PReLU) single() func(int, []float64) float64 {
	return func(i int, src []float64) float64 { return p.neuron(i).at(src[i]) }
}
