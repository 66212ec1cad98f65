package op

import (
	"fmt"

	"ftnet/models"
)

// Repeat lays parameters over a row of Width values: each parameter value meets Plane values in a
// row, and the list starts again when it runs out. A Plane of 0 counts as 1.
type Repeat struct{ Width, Plane int }

func (r Repeat) Size() (in, out int) { return r.Width, r.Width }

func (r Repeat) of(p *models.Parameter, i int) float64 {
	return p.Values[i/max(r.Plane, 1)%len(p.Values)]
}

func (r Repeat) validate(parameters []*models.Parameter) error {
	for _, p := range parameters {
		if len(p.Values) == 0 || r.Plane < 0 || r.Width%(max(r.Plane, 1)*len(p.Values)) != 0 {
			return fmt.Errorf("the %d values of tensor %.80q do not repeat over rows of %d", len(p.Values), p.Name, r.Width)
		}
	}
	return nil
}
