package op

import (
	"errors"
	"math"

	"ftnet/internal/rounding"
	"ftnet/models"
)

// IntegerAdd adds two rows of codes, or takes the second from the first, as a skip connection of an
// integer network does. Its result rises with the first, and moves with the second as its sign says.
type IntegerAdd struct {
	Width int
	Sign  float64 // of the second row
	From  [2]models.Coding
	To    models.Coding
	Table []int16 // as [Tabulate] gives it

	limits models.Interval
	noise  float64 // how far a result can be from the true sum, clipped to the limits
}

// NewIntegerAdd takes the runtime's own function of two codes.
func NewIntegerAdd(width int, sign float64, from [2]models.Coding, to models.Coding, function func(a, b int32) int32) *IntegerAdd {
	a := &IntegerAdd{Width: width, Sign: sign, From: from, To: to, Table: Tabulate(from[0], from[1], to, function)}
	a.limits = tableRange(to, a.Table)
	firstA, _ := from[0].Limits()
	firstB, _ := from[1].Limits()
	for i, code := range a.Table {
		sum := from[0].Value(firstA+int32(i%Codes)) + sign*from[1].Value(firstB+int32(i/Codes))
		a.noise = max(a.noise, math.Abs(to.Value(int32(code))-a.limits.Clamp(sum)))
	}
	a.noise += rounding.Proof.Sum(2, from[0].Range().Magnitude()+from[1].Range().Magnitude()+to.Range().Magnitude())
	return a
}

// AddCodes is the function by which runtimes of a rounding add two codes, before they clip. The
// integer ones scale both to a common step with 20 spare bits. The float one fuses two products
// into a constant.
func AddCodes(r models.Rounding, sign float64, from [2]models.Coding, to models.Coding) func(a, b int32) int32 {
	if r == models.FloatRounding {
		first, second := float32(from[0].Scale)/float32(to.Scale), float32(sign*from[1].Scale)/float32(to.Scale)
		fused := func(x int32, factor, sum float32) float32 { return float32(float64(x)*float64(factor) + float64(sum)) }
		constant := float32(to.Zero) - fused(from[0].Zero, first, float32(second*float32(from[1].Zero)))
		return func(a, b int32) int32 {
			return int32(math.RoundToEven(float64(min(max(fused(a, first, fused(b, second, constant)), -1024), 1024))))
		}
	}
	const spare = 20
	common := 2 * max(from[0].Scale, from[1].Scale)
	first, second, last := r.Multiplier(from[0].Scale/common), r.Multiplier(from[1].Scale/common), r.Multiplier(common/(1<<spare*to.Scale))
	return func(a, b int32) int32 {
		return last.Apply(first.Apply((a-from[0].Zero)<<spare)+int32(sign)*second.Apply((b-from[1].Zero)<<spare)) + to.Zero
	}
}

func (a *IntegerAdd) Kind() string                    { return "add" }
func (a *IntegerAdd) Role() models.Role               { return models.Routes }
func (a *IntegerAdd) Size() (in, out int)             { return 2 * a.Width, a.Width }
func (a *IntegerAdd) Parameters() []*models.Parameter { return nil }
func (a *IntegerAdd) Coding() models.Coding           { return a.To }
func (a *IntegerAdd) Range() models.Interval          { return a.limits }
func (a *IntegerAdd) Gain() float64                   { return 1 }

func (a *IntegerAdd) Validate() error {
	for i, code := range a.Table {
		if i%Codes > 0 && code < a.Table[i-1] || i >= Codes && a.Sign*float64(code-a.Table[i-Codes]) < 0 {
			return errors.New("its scales are so far apart that its sums overflow")
		}
	}
	return errors.Join(validateOutput(a.From[0]), validateOutput(a.From[1]), validateOutput(a.To))
}

func (a *IntegerAdd) Row(terms []models.Term, i int) []models.Term {
	return append(terms, models.Term{At: i}, models.Term{At: a.Width + i})
}

func (a *IntegerAdd) of(first, second float64) float64 {
	return a.To.Value(int32(a.Table[Place(a.From[1], second)*Codes+Place(a.From[0], first)]))
}

func (a *IntegerAdd) single() func(int, []float64) float64 {
	return func(i int, src []float64) float64 { return a.of(src[i], src[a.Width+i]) }
}

func (a *IntegerAdd) Eval(dst, src []float64) {
	for i := range dst {
		dst[i] = a.of(src[i], src[a.Width+i])
	}
}

func (a *IntegerAdd) image(i int, x []models.Interval) models.Interval {
	second := x[a.Width+i].Times(a.Sign)
	return models.Interval{Lo: a.of(x[i].Lo, a.Sign*second.Lo), Hi: a.of(x[i].Hi, a.Sign*second.Hi)}
}

func (a *IntegerAdd) Enclose(dst, x []models.Interval) {
	for i := range dst {
		dst[i] = a.image(i, x)
	}
}

func (a *IntegerAdd) Linearise(dst []models.Tangent, x []models.Interval) {
	for i := range dst {
		second := x[a.Width+i].Times(a.Sign)
		sum := models.Interval{Lo: -rounding.AddUp(-x[i].Lo, -second.Lo), Hi: rounding.AddUp(x[i].Hi, second.Hi)}
		dst[i] = stairs(i, sum, a.image(i, x), 1, a.limits, a.noise)
		dst[i].Also = models.Term{At: a.Width + i, Weight: a.Sign * dst[i].Slope}
	}
}

func (a *IntegerAdd) Spread(dst, off []float64, x []models.Interval) {
	for i := range dst {
		both := off[i] + off[a.Width+i]
		dst[i] = spreadUnlessStill(min(a.image(i, x).Width(), both+2*a.noise), both)
	}
}

// Rounding is none, since the operator is the runtime's own arithmetic.
func (a *IntegerAdd) Rounding(dst []float64, _ []models.Interval, _ rounding.Format) { clear(dst) }
