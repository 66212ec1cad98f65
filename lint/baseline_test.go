package lint

import (
	"strings"
	"testing"

	"ftnet/lint/bound"
	"ftnet/lint/prove"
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
		{classifier(0.9, 0.95), old, "for want of labels"},
		{&Result{}, old, "no result for this model"},
	} {
		got := strings.Join(checkBaseline(&audit{Result: c.now, baseline: c.old, shape: width(64)}), " ")
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("case %d: got %q, want %q", i, got, c.want)
		}
	}
	if got := checkBaseline(&audit{Result: regression(1, 0.5, 8, prove.Finished), baseline: old, shape: width(8)}); got != nil {
		t.Errorf("a layer that tolerates the loss of all its neurons: got %q", got)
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
