package torch

// #include <stddef.h>
// #include "tape.h"
// void atg_gelu(void **, void *, const char *, int);
//
// // libtch's wrapper leaks the name of the approximation on every call.
// static void gelu(void *out, void *in, int tanh) { atg_gelu(out, in, tanh ? "tanh" : "none", 4); }
import "C"

import (
	"math"
	"unsafe"

	"github.com/sugarme/gotch/libtch"
)

// Neg is −t.
func (t Tensor) Neg() Tensor { return t.each(libtch.AtgNeg, C.ftnet_neg) }

// Abs is |t|.
func (t Tensor) Abs() Tensor { return t.each(libtch.AtgAbs, C.ftnet_abs) }

// Exp is e to the power t.
func (t Tensor) Exp() Tensor { return t.each(libtch.AtgExp, C.ftnet_exp) }

// Sqrt is the square root.
func (t Tensor) Sqrt() Tensor { return t.each(libtch.AtgSqrt, C.ftnet_sqrt) }

// Sigmoid is the logistic function.
func (t Tensor) Sigmoid() Tensor { return t.each(libtch.AtgSigmoid, C.ftnet_sigmoid) }

// Tanh is the hyperbolic tangent.
func (t Tensor) Tanh() Tensor { return t.each(libtch.AtgTanh, C.ftnet_tanh) }

// ReLU is max(t, 0).
func (t Tensor) ReLU() Tensor { return t.each(libtch.AtgRelu, C.ftnet_relu) }

// SiLU is t·sigmoid(t).
func (t Tensor) SiLU() Tensor { return t.each(libtch.AtgSilu, C.ftnet_silu) }

// Softplus is log(1 + exp(t)).
func (t Tensor) Softplus() Tensor { return t.each(libtch.AtgSoftplus, C.ftnet_softplus) }

// Round rounds to whole numbers, with ties to even.
func (t Tensor) Round() Tensor { return t.each(libtch.AtgRound, C.ftnet_round) }

// Min is the least element.
func (t Tensor) Min() Tensor {
	if t.array != nil {
		return t.tapedExtreme(-1)
	}
	return t.unary(libtch.AtgMin)
}

// Max is the largest element.
func (t Tensor) Max() Tensor {
	if t.array != nil {
		return t.tapedExtreme(1)
	}
	return t.unary(libtch.AtgMax)
}

// T transposes a matrix.
func (t Tensor) T() Tensor {
	if t.array != nil {
		return t.tapedT()
	}
	return t.unary(libtch.AtgT)
}

// Detach is the same values, cut off from autograd.
func (t Tensor) Detach() Tensor {
	if t.array != nil {
		return t.scope.record(t.array.values, t.array.shape, nil)
	}
	return t.unary(libtch.AtgDetach)
}

// Add is t + u.
func (t Tensor) Add(u Tensor) Tensor { return t.pair(libtch.AtgAdd, C.ftnet_sum, u) }

// Sub is t − u.
func (t Tensor) Sub(u Tensor) Tensor { return t.pair(libtch.AtgSub, C.ftnet_difference, u) }

// Mul is t·u for each element.
func (t Tensor) Mul(u Tensor) Tensor { return t.pair(libtch.AtgMul, C.ftnet_product, u) }

// Div is t/u for each element.
func (t Tensor) Div(u Tensor) Tensor { return t.pair(libtch.AtgDiv, C.ftnet_quotient, u) }

// Maximum is the larger of each pair of elements.
func (t Tensor) Maximum(u Tensor) Tensor { return t.where(libtch.AtgGeTensor, C.ftnet_larger, u) }

// Minimum is the smaller of each pair of elements.
func (t Tensor) Minimum(u Tensor) Tensor { return t.where(libtch.AtgLeTensor, C.ftnet_smaller, u) }

// where takes t where the comparison holds, and u elsewhere. The gradient of libtorch's own maximum,
// which shares out ties, takes three times as long.
func (t Tensor) where(compare func(*handle, handle, handle), taped C.ftnet_binary, u Tensor) Tensor {
	if t.array != nil {
		return t.tapedPair(taped, u)
	}
	condition := t.binary(compare, u)
	libtch.AtgWhereSelf(t.scope.slot(), condition.handle, t.handle, u.handle)
	return t.scope.made()
}

// Take picks the elements at the row-order positions in u, in the shape of u.
func (t Tensor) Take(u Tensor) Tensor {
	if t.array != nil {
		return t.tapedTake(host[int64](u, Int64), u.array.shape)
	}
	return t.binary(libtch.AtgTake, u)
}

// AddAt adds values to the elements at these row-order positions.
func (t Tensor) AddAt(positions, values Tensor) Tensor {
	if t.array != nil {
		return t.tapedAddAt(host[int64](positions, Int64), values)
	}
	libtch.AtgPut(t.scope.slot(), t.handle, positions.handle, values.handle, 1)
	return t.scope.made()
}

// Plus adds v to each element.
func (t Tensor) Plus(v float64) Tensor { return t.withScalar(libtch.AtgAddScalar, C.ftnet_plus, v) }

// Pow raises each element to the power v.
func (t Tensor) Pow(v float64) Tensor { return t.withScalar(libtch.AtgPowTensorScalar, C.ftnet_pow, v) }

// AtLeast raises smaller elements to v.
func (t Tensor) AtLeast(v float64) Tensor {
	return t.withScalar(libtch.AtgClampMin, C.ftnet_at_least, v)
}

// AtMost lowers larger elements to v.
func (t Tensor) AtMost(v float64) Tensor { return t.withScalar(libtch.AtgClampMax, C.ftnet_at_most, v) }

// Times multiplies each element by v.
func (t Tensor) Times(v float64) Tensor {
	if v == 1 {
		return t
	}
	if t.array != nil {
		return t.tapedEach(C.ftnet_times, v)
	}
	return t.Mul(t.scope.Floats([]float64{v})) // libtorch would convert a scalar, on the way back too
}

// Square is t·t.
func (t Tensor) Square() Tensor {
	if t.array != nil {
		return t.tapedEach(C.ftnet_square, 0)
	}
	return t.Pow(2)
}

// GELU is t·Φ(t), or its tanh approximation.
func (t Tensor) GELU(tanh bool) Tensor {
	switch {
	case t.array != nil && tanh:
		return t.Mul(t.Mul(t.Square().Times(0.044715).Plus(1)).Times(math.Sqrt(8 / math.Pi)).Sigmoid())
	case t.array != nil:
		return t.tapedEach(C.ftnet_gelu, 0)
	}
	approximate := C.int(0)
	if tanh {
		approximate = 1
	}
	flat := t.View(-1) // in float32, libtorch 2.1 misreads a gradient that arrives transposed
	C.gelu(unsafe.Pointer(t.scope.slot()), unsafe.Pointer(flat.handle), approximate)
	return t.scope.made().View(t.Shape()...)
}

// Linear is t·weightᵀ + bias. The bias need not exist.
func (t Tensor) Linear(weight, bias Tensor) Tensor {
	switch {
	case t.array != nil && bias.Exists():
		return t.tapedLinear(weight).Add(bias)
	case t.array != nil:
		return t.tapedLinear(weight)
	}
	libtch.AtgLinear(t.scope.slot(), t.handle, weight.handle, bias.handle)
	return t.scope.made()
}

// Sum adds up a dimension, and drops it.
func (t Tensor) Sum(dim int) Tensor {
	if t.array != nil {
		return t.tapedSum(dim)
	}
	libtch.AtgSumDimIntlist(t.scope.slot(), t.handle, []int64{int64(dim)}, 1, 0, int32(t.scope.Kind))
	return t.scope.made()
}

// Mean averages all elements.
func (t Tensor) Mean() Tensor {
	if t.array != nil {
		return t.View(-1).Sum(0).Times(1 / float64(t.Elements()))
	}
	libtch.AtgMean(t.scope.slot(), t.handle, int32(t.scope.Kind))
	return t.scope.made()
}

// View gives the elements another shape, in which one size may be −1.
func (t Tensor) View(shape ...int) Tensor {
	if t.array != nil {
		return t.tapedView(shape)
	}
	libtch.AtgReshape(t.scope.slot(), t.handle, sizes(shape), len(shape))
	return t.scope.made()
}

// Narrow keeps length entries of a dimension.
func (t Tensor) Narrow(dim, from, length int) Tensor {
	if t.array != nil {
		return t.tapedNarrow(dim, from, length)
	}
	libtch.AtgNarrow(t.scope.slot(), t.handle, int64(dim), int64(from), int64(length))
	return t.scope.made()
}

// Rows picks entries of the first dimension.
func (t Tensor) Rows(indices Tensor) Tensor {
	if t.array != nil {
		return t.tapedRows(host[int64](indices, Int64))
	}
	libtch.AtgIndexSelect(t.scope.slot(), t.handle, 0, indices.handle)
	return t.scope.made()
}

// Join puts tensors end to end along a dimension.
func Join(dim int, parts ...Tensor) Tensor {
	if parts[0].array != nil {
		return tapedJoin(dim, parts)
	}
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
	if t.array != nil {
		return t.Sub(targets).Square().Mean()
	}
	libtch.AtgMseLoss(t.scope.slot(), t.handle, targets.handle, reduceByMean)
	return t.scope.made()
}

// CrossEntropy is the loss of each row of logits against its class.
func (t Tensor) CrossEntropy(classes Tensor) Tensor {
	if t.array != nil {
		return t.tapedCrossEntropy(host[int64](classes, Int64))
	}
	libtch.AtgCrossEntropyLoss(t.scope.slot(), t.handle, classes.handle, nil, keepEach, ignoreNone, 0)
	return t.scope.made()
}

// Clip moves each element of t itself into its range. Autograd must be off.
func (t Tensor) Clip(lo, hi Tensor) {
	libtch.AtgClampTensor_(t.scope.slot(), t.handle, lo.handle, hi.handle)
	t.scope.made()
}
