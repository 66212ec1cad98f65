package lint

import (
	"cmp"
	"math"
	"path"
	"reflect"
	"slices"
	"strings"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/prove"
	"ftnet/models"
)

var lessTolerant = Rule{
	ID: "FT012", Name: "less-tolerant", Severity: Error,
	Summary: "The model is less tolerant than its baseline",
	Reason: "`--baseline` names an earlier JSON report. A lost certificate is reported, and so is a proved error, tolerated count " +
		"or certified accuracy that is over 1% worse. Proofs vary with the time that they get, so the witness must be worse too, " +
		"unless there is none or the proved figure is over 25% worse. A baseline that lacks the model, or asks another question, is reported as well, " +
		"since it can show nothing.",
	Fix: "Restore the tolerance with `ftlint harden` or by retraining. If the change is meant, write a new baseline with `--output FILE.json`.",
	Fixture: Fixture{
		About: "The baseline proved an error of 0.01 for one crash, and today's is over 0.04.",
		Flags: "--input-range=-1:1 --faults 1 --baseline baseline.json", network: uniform(models.Sigmoid, 1),
		files: map[string]string{"baseline.json": `{"schema": 1, "models": [{"path": "model.pt",
  "terms": {"fault_model": "crash", "faults": [1], "scope": "domain", "precision": "exact", "input_box": [[-1, 1]]},
  "requirement": {"proved_bound": 0.01}}]}
`},
	},
	check: checkBaseline,
}

// readBaseline finds a model's entry in an earlier report. It gives nil if no report is named,
// and an empty result if the report lacks the model.
func readBaseline(reportPath, modelPath string) (*Result, error) {
	if reportPath == "" {
		return nil, nil
	}
	report, err := ReadReport(reportPath)
	if err != nil {
		return nil, err
	}
	return cmp.Or(report.Find(modelPath, ""), &Result{}), nil
}

// Find gives a model's entry: the one with its hash and path, else its hash, its path or its file
// name, else the only one. It gives nil if none fits, or several fit equally.
func (r *Report) Find(modelPath, sha256 string) *Result {
	clean := func(name string) string { return path.Clean(strings.ReplaceAll(name, `\`, "/")) }
	samePath := func(m *Result) bool { return clean(m.Path) == clean(modelPath) }
	sameHash := func(m *Result) bool { return sha256 != "" && m.SHA256 == sha256 }
	for _, fits := range []func(*Result) bool{
		func(m *Result) bool { return sameHash(m) && samePath(m) }, sameHash, samePath,
		func(m *Result) bool { return path.Base(clean(m.Path)) == path.Base(clean(modelPath)) },
		func(*Result) bool { return true },
	} {
		if found := slices.DeleteFunc(slices.Clone(r.Models), func(m *Result) bool { return !fits(m) }); len(found) == 1 {
			return found[0]
		}
	}
	return nil
}

func checkBaseline(a *audit) []string {
	old := a.baseline
	if old == nil {
		return nil
	}
	if old.Terms == nil {
		return message("The baseline has no result for this model, so the two cannot be compared.")
	}
	if differs := termsDiffer(old.Terms, a.Terms); differs != "" {
		return message("The baseline is for another %s, so the two cannot be compared.", differs)
	}
	losses := requirementLosses(old, a.Result)
	if reflect.DeepEqual(old.Terms.Epsilon, a.Terms.Epsilon) && reflect.DeepEqual(old.Terms.MinCertifiedAccuracy, a.Terms.MinCertifiedAccuracy) {
		losses = append(losses, layerLosses(old, a)...)
		if old.Verdict() == prove.Certified && a.Verdict() != prove.Certified {
			losses = append(losses, "it is no longer certified")
		}
	}
	if losses == nil {
		return nil
	}
	return message("Since the baseline, %s.", strings.Join(losses, "; "))
}

func termsDiffer(old, now *Terms) string {
	switch {
	case old.Behaviour() != now.Behaviour():
		return "fault model"
	case !slices.Equal(old.Faults, now.Faults):
		return "fault count"
	case old.Scope != now.Scope:
		return "scope"
	case old.Precision != now.Precision:
		return "precision"
	case now.Scope == configs.DomainScope && now.BoxSource == Given && !slices.Equal(old.Box, now.Box):
		return "input box"
	}
	return ""
}

// harm brackets something that should not grow. seen is nil where no witness was looked for.
type harm struct {
	proved float64
	seen   *float64
}

// How much worse a proved figure must be to count: with the witness's support, and without it.
const noticeable, beyondDoubt = 1.01, 1.25

func (h harm) worseThan(old harm) bool {
	if h.seen == nil || old.seen == nil || *h.seen > *old.seen*noticeable {
		return h.proved > old.proved*noticeable
	}
	return h.proved > old.proved*beyondDoubt
}

func errorHarm(proved Bound, witness *Witness) harm {
	if witness == nil {
		return harm{proved: float64(proved)}
	}
	return harm{float64(proved), &witness.Error}
}

func accuracyHarm(r *Result) (harm, bool) {
	if r.Data == nil || r.Data.CertifiedAccuracy == nil || r.Data.AttackedAccuracy == nil {
		return harm{}, false
	}
	return harm{1 - *r.Data.CertifiedAccuracy, new(1 - *r.Data.AttackedAccuracy)}, true
}

func requirementLosses(old, now *Result) []string {
	if before, ok := accuracyHarm(old); ok {
		after, ok := accuracyHarm(now)
		if !ok {
			return message("no accuracy is certified, for want of labels")
		}
		if after.worseThan(before) {
			return message("the certified accuracy fell from %s to %s", figure.PercentDown(1-before.proved), figure.PercentDown(1-after.proved))
		}
		return nil // the scale of a classifier's scores says nothing
	}
	before, after := worstError(old), worstError(now)
	if after.worseThan(before) {
		return message("the proved error rose from %s to %s", figure.Up(before.proved), figure.Up(after.proved))
	}
	return nil
}

// worstError is the requirement's or, with no fault count, that of one fault in the worst layer.
func worstError(r *Result) harm {
	if r.Requirement != nil {
		return errorHarm(r.Requirement.ProvedBound, r.Requirement.Witness)
	}
	var worst harm
	for _, layer := range r.Layers {
		worst.proved = max(worst.proved, float64(layer.ProvedBound))
		if seen := layer.WitnessError; seen != nil && (worst.seen == nil || *seen > *worst.seen) {
			worst.seen = seen
		}
	}
	return worst
}

// layerLosses compares the weakest layers, since the two networks may differ in depth.
func layerLosses(old *Result, now *audit) []string {
	weakest := func(r *Result) (count int, known bool) {
		count = math.MaxInt
		for i, layer := range r.Layers {
			// A layer of today's that can lose every site is narrow, not weak.
			if tolerated := layer.ToleratedProved; tolerated != nil && (r == old || *tolerated < now.shape.Sites(i+1)) {
				count, known = min(count, *tolerated), true
			}
		}
		return count, known
	}
	before, wasKnown := weakest(old)
	after, isKnown := weakest(now.Result)
	// A count that was cut short by the clock may be lower for that reason alone.
	cutShort := now.Effort.Stopped == prove.OutOfTime && float64(before) <= beyondDoubt*float64(after+1)
	if !wasKnown || !isKnown || cutShort || float64(before) <= noticeable*float64(after) {
		return nil
	}
	return message("the faults that the weakest layer is proved to tolerate fell from %d to %d", before, after)
}
