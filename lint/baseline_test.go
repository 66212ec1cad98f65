package lint

import (
	"strings"
	"testing"

	"ftnet/lint/bound"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
)

func TestOnlyARealLossCountsAgainstTheBaseline(t *testing.T) {
	regression := func(proved, seen float64, tolerated int, stopped prove.Stop) *Result {
		return &Result{
			Terms: &Terms{}, Layers: []Layer{{ToleratedProved: &tolerated}}, Effort: Effort{Stopped: stopped},
			Requirement: &Requirement{ProvedBound: Bound(proved), Witness: &Witness{Error: seen}},
		}
	}
	classifier := func(certified, attacked float64) *Result {
		return &Result{Terms: &Terms{}, Data: &Data{CertifiedAccuracy: &certified, AttackedAccuracy: &attacked}}
	}
	old := regression(1, 0.5, 10, prove.Finished)
	for i, c := range []struct {
		old, now *Result
		want     string
	}{
		{old, regression(0.9, 0.6, 11, prove.Finished), ""},
		{old, regression(1.1, 0.5, 9, prove.OutOfTime), ""}, // a slower machine
		{old, regression(1.1, 0.55, 10, prove.Finished), "rose from 1 to 1.1"},
		{old, regression(2, 0.5, 10, prove.OutOfTime), "rose from 1 to 2"},
		{old, regression(1, 0.5, 9, prove.Finished), "fell from 10 to 9"},
		{classifier(0.9, 0.95), classifier(0.89, 0.95), ""},
		{classifier(0.9, 0.95), classifier(0.89, 0.94), "fell from 90% to 89%"},
		// Each figure is held to 1% of the baseline's.
		{old, regression(1.01, 0.6, 10, prove.Finished), ""},
		{old, regression(1.011, 0.501, 10, prove.Finished), "rose from 1 to 1.011"},
		{classifier(0.95, 0.96), classifier(0.945, 0.95), ""},
		{classifier(1, 1), classifier(0.99, 0.99), ""},
		{classifier(0.2, 0.3), classifier(0.197, 0.299), "fell from 20% to 19.7%"},
		{classifier(0.96, 0.97), classifier(0.73, 0.97), ""},
		{classifier(0.96, 0.97), classifier(0.71, 0.97), "fell from 96% to 71%"},
		{regression(1, 1, 100, prove.Finished), regression(1, 1, 99, prove.Finished), ""},
		{regression(1, 1, 100, prove.Finished), regression(1, 1, 98, prove.Finished), "fell from 100 to 98"},
		{regression(1, 1, 100, prove.Finished), regression(1, 1, 75, prove.OutOfTime), ""},
		{regression(1, 1, 100, prove.Finished), regression(1, 1, 74, prove.OutOfTime), "fell from 100 to 74"},
		{classifier(0.9, 0.95), old, "for want of labels"},
		{&Result{}, old, "no result for this model"},
	} {
		got := strings.Join(checkBaseline(&audit{Result: c.now, baseline: c.old, shape: width(640)}), " ")
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("case %d: got %q, want %q", i, got, c.want)
		}
	}
	if got := checkBaseline(&audit{Result: regression(1, 0.5, 8, prove.Finished), baseline: old, shape: width(8)}); got != nil {
		t.Errorf("a layer that tolerates the loss of all its neurons: got %q", got)
	}
}

func TestABaselineOfSchemaOneServesTodaysQuestion(t *testing.T) {
	worse := func(r *Result) { r.Requirement.ProvedBound, r.Requirement.Witness.Error = 2, 1 }
	for name, c := range map[string]struct {
		change func(old, now *Result)
		want   string
	}{
		"rounding loosens the proof": {func(_, now *Result) { now.Requirement.ProvedBound = 2 }, ""},
		"a worse model":              {func(_, now *Result) { worse(now) }, "rose from 1 to 2"},
		"exact was asked for":        {func(old, _ *Result) { old.Settings = map[string]string{"precision": "exact"} }, "another precision"},
		"a later schema":             {func(old, _ *Result) { old.schema = 2 }, "another precision"},
		"no fault count":             {func(old, _ *Result) { old.Terms.Count, old.Requirement = nil, nil }, ""},
		"a head, and the same file":  {func(old, now *Result) { worse(now); now.Head, now.SHA256 = new("tanh"), old.SHA256 }, ""},
		"a head, and a new file":     {func(_, now *Result) { now.Head = new("tanh") }, "--before-head"},
		"before the head": {func(_, now *Result) {
			worse(now)
			now.Head, now.Terms.BeforeHead = new("tanh"), true
		}, "rose from 1 to 2"},
	} {
		result := func(hash string, precision models.Precision) *Result {
			return &Result{
				SHA256: hash, Terms: &Terms{Hypothesis: fault.Hypothesis{Count: []int{1}}, Epsilon: models.PerOutput{5}, Precision: precision},
				Requirement: &Requirement{ProvedBound: 1, Witness: &Witness{Error: 0.5}},
			}
		}
		old, now := result("a", models.Exact), result("b", models.Float32)
		old.schema = 1
		c.change(old, now)
		got := strings.Join(checkBaseline(&audit{Result: now, baseline: old}), " ")
		if !strings.Contains(got, c.want) || c.want == "" && got != "" || now.Terms.Precision != models.Float32 {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func width(neurons int) bound.Shape {
	return bound.Shape{Layers: []bound.Layer{{Neurons: neurons}, {Neurons: 1}}}
}

func TestFindPrefersThePathToTheFileName(t *testing.T) {
	report := Report{Models: []*Result{{Path: `a\m.pt`}, {Path: "b/m.pt"}, {Path: "c/n.pt"}}}
	for path, want := range map[string]*Result{"./a/m.pt": report.Models[0], "d/n.pt": report.Models[2], "d/m.pt": nil, "o.pt": nil} {
		if got := report.Find(path, ""); got != want {
			t.Errorf("%s: got %+v", path, got)
		}
	}
}
