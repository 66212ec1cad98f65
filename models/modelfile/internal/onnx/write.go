package onnx

import (
	"errors"
	"io"
	"slices"
	"strconv"

	"ftnet/models"
	"ftnet/models/modelfile/internal/record"
	"ftnet/models/modelfile/internal/statedict"
	"ftnet/models/modelfile/internal/tensor"
)

// writer adds nodes to a graph, each reading the one before.
type writer struct {
	kind    tensor.Type
	opset   int
	nodes   []message // each without its output, which is named by its index
	weights message
	current string
}

// Write writes a network, head included, as a graph from "input" to "output" with a free batch size.
func Write(w io.Writer, net *models.Network, kind tensor.Type, ownRecord []byte) error {
	g := &writer{kind: kind, opset: 17, current: "input"}
	arrays := statedict.Arrays(net)
	for i, layer := range net.Layers {
		matrix, vector := g.array(arrays[2*i], kind), g.array(arrays[2*i+1], kind)
		if layer.Radial() {
			g.radial(matrix, vector)
		} else {
			g.add("Gemm", []string{matrix, vector}, integerAttribute("transB", 1))
			g.activate(layer.Activation)
		}
	}
	g.head(net.Head)

	irVersion := map[int]int{17: 8, 20: 9}[g.opset]
	model := message{}.withInteger(modelIRVersion, irVersion).withText(modelProducer, "ftnet").with(modelGraph, g.graph(net)).
		with(modelOpset, message{}.withText(opsetDomain, "").withInteger(opsetVersion, g.opset)).
		with(modelMetadata, message{}.withText(entryKey, record.Key).with(entryValue, ownRecord))
	if len(model) > MaxSize {
		return errors.New("the network is too large for ONNX's limit of 2 GiB: write .pt or .safetensors")
	}
	_, err := w.Write(model)
	return err
}

func (g *writer) graph(net *models.Network) (graph message) {
	for i, node := range g.nodes {
		output := valueNumber(i)
		if i == len(g.nodes)-1 {
			output = "output"
		}
		graph = graph.with(graphNode, node.withText(nodeOutput, output))
	}
	return append(graph.withText(graphName, "ftnet"), g.weights...).
		with(graphInput, g.rows("input", net.Inputs())).with(graphOutput, g.rows("output", net.Outputs()))
}

func valueNumber(node int) string { return "value" + strconv.Itoa(node) }

func codeOf(kind tensor.Type) int {
	return map[tensor.Type]int{tensor.Float32: floatCode, tensor.Float64: doubleCode, tensor.Int64: int64Code}[kind]
}

func (g *writer) rows(name string, width int) message {
	shape := message{}.with(shapeDim, message{}.withText(dimParam, "batch")).with(shapeDim, message{}.withInteger(dimValue, width))
	kind := message{}.withInteger(typeElement, codeOf(g.kind)).with(typeShape, shape)
	return message{}.withText(valueName, name).with(valueType, message{}.with(typeTensor, kind))
}

func (g *writer) array(a statedict.Array, kind tensor.Type) string {
	var m message
	for _, size := range a.Shape {
		m = m.withInteger(tensorDims, size)
	}
	m = m.withInteger(tensorType, codeOf(kind)).withText(tensorName, a.Name).with(tensorRaw, kind.Encode(a.Values))
	g.weights = g.weights.with(graphInitializer, m)
	return a.Name
}

// setting stores a number that the next node needs.
func (g *writer) setting(name string, kind tensor.Type, value float64, shape ...int) string {
	return g.array(statedict.Array{Name: name + strconv.Itoa(len(g.nodes)), Shape: shape, Values: []float64{value}}, kind)
}

func (g *writer) add(op string, operands []string, attributes ...message) {
	var node message
	for _, input := range slices.Concat([]string{g.current}, operands) {
		node = node.withText(nodeInput, input)
	}
	node = node.withText(nodeOp, op)
	for _, attribute := range attributes {
		node = node.with(nodeAttribute, attribute)
	}
	g.current, g.nodes = valueNumber(len(g.nodes)), append(g.nodes, node)
}

// addInFloat32 adds a node that ONNX Runtime has no float64 kernel for.
func (g *writer) addInFloat32(op string, attributes ...message) {
	if g.kind == tensor.Float64 {
		g.add("Cast", nil, integerAttribute("to", floatCode))
		defer g.add("Cast", nil, integerAttribute("to", doubleCode))
	}
	g.add(op, nil, attributes...)
}

func newAttribute(name string, kind int) message {
	return message{}.withText(attributeName, name).withInteger(attributeType, kind)
}

func alphaAttribute(value float64) message {
	return newAttribute("alpha", 1).withFloat(attributeFloat, value)
}

func integerAttribute(name string, value int) message {
	return newAttribute(name, 2).withInteger(attributeInt, value)
}

func textAttribute(name, value string) message {
	return newAttribute(name, 3).withText(attributeText, value)
}

func (g *writer) radial(centres, sigma string) {
	g.add("Unsqueeze", []string{g.setting("axis", tensor.Int64, 1, 1)})
	g.add("Sub", []string{centres})
	g.add("Mul", []string{g.current})
	g.add("ReduceSum", []string{g.setting("axis", tensor.Int64, 2, 1)}, integerAttribute("keepdims", 0))
	g.add("Div", []string{sigma})
	g.add("Neg", nil)
	g.add("Exp", nil)
}

func (g *writer) activate(a models.Activation) {
	switch a.Kind {
	case models.Sigmoid:
		g.add("Sigmoid", nil)
	case models.Tanh:
		g.add("Tanh", nil)
	case models.ReLU:
		g.add("Relu", nil)
	case models.ReLU6, models.Hardtanh:
		g.add("Clip", []string{g.setting("min", g.kind, a.Min), g.setting("max", g.kind, a.Max)})
	case models.LeakyReLU:
		g.addInFloat32("LeakyRelu", alphaAttribute(a.Alpha))
	case models.ELU:
		g.addInFloat32("Elu", alphaAttribute(a.Alpha))
	case models.GELU:
		g.opset = 20
		g.addInFloat32("Gelu")
	case models.GELUTanh:
		g.opset = 20
		g.addInFloat32("Gelu", textAttribute("approximate", "tanh"))
	case models.SiLU:
		sums := g.current
		g.addInFloat32("Sigmoid") // ONNX Runtime fuses the pair into a kernel that has no float64 form
		g.add("Mul", []string{sums})
	case models.Softplus:
		if a.Alpha != 1 {
			beta := []string{g.setting("beta", g.kind, a.Alpha)}
			g.add("Mul", beta)
			defer g.add("Div", beta)
		}
		g.addInFloat32("Softplus")
	}
}

func (g *writer) head(head models.Head) {
	switch head.Softmax {
	case models.SoftmaxHead:
		g.add("Softmax", nil)
	case models.LogSoftmaxHead:
		g.add("LogSoftmax", nil)
	default:
		g.activate(head.Activation)
	}
	if head.Scale != nil {
		g.add("Mul", []string{g.array(statedict.Array{Name: "head.scale", Shape: []int{len(head.Scale)}, Values: head.Scale}, g.kind)})
	}
	if head.Shift != nil {
		g.add("Add", []string{g.array(statedict.Array{Name: "head.shift", Shape: []int{len(head.Shift)}, Values: head.Shift}, g.kind)})
	}
}
