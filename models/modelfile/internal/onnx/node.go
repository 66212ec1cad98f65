package onnx

import (
	"maps"
	"math"
	"slices"

	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// node is one operation with its operands.
type node struct {
	*scope
	op        string
	inputs    []chain.Value
	outputs   []string
	unread    map[string]message // attributes, each removed as it is read
	shortened bool               // a parameter was read as a decimal that is not quite the file's number
}

// noLimit is about the largest float32, which stands for no limit.
const noLimit = 3.4e38

// harmless attributes change nothing in what a supported node computes for inference.
var harmless = []string{"consumed_inputs", "momentum", "ratio", "seed", "saturate", "round_mode", "broadcast"}

// refuseUnread refuses an attribute that could change the function without our knowing.
func (n *node) refuseUnread() {
	for _, name := range slices.Sorted(maps.Keys(n.unread)) {
		if !slices.Contains(harmless, name) {
			refusal.Raise("the attribute %.80q of %.40s is not supported", name, n.op)
		}
	}
}

func (n *node) in(i int) chain.Value {
	if i < len(n.inputs) {
		return n.inputs[i]
	}
	return nil
}

func (n *node) flow() *chain.Flow { return chain.AsFlow(n.in(0)) }

func (n *node) shape() []int { return chain.ShapeOf(n.in(0)) }

func (n *node) attribute(name string) message {
	attribute := n.unread[name]
	delete(n.unread, name)
	return attribute
}

func (n *node) integer(name string, otherwise int) int {
	if attribute := n.attribute(name); attribute != nil {
		return attribute.integer(attributeInt)
	}
	return otherwise
}

func (n *node) float(name string, otherwise float64) float64 {
	if attribute := n.attribute(name); attribute != nil {
		return float64(attribute.float(attributeFloat))
	}
	return otherwise
}

// parameter reads an activation's parameter.
func (n *node) parameter(name string, otherwise float64) float64 {
	stored := float32(n.float(name, otherwise))
	decimal := chain.Decimal(stored)
	n.shortened = n.shortened || decimal != float64(stored) && math.Abs(decimal) < noLimit
	return decimal
}

func (n *node) text(name, otherwise string) string {
	if attribute := n.attribute(name); attribute != nil {
		return attribute.text(attributeText)
	}
	return otherwise
}

func (n *node) ints(name string) []int { return n.attribute(name).integers(attributeInts) }

// list reads integers that older opsets have as an attribute and newer ones as an operand.
func (n *node) list(name string, operand int) []int {
	if attribute := n.attribute(name); attribute != nil {
		return attribute.integers(attributeInts)
	}
	if n.in(operand) == nil {
		return nil
	}
	return chain.Required(n.in(operand)).Ints()
}

// floats reads a list of floats as a vector, which is nil if the attribute is absent.
func (n *node) floats(name string) chain.Value {
	raw := n.attribute(name).packed(attributeFloats)
	if raw == nil {
		return nil
	}
	return n.Stored(name, n.content.Section(raw), tensor.Float32, []int{len(raw) / 4})
}

func (n *node) vector(values []int) *tensor.Tensor {
	numbers := make([]float64, len(values))
	for i, v := range values {
		numbers[i] = float64(v)
	}
	return n.Of(tensor.Int64, numbers, len(numbers))
}
