package op

import (
	"errors"

	"ftnet/internal/rounding"
	"ftnet/models"
)

// Clip limits each value to a range of its own, as for a model's inputs or actions.
type Clip struct {
	Limits []models.Interval // either end may be infinite
}

func (c *Clip) Kind() string                    { return "clip" }
func (c *Clip) Role() models.Role               { return models.Activates }
func (c *Clip) Size() (in, out int)             { return len(c.Limits), len(c.Limits) }
func (c *Clip) Parameters() []*models.Parameter { return nil }

func (c *Clip) Validate() error {
	if models.Box(c.Limits).Validate(len(c.Limits)) != nil {
		return errors.New("one of its ranges is empty")
	}
	return nil
}

func (c *Clip) Row(terms []models.Term, i int) []models.Term {
	return append(terms, models.Term{At: i})
}

func (c *Clip) Eval(dst, src []float64) {
	for i, x := range src {
		dst[i] = c.Limits[i].Clamp(x)
	}
}

func (c *Clip) Enclose(dst, x []models.Interval) {
	for i, limits := range c.Limits {
		dst[i] = models.Interval{Lo: limits.Clamp(x[i].Lo), Hi: limits.Clamp(x[i].Hi)}
	}
}

func (c *Clip) Linearise(dst []models.Tangent, x []models.Interval) {
	for i, limits := range c.Limits {
		dst[i] = bent{limits.Clamp, [2]float64{limits.Lo, limits.Hi}}.tangent(i, x[i])
	}
}

func (c *Clip) Spread(dst, off []float64, _ []models.Interval) { copy(dst, off) }

// Rounding is that of the input or of a limit, whichever comes out.
func (c *Clip) Rounding(dst []float64, x []models.Interval, format rounding.Format) {
	for i, limits := range c.Limits {
		dst[i] = format.Value(max(-limits.Clamp(x[i].Lo), limits.Clamp(x[i].Hi)))
	}
}

func (c *Clip) single() func(int, []float64) float64 {
	return func(i int, src []float64) float64 { return c.Limits[i].Clamp(src[i]) }
}
