package reliability_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"ftnet/lint/prove"
	"ftnet/lint/reliability"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/testnet"
)

func take(t *testing.T, q reliability.Question, work int64) reliability.Census {
	t.Helper()
	census, err := reliability.Take(t.Context(), q, prove.Limits{Time: prove.NoTimeLimit, Work: work})
	if err != nil {
		t.Fatal(err)
	}
	return census
}

func about(net *models.Network, rows models.Matrix, budget models.PerOutput) reliability.Question {
	q := reliability.Question{Question: prove.Question{Network: net, Rows: rows, Budget: budget}, Classifier: budget == nil}
	q.Model = fault.WeightBitFlip
	return q
}

// broken counts the inputs on which the flips do harm, by plain evaluation.
func broken(q reliability.Question, inputs models.Matrix, flips fault.Set) (rows int64) {
	faulty, _ := flips.Place(q.Network)
	for i := range inputs.Rows {
		before, after := q.Network.Eval(inputs.Row(i)), faulty.Eval(inputs.Row(i))
		harm := q.Classifier && models.TopClass(before) != models.TopClass(after) || flips.Breaks(after)
		if harm || q.Budget != nil && flips.Deviation(q.Network, inputs.Row(i)) > q.Budget[0] {
			rows++
		}
	}
	return rows
}

func TestTheCensusBracketsBruteForce(t *testing.T) {
	tight, certified := 0, 0
	for seed := range uint64(24) {
		rng := testnet.Rand(seed)
		net, rows := testnet.IntegerMLP(rng, models.DoubleRounding, 2, 3, 2)
		box := rows.Extent()
		if seed%2 == 1 {
			net, box = testnet.MLP(rng, models.NewActivation(models.Tanh), 2, 2, 2), testnet.Box(rng, 2)
		}
		inputs := testnet.Rows(rng, box, 6)
		q := about(net, inputs, []models.PerOutput{nil, {0.05}, {0.3}}[seed%3])
		if seed%3 == 2 {
			q.Rows, q.Box, inputs = models.Matrix{}, box, testnet.Rows(rng, box, 30)
		}
		if seed%4 >= 2 {
			q.Bits.Numbered = 0b11
		}
		var critical, pairs int64
		singles := testnet.Singles(net, q.Behaviour)
		for _, flip := range singles {
			n := broken(q, inputs, fault.Set{flip})
			critical, pairs = critical+min(n, 1), pairs+n
		}
		earlier := reliability.Census{Bits: int64(len(singles)), CriticalBits: int64(len(singles))}
		for _, work := range []int64{1, 5, 100} {
			c := take(t, q, work)
			if c.Bits != int64(len(singles)) || c.CriticalBits < critical || q.Box == nil && c.WitnessedBits > critical || !c.Supports(earlier, q.Rows.Rows) {
				t.Fatalf("seed %d, work %d: %+v after %+v, and %d of %d bits are critical", seed, work, c, earlier, critical, len(singles))
			}
			earlier = c
		}
		if net.Integer() && q.Box == nil && (earlier.CriticalBits != critical || earlier.BrokenRows != pairs) {
			t.Errorf("seed %d: %+v, want exactly %d critical bits that break %d rows", seed, earlier, critical, pairs)
		}
		if !net.Integer() && critical > 0 && earlier.CriticalBits < critical*3/2 {
			tight++
		}
		if earlier.CertifiedFlips > 1 {
			certified++
			testnet.EachHardwareSet(rng, singles, fault.Count{2}, 1000, func(flips fault.Set) {
				if broken(q, inputs, flips) > 0 {
					t.Fatalf("seed %d: %d flips are certified, and %s do harm", seed, earlier.CertifiedFlips, flips)
				}
			})
		}
	}
	if tight < 3 || certified < 3 {
		t.Errorf("%d float networks have a tight count, and %d networks have several flips certified", tight, certified)
	}
}

// simulate runs one scrub interval. It reports whether the network was ever wrong, and on how many rows it was at the end.
func simulate(rng *rand.Rand, q reliability.Question, bits fault.Set, mean float64) (failed bool, wrong int64) {
	var flips fault.Set
	for clock := rng.ExpFloat64(); clock < mean; clock += rng.ExpFloat64() {
		bit := bits[rng.IntN(len(bits))]
		if at := slices.IndexFunc(flips, func(f fault.Fault) bool { return f.Site() == bit.Site() }); at >= 0 {
			flips[at].Flips ^= bit.Flips
		} else {
			flips = append(flips, bit)
		}
		flips = slices.DeleteFunc(flips, func(f fault.Fault) bool { return f.Flips == 0 })
		wrong = broken(q, q.Rows, flips)
		failed = failed || wrong > 0
	}
	return failed, wrong
}

func TestTheBoundHoldsAndIsCloseInASimulation(t *testing.T) {
	const intervals, hours, mean = 200_000, 24, 0.03
	rng := testnet.Rand(3)
	net, rows := testnet.IntegerMLP(rng, models.DoubleRounding, 4, 5, 3)
	q := about(net, rows.Slice(0, 4), nil)
	bits := testnet.Singles(net, q.Behaviour)
	memory := reliability.Memory{Census: take(t, q, 0), UpsetRate: mean / hours / float64(len(bits))}
	var failures, wrong float64
	for range intervals {
		failed, n := simulate(rng, q, bits, mean)
		wrong += float64(n)
		if failed {
			failures++
		}
	}
	seen, noise := 1e9*failures/intervals/hours, 3/math.Sqrt(failures)
	if bound := memory.FIT(hours); seen > bound*(1+noise) || seen < 0.7*bound || seen < memory.LeastFIT()*(1-noise-mean) {
		t.Errorf("%v FIT in the simulation, against %v to %v", seen, memory.LeastFIT(), bound)
	}
	if seen, bound := wrong/intervals/4, memory.WrongAnswer(hours, 4); seen > bound*(1+noise) || seen < 0.6*bound {
		t.Errorf("%v of the answers are wrong, against a bound of %v", seen, bound)
	}
}

// tail sums P(N > f) term by term, in 200 bits.
func tail(mean float64, f int) float64 {
	term, sum := big.NewFloat(math.Exp(-mean)).SetPrec(200), new(big.Float)
	for n := 1; n < 300; n++ {
		term.Mul(term, big.NewFloat(mean)).Quo(term, big.NewFloat(float64(n)))
		if n > f {
			sum.Add(sum, term)
		}
	}
	value, _ := sum.Float64()
	return value
}

func TestTheBoundIsTheFormulaRoundedUp(t *testing.T) {
	const bits, hours = 1000, 2
	for _, census := range []reliability.Census{{CriticalBits: 130}, {}, {CertifiedFlips: 1}, {CertifiedFlips: 4}, {CertifiedFlips: 12}} {
		for _, mean := range []float64{1e-20, 1e-9, 1e-3, 0.5, 1.2} {
			census.Bits = bits
			memory := reliability.Memory{Census: census, UpsetRate: mean / hours / bits}
			want := 1e9 * (mean*math.Exp(-mean)*float64(census.CriticalBits)/bits + tail(mean, max(census.CertifiedFlips, 1))) / hours
			if got := memory.FIT(hours); got < want || got > want*(1+1e-9) {
				t.Errorf("%+v at a mean of %v: %v FIT, want %v", census, mean, got, want)
			}
		}
	}
}

func TestScrubbingLessNeverLowersTheBound(t *testing.T) {
	for _, census := range []reliability.Census{{CriticalBits: 1000}, {CriticalBits: 130}, {}, {CertifiedFlips: 4}, {CertifiedFlips: 100}} {
		census.Bits = 1000
		memory, before := reliability.Memory{Census: census, UpsetRate: 1e-6}, 0.0
		for hours := 1e-3; hours < 1e12; hours *= 3 {
			fit := memory.FIT(hours)
			if !(fit >= before*(1-1e-12)) || fit > 1e6*(1+1e-9) {
				t.Fatalf("%+v: %v FIT at %v hours, after %v", census, fit, hours, before)
			}
			before = fit
		}
		for _, limit := range []float64{1, 131_000, 200_000, 2e6} {
			switch hours := memory.LongestInterval(limit); {
			case hours == 0 && 1e3*float64(census.CriticalBits) > limit, math.IsInf(hours, 1) && before <= limit:
			case !(memory.FIT(hours) <= limit && memory.FIT(hours*1.0001) > limit):
				t.Errorf("%+v: %v hours is not the longest interval within %v FIT", census, hours, limit)
			}
		}
	}
}
