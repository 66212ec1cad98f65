package inject

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

// drawAll counts how often each set comes up, on a network with 3 and 4 hidden neurons.
func drawAll(t *testing.T, plan Plan) map[string]int {
	s := labelled(testnet.Rand(1), testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 2, 3, 4, 1), 3)
	d, seen := must(s.sampler(plan)).drawer(), map[string]int{}
	for trial := range d.Trials {
		var hits []string
		for _, h := range d.draw(nil, trial, 0) {
			hits = append(hits, d.faultOf(&h).String())
		}
		if len(slices.Compact(slices.Clone(hits))) != len(hits) {
			t.Fatalf("%v has a site twice", hits)
		}
		seen[fmt.Sprint(hits)]++
	}
	return seen
}

func TestExhaustiveTriesEverySetOnce(t *testing.T) {
	crashes := func(count ...int) fault.Hypothesis { return counted(fault.Crash, count...) }
	for want, plan := range map[int]Plan{
		1:      {Sources: []fault.Hypothesis{crashes(0)}},
		35:     {Sources: []fault.Hypothesis{crashes(3)}},
		7:      {Sources: []fault.Hypothesis{crashes(6)}},
		3 * 6:  {Sources: []fault.Hypothesis{crashes(1, 2)}},
		4:      {Sources: []fault.Hypothesis{crashes(3)}, Layers: []int{2}},
		7 * 22: {Sources: []fault.Hypothesis{crashes(1), counted(fault.SynapseCrash, 1)}},
		91:     {Sources: []fault.Hypothesis{{Behaviour: fault.Behaviour{Model: fault.BitFlip, Bits: must(fault.ParseBits("7,2"))}, Count: fault.Count{2}}}, Format: models.Float16},
	} {
		plan.Exhaustive = true
		seen := drawAll(t, plan)
		for set, times := range seen {
			if times != 1 {
				t.Errorf("%s came up %d times", set, times)
			}
		}
		if len(seen) != want {
			t.Errorf("%+v gave %d sets, want %d", plan, len(seen), want)
		}
	}
}

func TestSetsComeUpAsOftenAsTheyShould(t *testing.T) {
	const trials, rate = 40_000, 0.3
	inLayer := func(l int) fault.Hypothesis { return fault.Hypothesis{Rate: rate, Layers: []int{l}} }
	independent := func(faults int) float64 { return math.Pow(rate, float64(faults)) * math.Pow(1-rate, float64(7-faults)) }
	for _, c := range []struct {
		plan   Plan
		sets   int
		chance func(faults int) float64
	}{
		{Plan{Sources: []fault.Hypothesis{counted(fault.Crash, 4)}}, 35, func(int) float64 { return 1.0 / 35 }},
		{Plan{Sources: []fault.Hypothesis{counted(fault.SynapseCrash, 2)}}, 231, func(int) float64 { return 1.0 / 231 }},
		{Plan{Sources: []fault.Hypothesis{atRate(fault.Crash, rate)}}, 128, independent},
		{Plan{Sources: []fault.Hypothesis{atRate(fault.Crash, rate)}, NeverEmpty: true}, 127, func(n int) float64 { return independent(n) / (1 - independent(0)) }},
		{Plan{Sources: []fault.Hypothesis{inLayer(1), atRate(fault.Crash, 0), inLayer(2)}, NeverEmpty: true}, 127, func(n int) float64 { return independent(n) / (1 - independent(0)) }},
		{Plan{Sources: []fault.Hypothesis{atRate(fault.Crash, 1)}}, 1, func(int) float64 { return 1 }},
		{Plan{Sources: []fault.Hypothesis{atRate(fault.Crash, 0)}}, 1, func(int) float64 { return 1 }},
	} {
		c.plan.Trials = trials
		seen, chiSquared := drawAll(t, c.plan), 0.0
		for set, times := range seen {
			want := trials * c.chance(len(strings.Fields(strings.Trim(set, "[]"))))
			chiSquared += math.Pow(float64(times)-want, 2) / want
		}
		if n := float64(c.sets); len(seen) != c.sets || chiSquared > n+5*math.Sqrt(2*n) {
			t.Errorf("%+v: %d sets with χ² = %v, want %d", c.plan, len(seen), chiSquared, c.sets)
		}
	}
}

func TestNoiseAndByzantineValuesHaveTheirSpread(t *testing.T) {
	s := labelled(testnet.Rand(2), testnet.MLP(testnet.Rand(2), models.NewActivation(models.Sigmoid), 60, 3000, 1), 3)
	weight := func(h changes.Hit) float64 { return testnet.Dense(s.Network, int(h.Node)).Into(int(h.To))[h.From] }
	for _, c := range []struct {
		plan    Plan
		centred func(changes.Hit) float64
		want    float64
	}{
		{noisy(0.1, fault.Spread{Size: 0.2}), func(h changes.Hit) float64 { return h.Value - weight(h) }, 0.2},
		{noisy(0.1, fault.Spread{Size: 0.2, Relative: true}), func(h changes.Hit) float64 { return h.Value/weight(h) - 1 }, 0.2},
		{Plan{Sources: []fault.Hypothesis{{Behaviour: fault.Behaviour{Model: fault.Byzantine}, Rate: 1}}}, func(h changes.Hit) float64 { return h.Value - 0.5 }, 0.5 / math.Sqrt(3)},
		{Plan{Sources: []fault.Hypothesis{atRate(fault.WeightDrift, 1)}}, func(h changes.Hit) float64 { return h.Value/weight(h) - 1 }, 0.1 / math.Sqrt(3)},
		{Plan{Sources: []fault.Hypothesis{atRate(fault.SynapseByzantine, 0.1)}}, func(h changes.Hit) float64 { return h.Value }, 2 / math.Sqrt(3)},
	} {
		c.plan.Trials = 1
		hits, squares := must(s.sampler(c.plan)).drawer().draw(nil, 0, 0), 0.0
		for _, h := range hits {
			squares += c.centred(h) * c.centred(h)
		}
		within(t, fmt.Sprint("the spread of ", c.plan.Sources), math.Sqrt(squares/float64(len(hits))), c.want, 0.03*c.want)
	}
}

// The digest is that of ftlint 0.1.0, whose stored campaigns name their trials by seed and number.
func TestSeedsGiveTheFaultsThatTheyAlwaysHave(t *testing.T) {
	rng, digest := rand.New(rand.NewPCG(1, 2)), sha256.New()
	var nodes []models.Node
	for _, out := range []int{30, 30, 3} {
		var weights []float64
		for range 30 * out {
			weights = append(weights, float64(rng.IntN(512)-256)/256)
		}
		nodes = append(nodes, op.DenseNode(weights, make([]float64, out), models.NewActivation(models.ReLU)))
	}
	nodes[2].Activation = models.NewActivation(models.Identity)
	net := op.Chain(nodes...)
	for _, model := range byTarget {
		for i, source := range []fault.Hypothesis{{Rate: 0.01}, {Rate: 0.6}, {Rate: 1}, {Count: fault.Count{1}}, {Count: fault.Count{6}}, {Count: fault.Count{55}}} {
			source.Behaviour = atRate(model, 0).Behaviour
			plan := Plan{Sources: []fault.Hypothesis{source}, Trials: 3, Seed: 5, Format: fault.Formats()[i%3]}.with(3, fault.Spread{Size: 0.25})
			if !onNeurons(source) && i%2 == 0 {
				plan.Sources = append(plan.Sources, counted(fault.Byzantine, 2, 1))
			}
			d := must(newSampler(net, models.NewMatrix(1, 30), plan)).drawer()
			for trial := range plan.Trials {
				for _, h := range d.draw(nil, trial, 0) {
					fmt.Fprintln(digest, h.Node, h.To, h.From, h.Flips, h.Kind, float32(h.Value))
				}
			}
		}
	}
	if got := fmt.Sprintf("%.8x", digest.Sum(nil)); got != "8eed259b8dbb9def" {
		t.Errorf("the faults have the digest %s", got)
	}
}
