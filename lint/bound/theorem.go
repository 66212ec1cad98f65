package bound

import (
	"cmp"
	"math"
	"slices"
	"sort"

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
	if !s.Synapses || !s.mustChoose(count) {
		return s.through(split)
	}
	// The split is the worst for these rounded figures, so T must come from them too.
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
	onward := 1.0 // T for a unit of movement in layer l
	for l := len(each); l >= 1; l-- {
		each[l-1], onward = rounding.MulUp(s.step(l, 0, 1), onward), rounding.MulUp(s.step(l, 1, 0), onward)
	}
	return each
}

// maxSplitSteps limits the search over splits of neuron faults. Past it every layer gets the whole
// total, which is sound and keeps a count of thousands quick.
const maxSplitSteps = 4_000_000

// most gives the faults that each of layers 1…L+1 could hold if the others had none, and their sum.
func (s Shape) most(count fault.Count) (most []int, room int) {
	most = make([]int, len(s.Layers))
	for l := 1; l <= s.FailingLayers(); l++ {
		most[l-1] = min(count.In(l), s.Sites(l))
		room += most[l-1]
	}
	return most, room
}

// mustChoose reports whether T shares a total out. Otherwise each layer gets its most.
func (s Shape) mustChoose(count fault.Count) bool {
	if !count.IsTotal() {
		return false
	}
	_, room := s.most(count)
	return room > count[0] && (s.Synapses || room <= maxSplitSteps/count[0])
}

// worstSplit gives the number of faults in each of layers 1…L+1 that makes T largest.
func (s Shape) worstSplit(count fault.Count) []int {
	split, _ := s.most(count)
	if !s.mustChoose(count) {
		return split
	}
	left := count.Total()
	if s.Synapses {
		for _, l := range worstFirst(s.perSynapse()) {
			split[l] = min(split[l], left)
			left -= split[l]
		}
		return split
	}
	_, taken := s.worstMovements(split, left)
	for l := len(split) - 1; l >= 0; l-- {
		split[l] = taken[l][left]
		left -= split[l]
	}
	return split
}

// worstFirst lists the indices of the figures, from the largest figure down.
func worstFirst(figures []float64) []int {
	order := make([]int, len(figures))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(figures[b], figures[a]) })
	return order
}

// worstMovements is a dynamic programme over neuron faults. worst[l][n] is the largest e_l with at
// most n faults so far, and it has taken[l−1][n] of them in layer l.
func (s Shape) worstMovements(most []int, total int) (worst [][]float64, taken [][]int) {
	worst, taken = [][]float64{make([]float64, total+1)}, make([][]int, len(most))
	for l, layer := range s.Layers {
		before, after := worst[l], make([]float64, total+1)
		taken[l] = make([]int, total+1)
		gain, neurons := rounding.MulUp(layer.K, layer.WeightMax), s.summed(l+1)
		// step is slow, as it rounds up. This estimate rules out most choices.
		estimate := func(n, f int) float64 {
			healthy := gain * before[n-f]
			return (neurons-float64(f))*healthy + float64(f)*max(layer.Reach, healthy)
		}
		for n := range after {
			if n > 0 && math.IsInf(after[n-1], 1) {
				after[n], taken[l][n] = after[n-1], taken[l][n-1]
				continue
			}
			nearBest := 0.0
			for f := range min(n, most[l]) + 1 {
				if e := estimate(n, f); e > nearBest {
					nearBest = e
				}
			}
			nearBest = min(nearBest, math.MaxFloat64)*(1-1e-12) - neurons*rounding.Proof.Tiny
			after[n] = s.step(l+1, before[n], 0)
			for f := 1; f <= min(n, most[l]); f++ {
				// A fault adds nothing where a healthy neuron moves as far.
				if estimate(n, f) < nearBest || gain*before[n-f] > layer.Reach*(1+1e-12) {
					continue
				}
				if movement := s.step(l+1, before[n-f], f); movement > after[n] {
					after[n], taken[l][n] = movement, f
				}
			}
		}
		worst = append(worst, after)
	}
	return worst, taken
}

// Tolerated is the largest number of faults in layer l alone for which T meets the budget.
func (s Shape) Tolerated(l int, budget float64) int {
	fails := func(faults int) bool {
		movement := s.step(l, 0, faults)
		for next := l + 1; next <= len(s.Layers); next++ {
			movement = s.step(next, movement, 0)
		}
		return !(movement <= budget)
	}
	// In a deep network nearly every layer tolerates none or all.
	switch sites := s.Sites(l); {
	case sites == 0 || fails(1):
		return 0
	case !fails(sites):
		return sites
	default:
		return sort.Search(sites, func(n int) bool { return fails(n + 1) })
	}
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
