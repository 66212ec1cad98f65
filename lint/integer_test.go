package lint_test

import (
	"strings"
	"testing"

	"ftnet/lint"
	"ftnet/lint/internal/linttest"
	"ftnet/lint/rules"
	"ftnet/models"
	"ftnet/models/modelfile"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func lintInteger(t *testing.T, net *models.Network, flags string) (*lint.Result, error) {
	t.Helper()
	job, err := lint.LoadModel("model.tflite", &modelfile.Model{Network: net}, linttest.Settings(t, flags))
	if err != nil {
		return nil, err
	}
	return job.Run(t.Context(), lint.Options{Charts: true})
}

func TestAnIntegerModelIsJudgedInItsOwnArithmetic(t *testing.T) {
	for seed := range uint64(12) {
		net, _ := testnet.Integer(testnet.Rand(seed))
		result, err := lintInteger(t, net, "--input-range=-1:1 --fault-model byzantine --epsilon 1e-9 --fault-rate 0.1")
		linttest.Must(t, err)
		if want := "in int8 with " + string(net.Rounding()) + " rounding"; result.Terms.Precision != models.Int8 || !strings.Contains(result.Claim, want) {
			t.Errorf("seed %d: %q, in %s", seed, result.Claim, result.Terms.Precision)
		}
		if tolerated := result.Layers[0].ToleratedTheorem; tolerated != nil {
			t.Errorf("seed %d: the theorem, which leaves out rounding, is said to allow %d faults", seed, *tolerated)
		}
		if advice := result.Advice; advice.Harden != "" || strings.Contains(advice.Next, "--capacity") {
			t.Errorf("seed %d: advice that cannot be followed: %+v", seed, advice)
		}
		if _, err := lintInteger(t, net, "--precision exact"); err == nil || !strings.Contains(err.Error(), "--rounding") {
			t.Errorf("seed %d: --precision exact gives %v", seed, err)
		}
	}
}

// A column of large numbers sets the input's scale, and the one that decides the class rounds to 0.
func TestQuantisingShowsWhatItCosts(t *testing.T) {
	relu, identity := models.NewActivation(models.ReLU), models.NewActivation(models.Identity)
	net := op.Chain(op.DenseNode([]float64{0, 1}, []float64{0}, relu), op.DenseNode([]float64{-1, 1}, []float64{0.5, -0.5}, identity))
	linttest.Place(t, net, models.Record{})
	linttest.WriteText(t, "rows.csv", "a,b,label\n1000,0,0\n0,1,1\n500,1,1\n0,0,0\n")
	const flags = "--data rows.csv --faults 0 --min-certified-accuracy 0.9 --number-format "
	if result := linttest.Lint(t, flags+"float32"); result.Quantised != nil || result.Failed() {
		t.Errorf("the file's own format: %s", result.Claim)
	}
	result := linttest.Lint(t, flags+"int8")
	if q := result.Quantised; *q.AccuracyBefore != 1 || *q.AccuracyAfter != 0.5 || !result.Failed() || !strings.Contains(result.Claim, "not the file") {
		t.Errorf("the accuracy goes from %v to %v: %s", *q.AccuracyBefore, *q.AccuracyAfter, result.Claim)
	}
	if _, err := lint.Load(rules.FixtureModel, linttest.Settings(t, "--number-format int8")); err == nil || !strings.Contains(err.Error(), "needs rows") {
		t.Errorf("with no rows: %v", err)
	}
}

func TestARecordedErrorIsNotTheCopys(t *testing.T) {
	net := modelfile.RoundToFloat32(testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 1, 4, 1))
	linttest.Place(t, net, models.Record{Nominal: &models.Nominal{Error: models.PerOutput{0.01}, MeasuredOn: "a grid"}})
	const flags = linttest.OneCrash + "--epsilon 100 --number-format bfloat16"
	if result := linttest.Lint(t, flags); !result.NotJudged() {
		t.Errorf("it is judged: %s", result.Claim)
	}
	linttest.WriteRows(t, "rows.csv", models.Matrix{Rows: 2, Cols: 1, Values: []float64{0, 1}}, net.Eval)
	if result := linttest.Lint(t, flags+" --data rows.csv"); result.Failed() || result.Terms.NominalError[0] < 0.01 {
		t.Errorf("with targets: %s", result.Claim)
	}
}
