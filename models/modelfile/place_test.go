package modelfile

import (
	"archive/zip"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/quantise"
	"ftnet/models/testnet"
)

// checkPlaces flips a bit of one value of each tensor in the file, and reads it again. It counts the tensors that have a place.
func checkPlaces(t *testing.T, path string, rng *rand.Rand) (format string, placed int) {
	content, options := must(os.ReadFile(path)), Options{}
	model, err := decodeBytes(content, filepath.Dir(path), options)
	if model == nil || err != nil && model.Network == nil {
		return "", 0
	}
	tensors, flipped := fault.NewAtlas(model.Network).Tensors(), map[int64]uint32{}
	for _, tensor := range tensors {
		bit := map[bool]int{true: 9, false: 0}[tensor.Format.Bits() == 32]
		if offset, ok := tensor.Offset(rng.IntN(len(tensor.Values))); ok && flipped[offset] == 0 {
			content[offset+int64(bit/8)] ^= 1 << (bit % 8)
			flipped[offset], placed = 1<<bit, placed+1
		}
	}
	again, _ := decodeBytes(content, filepath.Dir(path), options)
	if again == nil || len(again.Network.Nodes) != len(model.Network.Nodes) {
		return "", 0 // the constant was part of an activation's spelling
	}
	for _, tensor := range tensors {
		for i, got := range again.Network.Node(tensor.Node).Op.Parameters()[tensor.Place].Values {
			offset, ok := tensor.Offset(i)
			if want := tensor.Coding(i).Flip(tensor.Values[i], flipped[offset]); ok && got != want {
				t.Fatalf("%s: value %d of %q, at byte %d, became %v and not %v", path, i, tensor.Name, offset, got, want)
			}
		}
	}
	return model.Format, placed
}

func TestAValueIsAtItsPlaceInTheFile(t *testing.T) {
	rng, placed := testnet.Rand(1), map[string]int{}
	for _, archive := range []string{"corpus", "spatial", "quantised", "tflite"} {
		folder := t.TempDir()
		if err := os.CopyFS(folder, must(zip.OpenReader("testdata/"+archive+".zip"))); err != nil {
			t.Fatal(err)
		}
		_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, _ error) error {
			if !entry.IsDir() {
				format, tensors := checkPlaces(t, path, rng)
				placed[format] += tensors
			}
			return nil
		})
	}
	t.Log(placed)
	for _, format := range []string{TFLite, "ONNX", "safetensors", "PyTorch state dict", "TorchScript", "torch.export"} {
		if placed[format] == 0 {
			t.Errorf("no tensor in %s has a place", format)
		}
	}
}

func TestCompressedValuesAndCopiesHaveNoOffset(t *testing.T) {
	written := must(quantise.Network(testnet.MLP(testnet.Rand(1), models.Activation{Kind: models.ReLU}, 3, 4, 2), models.Float32, models.Matrix{}, ""))
	content := must(os.ReadFile(write(t, "model.onnx", written, models.Record{})))
	plain := must(decodeBytes(content, "", Options{})).Network
	rows := testnet.Rows(testnet.Rand(1), testnet.Box(testnet.Rand(1), plain.Inputs()), 8)
	for name, net := range map[string]*models.Network{
		"plain": plain, "gzip": must(decodeBytes(gzipOf(content), "", Options{})).Network, "int8": must(quantise.Network(plain, models.Int8, rows, "")),
	} {
		for _, tensor := range fault.NewAtlas(net).Tensors() {
			if _, ok := tensor.Offset(0); ok != (name == "plain") {
				t.Errorf("%s: %q has an offset: %v", name, tensor.Name, ok)
			}
		}
	}
}
