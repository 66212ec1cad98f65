package kernel

import (
	"math"
	"math/rand/v2"
	"testing"

	"ftnet/models"
)

func arguments[T Float]() []T {
	values := []float64{0, math.Inf(1), math.NaN(), math.MaxFloat64, math.MaxFloat32, 1e300, 1e30, 1e-30, 1e-310,
		19.9, 20.1, 87.2, 87.4, 88.7, 88.8, 89.5, 104, 708, 708.5, 709.4, 709.9, 710.5, 745, 999, 1001}
	rng := seeded(3)
	samples := 20_000
	if testing.Short() {
		samples = 100
	}
	for range samples {
		values = append(values, math.Exp(rng.Float64()*18-11), rng.Float64()*6)
	}
	var all []T
	for _, v := range values {
		all = append(all, T(v), T(-v))
	}
	return all
}

func TestActivateIsWithinItsBound(t *testing.T) {
	atEachLevel(t, func(t *testing.T) {
		checkActivations(t, arguments[float32]())
		checkActivations(t, arguments[float64]())
	})
}

func checkActivations[T Float](t *testing.T, z []T) {
	extremes := []models.Activation{
		{Kind: models.Gaussian}, {Kind: models.Softplus, Alpha: 0x1p-10}, {Kind: models.Softplus, Alpha: 500}, {Kind: models.ELU, Alpha: 1e4},
		{Kind: models.CELU, Alpha: 1e4}, {Kind: models.CELU, Alpha: 0x1p-10},
	}
	for _, a := range append(denseActivations(), extremes...) {
		got := make([]T, len(z))
		Activate(a, got, z)
		for i := range z {
			x, want := float64(z[i]), a.Eval(float64(z[i]))
			if a.Kind == models.Gaussian && x < -700 && inUse != portable {
				want = math.Exp(-x/2) * math.Exp(-x/2) // math.Exp overflows a little early on amd64
			}
			// Half the stated bound: the other half is room for the reference's own rounding.
			slack := 8 * roundoff[T]() * (1 + math.Abs(x) + math.Abs(want))
			rounded := float64(T(want))
			if math.IsInf(x, 0) || math.IsInf(rounded, 0) {
				slack = 0
			}
			if !sameBits([]T{got[i]}, []T{T(want)}) && !(math.Abs(float64(got[i])-rounded) <= slack) {
				t.Fatalf("%s(%v) in %T is %v, want %v", a, z[i], z[i], got[i], want)
			}
			if a.Kind != models.Gaussian && sizeOf[T]() == 8 && !math.IsNaN(x) && !a.Range().Contains(float64(got[i])) {
				t.Fatalf("%s(%v) is %v, outside its range", a, z[i], got[i])
			}
		}
	}
}

func TestActivateDoesNotDependOnPositionOrWidth(t *testing.T) {
	z := normals[float64](seeded(4), 90)
	for _, a := range denseActivations() {
		var narrow []float64
		atEachLevel(t, func(t *testing.T) {
			whole := make([]float64, len(z))
			Activate(a, whole, z)
			for n := range z {
				part := append([]float64(nil), z[n:]...)
				Activate(a, part, part)
				if !sameBits(part, whole[n:]) {
					t.Fatalf("%s differs on the last %d values", a, len(part))
				}
			}
			if inUse == avx512 && !sameBits(whole, narrow) {
				t.Errorf("%s differs between AVX2 and AVX-512", a)
			}
			narrow = whole
		})
	}
}

// Package testnet runs on these kernels, so their own tests cannot import it.
func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// denseActivations lists every kind, some also with other parameters than the default.
func denseActivations() []models.Activation {
	all := []models.Activation{
		{Kind: models.LeakyReLU, Alpha: 1.5}, {Kind: models.ELU, Alpha: 1.7}, {Kind: models.CELU, Alpha: 0.6},
		{Kind: models.Softplus, Alpha: 3}, {Kind: models.Hardtanh, Min: 0.25, Max: 2},
	}
	for kind := models.Identity; kind < models.Gaussian; kind++ {
		all = append(all, models.NewActivation(kind))
	}
	return all
}
