package modelfile

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ftnet/internal/atomicfile"
	"ftnet/models"
	"ftnet/models/fold"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/onnx"
	"ftnet/models/modelfile/internal/record"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
)

// Revision writes a model again with other hidden neurons, in the precision that it had. From ONNX
// to ONNX only the layers are replaced, so the new file drops in where the old one was.
type Revision struct {
	// Select is the option that the new file is to be read with. It needs no other.
	Select string
	// Others names the outputs that the new file keeps, but that do not come from the revised layers.
	Others []string

	path string
	base *models.Network // what an edit is applied to
	head models.Head     // of the whole new model
	kind tensor.Type
	format
}

// Revise prepares to write, to path, a model that was read from the file at from with the option
// Select as selected.
func Revise(from string, model *Model, selected, path string) (*Revision, error) {
	f, err := formatOf(path)
	if err != nil {
		return nil, err
	}
	r := &Revision{path: path, base: model.Network, head: model.Network.Head, kind: tensor.Type(model.Network.Precision()), format: f}
	if model.Format != onnx.Format || !strings.EqualFold(filepath.Ext(path), ".onnx") {
		r.head.Scale, r.head.Shift = r.kind.Rounded(r.head.Scale), r.kind.Rounded(r.head.Shift)
		unclipped, _ := op.Unclipped(model.Network)
		r.base = &models.Network{Layers: op.LegacyLayers(fold.Network(unclipped, false)), Head: r.head}
		return r, nil
	}
	frame, err := readFrame(from, selected)
	if err != nil {
		return nil, fmt.Errorf("cannot put other layers into the graph of %s: %w", from, err)
	}
	if !slices.Equal(frame.Core.Widths(), model.Network.Widths()) {
		return nil, fmt.Errorf("%s changed while it was being read", from)
	}
	for i, layer := range model.Network.Layers { // only a record has the gains
		frame.Core.Layers[i].Activation, frame.Core.Layers[i].Gain = layer.Activation, layer.Gain
	}
	r.Select, r.Others = selected, frame.Others
	r.base, r.kind, r.write = frame.Core, frame.Precision(), frame.Write
	return r, nil
}

func readFrame(path, output string) (*onnx.Frame, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	g := &chain.Graph{Budget: tensor.NewBudget(int64(len(content))), Request: chain.Request{Select: output}}
	s := source{Graph: g, folder: &onnx.Folder{Path: filepath.Dir(path)}, frame: &onnx.Frame{}}
	defer s.folder.Close()
	return s.frame, refusal.Catch(func() { s.trace(tensor.Section(content), 0) })
}

// Draft is a file that is not yet saved, and the model that reading it gives.
type Draft struct {
	*Model
	path    string
	content []byte
}

// Draft makes the new file in memory. The edit may add, drop and reweight hidden neurons, and must
// leave its argument as it is. That may be the network without the scaling of its inputs and outputs.
func (r *Revision) Draft(edit func(*models.Network) *models.Network, facts models.Record) (*Draft, error) {
	var content bytes.Buffer
	draft := &Draft{path: r.path}
	net, err := r.holding(edit(r.base))
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", r.path, err)
	}
	text, err := record.Encode(&models.Network{Layers: net.Layers, Head: r.head}, facts)
	if err == nil {
		err = r.write(&content, net, r.kind, text)
	}
	if err == nil {
		draft.content = content.Bytes()
		draft.Model, err = decode(tensor.Section(draft.content), filepath.Dir(r.path), Options{Select: r.Select})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write %s in %s: %w", r.path, r.kind, err)
	}
	draft.SHA256 = fmt.Sprintf("%x", sha256.Sum256(draft.content))
	return draft, nil
}

// Save writes the file, atomically.
func (d *Draft) Save() error { return atomicfile.WriteBytes(d.path, d.content) }
