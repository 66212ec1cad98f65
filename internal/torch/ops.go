package torch

// #include <stddef.h>
// void atg_gelu(void **, void *, const char *, int);
//
// // libtch's wrapper leaks the name of the approximation on every call.
// static void gelu(void *out, void *in, int tanh) { atg_gelu(out, in, tanh ? "tanh" : "none", 4); }
import "C"

import (
	"unsafe"

	"github.com/sugarme/gotch/libtch"
)

type handle = libtch.Ctensor

func (t Tensor) unary(op func(*handle, handle)) Tensor {
	op(t.scope.slot(), t.handle)
	return t.scope.made()
}

func (t Tensor) binary(op func(*handle, handle, handle), other Tensor) Tensor {
	op(t.scope.slot(), t.handle, other.handle)
	return t.scope.made()
}

func (t Tensor) withScalar(op func(*handle, handle, libtch.Cscalar), value float64) Tensor {
	scalar := libtch.AtsFloat(value)
	defer libtch.AtsFree(scalar)
	op(t.scope.slot(), t.handle, scalar)
	return t.scope.made()
}

// Neg is −t.
func (t Tensor) Neg() Tensor { return t.unary(libtch.AtgNeg) }

// Abs is |t|.
func (t Tensor) Abs() Tensor { return t.unary(libtch.AtgAbs) }

// Exp is e to the power t.
func (t Tensor) Exp() Tensor { return t.unary(libtch.AtgExp) }

// Sqrt is the square root.
func (t Tensor) Sqrt() Tensor { return t.unary(libtch.AtgSqrt) }

// Sigmoid is the logistic function.
func (t Tensor) Sigmoid() Tensor { return t.unary(libtch.AtgSigmoid) }

// Tanh is the hyperbolic tangent.
func (t Tensor) Tanh() Tensor { return t.unary(libtch.AtgTanh) }

// ReLU is max(t, 0).
func (t Tensor) ReLU() Tensor { return t.unary(libtch.AtgRelu) }

// SiLU is t·sigmoid(t).
func (t Tensor) SiLU() Tensor { return t.unary(libtch.AtgSilu) }

// Softplus is log(1 + exp(t)).
func (t Tensor) Softplus() Tensor { return t.unary(libtch.AtgSoftplus) }

// Round rounds to whole numbers, with ties to even.
func (t Tensor) Round() Tensor { return t.unary(libtch.AtgRound) }

// Min is the least element.
func (t Tensor) Min() Tensor { return t.unary(libtch.AtgMin) }

// Max is the largest element.
func (t Tensor) Max() Tensor { return t.unary(libtch.AtgMax) }

// T transposes a matrix.
func (t Tensor) T() Tensor { return t.unary(libtch.AtgT) }

// Detach is the same values, cut off from autograd.
func (t Tensor) Detach() Tensor { return t.unary(libtch.AtgDetach) }

// Add is t + u.
func (t Tensor) Add(u Tensor) Tensor { return t.binary(libtch.AtgAdd, u) }

// Sub is t − u.
func (t Tensor) Sub(u Tensor) Tensor { return t.binary(libtch.AtgSub, u) }

// Mul is t·u for each element.
func (t Tensor) Mul(u Tensor) Tensor { return t.binary(libtch.AtgMul, u) }

// Div is t/u for each element.
func (t Tensor) Div(u Tensor) Tensor { return t.binary(libtch.AtgDiv, u) }

// Maximum is the larger of each pair of elements.
func (t Tensor) Maximum(u Tensor) Tensor { return t.where(t.binary(libtch.AtgGeTensor, u), u) }

// Minimum is the smaller of each pair of elements.
func (t Tensor) Minimum(u Tensor) Tensor { return t.where(t.binary(libtch.AtgLeTensor, u), u) }

// where takes t where the condition holds, and u elsewhere. The gradient of libtorch's own maximum,
// which shares out ties, takes three times as long.
func (t Tensor) where(condition, u Tensor) Tensor {
	libtch.AtgWhereSelf(t.scope.slot(), condition.handle, t.handle, u.handle)
	return t.scope.made()
}

// Take picks the elements at the row-order positions in u, in the shape of u.
func (t Tensor) Take(u Tensor) Tensor { return t.binary(libtch.AtgTake, u) }

// AddAt adds values to the elements at these row-order positions.
func (t Tensor) AddAt(positions, values Tensor) Tensor {
	libtch.AtgPut(t.scope.slot(), t.handle, positions.handle, values.handle, 1)
	return t.scope.made()
}

// Plus adds v to each element.
func (t Tensor) Plus(v float64) Tensor { return t.withScalar(libtch.AtgAddScalar, v) }

// Pow raises each element to the power v.
func (t Tensor) Pow(v float64) Tensor { return t.withScalar(libtch.AtgPowTensorScalar, v) }

// AtLeast raises smaller elements to v.
func (t Tensor) AtLeast(v float64) Tensor { return t.withScalar(libtch.AtgClampMin, v) }

// AtMost lowers larger elements to v.
func (t Tensor) AtMost(v float64) Tensor { return t.withScalar(libtch.AtgClampMax, v) }

// Times multiplies each element by v.
func (t Tensor) Times(v float64) Tensor {
	if v == 1 {
		return t
	}
	return t.Mul(t.scope.Floats([]float64{v})) // libtorch would convert a scalar, on the way back too
}

// Square is t·t.
func (t Tensor) Square() Tensor { return t.Pow(2) }

// GELU is t·Φ(t), or its tanh approximation.
func (t Tensor) GELU(tanh bool) Tensor {
	approximate := C.int(0)
	if tanh {
		approximate = 1
	}
	C.gelu(unsafe.Pointer(t.scope.slot()), unsafe.Pointer(t.handle), approximate)
	return t.scope.made()
}

// Linear is t·weightᵀ + bias. The bias need not exist.
func (t Tensor) Linear(weight, bias Tensor) Tensor {
	libtch.AtgLinear(t.scope.slot(), t.handle, weight.handle, bias.handle)
	return t.scope.made()
}

// Sum adds up a dimension, and drops it.
func (t Tensor) Sum(dim int) Tensor {
	libtch.AtgSumDimIntlist(t.scope.slot(), t.handle, []int64{int64(dim)}, 1, 0, int32(t.scope.Kind))
	return t.scope.made()
}

// Mean averages all elements.
func (t Tensor) Mean() Tensor {
	libtch.AtgMean(t.scope.slot(), t.handle, int32(t.scope.Kind))
	return t.scope.made()
}

// View gives the elements another shape, in which one size may be −1.
func (t Tensor) View(shape ...int) Tensor {
	libtch.AtgReshape(t.scope.slot(), t.handle, sizes(shape), len(shape))
	return t.scope.made()
}

// Narrow keeps length entries of a dimension.
func (t Tensor) Narrow(dim, from, length int) Tensor {
	libtch.AtgNarrow(t.scope.slot(), t.handle, int64(dim), int64(from), int64(length))
	return t.scope.made()
}

// Rows picks entries of the first dimension.
func (t Tensor) Rows(indices Tensor) Tensor {
	libtch.AtgIndexSelect(t.scope.slot(), t.handle, 0, indices.handle)
	return t.scope.made()
}

// Join puts tensors end to end along a dimension.
func Join(dim int, parts ...Tensor) Tensor {
	s := parts[0].scope
	libtch.AtgCat(s.slot(), handles(parts), len(parts), int64(dim))
	return s.made()
}

const (
	keepEach     = 0
	reduceByMean = 1
	ignoreNone   = -100
)

// MeanSquaredError compares t with targets of the same shape.
func (t Tensor) MeanSquaredError(targets Tensor) Tensor {
	libtch.AtgMseLoss(t.scope.slot(), t.handle, targets.handle, reduceByMean)
	return t.scope.made()
}

// CrossEntropy is the loss of each row of logits against its class.
func (t Tensor) CrossEntropy(classes Tensor) Tensor {
	libtch.AtgCrossEntropyLoss(t.scope.slot(), t.handle, classes.handle, nil, keepEach, ignoreNone, 0)
	return t.scope.made()
}

// Clip moves each element of t itself into its range. Autograd must be off.
func (t Tensor) Clip(lo, hi Tensor) {
	libtch.AtgClampTensor_(t.scope.slot(), t.handle, lo.handle, hi.handle)
	t.scope.made()
}
