package lint_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ftnet/lint"
	"ftnet/lint/internal/linttest"
	"ftnet/lint/prove"
	"ftnet/lint/rules"
	"ftnet/models"
	"ftnet/models/dataset"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
)

func loadResidual(t *testing.T, flags string, record models.Record) (*lint.Job, error) {
	t.Helper()
	return lint.LoadModel("net.pt2", &modelfile.Model{Network: linttest.Residual(), Record: record}, linttest.Settings(t, flags))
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
		writeImage(t, shape, 6)
		if _, err := loadResidual(t, "--data rows.npy", models.Record{}); (err == nil) != fits || !fits && !strings.Contains(err.Error(), "transpose") {
			t.Errorf("rows of %s: %v", shape, err)
		}
		if got, err := dataset.RowShape("rows.npy", nil); fmt.Sprint(got) != "["+strings.ReplaceAll(shape, ",", "")+"]" {
			t.Errorf("rows of %s have the shape %v, %v", shape, got, err)
		}
	}
}

func TestTheRowsGiveAShapeThatTheFileLacks(t *testing.T) {
	model, err := filepath.Abs("testdata/any_size.onnx") // a convolution of one channel, then global pooling
	linttest.Must(t, err)
	t.Chdir(t.TempDir())
	writeImage(t, "3, 4", 12)
	job, err := lint.Load(model, linttest.Settings(t, "--data rows.npy"))
	linttest.Must(t, err)
	if replay := job.ReplayCommand(-1, nil, nil); !strings.Contains(replay, "--input-shape 1,3,4") {
		t.Errorf("the replay is %s", replay)
	}
	writeImage(t, "2, 3, 4", 24)
	for flags, want := range map[string]string{"": "--input-shape", "--data rows.npy": "2×3×4, which does not fit", "--input-shape 1,4,6 --data rows.npy": "<nil>"} {
		if _, err := lint.Load(model, linttest.Settings(t, flags)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: %v", flags, err)
		}
	}
}

// writeImage writes rows.npy with one row.
func writeImage(t *testing.T, shape string, values int) {
	t.Helper()
	header := fmt.Sprintf("{'descr': '|u1', 'fortran_order': False, 'shape': (1, %s)}\n", shape)
	linttest.WriteText(t, "rows.npy", fmt.Sprintf("\x93NUMPY\x01\x00%c\x00%s%s", len(header), header, make([]byte, values)))
}
