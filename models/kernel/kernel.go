// Package kernel holds the vector loops that proofs and campaigns spend their time in.
// Every function works on the calling goroutine and allocates nothing unless it says so.
//
// On amd64 the loops are assembly that ./gen writes for AVX2 and for AVX-512. The two give the
// same bits. Other processors get portable Go and gonum, whose last bits can differ from theirs.
// GODEBUG=cpu.avx512f=off, or cpu.avx2=off, selects a narrower path.
package kernel

//go:generate go run ./gen

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// Float is an element type of the kernels.
type Float interface{ float32 | float64 }

// level is an instruction set.
type level uint8

const (
	portable level = iota
	avx2
	avx512
)

// inUse is the widest level that works here. Only tests change it once the program has started.
var inUse level

func init() {
	inUse = supported()
	if inUse == avx512 && !wideKernelsAgree() {
		inUse = avx2
	}
}

func supported() level {
	switch x := &cpu.X86; {
	case !hasAssembly || !x.HasAVX2 || !x.HasFMA || !x.HasBMI1 || !x.HasPOPCNT:
		return portable
	case x.HasAVX512F && x.HasAVX512DQ && x.HasAVX512BW && x.HasBMI2:
		return avx512
	default:
		return avx2
	}
}

// Name says which kernels are in use: "AVX-512", "AVX2" or "portable".
func Name() string { return [...]string{"portable", "AVX2", "AVX-512"}[inUse] }

// variant picks one of the forms of an assembly routine.
type variant uint8

const (
	variantAVX2Single variant = iota
	variantAVX2Double
	variantAVX2Whole
	variantAVX512Single
	variantAVX512Double
	variantAVX512Whole
)

func sizeOf[T Cell]() int { return int(unsafe.Sizeof(T(0))) }

func variantOf[T Cell]() variant {
	v := variantAVX2Single + variant(sizeOf[T]()/8)
	if Whole[T]() {
		v = variantAVX2Whole
	}
	if inUse == avx512 {
		v += variantAVX512Single
	}
	return v
}

func address[T any](p *T) *byte { return (*byte)(unsafe.Pointer(p)) }

// operation names an element-wise kernel.
type operation uint8

// apply runs an element-wise kernel over the length of the first slice. The slices are in the
// order that the kernel's description in ./gen numbers them. It does nothing and reports false
// where there is no assembly, and the caller then runs its portable loop.
func apply[T Float](op operation, params [4]T, slices ...[]T) bool {
	n := len(slices[0])
	if inUse == portable || n == 0 {
		return n == 0
	}
	var streams [8]*byte
	for i, s := range slices {
		_ = s[n-1]
		streams[i] = address(&s[0])
	}
	mapElements(variantOf[T](), op, &streams, address(&params), n)
	return true
}
