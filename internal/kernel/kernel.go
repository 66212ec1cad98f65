// Package kernel holds the vector loops that proofs and campaigns spend their time in.
// Every function works on the calling goroutine and allocates nothing unless it says so.
package kernel

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"ftnet/models"
)

// Float is an element type of the kernels.
type Float interface{ float32 | float64 }

// Packed is a k×n matrix laid out as the right-hand side of products.
type Packed[T Float] struct {
	k, n   int
	values []T
}

// Pack lays out the k×n matrix whose entry (i, j) is b[i*rowStep+j*colStep]. It reuses the
// memory of an earlier call where that is large enough.
func (p *Packed[T]) Pack(b []float64, k, n, rowStep, colStep int) {
	p.k, p.n, p.values = k, n, p.values[:0]
	for i := range k {
		for j := range n {
			p.values = append(p.values, T(b[i*rowStep+j*colStep]))
		}
	}
}

// Mul sets the m×n matrix c to a·p, where a is m×k. Their rows start ldc and lda values apart.
func (p *Packed[T]) Mul(c []T, ldc int, a []T, lda, m int) { p.mul(c, ldc, a, lda, m, 0) }

// MulAdd adds a·p to c.
func (p *Packed[T]) MulAdd(c []T, ldc int, a []T, lda, m int) { p.mul(c, ldc, a, lda, m, 1) }

func (p *Packed[T]) mul(c []T, ldc int, a []T, lda, m int, keep float32) {
	switch b := any(p.values).(type) {
	case []float32:
		gonum.Implementation{}.Sgemm(blas.NoTrans, blas.NoTrans, m, p.n, p.k, 1, any(a).([]float32), lda, b, p.n, keep, any(c).([]float32), ldc)
	case []float64:
		gonum.Implementation{}.Dgemm(blas.NoTrans, blas.NoTrans, m, p.n, p.k, 1, any(a).([]float64), lda, b, p.n, float64(keep), any(c).([]float64), ldc)
	}
}

// Activate sets dst[i] to the activation of src[i]; they may be the same slice. In float64 each
// result is within 16·2⁻⁵³·(1 + |src[i]| + |dst[i]|) of the true value, which proofs rely on.
func Activate[T Float](a models.Activation, dst, src []T) {
	for i, z := range src {
		dst[i] = T(a.Eval(float64(z)))
	}
}

// SquaredDistances sets c[i][j] to the squared distance from row i of a to column j of p.
func (p *Packed[T]) SquaredDistances(c []T, ldc int, a []T, lda, m int) {
	for i := range m {
		row := c[i*ldc : i*ldc+p.n]
		clear(row)
		for k, x := range a[i*lda : i*lda+p.k] {
			for j, centre := range p.values[k*p.n : (k+1)*p.n] {
				row[j] += (x - centre) * (x - centre)
			}
		}
	}
}
