package enumerate

import (
	"math"
	"slices"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/kernel"
)

// ellipsoid holds how far a node's true values are from the computed ones, under every set: for
// any coefficients a, that difference e has (a·e)² ≤ aᵀ·shape·a. Intervals grow by the summed
// magnitudes of a layer's weights, and an ellipsoid only by their largest singular value.
type ellipsoid struct {
	net   *prepared.Network
	meter *prepared.Meter
	on    []int     // the values that it is about; e is 0 in all others
	shape []float64 // a square matrix, in their order

	packed                   kernel.Packed[float64]
	weights, product, square []float64
}

// bend says what an activation makes of a difference d in one sum: slope·d, give or take noise.
type bend struct {
	slope models.Interval
	noise float64
}

const (
	// leastRadius keeps the shape so far from underflow that relative allowances cover that too.
	leastRadius = 1e-60
	// straightWeight only decides how tight the sum of ellipsoids is. Their traces alone would favour
	// the balls, which spread over all values.
	straightWeight = 2
	squarings      = 2
)

func resized(values []float64, n int) []float64 { return slices.Grow(values[:0], n)[:n] }

// squares sums them in an order that no processor changes.
func squares(values []float64) (sum float64) {
	for _, v := range values {
		sum += float64(v * v)
	}
	return sum
}

// multiply sets c to a·bᵀ, where a and b have rows of k.
func (s *ellipsoid) multiply(c, a, b []float64, rowsOfA, rowsOfB, k int) []float64 {
	c = resized(c, rowsOfA*rowsOfB)
	s.packed.Pack(b, k, rowsOfB, 1, k)
	s.packed.Mul(c, rowsOfB, a, k, rowsOfA)
	s.meter.Charge(prepared.CostCall + rowsOfB*k*(rowsOfA+4*prepared.CostScalar))
	return c
}

// weigh takes the ellipsoid to some sums of dense node l, and forgets the others.
func (s *ellipsoid) weigh(l int, sums []int) {
	m, k := len(sums), len(s.on)
	s.weights = resized(s.weights, m*k)
	for r, i := range sums {
		from, to := s.net.At(l).Dense.Into(i), s.weights[r*k:][:k]
		for c, j := range s.on {
			to[c] = from[j]
		}
	}
	// This covers the rounding of both products, and of whatever made the shape.
	slack := s.net.ProofRounding(math.Sqrt(squares(s.shape))*(1+squares(s.weights)), 0)
	s.product = s.multiply(s.product, s.weights, s.shape, m, k, k)
	s.shape, s.on = s.multiply(s.shape, s.product, s.weights, m, m, k), append(s.on[:0], sums...)
	for r := range m {
		s.shape[r*m+r] += slack
	}
}

// radius bounds the difference in value on[r]. It is NaN or +Inf after an overflow.
func (s *ellipsoid) radius(r int) float64 { return math.Sqrt(s.shape[r*len(s.on)+r]) }

// activate takes the ellipsoid through an activation, which has a bend for each of the node's values.
// With slopes m ± h, the outputs differ by m·d, plus at most h·|d|, plus the noise. Each of the three
// lies in an ellipsoid P, and their sum in (Σ t)(Σ P/t), whatever positive t are chosen.
func (s *ellipsoid) activate(bends []bend) {
	n := len(s.on)
	var kept []int
	var middle, half []float64
	straight, halves, noise := 0.0, 0.0, leastRadius*leastRadius
	for r, i := range s.on {
		if b := bends[i]; b != (bend{}) {
			m := b.slope.Mid()
			h := max(b.slope.Hi-m, m-b.slope.Lo)
			kept, middle, half = append(kept, r), append(middle, m), append(half, h)
			straight, halves, noise = straight+float64(m*m*s.shape[r*n+r]), halves+h, noise+float64(b.noise*b.noise)
		}
	}
	bent := s.bentSize(kept, half)
	t := [3]float64{straightWeight*math.Sqrt(straight) + leastRadius, math.Sqrt(bent*halves) + leastRadius, math.Sqrt(noise * float64(len(kept)+1))}
	total := t[0] + t[1] + t[2]
	s.product = resized(s.product, len(kept)*len(kept))
	for a, r := range kept {
		from, to, scale := s.shape[r*n:][:n], s.product[a*len(kept):][:len(kept)], total/t[0]*middle[a]
		for b, c := range kept {
			to[b] = scale * middle[b] * from[c]
		}
		to[a] += total/t[1]*bent*half[a] + total/t[2]*noise
		s.on[a] = s.on[r]
	}
	s.shape, s.product, s.on = s.product, s.shape, s.on[:len(kept)]
	s.meter.Charge(len(kept) * len(kept) * 4 * prepared.CostScalar)
}

// bentSize bounds Σ half·d² over the kept values, which is at most the norm of √half·shape·√half.
func (s *ellipsoid) bentSize(kept []int, half []float64) float64 {
	var bent []int
	var roots []float64
	for a, r := range kept {
		if half[a] > 0 {
			bent, roots = append(bent, r), append(roots, math.Sqrt(half[a]))
		}
	}
	s.square = resized(s.square, len(bent)*len(bent))
	for a, r := range bent {
		from, to := s.shape[r*len(s.on):], s.square[a*len(bent):][:len(bent)]
		for b, c := range bent {
			to[b] = roots[a] * roots[b] * from[c]
		}
	}
	return s.norm(len(bent), squarings)
}

// norm bounds the largest singular value of the n×n matrix A in square, which it uses up. That is at
// most the root of A's summed squares, and is the root of A·Aᵀ's, for which the same bound is closer.
func (s *ellipsoid) norm(n, times int) float64 {
	size := math.Sqrt(squares(s.square)) + leastRadius*leastRadius
	share := 1.0
	if times > 0 {
		for i := range s.square {
			s.square[i] *= 1 / size
		}
		s.square, s.product = s.multiply(s.product, s.square, s.square, n, n, n), s.square
		share = math.Sqrt(s.norm(n, times-1))
	}
	return size * (share + s.net.ProofRounding(float64(n*n), 0))
}
