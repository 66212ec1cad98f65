// Package models describes a feed-forward network as plain data: a graph of operators with the
// parameters that its file stores.
//
// Layers count from 1 and neurons from 0. A network is never changed once it is shared.
package models

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math"
)

// Network is a graph of operators, as a file stores it.
type Network struct {
	// InputShape is that of one row, which is flattened in the file's own order.
	InputShape []int
	// Nodes count from 1, and each reads only earlier ones. The last gives the logits.
	Nodes []Node
	Head  Head
}

// Depth is L, the number of hidden layers.
func (n *Network) Depth() int { return len(n.HiddenLayers()) }

// Inputs is the width of the input.
func (n *Network) Inputs() int {
	inputs := 1
	for _, size := range n.InputShape {
		inputs *= size
	}
	return inputs
}

// Outputs is the width of the output.
func (n *Network) Outputs() int { return n.Width(len(n.Nodes)) }

// Widths lists the inputs, the neurons of every hidden layer, and the outputs.
func (n *Network) Widths() []int {
	widths := []int{n.Inputs()}
	for _, layer := range n.HiddenLayers() {
		widths = append(widths, n.Width(layer.Node))
	}
	return append(widths, n.Outputs())
}

// Neurons counts the hidden neurons.
func (n *Network) Neurons() int {
	total, widths := 0, n.Widths()
	for _, width := range widths[1 : len(widths)-1] {
		total += width
	}
	return total
}

// Values counts what all nodes compute for one row.
func (n *Network) Values() (total int) {
	for i := range n.Nodes {
		total += n.Nodes[i].Width()
	}
	return total
}

// MultiplyAdds is the cost of one evaluation. It may walk the whole graph, so keep the result.
func (n *Network) MultiplyAdds() int {
	total := 0
	for i := range n.Nodes {
		total += MultiplyAdds(n.Nodes[i].Op)
	}
	return total
}

// Eval returns the outputs before the head. It is the plain float64 reference.
func (n *Network) Eval(input []float64) []float64 { return n.Run(input, nil)[len(n.Nodes)] }

// Headless is the network that returns n's logits. It shares n's nodes.
func (n *Network) Headless() *Network {
	headless := *n
	headless.Head = Head{}
	return &headless
}

// Digest is a SHA-256 of every number that the network computes with, whatever file holds them.
func (n *Network) Digest() string {
	hash := sha256.New()
	for _, node := range n.Nodes {
		for _, p := range node.Op.Parameters() {
			encoded := make([]byte, 0, 8*len(p.Values))
			for _, value := range p.Values {
				if value == 0 {
					value = 0 // a reader may turn −0 into 0
				}
				encoded = binary.LittleEndian.AppendUint64(encoded, math.Float64bits(value))
			}
			hash.Write(encoded)
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// Classes is the number of classes that the outputs stand for. One output is a binary logit.
func (n *Network) Classes() int { return max(2, n.Outputs()) }

// TopClass returns the class that the outputs pick, the lowest on a tie.
func TopClass(outputs []float64) int {
	if len(outputs) == 1 {
		if outputs[0] > 0 {
			return 1
		}
		return 0
	}
	top := 0
	for class, score := range outputs {
		if score > outputs[top] {
			top = class
		}
	}
	return top
}

// Margin is the lead of a class over the best other one. The class is right only if it is positive.
func Margin(outputs []float64, class int) float64 {
	if len(outputs) == 1 {
		return float64(2*class-1) * outputs[0]
	}
	rival := math.Inf(-1)
	for other, score := range outputs {
		if other != class {
			rival = max(rival, score)
		}
	}
	return outputs[class] - rival
}

// RightRows lists, in order, the rows of outputs whose label is strictly on top.
func RightRows(outputs Matrix, labels []int) []int {
	var right []int
	for row, label := range labels {
		if Margin(outputs.Row(row), label) > 0 {
			right = append(right, row)
		}
	}
	return right
}
