package inject

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/testnet"
)

// The truth is from every set of crashes, each weighted by its probability.
func TestIntervalsAtRareFaultsCoverTheTruth(t *testing.T) {
	const neurons, rows, runs = 8, 30, 200
	rng := testnet.Rand(12)
	s := labelled(rng, testnet.MLP(rng, models.NewActivation(models.Tanh), 2, neurons, 3), rows)
	for row := range rows {
		s.Labels[row] = models.TopClass(s.Network.Eval(s.Rows.Row(row)))
	}
	for _, rate := range []float64{4e-8, 0.01} {
		plan := Plan{Sources: []fault.Hypothesis{atRate(fault.Crash, rate)}, Trials: 150, MinAccuracy: new(0.9)}
		plan.NeverEmpty = s.FaultsAreRare(plan)
		var sdc, squared, badChips float64
		var largest, chances []float64
		for mask := range 1 << neurons {
			var set fault.Set
			for j := range neurons {
				if mask>>j&1 == 1 {
					set = append(set, fault.Fault{Layer: 1, Neuron: j})
				}
			}
			chance, changed, worst := math.Pow(rate, float64(len(set)))*math.Pow(1-rate, float64(neurons-len(set))), 0.0, 0.0
			for row := range rows {
				changed += float64(count(models.TopClass(set.Eval(s.Network, s.Rows.Row(row))) != s.Labels[row]))
				for _, change := range set.Changes(s.Network, s.Rows.Row(row)) {
					squared, worst = squared+chance*change*change/(3*rows), max(worst, change)
				}
			}
			sdc, badChips = sdc+chance*changed/rows, badChips+chance*float64(count(changed > 3))
			largest, chances = append(largest, worst), append(chances, chance)
		}
		quantile := math.Inf(1) // of 99%
		for _, limit := range largest {
			below := 0.0
			for i, other := range largest {
				below += chances[i] * float64(count(other <= limit))
			}
			if below >= 0.99 {
				quantile = min(quantile, limit)
			}
		}
		truth, covered := []float64{sdc, 1 - sdc, squared, 1 - badChips, quantile}, make([]int, 5)
		for ; plan.Seed < runs; plan.Seed++ {
			r := must(Run(t.Context(), s, plan, Options{})).Result(0.9, 0)
			for i, e := range []*Estimate{r.SDCRate, r.Accuracy, r.MeanSquaredDeviation, &r.Chips.Share, &r.Quantiles[2].Estimate} {
				covered[i] += count(e.Interval.Widen(1e-14 * truth[i]).Contains(truth[i]))
			}
			if r.SDCRate.Interval.Width() > 2*sdc || badChips == 0 {
				t.Fatalf("at a rate of %v, %v says little about %v", rate, r.SDCRate.Interval, sdc)
			}
		}
		if slices.Min(covered) < 0.86*runs {
			t.Errorf("at a rate of %v, 90%% intervals held %v times in %d", rate, covered, runs)
		}
	}
	if s.FaultsAreRare(Plan{Sources: []fault.Hypothesis{atRate(fault.Crash, 0.02)}, Trials: 1}) {
		t.Error("faults in one set of seven count as rare")
	}
}

func TestAShareOfChipsIsCoveredWhateverItIs(t *testing.T) {
	const chips = 40
	for truth := 0.001; truth < 1; truth += 0.013 {
		held := 0.0
		for good := range int64(chips + 1) {
			if (estimator{sampled: true, confidence: 0.95}).share(good, chips).Interval.Contains(truth) {
				held += distuv.Binomial{N: chips, P: truth}.Prob(float64(good))
			}
		}
		if held < 0.95 {
			t.Errorf("a share of %v is covered with probability %v", truth, held)
		}
	}
}

// Most sets change one row in a thousand, and one set in 500 changes them all, as an output's bias does.
func TestAWaryIntervalAllowsForARareRuin(t *testing.T) {
	const sets, mild, ruinous = 500, 0.001, 0.002
	held := map[bool]float64{}
	for ruins := 0.0; ruins < 20; ruins++ {
		m := moments{Largest: max(mild, min(ruins, 1)), NonZero: sets}
		m.Sum.addFloat(ruins + (sets-ruins)*mild)
		m.Squares.addFloat(ruins + (sets-ruins)*mild*mild)
		for _, wary := range []bool{false, true} {
			e := estimator{true, 0.95, wary}.mean(&class{Sets: sets, Figures: []moments{m}}, 0, 0, 1, rates)
			held[wary] += float64(count(e.Interval.Hi >= ruinous+(1-ruinous)*mild)) * distuv.Binomial{N: sets, P: ruinous}.Prob(ruins)
		}
	}
	if held[true] < 0.975 || held[false] > 0.9 {
		t.Errorf("by wariness, the upper end holds with probability %v", held)
	}
}
