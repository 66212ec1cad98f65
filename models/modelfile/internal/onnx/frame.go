package onnx

import (
	"io"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/record"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
)

// Frame is a model without its layers: its inputs and outputs, the scaling, head and labels around
// the layers, and its metadata. Other layers written into it drop in where the model was.
type Frame struct {
	Core   *models.Network // the layers, with nothing of the frame folded in
	Others []string        // the outputs that do not come from the core

	model         message // without its graph and its record
	graph         message // without its nodes
	before, after message // the nodes on each side of the core
	entry, exit   end
	opset         int
	operators     map[string]bool // of the whole model
	kept          message         // all of the above, in which new names must not occur
}

// end is a value at which the frame meets the core.
type end struct {
	name      string
	kind      tensor.Type
	shape     []int
	byColumns bool
}

// wiring says which node of the outermost graph gives each value.
type wiring struct {
	*scope
	nodes     []message
	producers map[string]int
	declared  map[string]tensor.Type // of the inputs and initializers
}

func (s *scope) frame(model message, output *chain.Flow) Frame {
	graph := model.get(modelGraph)
	w, outputs := s.wire(graph), outputNames(graph)
	traced := outputs
	if slices.Contains(outputs, s.Select) {
		traced = []string{s.Select}
	}
	names := w.nameFlows(traced)
	core, entry, exit := s.Core(output, func(f *chain.Flow) bool { return names[f] != nil })
	f := Frame{Core: core, opset: s.opset, operators: map[string]bool{}}
	f.entry, f.exit = w.end(entry, names[entry][len(names[entry])-1]), w.end(exit, names[exit][0])
	needed := map[string]bool{}
	w.need(needed, f.entry.name, f.exit.name)
	for _, name := range outputs {
		own := map[string]bool{}
		w.need(own, name, f.exit.name)
		w.need(needed, name, f.exit.name)
		if !own[f.exit.name] {
			f.Others = append(f.Others, name)
		}
	}
	f.keepNodes(w, needed)
	f.graph = w.keepValues(graph, needed)
	f.kept = slices.Concat(f.before, f.after, f.graph)
	f.model = model.without(modelGraph, modelMetadata)
	for pair := range model.all(modelMetadata) {
		if pair.text(entryKey) != record.Key {
			f.model = f.model.with(modelMetadata, pair)
		}
	}
	return f
}

func (s *scope) wire(graph message) *wiring {
	w := &wiring{scope: s, nodes: slices.Collect(graph.all(graphNode)), producers: map[string]int{}, declared: map[string]tensor.Type{}}
	for i, node := range w.nodes {
		for _, name := range node.texts(nodeOutput) {
			w.producers[name] = i
		}
	}
	delete(w.producers, "") // an output that is left out
	for input := range graph.all(graphInput) {
		w.declared[input.text(valueName)] = typeOf(input.get(valueType).get(typeTensor).integer(typeElement))
	}
	for initializer := range graph.all(graphInitializer) {
		w.declared[initializer.text(tensorName)] = typeOf(initializer.integer(tensorType))
	}
	return w
}

// operands lists what the node that gives a value reads, its branches included.
func (w *wiring) operands(name string) []string {
	at, computed := w.producers[name]
	if !computed {
		return nil
	}
	return slices.DeleteFunc(namesRead(w.nodes[at], 0), func(name string) bool { return w.sources[name] == nil })
}

func namesRead(node message, nesting int) []string {
	if nesting > maxNesting {
		refusal.Raise("branches are nested deeper than the limit of %d", maxNesting)
	}
	names := node.texts(nodeInput)
	for attribute := range node.all(nodeAttribute) {
		branch := attribute.get(attributeGraph)
		names = append(names, outputNames(branch)...)
		for inner := range branch.all(graphNode) {
			names = append(names, namesRead(inner, nesting+1)...)
		}
	}
	return names
}

// nameFlows gives the names of each flow on the way to the outputs, the earliest first.
func (w *wiring) nameFlows(outputs []string) map[*chain.Flow][]string {
	names, seen := map[*chain.Flow][]string{}, map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		flow, flows := w.value(name).(*chain.Flow)
		if !flows || seen[name] {
			return
		}
		seen[name] = true
		for _, operand := range w.operands(name) {
			visit(operand)
		}
		names[flow] = append(names[flow], name)
	}
	for _, name := range outputs {
		visit(name)
	}
	return names
}

// need marks a value and all that it is computed from, as far back as the value stop.
func (w *wiring) need(needed map[string]bool, name, stop string) {
	for pending := []string{name}; len(pending) > 0; {
		name, pending = pending[len(pending)-1], pending[:len(pending)-1]
		if !needed[name] && name != stop {
			pending = append(pending, w.operands(name)...)
		}
		needed[name] = true
	}
}

func (w *wiring) end(f *chain.Flow, name string) end {
	kind := w.typeOf(name)
	if !kind.Float() {
		refusal.Raise("the type of the value %.80q cannot be told: inline the model's functions, with onnx.inliner", name)
	}
	return end{name, kind, f.Shape(), f.ByColumns()}
}

// typeOf follows a value back to the node that last set its type.
func (w *wiring) typeOf(name string) tensor.Type {
	at, computed := w.producers[name]
	if !computed {
		return w.declared[name]
	}
	if constant, ok := w.value(name).(*tensor.Tensor); ok {
		return constant.Type
	}
	operands := w.operands(name)
	switch node := w.nodes[at]; node.text(nodeOp) {
	case "Cast":
		return typeOf(w.attributesOf(node)["to"].integer(attributeInt))
	case "Scaler":
		return tensor.Float32
	case "CastLike", "Where":
		return w.typeOf(operands[len(operands)-1])
	}
	at = slices.IndexFunc(operands, func(name string) bool { _, flows := w.value(name).(*chain.Flow); return flows })
	return w.typeOf(operands[at])
}

func (f *Frame) keepNodes(w *wiring, needed map[string]bool) {
	cut := w.producers[f.exit.name]
	for i, node := range w.nodes {
		f.operators[node.text(nodeOp)] = true
		switch {
		case !slices.ContainsFunc(node.texts(nodeOutput), func(name string) bool { return needed[name] && name != f.exit.name }):
		case i == cut:
			refusal.Raise("one function or branch gives both the last layer's values and others: inline it, with onnx.inliner")
		case i < cut:
			f.before = f.before.with(graphNode, node)
		default:
			f.after = f.after.with(graphNode, node)
		}
	}
}

// keepValues gives the graph without its nodes, and without the weights and shapes that are not needed.
func (w *wiring) keepValues(graph message, needed map[string]bool) message {
	kept, dropped := graph.without(graphNode, graphInitializer, graphInput, graphValueInfo), map[string]bool{}
	for initializer := range graph.all(graphInitializer) {
		if name := initializer.text(tensorName); needed[name] {
			kept = kept.with(graphInitializer, w.inlined(initializer))
		} else {
			dropped[name] = true
		}
	}
	for input := range graph.all(graphInput) {
		if !dropped[input.text(valueName)] {
			kept = kept.with(graphInput, input)
		}
	}
	for info := range graph.all(graphValueInfo) {
		if needed[info.text(valueName)] {
			kept = kept.with(graphValueInfo, info)
		}
	}
	return kept
}

// inlined brings external data into a tensor, so that the new model is one file.
func (r *reader) inlined(m message) message {
	if m.integer(tensorLocation) != 1 {
		return m
	}
	name, size := m.text(tensorName), tensor.Count(m.integers(tensorDims))*typeOf(m.integer(tensorType)).Size()
	return m.without(tensorExternal, tensorLocation).with(tensorRaw, tensor.ReadAll(r.external(name, m, int64(size)), name, MaxSize))
}

// Precision is the type that [Frame.Write] should compute in: the finer of those at the two ends.
func (f *Frame) Precision() tensor.Type {
	if f.exit.kind.Size() > f.entry.kind.Size() {
		return f.exit.kind
	}
	return f.entry.kind
}

// Write writes the model with other layers in place of its core.
func (f *Frame) Write(w io.Writer, core *models.Network, kind tensor.Type, ownRecord []byte) error {
	g := &writer{written: written{f.entry.name, f.entry.kind, f.entry.shape[1:]}, opset: f.opset, frame: f, taken: map[string]bool{f.exit.name: true}}
	g.cast(kind)
	if len(f.entry.shape) != 2 || f.entry.shape[1] != core.Inputs() {
		g.shape = nil
		g.view(core.Inputs())
	}
	if err := g.network(op.Graph(core)); err != nil {
		return err
	}
	if f.exit.byColumns {
		g.add("Transpose", nil)
	} else if len(f.exit.shape) != 2 || f.exit.shape[1] != core.Outputs() {
		g.reshape(f.exit.shape)
	}
	g.cast(f.exit.kind)
	graph := slices.Concat(f.before, g.finished(f.exit.name), f.after)
	graph = slices.Concat(graph, f.graph, g.weights)
	if f.model.integer(modelIRVersion) < 4 { // these list their weights as inputs too
		for weight := range g.weights.all(graphInitializer) {
			graph = graph.with(graphInput, valueInfo(weight.text(tensorName), weight.integer(tensorType), weight.integers(tensorDims)...))
		}
	}
	return writeModel(w, slices.Clip(f.model), graph, ownRecord)
}

func (g *writer) reshape(shape []int) {
	sizes := slices.Clone(shape)
	for i, size := range shape {
		if chain.Dynamic(size) {
			sizes[i] = -1
		}
	}
	g.withList("Reshape", 5, "shape", sizes)
}
