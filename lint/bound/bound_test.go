package bound

import (
	"math"
	"testing"

	"ftnet/internal/rounding"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func dense(kind models.Kind, weights, bias []float64) models.Node {
	return op.DenseNode(weights, bias, models.NewActivation(kind))
}

// joined is a chain, but for the nodes that name their sources.
func joined(nodes ...models.Node) *models.Network {
	net := op.Chain(nodes...)
	for i, node := range nodes {
		if node.From != nil {
			net.Nodes[i].From = node.From
		}
	}
	return net
}

func TestCounterexamplesToThePrintedTheorems(t *testing.T) {
	out := dense(models.Identity, []float64{1}, []float64{0})
	one := func(kind models.Kind, w, b float64) models.Node { return dense(kind, []float64{w}, []float64{b}) }
	for _, c := range []struct {
		name           string
		layers         []models.Node
		behaviour      fault.Behaviour
		count          fault.Count
		faults         string
		printed, truth float64
	}{
		{"a limited value is not a limited deviation", []models.Node{one(models.Sigmoid, 0, 0), out},
			fault.Behaviour{Model: fault.Byzantine, Capacity: 1}, fault.Count{1}, "1:0=-1", 1, 1.5},
		{"fewer faults can do more harm", []models.Node{one(models.Tanh, 5, 0), one(models.Tanh, 10, -5), out},
			fault.Behaviour{}, fault.Count{1, 1}, "1:0", 1, 2},
		{"connections are not neurons", []models.Node{
			dense(models.Sigmoid, []float64{10, 10}, []float64{-5, -5}), dense(models.Identity, []float64{1, 1}, []float64{0})},
			fault.Behaviour{Model: fault.SynapseCrash}, fault.Count{1, 2}, "1:0:0,2:0:0,2:0:1", -0.5, 1.99},
		{"ReLU leaves the unit range", []models.Node{one(models.ReLU, 2, 0), out},
			fault.Behaviour{}, fault.Count{1}, "1:0", 1, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			net := joined(c.layers...)
			set, _ := fault.ParseSet(c.faults)
			truth := set.Deviation(net, []float64{1})
			if math.Abs(truth-c.truth) > 0.005 || truth <= c.printed {
				t.Fatalf("the error is %v, want %v", truth, c.truth)
			}
			if got := Of(net, c.behaviour, models.Box{{Lo: 0, Hi: 1}}).Bound(c.count); got < truth {
				t.Errorf("T = %v is below the true error %v", got, truth)
			}
		})
	}
}

func TestBruteForceNeverBeatsTheBound(t *testing.T) {
	reached := 0
	for seed := range uint64(600) {
		rng := testnet.Rand(seed)
		net := testnet.Small(rng)
		box := testnet.Box(rng, net.Inputs())
		b, count := testnet.Faults(rng, net, 2)
		got, truth := Of(net, b, box).Bound(count), testnet.Worst(net, box, b, count, testnet.Grid(box, 3))
		if testnet.Beats(truth, got) {
			t.Fatalf("seed %d: %v faults %v reach %v, over T = %v", seed, b, count, truth, got)
		}
		if truth > 0.9*got {
			reached++
		}
	}
	if reached < 20 {
		t.Errorf("only %d cases came near T, so a weak bound would pass", reached)
	}
}

func randomShape(seed uint64) Shape {
	rng := testnet.Rand(seed)
	s := Shape{Connections: rng.IntN(2) == 0, Inputs: 2, InputReach: 1 + rng.Float64()}
	for range 2 + rng.IntN(3) {
		s.Layers = append(s.Layers, Layer{Neurons: 1 + rng.IntN(5), K: 0.2 + rng.Float64(), WeightMax: 0.1 + rng.Float64(), Reach: 0.5 + rng.Float64()})
	}
	s.Layers[s.Depth()].K = 1
	return s
}

func TestTotalIsTheWorstOfItsSplits(t *testing.T) {
	for seed := range uint64(200) {
		s := randomShape(seed)
		total := 1 + int(seed%5)
		worst := worstOfSplits(s, nil, total)
		if got := s.Bound(fault.Count{total}); math.Abs(got-worst) > rounding.Proof.Sum(1, worst) {
			t.Fatalf("seed %d: T = %v for the total, but %v for its worst split", seed, got, worst)
		}
	}
}

func TestGradientMatchesFiniteDifferences(t *testing.T) {
	const h = 1e-7
	for seed := range uint64(200) {
		s, count := randomShape(seed), fault.Count{1 + int(seed%4)}
		g := s.Gradient(count)
		for l := range s.Layers {
			for field, want := range map[*float64]float64{&s.Layers[l].WeightMax: g.WeightMax[l], &s.Layers[l].Reach: g.Reach[l]} {
				*field += h
				got := (s.Bound(count) - g.Bound) / h
				*field -= h
				if math.Abs(got-want) > 1e-5*(1+g.Bound) {
					t.Fatalf("seed %d, layer %d: gradient %v, finite difference %v", seed, l+1, want, got)
				}
			}
		}
	}
}

func TestExactBudgetIsMet(t *testing.T) {
	s := Shape{Layers: []Layer{{Neurons: 8, K: 1, WeightMax: 3, Reach: 1}, {Neurons: 1, K: 1, WeightMax: 0.25}}}
	for budget, want := range map[float64]int{-1: 0, 0.2: 0, 1: 4, math.Nextafter(1, 0): 3, 9: 8} {
		if got := s.Tolerated(1, budget); got != want {
			t.Errorf("budget %v tolerates %d, want %d", budget, got, want)
		}
	}
	advice := s.Advise(fault.Count{4}, 0.5)
	if advice.K != nil {
		t.Errorf("K does not matter in one hidden layer, and the advice is %+v", advice)
	}
}

func TestAdviceMeetsTheBudget(t *testing.T) {
	recommended := 0
	for seed := range uint64(300) {
		s, count := randomShape(seed), fault.Count{1 + int(seed%3)}
		budget := s.Bound(count) * (0.05 + float64(seed%7)/5)
		advice := s.Advise(count, budget)
		if k := advice.K; k != nil {
			recommended++
			if s.withK(*k, 0, s.Depth()).Bound(count) > budget || s.withK(*k*1.000001, 0, s.Depth()).Bound(count) <= budget {
				t.Fatalf("seed %d: %v is not the largest K that meets the budget", seed, *k)
			}
		}
	}
	if recommended < 50 {
		t.Errorf("only %d shapes got a K", recommended)
	}
}

func TestGainDoesNotChangeTheBound(t *testing.T) {
	net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Sigmoid), 2, 3, 3, 1)
	plain := Of(net, fault.Behaviour{}, nil)
	net.Nodes[1].Gain = 4
	tuned := Of(net, fault.Behaviour{}, nil)
	if tuned.Layers[1].K != 1 || tuned.Bound(fault.Count{2}) != plain.Bound(fault.Count{2}) {
		t.Errorf("with a gain of 4: %+v, without: %+v", tuned, plain)
	}
}

func TestUnboundedActivationNeedsABox(t *testing.T) {
	s := Of(testnet.MLP(testnet.Rand(1), models.NewActivation(models.ReLU), 2, 3, 3, 1), fault.Behaviour{}, nil)
	if !math.IsInf(s.Bound(fault.Count{1}), 1) || s.Bound(fault.Count{0}) != 0 || s.Advise(fault.Count{1}, 1).K != nil {
		t.Errorf("one fault gives %v and none gives %v", s.Bound(fault.Count{1}), s.Bound(fault.Count{0}))
	}
}
