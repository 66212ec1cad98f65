// Package modelfile reads and writes model files.
//
// A file is known by its content, nothing in it is executed, and a model that a [models.Network]
// cannot represent exactly is refused by name. Whatever a reading takes for granted is
// listed in [Model.Assumptions].
package modelfile

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"ftnet/internal/plain"
	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/onnx"
	"ftnet/models/modelfile/internal/record"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/modelfile/internal/tflite"
)

const maxFileSize = 16 << 30

// Options say what a file may leave open.
type Options struct {
	Activations []models.Activation // one for all hidden layers, or one each and then any head (--activation)
	Select      string              // the model, prefix or output to read, or several with commas between (--select)
	Order       []string            // the layers' names, in the order in which they run (--layer-order)
	InputShape  []int               // of one sample, where the file does not give it (--input-shape)
	Rounding    models.Rounding     // of an integer model, in place of its format's own (--rounding)

	frame *onnx.Frame     // to cut from an ONNX model, if not nil
	state *[]tensor.Array // to fill with the model's state dict, if not nil
}

// ErrNoInputShape is wrapped by the error for a model that can be read only with [Options.InputShape].
var ErrNoInputShape = chain.ErrNoInputShape

// TFLite is the [Model.Format] of a TensorFlow Lite file.
const TFLite = tflite.Format

// Model is a network and what its file says about it.
type Model struct {
	Network     *models.Network
	Record      models.Record
	Format      string   // such as "ONNX"
	SHA256      string   // of the file, in hexadecimal
	Assumptions []string // plain sentences
	// ExternalSHA256 has the hash of each file of external data, which SHA256 does not cover.
	ExternalSHA256 []string

	// InputName and OutputName are the graph's names for its input and its output, if it has them.
	InputName, OutputName string
	// Doubt, if not empty, says why a file with no graph may not be the plain chain that it was read
	// as. Such a model gets no pass until something confirms the chain.
	Doubt string
	// WeightsOnly says that the file holds tensors and not the operations on them.
	WeightsOnly bool
	// HeadApart says that only ftnet's record holds the head, so the file's own tensors give logits.
	HeadApart bool
	// HeadUnknown says that neither the file nor the options tell whether an activation follows the last layer.
	HeadUnknown bool
}

// Read reads the model at path. If only its activations are missing, the error is a [*MissingActivationsError].
func Read(path string, options Options) (*Model, error) {
	model, err := read(path, options)
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == path {
		err = failed.Err
	}
	if err != nil {
		return nil, &readError{path, err}
	}
	return model, nil
}

type readError struct {
	path string
	err  error
}

func (e *readError) Error() string {
	return plain.Line(fmt.Sprintf("cannot read %s: %v", e.path, e.err))
}
func (e *readError) Unwrap() error { return e.err }

func read(path string, options Options) (model *Model, err error) {
	defer func() { // one odd file must not end a run over many
		if fault := recover(); fault != nil {
			model, err = nil, fmt.Errorf("the reader failed on it, which is a bug in ftnet: %v", fault)
		}
	}()
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, errors.New("it is a folder: name the model file in it")
	case !info.Mode().IsRegular():
		return nil, errors.New("it is a pipe or a device: save the model to a file")
	case info.Size() > maxFileSize:
		return nil, fmt.Errorf("it is larger than the limit of %d GiB", maxFileSize>>30)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read

	var abandoned atomic.Bool
	defer abandoned.Store(true)
	hash := startHash(io.NewSectionReader(file, 0, info.Size()), &abandoned)
	model, err = decode(io.NewSectionReader(file, 0, info.Size()), filepath.Dir(path), options)
	if model != nil {
		sum, hashErr := hash()
		model.SHA256 = sum
		if hashErr != nil {
			return nil, hashErr
		}
	}
	return model, err
}

// startHash hashes on another core while the file is decoded, and returns the wait for it.
func startHash(file io.Reader, abandoned *atomic.Bool) func() (string, error) {
	hash, done := sha256.New(), make(chan error, 1)
	go func() {
		var err error
		for buffer := make([]byte, 128<<10); err == nil && !abandoned.Load(); {
			var n int
			n, err = file.Read(buffer)
			hash.Write(buffer[:n])
		}
		done <- err
	}()
	return func() (string, error) {
		if err := <-done; !errors.Is(err, io.EOF) {
			return "", err
		}
		return hex.EncodeToString(hash.Sum(nil)), nil
	}
}

// decode reads a file's content. It returns a model also with a [*MissingActivationsError].
func decode(file *io.SectionReader, folder string, options Options) (*Model, error) {
	if len(options.InputShape) > tensor.MaxRank || slices.ContainsFunc(options.InputShape, func(size int) bool { return size < 1 || size >= chain.Batch }) {
		return nil, fmt.Errorf("--input-shape needs up to %d sizes, each from 1 to %d", tensor.MaxRank, chain.Batch-1)
	}
	model, err := decodeRows(file, folder, options, false)
	if errors.Is(err, chain.ErrOneRow) {
		return decodeRows(file, folder, options, true)
	}
	return model, err
}

// decodeRows reads a model for a batch of any size, or of one row.
func decodeRows(file *io.SectionReader, folder string, options Options, oneRow bool) (*Model, error) {
	g := &chain.Graph{Budget: tensor.NewBudget(file.Size()), Request: chain.Request{Select: options.Select, OneRow: oneRow, Rounding: options.Rounding}}
	g.File = file
	if len(options.Order) > 0 {
		g.Order = options.Order
	}
	if len(options.InputShape) > 0 {
		g.InputShape = options.InputShape
	}
	if oneRow {
		g.Assume("The model runs on one row at a time, and not on a batch.")
	}
	model, external := &Model{}, &onnx.Folder{Path: folder}
	defer external.Close()
	err := refusal.Catch(func() {
		output := source{Graph: g, folder: external, frame: options.frame}.trace(file, 0)
		if options.Select != "" && !g.Selected {
			refusal.Raise("--select %.80q names nothing in the file, which holds one model", options.Select)
		}
		if g.Order != nil {
			refusal.Raise("the file records the order of its layers: leave --layer-order out")
		}
		model.Network = g.Build(output)
		if options.frame != nil {
			options.frame.Cut()
		}
		if options.state != nil && g.State != nil {
			for _, t := range g.State() {
				*options.state = append(*options.state, t.Array())
			}
		}
		model.Format, model.Record, model.WeightsOnly, model.ExternalSHA256 = g.Format, g.Record, g.WeightsOnly, g.External
		model.InputName, model.OutputName, model.Doubt = plain.Line(strings.Join(g.InputNames, ", ")), plain.Line(g.OutputName), plain.Line(g.Doubt)
		if err := record.CheckFacts(g.Record, model.Network); err != nil {
			refusal.Raise("%w", err)
		}
		applyRecord(model, g.OwnRecord)
		model.HeadUnknown = model.Network.Head.None() && (g.HeadUnseen && g.OwnRecord == nil || model.Record.HeadUnknown && g.Format != onnx.Format && g.Format != TFLite)
		applyActivations(g, model, options.Activations)
		allowForSoftplus(model.Network)
	})
	if err != nil {
		return nil, err
	}
	model.Assumptions = g.Assumptions
	for i, text := range model.Assumptions {
		model.Assumptions[i] = plain.Line(text)
	}
	net := model.Network
	for i := range net.Nodes {
		net.Nodes[i].Name = plain.Line(net.Nodes[i].Name)
	}
	return model, missingActivations(model, g)
}
