package branch

import (
	"cmp"
	"slices"

	"ftnet/lint/prove/internal/core/space"
)

// mostHalved is the largest count whose group is cut in half. With more, most parts of a halving
// would be as hard as the whole, so the worst site is split off alone.
const mostHalved = 3

// runs cuts the spans wherever a multiple of n falls inside one.
func runs(g space.Group, n int) []space.Span {
	var runs []space.Span
	for _, span := range g.Spans {
		for from := span.From; from < span.To; from = (from/n + 1) * n {
			runs = append(runs, space.Span{Node: span.Node, From: from, To: min((from/n+1)*n, span.To)})
		}
	}
	return runs
}

// choose picks the sites to split off: the first layer, or else the neurons that matter most,
// or else, among the connections into one neuron, the senders that push it most.
func (s *scorer) choose(g space.Group) []space.Span {
	l := g.First()
	if l != g.Last() {
		return g.Spans[:slices.IndexFunc(g.Spans, func(span space.Span) bool { return span.Node != l })]
	}
	n := s.net.SitesPerNeuron(l)
	score := func(neuron int) float64 { return s.matters(l, neuron) }
	if only := g.Spans[0].From / n; n > 1 && only == (g.Spans[len(g.Spans)-1].To-1)/n {
		first, perturbation := only*n, s.ranges.Perturbations(l)
		n, score = 1, func(site int) float64 { return perturbation(only, site-first) }
	}
	runs := runs(g, n)
	var units []int
	scores, harmful := map[int]float64{}, 0
	for _, run := range runs {
		if unit := run.From / n; len(units) == 0 || units[len(units)-1] != unit {
			units, scores[unit] = append(units, unit), score(unit)
			if scores[unit] > 0 {
				harmful++
			}
		}
	}
	slices.SortStableFunc(units, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	units = units[:max(harmful/2, 1)]
	if g.Count > mostHalved {
		units = units[:1]
	}
	slices.Sort(units)
	return slices.DeleteFunc(runs, func(run space.Span) bool {
		_, chosen := slices.BinarySearch(units, run.From/n)
		return !chosen
	})
}
