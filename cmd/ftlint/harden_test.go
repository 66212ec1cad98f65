package main

import (
	"archive/zip"
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"ftnet/models"
	"ftnet/models/modelfile"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func TestExtraNeuronsAreSpentThoughTheRecordedRequirementIsMet(t *testing.T) {
	t.Chdir(t.TempDir())
	net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Sigmoid), 1, 6, 1)
	record := models.Record{Box: models.Box{{Lo: -1, Hi: 1}}, Requirement: &models.Requirement{Faults: []int{1}, Epsilon: models.PerOutput{100.0}}}
	if err := modelfile.Write("model.pt", net, record); err != nil {
		t.Fatal(err)
	}
	for flags, want := range map[string]string{"": "1 → 11 → 1", " --epsilon 100": "1 → 6 → 1"} {
		status, stdout, stderr := runFtlint(t.Context(), strings.Fields("harden model.pt --output hard.pt --extra-neurons 5"+flags)...)
		if status != 0 || !strings.Contains(stdout, want) {
			t.Errorf("with %q: status %d, and no %s in\n%s%s", flags, status, want, stdout, stderr)
		}
	}
}

// hardenIn runs ftlint harden, which must give the status and print the words.
func hardenIn(t *testing.T, flags string, status int, words string) {
	t.Helper()
	got, stdout, stderr := runFtlint(t.Context(), strings.Fields("harden --work-limit 500 "+flags)...)
	if printed := strings.Join(strings.Fields(stdout+stderr), " "); got != status || !strings.Contains(printed, words) {
		t.Fatalf("harden %s: status %d, want %d and %q in\n%s%s", flags, got, status, words, stdout, stderr)
	}
}

func readModel(t *testing.T, path string) *modelfile.Model {
	t.Helper()
	model, err := modelfile.Read(path, modelfile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return model
}

// unpackCorpus moves to a folder with the files that the readers are tested on.
func unpackCorpus(t *testing.T) {
	t.Helper()
	archive, err := zip.OpenReader("../../models/modelfile/testdata/corpus.zip")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	if err := errors.Join(os.CopyFS(".", archive), archive.Close()); err != nil {
		t.Fatal(err)
	}
}

func TestHardenKeepsThePrecisionTheHeadAndEachOutputsNominalError(t *testing.T) {
	t.Chdir(t.TempDir())
	wide := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 1, 6, 2)
	wide.Head = models.Head{Activation: models.NewActivation(models.Tanh), Scale: []float64{1e5, 2}}
	for precision, net := range map[models.Precision]*models.Network{models.Float64: wide, models.Float32: modelfile.RoundToFloat32(wide)} {
		nominal := &models.Nominal{Error: models.PerOutput{50, 0.001}, SetBy: []string{"row 1", "row 2"}, Network: net.Digest()}
		if err := modelfile.Write("model.onnx", net, models.Record{Box: models.Box{{Lo: -1, Hi: 1}}, Nominal: nominal}); err != nil {
			t.Fatal(err)
		}
		for _, files := range []string{"model.onnx -o a.onnx", "a.onnx -o b.pt", "b.pt -o c.safetensors"} {
			hardenIn(t, files+" --extra-neurons 11", 0, "fail independently")
		}
		hard := readModel(t, "c.safetensors")
		if hard.Network.Precision() != precision || !reflect.DeepEqual(hard.Network.Head, net.Head) || !hard.Record.Hardened {
			t.Errorf("%s became %s, with the head %v and the record %+v", precision, hard.Network.Precision(), hard.Network.Head, hard.Record)
		}
		got := hard.Record.Nominal
		if !got.Fits(hard.Network) || !slices.Equal(got.SetBy, nominal.SetBy) || got.Error[0] <= 50 || got.Error[0] > 51 || got.Error[1] > 0.0011 {
			t.Errorf("%s: ε′ became %+v", precision, got)
		}
	}
}

func TestHardenOnOtherToolsFiles(t *testing.T) {
	scaler, err := filepath.Abs("testdata/far_inputs.onnx")
	if err != nil {
		t.Fatal(err)
	}
	unpackCorpus(t)
	hardenIn(t, "converted/plain.nnet -o clip.pt --extra-neurons 2", 0, "clips its inputs")
	hardenIn(t, "converted/plain.nnet -o wide.pt --extra-neurons 2 --input-range=-1e9:1e9", 2, "reach outside")
	hardenIn(t, "converted/plain.nnet -o wide.onnx --extra-neurons 2 --input-range=-1e9:1e9", 0, "fail independently")
	if _, clip := op.Unclipped(readModel(t, "wide.onnx").Network); clip == nil {
		t.Error("the ONNX file does not clip its inputs")
	}
	if got, want := readModel(t, "clip.pt").Record.Box, readModel(t, "converted/plain.nnet").Record.Box; !slices.Equal(got, want) {
		t.Errorf("the recorded box is %v, want %v", got, want)
	}

	hardenIn(t, "graphs/input_skip_traced.pt -o skip.pt --input-range=0:1 --extra-neurons 2", 2, "write .onnx")
	hardenIn(t, "graphs/input_skip_traced.pt -o skip.onnx --input-range=0:1 --extra-neurons 2", 0, "which adds 2 neurons")

	// PyTorch exported mlp((t − 1.7e9) / 1800) · 1000. Folded into float32 weights, that scaling would change the function.
	far := scaler + " --input-range=1699998200:1700001800 --extra-neurons 4"
	hardenIn(t, far+" -o far.pt", 2, "keeps the scaling")
	hardenIn(t, far+" -o far.onnx", 0, "which adds 4")
	old, hard := readModel(t, scaler).Network, readModel(t, "far.onnx").Network
	if x := []float64{1700000512}; hard.Precision() != models.Float32 || math.Abs(hard.Eval(x)[0]-old.Eval(x)[0]) > 1e-3 {
		t.Errorf("the output went from %v to %v, in %s", old.Eval(x), hard.Eval(x), hard.Precision())
	}
}

func TestHardenDoesNotVouchForAnUnconfirmedChain(t *testing.T) {
	skip := testnet.Shared(t, "wrong", "skip.pth") + " --activation relu --input-range=0:1 -o hard.pt"
	t.Chdir(t.TempDir())
	hardenIn(t, skip+" --epsilon 0.1", 2, "not confirmed")
	hardenIn(t, skip+" --extra-neurons 1", 2, "not confirmed")
	if _, err := os.Stat("hard.pt"); err == nil {
		t.Error("a file was written")
	}
	hardenIn(t, skip+" --extra-neurons 1 --layer-order fc1,fc2,fc3", 0, "fail independently")
	hardenIn(t, skip+" --extra-neurons 1 --layer-order fc1,fc2,fc3", 0, "fc1.weight")
}

func TestAnInterruptedHardenWritesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := modelfile.Write("model.pt", testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 1, 6, 1), models.Record{}); err != nil {
		t.Fatal(err)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	status, _, stderr := runFtlint(ctx, strings.Fields("harden model.pt -o hard.pt --input-range=0:1 --epsilon 0.1")...)
	if left, _ := os.ReadDir("."); status != 2 || len(left) != 1 || !strings.Contains(stderr, "interrupted") {
		t.Errorf("status %d, the files %v, and %s", status, left, stderr)
	}
}

func TestPublishedPropertyIsRepaired(t *testing.T) {
	model, spec := testnet.Shared(t, "acasxu", "ACASXU_run2a_2_9_batch_2000.onnx"), testnet.Shared(t, "acasxu", "prop_4.vnnlib")
	t.Chdir(t.TempDir())
	status, stdout, stderr := runFtlint(t.Context(), "harden", model, "--spec", spec, "--work-limit", "20000", "--output", "hard.onnx")
	if printed := strings.Join(strings.Fields(stdout), " "); status != 0 || !strings.Contains(printed, "verdict violated certified") || !strings.Contains(printed, "adds 3 neurons") {
		t.Errorf("status %d:\n%s%s", status, stdout, stderr)
	}
}
