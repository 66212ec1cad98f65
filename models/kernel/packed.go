package kernel

import (
	"slices"
	"unsafe"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"
)

const (
	blockDepth = 256       // steps of k for which a strip of a stays in the first-level cache
	blockBytes = 256 << 10 // how much of the packed matrix stays in the second-level cache
	cacheLine  = 64
)

// Packed is a k×n matrix laid out as the right-hand side of products.
//
// Each output of a product is summed in the order of k, so it depends neither on the number of
// rows nor on its row's place among them. Nothing past the end of a row is read or written.
type Packed[T Float] struct {
	k, n int
	// values holds blocks of blockDepth rows, each cut into panels that are stored by row and
	// padded with zeros. The portable path has one panel of all n columns.
	values []T
}

func panelWidth[T Float](n int) int {
	return [...]int{portable: max(n, 1), avx2: 64 / sizeOf[T](), avx512: 256 / sizeOf[T]()}[inUse]
}

func roundUp(n, step int) int { return (n + step - 1) / step * step }

// aligned returns n values that start on a cache line, in old's memory if that is large enough.
func aligned[T Cell](old []T, n int) []T {
	if n <= cap(old) {
		return old[:n]
	}
	values := slices.Grow([]T(nil), n+cacheLine/sizeOf[T]())
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(values)))%cacheLine) / sizeOf[T]()
	return values[skip : skip+n]
}

// Pack lays out the k×n matrix whose entry (i, j) is b[i*rowStep+j*colStep]. It reuses the
// memory of an earlier call where that is large enough.
func (p *Packed[T]) Pack(b []float64, k, n, rowStep, colStep int) {
	p.Resize(k, n)
	width, to := panelWidth[T](n), p.values
	for top := 0; top < k; top += blockDepth {
		for left := 0; left < n; left += width {
			for i := top; i < min(k, top+blockDepth); i++ {
				row, from := to[:min(width, n-left)], i*rowStep+left*colStep
				for j := range row {
					row[j] = T(b[from])
					from += colStep
				}
				if len(row) < width {
					clear(to[len(row):width])
				}
				to = to[width:]
			}
		}
	}
}

// Resize makes it a k×n matrix whose rows are undefined until they are set.
func (p *Packed[T]) Resize(k, n int) {
	p.k, p.n, p.values = k, n, aligned(p.values, k*roundUp(n, panelWidth[T](n)))
}

// SetRow sets row i to the first n values.
func (p *Packed[T]) SetRow(i int, values []T) {
	width, top := panelWidth[T](p.n), i/blockDepth*blockDepth
	at, step := (i-top)*width, min(blockDepth, p.k-top)*width
	if top > 0 {
		at += top * roundUp(p.n, width)
	}
	for left := 0; left < p.n; left, at = left+width, at+step {
		copy(p.values[at:], values[left:min(left+width, p.n)])
	}
}

// product says what is summed, and onto what.
type product uint8

const (
	overwrite product = iota
	accumulate
	distances
)

// Mul sets the m×n matrix c to a·p, where a is m×k. Their rows start ldc and lda values apart.
func (p *Packed[T]) Mul(c []T, ldc int, a []T, lda, m int) { p.run(overwrite, c, ldc, a, lda, m) }

// MulAdd adds a·p to c.
func (p *Packed[T]) MulAdd(c []T, ldc int, a []T, lda, m int) { p.run(accumulate, c, ldc, a, lda, m) }

// SquaredDistances sets entry (i, j) of c to the squared distance from row i of a to column j of p.
// It sums squared differences, so points far from the origin lose nothing to cancellation.
func (p *Packed[T]) SquaredDistances(c []T, ldc int, a []T, lda, m int) {
	p.run(distances, c, ldc, a, lda, m)
}

func (p *Packed[T]) run(kind product, c []T, ldc int, a []T, lda, m int) {
	switch {
	case m <= 0 || p.n == 0:
	case p.k == 0:
		for i := 0; i < m && kind != accumulate; i++ {
			clear(c[i*ldc : i*ldc+p.n])
		}
	case inUse == portable && kind == distances:
		p.portableDistances(c, ldc, a, lda, m)
	case inUse == portable:
		p.portableProduct(kind, c, ldc, a, lda, m)
	default:
		_, _ = c[(m-1)*ldc+p.n-1], a[(m-1)*lda+p.k-1] // the assembly checks no bounds
		p.blocks(kind, c, ldc, a, lda, m)
	}
}

func (p *Packed[T]) blocks(kind product, c []T, ldc int, a []T, lda, m int) {
	v, size, width := variantOf[T](), sizeOf[T](), panelWidth[T](p.n)
	span, padded := blockBytes/blockDepth/size, (p.n+width-1)&-width
	for top := 0; top < p.k; top += blockDepth {
		k, keep := min(blockDepth, p.k-top), kind == accumulate || top > 0
		for left := 0; left < p.n; left += span {
			b, n := address(&p.values[top*padded+left*k]), min(span, p.n-left)
			for i := 0; i < m; {
				to, from, rows := address(&c[i*ldc+left]), address(&a[i*lda+top]), m-i
				switch {
				case kind == distances:
					rows = min(rows, 4)
					distanceRows4(v, to, ldc*size, from, lda*size, b, rows, k, n, keep)
				case rows <= 2:
					rows = 1
					multiplyRows1(v, to, ldc*size, from, lda*size, b, rows, k, n, keep)
				case rows <= 4 || rows == 7 || rows == 8:
					rows = min(rows, 4)
					multiplyRows4(v, to, ldc*size, from, lda*size, b, rows, k, n, keep)
				default:
					rows = min(rows, 6)
					multiplyRows6(v, to, ldc*size, from, lda*size, b, rows, k, n, keep)
				}
				i += rows
			}
		}
	}
}

func (p *Packed[T]) portableProduct(kind product, c []T, ldc int, a []T, lda, m int) {
	keep := float32(0)
	if kind == accumulate {
		keep = 1
	}
	lda, ldc = max(lda, p.k), max(ldc, p.n) // gonum checks the strides of a single row too
	switch b := any(p.values).(type) {
	case []float32:
		gonum.Implementation{}.Sgemm(blas.NoTrans, blas.NoTrans, m, p.n, p.k, 1, any(a).([]float32), lda, b, p.n, keep, any(c).([]float32), ldc)
	case []float64:
		gonum.Implementation{}.Dgemm(blas.NoTrans, blas.NoTrans, m, p.n, p.k, 1, any(a).([]float64), lda, b, p.n, float64(keep), any(c).([]float64), ldc)
	}
}

func (p *Packed[T]) portableDistances(c []T, ldc int, a []T, lda, m int) {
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
