package modelfile

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

var extensions = []string{".pt", ".safetensors", ".onnx"}

// writtenNetworks covers every activation, head and layer kind, in both precisions.
func writtenNetworks() []*models.Network {
	rng := testnet.Rand(1)
	nets := []*models.Network{testnet.RBF(rng, 1, 5, 1), testnet.RBF(rng, 3, 4, 2), testnet.RBF(rng, 2, 1, 1), testnet.RBF(rng, 1, 1, 1)}
	heads := []string{"", "softmax", "log_softmax", "sigmoid", "leaky_relu:0.3", "softplus:0.7", "silu"}
	for i, a := range append(testnet.Activations(), models.Activation{Kind: models.Hardtanh, Min: -0.1, Max: 0.3}) {
		net := testnet.MLP(rng, a, 3, 3, 3, 3)
		net.Head, net.Nodes[1].Gain = must(models.ParseHead(heads[i%len(heads)])), 2.5
		nets = append(nets, net)
	}
	nets = append(nets, testnet.MLP(rng, models.NewActivation(models.Tanh), 1, 1, 1, 1, 1, 1, 1, 1))
	for _, net := range nets {
		nets = append(nets, RoundToFloat32(net))
	}
	return nets
}

func fullRecord(net *models.Network) models.Record {
	epsilon := 0.15
	box := models.UnlimitedBox(net.Inputs())
	box[0] = models.Interval{Lo: -4, Hi: 0.1}
	return models.Record{
		Task: models.Regression, Box: box, InputNames: []string{"a", "b <ü>", "c"}[:net.Inputs()],
		Requirement: &models.Requirement{FaultModel: "crash", Faults: []int{10}, Epsilon: models.PerOutput{epsilon}},
		Nominal:     &models.Nominal{Error: models.PerOutput{0.01}, MeasuredOn: "9 rows"},
		Provenance:  &models.Provenance{Tool: "test", Version: "1", Notes: map[string]string{"x": "1", "y": "2", "z": "3"}},
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(tb testing.TB, name string, net *models.Network, r models.Record) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	if err := Write(path, net, r); err != nil {
		tb.Fatal(err)
	}
	return path
}

// withoutFile is a network without the names and formats that a file gives it.
func withoutFile(net *models.Network) *models.Network {
	net = op.Clone(net)
	for i := range net.Nodes {
		net.Nodes[i].Name, net.Nodes[i].File = "", models.Computation{}
		for _, p := range net.Nodes[i].Op.Parameters() {
			p.Name, p.Format, p.Place = "", "", nil
		}
	}
	return op.Clone(net)
}

func TestReadGivesBackExactlyWhatWasWritten(t *testing.T) {
	for _, extension := range extensions {
		for i, net := range writtenNetworks() {
			path := write(t, "model"+extension, net, fullRecord(net))
			model, err := Read(path, Options{})
			if err != nil {
				t.Errorf("network %d: %v", i, err)
				continue
			}
			if !reflect.DeepEqual(withoutFile(model.Network), withoutFile(net)) || !reflect.DeepEqual(model.Record, fullRecord(net)) {
				t.Errorf("network %d as %s came back as\n%+v, not\n%+v", i, extension, model.Network, net)
			}
			again := write(t, "other"+extension, model.Network, model.Record)
			if !bytes.Equal(must(os.ReadFile(path)), must(os.ReadFile(again))) {
				t.Errorf("network %d as %s gives other bytes the second time", i, extension)
			}
		}
	}
}

func TestGraphsReadBackWithTheirFunctionLayersAndParameters(t *testing.T) {
	const graphs = 600
	alike := 0
	for seed := range uint64(graphs) {
		rng := testnet.Rand(seed)
		net := RoundToFloat32(testnet.Graph(rng))
		for i, node := range net.Nodes {
			for k, p := range node.Op.Parameters() {
				p.Name = fmt.Sprintf("node%d.tensor%d", i, k)
			}
		}
		model, err := Read(write(t, "graph.onnx", net, models.Record{}), Options{})
		if err != nil {
			t.Errorf("seed %d: %v", seed, err)
			continue
		}
		for name, values := range tensorsOf(model.Network) {
			if want := tensorsOf(net)[name]; !slices.Equal(values, want) {
				t.Errorf("seed %d: tensor %q is %v, want %v", seed, name, values, want)
			}
		}
		if slices.Equal(sitesOf(model.Network), sitesOf(net)) {
			alike++
		}
		checkSameFunction(t, net, model.Network, [][]float64{testnet.Box(rng, net.Inputs()).Sample(rng)})
	}
	// The reader joins two clips, drops unused layers, and takes a PReLU of one slope for a leaky ReLU.
	if alike < 0.9*graphs {
		t.Errorf("only %d of %d graphs kept their layers and tensors", alike, graphs)
	}
}

// sitesOf lists the layers' neurons and channels, and the number of tensors.
func sitesOf(net *models.Network) []int {
	return slices.Concat(net.Widths(), fault.Behaviour{Unit: fault.ChannelUnit}.Sites(net), []int{len(tensorsOf(net))})
}

func tensorsOf(net *models.Network) map[string][]float64 {
	tensors := map[string][]float64{}
	for _, node := range net.Nodes {
		for _, p := range node.Op.Parameters() {
			tensors[p.Name] = p.Values
		}
	}
	return tensors
}

func TestAStateDictHoldsWhatFoldsToAChain(t *testing.T) {
	plain, none := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 2, 2, 1), models.NewActivation(models.Identity)
	scale := models.Node{Op: &op.Scale{Repeat: op.Repeat{Width: 2}, Arithmetic: op.Over, By: models.Parameter{Values: []float64{3, 7}}}, Activation: none}
	scaled := op.Chain(scale, plain.Nodes[0], plain.Nodes[1])
	skip := op.Chain(plain.Nodes[0], models.Node{Op: &op.Add{Width: 2, Signs: []float64{1, 1}}, Activation: none}, plain.Nodes[1])
	skip.Node(2).From = []int{0, 1}
	for _, name := range []string{"model.pt", "model.safetensors"} {
		checkSameFunction(t, scaled, must(Read(write(t, name, scaled, models.Record{}), Options{})).Network, [][]float64{{0.5, -2}})
		path := filepath.Join(t.TempDir(), name)
		if err := Write(path, skip, models.Record{}); err == nil || !strings.Contains(err.Error(), "write .onnx") {
			t.Errorf("a skip as %s: %v", name, err)
		}
	}
}
