package vertices

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/core/prepared"
)

// balance chooses shares for some rows, so that their weighted sum is least at its worst vertex. That is a
// matrix game, which the simplex method solves. Any shares that are not negative are sound. The other
// side's answer is the mixture of vertices at which the least of the rows is largest.
func (b *Bounder) balance(rows []int) (shares, mixture []float64) {
	m, vertices := len(rows), b.count
	least, most := math.Inf(1), math.Inf(-1)
	table := zeroed(&b.scratch, (m+1)*(vertices+m+1))
	line := func(n int) []float64 { return table[n*(vertices+m+1):][:vertices+m+1] }
	for n, row := range rows {
		values := line(n)[:vertices]
		floats.AddConst(b.limits[row]-b.tops[row], append(values[:0], b.valuesOf(row)...))
		least, most = min(least, floats.Min(values)), max(most, top(values))
	}
	// The vertices' side of the game: the most weight that they can have while each row's loss, from 1 to 2, is at most 1.
	for n := range m {
		for v, value := range line(n)[:vertices] {
			line(n)[v] = 1 + (most-value)/(most-least+math.SmallestNonzeroFloat32)
		}
		line(n)[vertices+n], line(n)[vertices+m] = 1, 1
	}
	gains := line(m)
	fillWith(gains[:vertices], 1)
	b.basis = slices.Grow(b.basis[:0], m)[:m]
	for n := range m {
		b.basis[n] = vertices + n
	}
	for range 4 * m {
		in, out, ratio := floats.MaxIdx(gains[:vertices+m]), -1, math.Inf(1)
		for n := range m {
			if pivot := line(n)[in]; pivot > 1e-12 && line(n)[vertices+m] < ratio*pivot {
				out, ratio = n, line(n)[vertices+m]/pivot
			}
		}
		if gains[in] < 1e-12 || out < 0 {
			break
		}
		b.basis[out] = in
		floats.Scale(1/line(out)[in], line(out))
		for n := range m + 1 {
			if n != out {
				floats.AddScaled(line(n), -line(n)[in], line(out))
			}
		}
		b.meter.Charge(len(table) * prepared.CostScalar)
	}
	shares, mixture = gains[vertices:][:m], zeroed(&b.mixture, vertices)
	floats.Scale(-1, shares)
	for n, v := range b.basis {
		if v < vertices {
			mixture[v] = line(n)[vertices+m]
		}
	}
	return asShares(shares), asShares(mixture)
}

// asShares scales weights to add up to 1. Whatever they were, they are then positive.
func asShares(weights []float64) []float64 {
	const least = 1e-12
	for n, weight := range weights {
		if !(weight > least && weight < 1/least) {
			weights[n] = least
		}
	}
	floats.Scale(1/floats.Sum(weights), weights)
	return weights
}
