package kernel

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestStrips(t *testing.T) {
	atEachLevel(t, func(t *testing.T) {
		rng := seeded(7)
		for n := 1; n <= 140; n++ {
			checkStrip[float32](t, rng, n, 1+rng.IntN(140))
			checkStrip[float64](t, rng, 1+rng.IntN(140), n)
		}
	})
}

func checkStrip[T Float](t *testing.T, rng *rand.Rand, in, out int) {
	row := func(shift T) []T {
		values := NewRow[T](in)
		for j, x := range normals[T](rng, in) {
			values[j] = x + shift
		}
		return values
	}
	base, scales, terms := row(T(-rng.IntN(6))), [StripRows]T(normals[T](rng, StripRows)), [StripRows][]T{}
	for r := range terms {
		terms[r] = row(0)
	}
	weights, outputs, sums, spread := normals[float64](rng, in*out), NewStrip[T](in), NewStrip[T](out), NewSpread[T](in)
	spread.Lo[0], spread.Hi[0] = -100, 100
	outputs.Rectify(base, &terms, &scales, spread)
	NewFan[T](weights, in, out).Weigh(sums, outputs)
	near := func(got T, want float64) bool { return math.Abs(float64(got)-want) <= 200*roundoff[T]() }
	awake := 0
	for j := range in {
		lo, hi := math.Inf(1), math.Inf(-1)
		for r := range StripRows {
			sum := float64(base[j]) + float64(scales[r])*float64(terms[r][j])
			lo, hi = min(lo, sum), max(hi, sum)
			if !near(outputs.Row(r)[j], max(sum, 0)) {
				t.Fatalf("%d×%d: output %d of row %d is %v for the sum %v", in, out, j, r, outputs.Row(r)[j], sum)
			}
		}
		if hi > 0 {
			awake++
		}
		if j == 0 {
			lo, hi = -100, 100
		}
		if !near(spread.Lo[j], lo) || !near(spread.Hi[j], hi) {
			t.Fatalf("%d×%d: neuron %d has the spread %v…%v, want %v…%v", in, out, j, spread.Lo[j], spread.Hi[j], lo, hi)
		}
	}
	if outputs.Awake() != awake {
		t.Fatalf("%d×%d: %d neurons are awake, want %d", in, out, outputs.Awake(), awake)
	}
	for at := range StripRows * out {
		r, i, want, size := at/out, at%out, 0.0, 0.0
		for j, y := range outputs.Row(r) {
			want, size = want+float64(y)*weights[i*in+j], size+math.Abs(float64(y)*weights[i*in+j])
		}
		if got := float64(sums.Row(r)[i]); !(math.Abs(got-want) <= float64(2*in+2)*roundoff[T]()*size) {
			t.Fatalf("%d×%d: sum %d of row %d is %v, want %v", in, out, i, r, got, want)
		}
	}
}
