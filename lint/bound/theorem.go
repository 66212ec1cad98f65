package bound

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"ftnet/internal/rounding"
	"ftnet/models/fault"
)

// step gives e_l, the summed movement of layer l, from the summed movement that it receives and
// its own faults. For the last layer it gives T.
func (s *Shape) step(l int, received float64, faults int) float64 {
	mul, add := rounding.MulUp, rounding.AddUp
	gain, f, n := s.gain(l), float64(faults), s.summed(l)
	if s.None {
		return math.Inf(1)
	}
	if s.Connections {
		_, reach := s.senders(l)
		return mul(gain, add(mul(n, received), mul(f, reach)))
	}
	healthy := mul(gain, received)
	if s.sharp(l) {
		return add(mul(n-f, healthy), mul(f, max(s.Layers[l-1].Reach, healthy)))
	}
	return add(mul(n, healthy), mul(f*float64(s.wiringOf(l).plane), s.Layers[l-1].Reach))
}

// sharp reports whether a faulty neuron's movement replaces a healthy one's, and does not add to it.
// That needs every neuron to have the same bound, as in a fully connected layer.
func (s *Shape) sharp(l int) bool {
	w := s.Layers[l-1].wiring
	return w == nil || w.fan == 0
}

// summed is R_l, the most neurons whose movements add up in e_l. The error takes the largest output.
func (s *Shape) summed(l int) float64 {
	switch {
	case l == len(s.Layers):
		return 1
	case s.sharp(l):
		return float64(s.Layers[l-1].Neurons)
	}
	return float64(s.Layers[l-1].wiring.fan)
}

// received adds up the movements of the branches that lead to layer l.
func (s *Shape) received(l int, movement func(layer int) float64) (sum float64) {
	if s.Layers[l-1].wiring == nil {
		return movement(l - 1)
	}
	for _, from := range s.links(l) {
		sum = rounding.AddUp(sum, rounding.MulUp(from.gain, movement(from.layer)))
	}
	return sum
}

// Bound is T for at most count faults. The count must fit the shape's layers.
func (s Shape) Bound(count fault.Count) float64 {
	if s.None {
		return math.Inf(1)
	}
	s = s.suiting(count)
	split := s.worstSplit(count)
	if !s.greedy() || !s.mustChoose(count) {
		return s.through(split)[len(split)]
	}
	// The split is the worst for these rounded figures, so T must come from them too.
	total := 0.0
	for l, each := range s.perFault() {
		total = rounding.AddUp(total, rounding.MulUp(float64(split[l]), each))
	}
	return total
}

// through gives e_l for l from 0, with split[l−1] faults in each layer.
func (s *Shape) through(split []int) []float64 {
	movement := make([]float64, len(split)+1)
	of := func(from int) float64 { return movement[from] }
	for n := range split {
		l := s.at(n)
		if received := s.received(l, of); received != 0 || split[l-1] > 0 {
			movement[l] = s.step(l, received, split[l-1])
		}
	}
	return movement
}

// greedy reports whether a total goes to the worst layers first. That needs T to be linear in the counts.
func (s Shape) greedy() bool { return s.Connections || s.order != nil }

// suiting gives up the sharp form where a total is shared among branches, which makes T linear.
func (s Shape) suiting(count fault.Count) Shape {
	if s.Connections || s.order == nil || !s.mustChoose(count) {
		return s
	}
	s = s.clone()
	for l := range s.Layers {
		if w := *s.wiringOf(l + 1); w.fan == 0 {
			w.from, w.fan = s.links(l+1), s.Layers[l].Neurons
			s.Layers[l].wiring = &w
		}
	}
	return s
}

// perFault is a linear T for one fault in each layer.
func (s Shape) perFault() []float64 {
	each := make([]float64, len(s.Layers))
	onward := make([]float64, len(each)+1) // T for a unit of movement in each layer
	onward[len(each)] = 1
	for n := len(each) - 1; n >= 0; n-- {
		l := s.at(n)
		each[l-1] = rounding.MulUp(s.step(l, 0, 1), onward[l])
		passed := rounding.MulUp(s.step(l, 1, 0), onward[l])
		for _, from := range s.links(l) {
			onward[from.layer] = rounding.AddUp(onward[from.layer], rounding.MulUp(from.gain, passed))
		}
	}
	return each
}

// maxSplitSteps limits the search over splits of neuron faults. Past it every layer gets the whole
// total, which is sound and keeps a count of thousands quick.
const maxSplitSteps = 4_000_000

// most gives the faults that each of layers 1…L+1 could hold if the others had none, and their sum.
func (s Shape) most(count fault.Count) (most []int, room int) {
	most = make([]int, len(s.Layers))
	for i := range s.FailingLayers() {
		if faults := count.In(i + 1); faults > 0 {
			most[i] = min(faults, s.sites(i+1))
			room += most[i]
		}
	}
	return most, room
}

// mustChoose reports whether T shares a total out. Otherwise each layer gets its most.
func (s Shape) mustChoose(count fault.Count) bool {
	if !count.IsTotal() {
		return false
	}
	_, room := s.most(count)
	return room > count[0] && (s.greedy() || room <= maxSplitSteps/count[0])
}

// worstSplit gives the number of faults in each of layers 1…L+1 that makes T largest.
func (s Shape) worstSplit(count fault.Count) []int {
	split, _ := s.most(count)
	if !s.mustChoose(count) {
		return split
	}
	left := count.Total()
	if s.greedy() {
		for _, l := range worstFirst(s.perFault()) {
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

// worstMovements is a dynamic programme over neuron faults in a chain. worst[l][n] is the largest e_l with at
// most n faults so far, and it has taken[l−1][n] of them in layer l.
func (s Shape) worstMovements(most []int, total int) (worst [][]float64, taken [][]int) {
	worst, taken = [][]float64{make([]float64, total+1)}, make([][]int, len(most))
	for l, layer := range s.Layers {
		before, after := make([]float64, total+1), make([]float64, total+1)
		for n := range before {
			before[n] = s.received(l+1, func(from int) float64 { return worst[from][n] })
		}
		taken[l] = make([]int, total+1)
		gain, neurons, sharp, plane := s.gain(l+1), s.summed(l+1), s.sharp(l+1), s.wiringOf(l+1).plane
		// step is slow, as it rounds up. This estimate rules out most choices.
		estimate := func(n, f int) float64 {
			healthy := gain * before[n-f]
			if !sharp {
				return neurons*healthy + float64(f*plane)*layer.Reach
			}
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
				if estimate(n, f) < nearBest || sharp && gain*before[n-f] > layer.Reach*(1+1e-12) {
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
		return !(s.through(fault.InLayer(len(s.Layers), l, faults))[len(s.Layers)] <= budget)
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
