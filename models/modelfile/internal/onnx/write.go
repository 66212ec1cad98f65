package onnx

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/record"
	"ftnet/models/modelfile/internal/tensor"
)

// written is a value of the graph that is being written.
type written struct {
	name  string
	kind  tensor.Type
	shape []int // of one row; the batch's axis comes before it
}

// writer adds nodes to a graph. Each reads the current value, and its result becomes the current one.
type writer struct {
	written
	opset   int
	frame   *Frame    // nil for a new graph, whose opset may rise
	nodes   []message // each without its output
	outputs []string  // of the nodes
	weights message
	taken   map[string]bool
	state   []tensor.Array // that the graph refers to, if it is a state dict's
}

// Write writes a network, head included, as a graph from "input" to "output" with a free batch size.
func Write(w io.Writer, net *models.Network, kind tensor.Type, ownRecord []byte) error {
	return newWriter(kind, net.InputShape).whole(w, net, ownRecord)
}

func (g *writer) whole(w io.Writer, net *models.Network, ownRecord []byte) error {
	kind := g.kind
	if err := g.network(net); err != nil {
		return err
	}
	g.head(net.Head)
	return g.writeGraph(w, nil, kind, net.InputShape, ownRecord)
}

func newWriter(kind tensor.Type, inputShape []int) *writer {
	return &writer{written: written{"input", kind, inputShape}, opset: 17, taken: map[string]bool{"input": true, "output": true}}
}

// writeGraph ends a new graph at the current value. others has the model's further fields.
func (g *writer) writeGraph(w io.Writer, others message, kind tensor.Type, inputShape []int, ownRecord []byte) error {
	g.rename("output")
	graph := append(g.finished().withText(graphName, "ftnet"), g.weights...).
		with(graphInput, valueInfo("input", codeOf(kind), slices.Concat([]int{chain.Batch}, inputShape)...)).
		with(graphOutput, valueInfo("output", codeOf(kind), chain.Batch, tensor.Count(g.shape)))
	irVersion := 8
	if g.opset > 18 {
		irVersion = 9
	}
	model := message{}.withInteger(modelIRVersion, irVersion).withText(modelProducer, "ftnet").
		with(modelOpset, message{}.withText(opsetDomain, "").withInteger(opsetVersion, g.opset))
	return writeModel(w, append(model, others...), graph, ownRecord)
}

func writeModel(w io.Writer, model, graph message, ownRecord []byte) error {
	if ownRecord != nil {
		model = model.with(modelMetadata, message{}.withText(entryKey, record.Key).with(entryValue, ownRecord))
	}
	model = model.with(modelGraph, graph)
	if len(model) > MaxSize {
		return errors.New("the network is too large for ONNX's limit of 2 GiB: write .pt or .safetensors")
	}
	_, err := w.Write(model)
	return err
}

// rename gives the current value, which no node may have read yet, a name that is reserved for it.
func (g *writer) rename(name string) {
	if len(g.outputs) == 0 || g.outputs[len(g.outputs)-1] != g.name {
		g.add("Identity", nil)
	}
	g.name, g.outputs[len(g.outputs)-1] = name, name
}

// finished is a graph of the nodes so far.
func (g *writer) finished() (graph message) {
	for i, node := range g.nodes {
		graph = graph.with(graphNode, node.withText(nodeOutput, g.outputs[i]))
	}
	return graph
}

// has reports whether the graph can use what came with an opset. A new graph rises to it.
func (g *writer) has(opset int) bool {
	if g.frame == nil {
		g.opset = max(g.opset, opset)
	}
	return g.opset >= opset
}

// claim returns a name that no other value has, which is the wanted one if that is free.
func (g *writer) claim(wanted string) string {
	name := wanted
	for n := 2; g.taken[name] || g.frame != nil && bytes.Contains(g.frame.kept, protowire.AppendString(nil, name)); n++ {
		name = strconv.Itoa(n) + "/" + wanted
	}
	g.taken[name] = true
	return name
}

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

// array stores a tensor, and returns its name.
func (g *writer) array(name string, kind tensor.Type, values []float64, shape ...int) string {
	var m message
	for _, size := range shape {
		m = m.withInteger(tensorDims, size)
	}
	m, referred := g.referTo(m, name, values)
	name = g.claim(name)
	m = m.withInteger(tensorType, codeOf(kind)).withText(tensorName, name)
	if !referred {
		m = m.with(tensorRaw, kind.Encode(values))
	}
	g.weights = g.weights.with(graphInitializer, m)
	return name
}

// setting stores numbers of the current type that the next node needs.
func (g *writer) setting(name string, values []float64, shape ...int) string {
	return g.array(name+strconv.Itoa(len(g.nodes)), g.kind, values, shape...)
}

// integers stores a list that the next node needs.
func (g *writer) integers(name string, list ...int) string {
	values := make([]float64, len(list))
	for i, v := range list {
		values[i] = float64(v)
	}
	return g.array(name+strconv.Itoa(len(g.nodes)), tensor.Int64, values, len(list))
}

func (g *writer) add(op string, operands []string, attributes ...message) {
	var node message
	for _, input := range slices.Concat([]string{g.name}, operands) {
		node = node.withText(nodeInput, input)
	}
	name, foreign := strings.CutPrefix(op, microsoft)
	node = node.withText(nodeOp, name)
	if foreign {
		node = node.withText(nodeDomain, strings.TrimSuffix(microsoft, "."))
	}
	if g.opset < 7 && slices.Contains([]string{"Gemm", "Add", "Sub", "Mul", "Div"}, op) {
		attributes = append(attributes, integerAttribute("broadcast", 1))
	}
	if g.opset < 7 && op == "BatchNormalization" {
		attributes = append(attributes, integerAttribute("is_test", 1))
	}
	for _, attribute := range attributes {
		node = node.with(nodeAttribute, attribute)
	}
	g.name = g.claim("value" + strconv.Itoa(len(g.nodes)))
	g.nodes, g.outputs = append(g.nodes, node), append(g.outputs, g.name)
}

// withConstant adds arithmetic with one number.
func (g *writer) withConstant(op string, value float64) {
	g.add(op, []string{g.setting("constant", []float64{value})})
}

// withList adds a node that takes a list as an attribute in older opsets, and as an operand since one.
func (g *writer) withList(op string, since int, name string, list []int, attributes ...message) {
	if g.opset < since {
		g.add(op, nil, append(attributes, integersAttribute(name, list...))...)
	} else {
		g.add(op, []string{g.integers(name, list...)}, attributes...)
	}
}

func (g *writer) cast(to tensor.Type) {
	if g.kind != to {
		g.add("Cast", nil, integerAttribute("to", codeOf(to)))
		g.kind = to
	}
}

// view gives each row another shape.
func (g *writer) view(shape ...int) {
	if !slices.Equal(g.shape, shape) {
		g.withList("Reshape", 5, "shape", slices.Concat([]int{-1}, shape))
		g.shape = shape
	}
}

func (g *writer) flatten() { g.view(tensor.Count(g.shape)) }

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

func integersAttribute(name string, values ...int) message {
	attribute := newAttribute(name, 7)
	for _, value := range values {
		attribute = attribute.withInteger(attributeInts, value)
	}
	return attribute
}
