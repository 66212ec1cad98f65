package prove

import (
	"math"
	"math/rand/v2"
	"testing"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/testnet"
)

// clippedQuestion is of a network as harden leaves it: stored values under 1, clipped neurons, and a safe output layer.
func clippedQuestion(seed uint64) (Question, *rand.Rand) {
	rng := testnet.Rand(seed)
	top := math.Ldexp(1, 2-rng.IntN(8))
	net := testnet.MLP(rng, models.Activation{Kind: models.Hardtanh, Min: -top * float64(seed%2), Max: top}, [][]int{{3, 4, 3}, {2, 3, 3, 2}}[seed/2%2]...)
	testnet.Store(net, models.Float32)
	q := Question{Network: net, Precision: models.AsFile, Box: testnet.Box(rng, net.Inputs())}
	q.Model, q.Count, q.Protection = fault.WeightBitFlip, fault.Count{1}, &fault.Protection{Tensors: map[fault.TensorID]uint32{}}
	for _, t := range fault.NewAtlas(net).Tensors() {
		factor := 0.999 / max(t.Max(), 1e-9) // near 1, a flip times an input can overflow
		if t.Store == fault.Bias {
			factor = min(factor, top)
		}
		for i := range t.Values {
			t.Values[i] = float64(float32(t.Values[i] * factor))
		}
		if t.Layer > net.Depth() {
			q.Protection.Tensors[t.TensorID] = math.MaxUint32
		}
	}
	return q, rng
}

func TestEveryHardwareFlipOfAClippedNetworkStaysWithinItsProof(t *testing.T) {
	seen := map[Verdict]int{}
	for seed := range 24 * *hardwareSeeds {
		q, rng := clippedQuestion(seed)
		overBox := decide(t, q, 3).Proved
		q.Rows = testnet.Rows(rng, q.Box, 3)
		onRows := decide(t, q, 10).Proved
		if !models.Finite(overBox + onRows) {
			t.Fatalf("seed %d: the bounds are %v and %v", seed, overBox, onRows)
		}
		q.Labels = predicted(q.Network, q.Rows)
		for row, verdict := range decide(t, q, 30).Rows.Verdicts {
			seen[verdict]++
			all := eachOutcome(q, rng, q.Rows.Row(row), func(healthy, faulty []float64, what string) {
				for k := range faulty {
					if change := math.Abs(faulty[k] - healthy[k]); math.IsNaN(change) || testnet.Beats(change, min(overBox, onRows)) {
						t.Fatalf("seed %d: %s do %v, over the proved %v or %v", seed, what, change, overBox, onRows)
					}
				}
				if verdict == Certified && !(testnet.Lead(faulty, q.Labels[row], false) > 0) {
					t.Fatalf("seed %d: %s break the certified row %d", seed, what, row)
				}
			})
			if !all {
				t.Fatalf("seed %d: some flips were not tried", seed)
			}
		}
	}
	if seen[Certified] < seen[Violated]/8 || seen[Violated] == 0 || seen[Unknown] > seen[Certified]/3 {
		t.Errorf("the verdicts are %v", seen)
	}
}
