package kernel

import (
	"math"
	"slices"
)

// wideKernelsAgree runs every AVX-512 routine on a small case, and compares its bits with the
// AVX2 routine's. It runs as the program starts, before anything else uses the package.
func wideKernelsAgree() bool {
	defer func(before level) { inUse = before }(inUse)
	inUse = avx2
	single, double := exercise[float32](), exercise[float64]()
	inUse = avx512
	return sameBits(single, exercise[float32]()) && sameBits(double, exercise[float64]())
}

func sameBits[T Float](a, b []T) bool {
	return slices.EqualFunc(a, b, func(x, y T) bool {
		return math.Float64bits(float64(x)) == math.Float64bits(float64(y)) || x != x && y != y
	})
}

// exercise returns what the routines in use make of fixed inputs.
func exercise[T Float]() []T {
	const n, k = 83, 2 // full vectors and panels of either width, and a partial one
	source, inputs := make([]float64, n*k), make([]T, n*k)
	for i := range source {
		source[i] = float64(i*37%101-50) / 7
		inputs[i] = T(source[i])
	}
	results := make([]T, 0, (20+8*int(operations))*n)
	more := func(count int) []T {
		results = append(results, make([]T, count)...)
		return results[len(results)-count:]
	}

	var p Packed[T]
	p.Pack(source, k, n, n, 1)
	for _, m := range []int{1, 4, 6} {
		c := more(m * n)
		p.Mul(c, n, inputs, k, m)
		p.MulAdd(c, n, inputs[1:], k, m)
	}
	p.SquaredDistances(more(4*n), n, inputs, k, 4)

	for op := range operations {
		var streams [8][]T
		for i := range streams {
			streams[i] = more(n)
			copy(streams[i], inputs[i:])
		}
		apply(op, [4]T{0.5, 2, 3, 4}, streams[:]...)
	}
	return results
}
