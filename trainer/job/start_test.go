package job

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"ftnet/configs"
	"ftnet/constraint/objective"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/modelfile"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

// tune fine-tunes on the box, in the working folder.
func tune(t *testing.T, from, output string, overrides ...string) (*Result, error) {
	t.Helper()
	must(t, os.WriteFile("box.yaml", []byte("{data: {source: box, input_range: '-1:1'}}"), 0o666))
	cfg, err := configs.LoadTrain("box.yaml", append([]string{"model.from=" + from, "output=" + output}, overrides...))
	if err != nil {
		return nil, err
	}
	return Run(t.Context(), *cfg, Options{Log: io.Discard})
}

var briefly = []string{"data.box.rows=64", "train.epochs=3", "proof.time_limit=0", "faults.count=1", "loss.certified=0.5"}

func kinds(net *models.Network) (kinds []string) {
	for _, node := range net.Nodes {
		kinds = append(kinds, fmt.Sprint(node.Op.Kind(), node.From, node.Width(), node.Activation))
	}
	return kinds
}

// checkTuned checks that a saved file is the start's graph, with other weights in its dense layers alone.
func checkTuned(t *testing.T, from string, result *Result) {
	t.Helper()
	start, err := modelfile.Read(from, modelfile.Options{})
	must(t, err)
	saved, err := modelfile.Read(result.Config.Output, modelfile.Options{})
	must(t, err)
	if !slices.Equal(kinds(saved.Network), kinds(start.Network)) || !saved.Record.Nominal.Fits(saved.Network) {
		t.Fatalf("%s became %v, and was %v", from, kinds(saved.Network), kinds(start.Network))
	}
	for i, node := range start.Network.Nodes {
		for k, p := range node.Op.Parameters() {
			got := saved.Network.Nodes[i].Op.Parameters()[k]
			if learnt := node.Op.Role() == models.Weighs && !p.Absent; learnt && got.Name != p.Name || !learnt && !slices.Equal(got.Values, p.Values) {
				t.Errorf("%s: tensor %q of node %d is now %q, or has changed", from, p.Name, i+1, got.Name)
			}
		}
	}
	for row := range slices.Chunk(testnet.Rows(testnet.Rand(1), saved.Record.Box, 20).Values, saved.Network.Inputs()) {
		got, want := saved.Network.Eval(row), start.Network.Eval(row)
		saved.Network.Head.Apply(got)
		start.Network.Head.Apply(want)
		if !floats.EqualApprox(got, want, 2*slices.Max(saved.Record.Nominal.Error)+1e-5) {
			t.Errorf("%s gave %v and now gives %v, with ε′ = %v", from, want, got, saved.Record.Nominal.Error)
		}
	}
}

func TestAGraphIsWrittenBackInItsOwnForm(t *testing.T) {
	t.Chdir(t.TempDir())
	changed := 0
	for seed, tried := uint64(0), 0; tried < 12; seed++ {
		net := testnet.Graph(testnet.Rand(seed))
		if op.Trainable(net) != nil || objective.NodesAreLayers(net) {
			continue
		}
		tried++
		must(t, modelfile.Write("start.onnx", modelfile.RoundToFloat32(net), models.Record{}))
		result, err := tune(t, "start.onnx", "tuned"+[]string{".onnx", ".pt", ".safetensors"}[tried%3], briefly...)
		must(t, err)
		checkTuned(t, "start.onnx", result)
		if result.Training.Kept.Epoch > 0 {
			changed++
		}
	}
	if changed < 6 {
		t.Errorf("training changed only %d of the models", changed)
	}
}

func TestAStateDictIsReadFromItsOwnTensors(t *testing.T) {
	t.Chdir(t.TempDir())
	mlp := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 1, 4, 2)
	norm := models.Node{Op: &op.LayerNorm{Width: 4, Weight: op.Ones(4), Bias: op.Zeros(4), Eps: 0.125}, Activation: models.NewActivation(models.Identity)}
	must(t, modelfile.Write("start.onnx", modelfile.RoundToFloat32(op.Chain(mlp.Nodes[0], norm, mlp.Nodes[1])), models.Record{}))
	result, err := tune(t, "start.onnx", "tuned.safetensors", briefly...)
	must(t, err)
	content, err := os.ReadFile("tuned.safetensors")
	must(t, err)

	edited := slices.Concat(content[:len(content)-4], []byte{0, 0, 0x80, 0x3f}) // the last bias becomes 1
	must(t, os.WriteFile("edited.safetensors", edited, 0o666))
	model, err := modelfile.Read("edited.safetensors", modelfile.Options{})
	must(t, err)
	if bias := testnet.Dense(model.Network, 3).Bias.Values; bias[1] != 1 || result.Record.Nominal.Fits(model.Network) {
		t.Errorf("the edited file has the biases %v", bias)
	}
	must(t, os.WriteFile("edited.safetensors", bytes.Replace(content, []byte(`"4.bias"`), []byte(`"5.bias"`), 1), 0o666))
	if _, err := modelfile.Read("edited.safetensors", modelfile.Options{}); err == nil || !strings.Contains(err.Error(), `needs a tensor "4.bias"`) {
		t.Errorf("a file that lacks a tensor gives %v", err)
	}
}

func TestTheBoxIsRefusedWithTheCause(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, modelfile.Write("start.pt", testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 2, 4, 2), models.Record{}))
	for setting, want := range map[string]string{
		"model.from=":                            "set model.from",
		"data.input_range=":                      "records no finite box",
		"data.input_range=['0:1', '0:1', '0:1']": "3 ranges for 2 inputs",
		"data.holdout=0.1":                       "the box gives the rows",
		"data.box.rows=1000000000":               "over the limit",
		"faults.scope=data":                      "no data to prove it on",
		"faults.min_certified_accuracy=0.9":      "set faults.epsilon",
	} {
		if _, err := tune(t, "start.pt", "tuned.pt", setting); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", setting, err, want)
		}
	}
}

func TestDeployedModelsAreWrittenBack(t *testing.T) {
	folder := testnet.Shared(t)
	t.Chdir(t.TempDir())
	for _, name := range []string{
		"deployed/policy.dynamo.onnx", "deployed/policy.traced.pt", "deployed/residual.onnx", "deployed/residual.pt2", "deployed/concat.onnx",
		"deployed/concat.pt2", "deployed/layernorm.dynamo.onnx", "deployed/layernorm.traced.pt", "published/go1_actuator.pt",
	} {
		for _, output := range []string{"tuned.onnx", "tuned.pt"} {
			result, err := tune(t, filepath.Join(folder, name), output, briefly...)
			must(t, err)
			checkTuned(t, filepath.Join(folder, name), result)
		}
	}
}

func TestAPyTorchPolicyIsMadeTolerantAndLoadedBack(t *testing.T) {
	python := os.Getenv("FTNET_PYTHON")
	if python == "" {
		t.Skip("FTNET_PYTHON does not name a Python with torch and onnxruntime")
	}
	script, err := filepath.Abs("testdata/policy.py")
	must(t, err)
	t.Chdir(t.TempDir())
	run := func(arguments ...string) string {
		var complaints strings.Builder
		command := exec.CommandContext(t.Context(), python, append([]string{script}, arguments...)...)
		command.Stderr = &complaints
		output, err := command.Output()
		if err != nil {
			t.Fatalf("%v: %v\n%s", arguments, err, &complaints)
		}
		return string(output)
	}
	run("export", ".")
	const epsilon = 0.2
	for from, output := range map[string]string{"policy.pt2": "exported.pt", "policy.pt": "traced.pt", "policy.onnx": "tuned.onnx"} {
		result, err := tune(t, from, output, "data.input_range=['-1:1', '-8:8', '20:30']", fmt.Sprint("faults.epsilon=", epsilon), "loss.certified=1", "train.epochs=10")
		must(t, err)
		var now, before float64
		_, err = fmt.Sscan(run("check", ".", output), &now, &before)
		must(t, err)
		t.Logf("%s: ε′ is %v, and PyTorch finds %v where it found %v", from, result.Record.Nominal.Error, now, before)
		if result.Lint.Verdict() != prove.Certified || now > epsilon || output != "tuned.onnx" && before < epsilon {
			t.Errorf("%s is %s, with an error of %v that was %v", output, result.Lint.Verdict(), now, before)
		}
	}
}
