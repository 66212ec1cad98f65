package prove

import (
	"math"

	"ftnet/lint/prove/internal/core"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
)

// listingCost estimates the work of listing a space, at the input that was last evaluated.
func (w *worker) listingCost(s space.Space, quiet core.Quiet, rough bool) float64 {
	if w.net.Integer() {
		return w.integerCost(s)
	}
	audible := make([]int, len(s.Groups))
	cost, states := float64(3*w.net.MultiplyAdds*prepared.CostStreamed), 1.0
	for l := s.FirstNode(w.net.Last()); l < w.net.Last(); l++ {
		before, negligible, plane := states, 0.0, w.net.NeuronsPerSite(l)
		if quiet != nil {
			negligible = quiet[l]
		}
		states = 1
		for g, group := range s.Groups {
			for _, span := range group.Spans {
				for i := span.From; i < span.To && span.Node == l; i++ {
					if plane > 1 || math.Abs(w.core.HealthyValues(l)[i]) > negligible {
						audible[g]++
					}
				}
			}
			states *= subsets(audible[g], group.Count)
		}
		if l+1 >= w.problem.StripsFrom {
			cost += w.stripsCost(l, before, states, rough)
			continue
		}
		if l >= w.problem.Tail {
			cost += before * float64(w.net.At(l+1).MultiplyAdds)
		} else {
			cost += (states - before) * w.frontCost(l)
		}
		if l+1 >= w.problem.Tail {
			cost += states * float64(w.net.Width(l+1)*prepared.CostActivation+prepared.CostInterval)
		}
	}
	return cost
}

// stripsCost estimates the work of taking the states that reach node l on to the next, where they become so many.
func (w *worker) stripsCost(l int, before, after float64, rough bool) float64 {
	const together = 1.25 // how many more neurons are awake in a strip than in one state
	awake, next := 0, w.net.Width(l+1)
	for _, y := range w.core.HealthyValues(l) {
		if y != 0 {
			awake++
		}
	}
	cost := before * min(together*float64(awake), float64(w.net.Width(l))) * float64(next+prepared.CostScalar)
	if l+1 == w.net.Last() {
		return cost + after*float64(prepared.CostInterval+next*prepared.CostActivation)
	}
	cost += after * float64(2*next+prepared.CostInterval)
	if rough {
		return cost / 2
	}
	return cost
}

// trackedCost weighs a listing in which each set has its own radius. That takes three times the work,
// and counts for more since a bound on a part of the case spares it all.
const trackedCost = 5

// effortOf estimates the work of listing a case at its row.
func (w *worker) effortOf(c *openCase, a aim) float64 {
	w.core.Healthy(c.Row())
	cost := w.listingCost(c.Space(), w.quiet(w.slack(c.Row(), a)), w.listsRoughly(c, a))
	if w.net.Target.Rounds() && !w.problem.Sifts() && w.needsTracking(c, a) {
		return trackedCost * cost
	}
	return cost
}

// anySweepCost guesses the work of a sweep, before its row is looked at.
func (s *prover) anySweepCost() float64 {
	const evaluations = 100
	if s.net.Integer() {
		return s.integerSweepCost()
	}
	return float64(evaluations * s.net.MultiplyAdds)
}

// integerCost is listingCost for an integer network, where about a tenth of what follows a fault must be done again.
func (s *prover) integerCost(sets space.Space) float64 {
	const codesReached = 16 // by the single faults into one dense neuron
	count, each := 1.0, 0.0
	for _, group := range sets.Groups {
		faults, work := 0.0, 0.0
		for _, span := range group.Spans {
			facts := s.net.At(span.Node)
			n := float64((span.To - span.From) * max(len(s.net.Choices(s.net.Atlas, s.net.Site(span.Node, span.From), 1)), 1))
			if sets.Faults() == 1 && facts.Stored != nil && facts.Dense != nil {
				n = min(n, float64((span.To-span.From)/facts.Stored.PerUnit+1)*codesReached)
			}
			later := 0
			for l := span.Node + 1; l <= s.net.Last(); l++ {
				later += s.net.At(l).MultiplyAdds
			}
			faults, work = faults+n, work+n*(float64(later)/10+prepared.CostCall)
		}
		count, each = count*subsets(int(faults), group.Count), max(each, work/faults)
	}
	return count * max(each, prepared.CostCall)
}

// frontCost estimates the work of carrying one crash in node l to the tail.
func (w *worker) frontCost(l int) (cost float64) {
	changed := make([]float64, w.problem.Tail+1)
	changed[l] = float64(w.net.NeuronsPerSite(l))
	for k := l + 1; k <= w.problem.Tail; k++ {
		facts, inputs := w.net.At(k), 0.0
		for _, from := range w.net.Node(k).From {
			inputs += changed[from]
		}
		terms := inputs * float64(facts.MultiplyAdds) / float64(facts.In)
		changed[k] = min(terms, float64(facts.Width))
		cost += min(terms*4*prepared.CostScalar, float64(facts.MultiplyAdds*prepared.CostStreamed)) + changed[k]*prepared.CostSettled
	}
	return cost
}

// subsets counts the ways to choose at most k of n.
func subsets(n, k int) float64 {
	total, term := 1.0, 1.0
	for i := 1; i <= min(n, k); i++ {
		term *= float64(n-i+1) / float64(i)
		total += term
	}
	return total
}

// linearCost estimates the work of a linear bound at a row.
func (w *worker) linearCost(s space.Space) float64 {
	const passedShare = 0.6 // of neurons; the others are saturated
	cost, below := 0.0, 0.0
	for l := s.FirstNode(w.net.Last()) + 1; l <= w.net.Last(); l++ {
		facts := w.net.At(l)
		cost += float64(facts.MultiplyAdds*6*prepared.CostStreamed+facts.Width*prepared.CostRelaxation) + 2*passedShare*float64(facts.Width)*below
		below += float64(facts.MultiplyAdds)
	}
	return cost + float64(w.net.MultiplyAdds*6*prepared.CostStreamed)
}
