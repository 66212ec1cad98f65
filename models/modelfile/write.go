package modelfile

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"ftnet/internal/atomicfile"
	"ftnet/models"
	"ftnet/models/modelfile/internal/onnx"
	"ftnet/models/modelfile/internal/pytorch"
	"ftnet/models/modelfile/internal/record"
	"ftnet/models/modelfile/internal/safetensors"
	"ftnet/models/modelfile/internal/tensor"
)

type writer func(w io.Writer, net *models.Network, kind tensor.Type, record []byte) error

func writerFor(path string) (writer, error) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".pt", ".pth":
		return pytorch.Write, nil
	case ".safetensors":
		return safetensors.Write, nil
	case ".onnx":
		return onnx.Write, nil
	}
	return nil, fmt.Errorf("cannot write %s: the name must end in .pt, .pth, .safetensors or .onnx", path)
}

// Write stores a network and its record, atomically, in the format that the extension names. The
// numbers are float32 if that changes none of them, and else float64, so [Read] gives back exactly
// this network. The same network and record always give the same bytes.
func Write(path string, net *models.Network, r models.Record) error {
	write, err := writerFor(path)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		if err := net.Validate(); err != nil {
			return err
		}
		text, err := record.Encode(net, r)
		if err != nil {
			return fmt.Errorf("the record is not valid: %w", err)
		}
		return write(w, net, exactType(net), text)
	})
}

// CheckWritable reports, before any long work, why [Write] would fail for this path. It leaves nothing behind.
func CheckWritable(path string) error {
	if _, err := writerFor(path); err != nil {
		return err
	}
	return atomicfile.CheckWritable(path)
}

// RoundToFloat32 returns a copy of a network with every weight, bias, centre, σ and scaling rounded to float32.
func RoundToFloat32(net *models.Network) *models.Network {
	rounded := net.Clone()
	for _, values := range numbers(rounded) {
		for i, v := range values {
			values[i] = float64(float32(v))
		}
	}
	return rounded
}

func exactType(net *models.Network) tensor.Type {
	for _, values := range numbers(net) {
		if slices.ContainsFunc(values, func(v float64) bool { return float64(float32(v)) != v }) {
			return tensor.Float64
		}
	}
	return tensor.Float32
}

func numbers(net *models.Network) [][]float64 {
	all := [][]float64{net.Head.Scale, net.Head.Shift}
	for _, layer := range net.Layers {
		all = append(all, layer.Weights, layer.Bias, layer.Sigma)
	}
	return all
}
