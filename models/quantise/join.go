package quantise

import (
	"slices"

	"ftnet/models"
	"ftnet/models/op"
)

// joined gives each operand that is made of several nodes a node of its own, which can have a coding.
func joined(net *models.Network) *models.Network {
	result, at := &models.Network{InputShape: net.InputShape, Head: net.Head}, []int{0}
	for _, node := range net.Nodes {
		operand, _ := node.Op.Size()
		switch node.Op.(type) {
		case *op.Add, *product:
			operand = node.Width()
		}
		node.From = renumber(node.From, at)
		if _, joins := node.Op.(*op.Select); !joins {
			var operands []int
			first, width := 0, 0
			for k, from := range node.From {
				width += result.Width(from)
				if width%operand != 0 {
					continue
				}
				if k > first {
					result.Nodes = append(result.Nodes, models.Node{Name: node.Name, Op: op.Copy(width), From: slices.Clone(node.From[first : k+1]),
						Activation: models.NewActivation(models.Identity)})
					from = len(result.Nodes)
				}
				operands, first, width = append(operands, from), k+1, 0
			}
			node.From = operands
		}
		result.Nodes = append(result.Nodes, node)
		at = append(at, len(result.Nodes))
	}
	return result
}

func renumber(nodes, at []int) []int {
	renumbered := make([]int, len(nodes))
	for k, node := range nodes {
		renumbered[k] = at[node]
	}
	return renumbered
}
