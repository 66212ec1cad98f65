// Package torch is a thin layer over gotch's raw libtch handles.
//
// Every tensor belongs to a [Scope], which frees them together. libtorch keeps its grad mode and
// its last error for each OS thread, so a scope lives inside one call of [Run] and on its
// goroutine. An operation that fails ends that call, and Run returns libtorch's message.
//
// Within [Scope.Directly], the same operations run on a tape in plain memory. A new one needs both forms.
package torch

// #include <stdlib.h>
import "C"

import (
	"cmp"
	"errors"
	"runtime"
	"strings"
	"unsafe"

	"github.com/sugarme/gotch/libtch"

	"ftnet/internal/parallel"
)

// Kind is an element type, numbered as in libtorch.
type Kind int32

// The kinds in use.
const (
	Int64   Kind = 4
	Float32 Kind = 6
	Float64 Kind = 7
)

// Scope owns tensors. Those that it makes from Go numbers have its kind and device.
type Scope struct {
	Kind   Kind
	Device Device

	handles []libtch.Ctensor
	result  *[1]libtch.Ctensor // where libtch puts a new handle; on its own, as cgo requires
	tape    *tape              // takes libtorch's place within [Scope.Directly]
}

// failure carries an error from a failed operation up to [Run].
type failure struct{ error }

// Run calls work with a float32 scope on the CPU, and then frees the scope's tensors.
func Run(work func(*Scope) error) (err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	s := &Scope{Kind: Float32, Device: CPU, result: new([1]libtch.Ctensor)}
	defer s.release(0)
	defer func() {
		switch raised := recover().(type) {
		case nil:
		case failure:
			err = raised.error
		default:
			panic(raised)
		}
	}()
	return work(s)
}

// Parallel runs n jobs over the cores, each with a scope of its own, and gives s what they return.
// A job reaches s's tensors through [Tensor.In].
func (s *Scope) Parallel(n int, job func(s *Scope, index int) []Tensor) [][]Tensor {
	if n == 1 {
		return [][]Tensor{job(s, 0)}
	}
	shared, errs := make([][]unsafe.Pointer, n), make([]error, n)
	parallel.For(n, func(_, index int) {
		errs[index] = Run(func(own *Scope) error {
			own.Kind, own.Device = s.Kind, s.Device
			own.Tune()
			for _, t := range job(own, index) {
				shared[index] = append(shared[index], t.Share())
			}
			return nil
		})
	})
	results := make([][]Tensor, n)
	for index, handles := range shared {
		for _, handle := range handles {
			results[index] = append(results[index], s.own(libtch.Ctensor(handle)))
		}
	}
	if err := cmp.Or(errs...); err != nil {
		panic(failure{err})
	}
	return results
}

// Temporarily frees the tensors that are made during work.
func (s *Scope) Temporarily(work func()) {
	defer s.release(len(s.handles))
	work()
}

// WithoutGradients is [Scope.Temporarily] with autograd off. Unlike gotch's NoGrad, it nests.
func (s *Scope) WithoutGradients(work func()) {
	defer libtch.AtGradSetEnabled(libtch.AtGradSetEnabled(0))
	s.Temporarily(work)
}

func (s *Scope) release(from int) {
	for _, handle := range s.handles[from:] {
		libtch.AtFree(handle)
	}
	s.handles = s.handles[:from]
}

// TrackGradients turns autograd on for this thread, until restore is called.
func (*Scope) TrackGradients() (restore func()) {
	before := libtch.AtGradSetEnabled(1)
	return func() { libtch.AtGradSetEnabled(before) }
}

// Borrow wraps the handle of a gotch tensor, which stays its owner's to free.
func (s *Scope) Borrow(handle unsafe.Pointer) Tensor {
	return Tensor{handle: libtch.Ctensor(handle), scope: s}
}

func (s *Scope) own(handle libtch.Ctensor) Tensor {
	if handle == nil {
		check()
		panic(failure{errors.New("libtorch returned no tensor")})
	}
	s.handles = append(s.handles, handle)
	return Tensor{handle: handle, scope: s}
}

// slot is where the next operation is to put its handle, which [Scope.made] then collects.
func (s *Scope) slot() *libtch.Ctensor { return &s.result[0] }

func (s *Scope) made() Tensor {
	handle := s.result[0]
	s.result[0] = nil
	return s.own(handle)
}

// check raises the error of the last call, if it left one.
func check() {
	text := unsafe.Pointer(libtch.GetAndResetLastErr())
	if text == nil {
		return
	}
	defer C.free(text)
	message, _, _ := strings.Cut(C.GoString((*C.char)(text)), "\n") // a C++ backtrace follows
	panic(failure{errors.New("libtorch: " + message)})
}
