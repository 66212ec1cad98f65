// Package confidence carries a figure that was found on some rows over to the population that they were
// drawn from, independently. Each bound is one-sided, and rounded outwards to six decimals.
package confidence

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// The margin is far over the error of a beta quantile.
const steps, margin = 1e6, 1e-9

// AtLeast is Clopper and Pearson's exact lower bound on a share, of which some of all the rows were seen.
func AtLeast(some, all int, level float64) float64 {
	if some <= 0 {
		return 0
	}
	share := distuv.Beta{Alpha: float64(some), Beta: float64(all - some + 1)}.Quantile(1 - level)
	return max(math.Floor((share-margin)*steps)/steps, 0)
}

// AtMost is the upper bound that goes with [AtLeast].
func AtMost(some, all int, level float64) float64 { return complement(AtLeast(all-some, all, level)) }

func complement(share float64) float64 { return math.Round((1-share)*steps) / steps }

// MeanAtMost bounds the mean of a figure that is anything from 0 to 1 on each row. The binomial tail does
// not hold for that, so this inverts Hoeffding's bound in its relative-entropy form.
func MeanAtMost(mean float64, rows int, level float64) float64 {
	term := func(p, q float64) float64 {
		if p <= 0 {
			return 0
		}
		return p * math.Log(p/q)
	}
	low, high := mean, 1.0
	for high-low > margin {
		q := (low + high) / 2
		if float64(rows)*(term(mean, q)+term(1-mean, 1-q)) < -math.Log1p(-level) {
			low = q
		} else {
			high = q
		}
	}
	return min(math.Ceil((high+margin)*steps)/steps, 1)
}

// MeanAtLeast is the lower bound that goes with [MeanAtMost].
func MeanAtLeast(mean float64, rows int, level float64) float64 {
	return complement(MeanAtMost(1-mean, rows, level))
}
