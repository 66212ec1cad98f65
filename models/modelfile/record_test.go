package modelfile

import (
	"bytes"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"ftnet/models"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

// versionOne is the network in testdata/version1.*, which every later release must go on reading.
func versionOne() *models.Network {
	return &models.Network{InputShape: []int{1}, Head: must(models.ParseHead("sigmoid")), Nodes: []models.Node{
		{Op: op.NewRadial([]float64{-1, 1}, []float64{0.5, 2}), From: []int{0}, Activation: models.NewActivation(models.Gaussian)},
		{Op: op.NewDense([]float64{3, -4}, []float64{0.25}), From: []int{1}, Activation: models.Activation{Kind: models.LeakyReLU, Alpha: 0.1}, Gain: 2},
		{Op: op.NewDense([]float64{5}, []float64{-6}), From: []int{2}, Activation: models.NewActivation(models.Identity)},
	}}
}

func TestVersionOneFilesStillOpen(t *testing.T) {
	for _, extension := range extensions {
		model, err := Read("testdata/version1"+extension, Options{})
		if err != nil {
			t.Fatal(err)
		}
		if net := versionOne(); !reflect.DeepEqual(withoutFile(model.Network), withoutFile(net)) || !reflect.DeepEqual(model.Record, fullRecord(net)) {
			t.Errorf("%s gives %+v and %+v", extension, model.Network, model.Record)
		}
		if len(model.Assumptions) > 0 {
			t.Errorf("%s needs the assumptions %q", extension, model.Assumptions)
		}
	}
}

func TestAVersionOneFileFromHardenIsHardened(t *testing.T) {
	entries := entriesOf(must(os.ReadFile("testdata/version1.pt")))
	entries["model/extra/ftnet.json"] = strings.Replace(entries["model/extra/ftnet.json"], `"tool":"test"`, `"tool":"ftlint harden"`, 1)
	path, _ := readBytes(t, zipOf(entries))
	if model := must(Read(path, Options{})); !model.Record.Hardened {
		t.Errorf("%+v", model.Record)
	}
}

func TestFiguresForEachOutputAndTheHeadsScalingAreKept(t *testing.T) {
	net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 2, 3, 2)
	net.Head = models.Head{Activation: models.NewActivation(models.Tanh), Scale: []float64{0.25, 2}, Shift: []float64{0, -1}}
	record := models.Record{
		Requirement: &models.Requirement{Epsilon: models.PerOutput{0.1, 2}, NominalError: models.PerOutput{0}},
		Nominal:     &models.Nominal{Error: models.PerOutput{0.01, 1}, SetBy: []string{"row 1", "row 7"}},
		Data:        &models.DataSource{Source: "x.csv", SHA256: "ab", Labels: "y.csv", LabelsSHA256: "cd"},
		Hardened:    true,
	}
	for _, extension := range extensions {
		model := must(Read(write(t, "model"+extension, net, record), Options{}))
		if !reflect.DeepEqual(model.Network.Head, net.Head) || !reflect.DeepEqual(model.Record, record) {
			t.Errorf("%s gives %+v and %+v", extension, model.Network.Head, model.Record)
		}
	}
}

func TestEditedRecordsAreRefused(t *testing.T) {
	for _, edit := range []struct{ old, new, mention string }{
		{`"version":1`, `"version":3,"novel":0`, "upgrade ftnet"},
		{`"version":1`, `"version":1,"novel":0`, "novel"},
		{`"version":1,`, ``, "no version"},
		{`"gaussian",`, ``, "1 activations"},
		{`"gaussian"`, `"relu"`, "contradicts"},
		{`"leaky_relu:0.1"`, `"gaussian"`, "contradicts"},
		{`"leaky_relu:0.1"`, `"unknown"`, "not an activation"},
		{`"leaky_relu:0.1"`, `null`, "contradicts"},
		{`[0,2,0]`, `[0,-2,0]`, "gain"},
		{`"sigmoid"`, `"argmax"`, "not a head"},
		{`"regression"`, `"ranking"`, "task"},
		{`[[-4,0.1]]`, `[[4,0.1]]`, "empty"},
		{`[[-4,0.1]]`, `[[0,1],[0,1]]`, "2 ranges"},
		{`["a"]`, `["a","b"]`, "input names"},
		{`[10]`, `[-1]`, "negative"},
		{`[10]`, `[1,1,1]`, "fault counts"},
		{`0.15`, `-1`, "epsilon"},
		{`"error":0.01`, `"error":-5`, "nominal error"},
		{`0.15`, `[1,2]`, "epsilon: it has 2 values for 1 outputs"},
		{`0.15`, `[]`, "epsilon: it has 0 values"},
		{`0.15`, `0.15,"nominal_error":-1`, "nominal error is negative"},
		{`"error":0.01`, `"error":[1,2]`, "nominal error: it has 2 values"},
		{`"error":0.01`, `"error":null`, "no figure"},
		{`"error":0.01`, `"error":0.01,"set_by":["a","b"]`, "2 places"},
		{`"sigmoid"`, `"sigmoid","head_scale":[1,2]`, "scaling after the head"},
		{`"sigmoid"`, `"","head_shift":[1]`, "needs a head"},
		{`"sigmoid"`, `"sigmoid","data":{"labels_sha256":"00"}`, "labels file"},
		{`"crash"`, `"melt"`, "melt"},
	} {
		entries := entriesOf(must(os.ReadFile("testdata/version1.pt")))
		entries["model/extra/ftnet.json"] = strings.Replace(entries["model/extra/ftnet.json"], edit.old, edit.new, 1)
		path, err := readBytes(t, zipOf(entries))
		checkRefusal(t, path, err, edit.mention)
	}
}

func TestConnectionFaultsHaveACountForTheOutputLayerToo(t *testing.T) {
	requirement := &models.Requirement{FaultModel: "synapse-crash", Faults: []int{1, 1, 1}}
	model, err := Read(write(t, "model.pt", versionOne(), models.Record{Requirement: requirement}), Options{})
	if err != nil || !reflect.DeepEqual(model.Record.Requirement, requirement) {
		t.Errorf("%+v, %v", model, err)
	}
}

func TestARecordCannotOverruleAGraph(t *testing.T) {
	for old, edited := range map[string]string{"leaky_relu:0.1": "leaky_relu:0.2", `"sigmoid"`: `"softmax"`} {
		content := bytes.Replace(must(os.ReadFile("testdata/version1.onnx")), []byte(old), []byte(edited), 1)
		path, err := readBytes(t, content)
		checkRefusal(t, path, err, "ftnet record")
	}
}

func TestOptionsMayNotContradictTheFile(t *testing.T) {
	activations := func(text string) Options { return Options{Activations: must(models.ParseActivations(text))} }
	if _, err := Read("testdata/version1.pt", activations("gaussian,leaky_relu:0.1")); err != nil {
		t.Error(err)
	}
	for mention, options := range map[string]Options{
		"records leaky_relu:0.1 for layer 2": activations("gaussian,leaky_relu"),
		"has 2 hidden layers":                activations("relu,relu,relu,relu"),
		"has sigmoid after":                  activations("relu,relu,relu"),
		"names nothing":                      {Select: "actor"},
		"leave --layer-order out":            {Order: []string{"0", "1", "3"}},
	} {
		for _, extension := range extensions {
			_, err := Read("testdata/version1"+extension, options)
			checkRefusal(t, "testdata/version1"+extension, err, mention)
		}
	}
}

func TestMissingActivationsComeWithTheModelAndTheFlag(t *testing.T) {
	_, err := Read("testdata/gotch/varstore.gt", Options{})
	missing, ok := errors.AsType[*MissingActivationsError](err)
	if !ok {
		t.Fatal(err)
	}
	if missing.Flag != "--activation NAME,NAME" || !strings.Contains(err.Error(), missing.Flag) || !strings.Contains(err.Error(), "varstore.gt") {
		t.Errorf("flag %q in: %v", missing.Flag, err)
	}
	if model := missing.Model; model.SHA256 == "" || len(model.Network.Node(3).Op.Parameters()[0].Values) != 16 || model.Network.Node(4).Name != "net.out" {
		t.Errorf("the model is incomplete: %+v", model)
	}
}

func TestAMissingFileIsKnownAsSuch(t *testing.T) {
	if _, err := Read("testdata/absent.pt", Options{}); !errors.Is(err, fs.ErrNotExist) || strings.Count(err.Error(), "absent.pt") != 1 {
		t.Error(err)
	}
}

func TestAFailedWriteKeepsTheOldFile(t *testing.T) {
	path := write(t, "model.pt", versionOne(), models.Record{})
	before := must(os.ReadFile(path))
	diverged := versionOne()
	diverged.Node(3).Op.(*op.Dense).Bias.Values[0] = math.NaN()
	if Write(path, diverged, models.Record{}) == nil || Write(path, versionOne(), models.Record{Box: models.UnlimitedBox(2)}) == nil {
		t.Error("an invalid network or record was written")
	}
	if !bytes.Equal(must(os.ReadFile(path)), before) || len(must(os.ReadDir(filepath.Dir(path)))) != 1 {
		t.Error("the folder has changed")
	}
}

func TestCheckWritable(t *testing.T) {
	file := write(t, "model.pt", versionOne(), models.Record{})
	folder := filepath.Dir(file)
	must(0, os.Mkdir(filepath.Join(folder, "folder.pt"), 0o700))
	for name, writable := range map[string]bool{
		"model.pt": true, "new/deep/MODEL.ONNX": true, "model.h5": false, "folder.pt": false, "model.pt/inside.pt": false,
	} {
		if err := CheckWritable(filepath.Join(folder, name)); (err == nil) != writable {
			t.Errorf("%s: %v", name, err)
		}
	}
	if left := must(os.ReadDir(folder)); len(left) != 2 {
		t.Errorf("the checks left %v", left)
	}
}
