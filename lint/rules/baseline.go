package rules

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strings"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/lint/bound"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
)

// BaselineID names the one rule that needs an earlier report.
const BaselineID = "FT012"

var lessTolerant = Rule{
	ID: BaselineID, Name: "less-tolerant", Severity: audit.Error,
	Summary: "The model is less tolerant than its baseline",
	Reason: "`--baseline` names an earlier JSON report. A lost certificate is reported, and so is a proved error, failure rate, tolerated count " +
		"or certified accuracy that is worse by over 1% of the baseline's. Proofs vary with the time that they get, so the witness must be worse too, " +
		"unless there is none or the proved figure is over 25% worse. A count whose search ran out of time must fall by over 25%, and by more than one fault. " +
		"A campaign's rate counts as worse if its whole interval is over the baseline's. " +
		"A baseline that lacks the model or the requirement's ID, or asks another question, is reported as well, since it can show nothing. So is a requirement that only the baseline has.",
	Fix: "Restore the tolerance with `ftlint harden` or by retraining. If the change is meant, write a new baseline with `--output FILE.json`.",
	Fixture: Fixture{
		About: "The baseline proved an error of 0.01 for one crash, and today's is over 0.04.",
		Flags: "--input-range=-1:1 --faults 1 --baseline baseline.json", network: Uniform(models.Sigmoid, 1),
		files: map[string]string{"baseline.json": `{"schema": 1, "models": [{"path": "model.pt",
  "terms": {"fault_model": "crash", "faults": [1], "scope": "domain", "precision": "exact", "input_box": [[-1, 1]]},
  "requirement": {"proved_bound": 0.01}}]}
`},
	},
	check: checkBaseline,
}

func checkBaseline(a *audit.Case) []string {
	if a.Baseline == nil {
		return nil
	}
	var dropped []string
	for _, id := range a.Baseline.Listed {
		if !configs.HoldsID(a.Listed, id) && (id != configs.DefaultID || a.ID != "") {
			dropped = append(dropped, id)
		}
	}
	if dropped != nil {
		return append(message("The baseline has requirements that the model no longer has: %s.", figure.List(dropped)), checkEntry(a)...)
	}
	return checkEntry(a)
}

func checkEntry(a *audit.Case) []string {
	switch old := a.Baseline; {
	case old.Campaign != nil && a.Campaign != nil:
		return campaignLosses(old.Campaign, a.Campaign)
	case (old.Terms == nil || a.Campaign != nil) && a.ID != "":
		return message("The baseline has no %s for this requirement, so the two cannot be compared.", a.Evidence())
	case old.Terms == nil || a.Campaign != nil:
		return message("The baseline has no result for this model, so the two cannot be compared.")
	}
	c := compare(a.Baseline, a.Result)
	if differs := termsDiffer(c.old.Terms, c.now.Terms); differs != "" {
		return message("The baseline is for another %s, so the two cannot be compared.", differs)
	}
	if c.old.Schema == 1 && (c.otherRounding || c.otherUnits) && c.old.SHA256 != "" && c.old.SHA256 == a.SHA256 {
		return nil // the question has changed, and the model has not
	}
	if _, byAccuracy := accuracyHarm(c.old); c.otherUnits && !byAccuracy {
		return message("The baseline's errors are from the other side of the model's head, so the two cannot be compared: set --before-head as it was, or write a new baseline.")
	}
	losses := slices.Concat(c.requirementLosses(), c.rateLosses(), c.propertyLosses())
	old, now := c.old.Terms, c.now.Terms
	if slices.Equal(old.Epsilon, now.Epsilon) && reflect.DeepEqual(old.MinCertifiedAccuracy, now.MinCertifiedAccuracy) &&
		reflect.DeepEqual(old.MaxFIT, now.MaxFIT) && (!c.otherUnits || now.Epsilon == nil) {
		losses = append(losses, c.layerLosses(a.Weighed.Shape)...)
		if c.old.Verdict() == prove.Certified && a.Verdict() != prove.Certified {
			losses = append(losses, "it is no longer certified")
		}
	}
	if losses == nil {
		return nil
	}
	return message("Since the baseline, %s.", strings.Join(losses, "; "))
}

// comparison is a baseline and today's result.
type comparison struct {
	old, now      *audit.Result
	otherRounding bool // only today's proofs allow for rounding, so they are looser
	otherUnits    bool // the errors of one are before a head, and those of the other after it
}

// compare sets aside the differences that come only from the defaults of schema 1: exact
// arithmetic, and no fault count for a bare threshold. It leaves its arguments as they are.
func compare(old, now *audit.Result) comparison {
	c := comparison{old: old, now: new(*now), otherUnits: afterHead(old) != afterHead(now)}
	if old.Schema != 1 {
		return c
	}
	c.now.Terms = new(*now.Terms)
	if old.Terms.Precision == models.Exact && old.Settings["precision"] == "" {
		c.otherRounding, c.now.Terms.Precision = now.Terms.Precision != models.Exact, models.Exact
	}
	if old.Terms.Count == nil && old.Terms.HasThreshold() && slices.Equal(now.Terms.Count, fault.Count{1}) {
		c.now.Terms.Count, c.now.Requirement = nil, nil
	}
	return c
}

func afterHead(r *audit.Result) bool {
	return r.Head != nil && r.Schema != 1 && !r.Terms.BeforeHead
}

func termsDiffer(old, now *audit.Terms) string {
	was, is := old.Behaviour, now.Behaviour
	was.Protection, is.Protection = nil, nil // a stored report has only its names
	switch {
	case (old.Spec == nil) != (now.Spec == nil) || old.Spec != nil && old.Spec.SHA256 != now.Spec.SHA256:
		return "property"
	case old.Radius != now.Radius:
		return "radius"
	case old.Unit != now.Unit:
		return "fault unit"
	case was.Model == is.Model && was.Drift != is.Drift:
		return "drift"
	case was != is:
		return "fault model"
	case !slices.Equal(old.ProtectedItems(), now.ProtectedItems()):
		return "protection"
	case !slices.Equal(old.Count, now.Count):
		return "fault count"
	case old.UpsetRate != now.UpsetRate || old.ScrubHours != now.ScrubHours:
		return "upset rate or scrub interval"
	case old.Scope != now.Scope:
		return "scope"
	case old.NumberFormat != now.NumberFormat:
		return "number format"
	case old.Precision != now.Precision:
		return "precision"
	case old.Rounding != now.Rounding:
		return "rounding"
	case now.Scope == configs.DomainScope && now.BoxSource == audit.Given && !slices.Equal(old.Box, now.Box):
		return "input box"
	}
	return ""
}

// harm brackets something that should not grow: an error, or an accuracy with a minus sign. seen
// is nil where no witness was looked for.
type harm struct {
	proved float64
	seen   *float64
}

// How much worse a figure must be to count, as a share of the baseline's: with the witness's
// support, and without it.
const noticeable, beyondDoubt = 0.01, 0.25

// grew reports whether now is above before by over that share of it, rounding aside.
func grew(before, now, share float64) bool { return now > before+(share+1e-9)*math.Abs(before) }

func (c comparison) worse(before, now harm) bool {
	if now.seen == nil || before.seen == nil || grew(*before.seen, *now.seen, c.witnessMargin()) {
		return grew(before.proved, now.proved, noticeable)
	}
	return !c.otherRounding && grew(before.proved, now.proved, beyondDoubt)
}

// witnessMargin asks more of a witness where the proof is looser for another reason.
func (c comparison) witnessMargin() float64 {
	if c.otherRounding {
		return noticeable
	}
	return 0
}

func errorHarm(proved audit.Bound, witness *audit.Witness) harm {
	if witness == nil {
		return harm{proved: float64(proved)}
	}
	return harm{float64(proved), &witness.Error}
}

func accuracyHarm(r *audit.Result) (harm, bool) {
	if r.Data == nil || r.Data.CertifiedAccuracy == nil || r.Data.AttackedAccuracy == nil {
		return harm{}, false
	}
	return harm{-*r.Data.CertifiedAccuracy, new(-*r.Data.AttackedAccuracy)}, true
}

// propertyLosses reports a count that was proved, and that a witness now breaks.
func (c comparison) propertyLosses() []string {
	before, after := c.old.Safety(), c.now.Safety()
	if before == nil || after == nil || before.Tolerated == nil || after.Broken == nil || *after.Broken > *before.Tolerated {
		return nil
	}
	return message("the property, which was proved under %s, is broken by %d", figure.Count(*before.Tolerated, "fault"), *after.Broken)
}

func (c comparison) requirementLosses() []string {
	if c.now.Terms.OnlyProperty() {
		return nil // how far the outputs move says nothing of it
	}
	if before, ok := accuracyHarm(c.old); ok {
		after, ok := accuracyHarm(c.now)
		if !ok {
			return message("no accuracy is certified, for want of labels")
		}
		if c.worse(before, after) {
			return message("the certified accuracy fell from %s to %s", figure.PercentDown(-before.proved), figure.PercentDown(-after.proved))
		}
		return nil // the scale of a classifier's scores says nothing
	}
	before, after := worstError(c.old), worstError(c.now)
	if c.worse(before, after) {
		return message("the proved error rose from %s to %s", figure.Up(before.proved), figure.Up(after.proved))
	}
	return nil
}

func (c comparison) rateLosses() []string {
	before, after := c.old.Reliability, c.now.Reliability
	if before == nil || after == nil || !slices.Equal(c.old.Terms.Epsilon, c.now.Terms.Epsilon) ||
		!c.worse(harm{float64(before.FITBound), &before.FITWitnessed}, harm{float64(after.FITBound), &after.FITWitnessed}) {
		return nil
	}
	return message("the bound on the failure rate rose from %s to %s FIT", figure.Up(float64(before.FITBound)), figure.Up(float64(after.FITBound)))
}

// worstError is the requirement's or, with no fault count, that of one fault in the worst layer.
func worstError(r *audit.Result) harm {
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
func (c comparison) layerLosses(shape bound.Shape) []string {
	weakest := func(r *audit.Result) (count int, known bool) {
		count = math.MaxInt
		for i, layer := range r.Layers {
			// A layer of today's that can lose every site is narrow, not weak.
			if tolerated := layer.ToleratedProved; tolerated != nil && (r == c.old || *tolerated < *cmp.Or(layer.Sites, new(shape.Sites(i+1)))) {
				count, known = min(count, *tolerated), true
			}
		}
		return count, known
	}
	before, wasKnown := weakest(c.old)
	after, isKnown := weakest(c.now)
	// The clock, or the allowance for rounding, may be all that lowered the count.
	share, fewest := noticeable, 1
	if c.now.Effort.Stopped == prove.OutOfTime || c.otherRounding {
		share, fewest = beyondDoubt, 2
	}
	if !wasKnown || !isKnown || c.now.Terms.Model == fault.WeightDrift || before-after < fewest || !grew(-float64(before), -float64(after), share) {
		return nil
	}
	return message("the faults that the weakest layer is proved to tolerate fell from %d to %d", before, after)
}
