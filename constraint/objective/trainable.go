package objective

import (
	"fmt"
	"slices"

	"ftnet/models"
	"ftnet/models/fold"
	"ftnet/models/op"
)

// Trainable folds a network into the form that this package works on: a chain of dense nodes, of
// which the first may be radial. Node l of the result is layer l.
func Trainable(net *models.Network) (*models.Network, error) {
	chain := fold.Network(net, false)
	for i := 1; i <= len(chain.Nodes); i++ {
		var obstacle string
		switch node := chain.Node(i); {
		case !slices.Equal(node.From, []int{i - 1}):
			obstacle = "is on a branch or joins several"
		case IsRadial(node) && (i > 1 || node.Activation.Kind != models.Gaussian):
			obstacle = "is not a first layer of Gaussians"
		case IsRadial(node), isDense(node):
			continue
		case node.Op.Role() == models.Weighs:
			obstacle = "is not fully connected"
		default:
			obstacle = "does not fold into a fully connected layer"
		}
		return nil, fmt.Errorf("only a chain of fully connected layers or an RBF network can be trained, and %s %s", chain.NodeLabel(i), obstacle)
	}
	return chain, nil
}

// IsRadial reports whether a node of a trainable network has centres and σ, and not weights and biases.
func IsRadial(node *models.Node) bool {
	_, radial := node.Op.(*op.Radial)
	return radial
}

func isDense(node *models.Node) bool {
	_, dense := node.Op.(*op.Dense)
	return dense
}
