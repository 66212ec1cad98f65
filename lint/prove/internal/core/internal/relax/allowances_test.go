package relax

import (
	"math"
	"testing"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

// In a whole bound, the generous allowance for each sum covers for the ones tested here. Each is
// held to its own contract: a step that rounds leaves room for at least one rounding of its terms.
const oneRounding = 0x1p-53

func TestOutwardHoldsTheRealSum(t *testing.T) {
	rng := testnet.Rand(1)
	for range 100 {
		x, y := rng.NormFloat64(), 1e-3*rng.NormFloat64()
		if sum := outward(plus(models.Point(x), models.Point(y))); !testnet.Exactly(x).Plus(testnet.Exactly(y)).In(sum) {
			t.Fatalf("%v + %v is outside %v", x, y, sum)
		}
	}
}

// bounded has bounded a network of one hidden layer at the input 1, under the space's faults.
func bounded(hidden models.Node, model fault.Model, s func(*prepared.Network) space.Space) *Bounder {
	b := prepare(op.Chain(hidden, testnet.Linear([]float64{1, 0})), fault.Behaviour{Model: model}, models.Box{models.Point(1)}, models.Exact)
	b.Enter(b.net.Box, nil, Linear)
	b.Bound(Request{Space: s(b.net), Goal: &prepared.Goal{Class: prepared.NoClass}, Method: Method{Alone: true}})
	return b
}

func oneIntoLayerOne(net *prepared.Network) space.Space { return space.Whole(net, fault.Count{1, 0}) }

func TestLinesLeaveRoomForTheRoundingOfAPass(t *testing.T) {
	b := bounded(testnet.Linear([]float64{1e6, -1e6}), fault.SynapseCrash, oneIntoLayerOne)
	s, identity := b.healthy.stages[1], models.Line{Slope: 1}
	set(s.rest, 0, models.Interval{})
	b.fold(b.healthy, 1, 0, models.Relaxation{Lower: identity, Upper: identity}, 0)
	if room := 2e6 * oneRounding; s.offset.Lo[0] > -room || s.offset.Hi[0] < room {
		t.Errorf("terms of a million get the offsets %v", at(s.offset, 0))
	}
}

func TestAFaultyConnectionLeavesRoomForRounding(t *testing.T) {
	b := bounded(testnet.Linear([]float64{1, 0}), fault.SynapseCrash, oneIntoLayerOne)
	s := b.faulty.stages[1]
	if _, down := s.perturbations.of(0); down[0] <= 1 {
		t.Errorf("the loss of 1 perturbations by %v", down[0])
	}
	for _, b := range []*Bounder{b, bounded(testnet.Radial(1, 0), fault.SynapseCrash, oneIntoLayerOne)} {
		a, perturbation := b.net.Node(1).Activation, models.Point(0x1p-40)
		if got := b.response(1, 0, a, models.Point(1), models.Everything(), perturbation); a.Kind == models.Gaussian && got.Width() < oneRounding || got.Width() < 200*oneRounding*perturbation.Hi {
			t.Errorf("%v responds to a perturbation of %v with %v", a, perturbation.Hi, got)
		}
	}
	// At the output there is no activation, and a perturbation is its own response.
	rises, falls := make([]float64, 1), make([]float64, 1)
	b.faulty.stages[2].perturbations = perturbations{depth: 1, up: []float64{1}, down: []float64{1}}
	b.responses(2, 0, rises, falls)
	if rises[0] <= 1 || falls[0] <= 1 {
		t.Errorf("a perturbation of 1 rises by %v and falls by %v", rises[0], falls[0])
	}
}

// The change in a distance is a difference of two terms, and rounds with their size.
func TestAKnownFaultOfARadialNeuronHoldsItsRealChange(t *testing.T) {
	for seed := range uint64(50) {
		rng := testnet.Rand(seed)
		centre, sent := 10+rng.Float64(), 1+1e-9*rng.Float64()
		b := prepare(op.Chain(testnet.Radial(3, centre), testnet.Linear([]float64{1, 0})), fault.Behaviour{Model: fault.SynapseByzantine}, models.Box{{Hi: 2}}, models.Exact)
		b.Enter(models.Box{models.Point(1)}, nil, Linear)
		b.space = space.Space{Pinned: []space.Pinned{{Fault: b.net.Site(1, 0), Node: 1, Values: models.Point(sent)}}}
		b.fork(Request{Space: b.space}, true)
		b.openSums(b.faulty, 1)
		s := b.openSums(b.change, 1)
		b.intervalSums(b.change, 1)
		distance := func(x float64) testnet.Real {
			d := testnet.Exactly(x).Minus(testnet.Exactly(centre))
			return d.Times(d).Over(testnet.Exactly(3))
		}
		if !distance(sent).Minus(distance(1)).In(at(s.z, 0)) {
			t.Fatalf("seed %d: the change is outside %v", seed, at(s.z, 0))
		}
	}
}

func TestSlipLeavesRoomForItsOwnRounding(t *testing.T) {
	net := op.Chain(testnet.Linear([]float64{1, 0}), testnet.Linear([]float64{1, 0}))
	b := prepare(net, fault.Behaviour{}, models.Box{models.Point(1)}, models.Float32)
	b.net.FromExact = true
	b.Enter(b.net.Box, nil, Intervals)
	slope := 1 + b.net.ProofSlopeRounding(1, models.Point(1))
	least := slope * b.net.Target.SumError(1, 0, 1, 1)
	if slip := b.healthy.stages[1].slip.Hi[0]; slip < least+b.net.ProofRounding(least, 0) || math.IsInf(slip, 1) {
		t.Errorf("a sum that errs by %v slips by %v", least, slip)
	}
}
