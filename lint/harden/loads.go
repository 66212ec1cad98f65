package harden

import (
	"context"
	"math"

	"ftnet/internal/batch"
	"ftnet/internal/kernel"
	"ftnet/internal/parallel"
	"ftnet/lint/bound"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
)

// sample is some inputs, on which it measures what one fault in one copy of a neuron does. The
// measures only guide the choice of neurons: nothing is claimed from them.
type sample struct {
	*prove.Question
	forward []kernel.Layer[float64]
	labels  []int // nil where the error is the goal

	// Entry l is for layer l, and outputs[0] is the inputs.
	sums, outputs []models.Matrix
	returned      models.Matrix // the last outputs, after the head
	// cases counts the measures of each input: one for each way that an output can move, where
	// several faults must agree on the way to add up, and else one for the worst way.
	cases int
}

const mostCases = 16

func newSample(q *prove.Question, inputs models.Matrix, labels []int) *sample {
	net := q.Network
	s := &sample{Question: q, labels: labels, cases: 1, sums: []models.Matrix{{}}, outputs: []models.Matrix{inputs}}
	if labels == nil && q.Count.Total() > 1 && 2*net.Outputs() <= mostCases {
		s.cases = 2 * net.Outputs()
	}
	s.forward = make([]kernel.Layer[float64], len(net.Layers))
	for l := range net.Layers {
		s.forward[l].Pack(&net.Layers[l])
		sums := models.NewMatrix(inputs.Rows, net.Layers[l].Out)
		s.forward[l].PreActivate(sums.Values, s.outputs[l].Values, inputs.Rows)
		s.sums, s.outputs = append(s.sums, sums), append(s.outputs, batch.Layer(&net.Layers[l], s.outputs[l]))
	}
	s.returned = net.Head.Returned(s.outputs[len(net.Layers)])
	return s
}

func (s *sample) rows() int { return s.outputs[0].Rows }

// mayFail counts the faults that splitting a neuron of layer l would soften.
func mayFail(q *prove.Question, l int) int {
	if q.Model.OnSynapses() && l == q.Network.Depth() && !q.Count.IsTotal() {
		return q.Count.In(l) + q.Count.In(l+1)
	}
	return q.Count.In(l)
}

// swing holds how far one fault can move a neuron's output at an input.
func (s *sample) swing(n Neuron, row int) models.Interval {
	layer, y := s.Network.Layer(n.Layer), s.outputs[n.Layer].Row(row)[n.Neuron]
	reached := models.Point(y)
	// To the output, a faulty connection from a neuron is much like a fault of the neuron.
	if !s.Model.OnSynapses() || n.Layer == s.Network.Depth() && s.Count.In(n.Layer+1) > 0 {
		reached = reached.Hull(s.Values(layer.Activation.Range()))
	}
	if s.Model.OnSynapses() && s.Count.In(n.Layer) > 0 {
		z := s.sums[n.Layer].Row(row)[n.Neuron]
		pushed := models.Point(z)
		for j, sent := range s.outputs[n.Layer-1].Row(row) {
			carried := s.ValuesAt(s.Network, s.Box, fault.Fault{Layer: n.Layer, Synapse: true, From: j})
			term, rest := bound.TermRange(layer, n.Neuron, j, carried), z-layer.Term(n.Neuron, j, sent)
			pushed = pushed.Hull(models.Interval{Lo: rest + term.Lo, Hi: rest + term.Hi})
		}
		reached = reached.Hull(layer.Activation.Image(pushed))
	}
	const wildest = 1e6 // for an unlimited value that a later layer tames
	return models.Interval{Lo: max(reached.Lo-y, -wildest), Hi: min(reached.Hi-y, wildest)}
}

// loads measures a neuron that has so many copies, for each input and case. For a classifier a
// load is the share of a margin that the fault uses up, and otherwise the share of an output's
// budget, or without a budget the change itself.
func (s *sample) loads(n Neuron, copies int) []float32 {
	next := s.Network.Layer(n.Layer + 1)
	column := make([]float64, next.Out)
	for k := range column {
		column[k] = next.Row(k)[n.Neuron] / float64(copies)
	}
	var rows []int
	var values []float64
	for row := range s.rows() {
		swing := s.swing(n, row)
		for _, change := range [2]float64{swing.Lo, swing.Hi} {
			if change != 0 {
				rows = append(rows, row)
				for k, z := range s.sums[n.Layer+1].Row(row) {
					values = append(values, z+change*column[k])
				}
			}
		}
	}
	for l := n.Layer + 1; l <= s.Network.Depth(); l++ {
		kernel.Activate(s.Network.Layer(l).Activation, values, values)
		sums := make([]float64, len(rows)*s.Network.Layer(l+1).Out)
		s.forward[l].PreActivate(sums, values, len(rows))
		values = sums
	}
	loads, width := make([]float32, s.rows()*s.cases), s.Network.Outputs()
	for k, row := range rows {
		s.note(loads[row*s.cases:][:s.cases], row, values[k*width:][:width])
	}
	return loads
}

// heaviest stands for any greater load, and for an overflow, so that sums of loads stay finite.
const heaviest = 1e30

func (s *sample) note(loads []float32, row int, faulty []float64) {
	healthy := s.outputs[len(s.outputs)-1].Row(row)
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
