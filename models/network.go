// Package models describes a feed-forward network as plain data.
//
// Layers count from 1 and neurons from 0. Layers 1…L are hidden and layer L+1 is the linear
// output. Weights are the ones a deployment computes with: input scaling, output scaling and
// any tuning of K are already folded in. A network is never changed once it is shared.
package models

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
)

// Network is a graph of operators, as a file stores it.
type Network struct {
	// InputShape is that of one row, which is flattened in the file's own order.
	InputShape []int
	// Nodes count from 1, and each reads only earlier ones. The last gives the logits.
	Nodes []Node
	Head  Head

	// Layers is scaffolding: the folded chain of dense layers, for code that is not on Nodes yet.
	// It is nil if the network is no such chain. Where Nodes is nil, op.Graph makes them from it.
	Layers []Layer
}

// Depth is L, the number of hidden layers.
func (n *Network) Depth() int {
	if n.Layers != nil {
		return len(n.Layers) - 1
	}
	return len(n.HiddenTiers())
}

// Inputs is the width of the input.
func (n *Network) Inputs() int {
	if n.Nodes == nil {
		return n.Layers[0].In
	}
	inputs := 1
	for _, size := range n.InputShape {
		inputs *= size
	}
	return inputs
}

// Outputs is the width of the output.
func (n *Network) Outputs() int {
	if n.Nodes == nil {
		return n.Output().Out
	}
	return n.Width(len(n.Nodes))
}

// Layer returns layer l, counted from 1.
func (n *Network) Layer(l int) *Layer { return &n.Layers[l-1] }

// Hidden returns layers 1…L.
func (n *Network) Hidden() []Layer { return n.Layers[:n.Depth()] }

// Output returns layer L+1.
func (n *Network) Output() *Layer { return &n.Layers[n.Depth()] }

// Widths lists the inputs, then the neurons of every layer.
func (n *Network) Widths() []int {
	widths := []int{n.Inputs()}
	if n.Nodes != nil {
		for _, tier := range n.HiddenTiers() {
			widths = append(widths, n.Width(tier.Node))
		}
		return append(widths, n.Outputs())
	}
	for i := range n.Layers {
		widths = append(widths, n.Layers[i].Out)
	}
	return widths
}

// Neurons counts the hidden neurons.
func (n *Network) Neurons() int {
	total, widths := 0, n.Widths()
	for _, width := range widths[1 : len(widths)-1] {
		total += width
	}
	return total
}

// MultiplyAdds is the cost of one evaluation. It may walk the whole graph, so keep the result.
func (n *Network) MultiplyAdds() int {
	total := 0
	for i := range n.Nodes {
		total += MultiplyAdds(n.Nodes[i].Op)
	}
	if n.Nodes == nil {
		for i := range n.Layers {
			total += len(n.Layers[i].Weights)
		}
	}
	return total
}

// Eval returns the outputs before the head. It is the plain float64 reference.
func (n *Network) Eval(input []float64) []float64 {
	if n.Nodes != nil {
		return n.Run(input, nil)[len(n.Nodes)]
	}
	values := input
	for i := range n.Layers {
		values = n.Layers[i].Eval(values)
	}
	return values
}

// Headless is the network that returns n's logits. It shares n's layers.
func (n *Network) Headless() *Network {
	headless := *n
	headless.Head = Head{}
	return &headless
}

// Clone is scaffolding: it copies Layers and drops Nodes. Use op.Clone.
func (n *Network) Clone() *Network {
	clone := &Network{Layers: slices.Clone(n.Layers), Head: n.Head}
	clone.Head.Scale, clone.Head.Shift = slices.Clone(n.Head.Scale), slices.Clone(n.Head.Shift)
	for i := range clone.Layers {
		layer := &clone.Layers[i]
		layer.Weights = slices.Clone(layer.Weights)
		layer.Bias = slices.Clone(layer.Bias)
		layer.Sigma = slices.Clone(layer.Sigma)
	}
	return clone
}

// Digest is a SHA-256 of every number that the network computes with, whatever file holds them.
func (n *Network) Digest() string {
	hash := sha256.New()
	var tensors [][]float64
	for _, node := range n.Nodes {
		for _, p := range node.Op.Parameters() {
			tensors = append(tensors, p.Values)
		}
	}
	for _, layer := range n.Layers {
		if n.Nodes == nil {
			tensors = append(tensors, layer.Weights, layer.Bias, layer.Sigma)
		}
	}
	{
		for _, values := range tensors {
			encoded := make([]byte, 0, 8*len(values))
			for _, value := range values {
				if value == 0 {
					value = 0 // a reader's folding may turn −0 into 0
				}
				encoded = binary.LittleEndian.AppendUint64(encoded, math.Float64bits(value))
			}
			hash.Write(encoded)
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// Validate checks the shapes and the activations, and that every number is finite.
func (n *Network) Validate() error {
	if n.Nodes != nil {
		return n.validateGraph()
	}
	if len(n.Layers) < 2 {
		return errors.New("the network has no hidden layer, so it has no neuron that could fail")
	}
	for i := range n.Layers {
		layer := &n.Layers[i]
		if err := layer.validate(); err != nil {
			return fmt.Errorf("layer %d: %w", i+1, err)
		}
		if i > 0 && layer.In != n.Layers[i-1].Out {
			return fmt.Errorf("layer %d takes %d values but layer %d gives %d", i+1, layer.In, i, n.Layers[i-1].Out)
		}
		if i > 0 && layer.Radial() {
			return fmt.Errorf("layer %d is radial, which only the first layer may be", i+1)
		}
	}
	if last := n.Output().Activation; last.Kind != Identity {
		return fmt.Errorf("the output layer has the activation %s: set it aside as the head", last)
	}
	return n.Head.Validate(n.Outputs())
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
