package inject

import (
	"context"
	"encoding/json"
	"math"
	"math/big"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"ftnet/internal/shard"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/testnet"
)

func TestCoresShardsAndTheCacheDoNotChangeTheResult(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	defer func(before int) { cacheBytes = before }(cacheBytes)
	for seed := range uint64(108) {
		rng := testnet.Rand(seed)
		activation := models.NewActivation([]models.Kind{models.ReLU, models.Sigmoid}[seed/9%2])
		s, plan := labelled(rng, testnet.MLP(rng, activation, 3, 9, 8, 3), []int{3, 10, 75}[rng.IntN(3)]), randomPlan(rng, seed)
		if seed >= 36 {
			s, plan = randomGraphCampaign(rng, seed)
		}
		plan.Trials = 50
		run := func(part shard.Shard) *Totals {
			if seed%2 == 0 {
				return must(Run(t.Context(), s, plan, Options{Shard: part}))
			}
			c := must(newCampaign[float32](t.Context(), s, must(s.sampler(plan))))
			totals := must(c.finish(t.Context(), Options{Shard: part}))
			return must(totals, s.describe(c.sampler, totals))
		}
		runtime.GOMAXPROCS(1)
		cacheBytes = 1 << 20
		want := run(shard.Shard{}).Result(0.95, 100)

		runtime.GOMAXPROCS(3)
		cacheBytes = 8 << 10
		var shards []*Totals
		for _, i := range rng.Perm(7) {
			var stored Totals
			if err := json.Unmarshal(must(json.Marshal(run(shard.Shard{Index: i + 1, Count: 7}))), &stored); err != nil {
				t.Fatal(err)
			}
			shards = append(shards, &stored)
		}
		if got := must(Merge(shards)).Result(0.95, 100); !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d, %+v:\n%s\nwant\n%s", seed, plan, must(json.Marshal(got)), must(json.Marshal(want)))
		}
	}
}

func TestMergeRefusesWhatIsNotOneCampaign(t *testing.T) {
	s := labelled(testnet.Rand(1), testnet.Small(testnet.Rand(1)), 4)
	shard := func(index int, seed uint64) *Totals {
		return must(Run(t.Context(), s, Plan{Sources: []fault.Hypothesis{atRate(fault.Crash, 0.5)}, Trials: 2, Seed: seed}, Options{Shard: shard.Shard{Index: index, Count: 3}}))
	}
	cut := shard(1, 0)
	cut.Tally.All.Sets = 0
	for want, shards := range map[string][]*Totals{
		"2/3 is missing":   {shard(1, 0), shard(3, 0)},
		"given twice":      {shard(1, 0), shard(1, 0), shard(3, 0)},
		"another campaign": {shard(1, 0), shard(2, 1), shard(3, 0)},
		"does not hold":    {cut, shard(2, 0), shard(3, 0)},
	} {
		if _, err := Merge(shards); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSingleCrashesAreRankedAndSplitByLayer(t *testing.T) {
	rng := testnet.Rand(3)
	s := labelled(rng, testnet.MLP(rng, models.NewActivation(models.Tanh), 2, 5, 6, 2), 40)
	s.Classifier, s.Labels = false, nil
	result := must(Run(t.Context(), s, Plan{Sources: []fault.Hypothesis{counted(fault.Crash, 1)}, Exhaustive: true}, Options{})).Result(0.95, 11)
	byLayer, previous := map[int]float64{}, math.Inf(1)
	var largest []float64
	for _, part := range result.Critical {
		set, squares, worst := fault.Set{{Layer: part.Layer, Neuron: part.Neuron}}, 0.0, 0.0
		for row := range s.Rows.Rows {
			healthy := s.Network.Eval(s.Rows.Row(row))
			for k, y := range set.Eval(s.Network, s.Rows.Row(row)) {
				squares, worst = squares+(y-healthy[k])*(y-healthy[k])/80, max(worst, math.Abs(y-healthy[k]))
			}
		}
		within(t, "the squared deviation of "+set.String(), part.MeanSquaredDeviation.Value, squares, 1e-12)
		within(t, "the largest deviation of "+set.String(), part.MaxDeviation, worst, 1e-12)
		if squares > previous || part.MeanSquaredDeviation.Interval != nil {
			t.Errorf("%s is out of order, or has an interval", set)
		}
		byLayer[part.Layer], previous, largest = byLayer[part.Layer]+squares, squares, append(largest, worst)
	}
	within(t, "layer 1", result.Layers[0].MeanSquaredDeviation.Value, byLayer[1]/5, 1e-12)
	within(t, "layer 2", result.Layers[1].MeanSquaredDeviation.Value, byLayer[2]/6, 1e-12)
	slices.Sort(largest)
	within(t, "the median", result.Quantiles[0].Value, largest[5]*1.002, largest[5]*0.002)
}

// One neuron in the network does great harm, and its failure spoils most rows at once. Intervals
// that took rows as independent would be far too narrow.
func TestIntervalsCoverTheTruthAsOftenAsTheyClaim(t *testing.T) {
	rng := testnet.Rand(4)
	s := labelled(rng, testnet.MLP(rng, models.NewActivation(models.Sigmoid), 2, 40, 3), 32)
	lastDense(s.Network).Weights.Values[0] = 9
	lastDense(s.Network).Bias.Values[0] -= 9 * s.Network.Run(s.Rows.Row(0), nil)[1][0]
	plan := Plan{Sources: []fault.Hypothesis{counted(fault.Crash, 2)}, Exhaustive: true}
	figures := func() []*Estimate {
		r := must(Run(t.Context(), s, plan, Options{})).Result(0.9, 0)
		return []*Estimate{r.SDCRate, r.Accuracy, r.MeanDeviation, r.MeanSquaredDeviation, r.MSE, &r.Quantiles[0].Estimate, &r.Quantiles[1].Estimate}
	}
	truth := figures()
	const runs = 200
	covered := make([]int, len(truth))
	plan.Exhaustive, plan.Trials = false, 150
	for ; plan.Seed < runs; plan.Seed++ {
		for i, e := range figures() {
			covered[i] += count(e.Interval.Contains(truth[i].Value))
		}
	}
	if slices.Min(covered) < 0.86*runs || covered[0] == runs || covered[3] == runs {
		t.Errorf("90%% intervals held %v times in %d", covered, runs)
	}
}

// Sets that spoil all rows or none differ most. Every outcome that they can have is tried.
func TestAMarginIsMet(t *testing.T) {
	for _, confidence := range []float64{0.01, 0.5, 0.95, 0.999999} {
		for _, margin := range []float64{0.03, 0.1, 0.3, 0.9} {
			n := float64(SetsFor(margin, confidence))
			for harmful := 0.0; harmful <= n; harmful++ {
				m := moments{Largest: min(harmful, 1), NonZero: int64(harmful)}
				m.Sum.addFloat(harmful)
				m.Squares.addFloat(harmful)
				e := estimator{sampled: true, confidence: confidence, wary: int(harmful)%2 == 0}.mean(&class{Sets: int64(n), Figures: []moments{m}}, 0, 0, 1, rates)
				if e.Interval.Lo < e.Value-margin || e.Interval.Hi > e.Value+margin {
					t.Fatalf("±%v at %v: %v of %v sets give %v", margin, confidence, harmful, n, e.Interval)
				}
			}
			for truth := 0.005; truth < 1; truth += 0.01 {
				count := distuv.Binomial{N: n, P: truth}
				if chance := count.CDF(n*(truth+margin)) - count.CDF(n*(truth-margin)); chance < confidence {
					t.Errorf("±%v at %v: %v sets find a rate of %v with probability %v", margin, confidence, n, truth, chance)
				}
			}
		}
	}
}

func TestExactSum(t *testing.T) {
	rng := testnet.Rand(5)
	for range 200 {
		var halves [2]exactSum
		want, spread := new(big.Float).SetPrec(2400), 1+rng.IntN(2000)
		for i := range 30 {
			x := math.Ldexp(rng.NormFloat64(), rng.IntN(spread)-1074)
			halves[i%2].addFloat(x)
			want.Add(want, big.NewFloat(x))
		}
		halves[0].merge(&halves[1])
		if rounded, _ := want.Float64(); halves[0].value() != rounded {
			t.Fatalf("got %v, want %v", halves[0].value(), rounded)
		}
	}
}

func TestMemoryDoesNotGrowWithTrials(t *testing.T) {
	rng := testnet.Rand(6)
	s := labelled(rng, testnet.MLP(rng, models.NewActivation(models.ReLU), 2, 8, 8, 2), 4)
	allocated := func(trials int64) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		must(Run(t.Context(), s, Plan{Sources: []fault.Hypothesis{atRate(fault.Crash, 0.1)}, Trials: trials}, Options{}))
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	if few, many := allocated(20_000), allocated(200_000); many > few+1<<20 {
		t.Errorf("ten times the trials took %d bytes, against %d", many, few)
	}
}

func TestACampaignStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := labelled(testnet.Rand(1), testnet.Small(testnet.Rand(1)), 4)
	_, err := Run(ctx, s, Plan{Sources: []fault.Hypothesis{atRate(fault.Crash, 0.5)}, Trials: MaxTrials}, Options{Progress: func(float64) { cancel() }})
	cancel()
	if err == nil {
		t.Error("a cancelled campaign gave a result")
	}
}
