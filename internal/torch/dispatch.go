package torch

// #include "tape.h"
import "C"

import "github.com/sugarme/gotch/libtch"

type handle = libtch.Ctensor

func (t Tensor) unary(op func(*handle, handle)) Tensor {
	op(t.scope.slot(), t.handle)
	return t.scope.made()
}

func (t Tensor) binary(op func(*handle, handle, handle), other Tensor) Tensor {
	op(t.scope.slot(), t.handle, other.handle)
	return t.scope.made()
}

func (t Tensor) withScalar(op func(*handle, handle, libtch.Cscalar), taped C.ftnet_unary, value float64) Tensor {
	if t.array != nil {
		return t.tapedEach(taped, value)
	}
	scalar := libtch.AtsFloat(value)
	defer libtch.AtsFree(scalar)
	op(t.scope.slot(), t.handle, scalar)
	return t.scope.made()
}

// each applies a function to each element, in libtorch or on a tape.
func (t Tensor) each(op func(*handle, handle), taped C.ftnet_unary) Tensor {
	if t.array != nil {
		return t.tapedEach(taped, 0)
	}
	return t.unary(op)
}

// pair is each for two tensors, which are broadcast to one shape.
func (t Tensor) pair(op func(*handle, handle, handle), taped C.ftnet_binary, u Tensor) Tensor {
	if t.array != nil {
		return t.tapedPair(taped, u)
	}
	return t.binary(op, u)
}

func (t Tensor) dot(u Tensor) Tensor {
	if t.array != nil {
		return t.Mul(u).Sum(0)
	}
	return t.binary(libtch.AtgDot, u)
}
