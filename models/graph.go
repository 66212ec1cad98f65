package models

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
