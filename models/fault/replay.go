package fault

import (
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/op"
)

// Placed is the faults of a set by the node that they strike: entry i is for node i.
type Placed []Set

// Place puts a valid set on a network. It returns the network with the faulty stored values, which
// shares all other memory, and the other faults by node.
func (s Set) Place(net *models.Network) (*models.Network, Placed) {
	placed, a, edited := make(Placed, len(net.Nodes)+1), NewAtlas(net), net
	for _, drift := range [2]bool{true, false} { // a stuck value does not drift
		for _, f := range s {
			switch node, f := a.Locate(f); {
			case f.Drifts() != drift:
			case f.Store != Signal:
				edited = a.edit(edited, f)
			case f.Synapse:
				held, _ := net.Coding(net.Node(node).From[0])
				f.Value = held.Nearest(f.Value)
				fallthrough
			default:
				placed[node] = append(placed[node], f)
			}
		}
	}
	return edited, placed
}

// edit writes a fault into a copy of the atlas's network, which it makes as far as is needed.
func (a *Atlas) edit(edited *models.Network, f Fault) *models.Network {
	t := a.Tensor(f)
	if edited == a.Net {
		edited = &models.Network{InputShape: a.Net.InputShape, Nodes: slices.Clone(a.Net.Nodes), Head: a.Net.Head}
	}
	node := edited.Node(t.Node)
	if node.Op == a.Net.Node(t.Node).Op {
		node.Op = op.Alias(node.Op)
	}
	p := node.Op.Parameters()[t.Place]
	if &p.Values[0] == &t.Values[0] {
		p.Values = slices.Clone(p.Values)
	}
	values := p.Values
	if !f.Drifts() {
		values[t.Index(f)] = f.Stores(t)
		return edited
	}
	for index := range values {
		values[index] = f.Drifted(t, index)
	}
	return edited
}

// Sends is what a neuron sends under a fault of its own.
func (f Fault) Sends(held models.Coding, healthy float64) float64 {
	if f.Flips != 0 {
		return held.Flip(healthy+0, f.Flips) // adding 0 turns −0 into 0
	}
	return held.Nearest(f.Value)
}

// Strike is [Set.Strike] for node i of a network, which may be its input.
func (p Placed) Strike(net *models.Network, i int, received, values []float64) {
	if p[i] != nil {
		p[i].strike(net.Node(max(i, 1)), net.Held(i), received, values)
	}
}

// strike changes one row of a layer's values as the faults in it do. received is its operator's input.
func (s Set) strike(node *models.Node, held models.Coding, received, values []float64) {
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
			values[j] = f.Sends(held, values[j])
		}
	}
}

func (f Fault) entersSameNeuron(other Fault) bool { return other.Synapse && other.Neuron == f.Neuron }

// Values returns the input and every node's values under the faults of a valid set.
func (s Set) Values(net *models.Network, input []float64) [][]float64 {
	net, placed := s.Place(net)
	if placed[0] != nil {
		input = slices.Clone(input)
		placed.Strike(net, 0, nil, input)
	}
	return net.Run(input, func(node int, received, values []float64) { placed.Strike(net, node, received, values) })
}

// Eval returns the logits under the faults of a valid set. It is the plain float64 reference that
// witnesses are replayed on.
func (s Set) Eval(net *models.Network, input []float64) []float64 {
	values := s.Values(net, input)
	return values[len(values)-1]
}

// Broken stands for the change of an output that has become NaN or infinite.
const Broken = math.MaxFloat64

// Breaks reports whether the set's flipped bits have left a logit that is not finite.
func (s Set) Breaks(logits []float64) bool {
	return slices.ContainsFunc(logits, func(y float64) bool { return !models.Finite(y) }) && slices.ContainsFunc(s, func(f Fault) bool { return f.Flips != 0 })
}

// Changes has the size of the change that the set makes, at an input, to each output that the model returns.
// Where flipped bits leave a logit that is not finite, every change is [Broken].
func (s Set) Changes(net *models.Network, input []float64) []float64 {
	healthy, changes := net.Eval(input), s.Eval(net, input)
	if s.Breaks(changes) {
		return slices.Repeat([]float64{Broken}, len(changes))
	}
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
