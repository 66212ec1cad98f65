package models

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Node applies an operator, and then an activation, to the values of earlier nodes.
type Node struct {
	Name string // in the file
	Op   Op
	// From lists the nodes whose values, one after another, are the operator's input. Node 0 is
	// the network's input.
	From       []int
	Activation Activation
	// Plane is the number of values in one feature map of a convolution's output, which has its
	// channels one after another. It is 0 where the values form no maps.
	Plane int
	// Gain is the factor that tuning K folded into the operator, or 0 for none. It changes no
	// output: it only lets K and the weights be shown as they were trained.
	Gain float64
	File Computation
}

// Width counts the node's values.
func (n *Node) Width() int {
	_, out := n.Op.Size()
	return out
}

// Activates reports whether the node's values come from an activation.
func (n *Node) Activates() bool { return n.Activation.Kind != Identity || n.Op.Role() == Activates }

// FoldedGain is Gain, with 1 for none.
func (n *Node) FoldedGain() float64 {
	if n.Gain == 0 {
		return 1
	}
	return n.Gain
}

// Received is the operator's input, given the values of all earlier nodes. Where it reads several
// nodes, they are copied into room.
func Received[T any](n *Node, values [][]T, room []T) []T {
	if len(n.From) == 1 {
		return values[n.From[0]]
	}
	room = room[:0]
	for _, from := range n.From {
		room = append(room, values[from]...)
	}
	return room
}

// Tier is a row of neurons: what a table lists, and what a fault's first number counts.
//
// Each operator with weights begins one. Its neurons are its values after any scaling,
// normalisation and activation that follow directly. An activation anywhere else after weights,
// such as after a skip connection, is a layer too. Output layers, which lead to no further weights
// and have no activation, come last, and their neurons do not fail.
type Tier struct {
	Node    int // whose values are the neurons
	Weights int // the node that holds the weights, or 0 for none
	Output  bool
}

// Node returns node i, counted from 1.
func (n *Network) Node(i int) *Node { return &n.Nodes[i-1] }

// Width counts the values of node i. Node 0 is the input.
func (n *Network) Width(i int) int {
	if i == 0 {
		return n.Inputs()
	}
	return n.Node(i).Width()
}

// Readers lists, for the input and each node, the nodes that read it.
func (n *Network) Readers() [][]int {
	readers := make([][]int, len(n.Nodes)+1)
	for i := range n.Nodes {
		for _, from := range n.Nodes[i].From {
			readers[from] = append(readers[from], i+1)
		}
	}
	return readers
}

// Tiers lists the layers: entry l−1 is layer l. It walks the whole graph, so keep the result.
func (n *Network) Tiers() []Tier {
	last, readers := len(n.Nodes), n.Readers()
	weighs := func(i int) bool { return n.Node(i).Op.Role() == Weighs }
	beforeWeights, afterWeights, weightsOf := make([]bool, last+1), make([]bool, last+1), make([]int, last+1)
	for i := last; i > 0; i-- {
		beforeWeights[i] = slices.ContainsFunc(readers[i], func(reader int) bool { return weighs(reader) || beforeWeights[reader] })
	}
	var hidden, outputs []Tier
	for i := 1; i <= last; i++ {
		node := n.Node(i)
		afterWeights[i] = weighs(i) || slices.ContainsFunc(node.From, func(from int) bool { return afterWeights[from] })
		if weighs(i) {
			weightsOf[i] = i
		}
		switch tier := (Tier{Node: i, Weights: weightsOf[i]}); {
		case node.Activates() && afterWeights[i] && i < last:
			hidden = append(hidden, tier)
		case tier.Weights == 0:
		case len(readers[i]) == 1 && n.continuesLayer(readers[i][0]):
			weightsOf[readers[i][0]] = tier.Weights
		case beforeWeights[i]:
			hidden = append(hidden, tier)
		default:
			tier.Output = true
			outputs = append(outputs, tier)
		}
	}
	return append(hidden, outputs...)
}

func (n *Network) continuesLayer(i int) bool {
	node := n.Node(i)
	return len(node.From) == 1 && (node.Op.Role() == Adjusts || node.Op.Role() == Activates)
}

// HiddenTiers lists the layers whose neurons can fail, 1…L.
func (n *Network) HiddenTiers() []Tier {
	return slices.DeleteFunc(n.Tiers(), func(t Tier) bool { return t.Output })
}

// Run evaluates the network in plain float64, and returns the input and every node's values.
// If edit is not nil, it may change each node's values before later nodes read them.
func (n *Network) Run(input []float64, edit func(node int, received, values []float64)) [][]float64 {
	values := append(make([][]float64, 0, len(n.Nodes)+1), input)
	for i := range n.Nodes {
		node := &n.Nodes[i]
		received, own := Received(node, values, nil), make([]float64, node.Width())
		node.Op.Eval(own, received)
		for j, z := range own {
			own[j] = node.Activation.Eval(z)
		}
		if edit != nil {
			edit(i+1, received, own)
		}
		values = append(values, own)
	}
	return values
}

func (n *Network) validateGraph() error {
	if len(n.Nodes) == 0 || len(n.InputShape) == 0 || slices.Min(n.InputShape) < 1 {
		return errors.New("the network has no input or no operator")
	}
	for i := range n.Nodes {
		if err := n.validateNode(i + 1); err != nil {
			return fmt.Errorf("%s: %w", n.NodeLabel(i+1), err)
		}
	}
	if unread := slices.IndexFunc(n.Readers()[1:], func(r []int) bool { return r == nil }) + 1; unread < len(n.Nodes) {
		return fmt.Errorf("%s does not lead to the output", n.NodeLabel(unread))
	}
	if last := n.Node(len(n.Nodes)).Activation; last.Kind != Identity {
		return fmt.Errorf("the output layer has the activation %s: set it aside as the head", last)
	}
	if n.Depth() == 0 {
		return errors.New("the network has no hidden layer, so it has no neuron that could fail")
	}
	return n.Head.Validate(n.Outputs())
}

// NodeLabel names node i for a message.
func (n *Network) NodeLabel(i int) string {
	if node := n.Node(i); node.Name != "" {
		return fmt.Sprintf("%s %.80q", node.Op.Kind(), node.Name)
	}
	return fmt.Sprintf("node %d (%s)", i, n.Node(i).Op.Kind())
}

func (n *Network) validateNode(i int) error {
	node, received := n.Node(i), 0
	if err := errors.Join(node.Op.Validate(), node.Activation.Validate()); err != nil {
		return err
	}
	for _, from := range node.From {
		if from < 0 || from >= i {
			return fmt.Errorf("it reads node %d, which does not come before it", from)
		}
		received += n.Width(from)
	}
	in, out := node.Op.Size()
	switch {
	case in != received || in < 1 || out < 1:
		return fmt.Errorf("it takes %d values and gives %d, but gets %d", in, out, received)
	case node.Plane < 0 || node.Plane > 0 && out%node.Plane != 0:
		return fmt.Errorf("its %d values do not form maps of %d", out, node.Plane)
	case !(node.Gain >= 0) || math.IsInf(node.Gain, 1):
		return fmt.Errorf("the gain is %v, and it must be positive and finite", node.Gain)
	}
	for k, p := range node.Op.Parameters() {
		if !Finite(p.Max()) {
			at, label := firstNotFinite(p.Values), fmt.Sprintf("tensor %.80q", p.Name)
			if p.Name == "" {
				label = fmt.Sprintf("parameter %d", k+1)
			}
			return fmt.Errorf("value %d of %s is %v, and every weight must be finite", at, label, p.Values[at])
		}
	}
	return nil
}
