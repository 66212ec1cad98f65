package torch

// // Without -ffast-math, errno and trapping keep the loops from being vectorised.
// #cgo CFLAGS: -O3 -ffast-math
// #cgo LDFLAGS: -lm
// #include "kernels.h"
import "C"

import "ftnet/internal/parallel"

// Rule is one step of an optimiser, with any bias correction already in Rate and Epsilon.
type Rule struct {
	Rate, Momentum     float64
	Smoothing, Epsilon float64 // of Adam's squared gradients
	Decay              float64 // this much of each value is added to its gradient
	Shrink             float64 // each value is multiplied by this
}

// elementsPerJob is about 50 µs of a step, which is the least that repays waking another core.
const elementsPerJob = 1 << 16

// Step moves the parameter t down the sum of the gradients, which it may overwrite, by Adam or, if
// square does not exist, by SGD with momentum. mean and square are the optimiser's running
// averages. All three must be contiguous. On the CPU it is fused, as gotch binds no such step.
func (t Tensor) Step(gradients []Tensor, mean, square Tensor, r Rule) {
	if t.Device() != CPU || t.Kind() != Float32 {
		t.scope.WithoutGradients(func() { t.stepByOperations(gradients, mean, square, r) })
		return
	}
	parts := make([][]C.float, len(gradients))
	for i, gradient := range gradients {
		parts[i] = host[C.float](gradient, Float32)
	}
	n := len(parts[0])
	values, means, squares := memory[C.float](t, n), memory[C.float](mean, n), []C.float(nil)
	if square.Exists() {
		squares = memory[C.float](square, n)
	}
	rule := C.ftnet_rule{
		rate: C.float(r.Rate), momentum: C.float(r.Momentum), smoothing: C.float(r.Smoothing),
		epsilon: C.float(r.Epsilon), decay: C.float(r.Decay), shrink: C.float(r.Shrink),
	}
	jobs := (n-1)/elementsPerJob + 1
	parallel.For(jobs, func(_, job int) {
		at := job * n / jobs
		count, sum := C.int64_t((job+1)*n/jobs-at), &parts[0][at]
		for _, part := range parts[1:] {
			C.ftnet_add(sum, &part[at], count)
		}
		if square.Exists() {
			C.ftnet_adam(&values[at], sum, &means[at], &squares[at], count, rule)
		} else {
			C.ftnet_sgd(&values[at], sum, &means[at], count, rule)
		}
	})
}

func (t Tensor) stepByOperations(gradients []Tensor, mean, square Tensor, r Rule) {
	gradient := t.Times(r.Decay)
	for _, part := range gradients {
		gradient = gradient.Add(part)
	}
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
