package bound

import (
	"math"
	"testing"

	"ftnet/models"
	"ftnet/models/property"
	"ftnet/models/testnet"
)

// Where a third class takes most of a softmax, two shares are close although their logits are far apart.
func TestTheLogitsOfCloseSharesStayOpen(t *testing.T) {
	const outputs = 3
	rng, linear := testnet.Rand(1), 0
	net := testnet.MLP(rng, models.NewActivation(models.ReLU), 2, 2, outputs)
	net.Head = models.Head{Softmax: models.SoftmaxHead}
	target := NewTarget(net, models.Exact)
	for range 300 {
		gap, ranges := 0.05*rng.Float64(), make(models.Box, outputs)
		for k := range ranges {
			ranges[k] = models.Point(float64(k/2)*2 + rng.Float64()).Widen(rng.Float64() / 2)
		}
		unsafe := &property.Unsafe{Conditions: []property.Condition{{Weights: []float64{1, -1, 0}, Limit: -gap}}, Clauses: [][]int{{0}}}
		n := Necessary{Weights: models.NewMatrix(1, outputs), Offsets: make([]float64, 1), Ceilings: make([]float64, 1)}
		if !target.ThroughHead(n, unsafe, Logits{Ranges: ranges}) {
			t.Fatalf("no function for the logits %v", ranges)
		}
		w := n.Weights.Row(0)
		if w[0] != 0 {
			linear++
		}
		for range 200 {
			z := ranges.Sample(rng)
			met := (math.Exp(z[0])-math.Exp(z[1]))/(math.Exp(z[0])+math.Exp(z[1])+math.Exp(z[2])) >= -gap
			if value := w[0]*z[0] + w[1]*z[1] + w[2]*z[2] + n.Offsets[0]; met && min(value, n.Ceilings[0]) < 0 {
				t.Fatalf("the logits %v are unsafe with a gap of %v, yet the function is %v and its ceiling %v", z, gap, value, n.Ceilings[0])
			}
		}
	}
	if linear < 100 {
		t.Errorf("only %d of the conditions got a function of the logits", linear)
	}
}

func TestADepthsErrorCoversTheRoundingOfTheHead(t *testing.T) {
	off := 0
	for seed := range uint64(300) {
		rng := testnet.Rand(seed)
		net := testnet.MLP(rng, models.NewActivation(models.ReLU), 2, 2, 3)
		net.Head = testnet.Head(rng, 3)
		testnet.Deploy(rng, net)
		unsafe := &property.Unsafe{Conditions: []property.Condition{{Weights: []float64{30, -7, 0.1}, Limit: 1}}, Clauses: [][]int{{0}}}
		ranges := testnet.Box(rng, 3)
		allowed, logits := NewTarget(net, models.AsFile).DepthError(unsafe, !net.Head.None(), ranges), ranges.Sample(rng)
		gap := unsafe.DepthAt(testnet.Machine(seed).Returned(net, logits)) - unsafe.DepthAt(net.Head.Returned(testnet.Row(logits...)).Values)
		if math.Abs(gap) > allowed {
			t.Fatalf("seed %d: the depths differ by %v, over the allowed %v", seed, gap, allowed)
		}
		if math.Abs(gap) > 1e-9 && !math.IsInf(allowed, 1) {
			off++
		}
	}
	if off < 50 {
		t.Errorf("only %d heads rounded", off)
	}
}
