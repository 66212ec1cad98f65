package confidence

import (
	"math"
	"testing"
)

// tail is the chance of at least some successes, term by term.
func tail(some, all int, p float64) (sum float64) {
	logFactorial := func(n int) float64 {
		value, _ := math.Lgamma(float64(n + 1))
		return value
	}
	for k := some; k <= all; k++ {
		sum += math.Exp(logFactorial(all) - logFactorial(k) - logFactorial(all-k) + float64(k)*math.Log(p) + float64(all-k)*math.Log1p(-p))
	}
	return sum
}

func TestBoundsAreTheBinomialTailsRoundedOutwards(t *testing.T) {
	for _, all := range []int{1, 2, 7, 100, 1000, 60000} {
		for _, some := range []int{1, (all + 1) / 2, max(all-1, 1), all} {
			for _, level := range []float64{0.9, 0.95, 0.999} {
				low := AtLeast(some, all, level)
				if low > 0 && tail(some, all, low) > 1-level || tail(some, all, low+2e-6) < 1-level {
					t.Errorf("%d of %d at %v: %v", some, all, level, low)
				}
				if high := AtMost(all-some, all, level); math.Abs(high+low-1) > 1e-12 {
					t.Errorf("%d of %d at %v: %v does not mirror %v", some, all, level, high, low)
				}
				if mean := MeanAtLeast(float64(some)/float64(all), all, level); mean > low+1e-6 {
					t.Errorf("%d of %d at %v: the bound for any figure, %v, beats the exact one, %v", some, all, level, mean, low)
				}
			}
		}
	}
	if AtLeast(0, 5, 0.95) != 0 || AtMost(5, 5, 0.95) != 1 || MeanAtMost(1, 5, 0.95) != 1 {
		t.Error("a bound leaves 0 to 1")
	}
	if got, want := MeanAtMost(0, 100, 0.95), 1-math.Pow(0.05, 0.01); got < want || got > want+2e-6 {
		t.Errorf("with nothing seen the bound is %v, want %v", got, want)
	}
}
