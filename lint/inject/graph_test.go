package inject

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"ftnet/internal/shard"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

// convolutional has maps and filters enough for the paths that small graphs do not take.
func convolutional(rng *rand.Rand) *models.Network {
	values := func(n int) models.Parameter {
		return models.Parameter{Values: testnet.Rows(rng, models.Box{{Lo: -0.5, Hi: 0.5}}, n).Values}
	}
	relu, one := models.NewActivation(models.ReLU), [2]int{1, 1}
	conv := func(channels, groups, stride, dilation int) models.Node {
		window := op.Window{Map: [2]int{5, 4}, Kernel: [2]int{3, 3}, Stride: [2]int{stride, 1}, Dilation: [2]int{1, dilation}, Before: [2]int{1, dilation}, After: [2]int{1, dilation}}
		c := &op.Conv{Window: window, Channels: channels, Filters: 8, Groups: groups, Weights: values(8 * 9 * channels / groups), Bias: values(8)}
		return models.Node{Op: c, Activation: relu, Plane: c.Places()[0] * c.Places()[1]}
	}
	pool := &op.MaxPool{Window: op.Window{Map: [2]int{3, 4}, Kernel: [2]int{2, 2}, Stride: [2]int{2, 2}, Dilation: one, Ceil: true}, Channels: 8}
	identity := models.NewActivation(models.Identity)
	return op.Chain(conv(2, 1, 1, 1), conv(8, 1<<rng.IntN(4), 2, 1+rng.IntN(2)),
		models.Node{Op: pool, Activation: identity, Plane: 4}, op.DenseNode(values(32*3).Values, values(3).Values, identity))
}

// radialBehind has a radial layer that reads a scaling or a dense layer.
func radialBehind(rng *rand.Rand) *models.Network {
	first := *testnet.MLP(rng, models.NewActivation(models.Tanh), 3, 3, 1).Node(1)
	if rng.IntN(2) == 0 {
		first = scaling(op.Times, 2, 0.5, -1)
	}
	return op.Chain(append([]models.Node{first}, testnet.RBF(rng, 3, 5, 2).Nodes...)...)
}

func scaling(arithmetic op.Arithmetic, by ...float64) models.Node {
	o := &op.Scale{Repeat: op.Repeat{Width: len(by)}, Arithmetic: arithmetic, By: models.Parameter{Values: by}}
	return models.Node{Op: o, Activation: models.NewActivation(models.Identity)}
}

func randomGraphCampaign(rng *rand.Rand, seed uint64) (*Subject, Plan) {
	net, plan := testnet.Graph(rng), randomPlan(rng, seed)
	switch rng.IntN(16) {
	case 0, 1:
		net, plan.Trials = convolutional(rng), 3
		for i := range plan.Sources {
			plan.Sources[i].Rate /= []float64{1, 30}[rng.IntN(2)]
		}
	case 2:
		net = radialBehind(rng)
	}
	if rng.IntN(2) == 0 && onNeurons(plan.Sources[0]) {
		plan.Sources[0].Unit = fault.ChannelUnit
	}
	for _, kind := range SiteKinds() {
		if plan.Aims(kind.Target()) && rng.IntN(3) == 0 {
			plan.Sites = append(plan.Sites, kind)
		}
	}
	return labelled(rng, net, []int{1, 3, 20, 40}[rng.IntN(4)]), plan
}

func TestCampaignsOnGraphsMatchAPlainEvaluation(t *testing.T) {
	for seed := range uint64(900) {
		s, plan := randomGraphCampaign(testnet.Rand(seed), seed)
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			checkAgainstSlow(t, s, runIn[float64](t, s, plan), 1e-6, 1e-9)
			if !plan.Has(fault.Flip) {
				s.Classifier, s.Labels = false, nil // float32 may round a close call the other way
				checkAgainstSlow(t, s, runIn[float32](t, s, plan), 5e-3, 1e-9)
			}
		})
	}
}

func TestAScalerInsideOrOutsideTheGraphGivesTheSameCampaign(t *testing.T) {
	for seed := range uint64(18) {
		rng := testnet.Rand(seed)
		bare := testnet.MLP(rng, models.NewActivation(models.ReLU), 3, 12, 8, 3)
		scaler := []models.Node{scaling(op.Minus, 1e6, -3, 0.01), scaling(op.Over, 500, 2, 1e-4)}
		inside := labelled(rng, op.Chain(append(scaler, bare.Nodes...)...), 40)
		for i := range inside.Rows.Values {
			inside.Rows.Values[i] = inside.Rows.Values[i]*[]float64{500, 2, 1e-4}[i%3] + []float64{1e6, -3, 0.01}[i%3]
		}
		outside := &Subject{Network: bare, Rows: batch.Values(inside.Network, 2, inside.Rows, nil), Classifier: true, Labels: inside.Labels, Targets: inside.Targets}
		plan, options := randomPlan(rng, seed), Options{}
		if seed >= 9 { // a shard of one that is large enough for float32
			plan.Trials, options.Shard = 1e9, shard.Shard{Index: 1, Count: 1e8}
		}
		if plan.Aims(fault.OnWeight) {
			plan.Sites = []SiteKind{Weights, Biases}
		}
		got, want := must(Run(t.Context(), inside, plan, options)).Result(0.9, 5), must(Run(t.Context(), outside, plan, options)).Result(0.9, 5)
		if !got.Unfolded || want.Unfolded || !HasConstants(inside.Network) || HasConstants(bare) {
			t.Errorf("seed %d: the scaler is not told of", seed)
		}
		got.Unfolded = false
		if !reflect.DeepEqual(got, want) {
			t.Errorf("seed %d, %+v:\n%+v\nwant\n%+v", seed, plan, got, want)
		}
	}
}

func TestSitesAreTheStoredValues(t *testing.T) {
	net := convolutional(testnet.Rand(1))
	first, second := net.Node(1).Op.(*op.Conv), net.Node(2).Op.(*op.Conv)
	first.Bias, net.Node(1).Activation = op.Zeros(8), models.NewActivation(models.Identity)
	ones := func() models.Parameter { return models.Parameter{Values: op.Ones(8).Values} }
	norm := models.Node{Op: &op.BatchNorm{Repeat: op.Repeat{Width: 160, Plane: 20}, Weight: ones(), Bias: ones(), Mean: ones(), Variance: ones()}, Activation: net.Node(2).Activation, Plane: 20}
	net = op.Chain(slices.Concat([]models.Node{scaling(op.Times, op.Ones(40).Values...), *net.Node(1), norm}, net.Nodes[1:], []models.Node{scaling(op.Plus, 1, 2, 3)})...)
	s := labelled(testnet.Rand(1), net, 2)
	channels := counted(fault.Crash, 1)
	channels.Unit = fault.ChannelUnit
	for _, c := range []struct {
		source fault.Hypothesis
		sites  []SiteKind
		want   map[int]int64 // by layer
	}{
		{counted(fault.Crash, 1), nil, map[int]int64{1: 160, 2: 96}},
		{channels, []SiteKind{Inputs, Neurons, Outputs}, map[int]int64{0: 40, 1: 8, 2: 8, 3: 3}},
		{counted(fault.SynapseCrash, 1), nil, map[int]int64{3: 96}},
		{counted(fault.WeightStuckAt, 1), nil, map[int]int64{1: 144, 2: int64(len(second.Weights.Values)), 3: 96}},
		{counted(fault.WeightStuckAt, 1), []SiteKind{Biases}, map[int]int64{1: 16, 2: 8, 3: 3}},
	} {
		result, got := must(Run(t.Context(), s, Plan{Sources: []fault.Hypothesis{c.source}, Sites: c.sites, Exhaustive: true}, Options{})).Result(0.9, 1000), map[int]int64{}
		for _, part := range result.Layers {
			got[part.Layer] = part.Sets
		}
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s in %v has the sites %v, want %v", c.source.Model, c.sites, got, c.want)
		}
		byChannel := c.source.Unit != "" || c.source.Model == fault.WeightStuckAt
		for _, part := range result.Critical {
			if maps := part.Layer == 1 || part.Layer == 2; part.Channel != (byChannel && maps) || part.Channel && part.Sets != c.want[part.Layer]/8 {
				t.Errorf("%s in %v ranks %+v", c.source.Model, c.sites, part)
			}
		}
	}
	_, err := Run(t.Context(), s, Plan{Sources: []fault.Hypothesis{counted(fault.SynapseCrash, 1)}, Layers: []int{1}, Trials: 1}, Options{})
	if err == nil || !strings.Contains(err.Error(), "fully connected") {
		t.Errorf("connections of a convolution: %v", err)
	}
}

func TestExpectedErrorsOnGraphsMatchEnumeration(t *testing.T) {
	exact, sampled := 0, 0
	for seed := range uint64(30) {
		rng := testnet.Rand(seed)
		net := testnet.Graph(rng)
		if seed%5 == 0 {
			layers := testnet.MLP(rng, models.NewActivation(models.Tanh), 2, 4, 2).Nodes
			net = op.Chain(scaling(op.Over, 2, 3), layers[0], layers[1], scaling(op.Times, 5, -1))
		}
		s := labelled(rng, net, 3)
		q := RandomFaults{Network: s.Network, Rows: s.Rows, Targets: s.Targets, Hypothesis: atRate(fault.Crash, 0.2), TrueRates: models.Point(0.2), Confidence: 0.99999, Rough: true}
		q.Unit = []fault.Unit{"", fault.ChannelUnit}[seed%2]
		if fault.Count(q.Sites(q.Network)).Total() > 8 {
			continue
		}
		answer, truth := must(ExpectedError(t.Context(), q)), enumerate(q, q.Rate)
		if answer.Exact != nil {
			exact++
			within(t, "the closed form", answer.Exact.MSE, truth, 1e-9)
		} else {
			sampled++
			within(t, "the nearest point of the interval", answer.Sampled.Interval.Clamp(truth), truth, 1e-9)
		}
	}
	if exact == 0 || sampled == 0 {
		t.Errorf("%d exact and %d sampled answers show too little", exact, sampled)
	}
}

func TestANetworkWithTooManyValuesIsRefused(t *testing.T) {
	const width = 2_000_000
	wide := op.DenseNode(make([]float64, width), make([]float64, width), models.NewActivation(models.ReLU))
	subject := &Subject{Network: op.Chain(wide, op.DenseNode(make([]float64, width), []float64{0}, models.NewActivation(models.Identity))), Rows: testnet.Row(1)}
	if _, err := subject.sampler(Plan{}); err == nil || !strings.Contains(err.Error(), "2000001 values") {
		t.Errorf("got %v", err)
	}
}
