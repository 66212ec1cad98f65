package lint_test

import (
	"context"
	"errors"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"ftnet/configs"
	"ftnet/lint"
	"ftnet/lint/audit"
	"ftnet/lint/internal/linttest"
	"ftnet/lint/prove"
	"ftnet/lint/rules"
	"ftnet/models"
	"ftnet/models/dataset"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func TestNominalErrorIsGivenElseMeasuredElseRecordedElseZero(t *testing.T) {
	net := rules.Uniform(models.ReLU, 1)()
	linttest.Place(t, net, models.Record{Nominal: &models.Nominal{Error: models.PerOutput{0.125}}, Requirement: &models.Requirement{Faults: []int{1}, Epsilon: models.PerOutput{1.0}}})
	linttest.Must(t, os.WriteFile("rows.csv", []byte("x,y\n1,1.25\n2,1.875\n"), 0o666))
	want := func(flags string, value float64, source audit.Source) {
		t.Helper()
		if got := linttest.Lint(t, flags).Terms; got.NominalError[0] != value || got.NominalSource != source || got.Budget[0] != 1-value {
			t.Errorf("%s: got %+v", flags, got)
		}
	}
	want("--data rows.csv --nominal-error 0.5", 0.5, audit.Given)
	want("--data rows.csv", 0.25, audit.Measured)
	want("", 0.125, audit.Recorded)
	linttest.Place(t, net, models.Record{})
	want("--epsilon 1", 0, audit.Default)
}

func TestKAndWeightsAreShownAsTrained(t *testing.T) {
	net := rules.Uniform(models.Sigmoid, 2)()
	net.Node(1).Gain, net.Node(2).Gain = 4, 8
	net = op.Chain(net.Nodes...)
	linttest.Place(t, net, models.Record{})
	layers := linttest.Lint(t, "--fault-model synapse-crash --input-range=0:1").Layers
	got := []float64{*layers[0].K, *layers[0].WeightMaxIn, *layers[0].WeightMaxOut, *layers[1].K, *layers[1].WeightMaxOut, *layers[2].WeightMaxIn}
	if want := []float64{1, 0.25, 0.125, 2, 0.0625, 0.0625}; !slices.Equal(got, want) || layers[2].WeightMaxOut != nil {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWitnessProofAndTheoremAreInOrder(t *testing.T) {
	rng := testnet.Rand(3)
	for trial := range 40 {
		net := testnet.Small(rng)
		linttest.Place(t, net, models.Record{})
		box := testnet.Box(rng, net.Inputs())
		flags := "--faults 2 --capacity 2 --epsilon 1 --work-limit 1 --fault-model " + testnet.PaperModels[trial%4] + " --input-range=" + box.String()
		over := 1 + 1e-2 // the theorem is about exact arithmetic
		if trial/4%2 == 0 {
			flags, over = flags+" --precision exact", 1+slack
		}
		if trial%3 == 0 { // rows that stray outside the box
			linttest.WriteRows(t, "rows.csv", testnet.Rows(rng, testnet.Box(rng, net.Inputs()), 10), func([]float64) []float64 { return nil })
			flags += " --data rows.csv --scope data"
		}
		r := linttest.Lint(t, flags)
		for _, l := range append(r.Layers, audit.Layer{TheoremBound: r.Requirement.TheoremBound, ProvedBound: r.Requirement.ProvedBound, Witness: r.Requirement.Witness}) {
			if l.ProvedBound > l.TheoremBound*audit.Bound(over) || l.Witness != nil && l.Witness.Error > float64(l.ProvedBound)*(1+slack) {
				t.Errorf("trial %d: witness %+v, proved %v, theorem %v", trial, l.Witness, l.ProvedBound, l.TheoremBound)
			}
		}
	}
}

func TestRecordedRowsAreFoundOnlyIfTheyAreTheSame(t *testing.T) {
	rng := testnet.Rand(4)
	net := testnet.MLP(rng, models.NewActivation(models.Tanh), 2, 8, 3)
	t.Chdir(t.TempDir())
	linttest.Must(t, os.Mkdir("run", 0o777))
	rows := testnet.Rows(rng, testnet.Box(rng, 2), 40)
	linttest.WriteRows(t, "run/rows.csv", rows, linttest.ClassOf(net))
	set, err := dataset.Load("run/rows.csv", dataset.Options{Inputs: 2, Outputs: 3})
	linttest.Must(t, err)
	linttest.Must(t, modelfile.Write("run/model.pt", net, models.Record{
		Task: models.Classification, Requirement: &models.Requirement{Faults: []int{0}, MinCertifiedAccuracy: new(1.0)},
		Data: &models.DataSource{Source: "elsewhere/rows.csv", SHA256: set.SHA256, Holdout: 0.25, Seed: 7},
	}))
	job, err := lint.Load("run/model.pt", configs.DefaultLint())
	linttest.Must(t, err)
	if _, held := set.Split(0.25, 7); job.Data == nil || !slices.Equal(job.Data.Inputs.Values, held.Inputs.Values) {
		t.Fatalf("the held-out rows were not read: %+v", job.Data)
	}
	result, err := lint.Run(t.Context(), "run/model.pt", linttest.Settings(t, ""), lint.Options{})
	linttest.Must(t, err)
	if result.Verdict() != prove.Certified {
		t.Errorf("the verdict is %q", result.Verdict())
	}

	// The recorded name is relative to a folder above the model's.
	linttest.Must(t, os.MkdirAll("run/elsewhere", 0o777))
	linttest.Must(t, os.MkdirAll("run/out/first", 0o777))
	linttest.WriteRows(t, "run/elsewhere/rows.csv", rows, linttest.ClassOf(net))
	linttest.Must(t, modelfile.Write("run/out/first/model.pt", net, job.Model.Record))
	job, err = lint.Load("run/out/first/model.pt", configs.DefaultLint())
	if err != nil || job.Data == nil {
		t.Errorf("the rows were not found from a folder above the model: %v", err)
	}
	linttest.Must(t, os.RemoveAll("run/elsewhere"))

	linttest.WriteRows(t, "run/rows.csv", rows.Slice(0, 39), linttest.ClassOf(net))
	result, err = lint.Run(t.Context(), "run/model.pt", linttest.Settings(t, "--epsilon 1e9"), lint.Options{})
	linttest.Must(t, err)
	if !result.Failed() || result.Verdict() != prove.Unknown || !strings.Contains(result.Advice.Next, "add --data FILE") {
		t.Errorf("with other rows the verdict is %q, and the advice %q", result.Verdict(), result.Advice.Next)
	}
}

func TestMissingActivationsStillGiveWidthsAndWeights(t *testing.T) {
	net := rules.Uniform(models.Unknown, 2)()
	result := lint.Unread("m.pt", &modelfile.MissingActivationsError{Model: &modelfile.Model{Network: net}, Flag: "--activation NAME"})
	if l := result.Layers[1]; !result.Failed() || len(result.Widths) != 4 || *l.WeightMaxIn != 1 || *l.WeightMaxOut != 0.0625 || l.K != nil || l.TheoremBound.Finite() {
		t.Errorf("got %+v", result)
	}
	result = lint.Unread("m.pt", errors.New("cut off"))
	if !result.Failed() {
		t.Error("an unread model passes")
	}
}

func TestAnInterruptedRunIsStillSound(t *testing.T) {
	linttest.Place(t, testnet.MLP(testnet.Rand(5), models.NewActivation(models.ReLU), 3, 12, 12, 1), models.Record{})
	const flags = "--input-range=-1:1 --faults 2 --epsilon 1 --fault-rate 0.1"
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	cut, err := lint.Run(ctx, rules.FixtureModel, linttest.Settings(t, flags), lint.Options{Charts: true})
	linttest.Must(t, err)
	if seen := linttest.Lint(t, flags).Requirement.Witness.Error; float64(cut.Requirement.ProvedBound) < seen || cut.Effort.Stopped != prove.Interrupted {
		t.Errorf("proved %v, but %v can happen; stopped: %s", cut.Requirement.ProvedBound, seen, cut.Effort.Stopped)
	}
}

func TestServiceLifeEndsAtTheAcceptedRisk(t *testing.T) {
	linttest.Place(t, rules.Uniform(models.Sigmoid, 2)(), models.Record{})
	atMost := func(faults, sites int, p float64) (chance float64) {
		ways := 1.0
		for k := range faults + 1 {
			chance += ways * math.Pow(p, float64(k)) * math.Pow(1-p, float64(sites-k))
			ways *= float64(sites-k) / float64(k+1)
		}
		return chance
	}
	for flags, survives := range map[string]func(p float64) float64{
		"--faults 3 --epsilon 9":    func(p float64) float64 { return atMost(3, 32, p) },
		"--faults 1,2 --epsilon 9":  func(p float64) float64 { return atMost(1, 16, p) * atMost(2, 16, p) },
		"--faults 3 --epsilon 1e-3": func(p float64) float64 { return atMost(0, 32, p) }, // not certified
	} {
		hours := float64(linttest.Lint(t, flags+" --failure-rate 1e-6 --accepted-risk 0.001").ServiceLife.Hours)
		if risk := 1 - survives(-math.Expm1(-1e-6*hours)); math.Abs(risk-0.001) > 1e-9 {
			t.Errorf("%s: after %v hours the risk is %v", flags, hours, risk)
		}
	}
	if life := linttest.Lint(t, "--faults 32 --epsilon 99 --failure-rate 1e-6 --accepted-risk 0.001").ServiceLife; life.Hours.Finite() {
		t.Errorf("every neuron may fail, but the life is %v hours", life.Hours)
	}
}

func TestExpectedErrorMatchesEveryFaultSetWeighedByItsChance(t *testing.T) {
	const rate, neurons = 0.2, 4
	rng := testnet.Rand(9)
	net := testnet.MLP(rng, models.NewActivation(models.Tanh), 1, neurons, 1)
	linttest.Place(t, net, models.Record{})
	rows := testnet.Rows(rng, testnet.Box(rng, 1), 7)
	linttest.WriteRows(t, "rows.csv", rows, func(x []float64) []float64 { return []float64{math.Sin(x[0])} })
	want := 0.0
	for mask := range 1 << neurons {
		var set fault.Set
		for neuron := range neurons {
			if mask>>neuron&1 == 1 {
				set = append(set, fault.Fault{Layer: 1, Neuron: neuron})
			}
		}
		chance := math.Pow(rate, float64(len(set))) * math.Pow(1-rate, float64(neurons-len(set)))
		for _, x := range rows.Values {
			want += chance * math.Pow(set.Eval(net, []float64{x})[0]-math.Sin(x), 2) / float64(rows.Rows)
		}
	}
	if result := linttest.Lint(t, "--data rows.csv --fault-rate 0.2"); !result.Expected.Exact || !near(*result.Data.ExpectedMSE, want) {
		t.Errorf("got %+v, want %v", result.Expected.At, want)
	}
	if _, err := lint.Run(t.Context(), rules.FixtureModel, linttest.Settings(t, "--fault-rate 0.2"), lint.Options{}); err == nil {
		t.Error("a mean was given with no inputs to take it over")
	}
}

func TestAWorkLimitGivesOneReportOnAnyNumberOfCores(t *testing.T) {
	linttest.Place(t, testnet.MLP(testnet.Rand(10), models.NewActivation(models.ReLU), 3, 12, 12, 2), models.Record{})
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	digestOn := func(cores int) string {
		runtime.GOMAXPROCS(cores)
		report, err := audit.NewReport(audit.Heading{}, []*audit.Result{linttest.Lint(t, "--input-range=-1:1 --faults 2 --epsilon 3")})
		linttest.Must(t, err)
		return report.Digest
	}
	if digestOn(1) != digestOn(5) {
		t.Error("the reports differ")
	}
}
