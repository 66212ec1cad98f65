package core

import (
	"math"
	"testing"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/testnet"
)

// The first node rounds so much that the radius of all sets is wide, and that its effect is real.
func TestSiftingHoldsEverySetAndComesCloserThanListing(t *testing.T) {
	closer := 0
	for seed := range uint64(80) {
		rng, machine := testnet.Rand(seed), testnet.Machine(seed|1)
		net := testnet.MLP(rng, models.NewActivation(models.ReLU), 3, 6, 8, 6, 6, 5, 3)
		if seed%4 == 0 {
			testnet.Hush(rng, net)
		}
		testnet.Store(net, models.Float32)
		net.Nodes[0].File.Folded = 5000
		box, count := testnet.Box(rng, 3), []fault.Count{{1}, {2}, {2}, {1, 0, 1, 1, 0}}[rng.IntN(4)]
		rows := testnet.Rows(rng, box, 1)
		goal, changes := &prepared.Goal{Class: prepared.NoClass}, machine.Changes(net, rows.Row(0), false)
		harm := func(set fault.Set) float64 { return goal.Weigh(changes(set)) }
		if seed%3 > 0 {
			testnet.Dense(net, 6).Bias.Values[0] += 50
			goal, harm = &prepared.Goal{}, func(set fault.Set) float64 { return -testnet.Lead(machine.Logits(net, set, rows.Row(0)), 0, false) }
		}
		truth := math.Inf(-1)
		testnet.EachSet(net, nil, fault.Behaviour{}, count, 1, func(set fault.Set) { truth = max(truth, harm(set)) })

		problem := NewProblem(net, fault.Behaviour{}, models.AsFile, false, box, rows, 0)
		_, listed := problem.NewRowCover(0, goal, count)
		_, sifted := problem.NewRowCover(0, goal, count)
		prover, how := unmetered(problem), Sifting{Rough: seed%2 == 0}
		if seed%8 == 0 {
			how.Quiet = Quiet{0, 1e-4, 1e-4, 1e-4, 1e-4, 1e-4, 0}
		}
		radius := -prover.List(listed, how.Quiet).Harm
		radius += listed.Bound()
		share := math.Pow(10, -2*rng.Float64())
		how.Closing = func(worst float64) float64 { return worst + share*radius }
		worst := prover.Sift(sifted, how)
		if !problem.Sifts() || !(truth <= sifted.Bound()) || !count.Allows(worst.Faults) || math.Abs(worst.Harm-truth) > radius {
			t.Fatalf("seed %d: the truth is %v, the bound %v, and %v does %v", seed, truth, sifted.Bound(), worst.Faults, worst.Harm)
		}
		if sifted.Bound() < worst.Harm+radius/10 {
			closer++
		}
	}
	if closer < 20 {
		t.Errorf("only %d bounds are ten times closer than a listing's", closer)
	}
}
