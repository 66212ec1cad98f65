package op

import (
	"reflect"
	"slices"

	"ftnet/models"
)

// Chain is the network in which each node reads the one before. It fills in their From.
func Chain(nodes ...models.Node) *models.Network {
	inputs, _ := nodes[0].Op.Size()
	net := &models.Network{InputShape: []int{inputs}, Nodes: slices.Clone(nodes)}
	for i := range net.Nodes {
		net.Nodes[i].From = []int{i}
	}
	return net
}

// DenseNode is a fully connected layer with a row of weights for each bias.
func DenseNode(weights, bias []float64, activation models.Activation) models.Node {
	return models.Node{Op: NewDense(weights, bias), Activation: activation}
}

// RadialNode is a layer of Gaussians with a row of centres for each σ.
func RadialNode(centres, sigma []float64) models.Node {
	return models.Node{Op: NewRadial(centres, sigma), Activation: models.NewActivation(models.Gaussian)}
}

// Clone returns a copy of a network whose nodes, parameters and head can be changed.
func Clone(net *models.Network) *models.Network {
	clone := &models.Network{InputShape: slices.Clone(net.InputShape), Nodes: slices.Clone(net.Nodes), Head: net.Head}
	clone.Head.Scale, clone.Head.Shift = slices.Clone(net.Head.Scale), slices.Clone(net.Head.Shift)
	for i := range clone.Nodes {
		node := &clone.Nodes[i]
		node.From, node.Op = slices.Clone(node.From), CloneOp(node.Op)
	}
	return clone
}

// CloneOp returns a copy of an operator with parameters of its own. Its other lists stay shared.
func CloneOp(o models.Op) models.Op {
	clone := Alias(o)
	for _, p := range clone.Parameters() {
		p.Values = slices.Clone(p.Values)
	}
	return clone
}

// Alias returns a copy of an operator whose parameters can be given other slices of values.
func Alias(o models.Op) models.Op {
	original := reflect.ValueOf(o).Elem()
	copied := reflect.New(original.Type())
	copied.Elem().Set(original)
	return copied.Interface().(models.Op)
}
