package op

import (
	"errors"
	"math"
	"slices"

	"ftnet/models"
)

// Arithmetic is what a [Scale] does with its constants.
type Arithmetic string

// The kinds of arithmetic.
const (
	Plus  Arithmetic = "shift"
	Minus Arithmetic = "subtract"
	Times Arithmetic = "multiply"
	Over  Arithmetic = "divide"
)

// Scale is one step of arithmetic with constants, as in scaling inputs or outputs.
type Scale struct {
	Repeat
	Arithmetic Arithmetic
	By         models.Parameter
}

func (s *Scale) Kind() string                    { return string(s.Arithmetic) }
func (s *Scale) Role() models.Role               { return models.Adjusts }
func (s *Scale) Parameters() []*models.Parameter { return []*models.Parameter{&s.By} }
func (s *Scale) Eval(dst, src []float64)         { evalRows(s, dst, src) }

func (s *Scale) Validate() error {
	if s.Arithmetic == Over && slices.ContainsFunc(s.By.Values, func(v float64) bool { return !models.Finite(1 / v) }) {
		return errors.New("it divides by 0: is a deviation zero?")
	}
	return s.validate(s.Parameters())
}

func (s *Scale) Row(terms []models.Term, i int) []models.Term {
	factor := 1.0
	switch s.Arithmetic {
	case Times:
		factor = s.of(&s.By, i)
	case Over:
		factor = 1 / s.of(&s.By, i)
	}
	return append(terms, models.Term{At: i, Weight: factor})
}

func (s *Scale) Offset(i int) (value, size float64) {
	switch s.Arithmetic {
	case Plus:
		value = s.of(&s.By, i)
	case Minus:
		value = -s.of(&s.By, i)
	}
	return value, math.Abs(value)
}
