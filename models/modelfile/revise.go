package modelfile

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"ftnet/internal/atomicfile"
	"ftnet/internal/bounded"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/modelfile/internal/onnx"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
)

// Revision writes a model again with other hidden neurons, in the precision that it had. From ONNX
// to ONNX only the network is replaced, so the new file drops in where the old one was.
type Revision struct {
	// Select is the option that the new file is to be read with. It needs no other that the old
	// one did, but for the input's shape.
	Select string
	// Others names the outputs that the new file keeps, but that do not come from the revised layers.
	Others []string

	format
	path       string
	inputShape []int
	kind, head tensor.Type // of the layers, and of a head that is written anew
}

// Revise prepares to write, to path, a model that was read from the file at from with the options.
func Revise(from string, model *Model, options Options, path string) (*Revision, error) {
	f, err := formatOf(path)
	if err != nil {
		return nil, err
	}
	if model.Network.Integer() {
		return nil, fmt.Errorf("%s computes in integers, and such a model cannot be written: revise the float one, and quantise that", from)
	}
	kind := tensor.Type(model.Network.Precision())
	r := &Revision{format: f, path: path, inputShape: options.InputShape, kind: kind, head: kind}
	if model.Format != onnx.Format || f.stateDict {
		return r, nil
	}
	options.frame = &onnx.Frame{}
	if err := reread(from, model, options); err != nil {
		return nil, fmt.Errorf("cannot put other layers into the graph of %s: %w", from, err)
	}
	r.Select, r.Others, r.head, r.write = options.Select, options.frame.Others, options.frame.Head, options.frame.Write
	return r, nil
}

// reread reads a model's file again, for what the options take from it.
func reread(from string, model *Model, options Options) error {
	again, err := read(from, options)
	if err == nil && again.SHA256 != model.SHA256 {
		return errors.New("it changed while it was being read")
	}
	return err
}

// Draft is a file that is not yet saved, and the model that reading it gives.
type Draft struct {
	*Model
	path    string
	content []byte
}

// Draft makes the new file in memory. The network must have the model's inputs, outputs and head.
func (r *Revision) Draft(net *models.Network, facts models.Record) (*Draft, error) {
	draft, err := r.draft(*net, facts)
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", r.path, err)
	}
	return draft, nil
}

func (r *Revision) draft(net models.Network, facts models.Record) (*Draft, error) {
	if r.head != "" { // the record must have the very numbers that the graph has
		net.Head.Scale, net.Head.Shift = r.head.Rounded(net.Head.Scale), r.head.Rounded(net.Head.Shift)
	}
	if r.stateDict { // which leaves it to the user to clip the inputs
		unclipped, _ := op.Unclipped(&net)
		net = *unclipped
	}
	var content bytes.Buffer
	if err := r.encode(&content, &net, facts, func(*models.Network) tensor.Type { return r.kind }); err != nil {
		return nil, err
	}
	model, err := decode(tensor.Section(content.Bytes()), filepath.Dir(r.path), Options{Select: r.Select, InputShape: r.inputShape})
	if err != nil {
		return nil, fmt.Errorf("in %s, %w", r.kind, err)
	}
	// Other sites would make a claim about the new file mean something else.
	if channels := (fault.Behaviour{Unit: fault.ChannelUnit}); !slices.Equal(model.Network.Widths(), net.Widths()) ||
		!slices.Equal(channels.Sites(model.Network), channels.Sites(&net)) {
		return nil, errors.New("the file would have other layers or channels than the network")
	}
	model.SHA256 = bounded.Hash(content.Bytes())
	return &Draft{Model: model, path: r.path, content: content.Bytes()}, nil
}

// Save writes the file, atomically.
func (d *Draft) Save() error { return atomicfile.WriteBytes(d.path, d.content) }
