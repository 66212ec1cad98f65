package job

import (
	"io"
	"math"
	"os"
	"strings"
	"testing"

	"ftnet/configs"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/modelfile"
	"ftnet/models/op"
	"ftnet/models/quantise"
	"ftnet/models/testnet"
)

// uneven has two inputs a million times apart in scale, and a target that needs both.
func uneven(i int, x float64) []float64 {
	y := math.Sin(float64(7 * i))
	return []float64{3000 + 1000*x, 0.001 * y, 500 + x + y}
}

func unevenClasses(i int, x float64) []float64 {
	cells := uneven(i, x)
	cells[2] = map[bool]float64{true: 1}[cells[2] > 500]
	return cells
}

func TestInt8TrainingSavesWhatItMeasuresAndCertifies(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, output := range []string{"model.onnx", "model.tflite"} {
		runOn(t, smooth, "model.hidden=[16, 16]", "model.activation=[tanh, relu]", "model.weights=int8", "output="+output, "train.epochs=200", "loss.max_weight=0.7")
		saved, err := modelfile.Read(output, modelfile.Options{})
		must(t, err)
		if nominal := saved.Record.Nominal; !saved.Network.Integer() || !nominal.Fits(saved.Network) || nominal.Error[0] > 0.001 || nominal.Error[1] > 0.1 {
			t.Errorf("%s has the ε′ %+v", output, nominal)
		}
		for _, layer := range saved.Network.Layers() {
			if weights := testnet.Dense(saved.Network, layer.Weights).Weights; weights.Format != models.Int8 || len(weights.Codings) != 1 || weights.Max() > 0.7 {
				t.Errorf("%s has weights of %s up to %v", output, weights.Format, weights.Max())
			}
		}
		result, _ := runOn(t, unevenClasses, "model.hidden=32", "model.weights=int8", "output="+output, "data.target=3", "loss.certified=0.5", "train.epochs=200",
			"faults.model=weight-bit-flip", "faults.protect=biases", "faults.min_certified_accuracy=0.7", "proof.time_limit=5s")
		if accuracy := result.Scores[0].Accuracy; accuracy < 0.93 || result.Lint.Verdict() != prove.Certified {
			t.Errorf("%s has the accuracy %v and the verdict %v", output, accuracy, result.Lint.Verdict())
		}
	}
}

func TestAnInt8RegressionIsMeasuredUnderRandomFlips(t *testing.T) {
	t.Chdir(t.TempDir())
	result, notes := runOn(t, smooth, "model.hidden=16", "model.weights=int8", "faults.model=weight-bit-flip", "faults.protect=biases", "faults.rate=0.001", "loss.multi_node=1")
	if last := result.Scores[len(result.Scores)-1]; last.ExpectedMSE == nil || *last.ExpectedMSE <= last.MSE || *last.ExpectedMSE > last.MSE+0.005 { // as it would be if biases flipped
		t.Errorf("the score is %+v, with the notes %q", last, notes)
	}
}

func TestInt8RefusesBeforeTraining(t *testing.T) {
	t.Chdir(t.TempDir())
	runOn(t, smooth, "model.centers=4", "output=rbf.pt")
	must(t, modelfile.Write("head.pt", &models.Network{InputShape: []int{1}, Head: models.Head{Activation: models.NewActivation(models.Tanh)},
		Nodes: testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 1, 8, 2).Nodes}, models.Record{}))
	must(t, os.WriteFile("vast.csv", []byte("1,1,1e50\n2,2.5,0\n3,3,1e50\n"), 0o666))
	for settings, reason := range map[string]string{
		"model.hidden=4 data.source=vast.csv":                  "beyond its range",
		"model.hidden=4 output=m.pt":                           ".onnx or .tflite",
		"model.hidden=4 output=m.tflite model.activation=mish": "or write .onnx",
		"model.hidden=4 model.activation=hardtanh:1:2":         "no int8 form",
		"model.hidden=4 output=m.tflite model.weights=float32": "model.weights: int8",
		"model.hidden=4 model.weights=int4":                    "not one of",
		"model.centers=4":                                      "distances to centres",
		"model.from=rbf.pt":                                    "plain chain",
		"model.from=head.pt":                                   "ends in tanh",
	} {
		cfg, err := configs.LoadTrain("c.yaml", append([]string{"model.weights=int8", "train.metrics=log.csv"}, strings.Fields(settings)...))
		if err == nil {
			_, err = Run(t.Context(), *cfg, Options{Log: io.Discard})
		}
		if _, unstarted := os.Stat("log.csv"); err == nil || !strings.Contains(err.Error(), reason) || unstarted == nil {
			t.Errorf("%s gives %v, want a refusal with %q before training", settings, err, reason)
		}
	}
}

func TestAFloatModelSurvivesQuantisation(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		row             func(int, float64) []float64
		settings        []string
		apart, survives bool
	}{
		{uneven, []string{"data.target=3"}, true, true},
		{uneven, []string{"data.target=3", "output=model.onnx"}, true, true},
		{uneven, []string{"data.target=3", "model.scaling=folded"}, false, false},
		{uneven, []string{"data.target=3", "model.scaling=apart", "loss.max_weight=1"}, true, true},
		{func(_ int, x float64) []float64 { return []float64{x, 0.001 * x, 500 + 9*x*x} }, []string{"output=model.safetensors"}, true, true},
		{unevenClasses, []string{"data.target=3", "data.task=classification"}, true, true},
		{func(_ int, x float64) []float64 { return []float64{x, math.Sin(x), x * x} }, nil, false, true},
	} {
		result, _ := runOn(t, c.row, append(c.settings, "model.hidden=16")...)
		saved, err := modelfile.Read(result.Config.Output, modelfile.Options{})
		must(t, err)
		rows := testnet.Rows(testnet.Rand(1), saved.Record.Box, 500)
		integer, err := quantise.Network(saved.Network, models.Int8, rows, "")
		must(t, err)
		_, ends := op.SplitEnds(saved.Network)
		moved := outputError(batch.Outputs(saved.Network, rows, nil), batch.Outputs(integer, rows, nil))
		if (ends.Before != nil) != c.apart || (moved < 0.08) != c.survives {
			t.Errorf("%v: the scaling is apart: %v; int8 moves an output by %.3g of its deviation", c.settings, ends.Before != nil, moved)
		}
	}
}
