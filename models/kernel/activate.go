package kernel

import (
	"math"

	"ftnet/models"
)

// Activate sets dst[i] to the activation of src[i]; they may be the same slice. In float64 each
// result is within 16·2⁻⁵³·(1 + |src[i]| + |dst[i]|) of the true value, which proofs rely on.
// An infinite argument gives the limit, and NaN gives NaN.
func Activate[T Float](a models.Activation, dst, src []T) {
	dst = dst[:len(src)]
	if a.Kind == models.Identity {
		copy(dst, src)
	} else if op, params, ok := vectorForm[T](a); !ok || !apply(op, params, dst, src) {
		for i, z := range src {
			dst[i] = T(a.Eval(float64(z)))
		}
	}
}

func vectorForm[T Float](a models.Activation) (op operation, params [4]T, ok bool) {
	params[0] = T(a.Alpha)
	switch a.Kind {
	case models.ReLU:
		return opClamp, [4]T{0, T(math.Inf(1))}, true
	case models.ReLU6, models.Hardtanh:
		return opClamp, [4]T{T(a.Min), T(a.Max)}, true
	case models.LeakyReLU:
		return opLeaky, params, true
	case models.ELU:
		return opELU, params, true
	case models.Softplus:
		return opSoftplus, params, true
	case models.SELU:
		return opScaledELU, [4]T{models.SELUScale * models.SELUAlpha, 1, models.SELUScale}, true
	case models.CELU:
		return opScaledELU, [4]T{T(a.Alpha), T(a.Alpha), 1}, true
	case models.Softsign:
		return opSoftsign, params, true
	case models.Hardswish:
		return opHardswish, params, true
	case models.Mish:
		return opMish, params, true
	case models.Sigmoid:
		return opSigmoid, params, true
	case models.Tanh:
		return opTanh, params, true
	case models.SiLU:
		return opSiLU, params, true
	case models.GELUTanh:
		return opGELUTanh, params, true
	case models.Gaussian:
		return opGaussian, params, true
	case models.GELU:
		return opRoughGELU, params, sizeOf[T]() == 4
	default:
		return 0, params, false
	}
}
