package bound

import (
	"math"
	"slices"
	"testing"

	"ftnet/models/fault"
)

func TestWideningMeetsTheBudgetAndKeepsEachLayersSummedWeight(t *testing.T) {
	const widest = 5000
	for seed := range uint64(200) {
		s, count := randomShape(seed), fault.Count{1 + int(seed%3)}
		budget := s.Bound(count) / float64(2+seed%7)
		plan := s.Widen(count, budget, widest)
		if plan == nil || slices.Max(plan.Hidden) > widest {
			t.Fatalf("seed %d: the plan is %+v", seed, plan)
		}
		wider := s.clone()
		for l, neurons := range plan.Hidden {
			wider.Layers[l].Neurons, wider.Layers[l+1].WeightMax = neurons, plan.MaxWeights[l+1]
			needed := float64(s.Layers[l].Neurons) * s.Layers[l+1].WeightMax / plan.MaxWeights[l+1]
			if math.Abs(float64(neurons)-needed) > 0.51 || plan.K[l] != s.Layers[l].K {
				t.Fatalf("seed %d: layer %d needs %v neurons and today's K in %+v", seed, l+1, needed, plan)
			}
		}
		if got := wider.Bound(count); got > budget {
			t.Fatalf("seed %d: the plan gives %v, over the budget %v", seed, got, budget)
		}
		if plan := s.Widen(count, budget, 1); plan != nil {
			t.Fatalf("seed %d: with no room to grow, the plan is %+v", seed, plan)
		}
	}
}
