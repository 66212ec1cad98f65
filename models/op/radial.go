package op

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"ftnet/internal/rounding"
	"ftnet/models"
	"ftnet/models/kernel"
)

// Radial gives the arguments of Gaussian basis functions: output i is ‖x − c_i‖²/σ_i.
type Radial struct {
	In, Out int
	Centres models.Parameter // Out rows of In values
	Sigma   models.Parameter // not squared
}

// NewRadial has as many outputs as values of σ.
func NewRadial(centres, sigma []float64) *Radial {
	return &Radial{In: len(centres) / max(len(sigma), 1), Out: len(sigma), Centres: models.Parameter{Values: centres}, Sigma: models.Parameter{Values: sigma}}
}

func (r *Radial) Kind() string                    { return "radial" }
func (r *Radial) Role() models.Role               { return models.Weighs }
func (r *Radial) Size() (in, out int)             { return r.In, r.Out }
func (r *Radial) Parameters() []*models.Parameter { return []*models.Parameter{&r.Centres, &r.Sigma} }

func (r *Radial) Validate() error {
	if r.Out < 1 || len(r.Centres.Values) != r.In*r.Out || len(r.Sigma.Values) != r.Out {
		return fmt.Errorf("%d values of centres and %d of sigma do not fill %d neurons of %d inputs", len(r.Centres.Values), len(r.Sigma.Values), r.Out, r.In)
	}
	if !(slices.Min(r.Sigma.Values) > 0) {
		return errors.New("every sigma must be positive")
	}
	return nil
}

// Centre returns the centre of output i.
func (r *Radial) Centre(i int) []float64 { return r.Centres.Values[i*r.In : (i+1)*r.In] }

// K is the steepest slope of the narrowest Gaussian along one input.
func (r *Radial) K() float64 { return math.Sqrt(2 / (math.E * slices.Min(r.Sigma.Values))) }

func (r *Radial) Eval(dst, src []float64) {
	for i := range dst {
		dst[i] = r.Sum(i, src)
	}
}

func (r *Radial) Sum(i int, src []float64) float64 {
	sum := 0.0
	for j, centre := range r.Centre(i) {
		sum += (src[j] - centre) * (src[j] - centre)
	}
	return sum / r.Sigma.Values[i]
}

func (r *Radial) Term(i, j int, value float64) float64 {
	offset := value - r.Centres.Values[i*r.In+j]
	return offset * offset / r.Sigma.Values[i]
}

func (r *Radial) TermRange(i, j int, carried models.Interval) models.Interval {
	return models.Interval{Lo: r.Term(i, j, carried.Clamp(r.Centres.Values[i*r.In+j])), Hi: max(r.Term(i, j, carried.Lo), r.Term(i, j, carried.Hi))}
}

func (r *Radial) Row(terms []models.Term, _ int) []models.Term {
	for j := range r.In {
		terms = append(terms, models.Term{At: j})
	}
	return terms
}

func (r *Radial) Enclose(dst, x []models.Interval) {
	for i := range dst {
		var sum outwardSum
		for j, input := range x {
			sum.add(r.TermRange(i, j, input))
		}
		dst[i] = sum.total(r.In)
		dst[i].Lo = max(dst[i].Lo, 0)
	}
}

func (r *Radial) Linearise(dst []models.Tangent, x []models.Interval) { flat(r, dst, x) }

func (r *Radial) Spread(dst, off []float64, x []models.Interval) {
	for i := range dst {
		sum := 0.0
		for j, centre := range r.Centre(i) {
			sum += rounding.MulUp(max(x[j].Hi-centre, centre-x[j].Lo), off[j])
		}
		dst[i] = 2 * (sum + rounding.Proof.Sum(r.In, sum)) / r.Sigma.Values[i]
	}
}

// Rounding covers a distance that is expanded as ‖x‖² − 2x·c + ‖c‖².
func (r *Radial) Rounding(dst []float64, x []models.Interval, format rounding.Format) {
	for i := range dst {
		squares, reaches, sigma := 0.0, 0.0, r.Sigma.Values[i]
		for j, centre := range r.Centre(i) {
			reach := x[j].Magnitude() + math.Abs(centre)
			squares, reaches = squares+reach*reach, reaches+reach
		}
		dst[i] = (format.Sum(r.In, squares)+4*format.Tiny*(reaches+float64(r.In)))/sigma + format.Sum(0, squares/sigma)
	}
}

// Least is the least that output i can be in a format, whatever the input. An expanded distance
// can round below 0, but not far, as (|x| + |c|)² ≤ 2 (x − c)² + 8 c².
func (r *Radial) Least(i int, format rounding.Format) float64 {
	if format.Sum(r.In, 1) > 0.25 {
		return math.Inf(-1)
	}
	squares := 0.0
	for _, centre := range r.Centre(i) {
		squares += centre * centre
	}
	return -2 * format.Sum(r.In, 8*squares) / r.Sigma.Values[i]
}

func (r *Radial) MultiplyAdds() int          { return r.In * r.Out }
func (r *Radial) forward32() Kernel[float32] { return radialForward[float32](r) }
func (r *Radial) forward64() Kernel[float64] { return radialForward[float64](r) }

func radialForward[T kernel.Float](r *Radial) Kernel[T] {
	centres := &kernel.Packed[T]{}
	centres.Pack(r.Centres.Values, r.In, r.Out, 1, r.In)
	return func(dst, src []T, rows int) {
		centres.SquaredDistances(dst, r.Out, src, r.In, rows)
		for row := range rows {
			for i, sigma := range r.Sigma.Values {
				dst[row*r.Out+i] /= T(sigma)
			}
		}
	}
}
