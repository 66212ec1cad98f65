package rules

import (
	"strings"
	"testing"

	"ftnet/lint/audit"
	"ftnet/lint/bound"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
)

func TestOnlyARealLossCountsAgainstTheBaseline(t *testing.T) {
	regression := func(proved, seen float64, tolerated int, stopped prove.Stop) *audit.Result {
		return &audit.Result{
			Terms: &audit.Terms{}, Layers: []audit.Layer{{ToleratedProved: &tolerated}}, Effort: audit.Effort{Stopped: stopped},
			Requirement: &audit.Requirement{ProvedBound: audit.Bound(proved), Witness: &audit.Witness{Error: seen}},
		}
	}
	classifier := func(certified, attacked float64) *audit.Result {
		return &audit.Result{Terms: &audit.Terms{}, Data: &audit.Data{CertifiedAccuracy: &certified, AttackedAccuracy: &attacked}}
	}
	old := regression(1, 0.5, 10, prove.Finished)
	for i, c := range []struct {
		old, now *audit.Result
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
		{&audit.Result{}, old, "no result for this model"},
	} {
		got := strings.Join(checkBaseline(&audit.Case{Result: c.now, Baseline: c.old, Weighed: width(640)}), " ")
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("case %d: got %q, want %q", i, got, c.want)
		}
	}
	if got := checkBaseline(&audit.Case{Result: regression(1, 0.5, 8, prove.Finished), Baseline: old, Weighed: width(8)}); got != nil {
		t.Errorf("a layer that tolerates the loss of all its neurons: got %q", got)
	}
}

func TestABaselineOfSchemaOneServesTodaysQuestion(t *testing.T) {
	worse := func(r *audit.Result) { r.Requirement.ProvedBound, r.Requirement.Witness.Error = 2, 1 }
	for name, c := range map[string]struct {
		change func(old, now *audit.Result)
		want   string
	}{
		"rounding loosens the proof": {func(_, now *audit.Result) { now.Requirement.ProvedBound = 2 }, ""},
		"a worse model":              {func(_, now *audit.Result) { worse(now) }, "rose from 1 to 2"},
		"exact was asked for":        {func(old, _ *audit.Result) { old.Settings = map[string]string{"precision": "exact"} }, "another precision"},
		"a later schema":             {func(old, _ *audit.Result) { old.Schema = 2 }, "another precision"},
		"no fault count":             {func(old, _ *audit.Result) { old.Terms.Count, old.Requirement = nil, nil }, ""},
		"a head, and the same file":  {func(old, now *audit.Result) { worse(now); now.Head, now.SHA256 = new("tanh"), old.SHA256 }, ""},
		"a head, and a new file":     {func(_, now *audit.Result) { now.Head = new("tanh") }, "--before-head"},
		"before the head": {func(_, now *audit.Result) {
			worse(now)
			now.Head, now.Terms.BeforeHead = new("tanh"), true
		}, "rose from 1 to 2"},
	} {
		result := func(hash string, precision models.Precision) *audit.Result {
			return &audit.Result{
				SHA256: hash, Terms: &audit.Terms{Hypothesis: fault.Hypothesis{Count: []int{1}}, Epsilon: models.PerOutput{5}, Precision: precision},
				Requirement: &audit.Requirement{ProvedBound: 1, Witness: &audit.Witness{Error: 0.5}},
			}
		}
		old, now := result("a", models.Exact), result("b", models.Float32)
		old.Schema = 1
		c.change(old, now)
		got := strings.Join(checkBaseline(&audit.Case{Result: now, Baseline: old}), " ")
		if !strings.Contains(got, c.want) || c.want == "" && got != "" || now.Terms.Precision != models.Float32 {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func width(neurons int) audit.Weighed {
	return audit.Weighed{Shape: bound.Shape{Layers: []bound.Layer{{Neurons: neurons}, {Neurons: 1}}}}
}
