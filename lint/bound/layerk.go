package bound

import (
	"math"

	"ftnet/models/fault"
)

// layerK gives, for each hidden layer, the largest K at which T meets the budget if only that K
// changes. In a plain chain it solves for them all together, since a bisection for each is too slow at depth.
func (s Shape) layerK(count fault.Count, budget float64) []*float64 {
	advised := make([]*float64, s.Depth())
	if !s.Plain() {
		for l := range advised {
			advised[l] = s.largestK(count, budget, l, l+1)
		}
		return advised
	}
	solve := s.layerKForNeurons
	if s.Connections {
		solve = s.layerKForConnections
	}
	for l, k := range solve(count, budget) {
		if s.tunable(l) && k >= leastK && k < mostK {
			advised[l] = new(k * (1 - precisionOfK))
		}
	}
	return advised
}

// layerKForNeurons works back from the budget to the movement that each layer may pass on. K is
// limited by that and by the worst movement that reaches the layer.
func (s Shape) layerKForNeurons(count fault.Count, budget float64) []float64 {
	// Each layer has its fixed faults, and up to its choice of those that are shared.
	fixed, _ := s.most(count)
	choice, shared := make([]int, len(fixed)), 0
	arriving := [][]float64{{0}}
	if s.mustChoose(count) {
		fixed, choice, shared = choice, fixed, count.Total()
		arriving, _ = s.worstMovements(choice, shared)
	} else {
		for l, faults := range fixed {
			arriving = append(arriving, []float64{s.step(l+1, arriving[l][0], faults)})
		}
	}
	// allowed[n] is the most that the layer may pass on with n shared faults still to come.
	allowed, ks := make([]float64, shared+1), make([]float64, len(s.Layers))
	for n := range allowed {
		allowed[n] = budget
	}
	for l := s.Depth(); l >= 0; l-- {
		layer := s.Layers[l]
		ks[l] = math.Inf(1)
		for n := shared; n >= 0; n-- {
			healthy := math.Inf(1)
			for f := range min(n, choice[l]) + 1 {
				healthy = min(healthy, s.largestHealthy(l+1, allowed[n-f], fixed[l]+f))
			}
			allowed[n] = largestFactor(healthy, layer.K*layer.WeightMax)
			ks[l] = min(ks[l], largestFactor(largestFactor(healthy, layer.WeightMax), arriving[l][shared-n]))
		}
	}
	return ks[:s.Depth()]
}

// largestHealthy inverts step: it is how far each healthy neuron of layer l may move, with that
// many faulty ones, for e_l to stay within allowed. It is negative if nothing will do.
func (s Shape) largestHealthy(l int, allowed float64, faults int) float64 {
	n, f, reach := s.summed(l), float64(faults), s.Layers[l-1].Reach
	switch {
	case faults == 0 || allowed >= n*reach:
		return allowed / n
	case allowed >= f*reach:
		return (allowed - f*reach) / (n - f)
	}
	return math.Inf(-1)
}

// largestFactor is the largest x with x·size ≤ limit. It is negative if there is none, and infinite
// only if any x will do, where nothing times infinity is nothing.
func largestFactor(limit, size float64) float64 {
	switch {
	case limit < 0:
		return math.Inf(-1)
	case size == 0 || math.IsInf(limit, 1):
		return math.Inf(1)
	}
	return min(limit/size, math.MaxFloat64)
}

// layerKForConnections uses that T is linear in K for any one split: K scales the faults into its own
// layer and those before. Lowering K to suit the worst split, until none is worse, takes few rounds.
func (s Shape) layerKForConnections(count fault.Count, budget float64) []float64 {
	most, total := s.most(count)
	if s.mustChoose(count) {
		total = count.Total()
	}
	each, ks := s.perFault(), make([]float64, s.Depth())
	order := worstFirst(each)
	var early, late []int
	for l := range ks {
		early, late = early[:0], late[:0]
		for _, other := range order {
			switch {
			case most[other] == 0:
			case other <= l:
				early = append(early, other)
			default:
				late = append(late, other)
			}
		}
		for times := mostK / s.Layers[l].K * 2; ; {
			scaled, rest := worstMerge(each, most, total, early, late, times)
			suits := largestFactor(budget-rest, scaled)
			if !(suits < times && suits > 0) {
				ks[l] = min(times, suits) * s.Layers[l].K
				break
			}
			times = suits
		}
	}
	return ks
}

// worstMerge spends the total on the worst layers first, where those in early count so many times
// over. It gives the unscaled T of the faults in each list. Both lists have their worst first.
func worstMerge(each []float64, most []int, total int, early, late []int, times float64) (ofEarly, ofLate float64) {
	for total > 0 && len(early)+len(late) > 0 {
		from, sum := &late, &ofLate
		if len(late) == 0 || len(early) > 0 && times*each[early[0]] > each[late[0]] {
			from, sum = &early, &ofEarly
		}
		l := (*from)[0]
		faults := min(most[l], total)
		*sum += float64(faults) * each[l]
		*from, total = (*from)[1:], total-faults
	}
	return ofEarly, ofLate
}
