package models

import (
	"errors"
	"fmt"
	"math"
)

// Kind names a family of activations.
type Kind uint8

// The kinds. Unknown is the zero value, so that an activation is never assumed.
const (
	Unknown Kind = iota
	Identity
	Sigmoid
	Tanh
	ReLU
	ReLU6
	Hardtanh
	LeakyReLU
	ELU
	GELU
	GELUTanh // GELU's tanh approximation, which is a different function
	SiLU
	Softplus
	Softsign
	Hardswish
	Mish
	SELU
	CELU
	Gaussian // exp(−z), where z is a radial layer's ‖x − c‖²/σ
)

// Activation is a neuron's function. [NewActivation] fills in PyTorch's default parameters.
type Activation struct {
	Kind     Kind
	Alpha    float64 // leaky ReLU's negative slope, ELU's or CELU's alpha, or softplus's beta
	Min, Max float64 // where hardtanh and ReLU6 clip
}

// NewActivation returns the activation of a kind with PyTorch's default parameters.
func NewActivation(kind Kind) Activation {
	switch kind {
	case ReLU6:
		return Activation{Kind: kind, Max: 6}
	case Hardtanh:
		return Activation{Kind: kind, Min: -1, Max: 1}
	case LeakyReLU:
		return Activation{Kind: kind, Alpha: 0.01}
	case ELU, CELU, Softplus:
		return Activation{Kind: kind, Alpha: 1}
	default:
		return Activation{Kind: kind}
	}
}

// Validate checks that the parameters are ones that the bounds hold for.
func (a Activation) Validate() error {
	switch a.Kind {
	case Unknown:
		return errors.New("the activation is not known")
	case Hardtanh:
		if !(a.Min < a.Max) || !a.Range().Bounded() {
			return fmt.Errorf("hardtanh needs finite limits with the lower first, not %v and %v", a.Min, a.Max)
		}
	case LeakyReLU, ELU, CELU, Softplus:
		if !(a.Alpha > 0) || math.IsInf(a.Alpha, 1) {
			return fmt.Errorf("%s needs a positive, finite parameter, not %v", a.Name(), a.Alpha)
		}
	default:
		if a != NewActivation(a.Kind) {
			return fmt.Errorf("%s takes no parameters", a.Name())
		}
	}
	return nil
}

const (
	geluTanhScale = 0.7978845608028654 // √(2/π)
	geluTanhCubic = 0.044715
)

// SELU is SELUScale times an ELU whose parameter is SELUAlpha.
const (
	SELUAlpha = 1.6732632423543772848
	SELUScale = 1.0507009873554804934
)

func sigmoid(z float64) float64 { return 1 / (1 + math.Exp(-z)) }

func sigmoidSlope(z float64) float64 {
	e := math.Exp(-math.Abs(z))
	return e / ((1 + e) * (1 + e))
}

func softplus(z float64) float64 { return max(z, 0) + math.Log1p(math.Exp(-math.Abs(z))) }

func normalCDF(z float64) float64 { return math.Erfc(-z/math.Sqrt2) / 2 }

func geluTanhArgument(z float64) float64 { return 2 * geluTanhScale * z * (1 + geluTanhCubic*z*z) }

// gated is z·gate, which tends to 0 where the gate closes, also at an infinite z.
func gated(z, gate float64) float64 {
	if gate == 0 {
		return 0
	}
	return z * gate
}

// Eval is the function's value. At an infinite z it is the limit.
func (a Activation) Eval(z float64) float64 {
	switch a.Kind {
	case Identity:
		return z
	case Sigmoid:
		return sigmoid(z)
	case Tanh:
		return math.Tanh(z)
	case ReLU:
		return max(z, 0)
	case ReLU6, Hardtanh:
		return min(max(z, a.Min), a.Max)
	case LeakyReLU:
		if z < 0 {
			return a.Alpha * z
		}
		return z
	case ELU:
		if z < 0 {
			return a.Alpha * math.Expm1(z)
		}
		return z
	case GELU:
		return gated(z, normalCDF(z))
	case GELUTanh:
		return gated(z, sigmoid(geluTanhArgument(z)))
	case SiLU:
		return gated(z, sigmoid(z))
	case Softplus:
		return max(z, 0) + math.Log1p(math.Exp(-math.Abs(a.Alpha*z)))/a.Alpha
	case Softsign:
		if math.IsInf(z, 0) {
			return math.Copysign(1, z)
		}
		return z / (1 + math.Abs(z))
	case Hardswish:
		return gated(z, min(max(z+3, 0), 6)/6)
	case Mish:
		return gated(z, math.Tanh(softplus(z)))
	case SELU:
		if z < 0 {
			return SELUScale * SELUAlpha * math.Expm1(z)
		}
		return SELUScale * z
	case CELU:
		if z < 0 {
			return a.Alpha * math.Expm1(z/a.Alpha)
		}
		return z
	case Gaussian:
		return math.Exp(-z)
	default:
		return math.NaN()
	}
}

// Slope is the derivative, taken from the right at a corner. At an infinite z it is the limit.
func (a Activation) Slope(z float64) float64 {
	switch a.Kind {
	case Identity:
		return 1
	case Sigmoid:
		return sigmoidSlope(z)
	case Tanh:
		return 4 * sigmoidSlope(2*z)
	case ReLU, LeakyReLU:
		if z < 0 {
			return a.Alpha
		}
		return 1
	case ReLU6, Hardtanh:
		if z < a.Min || z >= a.Max {
			return 0
		}
		return 1
	case ELU:
		if z < 0 {
			return a.Alpha * math.Exp(z)
		}
		return 1
	case GELU:
		return normalCDF(z) + gated(z, math.Exp(-z*z/2)/(math.Sqrt2*math.SqrtPi))
	case GELUTanh:
		u := geluTanhArgument(z)
		return sigmoid(u) + gated(2*geluTanhScale*z*(1+3*geluTanhCubic*z*z), sigmoidSlope(u))
	case SiLU:
		return sigmoid(z) + gated(z, sigmoidSlope(z))
	case Softplus:
		return sigmoid(a.Alpha * z)
	case Softsign:
		return 1 / ((1 + math.Abs(z)) * (1 + math.Abs(z)))
	case Hardswish:
		switch {
		case z < -3:
			return 0
		case z >= 3:
			return 1
		}
		return z/3 + 0.5
	case Mish:
		s := softplus(z)
		return math.Tanh(s) + gated(z, 4*sigmoidSlope(2*s)*sigmoid(z))
	case SELU:
		if z < 0 {
			return SELUScale * SELUAlpha * math.Exp(z)
		}
		return SELUScale
	case CELU:
		return math.Exp(min(z, 0) / a.Alpha)
	case Gaussian:
		return -math.Exp(-z)
	default:
		return math.NaN()
	}
}

// dip describes an activation that falls to a minimum before it rises. Its slope is least at
// falls and greatest at rises. The least value and K are rounded outward.
type dip struct{ at, least, falls, rises, k float64 }

var dips = [Gaussian + 1]dip{
	GELU:      {-0.7517915246935645, -0.1699712074800, -1.4142135623730951, 1.4142135623730951, 1.1289041451852},
	GELUTanh:  {-0.7524614220710162, -0.1700407505713, -1.4185040087908283, 1.4185040087908283, 1.1289930686588},
	SiLU:      {-1.2784645427610737, -0.2784645427611, -2.3993572805154675, 2.3993572805154675, 1.0998393201289},
	Hardswish: {-1.5, -0.3750000000001, -3, 3, 1.5},
	Mish:      {-1.1924312145154952, -0.3088434130173, -2.2563763963607931, 1.4905711794854285, 1.0884981612518},
}

func (a Activation) dips() bool { return dips[a.Kind].k != 0 }

// K is the Lipschitz constant: the largest magnitude of the slope.
func (a Activation) K() float64 {
	switch {
	case a.dips():
		return dips[a.Kind].k
	case a.Kind == Sigmoid:
		return 0.25
	case a.Kind == SELU:
		return SELUScale * SELUAlpha
	case a.Kind == LeakyReLU || a.Kind == ELU:
		return max(1, a.Alpha)
	default:
		return 1
	}
}

// GainFor is the factor g for which z ↦ Eval(g·z) has the Lipschitz constant k.
func (a Activation) GainFor(k float64) float64 { return k / a.K() }

// Range holds every value that the function takes.
func (a Activation) Range() Interval {
	if a.Kind == Gaussian {
		return Interval{0, 1}
	}
	return a.Image(Everything())
}

// Image holds the function's values over z, up to the rounding of [Activation.Eval].
func (a Activation) Image(z Interval) Interval {
	image := Point(a.Eval(z.Lo))
	if z.Hi != z.Lo {
		image = image.Hull(Point(a.Eval(z.Hi)))
		if a.dips() && z.Contains(dips[a.Kind].at) {
			image.Lo = dips[a.Kind].least
		}
	}
	return image
}

// Exact reports whether [Activation.Eval] never rounds.
func (a Activation) Exact() bool {
	return a.Kind == Identity || a.Kind == ReLU || a.Kind == ReLU6 || a.Kind == Hardtanh
}
