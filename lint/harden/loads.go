package harden

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/parallel"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
)

// sample is some inputs, on which it measures what one fault in one copy of a neuron does. The
// measures only guide the choice of neurons: nothing is claimed from them.
type sample struct {
	*prove.Question
	*healthy
	layers   []layer
	labels   []int         // nil where the error is the goal
	returned models.Matrix // the logits, after the head
	// Entry l−1 is for layer l: the faults that its copies soften, those of them that are in
	// connections to an output, and the range of what each connection into it is sent.
	mayFail, outgoing []int
	senders           [][]models.Interval
	// cases counts the measures of each input: one for each way that an output can move, where
	// several faults must agree on the way to add up, and else one for the worst way.
	cases int
}

const mostCases = 16

func newSample(q *prove.Question, inputs models.Matrix, labels []int) *sample {
	net := q.Network
	s := &sample{Question: q, healthy: runHealthy(net, inputs), layers: layersOf(net), labels: labels, cases: 1}
	if labels == nil && q.Count.Total() > 1 && 2*net.Outputs() <= mostCases {
		s.cases = 2 * net.Outputs()
	}
	s.returned = net.Head.Returned(s.logits())
	s.mayFail, s.outgoing = softened(q)
	for _, layer := range s.layers {
		var senders []models.Interval
		if q.Model.OnSynapses() && layer.Weights != 0 {
			senders = fault.Senders(net, q.Box, layer.Weights)
		}
		s.senders = append(s.senders, senders)
	}
	return s
}

// softened counts, for each layer, the faults that splitting its neurons would soften. Outputs
// cannot be split, so a faulty connection to one is softened by splitting its sender.
func softened(q *prove.Question) (faults, outgoing []int) {
	net := q.Network
	tiers, toOutputs := net.Tiers(), make([]int, len(net.Nodes)+1)
	for l, tier := range tiers {
		if tier.Output && q.Model.OnSynapses() {
			toOutputs[tier.Weights] = q.Count.In(l + 1)
		}
	}
	sends := make([]int, len(toOutputs))
	for i := len(net.Nodes); i > 0; i-- {
		if net.Node(i).Op.Role() != models.Weighs {
			toOutputs[i] = sends[i]
		}
		for _, from := range net.Node(i).From {
			sends[from] = max(sends[from], toOutputs[i])
		}
	}
	for l, tier := range tiers[:net.Depth()] {
		own := q.Count.In(l + 1)
		if q.Model.OnSynapses() && tier.Weights == 0 {
			own = 0
		}
		faults, outgoing = append(faults, min(own+sends[tier.Node], q.Count.Total())), append(outgoing, sends[tier.Node])
	}
	return faults, outgoing
}

func (s *sample) rows() int { return s.returned.Rows }

// swing holds how far one fault can move neuron i of layer l at an input.
func (s *sample) swing(l, i, row int) models.Interval {
	layer := &s.layers[l-1]
	node, y := s.Network.Node(layer.Node), s.values[layer.Node].Row(row)[i]
	reached := models.Point(y)
	connected, direct := node.Op.(models.Connected)
	// A faulty connection from a neuron is much like a fault of the neuron. One into it is taken
	// as such too, if other operators stand between its sum and its value.
	if !s.Model.OnSynapses() || s.outgoing[l-1] > 0 || !direct {
		reached = reached.Hull(s.Values(node.Activation.Range()))
	}
	if s.Model.OnSynapses() && s.Count.In(l) > 0 && direct {
		z := s.sums[layer.Node].Row(row)[i]
		pushed := models.Point(z)
		for j, sent := range s.received(layer.Node, row) {
			term, rest := connected.TermRange(i, j, s.Values(s.senders[l-1][j])), z-connected.Term(i, j, sent)
			pushed = pushed.Hull(models.Interval{Lo: rest + term.Lo, Hi: rest + term.Hi})
		}
		reached = reached.Hull(node.Activation.Image(pushed))
	}
	const wildest = 1e6 // for an unlimited value that a later layer tames
	return models.Interval{Lo: max(reached.Lo-y, -wildest), Hi: min(reached.Hi-y, wildest)}
}

// Where single neurons of a channel fail, each input tries so many of those that swing most.
const sitesPerChannel = 4

// sites lists where a fault in one neuron or channel of a layer is tried. Each site strikes so many
// neurons. It overwrites the list that it is given.
func (s *sample) sites(list []int, n Neuron, row, struck int) []int {
	plane := s.layers[n.Layer-1].plane
	list = list[:0]
	size := func(i int) float64 { return s.swing(n.Layer, i, row).Width() }
	for i := n.Neuron * plane; i < (n.Neuron+1)*plane; i += struck {
		if len(list) < sitesPerChannel {
			list = append(list, i)
		} else if least := slices.MinFunc(list, func(a, b int) int { return cmp.Compare(size(a), size(b)) }); size(i) > size(least) {
			list[slices.Index(list, least)] = i
		}
	}
	return list
}

// loads measures a neuron or a channel that has so many copies, for each input and case. For a
// classifier a load is the share of a margin that the fault uses up, and otherwise the share of an
// output's budget, or without a budget the change itself.
func (s *sample) loads(n Neuron, copies int) []float32 {
	node, loads := s.layers[n.Layer-1].Node, make([]float32, s.rows()*s.cases)
	struck := s.NeuronsPerSite(s.Network.Node(node))
	trials := s.newTrials(node, func(row int, logits []float64) { s.note(loads[row*s.cases:][:s.cases], row, logits) })
	var sites []int
	down, up := make([]float64, struck), make([]float64, struck)
	for row := range s.rows() {
		sites = s.sites(sites, n, row, struck)
		for _, first := range sites {
			for j := range struck {
				swing := s.swing(n.Layer, first+j, row)
				down[j], up[j] = swing.Lo/float64(copies), swing.Hi/float64(copies)
			}
			if !s.Model.Arbitrary() && struck > 1 { // a crashed channel's values all go to 0 at once
				floats.Add(down, up)
				clear(up)
			}
			trials.add(row, first, down)
			trials.add(row, first, up)
		}
	}
	trials.flush()
	return loads
}

// heaviest stands for any greater load, and for an overflow, so that sums of loads stay finite.
const heaviest = 1e30

func (s *sample) note(loads []float32, row int, faulty []float64) {
	healthy := s.logits().Row(row)
	if s.labels == nil {
		healthy = s.returned.Row(row)
		s.Network.Head.Apply(faulty)
	}
	for k, output := range faulty {
		load, way := math.Abs(output-healthy[k]), 2*k
		if output < healthy[k] {
			way++
		}
		if s.labels != nil {
			load = usedUp(healthy, faulty, s.labels[row], k, s.Rectified)
		} else if s.Budget != nil {
			load /= s.Budget.Of(k)
		}
		if !(load <= heaviest) {
			load = heaviest
		}
		loads[way%s.cases] = max(loads[way%s.cases], float32(load))
	}
}

// usedUp is the share of a class's lead over output k that is gone in the faulty outputs.
func usedUp(healthy, faulty []float64, class, k int, rectified bool) float64 {
	switch {
	case len(healthy) == 1, rectified && k == class: // the lead over 0
		return 1 - faulty[k]/healthy[k]
	case k == class:
		return 0
	default:
		return 1 - (faulty[class]-faulty[k])/(healthy[class]-healthy[k])
	}
}

// allLoads measures each of the neurons, on all cores. Once the context ends, the rest get no load.
func (s *sample) allLoads(ctx context.Context, neurons []Neuron, c copies) [][]float32 {
	loads := make([][]float32, len(neurons))
	parallel.For(len(neurons), func(_, i int) {
		if ctx.Err() == nil {
			loads[i] = s.loads(neurons[i], *c.of(neurons[i]))
		} else {
			loads[i] = make([]float32, s.rows()*s.cases)
		}
	})
	return loads
}
