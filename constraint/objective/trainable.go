package objective

import (
	"slices"

	"ftnet/models"
	"ftnet/models/op"
)

// NodesAreLayers reports whether node l of a network is its layer l, and has biases. Only such a network
// can take in the standardisation of its inputs.
func NodesAreLayers(net *models.Network) bool {
	radial := IsRadial(net.Node(1))
	for i, node := range net.Nodes {
		layer, dense := node.Op.(*op.Dense)
		if !slices.Equal(node.From, []int{i}) || !dense && (i > 0 || !radial) || dense && layer.Bias.Absent && !radial {
			return false
		}
	}
	return true
}

// Learnt lists the nodes whose weights are learnt: entry l is that of [Network.Layers] l.
func Learnt(net *models.Network) (nodes []int) {
	for i := 1; i <= len(net.Nodes); i++ {
		if net.Node(i).Op.Role() == models.Weighs {
			nodes = append(nodes, i)
		}
	}
	return nodes
}

// IsRadial reports whether a node of a trainable network has centres and σ, and not weights and biases.
func IsRadial(node *models.Node) bool {
	_, radial := node.Op.(*op.Radial)
	return radial
}
