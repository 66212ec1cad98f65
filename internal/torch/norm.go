package torch

// #include "kernels.h"
import "C"

// Norm is (Σ|t|ᵖ)^(1/p), for p a power of two. It nears the largest magnitude as p grows, but gives
// a gradient to every element near that one.
//
// A norm is the dot product of t with the norm's own gradient. Finding that gradient by hand leaves
// autograd one operation, in place of a dozen or of libtorch's slow pow.
func (t Tensor) Norm(p int) Tensor {
	flat := t.View(-1)
	var slopes Tensor
	if t.Kind() == Float64 {
		values := host[C.double](flat.Detach(), Float64)
		var into []C.double
		slopes, into = blank[C.double](t.scope, Float64, []int{len(values)})
		C.ftnet_norm_slopes_double(&into[0], &values[0], C.int64_t(len(values)), C.int(p))
	} else {
		values := host[C.float](flat.Detach(), Float32)
		var into []C.float
		slopes, into = blank[C.float](t.scope, Float32, []int{len(values)})
		C.ftnet_norm_slopes_float(&into[0], &values[0], C.int64_t(len(values)), C.int(p))
	}
	return flat.dot(slopes.to(t.Kind(), t.Device()))
}

// Total is Σ f(t) over a vector, where f gives its value and its slope. As with [Tensor.Norm],
// autograd sees a dot product, and not each step of f.
func (t Tensor) Total(f func(x float64) (value, slope float64)) Tensor {
	slopes, rest := t.Float64s(), 0.0
	for i, x := range slopes {
		value, slope := f(x)
		slopes[i], rest = slope, rest+value-slope*x
	}
	total := t.dot(t.scope.Floats(slopes, len(slopes)))
	if rest == 0 {
		return total
	}
	return total.Add(t.scope.Floats([]float64{rest}))
}
