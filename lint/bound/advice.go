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
}

// Advise works out what would make T meet the budget for the count.
func (s Shape) Advise(count fault.Count, budget float64) Advice {
	if s.None {
		return Advice{}
	}
	return Advice{K: s.largestK(count, budget, 0, s.Depth()), LayerK: s.layerK(count, budget)}
}

// A K outside these limits is no advice. Within them it is found to a relative precisionOfK.
const leastK, mostK, precisionOfK = 1e-30, 1e30, 1e-12

// tunable reports whether the K of s.Layers[l] can be set, and enters T.
func (s Shape) tunable(l int) bool { return !s.Layers[l].Radial && (l > 0 || s.Connections) }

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
