package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestIntervalsAgreeWithPlainLoops(t *testing.T) {
	defer func(before level) { inUse = before }(inUse)
	rng := rand.New(rand.NewPCG(1, 2))
	// Small integers make every order of summation exact.
	integers := func(n int) []float64 {
		values := make([]float64, n)
		for i := range values {
			values[i] = float64(rng.IntN(19) - 9)
		}
		return values
	}
	for inUse = portable; inUse <= supported(); inUse++ {
		for n := 1; n < 40; n++ {
			const m = 3
			s, rows := Intervals{integers(n), integers(n)}, integers(m*n)
			sums, peaks, products := []float64{1, 2, 3}, []float64{0, 30, 0}, make([]float64, m*n+1)
			wantSums, wantPeaks, wantProducts := slices.Clone(sums), slices.Clone(peaks), slices.Clone(products)
			stretched, wantStretched := NewIntervals(n), NewIntervals(n)
			for i, a := range rows {
				r, j := i/n, i%n
				wantProducts[i] = math.Max(a, 0)*s.Hi[j] + math.Min(a, 0)*s.Lo[j]
				wantSums[r] += wantProducts[i]
				wantPeaks[r] = max(wantPeaks[r], wantProducts[i])
				wantStretched.Lo[j], wantStretched.Hi[j] = min(wantStretched.Lo[j], a), max(wantStretched.Hi[j], a)
			}
			s.Sum(sums, rows)
			s.Peak(peaks, rows)
			s.Scale(products, rows)
			stretched.Stretch(rows)
			got := slices.Concat(sums, peaks, products, stretched.Lo, stretched.Hi)
			if want := slices.Concat(wantSums, wantPeaks, wantProducts, wantStretched.Lo, wantStretched.Hi); !slices.Equal(got, want) {
				t.Fatalf("%s, %d columns: got %v, want %v", Name(), n, got, want)
			}
			Larger(products[:n], s.Lo, 2, 1, s.Hi, -3, 4)
			for j, got := range products[:n] {
				if want := max(2*s.Lo[j]+1, 4-3*s.Hi[j]); got != want {
					t.Fatalf("%s, %d columns: the larger is %v, want %v", Name(), n, got, want)
				}
			}
			rows[n-1] = math.NaN()
			s.Sum(sums, rows)
			if !math.IsNaN(sums[0]) {
				t.Fatalf("%s, %d columns: a NaN was lost", Name(), n)
			}
		}
	}
}
