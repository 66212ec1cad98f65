package rounding

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

func exact(x float64) *big.Rat { return new(big.Rat).SetFloat64(x) }

func TestUpIsTheLeastFloatAtOrAboveTheExactResult(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		a, b := math.Exp(20*rng.NormFloat64()), math.Exp(20*rng.NormFloat64())
		for got, want := range map[float64]*big.Rat{
			AddUp(a, -b): new(big.Rat).Sub(exact(a), exact(b)),
			MulUp(a, b):  new(big.Rat).Mul(exact(a), exact(b)),
			DivUp(a, b):  new(big.Rat).Quo(exact(a), exact(b)),
		} {
			if exact(got).Cmp(want) < 0 || exact(math.Nextafter(got, math.Inf(-1))).Cmp(want) >= 0 {
				t.Fatalf("from %v and %v: got %v for %v", a, b, got, want.FloatString(40))
			}
		}
	}
	if MulUp(0, math.Inf(1)) != 0 || MulUp(1e-200, 1e-200) == 0 {
		t.Error("zero times infinity must be zero, and an underflow must not be")
	}
}

func TestSumCoversTheWorstOrder(t *testing.T) {
	// Each small term is just under half a unit of the running sum, so all of them are lost.
	const n, small = 1000, 0.99 * 0x1p-24
	sum := float32(1)
	for range n {
		sum += small
	}
	lost := 1 + n*small - float64(sum)
	if allowed := Float32.Sum(n+1, 1+n*small); lost > allowed || lost < 0.9*allowed {
		t.Errorf("%v was lost, and %v is allowed", lost, allowed)
	}
}
