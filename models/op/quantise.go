package op

import (
	"math"

	"ftnet/internal/rounding"
	"ftnet/models"
)

// Quantise turns real numbers into codes: it divides by the scale in float32, rounds and clips.
type Quantise struct {
	Width int
	To    models.Coding
	// TiesAway rounds halves away from 0, as TensorFlow Lite does, and not to even.
	TiesAway bool
}

func (q *Quantise) Kind() string                    { return "quantise" }
func (q *Quantise) Role() models.Role               { return models.Adjusts }
func (q *Quantise) Size() (in, out int)             { return q.Width, q.Width }
func (q *Quantise) Parameters() []*models.Parameter { return nil }
func (q *Quantise) Validate() error                 { return validateOutput(q.To) }
func (q *Quantise) Coding() models.Coding           { return q.To }
func (q *Quantise) Range() models.Interval          { return q.To.Range() }
func (q *Quantise) Gain() float64                   { return 1 }

func (q *Quantise) Row(terms []models.Term, i int) []models.Term {
	return append(terms, models.Term{At: i})
}

// Code is the code of a number.
func (q *Quantise) Code(x float64) int32 {
	steps := min(max(float64(float32(x)/float32(q.To.Scale)), -512), 512)
	whole := math.RoundToEven(steps)
	if q.TiesAway {
		whole = math.Round(steps)
	}
	lo, hi := q.To.Limits()
	return min(max(int32(whole)+q.To.Zero, lo), hi)
}

func (q *Quantise) Eval(dst, src []float64) {
	for i, x := range src {
		dst[i] = q.To.Value(q.Code(x))
	}
}

func (q *Quantise) image(x models.Interval) models.Interval {
	return models.Interval{Lo: q.To.Value(q.Code(x.Lo)), Hi: q.To.Value(q.Code(x.Hi))}
}

// noise is half a step, and float32's rounding of up to 256 steps.
func (q *Quantise) noise() float64 { return (0.5+0x1p-12)*q.To.Scale + 2*rounding.Float32.Tiny }

func (q *Quantise) Enclose(dst, x []models.Interval) {
	for i := range x {
		dst[i] = q.image(x[i])
	}
}

func (q *Quantise) Linearise(dst []models.Tangent, x []models.Interval) {
	for i := range x {
		dst[i] = stairs(i, x[i], q.image(x[i]), 1, q.Range(), q.noise())
	}
}

func (q *Quantise) Spread(dst, off []float64, x []models.Interval) {
	for i := range x {
		dst[i] = spreadUnlessStill(min(q.image(x[i]).Width(), off[i]+2*q.noise()), off[i])
	}
}

// Rounding is none, since the operator is the runtime's own arithmetic.
func (q *Quantise) Rounding(dst []float64, _ []models.Interval, _ rounding.Format) { clear(dst) }
