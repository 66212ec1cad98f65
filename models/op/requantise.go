package op

import (
	"errors"
	"math"

	"ftnet/internal/rounding"
	"ftnet/models"
)

// Requantise turns the sums of an integer layer into codes. Sums wrap at 32 bits.
type Requantise struct {
	Repeat // lays the units over the values
	Units  []Unit
	To     models.Coding
	Lo, Hi int32 // the codes that it clips to
	// Rectified says that Lo stands for 0 and that its node's activation is a ReLU. A sum below 0
	// that the ReLU will silence is then passed on as it is, which gives proofs the ReLU's own lines.
	Rectified bool
}

// Unit is how the sums of one channel, or of one place, become codes.
type Unit struct {
	Step float64 // what 1 in the sum stands for
	models.Multiplier
	// Count, if positive, takes the multiplier's place: the sum is of so many codes of the output's
	// own coding, and their mean is rounded with ties away from code 0.
	Count int32
}

// NewRequantise clips to the codes lo…hi, and returns the activation that its node must have.
// In the last node, which can have none, hidden is false.
func NewRequantise(repeat Repeat, units []Unit, to models.Coding, lo, hi int32, hidden bool) (*Requantise, models.Activation) {
	r := &Requantise{Repeat: repeat, Units: units, To: to, Lo: lo, Hi: hi, Rectified: hidden && lo == to.Zero}
	if r.Rectified {
		return r, models.NewActivation(models.ReLU)
	}
	return r, models.NewActivation(models.Identity)
}

func (r *Requantise) Kind() string                    { return "requantise" }
func (r *Requantise) Role() models.Role               { return models.Adjusts }
func (r *Requantise) Parameters() []*models.Parameter { return nil }
func (r *Requantise) Coding() models.Coding           { return r.To }
func (r *Requantise) Gain() float64                   { return 1 }

func (r *Requantise) Range() models.Interval {
	return models.Interval{Lo: r.To.Value(r.Lo), Hi: r.To.Value(r.Hi)}
}

func (r *Requantise) Validate() error {
	if lo, hi := r.To.Limits(); r.Lo < lo || r.Lo > r.Hi || r.Hi > hi || r.Rectified && r.Lo != r.To.Zero {
		return errors.New("it clips to codes that its output does not have")
	}
	if len(r.Units) == 0 || r.Plane < 0 || r.Width%(max(r.Plane, 1)*len(r.Units)) != 0 {
		return errors.New("its scales do not repeat over its values")
	}
	for _, u := range r.Units {
		if !(u.Step > 0) || !models.Finite(u.Step) || !u.Valid() {
			return errors.New("one of its scales is not positive, or is over 2^30 times its output's")
		}
	}
	return validateOutput(r.To)
}

func validateOutput(c models.Coding) error {
	if c.Format == models.Int32 {
		return errors.New("its outputs must have 8 bits")
	}
	return c.Validate()
}

func (r *Requantise) Row(terms []models.Term, i int) []models.Term {
	return append(terms, models.Term{At: i})
}

// UnitOf is the unit of output i.
func (r *Requantise) UnitOf(i int) *Unit { return &r.Units[i/max(r.Plane, 1)%len(r.Units)] }

// Code is the code of a sum.
func (r *Requantise) Code(u *Unit, sum int32) int32 {
	if u.Count == 0 {
		return min(max(u.Apply(sum)+r.To.Zero, r.Lo), r.Hi)
	}
	total, half := sum+r.To.Zero*u.Count, u.Count/2
	if total < 0 {
		half = -half
	}
	return min(max((total+half)/u.Count, r.Lo), r.Hi)
}

// Sum is the whole number that a sum in real units stands for.
func (u *Unit) Sum(z float64) int32 { return int32(int64(math.RoundToEven(z / u.Step))) }

func (r *Requantise) at(u *Unit, z float64) float64 { return r.sloped(u, r.slope(u), z) }

func (r *Requantise) sloped(u *Unit, slope, z float64) float64 {
	code := r.Code(u, u.Sum(z))
	if r.Rectified && code == r.Lo && z < 0 {
		return z * slope
	}
	return r.To.Value(code)
}

// slope is close to 1, unless the multiplier is too small for its runtime.
func (r *Requantise) slope(u *Unit) float64 {
	if u.Count > 0 {
		return r.To.Scale / (float64(u.Count) * u.Step)
	}
	return u.Factor() * r.To.Scale / u.Step
}

// noise bounds how far an output is from the straight line, clipped, if nothing wraps.
func (r *Requantise) noise(u *Unit) float64 {
	return (u.Slack()+0x1p-20)*r.To.Scale + r.slope(u)*u.Step/2
}

func (u *Unit) mayWrap(z models.Interval) bool { return !(z.Magnitude() < u.Safe()*u.Step) }

func (r *Requantise) Eval(dst, src []float64) {
	plane := max(r.Plane, 1)
	for first := 0; first < len(src); first += plane {
		u := r.UnitOf(first)
		slope := r.slope(u)
		for i := first; i < first+plane; i++ {
			dst[i] = r.sloped(u, slope, src[i])
		}
	}
}

func (r *Requantise) single() func(int, []float64) float64 {
	return func(i int, src []float64) float64 { return r.at(r.UnitOf(i), src[i]) }
}

func (r *Requantise) image(u *Unit, z models.Interval) models.Interval {
	if !u.mayWrap(z) {
		return models.Interval{Lo: r.at(u, z.Lo), Hi: r.at(u, z.Hi)}
	}
	all := r.Range()
	if r.Rectified && z.Lo < 0 {
		all.Lo = models.Point(z.Lo).Times(r.slope(u)).Lo
	}
	return all
}

func (r *Requantise) Enclose(dst, x []models.Interval) {
	for i, z := range x {
		dst[i] = r.image(r.UnitOf(i), z)
	}
}

func (r *Requantise) Linearise(dst []models.Tangent, x []models.Interval) {
	limits := r.Range()
	if r.Rectified {
		limits.Lo = math.Inf(-1)
	}
	for i, z := range x {
		u := r.UnitOf(i)
		dst[i] = models.Tangent{Rest: r.image(u, z)}
		if !u.mayWrap(z) {
			dst[i] = stairs(i, z, dst[i].Rest, r.slope(u), limits, r.noise(u))
		}
	}
}

// stairs is the tangent of a function that is within noise of slope·x, clipped to the limits. It is
// flat where the image is one code, unless x is a point, whose tangent guides attacks.
func stairs(from int, x, image models.Interval, slope float64, limits models.Interval, noise float64) models.Tangent {
	if image.Lo == image.Hi && x.Lo != x.Hi || slope == 0 {
		return models.Tangent{Rest: image}
	}
	line := bent{func(x float64) float64 { return limits.Clamp(slope * x) }, [2]float64{limits.Lo / slope, limits.Hi / slope}}
	t := line.tangent(from, x)
	t.Rest = t.Rest.Widen(noise)
	return narrowed(t, x.Times(t.Slope), image)
}

// narrowed also holds a tangent's rest within the image less the linear part, which is the closer where both are narrow.
func narrowed(t models.Tangent, linear, image models.Interval) models.Tangent {
	rest := models.Interval{Lo: image.Lo - linear.Hi, Hi: image.Hi - linear.Lo}.Widen(rounding.Proof.Sum(2, image.Magnitude()+linear.Magnitude())).Sane()
	t.Rest = models.Interval{Lo: max(t.Rest.Lo, rest.Lo), Hi: min(t.Rest.Hi, rest.Hi)}
	return t
}

func (r *Requantise) Spread(dst, off []float64, x []models.Interval) {
	for i, z := range x {
		u := r.UnitOf(i)
		dst[i] = r.slope(u)*off[i] + 2*r.noise(u)
		if u.mayWrap(z) {
			dst[i] = r.image(u, z).Width()
		}
		dst[i] = spreadUnlessStill(dst[i], off[i])
	}
}

func spreadUnlessStill(spread, off float64) float64 {
	if off == 0 {
		return 0
	}
	return spread + rounding.Proof.Sum(2, spread)
}

// Rounding is none, since the operator is the runtime's own arithmetic.
func (r *Requantise) Rounding(dst []float64, _ []models.Interval, _ rounding.Format) { clear(dst) }
