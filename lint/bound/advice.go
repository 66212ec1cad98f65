package bound

import (
	"math"

	"ftnet/models/fault"
)

// Advice says how to retrain so that T meets a budget. Changing K in a trained network changes
// its function, so none of it applies without retraining. It takes each reach as it is today,
// which retraining keeps only where the activation is bounded.
type Advice struct {
	// K is the recommended K: the largest, shared by the hidden layers, at which T meets the
	// budget with today's weight maxima. It is nil where K has no effect or cannot help.
	K *float64
	// LayerK is the same for each hidden layer, if only that layer's K changes.
	LayerK []*float64
	// Plan meets the budget. It is nil where nothing can: no budget is left, or T is unbounded.
	Plan *Plan
}

// Plan is a set of training limits under which T meets the budget.
type Plan struct {
	Hidden     []int     // the width of each hidden layer
	K          []float64 // for each hidden layer
	MaxWeights []float64 // for each weight matrix
}

// Advise works out what would make T meet the budget for the count.
func (s Shape) Advise(count fault.Count, budget float64) Advice {
	advice := Advice{LayerK: make([]*float64, s.Depth())}
	for l := range advice.LayerK {
		advice.LayerK[l] = s.largestK(count, budget, l, l+1)
	}
	advice.K = s.largestK(count, budget, 0, s.Depth())
	if budget > 0 && !math.IsInf(s.Bound(count), 1) {
		advice.Plan = s.plan(count, budget)
	}
	return advice
}

// withK sets K in those of s.Layers[from:to] where it is tunable and enters T.
func (s Shape) withK(k float64, from, to int) Shape {
	s = s.clone()
	for l := from; l < to; l++ {
		if !s.Layers[l].Radial && (l > 0 || s.Synapses) {
			s.Layers[l].K = k
		}
	}
	return s
}

func (s Shape) largestK(count fault.Count, budget float64, from, to int) *float64 {
	const least, most = 1e-30, 1e30
	meets := func(k float64, count fault.Count) bool { return s.withK(k, from, to).Bound(count) <= budget }
	if !meets(least, count) || meets(most, count) {
		return nil
	}
	// Finding a total's worst split is slow, so each bisection is for one split.
	k := most
	for !meets(k, count) {
		split := s.withK(k, from, to).worstSplit(count)[:s.FailingLayers()]
		lo, hi := least, k
		for hi > lo*(1+1e-12) {
			if mid := math.Sqrt(lo * hi); meets(mid, split) {
				lo = mid
			} else {
				hi = mid
			}
		}
		k = lo
	}
	return &k
}

// widestAdvice keeps a hopeless budget from overflowing the advised width.
const widestAdvice = 1 << 30

func (s Shape) plan(count fault.Count, budget float64) *Plan {
	s = s.clone()
	depth := s.Depth()
	if whole := s.Bound(count); whole > budget && s.largestK(count, budget, 0, depth) == nil {
		// Only smaller output weights lower the last layer's own term. Where K enters T too,
		// half of the budget is left for it to work with.
		own, share := s.withK(0, 0, depth).Bound(count), 0.5
		if own == whole || own == 0 {
			own, share = whole, 1
		}
		shrink := share * budget / own * (1 - 1e-9)
		s.Layers[depth].WeightMax *= shrink
		last := &s.Layers[depth-1]
		last.Neurons = int(min(math.Ceil(float64(last.Neurons)/shrink*(1-1e-6)), widestAdvice))
	}
	if s.Bound(count) > budget {
		if k := s.largestK(count, budget, 0, depth); k != nil {
			s = s.withK(*k, 0, depth)
		} else {
			// Widening made room for more of the faults.
			s.Layers[depth].WeightMax *= budget / s.Bound(count) * (1 - 1e-9)
		}
	}
	plan := &Plan{}
	for l, layer := range s.Layers {
		plan.MaxWeights = append(plan.MaxWeights, layer.WeightMax)
		if l < depth {
			plan.Hidden, plan.K = append(plan.Hidden, layer.Neurons), append(plan.K, layer.K)
		}
	}
	return plan
}
