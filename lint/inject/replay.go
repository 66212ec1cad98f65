package inject

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/parallel"
	"ftnet/models"
)

// Replay returns the outputs before the head that one trial of a campaign gives for rows
// from…to−1, in plain float64. The rows must be the campaign's.
func Replay(net *models.Network, rows models.Matrix, plan Plan, trial int64, from, to int) (models.Matrix, error) {
	s, err := newSampler(net, rows, plan)
	if err != nil {
		return models.Matrix{}, err
	}
	if trial < 0 || trial >= s.Trials {
		return models.Matrix{}, fmt.Errorf("the campaign has no trial %d: its trials are 0 to %d", trial, s.Trials-1)
	}
	outputs, lasting := models.NewMatrix(to-from, net.Outputs()), s.drawer().draw(nil, trial, 0)
	parallel.For(outputs.Rows, func(_, i int) {
		hits, row := lasting, from+i
		if s.PerRow {
			hits = s.drawer().draw(nil, trial, row)
		}
		copy(outputs.Row(i), s.eval(hits, rows.Row(row)))
	})
	return outputs, nil
}

// leading splits off the first hits, for as long as they belong.
func leading(hits []hit, belongs func(*hit) bool) (run, rest []hit) {
	n := 0
	for n < len(hits) && belongs(&hits[n]) {
		n++
	}
	return hits[:n], hits[n:]
}

// eval is the reference that says what hits mean: one row, every sum done in full.
func (s *sampler) eval(hits []hit, input []float64) []float64 {
	values, overflows := input, s.flipsBits()
	for l := int32(1); int(l) <= len(s.net.Layers); l++ {
		layer := s.net.Layer(int(l))
		outputs := make([]float64, layer.Out)
		var own []hit
		for j := range outputs {
			own, hits = leading(hits, func(h *hit) bool { return h.layer == l && h.onConnection() && int(h.neuron) == j })
			sum := faultySum(layer, j, own, values)
			if overflows {
				sum = overflow(sum)
			}
			outputs[j] = layer.Activation.Eval(sum)
		}
		own, hits = leading(hits, func(h *hit) bool { return h.layer == l })
		for _, h := range own {
			outputs[h.neuron] = s.output(&h, outputs[h.neuron])
		}
		values = outputs
	}
	return values
}

// output is what a faulty neuron sends in place of healthy.
func (s *sampler) output(h *hit, healthy float64) float64 {
	if h.effect == flipNeuron {
		return s.Format.flip(healthy+0, h.flips, s.largestOutput[h.layer-1]) // adding 0 turns −0 into 0
	}
	return h.value
}

// faultySum is a neuron's pre-activation under the hits on its own connections.
func faultySum(layer *models.Layer, neuron int, hits []hit, received []float64) float64 {
	weights := layer.Row(neuron)
	if len(hits) > 0 {
		weights, received = slices.Clone(weights), slices.Clone(received)
	}
	for _, h := range hits {
		if h.effect == setWeight {
			weights[h.from] = h.value
		} else {
			received[h.from] = h.value
		}
	}
	if layer.Radial() {
		alone := models.Layer{In: layer.In, Weights: weights, Sigma: layer.Sigma[neuron:], Activation: layer.Activation}
		return alone.PreActivation(0, received)
	}
	return floats.Dot(weights, received) + layer.Bias[neuron]
}
