package space

import (
	"cmp"
	"slices"

	"ftnet/lint/prove/internal/prepared"
)

// mostHalved is the largest count whose group is cut in half. With more, most parts of a halving
// would be as hard as the whole, so the worst place is split off alone.
const mostHalved = 3

// runs cuts the spans wherever a multiple of n falls inside one.
func (g Group) runs(n int) []Span {
	var runs []Span
	for _, span := range g.Spans {
		for from := span.From; from < span.To; from = (from/n + 1) * n {
			runs = append(runs, Span{span.Node, from, min((from/n+1)*n, span.To)})
		}
	}
	return runs
}

// EachNeuron visits the neurons that the group's faults hit or enter, some perhaps twice.
func (g Group) EachNeuron(net *prepared.Network, visit func(node, neuron int)) {
	for _, span := range g.Spans {
		n := net.SitesPerNeuron(span.Node)
		for i := span.From / n; i*n < span.To; i++ {
			visit(span.Node, i)
		}
	}
}

// Choose picks the places to split off: the first layer, or else the neurons that matter most,
// or else, among the connections into one neuron, the senders that push it most.
func (g Group) Choose(net *prepared.Network, matters func(node, neuron int) float64, pushes func(node, neuron, from int) float64) []Span {
	l := g.First()
	if l != g.Last() {
		return g.Spans[:slices.IndexFunc(g.Spans, func(span Span) bool { return span.Node != l })]
	}
	n := net.SitesPerNeuron(l)
	score := func(neuron int) float64 { return matters(l, neuron) }
	if only := g.Spans[0].From / n; n > 1 && only == (g.Spans[len(g.Spans)-1].To-1)/n {
		first := only * n
		n, score = 1, func(place int) float64 { return pushes(l, only, place-first) }
	}
	runs := g.runs(n)
	var units []int
	scores, harmful := map[int]float64{}, 0
	for _, run := range runs {
		if unit := run.From / n; len(units) == 0 || units[len(units)-1] != unit {
			if units, scores[unit] = append(units, unit), score(unit); scores[unit] > 0 {
				harmful++
			}
		}
	}
	slices.SortStableFunc(units, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	if units = units[:max(harmful/2, 1)]; g.Count > mostHalved {
		units = units[:1]
	}
	slices.Sort(units)
	return slices.DeleteFunc(runs, func(run Span) bool {
		_, chosen := slices.BinarySearch(units, run.From/n)
		return !chosen
	})
}
