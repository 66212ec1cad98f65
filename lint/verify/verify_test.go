package verify

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint"
	"ftnet/lint/audit"
	"ftnet/lint/internal/linttest"
	"ftnet/lint/prove"
	"ftnet/lint/rules"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
	"ftnet/models/testnet"
)

// store writes report.json with a digest that fits, as a careful forger would.
func store(t *testing.T, result *audit.Result) {
	t.Helper()
	report, err := audit.NewReport(audit.Heading{}, []*audit.Result{result})
	linttest.Must(t, err)
	text, err := json.Marshal(report)
	linttest.Must(t, err)
	linttest.Must(t, os.WriteFile("report.json", text, 0o666))
}

func problemsOf(t *testing.T) string {
	t.Helper()
	verification, err := Report(t.Context(), "report.json", rules.FixtureModel, Options{Work: 400})
	linttest.Must(t, err)
	return strings.Join(verification.Problems, "\n")
}

func TestHonestReportsVerify(t *testing.T) {
	rng := testnet.Rand(7)
	for trial := range 24 {
		net := testnet.Small(rng)
		linttest.Place(t, net, models.Record{})
		rows := testnet.Rows(rng, testnet.Box(rng, net.Inputs()), 12)
		flags := "--work-limit 2 --faults 2 --capacity 1 --failure-rate 1e-5 --accepted-risk 0.01 --fault-model " + testnet.PaperModels[trial%4]
		switch trial % 3 {
		case 0:
			flags += " --epsilon 1 --input-range=-1:1"
		case 1:
			linttest.WriteRows(t, "rows.csv", rows, net.Eval)
			flags += " --epsilon 2 --data rows.csv --scope data --precision float32"
		case 2:
			linttest.WriteRows(t, "rows.csv", rows, linttest.ClassOf(net))
			flags += " --data rows.csv --min-certified-accuracy 0.5"
		}
		if trial == 2 {
			flags += " --fault-rate 0.1"
		}
		result, err := lint.Run(t.Context(), rules.FixtureModel, linttest.Settings(t, flags), lint.Options{Charts: trial == 2 || trial == 3})
		linttest.Must(t, err)
		store(t, result)
		if problems := problemsOf(t); problems != "" {
			t.Errorf("trial %d, %s:\n%s", trial, flags, problems)
		}
	}
}

type forgery struct {
	want string
	edit func(*audit.Result)
}

func wantCaught(t *testing.T, flags string, forgeries []forgery) {
	t.Helper()
	for _, f := range forgeries {
		result := linttest.Lint(t, flags)
		f.edit(result)
		store(t, result)
		if problems := problemsOf(t); !strings.Contains(problems, f.want) {
			t.Errorf("want a problem with %q, got %q", f.want, problems)
		}
	}
}

func TestAForgedFailureRateFails(t *testing.T) {
	const flags = "--input-range=-1:1 --epsilon 0.01 --upset-rate 1e-10 --scrub-interval 1h --max-fit 20"
	linttest.Place(t, rules.Uniform(models.Sigmoid, 1)(), models.Record{})
	wantCaught(t, flags, []forgery{
		{"reliability.fit_bound", func(r *audit.Result) { r.Reliability.FITBound /= 2 }},
		{"do not fit", func(r *audit.Result) { r.Reliability = nil }},
		{"not borne out", func(r *audit.Result) { // all else made to fit
			job, err := lint.Load(rules.FixtureModel, linttest.Settings(t, flags))
			linttest.Must(t, err)
			levels, _ := rules.LevelsOf(nil)
			found, err := prove.Analyse(t.Context(), job.Question(), prove.Limits{}, prove.Extras{})
			linttest.Must(t, err)
			census := r.Reliability.Census
			census.CriticalBits, census.WitnessedBits = 100, 100
			forged, err := job.Assemble(t.Context(), found, &census, nil, levels, false)
			linttest.Must(t, err)
			*r = *forged
		}},
	})
}

func TestForgedBoundsAndVerdictsFail(t *testing.T) {
	linttest.Place(t, rules.Uniform(models.Sigmoid, 1)(), models.Record{})
	wantCaught(t, "--input-range=-1:1 --faults 4 --epsilon 0.1", []forgery{
		{"requirement.verdict is certified", func(r *audit.Result) { *r.Requirement.Verdict = prove.Certified }},
		{"its own witness reaches", func(r *audit.Result) { r.Requirement.ProvedBound /= 2 }},
		{"layers[0].proved_bound = 0.01 is false", func(r *audit.Result) {
			r.Layers[0].ProvedBound, r.Layers[0].Witness, r.Layers[0].WitnessError = 0.01, nil, nil
		}},
		{"requirement.proved_bound = 0.09 is false", func(r *audit.Result) { // all else made to fit
			job, err := lint.Load(rules.FixtureModel, linttest.Settings(t, "--input-range=-1:1 --faults 4 --epsilon 0.1"))
			linttest.Must(t, err)
			levels, _ := rules.LevelsOf(nil)
			forged, err := job.Assemble(t.Context(), &prove.Findings{
				Requirement: &prove.Answer{Bracket: prove.Bracket{Proved: 0.09}, Outputs: []prove.Bracket{{Proved: 0.09}}, Verdict: prove.Certified},
			}, nil, nil, levels, false)
			linttest.Must(t, err)
			*r = *forged
		}},
		{"tolerated_proved = 3 is false", func(r *audit.Result) { *r.Layers[0].ToleratedProved = 3 }},
		{"layers[0].theorem_bound", func(r *audit.Result) { r.Layers[0].TheoremBound *= 0.99 }},
		{"layers[0].weight_max_out", func(r *audit.Result) { *r.Layers[0].WeightMaxOut /= 2 }},
		{"requirement.budget", func(r *audit.Result) { r.Requirement.Budget = models.PerOutput{0.5} }},
		{"terms.faults", func(r *audit.Result) { r.Terms.Count = fault.Count{5} }},
		{"claim is", func(r *audit.Result) { r.Claim = "All is well." }},
		{"findings[0]", func(r *audit.Result) { r.Findings = nil }},
		{"when replayed", func(r *audit.Result) { r.Requirement.Witness.Error *= 0.9 }},
		{"not one that the claim covers", func(r *audit.Result) { r.Requirement.Witness.Input[0] = 2 }},
		{"not one that the claim covers", func(r *audit.Result) { r.Requirement.Witness.Input = nil }},
		{"outside the crash model", func(r *audit.Result) { r.Requirement.Witness.Faults[0].Value = -1 }},
		{"neurons 0 to 15", func(r *audit.Result) { r.Critical[0].Faults[0].Neuron = 16 }},
		{"more than the count", func(r *audit.Result) { r.Layers[0].Witness.Faults = r.Requirement.Witness.Faults }},
		{"do not fit the model", func(r *audit.Result) { r.Requirement = nil }},
		{"not the report's model", func(r *audit.Result) { r.SHA256 = strings.Repeat("0", 64) }},
	})
}

func TestForgedAccuracyFails(t *testing.T) {
	rng := testnet.Rand(8)
	net := testnet.MLP(rng, models.NewActivation(models.ReLU), 2, 8, 3)
	linttest.Place(t, net, models.Record{})
	rows := testnet.Rows(rng, models.Box{{Lo: -2, Hi: 2}, {Lo: -2, Hi: 2}}, 30)
	linttest.WriteRows(t, "rows.csv", rows, linttest.ClassOf(net))
	const flags = "--data rows.csv --faults 1 --min-certified-accuracy 0.99"
	wantCaught(t, flags, []forgery{
		{"certified_accuracy = 0.9 is false", func(r *audit.Result) {
			d := r.Data
			r.Version, *d.CertifiedAccuracy = "0.0.1", 0.9
			d.Sampled = d.Population(0.95, d.Accuracy, d.CertifiedAccuracy, d.AttackedAccuracy)
		}},
		{"data.attacked_accuracy", func(r *audit.Result) { *r.Data.AttackedAccuracy = 0 }},
		{"data.accuracy", func(r *audit.Result) { *r.Data.Accuracy = 0.5 }},
		{"does not break row", func(r *audit.Result) { r.Requirement.Attacks[0].Faults = "" }},
		{"right row of its own", func(r *audit.Result) { r.Requirement.Attacks[0].Row = 30 }},
		{"does not break 30 rows", func(r *audit.Result) { *r.Critical[0].RowsBroken = 30 }},
	})
	store(t, linttest.Lint(t, flags))
	linttest.WriteRows(t, "rows.csv", rows.Slice(0, 29), linttest.ClassOf(net))
	if problems := problemsOf(t); !strings.Contains(problems, "not the report's data") {
		t.Errorf("with other rows: %q", problems)
	}
}

func TestReportsWithAHeadAndABudgetForEachOutputVerifyUnlessForged(t *testing.T) {
	linttest.Place(t, linttest.Policy(), linttest.PolicyNames)
	const broken = linttest.OneCrash + "--epsilon 0.03,0.01,3"
	for _, flags := range []string{broken, broken + " --before-head", linttest.OneCrash + "--epsilon 0.03,0.03,3 --nominal-error 0,0.001,0.5"} {
		result, err := lint.Run(t.Context(), rules.FixtureModel, linttest.Settings(t, flags), lint.Options{Charts: flags == broken})
		linttest.Must(t, err)
		store(t, result)
		if problems := problemsOf(t); problems != "" {
			t.Errorf("%s: %s", flags, problems)
		}
	}
	wantCaught(t, broken, []forgery{
		{"requirement.verdict", func(r *audit.Result) { *r.Requirement.Verdict = prove.Certified }},
		{"requirement.outputs is false", func(r *audit.Result) { r.Requirement.Outputs[0].ProvedBound = 0.001 }},
		{"outputs[1].budget", func(r *audit.Result) { *r.Requirement.Outputs[1].Budget = 0.03 }},
		{"outputs[1].name", func(r *audit.Result) { r.Requirement.Outputs[1].Name = "roll" }},
		{"figures for 2 outputs", func(r *audit.Result) { r.Requirement.Outputs = r.Requirement.Outputs[:2] }},
		{"when replayed", func(r *audit.Result) { r.Settings["before-head"] = "true" }},
		{"terms.precision", func(r *audit.Result) { r.Terms.Precision = models.Exact }},
	})
}

func TestAReportsReferenceIsCheckedByItsHash(t *testing.T) {
	linttest.Place(t, testnet.Relay(models.Head{}, 2), models.Record{})
	linttest.Must(t, os.Mkdir("runs", 0o777))
	linttest.WriteText(t, "runs/reference.csv", "0,0\n1,2\n")
	store(t, linttest.Lint(t, linttest.OneCrash+"--epsilon 3 --reference runs/reference.csv"))
	linttest.Must(t, os.Rename("runs/reference.csv", "reference.csv"))
	moved, err := Report(t.Context(), "report.json", rules.FixtureModel, Options{Expect: map[string]string{"epsilon": "3"}})
	linttest.Must(t, err)
	if moved.Problems != nil {
		t.Errorf("with the reference beside the report: %q", moved.Problems)
	}
	linttest.WriteText(t, "reference.csv", "0,0\n2,4\n")
	if problems := problemsOf(t); !strings.Contains(problems, "not the report's reference") {
		t.Errorf("with another reference: %q", problems)
	}
}

func TestAReportWhoseChartRanOutOfTimeVerifies(t *testing.T) {
	linttest.Place(t, rules.Uniform(models.Sigmoid, 2)(), models.Record{})
	result, err := lint.Run(t.Context(), rules.FixtureModel, linttest.Settings(t, linttest.OneCrash), lint.Options{Charts: true})
	linttest.Must(t, err)
	if result.Expected == nil {
		t.Fatal("there is no expected error")
	}
	result.Expected = nil // as when the time runs out
	store(t, result)
	if problems := problemsOf(t); problems != "" {
		t.Error(problems)
	}
}

func TestSchemaOneVerifiesUnderTheQuestionThatItAsked(t *testing.T) {
	t.Chdir("testdata/schema1")
	for _, c := range []struct{ report, model, problem string }{
		{"no-count.json", "elu.onnx", ""}, // and before the head, in exact arithmetic
		{"float32.json", "elu.onnx", ""},
		{"scaled.json", "scaled.onnx", ""}, // a scaler, a SELU and a CELU, which were folded
		{"clipped.json", "clipped.nnet", ""},
		{"false.json", "elu.onnx", "could not be proved again"}, // its budget leaves no room for the Elu's rounding
	} {
		verification, err := Report(t.Context(), c.report, c.model, Options{Work: 50})
		linttest.Must(t, err)
		if got := strings.Join(verification.Problems, "\n"); (got == "") != (c.problem == "") || !strings.Contains(got, c.problem) {
			t.Errorf("%s: %q", c.report, got)
		}
		if said := strings.Contains(strings.Join(verification.Skipped, " "), "scaling folded"); said != (c.model != "elu.onnx") {
			t.Errorf("%s skips %q", c.report, verification.Skipped)
		}
	}
}

func TestAnEditedWeightOrAnyEditedFigureFails(t *testing.T) {
	net := rules.Uniform(models.Sigmoid, 1)()
	linttest.Place(t, net, models.Record{})
	store(t, linttest.Lint(t, "--faults 1"))
	text, err := os.ReadFile("report.json")
	linttest.Must(t, err)
	linttest.Must(t, os.WriteFile("report.json", []byte(strings.Replace(string(text), `"work":`, `"work":77,"was":`, 1)), 0o666))
	if problems := problemsOf(t); !strings.Contains(problems, "digest") {
		t.Errorf("with an edited report: %q", problems)
	}
	linttest.Must(t, os.WriteFile("report.json", text, 0o666))
	rules.DenseAt(net, 1).Weights.Values[0] *= 1.0001
	linttest.Must(t, modelfile.Write(rules.FixtureModel, net, models.Record{}))
	if problems := problemsOf(t); !strings.Contains(problems, "not the report's model") {
		t.Errorf("with an edited weight: %q", problems)
	}
}

func TestSchemaOneStillVerifiesAndANewerOneIsRefused(t *testing.T) {
	report, err := audit.ReadReport("testdata/schema1/report.json")
	linttest.Must(t, err)
	if report.Edited {
		t.Error("the digest no longer matches")
	}
	stored, err := os.ReadFile("testdata/schema1/report.json")
	linttest.Must(t, err)
	model, err := os.ReadFile("testdata/schema1/model.pt")
	linttest.Must(t, err)
	t.Chdir(t.TempDir())
	linttest.Must(t, os.WriteFile(rules.FixtureModel, model, 0o666))
	linttest.Must(t, os.WriteFile("report.json", stored, 0o666))
	if problems := problemsOf(t); problems != "" || report.Models[0].Verdict() != prove.Certified {
		t.Errorf("the verdict is %q, with the problems %q", report.Models[0].Verdict(), problems)
	}
	linttest.Must(t, os.WriteFile("report.json", []byte(`{"schema": 3, "models": {}}`), 0o666))
	if _, err := audit.ReadReport("report.json"); err == nil || !strings.Contains(err.Error(), "use a newer ftlint") {
		t.Errorf("got %v", err)
	}
}

func TestExtremeNetworksGiveReportsThatVerify(t *testing.T) {
	for _, scale := range []float64{0, 1e-300, 1e300} {
		for _, net := range []*models.Network{rules.Uniform(models.ReLU, 2)(), rules.Uniform(models.Tanh, 1)(), testnet.RBF(testnet.Rand(1), 1, 3, 1)} {
			for _, node := range net.Nodes {
				floats.Scale(scale, node.Op.Parameters()[0].Values)
			}
			linttest.Place(t, net, models.Record{})
			linttest.Must(t, os.WriteFile("rows.csv", []byte("x\n1\n2\n"), 0o666))
			for _, flags := range []string{
				"--faults 2000000000 --epsilon 0 --input-range=-inf:0", "--faults 0 --epsilon 1e308 --input-range=-1e308:1e308",
				"--faults 1 --epsilon 1 --data rows.csv --scope data --fault-model synapse-byzantine --precision float32",
			} {
				store(t, linttest.Lint(t, flags+" --work-limit 1 --failure-rate 1e-300 --accepted-risk 1e-300"))
				if problems := problemsOf(t); problems != "" {
					t.Errorf("%s × %v, %s: %s", net.Node(1).Activation, scale, flags, problems)
				}
			}
		}
	}
}

func TestReportsOnGraphsVerify(t *testing.T) {
	t.Chdir(t.TempDir())
	for seed := range uint64(24) {
		rng := testnet.Rand(seed)
		net := testnet.Graph(rng)
		linttest.Must(t, modelfile.Write("graph.onnx", net, models.Record{}))
		flags := "--work-limit 2 --faults 1 --capacity 1 --fault-model " + testnet.PaperModels[seed%2] + " --fault-unit " + []string{"neuron", "channel"}[seed/2%2]
		if seed%3 == 0 {
			linttest.WriteRows(t, "rows.csv", testnet.Rows(rng, testnet.Box(rng, net.Inputs()), 6), linttest.ClassOf(net))
			flags += " --data rows.csv --min-certified-accuracy 0.5"
		} else {
			flags += " --epsilon 1 --input-range=-1:1"
		}
		result, err := lint.Run(t.Context(), "graph.onnx", linttest.Settings(t, flags), lint.Options{})
		linttest.Must(t, err)
		store(t, result)
		verification, err := Report(t.Context(), "report.json", "graph.onnx", Options{Work: 400})
		linttest.Must(t, err)
		if verification.Problems != nil {
			t.Errorf("seed %d, %s: %q", seed, flags, verification.Problems)
		}
	}
}
