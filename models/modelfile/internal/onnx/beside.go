package onnx

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// A state dict can carry its graph, in which a tensor of the dict is external data with one of these keys.
const asStored, transposed = "stored", "transposed"

// GraphOver is a network as a model that refers to the tensors of a state dict, wherever they hold its numbers.
func GraphOver(net *models.Network, kind tensor.Type, state []tensor.Array) ([]byte, error) {
	var graph bytes.Buffer
	g := newWriter(kind, net.InputShape)
	g.state = state
	err := g.whole(&graph, net, nil)
	return graph.Bytes(), err
}

// referTo makes a tensor refer to the state dict's of its name, if that holds the values.
func (g *writer) referTo(m message, name string, values []float64) (message, bool) {
	at := slices.IndexFunc(g.state, func(a tensor.Array) bool { return a.Name == name })
	if at < 0 {
		return m, false
	}
	key := asStored
	if !slices.Equal(g.state[at].Values, values) {
		key = transposed
		if !slices.Equal(g.state[at].Transposed().Values, values) {
			return m, false
		}
	}
	return m.withInteger(tensorLocation, 1).with(tensorExternal, message{}.withText(entryKey, key).withText(entryValue, name)), true
}

// TraceOver reads what [GraphOver] wrote, with the state dict's tensors as they are now.
func TraceOver(g *chain.Graph, graph []byte, state []*tensor.Tensor) *chain.Flow {
	format, ownRecord := g.Format, g.OwnRecord
	r := &reader{Graph: g, content: &tensor.Loaded{}, state: map[string]*tensor.Tensor{}}
	for _, t := range state {
		r.state[t.Name] = t
	}
	output := r.trace(graph, nil)
	g.Format, g.OwnRecord, g.InputNames, g.OutputName = format, ownRecord, nil, ""
	g.Assume("The tensors are taken to run as in the model that was fine-tuned, whose graph is in the file's record.")
	return output
}

// referred is the state dict's tensor that a tensor of the graph refers to.
func (r *reader) referred(m message, shape []int) *tensor.Tensor {
	name, turned := m.entry(tensorExternal, asStored), m.entry(tensorExternal, transposed)
	t := r.state[string(name)+string(turned)]
	if t == nil || t.Count() != tensor.Count(shape) {
		refusal.Raise("the graph in its ftnet record needs a tensor %.80q of %d numbers, which the file does not hold", string(name)+string(turned), tensor.Count(shape))
	}
	if turned != nil {
		t = t.Transpose()
	}
	if slices.Equal(t.Shape, shape) {
		return t
	}
	return t.Reshape(shape...)
}

// Of the names that PyTorch's exporters give, a module's own are a path of attributes, and their own constants are numbered.
var attributePath, numbered = regexp.MustCompile(`^\w+(\.\w+)*$`), regexp.MustCompile(`^(val_|const_|_v_|clone_?)?\d*$`)

// moduleTensors lists the initializers that are named as in a state dict. It is empty unless one is a layer's weight.
func (r *reader) moduleTensors(graph message) (state []*tensor.Tensor) {
	for initializer := range graph.all(graphInitializer) {
		name := initializer.text(tensorName)
		if t, ok := r.constant(name, initializer).(*tensor.Tensor); ok && t.Type.Float() && attributePath.MatchString(name) && !numbered.MatchString(name) {
			state = append(state, t)
		}
	}
	if !slices.ContainsFunc(state, func(t *tensor.Tensor) bool { return strings.HasSuffix(t.Name, ".weight") }) {
		return nil
	}
	return state
}
