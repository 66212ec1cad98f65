// Package reliability bounds how often random upsets in stored bits make a network fail.
// docs/hardware.md derives the bound.
package reliability

import (
	"math"
	"strconv"

	"gonum.org/v1/gonum/mathext"
)

const (
	hoursPerFIT = 1e9
	// margin is far over what the Poisson terms, and the search for their peak, can be off by.
	margin = 1e-10
	// tiny stands for a chance that would underflow.
	tiny = 1e-290
)

// Memory is bits that each flip at a constant rate, independently, and what their flips are known to do.
type Memory struct {
	Census
	UpsetRate float64 // of one bit, in an hour
}

// upsets is the mean number of flips in an hour.
func (m Memory) upsets() float64 { return m.UpsetRate * float64(m.Bits) }

// failing bounds the chance that a Poisson number of flips does harm, if that share of single flips does.
func (m Memory) failing(mean, share float64) float64 {
	beyond := 1.0
	if mean < 1e4 {
		beyond = mathext.GammaIncReg(float64(max(m.CertifiedFlips, 1)+1), mean) // the tail itself, and not 1 less the rest
	}
	return share*mean*math.Exp(-mean) + beyond
}

// FIT bounds the failures in 10⁹ hours, with a scrub every so many hours.
//
// It is the chance of failing within t hours of a scrub, over t, for the worst t up to the interval.
// That is the whole interval unless it holds more than about one flip. From there on the chance
// nears 1, and dividing it by more hours would reward scrubbing less.
func (m Memory) FIT(hours float64) float64 {
	share := float64(m.CriticalBits) / float64(m.Bits)
	perFlip := func(mean float64) float64 { return m.failing(mean, share) / mean }
	// perFlip starts from share, and has one peak, which is before the end of this range.
	lo, hi := 0.0, min(m.upsets()*hours, 4*float64(m.CertifiedFlips+2))
	worst := max(share, tiny)
	for step := 0; step < 100 && hi > tiny; step++ {
		worst = max(worst, perFlip(hi))
		if left, right := lo+(hi-lo)/3, hi-(hi-lo)/3; perFlip(left) < perFlip(right) {
			lo = left
		} else {
			hi = right
		}
	}
	return max(hoursPerFIT*m.upsets()*worst*(1+margin), tiny)
}

// LeastFIT is what the bits that were seen to be critical give, however often they are scrubbed.
func (m Memory) LeastFIT() float64 {
	// Fourteen digits drop the error of holding a decimal rate in binary, which would print 306.1 as 306.
	least, _ := strconv.ParseFloat(strconv.FormatFloat(hoursPerFIT*m.UpsetRate*float64(m.WitnessedBits), 'g', 14, 64), 64)
	return least
}

// LongestInterval is the most hours between scrubs at which [Memory.FIT] is within a limit. It is 0
// if there is none, and +Inf if every interval will do.
func (m Memory) LongestInterval(limit float64) float64 {
	const shortest = 1e-15 // hours: no memory is scrubbed in a few picoseconds
	lo, hi := shortest, math.MaxFloat64
	switch {
	case m.FIT(hi) <= limit:
		return math.Inf(1)
	case m.FIT(lo) > limit:
		return 0
	}
	for hi > lo*(1+1e-12) {
		if mid := math.Sqrt(lo) * math.Sqrt(hi); m.FIT(mid) <= limit {
			lo = mid
		} else {
			hi = mid
		}
	}
	return lo
}

// WrongAnswer bounds the chance that upsets spoil one answer, at the worst time: just before a scrub.
// It is an average over the rows. With no rows, it holds for each input.
func (m Memory) WrongAnswer(hours float64, rows int) float64 {
	share := float64(m.spoiled(rows)) / float64(max(rows, 1)) / float64(m.Bits)
	return min(max(m.failing(min(m.upsets()*hours, 1e6), share)*(1+margin), tiny), 1)
}
