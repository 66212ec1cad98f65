package models

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Validate checks the shapes and the activations, and that every number is finite.
func (n *Network) Validate() error {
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

func firstNotFinite(values []float64) int {
	return slices.IndexFunc(values, func(v float64) bool { return !Finite(v) })
}
