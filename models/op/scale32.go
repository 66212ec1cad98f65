package op

import (
	"math"

	"ftnet/internal/rounding"
	"ftnet/models"
)

// Scale32 is a [Scale] that computes in float32, bit for bit. It stands at either end of an integer
// network, where the last bit can decide a code.
type Scale32 struct{ Step Scale }

// ToFloat32 only rounds, as a runtime does when it turns codes into floats.
func ToFloat32(width int) *Scale32 {
	return &Scale32{Scale{Repeat: Repeat{Width: width}, Arithmetic: Times, By: Ones(1)}}
}

func (s *Scale32) Kind() string                    { return s.Step.Kind() }
func (s *Scale32) Role() models.Role               { return models.Adjusts }
func (s *Scale32) Size() (in, out int)             { return s.Step.Size() }
func (s *Scale32) Parameters() []*models.Parameter { return s.Step.Parameters() }
func (s *Scale32) Validate() error                 { return s.Step.Validate() }

// Gain is the largest factor.
func (s *Scale32) Gain() float64 { return WeightMax(&s.Step) }

func (s *Scale32) Row(terms []models.Term, i int) []models.Term { return s.Step.Row(terms, i) }

func (s *Scale32) at(i int, value float64) float64 {
	x, by := float32(value), float32(s.Step.of(&s.Step.By, i))
	switch s.Step.Arithmetic {
	case Plus:
		x += by
	case Minus:
		x -= by
	case Times:
		x *= by
	default:
		x /= by
	}
	return float64(x)
}

func (s *Scale32) Eval(dst, src []float64) {
	for i, x := range src {
		dst[i] = s.at(i, x)
	}
}

func (s *Scale32) Enclose(dst, x []models.Interval) {
	for i := range x {
		dst[i] = models.Point(s.at(i, x[i].Lo)).Hull(models.Point(s.at(i, x[i].Hi))).Sane()
	}
}

// line gives output i's exact factor and shift, and how far float32 can be from them over x.
func (s *Scale32) line(i int, x models.Interval) (factor, shift, noise float64) {
	var room [1]models.Term
	factor = s.Step.Row(room[:0], i)[0].Weight
	shift, size := s.Step.Offset(i)
	size += math.Abs(factor) * x.Magnitude()
	if !(max(size, x.Magnitude()) < rounding.Float32.Largest/2) {
		return factor, shift, math.Inf(1)
	}
	return factor, shift, 4*rounding.Float32.Unit*size + rounding.Float32.Tiny*(2+math.Abs(factor)+x.Magnitude())
}

func (s *Scale32) Linearise(dst []models.Tangent, x []models.Interval) {
	flat(s, dst, x)
	for i := range x {
		if factor, shift, noise := s.line(i, x[i]); models.Finite(noise) {
			dst[i] = narrowed(models.Tangent{From: i, Slope: factor, Rest: models.Point(shift).Widen(noise)}, x[i].Times(factor), dst[i].Rest)
		}
	}
}

func (s *Scale32) Spread(dst, off []float64, x []models.Interval) {
	for i := range x {
		factor, _, noise := s.line(i, x[i])
		dst[i] = spreadUnlessStill(rounding.MulUp(math.Abs(factor), off[i])+2*noise, off[i])
	}
}

// Rounding is none, since the operator is the runtime's own arithmetic.
func (s *Scale32) Rounding(dst []float64, _ []models.Interval, _ rounding.Format) { clear(dst) }
