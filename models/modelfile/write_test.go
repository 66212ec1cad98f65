package modelfile

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"ftnet/internal/testnet"
	"ftnet/models"
)

var extensions = []string{".pt", ".safetensors", ".onnx"}

// writtenNetworks covers every activation, head and layer kind, in both precisions.
func writtenNetworks() []*models.Network {
	rng := testnet.Rand(1)
	nets := []*models.Network{testnet.RBF(rng, 1, 5, 1), testnet.RBF(rng, 3, 4, 2), testnet.RBF(rng, 2, 1, 1), testnet.RBF(rng, 1, 1, 1)}
	heads := []string{"", "softmax", "log_softmax", "sigmoid", "leaky_relu:0.3", "softplus:0.7", "silu"}
	for i, a := range append(testnet.Activations(), models.Activation{Kind: models.Hardtanh, Min: -0.1, Max: 0.3}) {
		net := testnet.MLP(rng, a, 3, 3, 3, 3)
		net.Head, net.Layers[1].Gain = must(models.ParseHead(heads[i%len(heads)])), 2.5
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

func TestReadGivesBackExactlyWhatWasWritten(t *testing.T) {
	for _, extension := range extensions {
		for i, net := range writtenNetworks() {
			path := write(t, "model"+extension, net, fullRecord(net))
			model, err := Read(path, Options{})
			if err != nil {
				t.Errorf("network %d: %v", i, err)
				continue
			}
			if !reflect.DeepEqual(withoutFile(model.Network), net) || !reflect.DeepEqual(model.Record, fullRecord(net)) {
				t.Errorf("network %d as %s came back as\n%+v, not\n%+v", i, extension, model.Network, net)
			}
			again := write(t, "other"+extension, model.Network, model.Record)
			if !bytes.Equal(must(os.ReadFile(path)), must(os.ReadFile(again))) {
				t.Errorf("network %d as %s gives other bytes the second time", i, extension)
			}
		}
	}
}
