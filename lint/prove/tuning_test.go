package prove

import (
	"math"
	"slices"
	"testing"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/property"
	"ftnet/models/testnet"
)

// wideQuestion has too many inputs to halve, and an unsafe set that nothing reaches.
func wideQuestion(seed uint64) Question {
	rng := testnet.Rand(seed)
	activation := models.NewActivation(models.ReLU)
	if all := testnet.Activations(); seed%2 == 1 {
		activation = all[rng.IntN(len(all))]
	}
	q := Question{Network: testnet.MLP(rng, activation, []int{mostHalvedInputs + 2, 6, 5, 5, 3}...), Precision: models.AsFile}
	testnet.Store(q.Network, models.Float32)
	for _, t := range fault.NewAtlas(q.Network).Tensors() {
		models.FlipAll(models.Coding{Format: models.Float32}, t.Values, 0)
	}
	for range q.Network.Inputs() {
		q.Box = append(q.Box, models.Point(rng.NormFloat64()/2).Widen(0.2))
	}
	q.Count = (fault.Count{1})
	switch seed % 5 {
	case 0:
		q.Behaviour, q.Count = testnet.Faults(rng, q.Network, 1)
	case 1:
		q.Model, q.Drift = fault.WeightDrift, 0.02
	default:
		q.Count = fault.Count{0}
	}
	unsafe := randomUnsafe(rng, 3)
	for c := range unsafe.Conditions {
		unsafe.Conditions[c].Limit = excessOf(unsafe.Conditions[c], q.Network.Eval(q.Box.Centre())) + 1000
	}
	q.Property = &property.Property{Regions: []property.Region{{Box: q.Box, Unsafe: unsafe}}}
	return q
}

// The attacks supply a deep input, the oracle measures it, and the limits move to just either side of it.
func TestTunedBoundsCloseInOnTheDeepestInputAndNeverPassIt(t *testing.T) {
	closed, seeds := map[bool]int{}, 80**hardwareSeeds
	for seed := range seeds {
		q := wideQuestion(seed)
		s := newProver(q)
		s.workLimit = math.MaxInt64 / 2
		p := s.propertySearchFor(q.Count)
		for range 3 {
			p.attackRegions()
		}
		unsafe, b := q.Property.Regions[0].Unsafe, p.closest
		net, placed := b.Faults.Place(q.Network)
		depth := depthOf(unsafe, testnet.Machine(seed).Logits(net, slices.Concat(placed...), b.Input))
		move := func(by float64) {
			for c := range unsafe.Conditions {
				unsafe.Conditions[c].Limit += by
			}
		}
		move(depth - 1e-9)
		if provesWithoutAttacks(q, 60, (*worker).step) {
			t.Fatalf("seed %d: %+v reaches the unsafe set of a certified property", seed, b)
		}
		merged := func() Verdict {
			return mustMerge(t, q, blind(runShards(t, q, byWork(300), 2, 4)), seed).Requirement.Verdict
		}
		if seed%20 == 2 && merged() == Certified {
			t.Fatalf("seed %d: %+v reaches the unsafe set of a property that shards certify", seed, b)
		}
		move(0.02)
		if seed == 2 && merged() != Certified {
			t.Errorf("seed %d: shards that are killed and resumed do not certify it", seed)
		}
		if provesWithoutAttacks(q, 60, (*worker).step) {
			closed[q.Count.Total() > 0]++
		}
	}
	t.Log(closed)
	if closed[false] < int(seeds)/4 || closed[true] < int(seeds)/16 {
		t.Errorf("of %d, %d healthy and %d faulty networks are proved to within 0.02", seeds, closed[false], closed[true])
	}
}

// Each head keeps the order of the logits, but for the ties that it makes: by saturating, underflowing or rectifying.
func TestOrdersThroughAHeadAllowForItsTies(t *testing.T) {
	order := func(ahead, behind int) property.Condition {
		weights := make([]float64, 3)
		weights[ahead], weights[behind] = 1, -1
		return property.Condition{Weights: weights}
	}
	for _, name := range []string{"softmax", "log_softmax", "sigmoid", "tanh", "relu", "softplus"} {
		head, _ := models.ParseHead(name)
		certified := 0
		for seed := range uint64(60) {
			rng := testnet.Rand(seed)
			size := math.Pow(10, 2.5*rng.Float64())
			first := size * rng.NormFloat64()
			logits := []float64{first, first - math.Pow(10, -8*rng.Float64()), first + size*rng.NormFloat64()}
			q := Question{Network: testnet.Relay(head, logits...), Precision: models.AsFile, Box: models.Box{{Lo: 1, Hi: 1.001}}}
			testnet.Store(q.Network, models.Float32)
			q.Count, q.Property = fault.Count{0}, propertyOf(q.Box, order(1, 0))
			unsafe := q.Property.Regions[0].Unsafe
			if seed%2 == 0 {
				unsafe.Conditions, unsafe.Clauses = append(unsafe.Conditions, order(2, 0)), [][]int{{0}, {1}}
			}
			if !provesWithoutAttacks(q, 1, (*worker).step) {
				continue
			}
			certified++
			for m := range testnet.Machine(24) {
				if outputs := m.Returned(q.Network, m.Logits(q.Network, nil, []float64{1})); depthOf(unsafe, outputs) >= 0 {
					t.Fatalf("%s, seed %d: the logits %v give %v, but are certified", name, seed, logits, outputs)
				}
			}
		}
		if certified < 3 {
			t.Errorf("%s: only %d are certified", name, certified)
		}
	}
}
