package torch

import (
	"math"

	"github.com/sugarme/gotch/libtch"
)

// Norm is (Σ|t|ᵖ)^(1/p), for p a power of two. It nears the largest magnitude as p grows, but gives
// a gradient to every element near that one.
//
// A norm is the dot product of t with the norm's own gradient. Finding that gradient in Go leaves
// autograd one operation, in place of a dozen or of libtorch's slow pow.
func (t Tensor) Norm(p int) Tensor {
	flat := t.View(-1)
	slopes := normSlopes[float32]
	kind := Float32
	if t.Kind() == Float64 {
		slopes, kind = normSlopes[float64], Float64
	}
	return flat.binary(libtch.AtgDot, slopes(flat.Detach(), kind, p).to(t.Kind(), t.Device()))
}

func normSlopes[T float32 | float64](t Tensor, kind Kind, p int) Tensor {
	values := host[T](t, kind)
	result, slopes := blank[T](t.scope, kind, []int{len(values)})
	largest := 1e-30
	for _, v := range values {
		if size := math.Abs(float64(v)); size > largest {
			largest = size
		}
	}
	sum, shrink := 1e-30, 1/largest
	for i, v := range values {
		u := float64(v) * shrink
		odd, even := u, u*u // u to the powers reached − 1 and reached
		for reached := 2; reached < p; reached *= 2 {
			odd, even = odd*even, even*even
		}
		slopes[i], sum = T((odd+1e-12)-1e-12), sum+even // the detour flushes what would be subnormal
	}
	scale := T(math.Pow(sum, 1/float64(p)-1))
	for i := range slopes {
		slopes[i] *= scale
	}
	return result
}

// Total is Σ f(t) over a vector, where f gives its value and its slope. As with [Tensor.Norm],
// autograd sees a dot product, and not each step of f.
func (t Tensor) Total(f func(x float64) (value, slope float64)) Tensor {
	slopes, rest := t.Float64s(), 0.0
	for i, x := range slopes {
		value, slope := f(x)
		slopes[i], rest = slope, rest+value-slope*x
	}
	total := t.binary(libtch.AtgDot, t.scope.Floats(slopes, len(slopes)))
	if rest == 0 {
		return total
	}
	return total.Add(t.scope.Floats([]float64{rest}))
}
