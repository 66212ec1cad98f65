package lint_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats/scalar"

	"ftnet/lint"
	"ftnet/lint/audit"
	"ftnet/lint/internal/linttest"
	"ftnet/lint/prove"
	"ftnet/lint/rules"
	"ftnet/models"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

const slack = 1e-9

func near(a, b float64) bool { return scalar.EqualWithinAbsOrRel(a, b, 1e-13, slack) }

func headOf(kind models.Kind) models.Head { return models.Head{Activation: models.NewActivation(kind)} }

// wantClaim requires a verdict, and each phrase in the sentence that states it.
func wantClaim(t *testing.T, result *audit.Result, verdict prove.Verdict, phrases ...string) {
	t.Helper()
	if result.Verdict() != verdict || result.Failed() == (verdict == prove.Certified) {
		t.Errorf("%s: want %s, got %s: %s", result.Command, verdict, result.Verdict(), result.Claim)
	}
	for _, phrase := range phrases {
		if !strings.Contains(result.Claim, phrase) {
			t.Errorf("%s: %q is not in %q", result.Command, phrase, result.Claim)
		}
	}
}

func wantNotJudged(t *testing.T, result *audit.Result, cause string) {
	t.Helper()
	wantClaim(t, result, prove.Unknown, "Not judged")
	if !strings.Contains(strings.Join(result.Unjudged, " "), cause) || strings.Contains(result.Claim, "within") || strings.Contains(result.Claim, "meets") {
		t.Errorf("%s: want %q in %q, and no word of a pass in %q", result.Command, cause, result.Unjudged, result.Claim)
	}
}

// lintAltered lints the placed model as if its reader had found out more about it.
func lintAltered(t *testing.T, flags string, alter func(*lint.Job)) *audit.Result {
	t.Helper()
	job, err := lint.Open(rules.FixtureModel, linttest.Settings(t, flags))
	linttest.Must(t, err)
	alter(job)
	linttest.Must(t, job.Complete())
	result, err := job.Run(t.Context(), lint.Options{})
	linttest.Must(t, err)
	return result
}

func TestEpsilonLimitsWhatTheModelReturns(t *testing.T) {
	linttest.Place(t, testnet.Relay(headOf(models.Tanh), 5), models.Record{})
	wantClaim(t, linttest.Lint(t, linttest.OneCrash+"--epsilon 1.1"), prove.Certified)
	wantClaim(t, linttest.Lint(t, linttest.OneCrash+"--epsilon 1.1 --before-head"), prove.Violated, "moves by 5", "on the logits, before the final tanh")

	// The logits move by 1 each, in opposite ways, and the log-probabilities by up to log((1 + e²)/2) = 1.43.
	linttest.Place(t, testnet.Relay(models.Head{Softmax: models.LogSoftmaxHead}, 1, -1), models.Record{})
	wantClaim(t, linttest.Lint(t, linttest.OneCrash+"--epsilon 1.1"), prove.Violated, "moves by 1.43")
	wantClaim(t, linttest.Lint(t, linttest.OneCrash+"--epsilon 1.1 --before-head"), prove.Certified, "on the logits")
}

func TestEachOutputHasItsOwnBudgetAndName(t *testing.T) {
	linttest.Place(t, linttest.Policy(), linttest.PolicyNames)
	result := linttest.Lint(t, linttest.OneCrash+"--epsilon 0.03,0.021,3 --nominal-error 0,0.001,0.5")
	wantClaim(t, result, prove.Certified, "pitch, which comes closest")
	for k, o := range result.Requirement.Outputs {
		truth := math.Tanh(2) * []float64{0.02, 0.02, 2}[k]
		if o.Name != linttest.PolicyNames.TargetNames[k] || math.Abs(*o.Budget-[]float64{0.03, 0.02, 2.5}[k]) > 1e-12 ||
			float64(o.ProvedBound) < truth || float64(o.ProvedBound) > *o.Budget || !near(*o.WitnessError, truth) {
			t.Errorf("output %d moves by %v: got %+v", k, truth, o)
		}
	}
	result = linttest.Lint(t, linttest.OneCrash+"--epsilon 0.03,0.021,3 --nominal-error 0,0.002,0.5")
	wantClaim(t, result, prove.Violated, "pitch moves by 0.0192")
	if !slices.ContainsFunc(result.Findings, func(f audit.Finding) bool {
		return f.Rule == "FT003" && strings.Contains(f.Message, "moves pitch")
	}) {
		t.Errorf("no finding names the output: %v", result.Findings)
	}
	if _, err := lint.Load(rules.FixtureModel, linttest.Settings(t, linttest.OneCrash+"--epsilon 1,2")); err == nil {
		t.Error("two values of ε were taken for three outputs")
	}
}

func TestTheCurveShowsTheLargestErrorThoughASmallOneBreaksItsBudget(t *testing.T) {
	// One neuron alone feeds the second output, by 0.125, and another alone the first, by 4.
	linttest.Place(t, rules.Uniform(models.ReLU, 1, func(net *models.Network) {
		out := op.NewDense(make([]float64, 2*net.Width(1)), make([]float64, 2))
		out.Into(0)[0], out.Into(1)[1] = 4, 0.125
		net.Node(2).Op = out
		*net = *op.Chain(net.Nodes...)
	})(), models.Record{})
	result, err := lint.Run(t.Context(), rules.FixtureModel, linttest.Settings(t, linttest.OneCrash+"--epsilon 5,0.1"), lint.Options{Charts: true})
	linttest.Must(t, err)
	wantClaim(t, result, prove.Violated, "output_1 moves by 0.125")
	if seen := result.Curve[0].Witness.Error; !near(seen, 4) {
		t.Errorf("the curve starts at %v", seen)
	}
}

func TestTheVerdictNamesWhatItIsNotAbout(t *testing.T) {
	const flags = linttest.OneCrash + "--epsilon 9 "
	linttest.Place(t, testnet.Relay(models.Head{}, 2), models.Record{})
	wantClaim(t, linttest.Lint(t, flags), prove.Certified, "(in float32;", "ε′ is assumed to be 0")
	wantClaim(t, linttest.Lint(t, flags+"--precision exact --nominal-error 0.5"), prove.Certified, "exact arithmetic, not the file's float32", "assumed to be 0.5")

	linttest.Place(t, testnet.Relay(models.Head{}, 0.1), models.Record{}) // float32 cannot hold this weight
	wantClaim(t, linttest.Lint(t, flags), prove.Certified, "in float64 only, not if it is cast to float32")
	wantClaim(t, linttest.Lint(t, flags+"--precision float32"), prove.Certified, "in float32, not the file's float64")
}

func TestTheFilesRoundingCounts(t *testing.T) {
	linttest.Place(t, testnet.Relay(models.Head{}, 2), models.Record{})
	wantClaim(t, linttest.Lint(t, linttest.OneCrash+"--epsilon 2.00000001 --precision exact"), prove.Certified)
	wantClaim(t, linttest.Lint(t, linttest.OneCrash+"--epsilon 2.00000001"), prove.Unknown)
}

func TestAThresholdAloneMeansOneFault(t *testing.T) {
	linttest.Place(t, testnet.Relay(models.Head{}, 2), models.Record{})
	wantClaim(t, linttest.Lint(t, "--input-range=0:1 --epsilon 1"), prove.Violated, "at most 1 crashed neuron")
}

func TestRowsRaiseARecordedNominalErrorAndNeverLowerIt(t *testing.T) {
	linttest.Place(t, testnet.Relay(models.Head{}, 2), models.Record{Nominal: &models.Nominal{Error: models.PerOutput{0.5}, SetBy: []string{"row 7 of train.csv"}}})
	for _, c := range []struct {
		rows, setBy string
		nominal     float64
	}{{"0,0\n1,2.125\n", "row 7 of train.csv", 0.5}, {"0,0\n1,2.75\n0.5,1\n", "row 1 of rows.csv", 0.75}} {
		linttest.WriteText(t, "rows.csv", c.rows)
		result := linttest.Lint(t, linttest.OneCrash+"--epsilon 2.25 --data rows.csv")
		wantClaim(t, result, prove.Violated, "measured, not proved")
		if result.Terms.NominalError[0] != c.nominal || !strings.Contains(strings.Join(result.Assumptions, " "), "set by "+c.setBy) {
			t.Errorf("want %v from %s, got %+v", c.nominal, c.setBy, result.Terms)
		}
	}
}

func TestClassesAreThoseThatTheHeadReturns(t *testing.T) {
	const flags = "--data rows.csv --faults 1 --min-certified-accuracy 1 "
	// Whatever fails, the second logit leads.
	classifier := func(head models.Head, biases ...float64) {
		net := testnet.Relay(head, 0.25, 0.25)
		copy(rules.DenseAt(net, 2).Bias.Values, biases)
		linttest.Place(t, net, models.Record{})
		linttest.WriteText(t, "rows.csv", "x,label\n0,1\n1,1\n")
	}
	classifier(headOf(models.ReLU), 1, 2)
	wantClaim(t, linttest.Lint(t, flags), prove.Certified)
	classifier(headOf(models.ReLU), -2, -1)
	wantClaim(t, linttest.Lint(t, flags), prove.Violated)
	wantClaim(t, linttest.Lint(t, flags+"--before-head"), prove.Certified, "on the logits")

	uneven := headOf(models.Sigmoid)
	uneven.Scale = []float64{4, 1}
	for _, head := range []models.Head{headOf(models.GELU), uneven} {
		classifier(head, -2, -1)
		wantNotJudged(t, linttest.Lint(t, flags), "top class need not be")
		wantClaim(t, linttest.Lint(t, flags+"--before-head"), prove.Certified, "on the logits")
	}

	// One output, 1 − sigmoid(z), is over a half just where the logit is under 0.
	flipped := testnet.Relay(models.Head{Activation: uneven.Activation, Scale: []float64{-1}, Shift: []float64{1}}, 0.25)
	rules.DenseAt(flipped, 2).Bias.Values[0] = 1
	linttest.Place(t, flipped, models.Record{})
	linttest.WriteText(t, "rows.csv", "x,label\n0,1\n1,1\n")
	wantNotJudged(t, linttest.Lint(t, flags), "top class need not be")
}

func TestSixteenBitGraphsAreNotJudged(t *testing.T) {
	linttest.Place(t, testnet.Relay(models.Head{}, 2), models.Record{})
	for _, precision := range []models.Precision{models.Float16, models.BFloat16} {
		halve := func(j *lint.Job) { j.Model.WeightsOnly, j.Model.Network.Node(1).File.Sums = false, precision }
		wantNotJudged(t, lintAltered(t, linttest.OneCrash+"--epsilon 99", halve), string(precision))
		wantClaim(t, lintAltered(t, linttest.OneCrash+"--epsilon 99 --precision float32", halve), prove.Certified, "not the file's "+string(precision))
		halveActivation := func(j *lint.Job) { j.Model.WeightsOnly, j.Model.Network.Node(1).File.Activation = false, precision }
		wantNotJudged(t, lintAltered(t, linttest.OneCrash+"--epsilon 99", halveActivation), string(precision))
	}
}

func TestInputsAreClippedWhereTheFormatClipsThem(t *testing.T) {
	linttest.Place(t, testnet.Relay(models.Head{}, 2), models.Record{})
	linttest.WriteText(t, "rows.csv", "x\n0\n0.25\n")
	clip := func(j *lint.Job) {
		net := j.Model.Network
		first := models.Node{Op: &op.Clip{Limits: models.Box{{Lo: 1, Hi: 2}}}, Activation: models.NewActivation(models.Identity)}
		j.Model.Network = &models.Network{InputShape: net.InputShape, Nodes: append([]models.Node{first}, net.Nodes...)}
		for i := range j.Model.Network.Nodes {
			j.Model.Network.Nodes[i].From = []int{i}
		}
	}
	for _, inputs := range []string{"--input-range=0:0.25", "--data rows.csv --scope data"} {
		wantClaim(t, linttest.Lint(t, inputs+" --epsilon 1"), prove.Certified)
		wantClaim(t, lintAltered(t, inputs+" --epsilon 1", clip), prove.Violated, "moves by 2")
	}
}

func TestTheTheoremsToleranceHeedsTheRequiredAccuracy(t *testing.T) {
	// Each crash may cost 1/16. With the bias, the rows lead by 0.1 and by 0.33.
	linttest.Place(t, rules.Uniform(models.Sigmoid, 1, func(net *models.Network) { rules.DenseAt(net, 2).Bias.Values[0] = -0.4 })(), models.Record{})
	linttest.WriteText(t, "rows.csv", "x,label\n0,1\n1,1\n")
	for flags, want := range map[string]int{"1": 1, "0.5": 5, "0.5 --epsilon 0.2": 3} {
		if got := linttest.Lint(t, "--data rows.csv --faults 1 --min-certified-accuracy "+flags).Layers[0].ToleratedTheorem; got == nil || *got != want {
			t.Errorf("%s: want %d, got %v", flags, want, got)
		}
	}
}

func TestAValueThatIsKeptOnceIsJudgedOnceItIsProtected(t *testing.T) {
	linttest.Place(t, op.Chain(testnet.Neurons(models.NewActivation(models.Sigmoid), []float64{1, 0}), testnet.Linear([]float64{1, 0})), models.Record{})
	share := func(j *lint.Job) {
		for _, node := range j.Model.Network.Nodes {
			node.Op.Parameters()[1].Place = &models.Place{Tensor: "b"}
		}
	}
	const flags = "--input-range=0:1 --fault-model weight-bit-flip --bits 0-3 --faults 1 --epsilon 1 --upset-rate 1e-12 --scrub-interval 1h"
	job, err := lint.Open(rules.FixtureModel, linttest.Settings(t, flags))
	linttest.Must(t, err)
	share(job)
	if err := job.Complete(); err == nil || !strings.Contains(err.Error(), "add it to --protect") {
		t.Errorf("unprotected: %v", err)
	}
	result := lintAltered(t, flags+" --protect biases", share)
	wantClaim(t, result, prove.Certified)
	if census := result.Reliability; census.CriticalBits != 0 {
		t.Errorf("the census is %+v", census)
	}
}
