package modelfile

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"testing"

	"ftnet/models"
	"ftnet/models/testnet"
)

type peerJob struct {
	Path        string
	Widths      []int
	Activations []models.Activation
	Head        string
	Inputs      [][]float64
	net         *models.Network
}

func withHead(net *models.Network, input []float64) []float64 {
	outputs := net.Eval(input)
	net.Head.Apply(outputs)
	return outputs
}

func TestPyTorchAndONNXRuntimeComputeTheSameOutputs(t *testing.T) {
	python := os.Getenv("FTNET_PYTHON")
	if python == "" {
		t.Skip("FTNET_PYTHON is not set")
	}
	rng := testnet.Rand(2)
	var jobs []peerJob
	add := func(net *models.Network, extensions ...string) {
		job := peerJob{Widths: net.Widths(), Head: net.Head.Name(), net: net}
		for _, layer := range net.HiddenLayers() {
			job.Activations = append(job.Activations, net.Node(layer.Node).Activation)
		}
		rows := testnet.Rows(rng, testnet.Box(rng, net.Inputs()), 5)
		for i := range rows.Rows {
			job.Inputs = append(job.Inputs, rows.Row(i))
		}
		for _, extension := range extensions {
			job.Path = write(t, "model"+extension, net, models.Record{})
			jobs = append(jobs, job)
		}
	}
	for _, net := range writtenNetworks() {
		add(net, extensions...)
	}
	for range 400 {
		add(RoundToFloat32(testnet.Graph(rng)), ".onnx") // ONNX Runtime has no float64 convolution
	}
	command := exec.CommandContext(t.Context(), python, "testdata/peer.py")
	command.Stdin, command.Stderr = bytes.NewReader(must(json.Marshal(jobs))), t.Output()
	var results [][][]float64
	if err := json.Unmarshal(must(command.Output()), &results); err != nil {
		t.Fatal(err)
	}
	for j, job := range jobs {
		for i, input := range job.Inputs {
			for k, want := range withHead(job.net, input) {
				if got := results[j][i][k]; !(math.Abs(got-want) <= 5e-5*max(1, math.Abs(want))) {
					t.Errorf("%s with %v and head %q: the peer gives %v, we give %v", job.Path, job.Activations, job.Head, got, want)
				}
			}
		}
	}
}
