package modelfile

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ftnet/models"
	"ftnet/models/modelfile/internal/tensor"
)

func decodeBytes(content []byte, folder string, options Options) (*Model, error) {
	return decode(tensor.Section(content), folder, options)
}

// checkAnyBytes fails by a panic, or by a network that is read but not valid.
func checkAnyBytes(t *testing.T, content []byte, folder string) {
	model, err := decodeBytes(content, folder, Options{})
	if model != nil && err != nil {
		model, err = decodeBytes(content, folder, Options{Activations: []models.Activation{models.NewActivation(models.ReLU)}})
	}
	if err == nil {
		if err := model.Network.Validate(); err != nil {
			t.Fatal(err)
		}
	}
}

func corpusFiles(f *testing.F) (plain [][]byte, archives []map[string]string) {
	for _, folder := range append(ownCorpus(f), quantisedCorpus(f)) {
		for _, e := range manifest(folder) {
			switch content := must(os.ReadFile(filepath.Join(folder, e.File))); {
			case e.Expect == "refuse":
			case bytes.HasPrefix(content, []byte("PK")):
				archives = append(archives, entriesOf(content))
			default:
				plain = append(plain, content)
			}
		}
	}
	return plain, archives
}

// FuzzFile covers ONNX, safetensors, .nnet and the legacy PyTorch format.
func FuzzFile(f *testing.F) {
	plain, _ := corpusFiles(f)
	for _, content := range plain {
		f.Add(content)
	}
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, content []byte) { checkAnyBytes(t, content, folder) })
}

// FuzzEntry replaces the pickle, the code or the graph within a whole archive.
func FuzzEntry(f *testing.F) {
	_, archives := corpusFiles(f)
	for i, entries := range archives {
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			if strings.HasSuffix(name, "data.pkl") || strings.HasSuffix(name, "graphs.py") || strings.HasSuffix(name, "model.json") {
				f.Add(uint16(i), name, []byte(entries[name]))
			}
		}
	}
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, index uint16, name string, content []byte) {
		entries := maps.Clone(archives[int(index)%len(archives)])
		if _, ok := entries[name]; ok {
			entries[name] = string(content)
			checkAnyBytes(t, zipOf(entries), folder)
		}
	})
}
