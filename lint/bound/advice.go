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
	// Only a plain chain gets one.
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
	if s.None {
		return Advice{}
	}
	advice := Advice{K: s.largestK(count, budget, 0, s.Depth()), LayerK: s.layerK(count, budget)}
	if whole := s.Bound(count); s.Plain() && budget > 0 && !math.IsInf(whole, 1) {
		advice.Plan = s.plan(count, budget, whole, advice.K)
	}
	return advice
}

// A K outside these limits is no advice. Within them it is found to a relative precisionOfK.
const leastK, mostK, precisionOfK = 1e-30, 1e30, 1e-12

// tunable reports whether the K of s.Layers[l] can be set, and enters T.
func (s Shape) tunable(l int) bool { return !s.Layers[l].Radial && (l > 0 || s.Synapses) }

// withK sets K in those of s.Layers[from:to] that are tunable.
func (s Shape) withK(k float64, from, to int) Shape {
	s = s.clone()
	for l := from; l < to; l++ {
		if s.tunable(l) {
			s.Layers[l].K = k
		}
	}
	return s
}

// largestK is the largest K, shared by s.Layers[from:to], at which T meets the budget.
func (s Shape) largestK(count fault.Count, budget float64, from, to int) *float64 {
	s = s.suiting(count)
	at := func(k float64) Shape { return s.withK(k, from, to) }
	meets := func(k float64, count fault.Count) bool { return at(k).Bound(count) <= budget }
	if !meets(leastK, count) || meets(mostK, count) {
		return nil
	}
	// Finding a total's worst split is slow, so each bisection is for one split.
	k := mostK
	for !meets(k, count) {
		split := at(k).worstSplit(count)[:s.FailingLayers()]
		lo, hi := leastK, k
		for hi > lo*(1+precisionOfK) {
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

// plan starts from today's T, which is whole, and the recommended K.
func (s Shape) plan(count fault.Count, budget, whole float64, k *float64) *Plan {
	s = s.clone()
	depth := s.Depth()
	if whole > budget && k == nil {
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
		whole, k = s.Bound(count), s.largestK(count, budget, 0, s.Depth())
	}
	if whole > budget && k != nil {
		s = s.withK(*k, 0, depth)
	} else if whole > budget {
		// Widening made room for more of the faults.
		s.Layers[depth].WeightMax *= budget / whole * (1 - 1e-9)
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
