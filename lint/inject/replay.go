package inject

import (
	"fmt"
	"math"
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
		copy(outputs.Row(i), s.eval(1, hits, rows.Row(row)))
	})
	return outputs, nil
}

// eval is the reference that says what hits mean: one row, from what layer first receives, with
// every sum done in full.
func (s *sampler) eval(first int32, hits []hit, values []float64) []float64 {
	for l := first; int(l) <= len(s.net.Layers); l++ {
		values, hits = s.respond(l, hits, values)
		values, hits = s.misreport(l, hits, values)
	}
	return values
}

// respond gives a layer's outputs under the hits on its connections, and the hits that are left.
func (s *sampler) respond(l int32, hits []hit, received []float64) ([]float64, []hit) {
	layer, overflows := s.net.Layer(int(l)), s.flipsBits()
	outputs := make([]float64, layer.Out)
	var summer summer
	for j := range outputs {
		var own []hit
		own, hits = leading(hits, func(h *hit) bool { return h.layer == l && h.onConnection() && int(h.neuron) == j })
		sum := summer.sum(layer, j, own, received)
		if overflows {
			sum = overflow(sum)
		}
		outputs[j] = layer.Activation.Eval(sum)
	}
	return outputs, hits
}

// misreport gives a copy of a layer's outputs under the hits on its neurons, and the hits that are left.
func (s *sampler) misreport(l int32, hits []hit, outputs []float64) ([]float64, []hit) {
	own, hits := leading(hits, func(h *hit) bool { return h.layer == l })
	outputs = slices.Clone(outputs)
	for _, h := range own {
		outputs[h.neuron] = s.output(&h, outputs[h.neuron])
	}
	return outputs, hits
}

// deviation is the largest change of what the model returns. The layers before the first hit are done once.
func (s *sampler) deviation(hits []hit, values []float64) (largest float64) {
	l := int32(1)
	for ; len(hits) > 0 && (l < hits[0].layer || l == hits[0].layer && !hits[0].onConnection()); l++ {
		values, _ = s.respond(l, nil, values)
	}
	faulty, hits := s.misreport(l-1, hits, values)
	healthy := s.eval(l, nil, values)
	faulty = s.eval(l, hits, faulty)
	if slices.ContainsFunc(faulty, func(y float64) bool { return !models.Finite(y) }) {
		return math.NaN() // whatever the head makes of it
	}
	s.net.Head.Apply(healthy)
	s.net.Head.Apply(faulty)
	for k, y := range faulty {
		largest = max(largest, math.Abs(y-healthy[k]))
	}
	return largest
}

// output is what a faulty neuron sends in place of healthy.
func (s *sampler) output(h *hit, healthy float64) float64 {
	if h.effect == flipNeuron {
		return s.Format.flip(healthy+0, h.flips, s.largestOutput[h.layer-1]) // adding 0 turns −0 into 0
	}
	return h.value
}

// summer is scratch memory for one neuron's faulty weights and signals.
type summer struct{ weights, received []float64 }

// sum is a neuron's pre-activation under the hits on its own connections.
func (s *summer) sum(layer *models.Layer, neuron int, hits []hit, received []float64) float64 {
	weights := layer.Row(neuron)
	if len(hits) > 0 {
		scratch, changed := &s.weights, &weights
		if hits[0].effect == setSynapse { // a plan has one model for all connections
			scratch, changed = &s.received, &received
		}
		*scratch = append((*scratch)[:0], *changed...)
		for i := range hits {
			(*scratch)[hits[i].from] = hits[i].value
		}
		*changed = *scratch
	}
	if layer.Radial() {
		alone := models.Layer{In: layer.In, Weights: weights, Sigma: layer.Sigma[neuron:], Activation: layer.Activation}
		return alone.PreActivation(0, received)
	}
	return floats.Dot(weights, received) + layer.Bias[neuron]
}
