package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// atEachLevel runs the test on every instruction set that this processor has.
func atEachLevel(t *testing.T, test func(*testing.T)) {
	defer func(before level) { inUse = before }(inUse)
	for inUse = portable; inUse <= supported(); inUse++ {
		t.Run(Name(), test)
	}
}

func normals[T Float](rng *rand.Rand, n int) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = T(float32(rng.NormFloat64())) * T(1+0x1p-30)
	}
	return values
}

func roundoff[T Float]() float64 {
	if sizeOf[T]() == 4 {
		return 0x1p-24
	}
	return 0x1p-53
}

func TestProducts(t *testing.T) {
	atEachLevel(t, func(t *testing.T) {
		rng := seeded(1)
		shapes := [][3]int{{3, 0, 4}, {0, 3, 3}, {2, 3, 0}, {1, 3, 600}, {7, 2*blockDepth + 3, 9}, {5, blockDepth + 1, 270}}
		for n := 1; n <= 130; n++ {
			shapes = append(shapes, [3]int{1 + n%14, 1 + rng.IntN(5), n}, [3]int{1 + rng.IntN(8), 1 + rng.IntN(3), n})
		}
		for _, shape := range shapes {
			for kind := range distances + 1 {
				checkProduct[float32](t, rng, kind, shape[0], shape[1], shape[2])
				checkProduct[float64](t, rng, kind, shape[0], shape[1], shape[2])
			}
		}
	})
}

func checkProduct[T Float](t *testing.T, rng *rand.Rand, kind product, m, k, n int) {
	lda, ldc := k+rng.IntN(3), n+rng.IntN(3)
	b := normals[float64](rng, k*n)
	a, before := normals[T](rng, m*lda), normals[T](rng, m*ldc+1)
	var p Packed[T]
	p.Pack(b, k, n, 1, k)
	c := append([]T(nil), before...)
	p.run(kind, c, ldc, a, lda, m)
	for at := range c {
		i, j := at/max(ldc, 1), at%max(ldc, 1)
		if i >= m || j >= n {
			if c[at] != before[at] {
				t.Fatalf("%d×%d×%d wrote outside its rows, at %d", m, k, n, at)
			}
			continue
		}
		sum := 0.0
		if kind == accumulate {
			sum = float64(before[at])
		}
		size := math.Abs(sum)
		for step := range k {
			x, y := a[i*lda+step], T(b[j*k+step])
			if kind == distances {
				x, y = x-y, x-y
			}
			sum, size = math.FMA(float64(x), float64(y), sum), size+math.Abs(float64(x*y))
		}
		slack := 2 * float64(k+1) * roundoff[T]() * size
		if inUse != portable && sizeOf[T]() == 8 {
			slack = 0 // one fused chain in the order of k, whatever the shape and the vector width
		}
		if !(math.Abs(float64(c[at])-sum) <= slack) {
			t.Fatalf("product %d of %d×%d×%d in %T: entry (%d, %d) is %v, want %v", kind, m, k, n, c[at], i, j, c[at], sum)
		}
	}
}

func TestSettingRowsIsPacking(t *testing.T) {
	atEachLevel(t, func(t *testing.T) {
		for _, size := range [][2]int{{1, 1}, {3, 37}, {blockDepth + 5, 70}} {
			k, n := size[0], size[1]
			values := normals[float64](rand.New(rand.NewPCG(3, 4)), k*n)
			var packed, set Packed[float64]
			packed.Pack(values, k, n, n, 1)
			set.Resize(k, n)
			for i := range k {
				set.SetRow(i, values[i*n:])
			}
			if !sameBits(packed.values, set.values) {
				t.Errorf("a matrix of %d × %d is laid out otherwise", k, n)
			}
		}
	})
}

func TestARowDoesNotDependOnTheOthers(t *testing.T) {
	atEachLevel(t, func(t *testing.T) {
		const m, k, n = 11, blockDepth + 5, 21
		rng := seeded(2)
		var p Packed[float32]
		p.Pack(normals[float64](rng, k*n), k, n, n, 1)
		a, together, alone := normals[float32](rng, m*k), make([]float32, m*n), make([]float32, m*n)
		p.Mul(together, n, a, k, m)
		for i := range m {
			p.Mul(alone[i*n:], n, a[i*k:], k, 1)
		}
		if !sameBits(together, alone) {
			t.Error("rows multiplied together and alone differ")
		}
	})
}

func TestWideKernelsAgree(t *testing.T) {
	if supported() != avx512 {
		t.Skip("this processor has no AVX-512")
	}
	if !wideKernelsAgree() {
		t.Error("AVX-512 and AVX2 give different bits")
	}
}

func sameBits[T Float](a, b []T) bool {
	return slices.EqualFunc(a, b, func(x, y T) bool { return x == y || math.IsNaN(float64(x)) && math.IsNaN(float64(y)) })
}

func TestTheSelfCheckSeesALastBit(t *testing.T) {
	if supported() == portable {
		t.Skip("this build has one level only")
	}
	var digests []digest
	atEachLevel(t, func(*testing.T) { digests = append(digests, exerciseAll()) })
	if digests[portable] == digests[avx2] {
		t.Error("the portable path rounds differently, yet its digest is the same")
	}
}
