package modelfile

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"ftnet/internal/atomicfile"
	"ftnet/models"
	"ftnet/models/fold"
	"ftnet/models/modelfile/internal/onnx"
	"ftnet/models/modelfile/internal/pytorch"
	"ftnet/models/modelfile/internal/record"
	"ftnet/models/modelfile/internal/safetensors"
	"ftnet/models/modelfile/internal/statedict"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
)

// format is a kind of file that can be written.
type format struct {
	write func(w io.Writer, net *models.Network, kind tensor.Type, record []byte) error
	// stateDict says that it holds tensors only, and so only a plain chain of layers.
	stateDict  bool
	writeState func(w io.Writer, state []tensor.Array, record []byte) error // of such a format
}

func stateDictFormat(writeState func(io.Writer, []tensor.Array, []byte) error) format {
	write := func(w io.Writer, net *models.Network, kind tensor.Type, record []byte) error {
		return writeState(w, statedict.Arrays(net, kind), record)
	}
	return format{write, true, writeState}
}

func formatOf(path string) (format, error) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".pt", ".pth":
		return stateDictFormat(pytorch.Write), nil
	case ".safetensors":
		return stateDictFormat(safetensors.Write), nil
	case ".onnx":
		return format{write: onnx.Write}, nil
	case ".tflite":
		return format{}, fmt.Errorf("cannot write %s: only fttrain writes .tflite, with model.weights: int8; a float model's name must end in .pt, .pth, .safetensors or .onnx", path)
	}
	return format{}, fmt.Errorf("cannot write %s: the name must end in .pt, .pth, .safetensors or .onnx", path)
}

// holding is a valid network as the format holds it.
func (f format) holding(net *models.Network) (*models.Network, error) {
	if !f.stateDict {
		return net, nil
	}
	net, ends := op.SplitEnds(net)
	net = fold.Network(net, false)
	for i, node := range net.Nodes {
		_, dense := node.Op.(*op.Dense)
		_, radial := node.Op.(*op.Radial)
		if !dense && (!radial || i > 0) || !slices.Equal(node.From, []int{i}) {
			return nil, fmt.Errorf("a state dict holds only a plain chain of fully connected layers, and %s is no part of one: write .onnx", net.NodeLabel(i+1))
		}
	}
	return ends.Around(net), nil
}

// encode writes a valid network and its record. kindOf chooses the type for the network as it is held.
func (f format) encode(w io.Writer, net *models.Network, r models.Record, kindOf func(*models.Network) tensor.Type) error {
	held, err := f.holding(net)
	if err != nil {
		return err
	}
	text, err := record.Encode(held, r)
	if err != nil {
		return fmt.Errorf("the record is not valid: %w", err)
	}
	return f.write(w, held, kindOf(held), text)
}

// Write stores a network and its record, atomically, in the format that the extension names. ONNX
// holds any network as it is. The other formats hold a chain of fully connected layers, with any
// scaling but [op.Ends] folded in. The numbers are float32 if that changes none of them, and else float64. The
// same network and record always give the same bytes.
func Write(path string, net *models.Network, r models.Record) error {
	f, err := formatOf(path)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		if err := net.Validate(); err != nil {
			return err
		}
		return f.encode(w, net, r, exactType)
	})
}

// CheckWritable reports, before any long work, why [Write] would fail for this path. It leaves nothing behind.
func CheckWritable(path string) error {
	if _, err := formatOf(path); err != nil {
		return err
	}
	return atomicfile.CheckWritable(path)
}

// IsStateDict reports whether [Write] would store tensors at this path, and no graph.
func IsStateDict(path string) bool {
	f, _ := formatOf(path)
	return f.stateDict
}
