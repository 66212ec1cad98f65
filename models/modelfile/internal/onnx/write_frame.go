package onnx

import (
	"io"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
)

// Write writes the model with another network in place of its own. Each node keeps the type that
// its file computed it in, so none is given.
func (f *Frame) Write(w io.Writer, net *models.Network, _ tensor.Type, ownRecord []byte) error {
	g := &writer{opset: f.opset, frame: f, taken: map[string]bool{}}
	for _, exit := range f.exits {
		g.taken[exit.name] = true
	}
	g.enter(f.entries, net.InputShape)
	if err := g.network(net); err != nil {
		return err
	}
	if f.Head != "" {
		g.cast(f.Head)
		g.head(net.Head)
	}
	outputs, places := g.written, op.Copy(net.Outputs()).From
	for _, exit := range f.exits {
		width, _ := exit.Sample()
		g.written = outputs
		g.pick(places[:width])
		g.leave(exit)
		places = places[width:]
	}
	graph := slices.Concat(f.before, g.finished(), f.after, f.graph, g.weights)
	if f.model.integer(modelIRVersion) < 4 { // these list their weights as inputs too
		for weight := range g.weights.all(graphInitializer) {
			graph = graph.with(graphInput, valueInfo(weight.text(tensorName), weight.integer(tensorType), weight.integers(tensorDims)...))
		}
	}
	return writeModel(w, slices.Clip(f.model), graph, ownRecord)
}

// enter makes the entries one row of the network's input.
func (g *writer) enter(entries []end, shape []int) {
	kind := entries[0].kind
	for _, entry := range entries {
		if entry.kind != kind {
			kind = tensor.Float64 // which holds them all
		}
	}
	var parts []written
	for _, entry := range entries {
		width, _ := entry.Sample()
		g.written = written{entry.name, entry.kind, entry.Shape()[1:]}
		g.cast(kind)
		if len(entries) > 1 {
			shape = []int{width}
		}
		g.view(shape...)
		parts = append(parts, g.written)
	}
	g.join(parts)
}

// leave makes the current rows the value of an exit.
func (g *writer) leave(exit end) {
	shape := exit.Shape()
	width, run := exit.Sample()
	switch {
	case run < width && len(shape) == 2:
		g.add("Transpose", nil)
	case run < width:
		g.view(width/run, run)
		g.add("Transpose", nil, integersAttribute("perm", 1, 0, 2))
		g.reshape(shape)
	case len(shape) != 2 || shape[1] != width:
		g.reshape(shape)
	}
	g.cast(exit.kind)
	g.rename(exit.name)
}

// reshape gives the whole batch a shape. Where several of its sizes are open, the first entry has them.
func (g *writer) reshape(shape []int) {
	sizes, open := slices.Clone(shape), 0
	for axis, size := range shape {
		if chain.Dynamic(size) {
			sizes[axis], open = -1, axis+1
		}
	}
	if slices.Index(sizes, -1) == open-1 {
		g.withList("Reshape", 5, "shape", sizes)
		return
	}
	rows := g.name
	g.name = g.frame.entries[0].name
	g.add("Shape", nil)
	g.add("Gather", []string{g.integers("axes", chain.Axes(open)...)})
	if open < len(sizes) {
		g.add("Concat", []string{g.integers("sizes", sizes[open:]...)}, integerAttribute("axis", 0))
	}
	g.from(rows, "Reshape")
}
