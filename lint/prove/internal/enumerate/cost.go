package enumerate

import (
	"math"

	"ftnet/lint/prove/internal/prepared"
	"ftnet/lint/prove/internal/space"
)

// Cost estimates the work of walking a space to the outputs, at the input that was entered.
func (e *Enumerator) Cost(s space.Space, slack float64) float64 {
	audible := make([]int, len(s.Groups))
	cost, states := float64(3*e.net.MultiplyAdds*prepared.CostStreamed), 1.0
	for l := s.FirstNode(e.net.Last()); l < e.net.Last(); l++ {
		before, negligible, plane := states, e.negligible(l, slack), e.net.NeuronsPerSite(l)
		states = 1
		for g, group := range s.Groups {
			for _, span := range group.Spans {
				for i := span.From; i < span.To && span.Node == l; i++ {
					if plane > 1 || math.Abs(e.outputs[l][i]) > negligible {
						audible[g]++
					}
				}
			}
			states *= subsets(audible[g], group.Count)
		}
		if l >= e.tail {
			cost += before * float64(e.net.At(l+1).MultiplyAdds)
		} else {
			cost += (states - before) * e.frontCost(l)
		}
		if l+1 >= e.tail {
			cost += states * float64(e.net.Width(l+1)*prepared.CostActivation+prepared.CostInterval)
		}
	}
	return cost
}

// frontCost estimates the work of carrying one crash in node l to the tail.
func (e *Enumerator) frontCost(l int) (cost float64) {
	changed := make([]float64, e.tail+1)
	changed[l] = float64(e.net.NeuronsPerSite(l))
	for k := l + 1; k <= e.tail; k++ {
		facts, inputs := e.net.At(k), 0.0
		for _, from := range e.net.Node(k).From {
			inputs += changed[from]
		}
		terms := inputs * float64(facts.MultiplyAdds) / float64(facts.In)
		changed[k] = min(terms, float64(facts.Width))
		cost += min(terms*4*prepared.CostScalar, float64(facts.MultiplyAdds*prepared.CostStreamed)) + changed[k]*costSettled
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
