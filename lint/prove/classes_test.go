package prove

import (
	"context"
	"testing"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func decide(t *testing.T, q Question, work int64) Answer {
	t.Helper()
	answer, _, err := Decide(context.Background(), q, Limits{Time: NoTimeLimit, Work: work})
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func predicted(net *models.Network, rows models.Matrix) []int {
	labels := make([]int, rows.Rows)
	for row := range labels {
		labels[row] = models.TopClass(net.Eval(rows.Row(row)))
	}
	return labels
}

// checkRows holds each row's verdict against brute force, and counts the verdicts.
func checkRows(t *testing.T, seed uint64, q Question, rows *RowVerdicts, seen map[Verdict]int) {
	t.Helper()
	for row, verdict := range rows.Verdicts {
		margin := func(set fault.Set) float64 { return models.Margin(set.Eval(q.Network, q.Rows.Row(row)), q.Labels[row]) }
		seen[verdict]++
		switch verdict {
		case Certified:
			testnet.EachSet(q.Network, q.Box, q.Behaviour, q.Count, 3, func(set fault.Set) {
				if margin(set) <= 0 {
					t.Fatalf("seed %d: row %d is certified, but %v breaks it", seed, row, set)
				}
			})
		case Violated:
			if set := rows.Attacks[row]; margin(set) > 0 || !q.Count.Allows(set) || set.Validate(q.Network) != nil || set.Conforms(q.Network, q.Box, q.Behaviour) != nil {
				t.Fatalf("seed %d: %v does not break row %d", seed, set, row)
			}
		}
	}
}

func TestRowVerdictsAgreeWithBruteForce(t *testing.T) {
	seen := map[Verdict]int{}
	for seed := range uint64(600) {
		q, _ := randomQuestion(seed)
		if q.Model.Arbitrary() && q.Capacity == 0 && seed%8 != 0 {
			q.Capacity = 1 // an unlimited value leaves some rows undecided
		}
		q.Rows = testnet.Rows(testnet.Rand(seed), q.Box, 4)
		q.Labels = predicted(q.Network, q.Rows)
		q.Labels[0] = 0
		checkRows(t, seed, q, decide(t, q, 50).Rows, seen)
	}
	if seen[Certified] < 300 || seen[Violated] < 300 || seen[Unknown] > 24 {
		t.Errorf("verdicts: %v", seen)
	}
}

// Here listing every set is dear, so rows go through sets, splits and crashes left out.
func TestDeeperClassifiersAgreeWithBruteForce(t *testing.T) {
	seen := map[Verdict]int{}
	for seed := range uint64(8) {
		rng := testnet.Rand(seed)
		net := testnet.MLP(rng, models.NewActivation([]models.Kind{models.Sigmoid, models.ReLU}[seed%2]), 3, 24, 16, 12, 3)
		for i := range testnet.Dense(net, 1).Weights.Values {
			testnet.Dense(net, 1).Weights.Values[i] *= 8
		}
		q := Question{Network: net, Hypothesis: fault.Hypothesis{Count: fault.Count{2}}, Box: testnet.Box(rng, 3)}
		if seed%4 > 1 {
			q.Count = fault.Count{1, 1, 1}
		}
		q.Rows = testnet.Rows(rng, q.Box, 3)
		truth := testnet.Worst(net, q.Box, q.Behaviour, q.Count, q.Rows)
		if got := decide(t, q, 0); testnet.Beats(truth, got.Proved) || got.Proved > 1.01*truth || got.Witness.Error < 0.99*truth {
			t.Errorf("seed %d: the truth is %v, the bracket %v to %v", seed, truth, got.Witness.Error, got.Proved)
		}
		testnet.Dense(net, len(net.Nodes)).Bias.Values[0] += 1.3 * truth
		q.Labels = make([]int, q.Rows.Rows)
		checkRows(t, seed, q, decide(t, q, 0).Rows, seen)
	}
	if seen[Certified] == 0 || seen[Violated] == 0 || seen[Unknown] > 0 {
		t.Errorf("verdicts: %v", seen)
	}
}

func TestAMarginMovesTwiceAsFarAsAnOutput(t *testing.T) {
	net := op.Chain(testnet.Neurons(models.NewActivation(models.Sigmoid), []float64{5, 0}), testnet.Linear([]float64{1, 0}, []float64{-1, 0.5}))
	all := 1.0
	q := Question{Network: net, Hypothesis: fault.Hypothesis{Count: fault.Count{1}}, Rows: models.Matrix{Rows: 1, Cols: 1, Values: []float64{1}}, Labels: []int{0}, MinAccuracy: &all}
	// The margin, 1.49, is over the printed bound of 1, yet the crash moves it by 1.99.
	if got := decide(t, q, 0); got.Verdict != Violated || got.Rows.Right != 1 {
		t.Errorf("got %+v", got)
	}
	testnet.Dense(net, len(net.Nodes)).Bias.Values[1] = 0
	if got := decide(t, q, 0); got.Verdict != Violated {
		t.Errorf("a tie is %s", got.Verdict)
	}
	testnet.Dense(net, len(net.Nodes)).Bias.Values[1] = -0.01
	if got := decide(t, q, 0); got.Verdict != Certified {
		t.Errorf("a lead of 0.01 is %s", got.Verdict)
	}
}
