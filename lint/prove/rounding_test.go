package prove

import (
	"math"
	"slices"
	"testing"

	"ftnet/lint/prove/internal/core"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

// worstChanges is the largest change of each output, by brute force on a machine.
func worstChanges(m testnet.Machine, q Question, count fault.Count, inputs models.Matrix) []float64 {
	worst := make([]float64, q.Network.Outputs())
	for i := range inputs.Rows {
		changes := m.Changes(q.Network, inputs.Row(i), q.FromExact)
		testnet.EachSet(q.Network, q.Box, q.Behaviour, count, 2, func(set fault.Set) {
			for k, change := range changes(set) {
				worst[k] = max(worst[k], change)
			}
		})
	}
	return worst
}

func TestFloat32ProofsCoverAnyOrderOfSummation(t *testing.T) {
	needed := 0
	for seed := range uint64(200) {
		q, inputs := randomQuestion(seed)
		if seed%3 == 0 {
			q.Count = fault.Count{0}
		}
		exact := decide(t, q, 5).Proved
		q.Precision, q.FromExact = models.Float32, seed%4 > 0
		proved := decide(t, q, 5).Proved
		testnet.Store(q.Network, models.Float32)
		worst := slices.Max(worstChanges(testnet.Machine(2*seed), q, q.Count, inputs))
		if worst > proved {
			t.Fatalf("seed %d: float32 reaches %v, over the proved %v", seed, worst, proved)
		}
		if q.Count.Total() == 0 && proved > 1e-2 {
			t.Errorf("seed %d: rounding alone is bounded by %v", seed, proved)
		}
		if worst > exact {
			needed++
		}
	}
	if needed < 50 {
		t.Errorf("float32 beat the exact bound in only %d cases, so this shows little", needed)
	}
}

// deployedCrashes asks about crashes at one row, where sets are listed.
func deployedCrashes(seed uint64) Question {
	rng := testnet.Rand(seed)
	q := Question{Network: testnet.Small(rng), Hypothesis: fault.Hypothesis{Count: fault.Count{rng.IntN(3)}}, Precision: models.AsFile, FromExact: rng.IntN(2) == 0}
	if seed%2 == 0 {
		testnet.Hush(rng, q.Network)
	}
	testnet.Deploy(rng, q.Network)
	q.Rows = testnet.Rows(rng, testnet.Box(rng, q.Network.Inputs()), 1)
	return q
}

func TestListedCrashesCoverTheFilesArithmetic(t *testing.T) {
	for seed := range uint64(1000) {
		q := deployedCrashes(seed)
		if seed%5 == 0 {
			q.Network.Head = testnet.Head(testnet.Rand(seed), q.Network.Outputs())
		}
		proved := decide(t, q, 2).Proved
		for m := range testnet.Machine(8) {
			if worst := slices.Max(worstChanges(m, q, q.Count, q.Rows)); testnet.Beats(worst, proved) {
				t.Fatalf("seed %d: machine %d reaches %v, over the proved %v", seed, m, worst, proved)
			}
		}
	}
}

// leastLead is the least lead of the first row's class, by brute force on a few machines.
func leastLead(q Question, machines testnet.Machine) float64 {
	least := math.Inf(1)
	testnet.EachSet(q.Network, q.Box, q.Behaviour, q.Count, 2, func(set fault.Set) {
		for m := range machines {
			least = min(least, testnet.Lead(m.Logits(q.Network, set, q.Rows.Row(0)), q.Labels[0], q.Rectified))
		}
	})
	return least
}

// raiseClass adds to the lead of class 1.
func raiseClass(net *models.Network, by float64) {
	k, output := min(1, net.Outputs()-1), testnet.Dense(net, len(net.Nodes))
	output.Bias.Values[k] += by
	if net.Node(len(net.Nodes)).File.Constants != nil && net.Node(len(net.Nodes)).File.Constants[k] > 0 {
		net.Node(len(net.Nodes)).File.Constants[k] += math.Abs(by)
	}
}

func TestARowThatOnlyJustBreaksIsNotCertified(t *testing.T) {
	byRounding := 0
	for seed := range uint64(1000) {
		q := deployedCrashes(seed)
		q.Labels, q.Rectified = []int{1}, seed%3 == 0 && q.Network.Outputs() > 1
		if seed%4 == 0 {
			q.Network, q.Precision = testnet.Unrounded(q.Network), models.Exact
		}
		for i := 0; i < 2 && models.Finite(leastLead(q, 6)); i++ {
			lead := leastLead(q, 6)
			raiseClass(q.Network, -lead-0.01*math.Abs(lead)*float64(i)-1e-9)
		}
		if leastLead(q, 6) > 0 {
			continue
		}
		switch decide(t, q, 2).Rows.Verdicts[0] {
		case Certified:
			t.Fatalf("seed %d: certified with the lead %v", seed, leastLead(q, 6))
		case Unknown:
			byRounding++
		}
	}
	if byRounding < 200 {
		t.Errorf("only %d rows were broken by rounding alone", byRounding)
	}
}

// By intervals, the rounding of these networks grows to far more than the lead that is left here.
func TestDeepNetworksKeepANarrowLeadInFloat32(t *testing.T) {
	for seed := range uint64(4) {
		rng := testnet.Rand(seed)
		net := testnet.MLP(rng, models.NewActivation(models.Sigmoid), 4, 24, 24, 24, 24, 24, 24, 24, 24, 2)
		testnet.Rescale(rng, net, 3)
		testnet.Store(net, models.Float32)
		q := Question{Network: net, Hypothesis: fault.Hypothesis{Count: fault.Count{1}}, Rows: testnet.Row(1, -1, 0.5, 0), Labels: []int{1}, Precision: models.AsFile}
		raiseClass(net, -leastLead(q, 2)-1e-6)
		if decide(t, q, 0).Rows.Certified > 0 {
			t.Errorf("seed %d: a row that breaks is certified", seed)
		}
		raiseClass(net, 0.01)
		if decide(t, q, 0).Rows.Certified == 0 {
			t.Errorf("seed %d: a lead of 0.01 is not certified", seed)
		}
	}
}

// Each network breaks in a way that one term of the target's allowances is there for.
func TestAwkwardFilesAreCovered(t *testing.T) {
	half, relu := models.Computation{Sums: models.Float16}, models.NewActivation(models.ReLU)
	dense := func(file models.Computation, a models.Activation, neurons ...[]float64) *models.Network {
		last := make([]float64, len(neurons)+1)
		last[len(neurons)-1] = 1
		return op.Chain(testnet.Computed(file, testnet.Neurons(a, neurons...)), testnet.Linear(last))
	}
	radial := func(sigma float64, centre ...float64) *models.Network {
		return op.Chain(testnet.Computed(half, testnet.Radial(sigma, centre...)), testnet.Linear([]float64{1, 0}))
	}
	headed := func(file models.Computation, head models.Head) *models.Network {
		net := op.Chain(testnet.Linear([]float64{1, 0}), testnet.Linear([]float64{1, 0}, []float64{0, 0}))
		net.Head, net.Node(len(net.Nodes)).File = head, file
		return net
	}
	swinging, halfActivation := models.Computation{Sums: models.Float16, Folded: 2, Swing: 1000}, models.Computation{Activation: models.Float16}
	naive, softplus := models.Computation{Activation: models.Float16, Steepest: 9}, models.NewActivation(models.Softplus)
	for name, c := range map[string]struct {
		net   *models.Network
		input []float64
	}{
		"an input underflows":         {dense(half, relu, []float64{3e4, 0}), []float64{5e-5}},
		"a weight underflows":         {dense(half, relu, []float64{5e-5, 0}), []float64{3e4}},
		"an input overflows":          {dense(half, relu, []float64{1e-3, 0}), []float64{1e5}},
		"a weight overflows":          {dense(half, relu, []float64{1e5, 0}), []float64{1e-3}},
		"a scaled sum overflows":      {dense(swinging, relu, []float64{0, 0}, []float64{10, 0}), []float64{10}},
		"scaled terms underflow":      {dense(swinging, relu, []float64{0.24, 0.06}), []float64{0.25}},
		"a cast follows a ReLU":       {dense(halfActivation, relu, []float64{1, 0}), []float64{0.1}},
		"ELU has a large alpha":       {dense(halfActivation, models.Activation{Kind: models.ELU, Alpha: 1000}, []float64{1, 0}), []float64{-1e-4}},
		"softplus has a small beta":   {dense(halfActivation, models.Activation{Kind: models.Softplus, Alpha: 1e-3}, []float64{1, 0}), []float64{-1}},
		"softplus switches to z":      {dense(models.Computation{Sums: models.Float64}, softplus, []float64{1, 0}), []float64{20.01}},
		"softplus overflows":          {dense(naive, softplus, []float64{1, 0}), []float64{12}},
		"a distance rounds below 0":   {radial(1, 10), []float64{10}},
		"squares underflow":           {radial(1e-3, 0.0077), []float64{-0.0077}},
		"squares overflow":            {radial(1e4, 300), []float64{300}},
		"a softmax rounds":            {headed(halfActivation, models.Head{Softmax: models.SoftmaxHead}), []float64{0.3}},
		"a log-softmax rounds":        {headed(halfActivation, models.Head{Softmax: models.LogSoftmaxHead}), []float64{1000.3}},
		"a log-softmax underflows":    {headed(naive, models.Head{Softmax: models.LogSoftmaxHead}), []float64{12}},
		"a head's shift rounds":       {headed(halfActivation, models.Head{Activation: relu, Shift: []float64{1000.3, 0}}), []float64{0.3}},
		"a head's constants cancel":   {headed(models.Computation{Activation: models.Float16, HeadConstants: []float64{2000, 0}}, models.Head{Activation: relu, Shift: []float64{0, 0}}), []float64{0.3}},
		"a head's rounding is scaled": {headed(halfActivation, models.Head{Activation: models.NewActivation(models.Tanh), Scale: []float64{-1000, 1}}), []float64{1e-3}},
	} {
		row := testnet.Row(c.input...)
		for _, q := range []Question{{Rows: row}, {Box: row.Extent()}} {
			q.Network, q.Count, q.Precision, q.FromExact = c.net, fault.Count{0}, models.AsFile, true
			proved, worst := decide(t, q, 2).Proved, 0.0
			for m := range testnet.Machine(16) {
				worst = max(worst, slices.Max(worstChanges(m, q, q.Count, row)))
			}
			if worst > proved || worst == 0 {
				t.Errorf("%s: the error is %v, and the bound %v", name, worst, proved)
			}
		}
	}
}

func TestASetsOwnRadiusMissesNothingOfTheHealthyRun(t *testing.T) {
	for name, neuron := range map[string][]float64{"the crash silences a neuron that rounds": {1, -500}, "a later sum overflows": {100, 0}} {
		half := testnet.Computed(models.Computation{Sums: models.Float16}, testnet.Neurons(models.NewActivation(models.ReLU), neuron))
		net := op.Chain(testnet.Linear([]float64{1, 0}), half, testnet.Linear([]float64{1, 0}))
		q := Question{Network: net, Hypothesis: fault.Hypothesis{Count: fault.Count{1, 0}}, Rows: testnet.Row(1000), Precision: models.AsFile}
		proved := decide(t, q, 2).Proved
		for m := range testnet.Machine(16) {
			if worst := worstChanges(m, q, q.Count, q.Rows)[0]; worst > proved {
				t.Fatalf("%s: the error is %v, and the bound %v", name, worst, proved)
			}
		}
	}
}

func TestAReachableSetCoversTheCrashOfANearlySilentNeuron(t *testing.T) {
	net := op.Chain(testnet.Linear([]float64{5e-5, 0}), testnet.Linear([]float64{-1, 1}), testnet.Linear([]float64{1, -2}))
	s := newProver(Question{Network: net, Rows: testnet.Row(1), Labels: []int{0}})
	_, c := s.problem.NewRowCover(0, s.classGoal(0), fault.Count{1, 1})
	s.workLimit = workUnit
	s.spread(1, func(w *worker, _ int) {
		w.relax(c, aim{goal: s.classGoal(0), enough: math.Inf(-1)}, core.Method{Alone: true})
	})
	if c.Bound() < -1 || c.Bound() > -0.999 {
		t.Errorf("the first neuron's crash gives the logit -1, and the bound is %v", c.Bound())
	}
}

func TestFloat32OverflowIsNotProved(t *testing.T) {
	net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Sigmoid), 2, 3, 1)
	q := Question{Network: net, Hypothesis: fault.Hypothesis{Count: fault.Count{1}}, Box: models.Box{{Hi: 3e38}, {Hi: 3e38}}, Precision: models.Float32}
	if got := decide(t, q, 5).Proved; !math.IsInf(got, 1) {
		t.Errorf("sums that can overflow are bounded by %v", got)
	}
}

// In float64, 1e16 + 1 − 1e16 is 0. In the arithmetic that the claim is about, it is 1.
func TestCancellationDoesNotHideAFault(t *testing.T) {
	net := op.Chain(testnet.Neurons(models.NewActivation(models.ReLU), []float64{1e16, 1, -1e16, 0}), testnet.Linear([]float64{1, 0}))
	budget, ones := 0.5, testnet.Row(1, 1, 1)
	for _, q := range []Question{{Rows: ones}, {Box: ones.Extent()}} {
		q.Network, q.Count, q.Budget = net, fault.Count{1}, models.PerOutput{budget}
		if got := decide(t, q, 5); got.Verdict == Certified || got.Proved < 1 {
			t.Errorf("an error of 1 is %s with the bound %v", got.Verdict, got.Proved)
		}
	}
}

func TestExtremeNumbersStaySound(t *testing.T) {
	for seed := range uint64(600) {
		q, inputs := randomQuestion(seed)
		rng := testnet.Rand(seed)
		scale := []float64{0, 1e-300, 1e-9, 1e3, 1e9, 1e150, 1e300}[rng.IntN(7)]
		for _, node := range q.Network.Nodes {
			weights := node.Op.Parameters()[0].Values
			for i := range weights {
				if rng.IntN(3) == 0 {
					weights[i] *= scale
				}
			}
		}
		truth, box := testnet.Worst(q.Network, q.Box, q.Behaviour, q.Count, inputs), q.Box
		if seed%4 == 0 {
			q.Box = append(models.Box{models.Everything()}, box[1:]...)
		}
		// Large numbers round coarsely in the replay too, so only a clear miss counts.
		got := decide(t, q, 3)
		if math.IsNaN(got.Proved) || scale <= 1e3 && truth > got.Proved*(1+1e-6)+1e-6 {
			t.Fatalf("seed %d: the truth is %v, the bound %v", seed, truth, got.Proved)
		}
	}
}
