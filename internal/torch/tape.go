package torch

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/sugarme/gotch/libtch"
)

// tape records operations on small float32 tensors in plain memory, and differentiates them. libtorch
// takes some microseconds for any operation, which is ten times the arithmetic on a few thousand numbers.
type tape struct {
	outer  *Scope   // libtorch's
	memory []uint64 // its length is what is in use
	back   []func() // for each operation, what passes its gradient on

	sources []Tensor // libtorch's tensors that need a gradient
	leaves  []*array // and their copies
}

// array is a tensor on a tape. Views share its values and its gradient.
type array struct {
	shape []int
	kind  Kind
	*storage
}

type storage struct {
	values, gradient []float32 // the gradient is nil until some has reached it
	tracked          bool
}

var tapes = sync.Pool{New: func() any { return new(tape) }}

// Directly computes a scalar, and its gradient, without libtorch where the scope allows. The result is
// s's, and passes that gradient on. work reaches s's tensors through [Tensor.In]. It pays for many
// operations on small tensors.
func (s *Scope) Directly(work func(*Scope) Tensor) Tensor {
	tracking := libtch.AtGradSetEnabled(1)
	libtch.AtGradSetEnabled(tracking)
	if s.Kind != Float32 || s.Device != CPU || s.tape != nil || int32(tracking) == 0 {
		return work(s)
	}
	t := tapes.Get().(*tape)
	t.outer = s
	defer func() {
		clear(t.back)
		*t = tape{memory: t.memory[:0], back: t.back[:0]}
		tapes.Put(t)
	}()
	result := work(&Scope{Kind: Float32, Device: CPU, tape: t}).array
	t.gradientOf(result)[0] = 1
	for _, pass := range slices.Backward(t.back) {
		pass()
	}
	if len(t.leaves) == 0 {
		return s.Floats([]float64{float64(result.values[0])})
	}
	flat, size := make([]Tensor, len(t.leaves)), 0
	for i, leaf := range t.leaves {
		flat[i], size = t.sources[i].In(s).View(-1), size+len(leaf.values)
	}
	linear := Join(0, flat...).dot(s.Filled(func(slopes []float32) {
		for _, leaf := range t.leaves {
			slopes = slopes[copy(slopes, t.gradientOf(leaf)):]
		}
	}, size))
	return linear.Plus(-linear.Item()).Plus(float64(result.values[0])) // two steps, so that the value is exact
}

// reserve gives memory for n numbers that lasts until the tape is reused, with room to read a vector past the end.
func reserve[T any](t *tape, n int) []T {
	const vector = 4
	words := (n*int(unsafe.Sizeof(*new(T)))/8 + vector) / vector * vector
	if len(t.memory)+words+vector > cap(t.memory) {
		t.memory = make([]uint64, 0, 2*(cap(t.memory)+words+vector))
	}
	at := len(t.memory)
	t.memory = t.memory[:at+words]
	return unsafe.Slice((*T)(unsafe.Pointer(&t.memory[at])), n)
}

func (t *tape) zeros(n int) []float32 {
	values := reserve[float32](t, n)
	clear(values)
	return values
}

func (t *tape) gradientOf(a *array) []float32 {
	if a.gradient == nil {
		a.gradient = t.zeros(len(a.values))
	}
	return a.gradient
}

// wanted is the gradient to add to, or nil if nobody needs it.
func (t *tape) wanted(a *array) []float32 {
	if !a.tracked {
		return nil
	}
	return t.gradientOf(a)
}

// record makes the result of an operation on some inputs. back is called if a gradient reaches it.
func (s *Scope) record(values []float32, shape []int, back func(gradient []float32), inputs ...Tensor) Tensor {
	result := &storage{values: values, tracked: slices.ContainsFunc(inputs, func(t Tensor) bool { return t.array.tracked })}
	if result.tracked {
		s.tape.back = append(s.tape.back, func() {
			if result.gradient != nil {
				back(result.gradient)
			}
		})
	}
	return Tensor{scope: s, array: &array{shape, Float32, result}}
}

// copyIn puts one of libtorch's tensors on the scope's tape.
func (s *Scope) copyIn(t Tensor) Tensor {
	values := reserve[float32](s.tape, t.Elements())
	copy(values, host[float32](t, Float32))
	leaf := s.record(values, t.Shape(), nil)
	if libtch.AtRequiresGrad(t.handle) {
		leaf.array.tracked = true
		s.tape.sources, s.tape.leaves = append(s.tape.sources, t), append(s.tape.leaves, leaf.array)
	}
	return leaf
}
