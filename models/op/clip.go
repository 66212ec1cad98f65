package op

import (
	"errors"
	"slices"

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

// Unclipped returns a network without the clip that it applies to its inputs first, and that clip's
// limits. They are nil for a network that has no such clip.
func Unclipped(net *models.Network) (*models.Network, models.Box) {
	clip, ok := net.Node(1).Op.(*Clip)
	if !ok || len(net.Readers()[0]) > 1 || net.Node(1).Activation.Kind != models.Identity {
		return net, nil
	}
	rest := &models.Network{InputShape: net.InputShape, Head: net.Head, Nodes: slices.Clone(net.Nodes[1:])}
	for i := range rest.Nodes {
		from := slices.Clone(rest.Nodes[i].From)
		for k := range from {
			from[k]--
		}
		rest.Nodes[i].From = from
	}
	return rest, clip.Limits
}
