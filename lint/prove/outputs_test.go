package prove

import (
	"context"
	"math"
	"slices"
	"testing"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

// headedQuestion has at most two faults, mostly a head, and half of the time a file's arithmetic.
func headedQuestion(seed uint64) (q Question, inputs models.Matrix) {
	q, inputs = randomQuestion(seed)
	rng := testnet.Rand(seed + 1<<32)
	q.Behaviour, q.Count = testnet.Faults(rng, q.Network, 1+int(seed%4/3))
	if rng.IntN(5) > 0 {
		q.Network.Head = testnet.Head(rng, q.Network.Outputs())
	}
	if rng.IntN(2) == 0 {
		testnet.Deploy(rng, q.Network)
		q.Precision, q.FromExact = models.AsFile, rng.IntN(2) == 0
	}
	return q, inputs
}

func TestEachOutputKeepsItsOwnBoundAndBudget(t *testing.T) {
	verdicts, narrower := map[Verdict]int{}, 0
	for seed := range uint64(300) {
		q, inputs := headedQuestion(seed)
		rng, worst := testnet.Rand(seed), worstChanges(testnet.Machine(seed), q, q.Count, inputs)
		over := false
		for _, change := range worst {
			budget := min(change, 1e6)*[]float64{0.98, 1.2, 3, 3}[rng.IntN(4)] + 1e-6
			q.Budget, over = append(q.Budget, budget), over || change > budget
		}
		answers := []Answer{decide(t, q, 4)}
		if seed%3 == 0 {
			f := mustAnalyse(context.Background(), t, q, Limits{Time: NoTimeLimit, Work: 15}, Extras{})
			answers = append(answers, *f.Requirement)
			for l, layer := range f.Layers {
				one := fault.InLayer(len(f.Layers), l+1, 1)
				if truth := slices.Max(worstChanges(testnet.Machine(seed), q, one, inputs)); testnet.Beats(truth, layer.OneFault.Proved) {
					t.Fatalf("seed %d: layer %d reaches %v, over the proved %v", seed, l+1, truth, layer.OneFault.Proved)
				}
			}
		}
		for _, answer := range answers {
			verdicts[answer.Verdict]++
			if answer.Verdict == Certified && over || testnet.Beats(slices.Max(worst), answer.Proved) {
				t.Fatalf("seed %d: changes of %v are %s for the budget %v, with the bound %v", seed, worst, answer.Verdict, q.Budget, answer.Proved)
			}
			for k, output := range answer.Outputs {
				if testnet.Beats(worst[k], output.Proved) {
					t.Fatalf("seed %d: output %d reaches %v, over the proved %v", seed, k, worst[k], output.Proved)
				}
				if output.Proved < answer.Proved/2 {
					narrower++
				}
			}
			if w := answer.Witness; answer.Verdict == Violated {
				replayed := &Witness{Changes: testnet.Machine(0).Changes(testnet.Unrounded(q.Network), w.Input, false)(w.Faults)}
				if err := checkWitness(q, q.Count, w); err != nil || !replayed.Breaks(q.Budget) {
					t.Fatalf("seed %d: the witness does %v against the budget %v: %v", seed, replayed.Changes, q.Budget, err)
				}
			}
		}
	}
	if verdicts[Certified] < 50 || verdicts[Violated] < 50 || narrower < 50 {
		t.Errorf("the verdicts are %v, and %d outputs have a narrower bound of their own", verdicts, narrower)
	}
}

// With no time, the bound is the theorem's plus the most that rounding can add.
func TestTheTheoremCoversHeadsAndRounding(t *testing.T) {
	for seed := range uint64(1000) {
		q, inputs := headedQuestion(seed)
		if seed%2 == 0 {
			q.Count = fault.Count{0}
		}
		for k := range q.Network.Outputs() {
			q.Budget = append(q.Budget, float64(1+9*k))
		}
		answer, effort, err := Decide(context.Background(), q, Limits{Time: 1})
		if err != nil || effort.Work > 0 {
			t.Fatal(err, effort)
		}
		for k, worst := range worstChanges(testnet.Machine(seed>>1), q, q.Count, inputs) {
			if testnet.Beats(worst, answer.Outputs[k].Proved) {
				t.Fatalf("seed %d: output %d reaches %v, over the theorem's %v", seed, k, worst, answer.Outputs[k].Proved)
			}
		}
	}
}

func TestARectifiedClassMustStayAboveZero(t *testing.T) {
	net := op.Chain(testnet.Linear([]float64{1, 0}), testnet.Linear([]float64{0, -5}, []float64{2, -1}))
	for _, model := range []fault.Model{fault.Crash, fault.SynapseCrash} {
		for rectified, want := range map[bool]Verdict{false: Certified, true: Violated} {
			q := Question{Network: net, Hypothesis: fault.Hypothesis{Behaviour: fault.Behaviour{Model: model}, Count: fault.Count{1}}, Rows: testnet.Row(1), Labels: []int{1}, Rectified: rectified}
			if got := decide(t, q, 2).Rows; got.Verdicts[0] != want || got.Right != 1 {
				t.Errorf("%v, rectified %v: %+v", model, rectified, got)
			}
		}
	}
}

func TestAShareOfABudgetIsRoundedUp(t *testing.T) {
	goal := prepared.Goal{Class: prepared.NoClass, Units: []float64{3}}
	if share := goal.WeighOne(0, -1); math.FMA(share, 3, -1) < 0 {
		t.Errorf("%v is under a third", share)
	}
}
