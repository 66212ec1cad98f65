package prove

import (
	"context"
	"errors"
	"slices"
	"testing"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func searched(q Question) (*prover, *query) {
	s := newProver(q)
	in := s.newQuery(q.Count, true)
	s.run(context.Background(), Limits{Time: NoTimeLimit, Work: 2}, in.shares(), func() bool { return false })
	return s, in
}

func TestAWitnessOverItsBoundIsAnInternalError(t *testing.T) {
	for seed := range uint64(100) {
		q, _ := headedQuestion(seed)
		s, in := searched(q)
		if err := s.audit(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if in.errors.witnessed() > 1e-3 && !in.errors.witnessBeats(in.errors.witnessed()*(1-1e-4)) {
			t.Errorf("seed %d: a bound under the witness %v passes", seed, in.errors.witnessed())
		}
		faultless := s.newErrorSearch(make(fault.Count, 1), in.errors.goal)
		faultless.witness, faultless.harm = in.errors.witness, in.errors.harm
		if err := s.audit(); in.errors.witnessed() > faultless.proved()+1e-3 && !errors.Is(err, ErrUnsound) {
			t.Errorf("seed %d: the witness %v over the bound %v gives %v", seed, in.errors.witnessed(), faultless.proved(), err)
		}
	}
}

// The tightest sound bound is the witness's real error, which its float64 replay can exceed.
func TestAReplaysRoundingIsNoInternalError(t *testing.T) {
	exceeded := 0
	for seed := range uint64(300) {
		net, rng := testnet.SmallAndExact(seed), testnet.Rand(seed)
		q := Question{Network: net, Box: testnet.Box(rng, net.Inputs())}
		q.Behaviour, q.Count = testnet.Faults(rng, net, 1)
		q.Rows = testnet.Rows(rng, q.Box, 1)
		s, in := searched(q)
		w, truth := in.errors.witness, 0.0
		healthy := testnet.ExactValues(net, nil, w.Input)[len(net.Nodes)]
		for k, output := range testnet.ExactValues(net, w.Faults, w.Input)[len(net.Nodes)] {
			truth = max(truth, output.Minus(healthy[k]).Float(), healthy[k].Minus(output).Float())
		}
		if err := s.audit(); err != nil || in.errors.witnessBeats(truth) {
			t.Fatalf("seed %d: the witness %v beats the truth %v: %v", seed, w.Error, truth, err)
		}
		if w.Error > truth {
			exceeded++
		}
	}
	if exceeded < 30 {
		t.Errorf("only %d replays rounded upward", exceeded)
	}
}

func TestACertifiedRowThatBreaksIsAnInternalError(t *testing.T) {
	// With the second neuron crashed, the logit is the bias plus 1, and its replay loses the 1.
	for bias, unsound := range map[float64]bool{-0.5: false, -1e4: true} {
		net := op.Chain(testnet.Linear([]float64{1e16, 1, -1e16, 0}, []float64{0, 0, 0, 1e5}), testnet.Linear([]float64{1, 1, bias}))
		s := newProver(Question{Network: net, Rows: testnet.Row(1, 1, 1), Labels: []int{1}})
		s.newClassSearch(fault.Count{2}).settle(0, Certified, nil)
		s.newClassSearch(fault.Count{1}).settle(0, Violated, fault.Set{{Layer: 1, Neuron: 1}})
		if err := s.audit(); errors.Is(err, ErrUnsound) != unsound {
			t.Errorf("the bias %v gives %v", bias, err)
		}
	}
}

func TestReplayRadiusHoldsRealArithmetic(t *testing.T) {
	for name, layer := range map[string]models.Node{
		"an activation rounds":        testnet.Neurons(models.NewActivation(models.Sigmoid), []float64{1e-20, 0}),
		"a long sum loses every term": testnet.Linear(append(append([]float64{1}, slices.Repeat([]float64{0x1p-54}, 4000)...), 1)),
	} {
		net, input := op.Chain(layer), slices.Repeat([]float64{1}, op.Chain(layer).Inputs())
		off := testnet.ExactValues(net, nil, input)[1][0].Minus(testnet.Exactly(fault.Set{}.Eval(net, input)[0]))
		if radius := replayRadius(net, nil, input)[0]; !off.Within(radius) {
			t.Errorf("%s: the replay is off by %v, over %v", name, off.Float(), radius)
		}
	}
}
