package models

import "slices"

// Layer is a row of neurons: what a table lists, and what a fault's first number counts.
//
// Each operator with weights begins one. Its neurons are its values after any scaling,
// normalisation and activation that follow directly. An activation anywhere else after weights,
// such as after a skip connection, is a layer too. Output layers, which lead to no further weights
// and have no activation, come last, and their neurons do not fail.
type Layer struct {
	Node    int // whose values are the neurons
	Weights int // the node that holds the weights, or 0 for none
	Output  bool
}

// Layers lists the layers: entry l−1 is layer l. It walks the whole graph, so keep the result.
func (n *Network) Layers() []Layer {
	last, readers := len(n.Nodes), n.Readers()
	weighs := func(i int) bool { return n.Node(i).Op.Role() == Weighs }
	beforeWeights, afterWeights, weightsOf := make([]bool, last+1), make([]bool, last+1), make([]int, last+1)
	for i := last; i > 0; i-- {
		beforeWeights[i] = slices.ContainsFunc(readers[i], func(reader int) bool { return weighs(reader) || beforeWeights[reader] })
	}
	var hidden, outputs []Layer
	for i := 1; i <= last; i++ {
		node := n.Node(i)
		afterWeights[i] = weighs(i) || slices.ContainsFunc(node.From, func(from int) bool { return afterWeights[from] })
		if weighs(i) {
			weightsOf[i] = i
		}
		switch layer := (Layer{Node: i, Weights: weightsOf[i]}); {
		case node.Activates() && afterWeights[i] && i < last:
			hidden = append(hidden, layer)
		case layer.Weights == 0:
		case len(readers[i]) == 1 && n.continuesLayer(readers[i][0]):
			weightsOf[readers[i][0]] = layer.Weights
		case beforeWeights[i]:
			hidden = append(hidden, layer)
		default:
			layer.Output = true
			outputs = append(outputs, layer)
		}
	}
	return append(hidden, outputs...)
}

func (n *Network) continuesLayer(i int) bool {
	node := n.Node(i)
	return len(node.From) == 1 && (node.Op.Role() == Adjusts || node.Op.Role() == Activates)
}

// HiddenLayers lists the layers whose neurons can fail, 1…L.
func (n *Network) HiddenLayers() []Layer {
	return slices.DeleteFunc(n.Layers(), func(t Layer) bool { return t.Output })
}
