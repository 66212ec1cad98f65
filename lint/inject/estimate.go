package inject

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"ftnet/models"
)

// Estimate is a measured figure.
type Estimate struct {
	Value float64
	// Interval is its confidence interval. It is nil where every fault set was tried.
	Interval *models.Interval
}

// estimator makes estimates at one confidence, with the fault set as the unit of sampling.
type estimator struct {
	sampled    bool
	confidence float64
	wary       bool // a set that was not drawn may spoil every row, however mild those that were
}

// weighted turns a figure of the sets with a fault, which have a chance, into one of all sets.
func (e *Estimate) weighted(chance, healthy float64) {
	if e == nil {
		return
	}
	mix := func(x float64) float64 { return healthy + chance*(x-healthy) }
	e.Value = mix(e.Value)
	if e.Interval != nil {
		e.Interval = &models.Interval{Lo: mix(e.Interval.Lo), Hi: mix(e.Interval.Hi)}
	}
}

// share estimates a proportion. Its interval is Clopper and Pearson's, which never holds less often than it claims.
func (e estimator) share(some, all int64) Estimate {
	k, n, tail := float64(some), float64(all), (1-e.confidence)/2
	estimate := Estimate{Value: k / max(n, 1)}
	if !e.sampled {
		return estimate
	}
	estimate.Interval = &models.Interval{Hi: 1}
	if some > 0 {
		estimate.Interval.Lo = distuv.Beta{Alpha: k, Beta: n - k + 1}.Quantile(tail)
	}
	if some < all {
		estimate.Interval.Hi = distuv.Beta{Alpha: k + 1, Beta: n - k}.Quantile(1 - tail)
	}
	return estimate
}

// mean estimates offset + scale × the mean of a figure, where that lies within limits.
//
// The interval is Agresti and Coull's, carried over from a proportion to a mean: z²/2 imagined
// sets are added at each end of the range before the normal interval is taken. So it does not
// shrink to nothing when few sets did harm. The range reaches to the largest harm seen or, for a
// rate, to 1/(1 + the number of harmful sets) if that is more: with none, it is all of 0 to 1.
// A wary estimator always takes all of that.
func (e estimator) mean(c *class, figure int, offset, scale float64, limits models.Interval) Estimate {
	m := &moments{}
	if figure < len(c.Figures) {
		m = &c.Figures[figure]
	}
	n, sum := float64(c.Sets), scale*m.Sum.value()
	estimate := Estimate{Value: limits.Clamp(offset + sum/max(n, 1))}
	if !e.sampled {
		return estimate
	}
	harm := math.Abs(scale) * m.Largest
	if limits.Bounded() {
		harm = max(harm, limits.Width()/float64(1+m.NonZero*int64(count(!e.wary))))
	}
	low, high := max(limits.Lo-offset, -harm), min(limits.Hi-offset, harm)
	z := zScore(e.confidence)
	imagined := z * z / 2
	n += 2 * imagined
	centre := (sum + imagined*(low+high)) / n
	variance := (scale*scale*m.Squares.value()+imagined*(low*low+high*high))/n - centre*centre
	reach := z * math.Sqrt(max(variance, 0)/n)
	interval := models.Interval{Lo: limits.Clamp(offset + centre - reach), Hi: limits.Clamp(offset + centre + reach)}.Hull(models.Point(estimate.Value))
	estimate.Interval = &interval
	return estimate
}

// quantile estimates the deviation that the given share of sets stays within. Its interval is
// between two order statistics, and so assumes nothing about the distribution. The upper end is
// infinite where there are too few sets to give one.
func (e estimator) quantile(t *tally, share float64) Estimate {
	if share <= 0 { // sets with no fault make up the share
		return Estimate{Interval: &models.Interval{}}
	}
	buckets, n := slices.Sorted(maps.Keys(t.Buckets)), float64(t.All.Sets)
	edge := func(bucket uint64) float64 { return min(math.Float64frombits(bucket<<bucketShift), t.All.Largest) }
	ranked := func(rank float64) uint64 {
		for _, bucket := range buckets {
			rank -= float64(t.Buckets[bucket])
			if rank <= 0 {
				return bucket
			}
		}
		return 0
	}
	estimate := Estimate{Value: edge(ranked(math.Ceil(share * n)))}
	if !e.sampled {
		return estimate
	}
	tail := (1 - e.confidence) / 2
	estimate.Interval = &models.Interval{Hi: math.Inf(1)}
	if rank := binomialQuantile(n, share, tail); rank >= 1 {
		estimate.Interval.Lo = edge(max(ranked(rank), 1) - 1)
	}
	if rank := binomialQuantile(n, share, 1-tail) + 1; rank <= n {
		estimate.Interval.Hi = edge(ranked(rank))
	}
	return estimate
}

// binomialQuantile is the least number of successes in n tries that has at least the given CDF.
func binomialQuantile(n, p, cdf float64) float64 {
	if n > 10_000 {
		return math.Round(distuv.Normal{Mu: n * p, Sigma: math.Sqrt(n * p * (1 - p))}.Quantile(cdf))
	}
	low, high := -1.0, n
	for high-low > 1 {
		if mid := math.Floor((low + high) / 2); (distuv.Binomial{N: n, P: p}).CDF(mid) >= cdf {
			high = mid
		} else {
			low = mid
		}
	}
	return high
}
