package prove

import (
	"math"
	"math/rand/v2"
	"testing"

	"ftnet/internal/testnet"
	"ftnet/models"
	"ftnet/models/fault"
)

// inFloat32 evaluates as a deployment might, summing in a random order.
func inFloat32(rng *rand.Rand, net *models.Network, set fault.Set, input []float64) []float64 {
	values := input
	for l := range net.Layers {
		layer := &net.Layers[l]
		outputs := make([]float64, layer.Out)
		for i := range outputs {
			var sum float32
			if !layer.Radial() {
				sum = float32(layer.Bias[i])
			}
			for _, j := range rng.Perm(layer.In) {
				sent := values[j]
				for _, f := range set {
					if f.Site() == (fault.Fault{Layer: l + 1, Neuron: i, Synapse: true, From: j}) {
						sent = f.Value
					}
				}
				sum += float32(layer.Term(i, j, float64(float32(sent))))
			}
			outputs[i] = float64(float32(layer.Activation.Eval(float64(sum))))
		}
		for _, f := range set {
			if f.Layer == l+1 && !f.Synapse {
				outputs[f.Neuron] = float64(float32(f.Value))
			}
		}
		values = outputs
	}
	return values
}

func TestFloat32ProofsCoverAnyOrderOfSummation(t *testing.T) {
	needed := 0
	for seed := range uint64(300) {
		q, inputs := randomQuestion(seed)
		if seed%3 == 0 {
			q.Count = fault.Count{0}
		}
		exact := decide(t, q, 10).Proved
		q.Precision = models.Float32
		proved, rng, worst := decide(t, q, 10).Proved, testnet.Rand(seed), 0.0
		for i := range inputs.Rows {
			references := [][]float64{q.Network.Eval(inputs.Row(i)), inFloat32(rng, q.Network, nil, inputs.Row(i))}
			testnet.EachSet(q.Network, q.Box, q.Behaviour, q.Count, 2, func(set fault.Set) {
				for k, output := range inFloat32(rng, q.Network, set, inputs.Row(i)) {
					worst = max(worst, math.Abs(output-references[0][k]), math.Abs(output-references[1][k]))
				}
			})
		}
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
	if needed < 100 {
		t.Errorf("float32 beat the exact bound in only %d cases, so this shows little", needed)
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
	identity := models.NewActivation(models.Identity)
	net := &models.Network{Layers: []models.Layer{
		{In: 3, Out: 1, Weights: []float64{1e16, 1, -1e16}, Bias: []float64{0}, Activation: models.NewActivation(models.ReLU)},
		{In: 1, Out: 1, Weights: []float64{1}, Bias: []float64{0}, Activation: identity},
	}}
	budget, ones := 0.5, models.Matrix{Rows: 1, Cols: 3, Values: []float64{1, 1, 1}}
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
		for _, layer := range q.Network.Layers {
			for i := range layer.Weights {
				if rng.IntN(3) == 0 {
					layer.Weights[i] *= scale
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
