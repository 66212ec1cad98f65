package fault

import (
	"slices"

	"ftnet/models"
	"ftnet/models/op"
)

// OutputLayer is the layer that the outputs count as: one after the last, unless the last gives them all.
// The inputs are layer 0. Only campaigns let either fail.
func (a *Atlas) OutputLayer() int {
	if last := len(a.Layers); last == a.Depth+1 && a.Net.Width(a.Layers[last-1].Node) == a.Net.Outputs() {
		return last
	}
	return len(a.Layers) + 1
}

// AtEnd reports whether a fault is of an input or an output.
func (a *Atlas) AtEnd(f Fault) bool { return f.OnNeuron() && (f.Layer < 1 || f.Layer > a.Depth) }

// NeuronNodes lists the nodes whose values, one after another, are the neurons of layer l. The inputs
// and outputs of an integer network are its first and last codes.
func (a *Atlas) NeuronNodes(l int) []int {
	switch {
	case l == 0 && a.Net.Integer():
		return firstCodes(a.Net)
	case l == 0:
		return []int{0}
	case l > 0 && l <= a.Depth:
		return []int{a.Layers[l-1].Node}
	case l != a.OutputLayer():
		return nil
	}
	nodes := []int{len(a.Net.Nodes)}
	if a.Net.Integer() {
		nodes = lastCodes(a.Net, nodes[0])
	}
	return slices.DeleteFunc(nodes, func(node int) bool { // a value is one site, in one layer
		return slices.ContainsFunc(a.Layers[:a.Depth], func(hidden models.Layer) bool { return hidden.Node == node })
	})
}

// Locate gives the node that a valid fault strikes, and the fault with its neuron counted within that node.
func (a *Atlas) Locate(f Fault) (int, Fault) {
	if !a.AtEnd(f) {
		return a.Node(f), f
	}
	nodes := a.NeuronNodes(f.Layer)
	for len(nodes) > 1 && f.Neuron >= a.Net.Width(nodes[0]) {
		f.Neuron -= a.Net.Width(nodes[0])
		nodes = nodes[1:]
	}
	return nodes[0], f
}

func firstCodes(net *models.Network) (nodes []int) {
	for i, node := range net.Nodes {
		if _, quantises := node.Op.(*op.Quantise); quantises {
			nodes = append(nodes, i+1)
		}
	}
	return nodes
}

// lastCodes lists, in order, the nodes of codes that node i's values are made from by float arithmetic alone.
func lastCodes(net *models.Network, i int) (nodes []int) {
	if _, coded := net.Coding(i); coded || i == 0 {
		return []int{i}
	}
	for _, from := range net.Node(i).From {
		nodes = append(nodes, lastCodes(net, from)...)
	}
	return slices.Compact(slices.Sorted(slices.Values(nodes)))
}
