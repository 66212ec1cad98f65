package kernel

import (
	"fmt"
	"testing"

	"ftnet/models"
)

func BenchmarkMul(b *testing.B) {
	for _, shape := range [][3]int{{1, 200, 200}, {5, 50, 50}, {100, 50, 50}, {10, 200, 200}, {400, 200, 200}, {1000, 1024, 1024}} {
		m, k, n := shape[0], shape[1], shape[2]
		b.Run(fmt.Sprintf("%dx%dx%d", m, k, n), func(b *testing.B) {
			rng := seeded(1)
			var p Packed[float64]
			p.Pack(normals[float64](rng, k*n), k, n, n, 1)
			a, c := normals[float64](rng, m*k), make([]float64, m*n)
			for b.Loop() {
				p.Mul(c, n, a, k, m)
			}
			b.ReportMetric(2*float64(m*k*n)*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
		})
	}
}

func BenchmarkActivate(b *testing.B) {
	for kind := models.Sigmoid; kind <= models.Gaussian; kind++ {
		a := models.NewActivation(kind)
		b.Run(a.Name(), func(b *testing.B) {
			z, y := normals[float64](seeded(1), 1000), make([]float64, 1000)
			for b.Loop() {
				Activate(a, y, z)
			}
		})
	}
}

func BenchmarkSelfCheckOfOneWidth(b *testing.B) {
	for b.Loop() {
		exerciseAll()
	}
}
