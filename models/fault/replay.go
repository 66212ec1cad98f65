package fault

import (
	"math"
	"slices"

	"ftnet/models"
)

// Placed is the faults of a set by the node that they strike: entry i is for node i.
type Placed []Set

// Place finds the nodes of a valid set's faults.
func (s Set) Place(net *models.Network) Placed {
	placed, layers := make(Placed, len(net.Nodes)+1), net.Layers()
	for _, f := range s {
		node := f.Node(layers)
		placed[node] = append(placed[node], f)
	}
	return placed
}

// Strike changes one row of a node's values as the faults in it do. received is its operator's input.
func (s Set) Strike(node *models.Node, received, values []float64) {
	for i, f := range s {
		// Each neuron is summed afresh, and once: taking the lost term out could cancel.
		if f.Synapse && !slices.ContainsFunc(s[:i], f.entersSameNeuron) {
			carried := slices.Clone(received)
			for _, other := range s[i:] {
				if f.entersSameNeuron(other) {
					carried[other.From] = other.Value
				}
			}
			values[f.Neuron] = node.Activation.Eval(node.Op.(models.Connected).Sum(f.Neuron, carried))
		}
	}
	for _, f := range s {
		from, to := f.Neurons(node)
		for j := from; j < to && !f.Synapse; j++ {
			values[j] = f.Value
		}
	}
}

func (f Fault) entersSameNeuron(other Fault) bool { return other.Synapse && other.Neuron == f.Neuron }

// Values returns the input and every node's values under the faults of a valid set.
func (s Set) Values(net *models.Network, input []float64) [][]float64 {
	placed := s.Place(net)
	return net.Run(input, func(node int, received, values []float64) { placed[node].Strike(net.Node(node), received, values) })
}

// Eval returns the logits under the faults of a valid set. It is the plain float64 reference that
// witnesses are replayed on.
func (s Set) Eval(net *models.Network, input []float64) []float64 {
	values := s.Values(net, input)
	return values[len(values)-1]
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
