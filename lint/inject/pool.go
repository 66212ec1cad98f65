package inject

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"ftnet/models/fault"
)

// pool is a run of sites, numbered from 0, from which one count or one rate draws.
type pool struct {
	*fault.Behaviour
	source int     // its place in the plan
	blocks []block // in the order of their layers
	ends   []int   // the number of sites up to and including each of them
	count  int     // or −1 to draw at the rate
	rate   float64
	decay  float64 // −ln(1 − rate)
	sets   int64   // how many sets of count sites there are, up to MaxTrials + 1
	// chanceFromHere is the probability that this pool or a later one has a fault.
	chanceFromHere float64
}

func (p *pool) sites() int {
	if len(p.ends) == 0 {
		return 0
	}
	return p.ends[len(p.ends)-1]
}

// expected is the mean number of faults in a draw.
func (p *pool) expected() float64 {
	if p.count >= 0 {
		return float64(p.count)
	}
	return p.rate * float64(p.sites())
}

// chanceOfAny is the probability that a draw has a fault.
func (p *pool) chanceOfAny() float64 {
	if p.count >= 0 || p.sites() == 0 {
		return min(p.expected(), 1)
	}
	return -math.Expm1(-p.decay * float64(p.sites()))
}

// byRate appends the sites that fail, in order. It jumps geometric gaps, so its time goes with
// the number of faults and not of sites.
func (p *pool) byRate(sites []int, rng *rand.Rand, neverEmpty bool) []int {
	next, end := 0.0, float64(p.sites())
	if neverEmpty {
		first := min(math.Floor(-math.Log1p(-rng.Float64()*p.chanceOfAny())/p.decay), end-1)
		sites, next = append(sites, int(first)), first+1
	}
	for p.rate > 0 {
		if p.rate < 1 {
			next += math.Floor(rng.ExpFloat64() / p.decay)
		}
		if next >= end {
			break
		}
		sites = append(sites, int(next))
		next++
	}
	return sites
}

// byCount fills an empty slice with an evenly drawn set of distinct sites, in order. taken is
// scratch memory, with a bit for each site.
func (p *pool) byCount(sites []int, rng *rand.Rand, taken *[]uint64) []int {
	n := p.sites()
	if p.count > n/8 {
		for site := 0; len(sites) < p.count; site++ {
			if rng.IntN(n-site) < p.count-len(sites) {
				sites = append(sites, site)
			}
		}
	} else if p.count > n/1024 { // the same set as the loop below draws, with no sorting
		grow(taken, n/64)
		return drawMarking(sites, rng, (*taken)[:n/64+1], n, p.count)
	}
	for len(sites) < p.count {
		for len(sites) < p.count {
			sites = append(sites, rng.IntN(n))
		}
		slices.Sort(sites)
		sites = slices.Compact(sites)
	}
	return sites
}

// drawMarking draws from n sites until count of them differ. It leaves taken clear, as it finds it.
func drawMarking(sites []int, rng *rand.Rand, taken []uint64, n, count int) []int {
	for count > 0 {
		site := rng.IntN(n)
		count -= int(^taken[site/64] >> (site % 64) & 1)
		taken[site/64] |= 1 << (site % 64)
	}
	for i, word := range taken {
		for ; word != 0; word &= word - 1 {
			sites = append(sites, 64*i+bits.TrailingZeros64(word))
		}
	}
	clear(taken)
	return sites
}

// byRank fills an empty slice with the set of that rank in the combinatorial number system.
func (p *pool) byRank(sites []int, rank int64) []int {
	above := p.sites()
	for k := p.count; k > 0; k-- {
		low, high := k-1, above // binomial(low, k) ≤ rank < binomial(high, k)
		for high-low > 1 {
			if mid := (low + high) / 2; binomial(mid, k) <= rank {
				low = mid
			} else {
				high = mid
			}
		}
		sites, rank, above = append(sites, low), rank-binomial(low, k), low
	}
	slices.Reverse(sites)
	return sites
}

// binomial is n choose k, or MaxTrials + 1 if that is smaller.
func binomial(n, k int) int64 {
	if k > n {
		return 0
	}
	result := uint64(1)
	for i := range uint64(min(k, n-k)) {
		high, low := bits.Mul64(result, uint64(n)-i)
		result = low / (i + 1)
		if high != 0 || result > MaxTrials {
			return MaxTrials + 1
		}
	}
	return int64(result)
}
