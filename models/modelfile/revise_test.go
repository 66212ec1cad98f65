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

	"ftnet/models"
	"ftnet/models/modelfile/internal/onnx"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

// withIdleNeuron keeps the function. If the first layer with weights is dense and leads only to
// another, it gets one more neuron.
func withIdleNeuron(net *models.Network) *models.Network {
	net = op.Clone(net)
	at := net.Layers()[0].Node
	first, dense := net.Node(at).Op.(*op.Dense)
	second, denseToo := net.Node(at + 1).Op.(*op.Dense)
	if !dense || !denseToo || !slices.Equal(net.Readers()[at], []int{at + 1}) || len(net.Node(at+1).From) > 1 {
		return net
	}
	first.Weights.Values, first.Bias.Values = append(first.Weights.Values, first.Into(0)...), append(first.Bias.Values, 0)
	var weights []float64
	for i := range second.Out {
		weights = append(append(weights, second.Into(i)...), 0)
	}
	first.Out, second.In, second.Weights.Values = first.Out+1, second.In+1, weights
	return net
}

// revise writes a model with another neuron, and reads it back.
func revise(t *testing.T, from string, model *Model, options Options, path string) *Model {
	t.Helper()
	revision, err := Revise(from, model, options, path)
	if err != nil {
		t.Fatal(err)
	}
	wider := withIdleNeuron(model.Network)
	draft, err := revision.Draft(wider, model.Record)
	if err != nil {
		t.Fatal(err)
	}
	must(0, draft.Save())
	revised := must(Read(path, Options{Select: revision.Select, InputShape: options.InputShape}))
	if revised.SHA256 != draft.SHA256 || !slices.Equal(revised.Network.Widths(), wider.Widths()) {
		t.Errorf("the file has the widths %v and the hash %s, and its draft had %s", revised.Network.Widths(), revised.SHA256, draft.SHA256)
	}
	mixed := slices.ContainsFunc(model.Network.Nodes, func(n models.Node) bool { // casts between the layers are not kept
		return n.Op.Role() == models.Weighs && n.Op.Parameters()[0].Format != model.Network.Precision()
	})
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
			if err != nil || model.Format != onnx.Format || model.Network.Integer() {
				continue
			}
			t.Run(e.File, func(t *testing.T) {
				once := revise(t, pair.Old, model, e.options(), pair.New)
				twice := revise(t, pair.New, once, e.options(), pair.New)
				checkSameFunction(t, model.Network, twice.Network, e.Inputs)
				if e.InputShape != nil {
					if _, err := Read(pair.New, Options{}); err != nil {
						t.Errorf("the new file leaves its sizes open: %v", err)
					}
				} else if strings.HasSuffix(e.File, ".onnx") && e.Inputs != nil {
					pairs = append(pairs, pair)
				}
			})
		}
	}
	if len(pairs) == 0 {
		t.Fatal("no graph was revised")
	}
	if python := os.Getenv("FTNET_PYTHON"); python != "" {
		checkDropIn(t, python, pairs)
	}
}

// checkDropIn compares the pairs' interfaces, and their outputs in ONNX Runtime.
func checkDropIn(t *testing.T, python string, pairs []revisedPair) {
	t.Helper()
	command := exec.CommandContext(t.Context(), python, "testdata/dropin.py")
	command.Stdin = bytes.NewReader(must(json.Marshal(pairs)))
	printed, err := command.CombinedOutput()
	t.Logf("%s", printed)
	if err != nil {
		t.Error(err)
	}
}

func TestUnusualInputsAndOutputsDropIn(t *testing.T) {
	python, folder := os.Getenv("FTNET_PYTHON"), t.TempDir()
	if python == "" {
		t.Skip("FTNET_PYTHON is not set")
	}
	must(exec.CommandContext(t.Context(), python, "testdata/frames.py", folder).Output())
	var pairs []revisedPair
	for _, c := range [][2]string{{"inputs"}, {"sequence"}, {"imputer"}, {"halves", "mean"}, {"halves", "spread,mean"}, {"picked"}} {
		pair := revisedPair{filepath.Join(folder, c[0]+".onnx"), filepath.Join(t.TempDir(), c[0]+".onnx"), [][]float64{{0.5, -1, 2, 0.1, 1}}}
		options := Options{Select: c[1]}
		model := must(Read(pair.Old, options))
		checkSameFunction(t, model.Network, revise(t, pair.Old, model, options, pair.New).Network, pair.Inputs)
		pairs = append(pairs, pair)
	}
	checkDropIn(t, python, pairs)
}

func TestRevisedGraphsDropIn(t *testing.T) { reviseGraphs(t, ownCorpus(t)...) }

func TestRevisedSharedGraphsDropIn(t *testing.T) {
	reviseGraphs(t, testnet.Shared(t, "corpus"), testnet.Shared(t, "deployed"), testnet.Shared(t, "published"))
}

func TestRevisionsKeepThePrecisionInEveryFormat(t *testing.T) {
	net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 2, 3, 2)
	for _, precision := range []models.Precision{models.Float64, models.Float32, models.Float16, models.BFloat16} {
		net.Node(1).File.Sums = precision
		from, model := "", &Model{Network: net}
		for _, extension := range slices.Concat(extensions, []string{".onnx", ".pt"}) {
			path := filepath.Join(t.TempDir(), "model"+extension)
			from, model = path, revise(t, from, model, Options{}, path)
			checkSameFunction(t, model.Network, net, [][]float64{{0.5, -1}})
		}
	}
}
