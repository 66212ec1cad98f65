package op

import (
	"fmt"
	"slices"

	"ftnet/models"
)

// Trainable checks that training can work on a network: an RBF network, or fully connected
// layers with sums, concatenations, normalisation, scaling and clips between them.
func Trainable(net *models.Network) error {
	for i := 1; i <= len(net.Nodes); i++ {
		obstacle := ""
		switch node := net.Node(i); o := node.Op.(type) {
		case *Dense, *Add, *Select, *Scale, *BatchNorm, *Clip:
		case *LayerNorm:
			if len(o.Weight.Values) < o.Width {
				obstacle = "normalises parts of a row apart"
			}
		case *Radial:
			if i > 1 || node.Activation.Kind != models.Gaussian || !denseChain(net.Nodes[1:], 1) {
				obstacle = "is not the first layer of a plain RBF network"
			}
		default:
			obstacle = "is a " + o.Kind()
		}
		if obstacle != "" {
			return fmt.Errorf("only an RBF network, or fully connected layers with skips and normalisation, can be trained, and %s %s", net.NodeLabel(i), obstacle)
		}
	}
	return nil
}

// denseChain reports whether the nodes are dense, and each reads the one before, from the node after first.
func denseChain(nodes []models.Node, first int) bool {
	for i, node := range nodes {
		if _, dense := node.Op.(*Dense); !dense || !slices.Equal(node.From, []int{first + i}) {
			return false
		}
	}
	return true
}
