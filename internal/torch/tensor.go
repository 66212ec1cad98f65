package torch

import (
	"slices"
	"unsafe"

	"github.com/sugarme/gotch/libtch"
)

// Tensor is a handle that is valid until its scope frees it. The zero value is "no tensor".
type Tensor struct {
	handle libtch.Ctensor
	scope  *Scope
	array  *array // in place of the handle, on a tape
}

// Exists reports whether t is a tensor, and not the zero value.
func (t Tensor) Exists() bool { return t.handle != nil || t.array != nil }

// Scope is the scope that the results of operations on t belong to.
func (t Tensor) Scope() *Scope { return t.scope }

// In is the same tensor, for use in another scope. It stays its own scope's to free.
func (t Tensor) In(s *Scope) Tensor {
	if s.tape != nil && t.handle != nil {
		return s.copyIn(t)
	}
	t.scope = s
	return t
}

// Share returns a new handle to the tensor, which outlives the scope and is the caller's to free.
func (t Tensor) Share() unsafe.Pointer { return unsafe.Pointer(libtch.AtShallowClone(t.handle)) }

// Shape lists the size of each dimension.
func (t Tensor) Shape() []int {
	if t.array != nil {
		return slices.Clone(t.array.shape)
	}
	sizes := make([]int64, libtch.AtDim(t.handle)+1)
	libtch.AtShape(t.handle, unsafe.Pointer(&sizes[0]))
	check()
	shape := make([]int, len(sizes)-1)
	for i := range shape {
		shape[i] = int(sizes[i])
	}
	return shape
}

// Elements counts the numbers in the tensor.
func (t Tensor) Elements() int { return elements(t.Shape()) }

// Kind is the type of the elements.
func (t Tensor) Kind() Kind {
	if t.array != nil {
		return t.array.kind
	}
	return Kind(libtch.AtScalarType(t.handle))
}

// Device is where the elements are.
func (t Tensor) Device() Device {
	if t.array != nil {
		return CPU
	}
	return Device(int32(libtch.AtDevice(t.handle))) // libtch leaves the upper half undefined
}

func elements(shape []int) int {
	n := 1
	for _, size := range shape {
		n *= size
	}
	return n
}

// sizes converts a shape for libtch, which needs an element to point at even if there is none.
func sizes(shape []int) []int64 {
	converted := make([]int64, len(shape)+1)
	for i, size := range shape {
		converted[i] = int64(size)
	}
	return converted
}

// memory views the n elements of a contiguous CPU tensor.
func memory[T any](t Tensor, n int) []T {
	if t.array != nil {
		return unsafe.Slice((*T)(unsafe.Pointer(&t.array.values[0])), n)
	}
	return unsafe.Slice((*T)(libtch.AtDataPtr(t.handle)), n)
}

// blank returns a CPU tensor and its memory, which the caller must fill.
func blank[T any](s *Scope, kind Kind, shape []int) (Tensor, []T) {
	if s.tape != nil {
		values := reserve[T](s.tape, elements(shape))
		t := s.record(unsafe.Slice((*float32)(unsafe.Pointer(&values[0])), len(values)), slices.Clone(shape), nil)
		t.array.kind = kind
		return t, values
	}
	libtch.AtgEmpty(s.slot(), sizes(shape), len(shape), int32(kind), int32(CPU))
	t := s.made()
	return t, memory[T](t, elements(shape))
}

// to converts the tensor, or returns it as it is if nothing would change.
func (t Tensor) to(kind Kind, device Device) Tensor {
	if t.Kind() == kind && t.Device() == device {
		return t
	}
	libtch.AtgToDevice(t.scope.slot(), t.handle, int32(device), int32(kind), 0, 0)
	return t.scope.made()
}

// As converts the elements to another kind.
func (t Tensor) As(kind Kind) Tensor { return t.to(kind, t.Device()) }

// host gives the elements in row order, sharing the tensor's memory where it can.
func host[T any](t Tensor, kind Kind) []T {
	t = t.to(kind, CPU)
	if t.array == nil && !libtch.AtIsContiguous(t.handle) {
		t = t.unary(libtch.AtgContiguous)
	}
	return memory[T](t, t.Elements())
}

// Filled returns a tensor whose elements fill sets, in row order.
func (s *Scope) Filled(fill func([]float32), shape ...int) Tensor {
	t, values := blank[float32](s, Float32, shape)
	fill(values)
	return t.to(s.Kind, s.Device)
}

// Floats returns a tensor of the values, in row order.
func (s *Scope) Floats(values []float64, shape ...int) Tensor {
	if s.Kind == Float32 {
		return s.Filled(func(stored []float32) {
			for i, v := range values {
				stored[i] = float32(v)
			}
		}, shape...)
	}
	t, stored := blank[float64](s, Float64, shape)
	copy(stored, values)
	return t.to(s.Kind, s.Device)
}

// Zeros returns a tensor of zeros.
func (s *Scope) Zeros(shape ...int) Tensor {
	return s.Filled(func(values []float32) { clear(values) }, shape...)
}

// Indices returns an int64 tensor of the values, in row order.
func (s *Scope) Indices(values []int, shape ...int) Tensor {
	t, stored := blank[int64](s, Int64, shape)
	for i, v := range values {
		stored[i] = int64(v)
	}
	return t.to(Int64, s.Device)
}

// Float64s copies the elements out, in row order.
func (t Tensor) Float64s() (values []float64) {
	t.scope.WithoutGradients(func() {
		if t.Kind() != Float32 {
			values = append(values, host[float64](t, Float64)...)
			return
		}
		stored := host[float32](t, Float32)
		values = make([]float64, len(stored))
		for i, v := range stored {
			values[i] = float64(v)
		}
	})
	return values
}

// Float32s copies the elements out, in row order.
func (t Tensor) Float32s() (values []float32) {
	t.scope.WithoutGradients(func() { values = append(values, host[float32](t, Float32)...) })
	return values
}

// Item is the value of a tensor with one element.
func (t Tensor) Item() float64 {
	if t.array != nil {
		return float64(t.array.values[0])
	}
	value := libtch.AtDoubleValueAtIndexes(t.handle, nil, 0)
	check()
	return value
}

// Set copies other's elements into t, out of autograd's sight.
func (t Tensor) Set(other Tensor) {
	t.scope.WithoutGradients(func() {
		libtch.AtCopy_(t.handle, other.handle)
		check()
	})
}

// Learnable makes autograd track the tensor.
func (t Tensor) Learnable() Tensor {
	libtch.AtgSetRequiresGrad(t.scope.slot(), t.handle, 1)
	return t.scope.made()
}

// Tracked reports whether a gradient with respect to t goes anywhere. A view that was taken with autograd
// off claims to need one, as its base does, and is cut off all the same. Unlike a true leaf, it cannot give that claim up.
func (t Tensor) Tracked() bool {
	leaf := libtch.AtgIsLeaf(t.handle)
	check()
	if needs := libtch.AtRequiresGrad(t.handle); !needs || !leaf {
		return needs
	}
	libtch.AtgSetRequiresGrad(t.scope.slot(), t.handle, 0)
	if libtch.AtRequiresGrad(t.scope.made().handle) {
		return false
	}
	t.Learnable()
	return true
}

// Gradients differentiates a scalar with respect to each input. It gives zeros for an input that
// the scalar does not depend on.
func (t Tensor) Gradients(inputs []Tensor) []Tensor {
	found := make([]libtch.Ctensor, len(inputs))
	libtch.AtRunBackward(&[]libtch.Ctensor{t.handle}[0], 1, &handles(inputs)[0], len(inputs), &found[0], 0, 0)
	gradients := make([]Tensor, len(inputs))
	for i, handle := range found {
		gradients[i] = t.scope.own(handle)
		if !libtch.AtDefined(handle) {
			gradients[i] = t.scope.Zeros(inputs[i].Shape()...)
		}
	}
	return gradients
}

func handles(tensors []Tensor) []libtch.Ctensor {
	list := make([]libtch.Ctensor, len(tensors))
	for i, t := range tensors {
		list[i] = t.handle
	}
	return list
}
