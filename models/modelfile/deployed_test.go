package modelfile

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"ftnet/models"
	"ftnet/models/dataset"
	"ftnet/models/testnet"
)

// deployedModel is an entry of a manifest. The file's name with .npz added holds rows and their outputs.
type deployedModel struct {
	File    string
	Integer bool
	Flags   []string
}

func (d deployedModel) flag(name string) string {
	if at := slices.Index(d.Flags, name); at >= 0 {
		return d.Flags[at+1]
	}
	return ""
}

func TestDeployedAndPublishedModelsMatchTheirRuntimes(t *testing.T) {
	for _, name := range []string{"deployed", "published"} {
		folder := testnet.Shared(t, name)
		var listed []deployedModel
		must(0, json.Unmarshal(must(os.ReadFile(filepath.Join(folder, "manifest.json"))), &listed))
		for _, d := range listed {
			t.Run(d.File, func(t *testing.T) { d.check(t, filepath.Join(folder, d.File)) })
		}
	}
}

func (d deployedModel) check(t *testing.T, path string) {
	model, err := Read(path, entry{Select: d.flag("--select"), Activation: d.flag("--activation")}.options())
	if err != nil {
		t.Fatal(err)
	}
	net := model.Network
	must(0, net.Validate())
	rows := must(dataset.Load(path+".npz", dataset.Options{Task: models.Regression, Inputs: net.Inputs(), Outputs: net.Outputs()}))
	for i := range rows.Inputs.Rows {
		got, want := net.Eval(rows.Inputs.Row(i)), rows.Targets.Row(i)
		if slices.Contains(d.Flags, "--head") {
			net.Head.Apply(got)
		}
		if !closeTo(got, want, 1e-5) || d.Integer && !slices.EqualFunc(got, want, func(a, b float64) bool { return float32(a) == float32(b) }) {
			t.Errorf("row %d gives %v, want %v", i, got, want)
		}
	}
	t.Log(outline(net))
}

// closeTo allows each value an error that is a share of the largest one, or of 1.
func closeTo(got, want []float64, share float64) bool {
	limit := share * max(1, slices.Max(want), -slices.Min(want))
	return slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= limit })
}

// outline lists a network's operators with their activations, and then any head.
func outline(net *models.Network) (text string) {
	for _, node := range net.Nodes {
		text += " " + node.Op.Kind()
		if node.Activation.Kind != models.Identity {
			text += "+" + node.Activation.Name()
		}
	}
	if !net.Head.None() {
		text += " | " + net.Head.Name()
	}
	return text[1:]
}
