package prove

import (
	"math"
	"testing"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/property"
	"ftnet/models/testnet"
)

// fewCodes is a question about two inputs that each span some four codes, with what the model returns at all of them.
func fewCodes(seed uint64) (q Question, each func(visit func(healthy, faulty []float64)), ok bool) {
	rng := testnet.Rand(seed)
	net, rows := testnet.IntegerMLP(rng, models.Roundings()[seed%3], 2, 3, 3, 2)
	coding, coded := net.Coding(1)
	if !coded { // it scales its inputs first
		return q, nil, false
	}
	if seed%4 == 0 {
		net.Head = testnet.Head(rng, 2)
	}
	q = Question{Network: net, Precision: models.AsFile}
	q.Model, q.Count = []fault.Model{fault.Crash, fault.SynapseCrash, fault.WeightBitFlip}[rng.IntN(3)], fault.Count{rng.IntN(2)}
	for _, x := range rows.Row(0) {
		q.Box = append(q.Box, models.Point(x).Widen((1+rng.Float64())*coding.Scale))
	}
	return q, func(visit func(healthy, faulty []float64)) {
		returned := func(logits []float64) []float64 { return net.Head.Returned(testnet.Row(logits...)).Values }
		inputs := testnet.Grid(q.Box, 6)
		for row := range inputs.Rows {
			input := inputs.Row(row)
			healthy := returned(testnet.IntegerEval(net, input))
			visit(healthy, healthy)
			try := func(set fault.Set) { visit(healthy, returned(set.Eval(net, input))) }
			if q.Model.Paper() {
				testnet.EachSet(net, q.Box, q.Behaviour, q.Count, 2, try)
			} else {
				testnet.EachHardwareSet(rng, testnet.Singles(net, q.Behaviour), q.Count, math.MaxInt32, try)
			}
		}
	}, true
}

func TestABoxOfFewInputCodesIsDecidedExactly(t *testing.T) {
	for seed := range uint64(60) {
		q, each, ok := fewCodes(seed)
		if !ok {
			continue
		}
		condition, worst, deepest := property.Condition{Weights: []float64{1, -0.7}}, 0.0, math.Inf(-1)
		each(func(healthy, faulty []float64) {
			worst = max(worst, math.Abs(faulty[0]-healthy[0]), math.Abs(faulty[1]-healthy[1]))
			deepest = max(deepest, excessOf(condition, faulty))
		})
		if got := decide(t, q, 2000); testnet.Beats(worst, got.Proved) || got.Proved > 1.01*worst+1e-4 {
			t.Errorf("seed %d: %v %v: the proved %v is not the true %v", seed, q.Model, q.Count, got.Proved, worst)
		}
		for gap, holds := range map[float64]bool{1e-4: true, -1e-12: false} {
			condition.Limit = deepest + gap*(1+math.Abs(deepest))
			q.Property = propertyOf(q.Box, condition)
			if provesWithoutAttacks(q, 300, (*worker).step) != holds {
				t.Errorf("seed %d: %v %v: with a gap of %v, certified is %v", seed, q.Model, q.Count, gap, !holds)
			}
		}
	}
}
