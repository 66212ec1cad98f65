package bound

import (
	"math"

	"ftnet/models/fault"
)

// Widen plans to meet the budget as splitting neurons would: a layer gets r times the neurons and
// 1/r of the outgoing weight limit, and K stays. Unlike a lower K, that leaves room for today's
// function. It gives nil unless the shape is plain, and layers of at most widest neurons will do.
func (s Shape) Widen(count fault.Count, budget float64, widest int) *Plan {
	if !s.Plain() {
		return nil
	}
	harm := make([]float64, s.Depth())
	for l := 1; l <= s.FailingLayers(); l++ {
		// Faulty connections into the output are softened by the last hidden layer.
		harm[min(l, s.Depth())-1] += s.Bound(fault.InLayer(s.FailingLayers(), l, count.In(l)))
	}
	// Each layer grows until its own harm is down to a common level.
	widened := func(level float64) (Shape, *Plan) {
		wider, plan := s.clone(), &Plan{MaxWeights: []float64{s.Layers[0].WeightMax}}
		for l, own := range harm {
			layer, next := &wider.Layers[l], &wider.Layers[l+1]
			times := max(1, min(own/level, float64(widest)/float64(layer.Neurons)))
			layer.Neurons, next.WeightMax = int(math.Round(times*float64(layer.Neurons))), next.WeightMax/times
			plan.Hidden, plan.K = append(plan.Hidden, layer.Neurons), append(plan.K, layer.K)
			plan.MaxWeights = append(plan.MaxWeights, next.WeightMax)
		}
		return wider, plan
	}
	var best *Plan
	for lo, hi := budget*1e-6, budget; hi > lo*(1+1e-6); {
		mid := lo * math.Sqrt(hi/lo)
		if wider, plan := widened(mid); wider.Bound(count) <= budget {
			lo, best = mid, plan
		} else {
			hi = mid
		}
	}
	return best
}
