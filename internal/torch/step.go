package torch

// // Without -ffast-math, errno and trapping keep the loops from being vectorised.
// #cgo CFLAGS: -O3 -ffast-math
// #cgo LDFLAGS: -lm
// #include "kernels.h"
import "C"

// Rule is one step of an optimiser, with any bias correction already in Rate and Epsilon.
type Rule struct {
	Rate, Momentum     float64
	Smoothing, Epsilon float64 // of Adam's squared gradients
	Decay              float64 // this much of each value is added to its gradient
	Shrink             float64 // each value is multiplied by this
}

// Step moves the parameter t by Adam or, if square does not exist, by SGD with momentum. mean and
// square are the optimiser's running averages. All three must be contiguous. On the CPU it is one
// pass over memory, since libtorch 2.1 has a fused step only for CUDA, and gotch does not bind it.
func (t Tensor) Step(gradient, mean, square Tensor, r Rule) {
	t.scope.WithoutGradients(func() {
		if t.Device() != CPU || t.Kind() != Float32 {
			t.stepByOperations(gradient, mean, square, r)
			return
		}
		g := host[C.float](gradient, Float32)
		at := func(t Tensor) *C.float { return &memory[C.float](t, 1)[0] }
		rule := C.ftnet_rule{
			rate: C.float(r.Rate), momentum: C.float(r.Momentum), smoothing: C.float(r.Smoothing),
			epsilon: C.float(r.Epsilon), decay: C.float(r.Decay), shrink: C.float(r.Shrink),
		}
		if square.Exists() {
			C.ftnet_adam(at(t), &g[0], at(mean), at(square), C.int64_t(len(g)), rule)
		} else {
			C.ftnet_sgd(at(t), &g[0], at(mean), C.int64_t(len(g)), rule)
		}
	})
}

func (t Tensor) stepByOperations(gradient, mean, square Tensor, r Rule) {
	gradient = gradient.Add(t.Times(r.Decay))
	direction := mean
	if square.Exists() {
		mean.Set(mean.Times(r.Momentum).Add(gradient.Times(1 - r.Momentum)))
		square.Set(square.Times(r.Smoothing).Add(gradient.Square().Times(1 - r.Smoothing)))
		direction = mean.Div(square.Sqrt().Plus(r.Epsilon))
	} else {
		mean.Set(mean.Times(r.Momentum).Add(gradient))
	}
	t.Set(t.Times(r.Shrink).Sub(direction.Times(r.Rate)))
}
