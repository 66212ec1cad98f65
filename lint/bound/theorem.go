package bound

import (
	"sort"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/rounding"
	"ftnet/models/fault"
)

// step gives e_l, the summed movement of layer l, from e_(l−1) and the faults in layer l.
// For the output layer it gives T.
func (s Shape) step(l int, before float64, faults int) float64 {
	mul, add := rounding.MulUp, rounding.AddUp
	layer := s.Layers[l-1]
	gain, f, n := mul(layer.K, layer.WeightMax), float64(faults), s.summed(l)
	if s.Synapses {
		return mul(gain, add(mul(n, before), mul(f, s.reach(l-1))))
	}
	healthy := mul(gain, before)
	return add(mul(n-f, healthy), mul(f, max(layer.Reach, healthy)))
}

// summed counts the neurons whose movements add up in e_l. The error takes the largest output.
func (s Shape) summed(l int) float64 {
	if l == len(s.Layers) {
		return 1
	}
	return float64(s.Layers[l-1].Neurons)
}

func (s Shape) reach(l int) float64 {
	if l == 0 {
		return s.InputReach
	}
	return s.Layers[l-1].Reach
}

// Bound is T for at most count faults. The count must fit the shape's layers.
func (s Shape) Bound(count fault.Count) float64 {
	split := s.worstSplit(count)
	if !s.Synapses {
		return s.through(split)
	}
	total := 0.0
	for l, each := range s.perSynapse() {
		total = rounding.AddUp(total, rounding.MulUp(float64(split[l]), each))
	}
	return total
}

func (s Shape) through(split []int) (movement float64) {
	for l, faults := range split {
		movement = s.step(l+1, movement, faults)
	}
	return movement
}

// perSynapse is T for one faulty connection into each layer. T is linear in their numbers.
func (s Shape) perSynapse() []float64 {
	each := make([]float64, len(s.Layers))
	for l := range each {
		each[l] = s.through(fault.InLayer(len(each), l+1, 1))
	}
	return each
}

// maxSplitSteps limits the search over splits of neuron faults. Past it every layer gets the whole
// total, which is sound and keeps a count of thousands quick.
const maxSplitSteps = 4_000_000

// worstSplit gives the number of faults in each of layers 1…L+1 that makes T largest.
func (s Shape) worstSplit(count fault.Count) []int {
	split, room := make([]int, len(s.Layers)), 0
	for l := 1; l <= s.FailingLayers(); l++ {
		split[l-1] = min(count.In(l), s.Sites(l))
		room += split[l-1]
	}
	total := count.Total()
	switch {
	case !count.IsTotal() || room <= total:
	case s.Synapses:
		s.fillWorstFirst(split, total)
	case room <= maxSplitSteps/total:
		s.searchSplits(split, total)
	}
	return split
}

// fillWorstFirst cuts each layer's most faults down, so that they add up to the total.
func (s Shape) fillWorstFirst(split []int, total int) {
	each := s.perSynapse()
	for range split {
		l := floats.MaxIdx(each)
		split[l], each[l] = min(split[l], total), -1
		total -= split[l]
	}
}

// searchSplits does the same by a dynamic programme.
func (s Shape) searchSplits(split []int, total int) {
	// worst[n] is the largest movement so far with at most n faults. step is monotone in it.
	worst, taken := make([]float64, total+1), make([][]int, len(split))
	for l, most := range split {
		taken[l] = make([]int, total+1)
		for n := total; n >= 0; n-- {
			best := -1.0
			for f := 0; f <= min(n, most); f++ {
				if movement := s.step(l+1, worst[n-f], f); movement > best {
					best, taken[l][n] = movement, f
				}
			}
			worst[n] = best
		}
	}
	for l := len(split) - 1; l >= 0; l-- {
		split[l] = taken[l][total]
		total -= split[l]
	}
}

// Tolerated is the largest number of faults in layer l alone for which T meets the budget.
func (s Shape) Tolerated(l int, budget float64) int {
	return sort.Search(s.Sites(l), func(n int) bool {
		return !(s.Bound(fault.InLayer(s.FailingLayers(), l, n+1)) <= budget)
	})
}

// Gradient is T with its derivatives. Entry l−1 of each list is for layer l, 1…L+1.
type Gradient struct {
	Bound     float64
	WeightMax []float64
	Reach     []float64 // matters where c_l comes from the weights, as with ReLU
}

// Gradient differentiates [Shape.Bound] at the worst split of the count.
func (s Shape) Gradient(count fault.Count) Gradient {
	split, layers := s.worstSplit(count), len(s.Layers)
	movement := make([]float64, layers+1)
	for l, faults := range split {
		movement[l+1] = s.step(l+1, movement[l], faults)
	}
	g := Gradient{Bound: movement[layers], WeightMax: make([]float64, layers), Reach: make([]float64, layers)}
	mul, outer := rounding.MulUp, 1.0 // outer is ∂T/∂e_l
	for l := layers; l >= 1; l-- {
		layer, f := s.Layers[l-1], float64(split[l-1])
		gain, followers, injected := layer.K*layer.WeightMax, s.summed(l), 0.0
		switch {
		case s.Synapses:
			injected = mul(f, s.reach(l-1))
			if l > 1 {
				g.Reach[l-2] = outer * gain * f
			}
		case layer.Reach > mul(gain, movement[l-1]):
			followers -= f
			g.Reach[l-1] = outer * f
		}
		g.WeightMax[l-1] = mul(outer*layer.K, mul(followers, movement[l-1])+injected)
		outer *= followers * gain
	}
	return g
}
