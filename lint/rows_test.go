package lint_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"ftnet/lint"
	"ftnet/lint/audit"
	"ftnet/lint/internal/linttest"
	"ftnet/lint/prove"
	"ftnet/lint/rules"
	"ftnet/lint/verify"
	"ftnet/models"
	"ftnet/models/dataset"
	"ftnet/models/modelfile"
	"ftnet/models/testnet"
)

// memoriser is a classifier that is right on the 80 rows it was trained on, and on half of the 20 held out.
type memoriser struct {
	net    *models.Network
	inputs models.Matrix
	set    *dataset.Set
	held   *dataset.Set
	label  func([]float64) []float64
}

func newMemoriser(t *testing.T) memoriser {
	t.Helper()
	t.Chdir(t.TempDir())
	rng := testnet.Rand(3)
	m := memoriser{net: testnet.MLP(rng, models.NewActivation(models.Tanh), 2, 6, 2)}
	m.inputs = testnet.Rows(rng, models.Box{{Lo: -3, Hi: 3}, {Lo: -3, Hi: 3}}, 100)
	_, m.held = (&dataset.Set{Inputs: m.inputs}).Split(0.2, 1)
	m.label = func(input []float64) []float64 {
		label := linttest.ClassOf(m.net)(input)
		if slices.Contains(m.held.Inputs.Slice(0, 10).Values, input[0]) {
			label[0] = 1 - label[0]
		}
		return label
	}
	m.write(t, "train.csv", m.inputs)
	var err error
	m.set, err = dataset.Load("train.csv", dataset.Options{Inputs: 2, Outputs: 2})
	linttest.Must(t, err)
	return m
}

func (m memoriser) write(t *testing.T, path string, inputs models.Matrix) {
	t.Helper()
	var text strings.Builder
	for i := range inputs.Rows {
		fmt.Fprintf(&text, "%v,%v,%v\n", inputs.Row(i)[0], inputs.Row(i)[1], m.label(inputs.Row(i))[0])
	}
	linttest.Must(t, os.WriteFile(path, []byte(text.String()), 0o666))
}

func (m memoriser) save(t *testing.T, data models.DataSource) {
	t.Helper()
	linttest.Must(t, modelfile.Write(rules.FixtureModel, m.net, models.Record{
		Task: models.Classification, Data: &data,
		Provenance: &models.Provenance{Notes: map[string]string{models.TrainingHashNote: m.set.SHA256}},
	}))
}

func TestTrainedRowsGiveNoPass(t *testing.T) {
	m := newMemoriser(t)
	text, err := os.ReadFile("train.csv")
	linttest.Must(t, err)
	linttest.Must(t, os.WriteFile("tabs.tsv", []byte(strings.ReplaceAll(string(text), ",", "\t")), 0o666))
	m.write(t, "shuffled.csv", m.inputs.Pick(testnet.Rand(1).Perm(100)))
	m.write(t, "fresh.csv", testnet.Rows(testnet.Rand(4), m.inputs.Extent(), 100))
	var (
		byHash   = models.DataSource{Source: "train.csv", SHA256: m.set.SHA256, Holdout: 0.2, Seed: 1}
		none     = models.DataSource{Source: "train.csv", SHA256: m.set.SHA256}
		tested   = models.DataSource{Source: "test.csv", SHA256: "another"}
		byValues = models.DataSource{Source: "test.csv", SHA256: "another", Training: m.set.Training(0.2, 1)}
	)
	const accuracy, epsilon = " --min-certified-accuracy 0.8", " --epsilon 1000"
	for _, c := range []struct {
		data  models.DataSource
		flags string
		rows  int
		want  prove.Verdict
	}{
		{byHash, "--data train.csv" + accuracy, 20, prove.Violated},
		{byHash, "--data train.csv --min-certified-accuracy 0.5", 20, prove.Certified},
		{byHash, "--data train.csv" + epsilon, 100, prove.Certified},
		{byHash, "--data train.csv" + epsilon + accuracy, 100, prove.Unknown},
		{byHash, "--data fresh.csv" + accuracy, 100, prove.Certified},
		{none, accuracy, 100, prove.Unknown},
		{none, epsilon, 100, prove.Unknown},
		{none, "--data train.csv --scope domain" + epsilon, 100, prove.Certified},
		{tested, "--data train.csv" + accuracy, 100, prove.Unknown},
		{byValues, "--data tabs.tsv" + accuracy, 20, prove.Violated},
		{byValues, "--data shuffled.csv" + accuracy, 100, prove.Unknown},
		{byValues, "--data fresh.csv" + accuracy, 100, prove.Certified},
	} {
		m.save(t, c.data)
		if r := linttest.Lint(t, "--faults 0 "+c.flags); r.Verdict() != c.want || r.Data.Rows != c.rows {
			t.Errorf("%s, recorded %s with holdout %v: %s on %d rows, want %s on %d", c.flags, c.data.Source, c.data.Holdout, r.Verdict(), r.Data.Rows, c.want, c.rows)
		}
	}

	m.save(t, byHash)
	job, err := lint.Open(rules.FixtureModel, linttest.Settings(t, "--faults 0 --data train.csv"+accuracy))
	linttest.Must(t, err)
	job.AskAsSchema1(nil)
	linttest.Must(t, job.ReadData())
	linttest.Must(t, job.Settle())
	if job.Data.Inputs.Rows != 100 || job.Unjudged != nil {
		t.Errorf("a stored question of schema 1 has %d of its 100 rows, and %q", job.Data.Inputs.Rows, job.Unjudged)
	}
}

func TestHeldOutRowsKeepTheirNumbersInTheFile(t *testing.T) {
	m := newMemoriser(t)
	m.save(t, models.DataSource{Source: "train.csv", SHA256: m.set.SHA256, Holdout: 0.2, Seed: 1})
	result := linttest.Lint(t, "--data train.csv --faults 4 --min-certified-accuracy 0.8")
	for _, w := range []*audit.Witness{result.Requirement.Witness, result.Requirement.Misclassified, &result.Critical[0].Witness} {
		if !slices.Equal(w.Input, m.inputs.Row(*w.Row)) || !strings.Contains(w.Replay, fmt.Sprint("--row ", *w.Row, " ")) {
			t.Errorf("row %d of the file is not the witness's input, or not the row of %s", *w.Row, w.Replay)
		}
	}
	for _, attack := range result.Requirement.Attacks {
		if !slices.Contains(m.held.Inputs.Values, m.inputs.Row(attack.Row)[0]) {
			t.Errorf("the attacked row %d was not held out", attack.Row)
		}
	}
	report, err := audit.NewReport(audit.Heading{}, []*audit.Result{result})
	linttest.Must(t, err)
	text, err := json.Marshal(report)
	linttest.Must(t, err)
	linttest.Must(t, os.WriteFile("report.json", text, 0o666))
	verified, err := verify.Report(t.Context(), "report.json", rules.FixtureModel, verify.Options{})
	linttest.Must(t, err)
	if verified.Problems != nil {
		t.Errorf("the report does not verify: %q", verified.Problems)
	}
}

func TestRecordedLabelsAreCheckedByTheirHash(t *testing.T) {
	m := newMemoriser(t)
	linttest.WriteRows(t, "x.csv", m.inputs, func([]float64) []float64 { return nil })
	writeLabels := func(label func([]float64) []float64) {
		var text strings.Builder
		for i := range m.inputs.Rows {
			fmt.Fprintln(&text, label(m.inputs.Row(i))[0])
		}
		linttest.Must(t, os.WriteFile("y.csv", []byte(text.String()), 0o666))
	}
	writeLabels(m.label)
	set, err := dataset.Load("x.csv", dataset.Options{Labels: "y.csv", Inputs: 2, Outputs: 2})
	linttest.Must(t, err)
	check := func(labelsHash, flags, doubt string) {
		t.Helper()
		linttest.Must(t, modelfile.Write(rules.FixtureModel, m.net, models.Record{
			Task: models.Classification, Requirement: &models.Requirement{Faults: []int{0}, MinCertifiedAccuracy: new(0.5)},
			Data: &models.DataSource{Source: "x.csv", Labels: "y.csv", SHA256: set.SHA256, LabelsSHA256: labelsHash, Holdout: 0.2, Seed: 1},
		}))
		r := linttest.Lint(t, flags)
		if passed := r.Verdict() == prove.Certified; passed != (doubt == "") || !strings.Contains(strings.Join(r.Unjudged, " "), doubt) {
			t.Errorf("hash %.8q, flags %q: %s with %q, want the doubt %q", labelsHash, flags, r.Verdict(), r.Unjudged, doubt)
		}
	}
	check(set.LabelsSHA256, "", "")
	check("", "", "add --data x.csv --labels y.csv")
	check("", "--data x.csv --labels y.csv", "")
	writeLabels(linttest.ClassOf(m.net))
	check(set.LabelsSHA256, "", "y.csv is not here or has changed")
}
