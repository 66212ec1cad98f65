package lint_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"ftnet/internal/dataset"
	"ftnet/lint"
	"ftnet/lint/internal/linttest"
	"ftnet/lint/prove"
	"ftnet/lint/rules"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
	"ftnet/models/op"
)

// residual has maps of 2×3: a convolution, another with BatchNorm, their sum and a dense output.
// The first has a dead channel, and the second an outlier.
func residual() *models.Network {
	one, relu, identity := [2]int{1, 1}, models.NewActivation(models.ReLU), models.NewActivation(models.Identity)
	window := op.Window{Map: [2]int{2, 3}, Kernel: [2]int{1, 2}, Stride: one, Dilation: one, After: [2]int{0, 1}}
	conv := func(weights, bias []float64) *op.Conv {
		return &op.Conv{Window: window, Channels: len(weights) / 4, Filters: 2, Groups: 1, Weights: models.Parameter{Values: weights}, Bias: models.Parameter{Values: bias}}
	}
	norm := &op.BatchNorm{Repeat: op.Repeat{Width: 12, Plane: 6}, Weight: models.Parameter{Values: []float64{2, 2}}, Bias: op.Zeros(2), Mean: op.Zeros(2), Variance: op.Ones(2)}
	return &models.Network{InputShape: []int{1, 2, 3}, Nodes: []models.Node{
		{Name: "stem", Op: conv([]float64{1, 0.5, 1, 1}, []float64{0, -5}), From: []int{0}, Plane: 6, Activation: relu},
		{Name: "block.conv", Op: conv([]float64{0.125, 0.125, 0.125, 0.125, 0.125, 4, 0.125, 0.125}, []float64{0, 0}), From: []int{1}, Plane: 6, Activation: identity},
		{Name: "block.norm", Op: norm, From: []int{2}, Plane: 6, Activation: identity},
		{Name: "block.sum", Op: &op.Add{Width: 12, Signs: []float64{1, 1}}, From: []int{1, 3}, Plane: 6, Activation: relu},
		{Name: "head", Op: op.NewDense(slices.Repeat([]float64{0.25}, 12), []float64{0}), From: []int{4}, Activation: identity},
	}}
}

func loadResidual(t *testing.T, flags string, record models.Record) (*lint.Job, error) {
	t.Helper()
	return lint.LoadModel("net.pt2", &modelfile.Model{Network: residual(), Record: record}, linttest.Settings(t, flags))
}

func TestAGraphsLayersRulesAndAdvice(t *testing.T) {
	job, err := loadResidual(t, "--input-range=0:1 --faults 1 --epsilon 0.1 --fault-unit channel --failure-rate 1e-6 --accepted-risk 0.01", models.Record{})
	linttest.Must(t, err)
	r, err := job.Run(t.Context(), lint.Options{Charts: true})
	linttest.Must(t, err)
	var rows []string
	for _, l := range r.Layers {
		text := fmt.Sprint(l.Name, " ", l.Kind, " ", l.Shape)
		for _, weight := range []*float64{l.WeightMaxIn, l.WeightMaxOut} {
			if weight == nil {
				text += " -"
			} else {
				text += fmt.Sprint(" ", *weight)
			}
		}
		rows = append(rows, text)
		if l.WitnessError == nil || *l.WitnessError > float64(l.ProvedBound) || !l.TheoremBound.Finite() {
			t.Errorf("%s: %+v", l.Name, l)
		}
	}
	if want := []string{"stem conv [2 2 3] 1 8", "block.conv conv [2 2 3] 8 -", "block.sum add [2 2 3] - 0.25"}; !slices.Equal(rows, want) {
		t.Errorf("the layers are %q, want %q", rows, want)
	}
	text := fmt.Sprint(r.Claim, r.Findings, r.Advice, r.Requirement.Witness.Replay, r.ServiceLife.Statement)
	for _, want := range []string{
		"at most 1 crashed channel", "One fault, in channel 1:c0", "A weight into channel 2:c1 is 8", "In layer 1, the output of 1 of 2 channels",
		"--fault-unit channel --faults 1 --epsilon 0.1 --output net-hardened.onnx", "--crash 1:c0", "each of the 6 channels",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in %s", want, text)
		}
	}
	if r.Verdict() != prove.Violated || r.Advice.Retrain != "" || len(r.Weights) != 3 || r.Weights[2].Layer != 4 {
		t.Errorf("the verdict is %s, with the advice %+v and the histograms %+v", r.Verdict(), r.Advice, r.Weights)
	}
}

func TestTheUnitComesFromTheFlagElseTheRecord(t *testing.T) {
	record := models.Record{Requirement: &models.Requirement{FaultUnit: "channel"}}
	for flags, want := range map[string]fault.Unit{"": fault.ChannelUnit, "--fault-unit neuron": ""} {
		job, err := loadResidual(t, flags, record)
		linttest.Must(t, err)
		if job.Terms.Unit != want {
			t.Errorf("%q gives the unit %q", flags, job.Terms.Unit)
		}
	}
	for flags, want := range map[string]string{
		"--fault-model synapse-crash":                      `conv "stem" shares its weights`,
		"--fault-model synapse-crash --fault-unit channel": "is for faulty neurons",
	} {
		if _, err := loadResidual(t, flags, record); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", flags, err)
		}
	}
	linttest.Place(t, rules.Uniform(models.Sigmoid, 1)(), models.Record{})
	if r := linttest.Lint(t, "--fault-unit channel --faults 1"); !strings.Contains(r.Claim, "crashed neuron") {
		t.Errorf("a network with no maps has the claim %q", r.Claim)
	}
}

func TestRowsWithTheirAxesInAnotherOrderAreRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	for shape, fits := range map[string]bool{"1, 2, 3": true, "2, 3, 1": true, "6": true, "3, 2": false} {
		header := fmt.Sprintf("{'descr': '|u1', 'fortran_order': False, 'shape': (1, %s)}\n", shape)
		linttest.Must(t, os.WriteFile("rows.npy", fmt.Appendf(nil, "\x93NUMPY\x01\x00%c\x00%sabcdef", len(header), header), 0o666))
		if _, err := loadResidual(t, "--data rows.npy", models.Record{}); (err == nil) != fits || !fits && !strings.Contains(err.Error(), "transpose") {
			t.Errorf("rows of %s: %v", shape, err)
		}
		if got, err := dataset.RowShape("rows.npy", nil); fmt.Sprint(got) != "["+strings.ReplaceAll(shape, ",", "")+"]" {
			t.Errorf("rows of %s have the shape %v, %v", shape, got, err)
		}
	}
}
