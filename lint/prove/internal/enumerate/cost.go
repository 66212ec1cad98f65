package enumerate

import (
	"math"

	"ftnet/lint/prove/internal/prepared"
	"ftnet/lint/prove/internal/space"
)

// Cost estimates the work of walking a space to the outputs, at the input that was entered.
func (e *Enumerator) Cost(s space.Space, slack float64) float64 {
	audible := make([]int, len(s.Groups))
	cost, states := float64(3*e.net.MultiplyAdds()*prepared.CostStreamed), 1.0
	for l := s.FirstLayer(e.net.Last()); l < e.net.Last(); l++ {
		width, negligible := e.net.Width(l+1), e.negligible(l, slack)
		cost += states * float64(e.net.Width(l)*width)
		states = 1
		for g, group := range s.Groups {
			for _, span := range group.Spans {
				for i := span.From; i < span.To && span.Layer == l; i++ {
					if math.Abs(e.outputs[l][i]) > negligible {
						audible[g]++
					}
				}
			}
			states *= subsets(audible[g], group.Count)
		}
		cost += states * float64(width*prepared.CostActivation+prepared.CostInterval)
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
