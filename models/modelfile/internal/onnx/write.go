package onnx

import (
	"errors"
	"io"
	"math"
	"slices"
	"strconv"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/record"
	"ftnet/models/modelfile/internal/statedict"
	"ftnet/models/modelfile/internal/tensor"
)

// writer adds nodes to a graph, each reading the one before.
type writer struct {
	kind    tensor.Type
	opset   int
	frame   *Frame    // nil for a new graph, whose opset may rise
	prefix  string    // of every new name
	anyRank bool      // the input may not be a matrix
	nodes   []message // each without its output, which is named by its index
	weights message
	current string
}

// Write writes a network, head included, as a graph from "input" to "output" with a free batch size.
func Write(w io.Writer, net *models.Network, kind tensor.Type, ownRecord []byte) error {
	g := &writer{kind: kind, opset: 17, current: "input"}
	g.network(net)
	var graph message
	for _, node := range g.finished("output") {
		graph = graph.with(graphNode, node)
	}
	graph = append(graph.withText(graphName, "ftnet"), g.weights...).
		with(graphInput, valueInfo("input", codeOf(kind), chain.Batch, net.Inputs())).
		with(graphOutput, valueInfo("output", codeOf(kind), chain.Batch, net.Outputs()))
	model := message{}.withInteger(modelIRVersion, map[int]int{17: 8, 20: 9}[g.opset]).withText(modelProducer, "ftnet").
		with(modelOpset, message{}.withText(opsetDomain, "").withInteger(opsetVersion, g.opset))
	return writeModel(w, model, graph, ownRecord)
}

func writeModel(w io.Writer, model, graph message, ownRecord []byte) error {
	model = model.with(modelMetadata, message{}.withText(entryKey, record.Key).with(entryValue, ownRecord)).with(modelGraph, graph)
	if len(model) > MaxSize {
		return errors.New("the network is too large for ONNX's limit of 2 GiB: write .pt or .safetensors")
	}
	_, err := w.Write(model)
	return err
}

func (g *writer) network(net *models.Network) {
	arrays := statedict.Arrays(net)
	for i := range net.Layers {
		if layer := &net.Layers[i]; layer.Radial() {
			g.radial(g.array(arrays[2*i], g.kind), g.array(arrays[2*i+1], g.kind))
		} else {
			g.dense(arrays[2*i], arrays[2*i+1])
			g.activate(layer.Activation, layer.File.Activation)
		}
	}
	g.head(net.Head, net.Output().File.Activation)
}

// finished gives the nodes with their outputs, of which the last has the given name.
func (g *writer) finished(output string) []message {
	nodes := make([]message, len(g.nodes))
	for i, node := range g.nodes {
		name := g.valueNumber(i)
		if i == len(nodes)-1 {
			name = output
		}
		nodes[i] = node.withText(nodeOutput, name)
	}
	return nodes
}

func (g *writer) valueNumber(node int) string { return g.prefix + "value" + strconv.Itoa(node) }

func codeOf(kind tensor.Type) int {
	for code, known := range types {
		if known == kind {
			return code
		}
	}
	return 0
}

func valueInfo(name string, code int, sizes ...int) message {
	var shape message
	for _, size := range sizes {
		dim := message{}.withInteger(dimValue, size)
		if size == chain.Batch {
			dim = message{}.withText(dimParam, "batch")
		}
		shape = shape.with(shapeDim, dim)
	}
	kind := message{}.withInteger(typeElement, code).with(typeShape, shape)
	return message{}.withText(valueName, name).with(valueType, message{}.with(typeTensor, kind))
}

func (g *writer) array(a statedict.Array, kind tensor.Type) string {
	var m message
	for _, size := range a.Shape {
		m = m.withInteger(tensorDims, size)
	}
	m = m.withInteger(tensorType, codeOf(kind)).withText(tensorName, g.prefix+a.Name).with(tensorRaw, kind.Encode(a.Values))
	g.weights = g.weights.with(graphInitializer, m)
	return g.prefix + a.Name
}

// setting stores numbers that the next node needs.
func (g *writer) setting(name string, kind tensor.Type, values []float64, shape ...int) string {
	return g.array(statedict.Array{Name: name + strconv.Itoa(len(g.nodes)), Shape: shape, Values: values}, kind)
}

func (g *writer) add(op string, operands []string, attributes ...message) {
	var node message
	for _, input := range slices.Concat([]string{g.current}, operands) {
		node = node.withText(nodeInput, input)
	}
	node = node.withText(nodeOp, op)
	if g.opset < 7 && slices.Contains([]string{"Gemm", "Add", "Sub", "Mul", "Div"}, op) {
		attributes = append(attributes, integerAttribute("broadcast", 1))
	}
	for _, attribute := range attributes {
		node = node.with(nodeAttribute, attribute)
	}
	g.current, g.nodes = g.valueNumber(len(g.nodes)), append(g.nodes, node)
}

// withConstant adds arithmetic with one number.
func (g *writer) withConstant(op string, value float64) {
	g.add(op, []string{g.setting("constant", g.kind, []float64{value})})
}

// alongAxis adds a node whose axis is an attribute before opset 13, and an operand since.
func (g *writer) alongAxis(op string, axis int, attributes ...message) {
	if g.opset < 13 {
		g.add(op, nil, append(attributes, newAttribute("axes", 7).withInteger(attributeInts, axis))...)
	} else {
		g.add(op, []string{g.setting("axis", tensor.Int64, []float64{float64(axis)}, 1)}, attributes...)
	}
}

func (g *writer) cast(from, to tensor.Type) {
	if from != to {
		g.add("Cast", nil, integerAttribute("to", codeOf(to)))
	}
}

func newAttribute(name string, kind int) message {
	return message{}.withText(attributeName, name).withInteger(attributeType, kind)
}

func floatAttribute(name string, value float64) message {
	return newAttribute(name, 1).withFloat(attributeFloat, value)
}

func integerAttribute(name string, value int) message {
	return newAttribute(name, 2).withInteger(attributeInt, value)
}

func textAttribute(name, value string) message {
	return newAttribute(name, 3).withText(attributeText, value)
}

func (g *writer) dense(weight, bias statedict.Array) {
	// A frame may add the output layer's bias itself.
	biased := g.frame == nil || slices.ContainsFunc(bias.Values, func(b float64) bool { return b != 0 })
	if biased && !g.anyRank {
		g.add("Gemm", []string{g.array(weight, g.kind), g.array(bias, g.kind)}, integerAttribute("transB", 1))
		return
	}
	out, in := weight.Shape[0], weight.Shape[1]
	columns := statedict.Array{Name: weight.Name, Shape: []int{in, out}, Values: make([]float64, in*out)}
	for at, value := range weight.Values {
		columns.Values[at%in*out+at/in] = value
	}
	g.add("MatMul", []string{g.array(columns, g.kind)})
	if biased {
		g.add("Add", []string{g.array(bias, g.kind)})
	}
}

func (g *writer) radial(centres, sigma string) {
	g.alongAxis("Unsqueeze", 1)
	g.add("Sub", []string{centres})
	g.add("Mul", []string{g.current})
	g.alongAxis("ReduceSum", 2, integerAttribute("keepdims", 0))
	g.add("Div", []string{sigma})
	g.add("Neg", nil)
	g.add("Exp", nil)
}

// activate adds an activation, which the network's own file computed in the given precision.
func (g *writer) activate(a models.Activation, was models.Precision) {
	// ONNX Runtime lacks float64 kernels for these, so they stay float64 only in a graph that had them so.
	addRare := func(op string, attributes ...message) {
		if g.kind == tensor.Float64 && (g.frame == nil || !g.frame.operators[op] || was != models.Float64) {
			g.cast(tensor.Float64, tensor.Float32)
			defer g.cast(tensor.Float32, tensor.Float64)
		}
		g.add(op, nil, attributes...)
	}
	switch a.Kind {
	case models.Sigmoid:
		g.add("Sigmoid", nil)
	case models.Tanh:
		g.add("Tanh", nil)
	case models.ReLU:
		g.add("Relu", nil)
	case models.ReLU6, models.Hardtanh:
		g.clip(a.Min, a.Max)
	case models.LeakyReLU:
		addRare("LeakyRelu", floatAttribute("alpha", a.Alpha))
	case models.ELU:
		addRare("Elu", floatAttribute("alpha", a.Alpha))
	case models.GELU, models.GELUTanh:
		if g.frame != nil && g.opset < 20 {
			g.spellGELU(a.Kind)
			return
		}
		g.opset = max(g.opset, 20)
		addRare("Gelu", textAttribute("approximate", map[models.Kind]string{models.GELU: "none", models.GELUTanh: "tanh"}[a.Kind]))
	case models.SiLU:
		sums := g.current
		addRare("Sigmoid") // ONNX Runtime fuses the pair into a kernel that has no float64 form
		g.add("Mul", []string{sums})
	case models.Softplus:
		if a.Alpha != 1 {
			beta := []string{g.setting("beta", g.kind, []float64{a.Alpha})}
			g.add("Mul", beta)
			defer g.add("Div", beta)
		}
		addRare("Softplus")
	case models.Softsign:
		addRare("Softsign")
	case models.SELU:
		addRare("Selu")
	case models.CELU:
		g.opset = max(g.opset, 12)
		addRare("Celu", floatAttribute("alpha", a.Alpha))
	case models.Hardswish:
		g.opset = max(g.opset, 14)
		addRare("HardSwish")
	case models.Mish:
		g.opset = max(g.opset, 18)
		addRare("Mish")
	}
}

func (g *writer) clip(lowest, highest float64) {
	if g.opset < 11 {
		g.add("Clip", nil, floatAttribute("min", lowest), floatAttribute("max", highest))
	} else {
		g.add("Clip", []string{g.setting("min", g.kind, []float64{lowest}), g.setting("max", g.kind, []float64{highest})})
	}
}

// spellGELU writes GELU for the opsets that have no operator for it.
func (g *writer) spellGELU(kind models.Kind) {
	// 16 bits cannot hold its constants, and ONNX Runtime has no float64 Erf.
	if own := g.kind; own.Size() < 4 || kind == models.GELU {
		g.cast(own, tensor.Float32)
		g.kind = tensor.Float32
		defer func() {
			g.kind = own
			g.cast(tensor.Float32, own)
		}()
	}
	sums := []string{g.current}
	if kind == models.GELU {
		g.withConstant("Div", math.Sqrt2)
		g.add("Erf", nil)
	} else {
		g.add("Mul", sums)
		g.add("Mul", sums)
		g.withConstant("Mul", 0.044715)
		g.add("Add", sums)
		g.withConstant("Mul", math.Sqrt(2/math.Pi))
		g.add("Tanh", nil)
	}
	g.withConstant("Add", 1)
	g.add("Mul", sums)
	g.withConstant("Mul", 0.5)
}

func (g *writer) head(head models.Head, was models.Precision) {
	switch head.Softmax {
	case models.SoftmaxHead:
		g.add("Softmax", nil)
	case models.LogSoftmaxHead:
		g.add("LogSoftmax", nil)
	default:
		g.activate(head.Activation, was)
	}
	if head.Scale != nil {
		g.add("Mul", []string{g.setting("scale", g.kind, head.Scale, len(head.Scale))})
	}
	if head.Shift != nil {
		g.add("Add", []string{g.setting("shift", g.kind, head.Shift, len(head.Shift))})
	}
}
