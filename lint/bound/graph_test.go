package bound

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

// randomGraph ends, one time in three, before its last dense layer, so that any operator can give the outputs.
func randomGraph(rng *rand.Rand) *models.Network {
	for {
		net := testnet.Graph(rng)
		if rng.IntN(3) == 0 {
			net.Nodes = net.Nodes[:len(net.Nodes)-1]
			net.Node(len(net.Nodes)).Activation = models.NewActivation(models.Identity)
		}
		if net.Validate() == nil {
			return net
		}
	}
}

func randomFaults(rng *rand.Rand, net *models.Network) (fault.Behaviour, fault.Count) {
	b, count := testnet.Faults(rng, net, 2)
	if !b.Model.OnConnections() {
		b.Unit = []fault.Unit{fault.NeuronUnit, fault.ChannelUnit}[rng.IntN(2)]
	}
	return b, count
}

func TestBruteForceNeverBeatsTheBoundOnAGraph(t *testing.T) {
	finite, reached := 0, 0
	for seed := range uint64(1000) {
		rng := testnet.Rand(seed)
		net := randomGraph(rng)
		box := testnet.Box(rng, net.Inputs())
		b, count := randomFaults(rng, net)
		s, shares := Of(net, b, box), Shares(net)
		sites := make([]int, s.FailingLayers())
		for l := range sites {
			sites[l] = s.Sites(l + 1)
		}
		if !slices.Equal(sites, b.Sites(net)) || s.Depth() != net.Depth() {
			t.Fatalf("seed %d: the sites are %v, want %v", seed, sites, b.Sites(net))
		}
		got, truth := s.Bound(count), 0.0
		if math.IsInf(got, 1) {
			continue
		}
		input := box.Sample(rng)
		healthy := net.Eval(input)
		testnet.EachSet(net, box, b, count, 2, func(set fault.Set) {
			for k, output := range set.Eval(net, input) {
				change := math.Abs(output - healthy[k])
				if testnet.Beats(change, got*shares[k]) {
					t.Fatalf("seed %d: %s moves output %d by %v, over %v of T = %v", seed, set, k, change, shares[k], got)
				}
				truth = max(truth, change)
			}
		})
		finite++
		if truth > 0.5*got {
			reached++
		}
	}
	if finite < 600 || reached < 40 {
		t.Errorf("%d bounds are finite and %d near the truth, so a weak bound would pass", finite, reached)
	}
}

func TestTheGraphsRulesByHand(t *testing.T) {
	one, row := [2]int{1, 1}, [2]int{1, 4}
	window := op.Window{Map: row, Kernel: [2]int{1, 2}, Stride: one, Dilation: one, After: [2]int{0, 1}}
	conv := func(kind models.Kind, channels int, weight float64) models.Node {
		c := &op.Conv{Window: window, Channels: channels, Filters: 2, Groups: 1, Bias: op.Zeros(2)}
		c.Weights.Values = slices.Repeat([]float64{weight}, 4*channels)
		return models.Node{Op: c, Plane: 4, Activation: models.NewActivation(kind)}
	}
	plain := func(o models.Op, from ...int) models.Node {
		return models.Node{Op: o, From: from, Activation: models.NewActivation(models.Identity)}
	}
	first, second := conv(models.Sigmoid, 1, 1), conv(models.Tanh, 2, 3)
	out := dense(models.Identity, slices.Repeat([]float64{0.5}, 8), []float64{0})
	wide := dense(models.Identity, slices.Repeat([]float64{0.5}, 16), []float64{0, 0})
	for name, c := range map[string]struct {
		nodes []models.Node
		want  float64 // for a crashed neuron of layer 1
	}{
		"a sender reaches 2 places of 2 filters": {[]models.Node{first, second, out}, 3 * 4 * 0.5},
		"a value lies in 2 windows":              {[]models.Node{first, plain(&op.MaxPool{Window: window, Channels: 2}), out}, 2 * 0.5},
		"branches add":                           {[]models.Node{first, second, plain(&op.Add{Width: 8, Signs: []float64{1, -1}}, 1, 2), out}, (1 + 3*4) * 0.5},
		"a slice of the outputs adds nothing":    {[]models.Node{first, wide, plain(&op.Select{In: 2, From: []int{1}})}, 0.5},
		"LayerNorm passes no bound":              {[]models.Node{first, plain(&op.LayerNorm{Width: 8, Weight: op.Ones(8), Bias: op.Zeros(8), Eps: 1}), out}, math.Inf(1)},
	} {
		net := joined(c.nodes...)
		count := fault.InLayer(net.Depth(), 1, 1)
		neuron, channel := Of(net, fault.Behaviour{}, nil).Bound(count), Of(net, fault.Behaviour{Unit: fault.ChannelUnit}, nil).Bound(count)
		if neuron != c.want || channel != 4*c.want {
			t.Errorf("%s: T is %v for a neuron and %v for a channel of 4, want %v for each neuron", name, neuron, channel, c.want)
		}
	}
}

func TestTotalsGradientsAndAdviceOnGraphs(t *testing.T) {
	branched := 0
	for seed := range uint64(400) {
		rng := testnet.Rand(seed)
		net := randomGraph(rng)
		b, _ := randomFaults(rng, net)
		s, count := Of(net, b, testnet.Box(rng, net.Inputs())), fault.Count{1 + rng.IntN(3)}
		whole, g := s.Bound(count), s.Gradient(count)
		if math.IsInf(whole, 1) {
			continue
		}
		if s.order != nil {
			branched++
		}
		// A total among branches gives up the sharp form, and is exact otherwise.
		if worst := worstOfSplits(s, nil, count[0]); whole < worst*(1-1e-12) || s.order == nil && whole > worst*(1+1e-12) {
			t.Fatalf("seed %d: T = %v for the total, but %v for its worst split", seed, whole, worst)
		}
		for l := range s.Layers {
			const h = 1e-8
			moved := s.clone()
			moved.Layers[l].WeightMax += h
			// Where splits tie, T has a corner, and the slope lies between those of its sides.
			above := (moved.Bound(count) - whole) / h
			moved.Layers[l].WeightMax -= 2 * h
			if below, slack := (whole-moved.Bound(count))/h, 1e-4*(1+whole); g.WeightMax[l] > above+slack || g.WeightMax[l] < below-slack {
				t.Fatalf("seed %d, layer %d: gradient %v, finite differences %v and %v", seed, l+1, g.WeightMax[l], below, above)
			}
		}
		advice := s.Advise(count, whole/2)
		for l, got := range advice.LayerK {
			if want := bisectK(s, l, count, whole/2); (got == nil) != (want == nil) || got != nil && math.Abs(*got / *want - 1) > 1e-9 {
				t.Fatalf("seed %d, layer %d: the K differs from that of bisection", seed, l+1)
			}
		}
	}
	if branched < 50 {
		t.Errorf("only %d graphs had branches", branched)
	}
}

func worstOfSplits(s Shape, split fault.Count, left int) (worst float64) {
	if len(split) == s.FailingLayers() {
		return s.Bound(split)
	}
	for f := 0; f <= left; f++ {
		worst = max(worst, worstOfSplits(s, append(split, f), left-f))
	}
	return worst
}

func TestAScaledChainStaysPlain(t *testing.T) {
	scaler := models.Node{Op: &op.Scale{Repeat: op.Repeat{Width: 1}, Arithmetic: op.Minus, By: op.Ones(1)}, Activation: models.NewActivation(models.Identity)}
	net := joined(scaler, dense(models.ReLU, []float64{2, 1}, []float64{0, 0}), dense(models.Identity, []float64{3, 1}, []float64{0}))
	// The input 4 reaches the first connections as 3.
	s := Of(net, fault.Behaviour{Model: fault.SynapseCrash}, models.Box{{Lo: 1, Hi: 4}})
	if got := s.Bound(fault.Count{1, 0}); !s.Plain() || math.Abs(got-3*2*3) > 1e-9 {
		t.Errorf("T = %v for %+v", got, s)
	}
}
