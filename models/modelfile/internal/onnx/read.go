// Package onnx reads and writes ONNX models.
package onnx

import (
	"cmp"
	"io"
	"slices"
	"strconv"

	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/record"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// Format names the format.
const Format = "ONNX"

// MaxSize is the most bytes that a protocol buffer may have.
const MaxSize = 2<<30 - 1

const (
	maxDepth     = 20_000 // nodes on one path
	maxNesting   = 32     // functions and branches within one another
	newestOpset  = 26
	costOfAValue = 32 // in numbers of the budget
)

type reader struct {
	*chain.Graph
	content   *tensor.Loaded
	folder    *Folder
	state     map[string]*tensor.Tensor // in place of the folder, for a state dict's graph
	opset     int
	functions map[string]message
	depth     int
	inputs    int // declared so far
}

// scope holds the values of a graph, a branch or a function's call. Each is computed when first needed.
type scope struct {
	*reader
	outer      *scope
	nesting    int
	attributes map[string]message // of the function's call
	sources    map[string]func() chain.Value

	nodes    []message
	returned []string
	linked   *links // made of those when first needed
}

// Trace reads a model, and prepares frame if that is not nil.
func Trace(g *chain.Graph, file *io.SectionReader, folder *Folder, frame *Frame) *chain.Flow {
	model := message(tensor.ReadAll(file, "the ONNX model", MaxSize))
	r := &reader{Graph: g, folder: folder, content: tensor.NewLoaded(model, file)}
	return r.trace(model, frame)
}

func (r *reader) trace(model message, frame *Frame) *chain.Flow {
	g := r.Graph
	g.Format, g.OwnRecord, r.functions = Format, model.entry(modelMetadata, record.Key), map[string]message{}
	for opset := range model.all(modelOpset) {
		if standard(opset.text(opsetDomain)) {
			r.opset = opset.integer(opsetVersion)
		}
	}
	graph := model.get(modelGraph)
	if graph == nil || r.opset < 1 && model.integer(modelIRVersion) > 2 {
		refusal.Damaged("the ONNX model lacks its graph or its opset")
	}
	if r.opset > newestOpset {
		refusal.Raise("ONNX opset %d is newer than %d, the last one known to this release: export with an older opset", r.opset, newestOpset)
	}
	for function := range model.all(modelFunction) {
		g.Spend(costOfAValue)
		r.functions[function.text(functionDomain)+"."+function.text(functionName)+":"+function.text(functionOverload)] = function
	}
	s := &scope{reader: r, sources: map[string]func() chain.Value{}}
	s.defineGraph(graph)
	if r.state == nil {
		g.State = func() []*tensor.Tensor { return r.moduleTensors(graph) }
	}
	outputs := s.returned
	output := chain.Blame(func() *chain.Flow {
		return g.Output(outputs, func(i int) chain.Value { return r.real(s.value(outputs[i])) })
	}, func() (operators []string) {
		for node := range graph.all(graphNode) {
			g.Spend(4)
			operators = append(operators, node.text(nodeOp))
		}
		return operators
	})
	if frame != nil {
		frame.cut = func() { *frame = s.frame(model, output) }
	}
	return output
}

func standard(domain string) bool { return domain == "" || domain == "ai.onnx" }

func outputNames(graph message) []string {
	const most = 1000
	var names []string
	for output := range graph.all(graphOutput) {
		names = append(names, output.text(valueName))
		if len(names) > most {
			refusal.Raise("the graph has more than the limit of %d outputs", most)
		}
	}
	return names
}

func (s *scope) define(name string, compute func() chain.Value) {
	s.Spend(costOfAValue)
	if s.sources[name] != nil {
		refusal.Damaged("the graph defines %.80q twice", name)
	}
	s.sources[name] = func() chain.Value {
		s.sources[name] = func() chain.Value {
			refusal.Damaged("the value %.80q depends on itself", name)
			return nil
		}
		value := compute()
		s.sources[name] = func() chain.Value { return value }
		return value
	}
}

func (s *scope) value(name string) chain.Value {
	if name == "" {
		return nil
	}
	for ; s != nil; s = s.outer {
		if source := s.sources[name]; source != nil {
			return source()
		}
	}
	refusal.Damaged("nothing in the graph gives the value %.80q", name)
	return nil
}

func (s *scope) defineGraph(graph message) {
	for range graph.all(graphSparse) {
		refusal.Raise("the graph has sparse weights, which are not supported: export them dense")
	}
	for initializer := range graph.all(graphInitializer) {
		name := initializer.text(tensorName)
		s.define(name, func() chain.Value { return s.constant(name, initializer) })
	}
	s.nodes, s.returned = slices.Collect(graph.all(graphNode)), outputNames(graph)
	for input := range graph.all(graphInput) {
		if name := input.text(valueName); s.sources[name] == nil { // older models list their weights as inputs too
			s.defineInput(name, input)
		}
	}
	for _, node := range s.nodes {
		s.defineNode(node)
	}
}

func (s *scope) defineNode(m message) {
	outputs := m.texts(nodeOutput)
	var results []chain.Value
	for i, name := range outputs {
		if name == "" {
			continue
		}
		s.define(name, func() chain.Value {
			if results == nil {
				results = s.evaluate(m, outputs)
			}
			if i >= len(results) || results[i] == nil {
				refusal.Raise("output %d of a %.40s node is used, which is not supported", i+1, m.text(nodeOp))
			}
			return results[i]
		})
	}
}

func (s *scope) evaluate(m message, outputs []string) (results []chain.Value) {
	s.depth++
	if s.depth > maxDepth {
		refusal.Raise("the graph is deeper than the limit of %d nodes", maxDepth)
	}
	defer func() { s.depth-- }()
	n := &node{scope: s, op: m.text(nodeOp), outputs: outputs, unread: s.attributesOf(m)}
	for _, name := range m.texts(nodeInput) {
		n.inputs = append(n.inputs, s.value(name))
	}
	domain := m.text(nodeDomain)
	if !standard(domain) {
		n.op = domain + "." + n.op
	}
	if function := s.functions[n.op+":"+m.text(nodeOverload)]; function != nil {
		return n.call(function)
	}
	if n.op == "If" {
		return n.branch()
	}
	refusal.Within("node "+refusal.List(outputs[:1]), func() {
		results = n.results()
		n.refuseUnread()
	})
	for _, result := range results {
		label(result, cmp.Or(m.text(nodeName), outputs[0]))
	}
	return results
}

func label(v chain.Value, name string) {
	if c, ok := v.(codes); ok {
		v = c.unrounded
	}
	chain.Label(v, name)
}

func (s *scope) attributesOf(m message) map[string]message {
	attributes := map[string]message{}
	for attribute := range m.all(nodeAttribute) {
		s.Spend(costOfAValue)
		name := attribute.text(attributeName)
		if reference := attribute.text(attributeReference); reference != "" {
			attribute = s.attributes[reference]
			s.Spend(len(attribute))
		}
		if attribute != nil {
			attributes[name] = attribute
		}
	}
	return attributes
}

func (s *scope) inner(body message) *scope {
	if s.nesting == maxNesting {
		refusal.Raise("functions or branches are nested deeper than the limit of %d", maxNesting)
	}
	s.Spend(len(body))
	return &scope{reader: s.reader, nesting: s.nesting + 1, sources: map[string]func() chain.Value{}}
}

func (s *scope) values(names []string) []chain.Value {
	values := make([]chain.Value, len(names))
	for i, name := range names {
		values[i] = s.value(name)
	}
	return values
}

// call runs one of the model's own functions.
func (n *node) call(function message) []chain.Value {
	s := n.inner(function)
	s.attributes = n.unread
	for attribute := range function.all(functionDefault) {
		if name := attribute.text(attributeName); s.attributes[name] == nil {
			s.attributes[name] = attribute
		}
	}
	for i, name := range function.texts(functionInput) {
		s.define(name, func() chain.Value { return n.in(i) })
	}
	s.nodes, s.returned = slices.Collect(function.all(functionNode)), function.texts(functionOutput)
	for _, node := range s.nodes {
		s.defineNode(node)
	}
	return s.values(s.returned)
}

// branch follows an If whose condition is the same for every input.
func (n *node) branch() []chain.Value {
	condition, ok := n.in(0).(*tensor.Tensor)
	if !ok || condition.FromBatch || condition.Count() != 1 {
		refusal.Raise("an If node takes a branch that depends on the input, which is not supported")
	}
	name := "then_branch"
	if condition.Values()[0] == 0 {
		name = "else_branch"
	}
	graph := n.unread[name].get(attributeGraph)
	s := n.inner(graph)
	s.outer, s.attributes = n.scope, n.attributes
	s.defineGraph(graph)
	return s.values(s.returned)
}

// classes records the labels that a classifier gives its outputs, unless they are 0, 1, 2….
func (r *reader) classes(labels chain.Value) {
	names, ok := labels.([]string)
	plain := !ok
	if !ok {
		for i, label := range chain.Required(labels).Values() {
			names, plain = append(names, strconv.FormatFloat(label, 'f', -1, 64)), plain && label == float64(i)
		}
	}
	if !plain {
		r.Record.ClassNames = names
	}
}
