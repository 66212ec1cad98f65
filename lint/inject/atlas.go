package inject

import (
	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/fault"
)

// atlas adds to a [fault.Atlas] what it takes to go from a hit back to its layer.
type atlas struct {
	*fault.Atlas
	owner   []int             // by node: the layer that it is part of, or else leads to
	inside  []bool            // by node: it is part of its layer, so its outputs are in the places of the neurons
	neurons []fault.Fault     // by node: the first neuron among its values
	stored  [][]*fault.Tensor // by node and parameter
}

func newAtlas(net *models.Network) *atlas {
	nodes := len(net.Nodes) + 1
	a := &atlas{Atlas: fault.NewAtlas(net), neurons: make([]fault.Fault, nodes), stored: make([][]*fault.Tensor, nodes)}
	a.owner, a.inside = a.Owners()
	for l := a.OutputLayer(); l >= 0; l-- {
		first := 0
		for _, node := range a.NeuronNodes(l) {
			a.neurons[node] = fault.Fault{Layer: l, Neuron: first}
			first += net.Width(node)
		}
	}
	for _, t := range a.Tensors() {
		*grow(&a.stored[t.Node], t.Place) = t
	}
	return a
}

func (a *atlas) layerOf(h *changes.Hit) int {
	if h.OnNeuron() {
		return a.neurons[h.Node].Layer
	}
	return a.owner[h.Node]
}

// storedAt gives the stored value that a hit strikes.
func (a *atlas) storedAt(h *changes.Hit) (t *fault.Tensor, index int) {
	t = a.stored[h.Node][h.Parameter]
	return t, int(h.To)*t.PerUnit + int(h.From)
}

// faultOf undoes [changes.HitOf].
func (a *atlas) faultOf(h *changes.Hit) fault.Fault {
	switch {
	case h.OnNeuron():
		f := a.neurons[h.Node]
		return fault.Fault{Layer: f.Layer, Neuron: f.Neuron + int(h.To), Channel: h.Channel, Value: h.Value, Flips: h.Flips}
	case h.Kind == changes.SetConnection:
		return fault.Fault{Layer: a.owner[h.Node], Neuron: int(h.To), Synapse: true, From: int(h.From), Value: h.Value}
	}
	t, index := a.storedAt(h)
	f, held := t.Site(index), t.Coding(index)
	switch {
	case h.Flips != 0 && (!models.Finite(h.Value) || h.Value == held.Flip(t.Values[index], h.Flips)):
		f.Flips = h.Flips
	case held.Nearest(h.Value) == h.Value:
		f.Value = h.Value
	default:
		f.Value, f.Moves = h.Value-t.Values[index], true
	}
	return f
}

func (a *atlas) setOf(hits []changes.Hit) fault.Set {
	set := make(fault.Set, len(hits))
	for i := range hits {
		set[i] = a.faultOf(&hits[i])
	}
	return set
}
