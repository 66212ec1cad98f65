package objective

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"ftnet/internal/torch"
	"ftnet/lint/bound"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/fold"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

// denseGraph is a random trainable network that is no chain. Some have a head, lack a bias, or end in a skip.
func denseGraph(rng *rand.Rand) *models.Network {
	net := testnet.Graph(rng)
	for op.Trainable(net) != nil || NodesAreLayers(net) {
		net = testnet.Graph(rng)
	}
	learnt, identity := Learnt(net), models.NewActivation(models.Identity)
	switch last := len(net.Nodes); rng.IntN(5) {
	case 0:
		net.Head = models.Head{Activation: models.NewActivation(models.Tanh), Scale: randomScaling(rng, net.Outputs(), false).Scale}
	case 1:
		layer := testnet.Dense(net, learnt[rng.IntN(len(learnt))])
		layer.Bias = models.Parameter{Values: make([]float64, layer.Out), Absent: true}
	case 2:
		picked := &op.Select{In: net.Outputs() + net.Width(learnt[0])}
		picked.From = []int{0, rng.IntN(picked.In), picked.In - 1}
		net.Nodes = append(net.Nodes, models.Node{Op: picked, From: []int{last, learnt[0]}, Activation: identity})
	}
	return net
}

func TestAGraphIsLoadedAndExportedAsTheSameFunction(t *testing.T) {
	eachTrial(t, 300, denseGraph, func(seed uint64, c trial) {
		got, exported := c.net.returned(c.net.On(Batch{Inputs: c.batch.Inputs}).Healthy()).Float64s(), c.net.Export()
		wanted, again := c.plain.Eval(c.rows.Row(0)), exported.Eval(c.rows.Row(0))
		c.plain.Head.Apply(wanted)
		exported.Head.Apply(again)
		for k, want := range wanted {
			if !(math.Abs(got[k]-c.net.Outputs.Apply(k, want)) <= 1e-7 && math.Abs(again[k]-want) <= 1e-9) {
				t.Errorf("seed %d: output %d is not %v", seed, k, want)
			}
		}
	})
}

func TestBruteForceNeverBeatsTheWorstCaseOfAGraph(t *testing.T) {
	trials, exact := 0, 0
	eachTrial(t, 600, denseGraph, func(seed uint64, c trial) {
		bounds, truths := c.worstCases()
		for i, truth := range truths {
			if !(truth <= bounds[i]+choiceSlack) || math.IsInf(bounds[i], 0) {
				t.Errorf("seed %d, %+v: faults reach %v, and the bound is %v", seed, c.faults, truth, bounds[i])
			}
		}
		trials++
		if slices.Max(bounds) <= slices.Max(truths)+choiceSlack {
			exact++
		}
	})
	if exact < trials/10 || trials < 300 {
		t.Errorf("%d of %d bounds are exact", exact, trials)
	}
}

func TestBruteForceNeverBeatsTheWorstCaseOfHardwareInAGraph(t *testing.T) {
	// The losses leave out faults in a normalisation's own numbers.
	unnormalised := func(rng *rand.Rand) *models.Network {
		for {
			net := denseGraph(rng)
			if !slices.ContainsFunc(fault.NewAtlas(net).Tensors(), func(t *fault.Tensor) bool { return net.Node(t.Node).Op.Role() != models.Weighs }) {
				return net
			}
		}
	}
	eachHardwareTrial(t, 300, unnormalised, func(seed uint64, c trial) {
		bounds, truths := c.worstCases()
		for i, truth := range truths {
			if !(truth <= bounds[i]+choiceSlack*(1+math.Abs(truth))) {
				t.Errorf("seed %d, %+v: faults reach %v, over the bound %v", seed, c.faults, truth, bounds[i])
			}
		}
	})
}

func TestGradientsOfAGraphMatchFiniteDifferences(t *testing.T) {
	for _, mix := range []Mix{{Dropout: 0.3}, {MultiNode: 0.6}, {Certified: 0.7, Strength: 0.8}} {
		eachTrial(t, 60, denseGraph, func(seed uint64, c trial) {
			var tensors []torch.Tensor
			for _, layer := range c.net.Layers[:len(Learnt(c.plain))] {
				tensors = append(tensors, layer.Weight, layer.Bias)
			}
			tensors = slices.DeleteFunc(tensors, func(t torch.Tensor) bool { return !t.Exists() })
			loss := func() torch.Tensor { return c.net.On(c.batch).Loss(c.faults, mix, testnet.Rand(1)) }
			value, rng := loss(), testnet.Rand(seed)
			for i, gradient := range value.Gradients(tensors) {
				want, got := slopes(tensors[i], gradient, rng, func() float64 { return loss().Item() })
				if !(math.Abs(got-want) <= 1e-5*(1+math.Abs(value.Item()))) {
					t.Errorf("%+v, seed %d, tensor %d: gradient %v, finite difference %v", mix, seed, i, got, want)
				}
			}
		})
	}
}

func TestMultiNodeIsTheExpectedErrorOfAGraph(t *testing.T) {
	eachTrial(t, 12, denseGraph, func(seed uint64, c trial) {
		p, neurons, outputs, want := c.faults.Rate, c.plain.Neurons(), c.plain.Outputs(), 0.0
		if c.batch.Labels != nil || neurons > 10 {
			return
		}
		targets := c.batch.Targets.Float64s()
		testnet.EachSet(c.plain, nil, fault.Behaviour{}, fault.Count{neurons}, 1, func(set fault.Set) {
			chance := math.Pow(p, float64(len(set))) * math.Pow(1-p, float64(neurons-len(set)))
			for i, target := range targets {
				returned := set.Eval(c.plain, c.rows.Row(i/outputs))
				c.plain.Head.Apply(returned)
				miss := c.net.Outputs.Apply(i%outputs, returned[i%outputs]) - target
				want += chance * miss * miss / float64(len(targets))
			}
		})
		const draws = 400
		got, rng, pass := 0.0, testnet.Rand(seed), c.net.On(c.batch)
		for range draws {
			got += pass.Loss(c.faults, Mix{MultiNode: 1}, rng).Item() / draws
		}
		if math.Abs(got-want) > 0.08*want {
			t.Errorf("seed %d: the objective is %v, and the expected error %v", seed, got, want)
		}
	})
}

func TestTheTheoremSeesScalingFoldedIn(t *testing.T) {
	checked := 0
	eachTrial(t, 600, denseGraph, func(seed uint64, c trial) {
		chain := fold.Network(c.plain, false)
		if !NodesAreLayers(chain) || c.faults.Model.OnConnections() || !c.plain.Head.None() || c.faults.Validate(c.plain, Mix{}, true) != nil {
			return
		}
		checked++
		got, want := slices.Max(c.net.Bounds(c.faults)), bound.Of(chain, c.faults.Behaviour, c.faults.Box).Bound(c.faults.Count)
		if math.Abs(got-want) > 1e-9*(1+want) {
			t.Errorf("seed %d: T is %v, want %v", seed, got, want)
		}
	})
	if checked < 10 {
		t.Errorf("only %d graphs fold to a chain", checked)
	}
}

func TestARefusalNamesTheNode(t *testing.T) {
	identity, one := models.NewActivation(models.Identity), [2]int{1, 1}
	mlp := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 2, 2, 1)
	between := func(o models.Op) *models.Network {
		return op.Chain(mlp.Nodes[0], models.Node{Name: "middle", Op: o, Activation: identity}, mlp.Nodes[1])
	}
	window := op.Window{Map: [2]int{1, 2}, Kernel: one, Stride: one, Dilation: one}
	for want, err := range map[string]error{
		"is a conv":        op.Trainable(between(&op.Conv{Window: window, Channels: 1, Filters: 1, Groups: 1, Weights: op.Ones(1), Bias: op.Zeros(1)})),
		"normalises parts": op.Trainable(between(&op.LayerNorm{Width: 2, Weight: op.Ones(1), Bias: op.Zeros(1), Eps: 1e-5})),
		"is not the first": op.Trainable(between(op.NewRadial([]float64{1, 2, 3, 4}, []float64{1, 1}))),
		"is no part":       Faults{}.validateGraph(between(&op.LayerNorm{Width: 2, Weight: op.Ones(2), Bias: op.Zeros(2), Eps: 1e-5}), true),
	} {
		if err == nil || !strings.Contains(err.Error(), `"middle" `+want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
