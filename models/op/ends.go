package op

import (
	"slices"

	"ftnet/models"
)

// End is the input or the output of a network, where ftnet may keep scaling apart from the weights.
type End string

// The ends.
const (
	InputEnd  End = "input"
	OutputEnd End = "output"
)

// Name is that of the end's tensor for [Minus] or [Over] in a file.
func (e End) Name(a Arithmetic) string {
	return string(e) + map[Arithmetic]string{Minus: "_shift", Over: "_scale"}[a]
}

// Scaling is the steps of (x − shift) / scale, without any that does nothing. Quantisers leave a difference
// and a quotient in floating point, where they would round a sum or a product to codes.
func (e End) Scaling(shift, scale []float64) (steps []*Scale) {
	add := func(a Arithmetic, by []float64, idle float64) {
		if slices.ContainsFunc(by, func(v float64) bool { return v != idle }) {
			steps = append(steps, &Scale{Repeat: Repeat{Width: len(by)}, Arithmetic: a, By: models.Parameter{Name: e.Name(a), Values: by}})
		}
	}
	add(Minus, shift, 0)
	add(Over, scale, 1)
	return steps
}

// step is the node's operator if [End.Scaling] made it with this arithmetic, or else nil.
func (e End) step(node models.Node, a Arithmetic) *Scale {
	if step, ok := node.Op.(*Scale); ok && step.Arithmetic == a && step.By.Name == e.Name(a) && len(step.By.Values) == step.Width && !node.Activates() {
		return step
	}
	return nil
}

// Ends is the scaling that comes before a chain of layers, and after it.
type Ends struct{ Before, After []*Scale }

// Around is a chain with the scaling at its ends.
func (e Ends) Around(chain *models.Network) *models.Network {
	nodes := func(steps []*Scale) (nodes []models.Node) {
		for _, step := range steps {
			nodes = append(nodes, models.Node{Op: step, Activation: models.NewActivation(models.Identity)})
		}
		return nodes
	}
	if e.Before == nil && e.After == nil {
		return chain
	}
	whole := Chain(slices.Concat(nodes(e.Before), chain.Nodes, nodes(e.After))...)
	whole.InputShape, whole.Head = chain.InputShape, chain.Head
	return whole
}

// SplitEnds undoes [Ends.Around]. Any other network is returned as it is.
func SplitEnds(net *models.Network) (*models.Network, Ends) {
	var ends Ends
	nodes := net.Nodes
	for i, node := range nodes {
		if !slices.Equal(node.From, []int{i}) {
			return net, ends
		}
	}
	for _, a := range []Arithmetic{Minus, Over} {
		if step := InputEnd.step(nodes[0], a); step != nil && len(nodes) > 1 {
			ends.Before, nodes = append(ends.Before, step), nodes[1:]
		}
	}
	for _, a := range []Arithmetic{Over, Minus} {
		if step := OutputEnd.step(nodes[len(nodes)-1], a); step != nil && len(nodes) > 1 {
			ends.After, nodes = slices.Insert(ends.After, 0, step), nodes[:len(nodes)-1]
		}
	}
	if len(nodes) == len(net.Nodes) {
		return net, ends
	}
	chain := Chain(nodes...)
	chain.InputShape, chain.Head = net.InputShape, net.Head
	return chain, ends
}
