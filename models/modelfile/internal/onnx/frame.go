package onnx

import (
	"cmp"
	"maps"
	"slices"

	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/record"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// Frame is a model without its network: its inputs and outputs, its head and labels, and its
// metadata. Another network written into it drops in where the model was.
type Frame struct {
	Others []string // the outputs that other layers compute
	// Head is the type in which the head is written anew. It is empty if the frame keeps the head.
	Head tensor.Type

	cut            func()  // fills in the other fields
	model          message // without its graph and its record
	graph          message // without its nodes
	before, after  message // the nodes on each side of the network
	kept           message // the graph and those nodes, in which new names must not occur
	entries, exits []end   // in the order of the network's rows
	opset          int
	operators      map[string]bool // of the whole model
}

// end is a value at which the frame meets the network.
type end struct {
	*chain.Flow
	name string
	kind tensor.Type
}

// wiring says which node of the outermost graph gives each value.
type wiring struct {
	*scope
	nodes     []message
	producers map[string]int
	declared  map[string]tensor.Type // of the inputs and initializers
}

// Cut fills in a frame that [Trace] was given, once the network has been built.
func (f *Frame) Cut() { f.cut() }

func (s *scope) frame(model message, output *chain.Flow) Frame {
	graph := model.get(modelGraph)
	w, outputs := s.wire(graph), outputNames(graph)
	traced := slices.DeleteFunc(slices.Clone(outputs), func(name string) bool { return name != s.Select && !slices.Contains(s.Selections(), name) })
	if len(traced) == 0 {
		traced = outputs
	}
	names := w.nameFlows(traced)
	f := Frame{opset: s.opset, operators: map[string]bool{}, entries: w.entries(output, names)}
	f.findExits(w, output, names)

	needed, exits := map[string]bool{}, map[string]bool{}
	for _, exit := range f.exits {
		exits[exit.name] = true
	}
	for _, entry := range f.entries {
		w.need(needed, entry.name, exits)
	}
	for _, name := range outputs {
		own := map[string]bool{}
		w.need(own, name, exits)
		w.need(needed, name, exits)
		if !slices.ContainsFunc(f.exits, func(exit end) bool { return own[exit.name] }) && w.computes(own) {
			f.Others = append(f.Others, name)
		}
	}
	f.keepNodes(w, needed, exits)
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

// entries are the inputs or, since a network has no imputer, the row that one gives.
func (w *wiring) entries(output *chain.Flow, names map[*chain.Flow][]string) (entries []end) {
	inputs := output.Inputs()
	for _, node := range w.nodes {
		if node.text(nodeOp) != "Imputer" {
			continue
		}
		for row, own := range names {
			if name := node.texts(nodeOutput)[0]; slices.Contains(own, name) {
				entries = append(entries, w.end(row, name))
			}
		}
	}
	if entries == nil {
		for _, input := range inputs {
			entries = append(entries, w.end(input, names[input][0]))
		}
	} else if len(entries) > 1 || !slices.Equal(entries[0].Parts(func(*chain.Flow) bool { return false }), inputs) {
		refusal.Raise("an imputer does not act on the whole input as it comes: export the model without it")
	}
	return entries
}

// findExits cuts at the logits if a value holds them, and else after the head.
func (f *Frame) findExits(w *wiring, output *chain.Flow, names map[*chain.Flow][]string) {
	named := func(flow *chain.Flow) bool { return names[flow] != nil }
	logits := output.Logits(named)
	for _, exit := range cmp.Or(logits, output.Returned()).Parts(named) {
		if !named(exit) {
			refusal.Raise("one function or branch holds both the last layer and the choice of class: inline it, with onnx.inliner")
		}
		f.exits = append(f.exits, w.end(exit, names[exit][0]))
	}
	if logits == nil {
		f.Head = f.exits[0].kind
	}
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

// need marks a value and all that it is computed from, as far back as the stops.
func (w *wiring) need(needed map[string]bool, name string, stops map[string]bool) {
	for pending := []string{name}; len(pending) > 0; {
		name, pending = pending[len(pending)-1], pending[:len(pending)-1]
		if !needed[name] && !stops[name] {
			pending = append(pending, w.operands(name)...)
		}
		needed[name] = true
	}
}

// computes reports whether any of the values is more than an input or a constant that is passed on.
func (w *wiring) computes(values map[string]bool) bool {
	for name := range values {
		at, produced := w.producers[name]
		if produced && !slices.Contains([]string{"Identity", "Constant", "Cast", "Reshape"}, w.nodes[at].text(nodeOp)) {
			return true
		}
	}
	return false
}

func (w *wiring) end(f *chain.Flow, name string) end {
	kind := w.typeOf(name)
	if kind == "" {
		refusal.Raise("the type of the value %.80q cannot be told: inline the model's functions, with onnx.inliner", name)
	}
	return end{f, name, kind}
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

// keepNodes sorts the needed nodes into those that come before the network and those that read it.
func (f *Frame) keepNodes(w *wiring, needed, exits map[string]bool) {
	late := maps.Clone(exits)
	for _, node := range w.nodes {
		f.operators[node.text(nodeOp)] = true
		outputs := node.texts(nodeOutput)
		if !slices.ContainsFunc(outputs, func(name string) bool { return needed[name] && !exits[name] }) {
			continue
		}
		isLate := slices.ContainsFunc(namesRead(node, 0), func(name string) bool { return late[name] })
		node = node.without(nodeOutput)
		for _, name := range outputs {
			for exits[name] || name != "" && !slices.Contains(outputs, name) && w.sources[name] != nil {
				name = "replaced/" + name // the network now gives that value
			}
			node, late[name] = node.withText(nodeOutput, name), isLate && name != ""
		}
		if isLate {
			f.after = f.after.with(graphNode, node)
		} else {
			f.before = f.before.with(graphNode, node)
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
			kept = kept.with(graphInput, w.pinned(input, needed))
		}
	}
	for info := range graph.all(graphValueInfo) {
		if needed[info.text(valueName)] {
			kept = kept.with(graphValueInfo, info)
		}
	}
	return kept
}

// pinned declares the sizes that the user gave for an input's open axes. The new graph suits no
// others, and would take a larger image for several rows.
func (w *wiring) pinned(input message, needed map[string]bool) message {
	name, declared := input.text(valueName), input.get(valueType).get(typeTensor)
	dims := slices.Collect(declared.get(typeShape).all(shapeDim))
	if w.InputShape == nil || len(dims) < 3 || !needed[name] {
		return input
	}
	var shape message
	for axis, size := range chain.ShapeOf(w.value(name)) {
		if axis > 0 && !chain.Dynamic(size) && dims[axis].integer(dimValue) != size {
			dims[axis] = message{}.withInteger(dimValue, size)
		}
		shape = shape.with(shapeDim, dims[axis])
	}
	return input.without(valueType).with(valueType, message{}.with(typeTensor, declared.without(typeShape).with(typeShape, shape)))
}

// inlined brings external data into a tensor, so that the new model is one file.
func (r *reader) inlined(m message) message {
	if m.integer(tensorLocation) != 1 {
		return m
	}
	name, size := m.text(tensorName), tensor.Count(m.integers(tensorDims))*typeOf(m.integer(tensorType)).Size()
	return m.without(tensorExternal, tensorLocation).with(tensorRaw, tensor.ReadAll(r.external(name, m, int64(size)), name, MaxSize))
}
