package op

import (
	"errors"
	"slices"

	"ftnet/models"
)

// Add sums rows of equal width, as a skip connection does.
type Add struct {
	Width int
	Signs []float64 // 1 or −1, for each row that it takes
}

func (a *Add) Kind() string                     { return "add" }
func (a *Add) Role() models.Role                { return models.Routes }
func (a *Add) Size() (in, out int)              { return a.Width * len(a.Signs), a.Width }
func (a *Add) Parameters() []*models.Parameter  { return nil }
func (a *Add) Eval(dst, src []float64)          { evalRows(a, dst, src) }
func (a *Add) Offset(int) (value, size float64) { return 0, 0 }

func (a *Add) Validate() error {
	if slices.ContainsFunc(a.Signs, func(sign float64) bool { return sign*sign != 1 }) {
		return errors.New("each of its signs must be 1 or -1")
	}
	return nil
}

func (a *Add) Row(terms []models.Term, i int) []models.Term {
	for part, sign := range a.Signs {
		terms = append(terms, models.Term{At: part*a.Width + i, Weight: sign})
	}
	return terms
}
