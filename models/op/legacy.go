package op

import "ftnet/models"

// Graph returns the network with its Nodes set. They share the memory of its Layers.
//
// It is scaffolding, and goes when Network.Layers does.
func Graph(net *models.Network) *models.Network {
	if net.Nodes != nil {
		return net
	}
	graph := &models.Network{Layers: net.Layers, Head: net.Head, InputShape: []int{net.Inputs()}}
	for i, layer := range net.Layers {
		node := models.Node{From: []int{i}, Activation: layer.Activation, Gain: layer.Gain, File: layer.File}
		weights := models.Parameter{Values: layer.Weights}
		if layer.Radial() {
			node.Op = &Radial{layer.In, layer.Out, weights, models.Parameter{Values: layer.Sigma}}
		} else {
			node.Op = &Dense{layer.In, layer.Out, weights, models.Parameter{Values: layer.Bias}}
		}
		graph.Nodes = append(graph.Nodes, node)
	}
	return graph
}

// LegacyLayers is the nodes of a plain chain as Layers, or nil for any other graph.
//
// It is scaffolding, and goes when Network.Layers does.
func LegacyLayers(net *models.Network) (layers []models.Layer) {
	for i, node := range net.Nodes {
		layer := models.Layer{Activation: node.Activation, Gain: node.Gain, File: node.File}
		layer.In, layer.Out = node.Op.Size()
		switch o := node.Op.(type) {
		case *Dense:
			layer.Weights, layer.Bias = o.Weights.Values, o.Bias.Values
		case *Radial:
			layer.Weights, layer.Sigma = o.Centres.Values, o.Sigma.Values
		}
		if layer.Weights == nil || len(node.From) != 1 || node.From[0] != i {
			return nil
		}
		layers = append(layers, layer)
	}
	return layers
}

// MultiplyAdds is scaffolding for [models.MultiplyAdds].
func MultiplyAdds(o models.Op) int { return models.MultiplyAdds(o) }
