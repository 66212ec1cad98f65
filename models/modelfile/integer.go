package modelfile

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"ftnet/internal/atomicfile"
	"ftnet/models"
	"ftnet/models/modelfile/internal/onnx"
	"ftnet/models/modelfile/internal/record"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/modelfile/internal/tflite"
	"ftnet/models/quantise"
)

// integerFormat is a kind of file that an integer network can be written to.
type integerFormat struct {
	check func(models.Activation) error
	write func(w io.Writer, chain *quantise.Chain, record []byte) error
}

var integerFormats = map[string]integerFormat{
	".onnx":   {onnx.CheckInteger, onnx.WriteInteger},
	".tflite": {tflite.CheckInteger, tflite.WriteInteger},
}

func integerFormatOf(path string, activations ...models.Activation) (integerFormat, error) {
	f, ok := integerFormats[strings.ToLower(filepath.Ext(path))]
	if !ok {
		return f, fmt.Errorf("cannot write %s: the name of an int8 model must end in .onnx or .tflite", path)
	}
	for _, a := range activations {
		err := f.check(a)
		if err != nil && onnx.CheckInteger(a) == nil {
			return f, fmt.Errorf("cannot write %s with the activation %s, as %w: choose another, or write .onnx", path, a, err)
		} else if err != nil {
			return f, fmt.Errorf("cannot write %s with the activation %s, as %w: choose another", path, a, err)
		}
	}
	return f, nil
}

// CheckIntegerWritable reports, before any long work, why an int8 chain with these activations could not be saved at path.
func CheckIntegerWritable(path string, activations []models.Activation) error {
	if _, err := integerFormatOf(path, activations...); err != nil {
		return err
	}
	return atomicfile.CheckWritable(path)
}

// IntegerFile is an int8 model that is not yet saved.
type IntegerFile struct {
	// Network is what reading the file gives. It computes as the format's runtime does.
	Network *models.Network

	format integerFormat
	path   string
	chain  *quantise.Chain
}

// NewIntegerFile makes, in memory, the file that the extension names.
func NewIntegerFile(path string, chain *quantise.Chain) (*IntegerFile, error) {
	var activations []models.Activation
	for _, layer := range chain.Layers {
		activations = append(activations, layer.Activation)
	}
	f, err := integerFormatOf(path, activations...)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	if err := f.write(&content, chain, nil); err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", path, err)
	}
	model, err := decode(tensor.Section(content.Bytes()), "", Options{})
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", path, err)
	}
	for l, layer := range model.Network.Layers() {
		model.Network.Node(layer.Weights).Gain = chain.Layers[l].Gain
	}
	return &IntegerFile{model.Network, f, path, chain}, nil
}

// Save writes the file with its record, atomically.
func (f *IntegerFile) Save(r models.Record) error {
	text, err := record.Encode(f.Network, r)
	if err != nil {
		return fmt.Errorf("the record is not valid: %w", err)
	}
	return atomicfile.Write(f.path, func(w io.Writer) error { return f.format.write(w, f.chain, text) })
}
