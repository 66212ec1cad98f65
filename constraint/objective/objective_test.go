package objective

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"ftnet/internal/torch"
	"ftnet/lint/bound"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

// trial is a small random network with rows and faults, loaded in float64 on rescaled data.
type trial struct {
	plain  *models.Network
	rows   models.Matrix
	faults Faults
	net    *Network
	batch  Batch
}

func randomScaling(rng *rand.Rand, columns int, even bool) (s Scaling) {
	for j := range columns {
		s.Shift, s.Scale = append(s.Shift, rng.NormFloat64()), append(s.Scale, 0.5+2*rng.Float64())
		if even {
			s.Scale[j] = s.Scale[0]
		}
	}
	return s
}

func newTrial(s *torch.Scope, rng *rand.Rand, plain *models.Network, classifier bool) trial {
	box := testnet.Box(rng, plain.Inputs())
	c := trial{plain: plain, rows: testnet.Rows(rng, box, 3), faults: Faults{Box: box, Hypothesis: fault.Hypothesis{Rate: 0.2}, WholeBox: rng.IntN(2) == 0}}
	c.faults.Behaviour, c.faults.Count = testnet.Faults(rng, plain, 2)
	inputs, outputs := randomScaling(rng, plain.Inputs(), IsRadial(plain.Node(1))), Scaling{}
	if !NodesAreLayers(plain) {
		inputs = Scaling{}
	}
	if classifier {
		for range c.rows.Rows {
			c.batch.Labels = append(c.batch.Labels, rng.IntN(plain.Classes()))
		}
	} else {
		outputs = randomScaling(rng, plain.Outputs(), false)
		c.batch.Targets = s.Floats(testnet.Rows(rng, testnet.Box(rng, plain.Outputs()), 3).Values, 3, plain.Outputs())
	}
	scaled := make([]float64, len(c.rows.Values))
	for i, x := range c.rows.Values {
		scaled[i] = inputs.Apply(i%c.rows.Cols, x)
	}
	c.batch.Inputs = s.Floats(scaled, c.rows.Rows, c.rows.Cols)
	c.net = Load(s, Rescaled(plain, inputs, outputs), inputs, outputs)
	return c
}

// eachTrial runs a check on every trial whose worst case is finite.
func eachTrial(t *testing.T, seeds uint64, network func(*rand.Rand) *models.Network, check func(seed uint64, c trial)) {
	t.Helper()
	for seed := range seeds {
		err := torch.Run(func(s *torch.Scope) error {
			s.Kind = torch.Float64
			s.Tune()
			rng := testnet.Rand(seed)
			if c := newTrial(s, rng, network(rng), seed%2 == 0); c.faults.Validate(c.plain, Mix{Certified: 1}, NodesAreLayers(c.plain)) == nil {
				check(seed, c)
			}
			return nil
		})
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func shallow(rng *rand.Rand) *models.Network {
	all := testnet.Activations()
	return testnet.MLP(rng, all[rng.IntN(len(all))], 2, 2+rng.IntN(4), 1+rng.IntN(3))
}

// sometimesWithHead ends a third of the networks in an activation and a scaling.
func sometimesWithHead(rng *rand.Rand) *models.Network {
	net := testnet.Small(rng)
	if rng.IntN(3) == 0 {
		scaling := randomScaling(rng, net.Outputs(), false)
		scaling.Scale[0] *= -1
		kind := []models.Kind{models.Tanh, models.Sigmoid, models.GELU}[rng.IntN(3)]
		net.Head = models.Head{Activation: models.NewActivation(kind), Scale: scaling.Scale, Shift: scaling.Shift}
	}
	return net
}

// worstCases pairs each figure that the certified loss rests on with its value by brute force:
// every rival's lead, or every output's deviation.
func (c trial) worstCases() (bounds, truths []float64) {
	pass := c.net.On(c.batch)
	var got []float64
	width := c.plain.Outputs()
	if c.batch.Labels != nil {
		got, width = pass.WorstScores(c.faults, 1).Float64s(), c.plain.Classes()
	} else {
		got = pass.Deviations(c.faults, 1).Float64s()
	}
	for row := range c.rows.Rows {
		healthy := c.plain.Eval(c.rows.Row(row))
		c.plain.Head.Apply(healthy)
		worsts := slices.Repeat([]float64{math.Inf(-1)}, width)
		visit := func(outputs []float64) {
			if c.batch.Labels == nil {
				c.plain.Head.Apply(outputs)
			} else if len(outputs) == 1 {
				outputs = []float64{0, outputs[0]}
			}
			for k := range worsts {
				if c.batch.Labels == nil {
					worsts[k] = max(worsts[k], math.Abs(outputs[k]-healthy[k]))
				} else {
					worsts[k] = max(worsts[k], outputs[k]-outputs[c.batch.Labels[row]])
				}
			}
		}
		if c.faults.Model.Paper() {
			testnet.EachSet(c.plain, c.faults.Box, c.faults.Behaviour, c.faults.Count, 3, func(set fault.Set) { visit(set.Eval(c.plain, c.rows.Row(row))) })
		} else {
			c.eachOutcome(c.rows.Row(row), visit)
		}
		for k, worst := range worsts {
			_, scale := c.net.Outputs.Column(k)
			figure := got[(row*width+k)%len(got)] * scale
			if c.batch.Labels != nil {
				figure -= got[row*width+c.batch.Labels[row]]
			}
			bounds, truths = append(bounds, figure), append(truths, worst)
		}
	}
	return bounds, truths
}

// choiceSlack covers effects that differ too little for float32 to order them.
const choiceSlack = 1e-5

func TestBruteForceNeverBeatsTheWorstCase(t *testing.T) {
	eachTrial(t, 1000, sometimesWithHead, func(seed uint64, c trial) {
		bounds, truths := c.worstCases()
		for i, truth := range truths {
			if !(truth <= bounds[i]+choiceSlack) {
				t.Errorf("seed %d, %+v: faults reach %v, over the bound %v", seed, c.faults, truth, bounds[i])
			}
		}
	})
}

func TestWorstCaseIsExactForOneHiddenLayerByRow(t *testing.T) {
	eachTrial(t, 200, shallow, func(seed uint64, c trial) {
		c.faults.WholeBox = false
		if c.faults.Model.OnConnections() {
			return
		}
		bounds, truths := c.worstCases()
		for i, truth := range truths {
			if math.Abs(truth-bounds[i]) > choiceSlack {
				t.Errorf("seed %d, %+v: the bound is %v, and the truth %v", seed, c.faults, bounds[i], truth)
			}
		}
	})
}

func TestOutputsAndExportMatchThePlainNetwork(t *testing.T) {
	eachTrial(t, 200, testnet.Small, func(seed uint64, c trial) {
		got, exported := c.net.On(Batch{Inputs: c.batch.Inputs}).Healthy().Float64s(), c.net.Export()
		for k, want := range c.plain.Eval(c.rows.Row(0)) {
			if math.Abs(got[k]-c.net.Outputs.Apply(k, want)) > 1e-7 || math.Abs(exported.Eval(c.rows.Row(0))[k]-want) > 1e-9 {
				t.Errorf("seed %d: output %d is not %v", seed, k, want)
			}
		}
	})
}

func TestBoundIsThatOfTheLinter(t *testing.T) {
	eachTrial(t, 300, testnet.Small, func(seed uint64, c trial) {
		want := bound.Of(c.plain, c.faults.Behaviour, c.faults.Box).Bound(c.faults.Count)
		got, penalty := slices.Max(c.net.Bounds(c.faults)), c.net.Penalty(c.faults, nil).Item()
		if math.Abs(got-want) > 1e-9*(1+want) || penalty < want*(1-1e-9) || penalty > 2*want+1e-9 {
			t.Errorf("seed %d: T is %v and the penalty %v, want %v and a little more", seed, got, penalty, want)
		}
	})
}

func TestEachOutputHasTheBoundOfItsOwnWeights(t *testing.T) {
	eachTrial(t, 200, sometimesWithHead, func(seed uint64, c trial) {
		for k, got := range c.net.Bounds(c.faults) {
			alone, last := op.Clone(c.plain.Headless()), len(c.plain.Nodes)
			clear(testnet.Dense(alone, last).Weights.Values)
			copy(testnet.Dense(alone, last).Into(k), testnet.Dense(c.plain, last).Into(k))
			want := bound.Of(alone, c.faults.Behaviour, c.faults.Box).Bound(c.faults.Count)
			if head := c.plain.Head; !head.None() {
				want *= head.Activation.K() * math.Abs(head.Scale[k])
			}
			if math.Abs(got-want) > 1e-9*(1+want) {
				t.Errorf("seed %d: output %d has T = %v, want %v", seed, k, got, want)
			}
		}
	})
}

func TestMultiNodeIsTheExpectedError(t *testing.T) {
	network := func(rng *rand.Rand) *models.Network {
		if rng.IntN(2) == 0 {
			return testnet.RBF(rng, 2, 4, 2)
		}
		return testnet.MLP(rng, models.NewActivation(models.Tanh), 2, 3, 3, 2)
	}
	eachTrial(t, 12, network, func(seed uint64, c trial) {
		if c.batch.Labels != nil {
			return
		}
		p, neurons, want := c.faults.Rate, c.plain.Neurons(), 0.0
		targets := c.batch.Targets.Float64s()
		testnet.EachSet(c.plain, nil, fault.Behaviour{}, fault.Count{neurons}, 1, func(set fault.Set) {
			chance := math.Pow(p, float64(len(set))) * math.Pow(1-p, float64(neurons-len(set)))
			for i, target := range targets {
				miss := c.net.Outputs.Apply(i%2, set.Eval(c.plain, c.rows.Row(i/2))[i%2]) - target
				want += chance * miss * miss / float64(len(targets))
			}
		})
		draws, tolerance := 1, 1e-9
		if c.plain.Depth() > 1 {
			draws, tolerance = 2000, 0.02
		}
		got, rng := 0.0, testnet.Rand(seed)
		for range draws {
			got += c.net.On(c.batch).Loss(c.faults, Mix{MultiNode: 1}, rng).Item() / float64(draws)
		}
		if math.Abs(got-want) > tolerance*want {
			t.Errorf("seed %d: the objective is %v, and the expected error %v", seed, got, want)
		}
	})
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	mixed := func(m Mix) func(trial) torch.Tensor {
		return func(c trial) torch.Tensor { return c.net.On(c.batch).Loss(c.faults, m, testnet.Rand(1)) }
	}
	for name, loss := range map[string]func(trial) torch.Tensor{
		"dropout":    mixed(Mix{Dropout: 0.3}),
		"multi-node": mixed(Mix{MultiNode: 0.6}),
		"certified":  mixed(Mix{Certified: 0.7, Strength: 0.8}),
		"uniform":    mixed(Mix{Certified: 1, Strength: 1, Epsilon: models.PerOutput{0.1, 3}}),
		"budget":     mixed(Mix{Certified: 1, Strength: 1, Budget: models.PerOutput{0.1, 3}}),
		"theorem":    func(c trial) torch.Tensor { return c.net.Penalty(c.faults, models.PerOutput{1, 5}) },
	} {
		check := func(seed uint64, c trial) {
			var tensors []torch.Tensor
			for _, layer := range c.net.Layers {
				tensors = append(tensors, layer.Weight, layer.Bias)
			}
			value, rng := loss(c), testnet.Rand(seed)
			for i, gradient := range value.Gradients(tensors) {
				want, got := slopes(tensors[i], gradient, rng, func() float64 { return loss(c).Item() })
				if !(math.Abs(got-want) <= 1e-5*(1+math.Abs(value.Item()))) {
					t.Errorf("%s, seed %d, tensor %d: gradient %v, finite difference %v", name, seed, i, got, want)
				}
			}
		}
		eachTrial(t, 200, sometimesWithHead, check)
		eachHardwareTrial(t, 50, sometimesWithHead, func(seed uint64, c trial) {
			c.faults.Bits.Numbered &^= 1         // the lowest bit of a float32 changes within a finite difference
			for _, layer := range c.net.Layers { // two weights with the largest code would be a kink
				s := layer.Weight.Scope()
				layer.Weight.Set(layer.Weight.Mul(s.Filled(func(v []float32) { FillEvenly(v, 1, 1e-3, testnet.Rand(seed)) }, layer.Weight.Shape()...)))
			}
			if name != "theorem" || c.faults.Validate(c.plain, Mix{}, true) == nil {
				check(seed, c)
			}
		})
	}
}

// slopes gives the slope along a random direction, by finite differences and by the gradient.
func slopes(of, gradient torch.Tensor, rng *rand.Rand, loss func() float64) (measured, claimed float64) {
	const h = 1e-7
	s, direction := of.Scope(), gradient.Float64s()
	for i, g := range direction {
		direction[i] = rng.NormFloat64()
		claimed += g * direction[i]
	}
	original := s.Floats(of.Float64s(), of.Shape()...)
	for _, side := range []float64{-1, 1} {
		of.Set(original.Add(s.Floats(direction, of.Shape()...).Times(side * h)))
		measured += side * loss() / (2 * h)
	}
	of.Set(original)
	return measured, claimed
}

func TestProjectLimitsWeightsInTheDataUnitsWithoutTheGain(t *testing.T) {
	const limit, gain = 0.05, 3
	network := func(rng *rand.Rand) *models.Network {
		net := testnet.MLP(rng, models.NewActivation(models.Sigmoid), 2, 8, 8, 2)
		net.Node(1).Gain = gain
		return op.Chain(net.Nodes...)
	}
	eachTrial(t, 10, network, func(seed uint64, c trial) {
		c.net.Project([]float64{limit, 0, limit})
		before := bound.Of(c.plain, fault.Behaviour{}, nil).Layers[1].WeightMax
		for l, layer := range bound.Of(c.net.Export(), fault.Behaviour{}, nil).Layers {
			if want := []float64{limit, before, limit}[l]; math.Abs(layer.WeightMax-want) > 1e-7 {
				t.Errorf("seed %d, layer %d: the largest weight is %v, want %v", seed, l+1, layer.WeightMax, want)
			}
		}
	})
}
