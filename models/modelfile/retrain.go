package modelfile

import (
	"fmt"
	"io"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/onnx"
	"ftnet/models/modelfile/internal/record"
	"ftnet/models/modelfile/internal/statedict"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
)

// NamesError says why a model's weights cannot go into a state dict under the names that they had.
type NamesError struct{ Cause string }

func (e *NamesError) Error() string { return e.Cause }

// Retrain is [Revise] for a network of which only the dense layers' weights and biases will change.
//
// A state dict then holds every tensor of the old one under its own name and, unless it is a plain
// nn.Sequential's, the graph in its record. If the old file has no names to keep, the error is a [*NamesError].
func Retrain(from string, model *Model, options Options, path string) (*Revision, error) {
	r, err := Revise(from, model, options, path)
	if err != nil || !r.stateDict {
		return r, err
	}
	var state []tensor.Array
	options.state = &state
	if err := reread(from, model, options); err != nil {
		return nil, fmt.Errorf("cannot take the tensors of %s: %w", from, err)
	}
	if held, err := r.holding(model.Network); err == nil && len(held.Nodes) == len(model.Network.Nodes) && sameNames(state, statedict.Arrays(held, r.kind)) {
		return r, nil
	}
	homes, err := findHomes(model, state)
	if err != nil {
		return nil, err
	}
	writeState := r.writeState
	r.format = format{write: func(w io.Writer, net *models.Network, kind tensor.Type, text []byte) error {
		state := homes.fill(state, net)
		graph, err := onnx.GraphOver(net, kind, state)
		if err != nil {
			return err
		}
		text, err = record.WithGraph(text, graph)
		if err != nil {
			return err
		}
		return writeState(w, state, text)
	}}
	return r, nil
}

func sameNames(a, b []tensor.Array) bool {
	names := func(arrays []tensor.Array) (names []string) {
		for _, array := range arrays {
			names = append(names, array.Name)
		}
		return slices.Sorted(slices.Values(names))
	}
	return slices.Equal(names(a), names(b))
}

// home is the entry of a state dict that holds a parameter of a dense node.
type home struct {
	node, parameter, entry int
	transposed             bool
}

type homes []home

// findHomes finds the one entry that holds each weight matrix and bias, and nothing else that the network uses.
func findHomes(model *Model, state []tensor.Array) (found homes, err error) {
	if model.Doubt != "" {
		return nil, &NamesError{"the layers may not be a plain chain"}
	}
	net, uses := model.Network, map[string]int{}
	for _, node := range net.Nodes {
		for _, p := range node.Op.Parameters() {
			uses[p.Name]++
		}
	}
	for i := 1; i <= len(net.Nodes); i++ {
		dense, ok := net.Node(i).Op.(*op.Dense)
		if !ok {
			continue
		}
		for k, p := range dense.Parameters() {
			entry := slices.IndexFunc(state, func(a tensor.Array) bool { return a.Name == p.Name })
			switch {
			case p.Absent:
			case entry >= 0 && uses[p.Name] > 1:
				return nil, &NamesError{fmt.Sprintf("tensor %.80q is used more than once, and each use would be trained on its own", p.Name)}
			case entry >= 0 && slices.Equal(state[entry].Values, p.Values):
				found = append(found, home{i, k, entry, false})
			case entry >= 0 && slices.Equal(state[entry].Transposed().Values, p.Values):
				found = append(found, home{i, k, entry, true})
			default:
				return nil, &NamesError{fmt.Sprintf("the weights of %s are not stored as a module's own tensors", net.NodeLabel(i))}
			}
		}
	}
	return found, nil
}

// fill is the state dict with a network's weights and biases.
func (h homes) fill(state []tensor.Array, net *models.Network) []tensor.Array {
	state = slices.Clone(state)
	for _, at := range h {
		array := state[at.entry]
		if at.transposed {
			array = array.Transposed()
		}
		array.Values = net.Node(at.node).Op.Parameters()[at.parameter].Values
		if at.transposed {
			array = array.Transposed()
		}
		state[at.entry] = array
	}
	return state
}
