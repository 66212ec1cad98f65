package modelfile

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ftnet/internal/testnet"
	"ftnet/models"
	"ftnet/models/modelfile/internal/onnx"
)

// splitFirstNeuron keeps the function, and makes layer 1 wider by one.
func splitFirstNeuron(net *models.Network) *models.Network {
	net = net.Clone()
	first, second := net.Layer(1), net.Layer(2)
	first.Weights = append(first.Weights, first.Row(0)...)
	if first.Radial() {
		first.Sigma = append(first.Sigma, first.Sigma[0])
	} else {
		first.Bias = append(first.Bias, first.Bias[0])
	}
	var weights []float64
	for i := range second.Out {
		second.Row(i)[0] /= 2
		weights = append(append(weights, second.Row(i)...), second.Row(i)[0])
	}
	first.Out, second.In, second.Weights = first.Out+1, second.In+1, weights
	return net
}

// revise writes a model with a neuron split, and reads it back.
func revise(t *testing.T, from string, model *Model, options Options, path string) *Model {
	t.Helper()
	revision, err := Revise(from, model, options.Select, path)
	if err != nil {
		t.Fatal(err)
	}
	draft, err := revision.Draft(splitFirstNeuron, model.Record)
	if err != nil {
		t.Fatal(err)
	}
	must(0, draft.Save())
	revised := must(Read(path, Options{Select: revision.Select}))
	if revised.SHA256 != draft.SHA256 || revised.Network.Neurons() != model.Network.Neurons()+1 {
		t.Errorf("the file has the widths %v and the hash %s, and its draft had %s", revised.Network.Widths(), revised.SHA256, draft.SHA256)
	}
	mixed := model.Network.Layer(1).File.Sums != model.Network.Precision() // casts between the layers are not kept
	if got, want := revised.Network.Precision(), model.Network.Precision(); got != want && (!mixed || got.Coarser(want) != want) {
		t.Errorf("%s went from %s to %s", path, want, got)
	}
	return revised
}

func checkSameFunction(t *testing.T, a, b *models.Network, inputs [][]float64) {
	t.Helper()
	tolerance := max(1e-5, 100*a.Precision().Format().Unit)
	for _, input := range inputs {
		for k, want := range withHead(a, input) {
			if got := withHead(b, input)[k]; !(math.Abs(got-want) <= tolerance*max(1, math.Abs(want))) {
				t.Fatalf("output %d went from %v to %v", k, want, got)
			}
		}
	}
}

type revisedPair struct {
	Old, New string
	Inputs   [][]float64
}

func reviseGraphs(t *testing.T, folders ...string) {
	var pairs []revisedPair
	for _, folder := range folders {
		written := t.TempDir()
		for _, e := range manifest(folder) {
			pair := revisedPair{filepath.Join(folder, e.File), filepath.Join(written, filepath.Base(e.File)+".onnx"), e.Inputs}
			model, err := Read(pair.Old, e.options())
			if err != nil || model.Format != onnx.Format {
				continue
			}
			t.Run(e.File, func(t *testing.T) {
				once := revise(t, pair.Old, model, e.options(), pair.New)
				twice := revise(t, pair.New, once, e.options(), pair.New)
				checkSameFunction(t, model.Network, twice.Network, e.Inputs)
				if strings.HasSuffix(e.File, ".onnx") && e.Inputs != nil {
					pairs = append(pairs, pair)
				}
			})
		}
	}
	if len(pairs) == 0 {
		t.Fatal("no graph was revised")
	}
	if python := os.Getenv("FTNET_PYTHON"); python != "" {
		command := exec.CommandContext(t.Context(), python, "testdata/dropin.py")
		command.Stdin = bytes.NewReader(must(json.Marshal(pairs)))
		printed, err := command.CombinedOutput()
		if t.Logf("%s", printed); err != nil {
			t.Error(err)
		}
	}
}

func TestRevisedGraphsDropIn(t *testing.T) { reviseGraphs(t, ownCorpus(t)...) }

func TestRevisedSharedGraphsDropIn(t *testing.T) { reviseGraphs(t, testnet.Shared(t, "corpus")) }

func TestRevisionsKeepThePrecisionInEveryFormat(t *testing.T) {
	net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 2, 3, 2)
	for _, precision := range []models.Precision{models.Float64, models.Float32, models.Float16, models.BFloat16} {
		net.Layer(1).File.Sums = precision
		from, model := "", &Model{Network: net}
		for _, extension := range slices.Concat(extensions, []string{".onnx", ".pt"}) {
			path := filepath.Join(t.TempDir(), "model"+extension)
			from, model = path, revise(t, from, model, Options{}, path)
			checkSameFunction(t, model.Network, net, [][]float64{{0.5, -1}})
		}
	}
}
