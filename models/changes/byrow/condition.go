package byrow

import (
	"math"

	"ftnet/models/changes"
	"ftnet/models/kernel"
)

// WellConditioned reports whether, on some rows of a network in float32, taking any one term out
// of a layer's sum leaves enough bits for the rest. margins, if not nil, has the sizes that count
// in place of the outputs'.
func (n *Network) WellConditioned(rows []*Row, margins []float64) bool {
	for _, s := range n.stages {
		l, weighs := n.program.(*program[float32]).steps[s.index].(*layer[float32])
		if !weighs {
			continue
		}
		senders, sums := make([]float64, l.Channels), make([]float64, l.Filters)
		for _, r := range rows {
			h := r.maps.(*healthy[float32])
			raiseByChannel(senders, h.values[s.from[0].index])
			raiseByChannel(sums, h.sums[s.index])
		}
		terms := make([]float64, l.Channels)
		for f := range l.Filters {
			for k, weight := range l.Filter(f) {
				channel, _ := l.meets(f, k)
				terms[channel] = max(terms[channel], math.Abs(weight)*senders[channel])
			}
		}
		if s.node == n.last() && margins != nil {
			sums = margins
		}
		if !changes.Resolves(n.net.Node(s.node).Activation, senders, terms, sums) {
			return false
		}
	}
	return true
}

// raiseByChannel makes each of largest at least the magnitude of its channel at every place of a map.
func raiseByChannel(largest []float64, blocks []kernel.Block[float32]) {
	stride := shape{channels: len(largest)}.stride()
	for cells := kernel.Cells(blocks); len(cells) > 0; cells = cells[stride:] {
		for channel, x := range cells[:len(largest)] {
			if size := math.Abs(float64(x)); size > largest[channel] {
				largest[channel] = size
			}
		}
	}
}
