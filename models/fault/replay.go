package fault

import (
	"math"
	"slices"

	"ftnet/models"
)

// Eval returns the outputs before the head under the faults of a valid set. It is the plain
// float64 reference that witnesses are replayed on.
func (s Set) Eval(net *models.Network, input []float64) []float64 {
	values := input
	for l := 1; l <= len(net.Layers); l++ {
		layer := net.Layer(l)
		outputs := layer.Eval(values)
		for _, f := range s {
			if f.Layer == l && f.Synapse {
				outputs[f.Neuron] = layer.Activation.Eval(layer.PreActivation(f.Neuron, s.received(f, values)))
			}
		}
		for _, f := range s {
			if f.Layer == l && !f.Synapse {
				outputs[f.Neuron] = f.Value
			}
		}
		values = outputs
	}
	return values
}

// received is what reaches the neuron of the fault at over its connections.
func (s Set) received(at Fault, sent []float64) []float64 {
	received := slices.Clone(sent)
	for _, f := range s {
		if f.Synapse && f.Layer == at.Layer && f.Neuron == at.Neuron {
			received[f.From] = f.Value
		}
	}
	return received
}

// Changes has the size of the change that the set makes, at an input, to each output that the model returns.
func (s Set) Changes(net *models.Network, input []float64) []float64 {
	healthy, changes := net.Eval(input), s.Eval(net, input)
	net.Head.Apply(healthy)
	net.Head.Apply(changes)
	for k, faulty := range changes {
		changes[k] = math.Abs(faulty - healthy[k])
	}
	return changes
}

// Deviation is the set's error at an input: the largest of its [Set.Changes].
func (s Set) Deviation(net *models.Network, input []float64) float64 {
	return slices.Max(s.Changes(net, input))
}
