package inject

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/shard"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// byTarget has the four models of neurons first.
var byTarget = []fault.Model{
	fault.Crash, fault.Byzantine, fault.StuckAt, fault.BitFlip,
	fault.SynapseCrash, fault.SynapseByzantine, fault.WeightStuckAt, fault.WeightNoise, fault.WeightBitFlip,
}

// atRate and counted give a Byzantine model a capacity of 2, and noise and drift a size of 0.1.
func atRate(model fault.Model, rate float64) fault.Hypothesis {
	h := fault.Hypothesis{Behaviour: fault.Behaviour{Model: model}, Rate: rate}
	switch model.Effect() {
	case fault.AnyValue:
		h.Capacity = 2
	case fault.Noise:
		h.Noise.Size = 0.1
	case fault.Drift:
		h.Drift = 0.1
	}
	return h
}

// with gives the plan's sources a stuck value and noise, where they take those.
func (p Plan) with(stuckAt float64, noise fault.Spread) Plan {
	for i := range p.Sources {
		if s := &p.Sources[i]; s.Model.Effect() == fault.Stuck {
			s.StuckAt = must(fault.ParseLevels(fmt.Sprint(stuckAt)))
		} else if s.Model.Effect() == fault.Noise {
			s.Noise = noise
		}
	}
	return p
}

func noisy(rate float64, noise fault.Spread) Plan {
	return Plan{Sources: []fault.Hypothesis{atRate(fault.WeightNoise, rate)}}.with(0, noise)
}

func onNeurons(source fault.Hypothesis) bool { return source.Model.Target() == fault.OnNeuron }

func counted(model fault.Model, n ...int) fault.Hypothesis {
	return fault.Hypothesis{Behaviour: atRate(model, 0).Behaviour, Count: n}
}

func lastDense(net *models.Network) *op.Dense { return testnet.Dense(net, len(net.Nodes)) }

// labelled makes a subject with random labels and targets, so that every figure is computed.
func labelled(rng *rand.Rand, net *models.Network, rows int) *Subject {
	s := &Subject{Network: net, Rows: testnet.Rows(rng, testnet.Box(rng, net.Inputs()), rows), Classifier: true}
	s.Targets = testnet.Rows(rng, testnet.Box(rng, net.Outputs()), rows)
	for range rows {
		s.Labels = append(s.Labels, rng.IntN(net.Classes()))
	}
	return s
}

// slowFigures are a campaign's figures, from replaying each trial in full.
type slowFigures struct{ squared, absolute, largest, sdc, accuracy, broken, mse float64 }

func slowly(s *Subject, plan Plan) (f slowFigures) {
	sound, all := 0.0, float64(plan.Trials)*float64(s.Rows.Rows)
	for trial := range plan.Trials {
		outputs := must(Replay(s.Network, s.Rows, plan, trial, 0, s.Rows.Rows))
		for row := range outputs.Rows {
			healthy, faulty, largest := s.Network.Eval(s.Rows.Row(row)), outputs.Row(row), 0.0
			for k := range faulty {
				largest = max(largest, math.Abs(faulty[k]-healthy[k]))
			}
			if !(largest < math.MaxFloat32) {
				f.broken += 1 / all
				continue
			}
			top, healthyTop := models.TopClass(faulty), models.TopClass(healthy)
			s.Network.Head.Apply(faulty)
			s.Network.Head.Apply(healthy)
			largest = floats.Distance(faulty, healthy, math.Inf(1))
			sound, f.largest = sound+float64(len(faulty)), max(f.largest, largest)
			for k, y := range faulty {
				f.squared += (y - healthy[k]) * (y - healthy[k])
				f.absolute += math.Abs(y - healthy[k])
				f.mse += math.Pow(y-s.Targets.Row(row)[k], 2)
			}
			f.sdc += float64(count(top != healthyTop)) / all
			f.accuracy += float64(count(s.Classifier && top == s.Labels[row])) / all
		}
	}
	f.squared, f.absolute, f.mse = f.squared/sound, f.absolute/sound, f.mse/sound
	return f
}

func checkAgainstSlow(t *testing.T, s *Subject, totals *Totals, tolerance, rateSlack float64) {
	t.Helper()
	got, want := totals.Result(0.95, 0), slowly(s, totals.Plan)
	check := func(name string, got, want, slack float64) {
		t.Helper()
		if !(math.Abs(got-want) <= slack) {
			t.Errorf("%s is %v, and replaying gives %v; plan %+v on %v", name, got, want, totals.Plan, s.Network.Widths())
		}
	}
	check("the rate of NaN", got.NonFiniteRate.Value, want.broken, rateSlack)
	if s.Classifier {
		check("the SDC rate", got.SDCRate.Value, want.sdc, rateSlack)
		check("the accuracy", got.Accuracy.Value, want.accuracy, rateSlack)
	}
	if got.MeanSquaredDeviation == nil {
		return
	}
	near := func(name string, got, want float64) {
		t.Helper()
		check(name, got, want, tolerance*(want+1e-2))
	}
	near("the mean squared deviation", got.MeanSquaredDeviation.Value, want.squared)
	near("the mean deviation", got.MeanDeviation.Value, want.absolute)
	near("the largest deviation", got.MaxDeviation, want.largest)
	if want.broken == 0 {
		near("the MSE", got.MSE.Value, want.mse)
	}
}

func runIn[T float32 | float64](t *testing.T, s *Subject, plan Plan) *Totals {
	drawn := must(s.sampler(plan))
	totals := must(must(newEngine(t.Context(), s, drawn, sizeOf[T]() == 4)).finish(t.Context(), Options{}))
	return must(totals, s.describe(drawn, totals))
}

func randomPlan(rng *rand.Rand, seed uint64) Plan {
	all := byTarget
	plan := Plan{
		Sources: []fault.Hypothesis{atRate(all[seed%9], 0.3*rng.Float64())}, Trials: 12, Seed: seed, PerRow: rng.IntN(4) == 0,
	}
	stuckAt, noise := rng.NormFloat64(), fault.Spread{Size: 0.3, Relative: rng.IntN(2) == 0}
	plan.Format = []models.Precision{models.Float32, models.Float16, models.BFloat16, models.AsFile}[rng.IntN(4)]
	if rng.IntN(3) == 0 && onNeurons(plan.Sources[0]) {
		plan.Sources = append(plan.Sources, atRate(all[4+rng.IntN(5)], 0.1))
	}
	for i := range plan.Sources {
		if source := &plan.Sources[i]; rng.IntN(3) == 0 {
			source.Count, source.Rate = fault.Count{1}, 0
		} else if source.Model.Effect() == fault.Flip {
			source.Rate /= 8
		}
	}
	return plan.with(stuckAt, noise)
}

func TestCampaignsMatchAPlainEvaluationOfTheSameSets(t *testing.T) {
	for seed := range uint64(540) {
		rng := testnet.Rand(seed)
		net, all := testnet.Small(rng), testnet.Activations()
		if seed%4 == 0 {
			net = testnet.MLP(rng, all[rng.IntN(len(all))], 3, 14, 9, 8, 1+rng.IntN(7))
		}
		s, plan := labelled(rng, net, []int{1, 5, 10, 20, 32, 70}[rng.IntN(6)]), randomPlan(rng, seed)
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			checkAgainstSlow(t, s, runIn[float64](t, s, plan), 1e-6, 1e-9)
			if !plan.Has(fault.Flip) { // rounding can move a value to another code, and so to another flip
				checkAgainstSlow(t, s, runIn[float32](t, s, plan), 2e-4, 2e-3)
			}
		})
	}
}

// The negative factor would reverse the classes, if they were decided after the head.
func TestDeviationsAndErrorsComeAfterTheHead(t *testing.T) {
	for seed := range uint64(108) {
		rng := testnet.Rand(seed)
		outputs := 1 + rng.IntN(3)
		net := testnet.MLP(rng, models.NewActivation(models.ReLU), 3, 9, outputs)
		net.Head = must(models.ParseHead([]string{"tanh", "sigmoid", "softmax", "log_softmax"}[seed%4]))
		if seed%8 < 2 {
			net.Head.Scale, net.Head.Shift = []float64{-2, 0.02, 30}[:outputs], []float64{5, 0, -1}[:outputs]
		}
		s, plan := labelled(rng, net, []int{1, 10, 70}[rng.IntN(3)]), randomPlan(rng, seed)
		if rng.IntN(2) == 0 {
			s.Classifier, s.Labels = false, nil
		}
		checkAgainstSlow(t, s, runIn[float64](t, s, plan), 1e-6, 1e-9)
		if !plan.Has(fault.Flip) {
			checkAgainstSlow(t, s, runIn[float32](t, s, plan), 2e-4, 2e-3)
		}
	}
}

// From a few faulty connections to all, with signals that are tame, huge or infinite.
func TestLayersThatAreRunAgainMatchAPlainEvaluation(t *testing.T) {
	rng := testnet.Rand(2)
	net := testnet.MLP(rng, models.NewActivation(models.ReLU), 20, 40, 30, 4)
	for _, s := range []*Subject{labelled(rng, net, 2), labelled(rng, net, 70), labelled(rng, testnet.RBF(rng, 3, 70, 2), 70)} {
		for _, model := range byTarget[4:] {
			for _, rate := range []float64{0.002, 0.03, 0.3, 1} {
				plan := Plan{Sources: []fault.Hypothesis{atRate(model, rate)}, Trials: 9, Format: models.BFloat16}
				plan.Sources[0].Bits.Numbered = 1 | 1<<14
				checkAgainstSlow(t, s, runIn[float64](t, s, plan), 1e-6, 1e-9)
				plan.Sources = append(plan.Sources, atRate(fault.BitFlip, 0.02))
				plan.Sources[1].Bits = plan.Sources[0].Bits
				checkAgainstSlow(t, s, runIn[float64](t, s, plan), 1e-6, 1e-9)
			}
		}
	}
}

func TestTheFastWaysMatchAPlainEvaluation(t *testing.T) {
	rng := testnet.Rand(1)
	crashes := []fault.Hypothesis{atRate(fault.Crash, 0.2)}
	sorted := labelled(rng, testnet.MLP(rng, models.NewActivation(models.ReLU), 2, 5, 4, 3), 70)
	checkAgainstSlow(t, sorted, runIn[float64](t, sorted, Plan{Sources: crashes, Trials: groupingTrials}), 1e-9, 1e-9)

	crowded := labelled(rng, testnet.MLP(rng, models.NewActivation(models.ReLU), 150, 150, 2), 3) // two sets at once
	for _, perRow := range []bool{false, true} {
		plan := Plan{Sources: []fault.Hypothesis{atRate(fault.WeightNoise, 1)}, Trials: 3, PerRow: perRow}
		checkAgainstSlow(t, crowded, runIn[float64](t, crowded, plan), 1e-9, 1e-9)
	}

	blocks := labelled(rng, testnet.RBF(rng, 2, 9, 1), bundleTiles*lanes+40)
	blocks.Classifier, blocks.Labels = false, nil
	checkAgainstSlow(t, blocks, runIn[float64](t, blocks, Plan{Sources: crashes, Trials: 20}), 1e-9, 0)
	checkAgainstSlow(t, blocks, runIn[float32](t, blocks, Plan{Sources: crashes, Trials: 20}), 1e-5, 0)
}

func TestBitFlipsInFloat32MatchAPlainEvaluation(t *testing.T) {
	for i, sources := range [][]fault.Hypothesis{
		{atRate(fault.BitFlip, 0.01)}, {atRate(fault.WeightBitFlip, 0.002)},
		{atRate(fault.BitFlip, 0.01), atRate(fault.SynapseCrash, 0.2)}, {atRate(fault.BitFlip, 0.01), atRate(fault.WeightBitFlip, 0.002)},
	} {
		for _, kind := range []models.Kind{models.ReLU, models.Sigmoid} {
			rng := testnet.Rand(uint64(i))
			s := labelled(rng, testnet.MLP(rng, models.NewActivation(kind), 3, 10, 10, 3), 40)
			totals := runIn[float32](t, s, Plan{Sources: sources, Format: models.Float32, Trials: 300})
			checkAgainstSlow(t, s, totals, 0.1, 1e-3) // whether a partial sum overflows depends on the order
			if kind == models.ReLU && totals.Result(0.95, 0).NonFinite == nil {
				t.Errorf("%v never gave NaN or Inf, so the case shows too little", sources)
			}
		}
	}
}

func TestReplayAgreesWithFaultSets(t *testing.T) {
	for seed := range uint64(100) {
		rng := testnet.Rand(seed)
		s := labelled(rng, testnet.Small(rng), 6)
		sources := []fault.Hypothesis{atRate(byTarget[rng.IntN(3)], 0.3), atRate(byTarget[4+rng.IntN(2)], 0.2)}
		result := must(Run(t.Context(), s, Plan{Sources: sources, Trials: 9, PerRow: seed%2 == 0}.with(2, fault.Spread{}), Options{})).Result(0.9, 0)
		for _, trial := range result.Worst {
			var set fault.Set
			for _, text := range trial.Faults {
				set = append(set, must(fault.ParseSet(text))...)
			}
			if got := set.Deviation(s.Network, s.Rows.Row(trial.Row)); !trial.Plain || set.Validate(s.Network) != nil || math.Abs(got-*trial.Deviation) > 1e-12 {
				t.Fatalf("seed %d: %+v replays as %v", seed, trial, got)
			}
		}
	}
}

// Each of these is large enough for float32 to be considered, and float32 would get it wrong.
func TestFloat32IsNotUsedWhereItWouldMislead(t *testing.T) {
	crash := Plan{Sources: []fault.Hypothesis{atRate(fault.Crash, 0.3)}}
	cases := map[string]struct {
		plan  Plan
		spoil func(*Subject)
	}{
		"one huge term": {crash, func(s *Subject) {
			testnet.Dense(s.Network, 1).Bias.Values[0] = 5
			testnet.Dense(s.Network, 2).Weights.Values[0] = 1e9
		}},
		"inputs with an offset": {noisy(1, fault.Spread{Size: 1e-9}), func(s *Subject) {
			for i := range s.Rows.Values {
				s.Rows.Values[i] += 1e7
			}
			s.Network.Node(1).Activation = models.NewActivation(models.Identity)
			second, first := testnet.Dense(s.Network, 2), s.Network.Run([]float64{1e7, 1e7}, nil)[1]
			for j := range second.Out {
				second.Bias.Values[j] -= second.Sum(j, first)
			}
		}},
		"tiny faults":  {noisy(1, fault.Spread{Size: 1e-8}), func(*Subject) {}},
		"tiny outputs": {crash, func(s *Subject) { scaleOutput(s.Network, 1e-50) }},
	}
	for name, c := range cases {
		rng := testnet.Rand(7)
		s := labelled(rng, testnet.MLP(rng, models.NewActivation(models.Tanh), 2, 6, 6, 2), 40)
		c.spoil(s)
		c.plan.Trials = 50
		single, double := runIn[float32](t, s, c.plan).Result(0.9, 0), runIn[float64](t, s, c.plan).Result(0.9, 0)
		if ratio := single.MeanDeviation.Value / double.MeanDeviation.Value; math.Abs(ratio-1) < 1e-3 {
			t.Errorf("%s: float32 is right after all", name)
		}
		if choosesFloat32(t, s, c.plan) {
			t.Errorf("%s: float32 was chosen", name)
		}
	}
}

// The inputs' offset passes through the network, so no sum is small beside its terms.
func TestFloat32IsNotUsedWhereOutputsShareAnOffset(t *testing.T) {
	for _, classifier := range []bool{false, true} {
		rng := testnet.Rand(9)
		s := labelled(rng, testnet.MLP(rng, models.NewActivation(models.Identity), 2, 6, 1), 40)
		for i := range s.Rows.Values {
			s.Rows.Values[i] += 1e7
		}
		offset := s.Network.Eval(s.Rows.Row(0))[0]
		s.Classifier = classifier
		if classifier {
			lastDense(s.Network).Bias.Values[0] -= offset
			s.Targets = models.Matrix{}
		}
		for i := range s.Targets.Values {
			s.Targets.Values[i] += offset
		}
		if choosesFloat32(t, s, Plan{Sources: []fault.Hypothesis{atRate(fault.Crash, 0.1)}}) {
			t.Errorf("float32 was chosen, with classifier = %v", classifier)
		}
	}
}

func scaleOutput(net *models.Network, factor float64) {
	for _, values := range [][]float64{lastDense(net).Weights.Values, lastDense(net).Bias.Values} {
		for i := range values {
			values[i] *= factor
		}
	}
}

// choosesFloat32 runs a small shard of a large campaign.
func choosesFloat32(t *testing.T, s *Subject, plan Plan) bool {
	plan.Trials = 1e9
	return must(Run(t.Context(), s, plan, Options{Shard: shard.Shard{Index: 1, Count: 1e8}})).Float32
}

func TestOrdinaryCampaignsUseFloat32(t *testing.T) {
	for _, model := range byTarget {
		rng := testnet.Rand(8)
		s := labelled(rng, testnet.MLP(rng, models.NewActivation(models.ReLU), 4, 30, 30, 3), 40)
		plan := Plan{Sources: []fault.Hypothesis{atRate(model, 0.01)}, Format: models.Float32}
		if !choosesFloat32(t, s, plan) {
			t.Errorf("%s is computed in float64", model)
		}
	}
}
