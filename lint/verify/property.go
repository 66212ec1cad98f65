package verify

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
)

// findSpec finds the property's file, and checks its hash.
func (v *verifier) findSpec(reportFolder string) error {
	name := v.job.Settings.Spec
	if name == "" {
		return nil
	}
	at := cmp.Or(v.options.Expect["spec"], v.locate(name, reportFolder))
	if at == "" {
		return fmt.Errorf("the report's property, %s, is not here: give its place with --spec", name)
	}
	hash, err := hashFile(at)
	if err != nil {
		return err
	}
	if terms := v.Stored.Terms; terms == nil || terms.Spec == nil || terms.Spec.SHA256 != hash {
		v.problem("%s is not the report's property: its SHA-256 differs", at)
		return nil
	}
	v.job.MovedFiles[name] = at
	v.Checked = append(v.Checked, "the property's hash")
	return nil
}

// readSafety replays the stored breach. It takes the verdict from that, or else notes a certificate as a claim.
func (v *verifier) readSafety() *prove.Safety {
	const at = "requirement.property"
	stored, q, safety := v.Stored.Safety(), v.job.Question(), &prove.Safety{Verdict: prove.Unknown}
	if stored == nil {
		v.problem("the report's settings name a property, but it says nothing of one")
		return safety
	}
	if stored.Verdict == prove.Certified {
		safety.Verdict = prove.Certified
		v.claimProperty(at+".verdict = certified", q.Count)
	}
	b := stored.Closest
	switch {
	case b == nil:
	case b.Region < 0 || b.Region >= len(q.Property.Regions) || !v.inRegion(b.Input, q.Property.Regions[b.Region].Box):
		v.problem("%s.closest: its input is not in its region", at)
	case v.allowed(at+".closest", q.Count, b.Faults):
		outputs := b.Faults.Eval(q.Network, b.Input)
		q.Network.Head.Apply(outputs)
		safety.Closest = &prove.Breach{Region: b.Region, Input: b.Input, Faults: b.Faults, Outputs: outputs}
		if q.Property.Regions[b.Region].Unsafe.Contains(outputs) {
			safety.Verdict = prove.Violated
		}
	}
	return safety
}

// inRegion reports whether the input lies in the box. A range too narrow to hold a number of the file's type, such as
// exactly 0.1, reaches the model as the nearest one.
func (v *verifier) inRegion(input []float64, box models.Box) bool {
	format := v.job.Model.Network.Precision()
	if format.Integer() || v.job.Terms.Precision == models.Float32 && format == models.Float64 {
		format = models.Float32
	}
	return slices.EqualFunc(box, input, func(limits models.Interval, x float64) bool {
		rounding := format.Format().Value(math.Abs(x))
		return limits.Contains(x) || limits.Width() < 2*rounding && limits.Widen(rounding).Contains(x)
	})
}

func (v *verifier) claimProperty(what string, count fault.Count) {
	q := v.job.Question()
	q.Count, q.Budget = count, nil
	v.claims = append(v.claims, claim{what, q, 0})
}

// readTolerated notes the most faults under which the property is said to hold.
func (v *verifier) readTolerated(found *prove.Findings) {
	stored := v.Stored.Safety()
	if stored == nil || v.job.Terms.Spec == nil {
		return
	}
	found.Tolerated, found.Broken = stored.Tolerated, stored.Broken
	if n := stored.Tolerated; n != nil {
		v.claimProperty(fmt.Sprintf("requirement.property.tolerated = %d", *n), fault.Count{*n})
	}
}

// breakAgain looks for a breach by the fewest faults that are said to break the property, unless the stored one is such.
func (v *verifier) breakAgain(ctx context.Context) error {
	stored, q := v.Stored.Safety(), v.job.Question()
	if stored == nil || stored.Broken == nil {
		return nil
	}
	q.Count, q.Budget = fault.Count{*stored.Broken}, nil
	if stored.Verdict == prove.Violated && q.Allows(q.Count, stored.Closest.Faults) {
		return nil
	}
	_, work := v.work()
	answer, _, err := prove.Decide(ctx, q, prove.Limits{Time: prove.NoTimeLimit, Work: work, Progress: v.options.Progress})
	switch what := fmt.Sprintf("requirement.property.broken = %d", *stored.Broken); {
	case ctx.Err() != nil:
		return errInterrupted
	case err != nil:
		v.problem("%s cannot be asked: %v", what, err)
	case answer.Verdict == prove.Certified:
		v.problem("%s is false: the property is proved under so many faults", what)
	case answer.Verdict == prove.Violated:
		v.Checked = append(v.Checked, "the fewest faults that break the property, found again")
	default:
		v.Skipped = append(v.Skipped, what+", whose breach is not stored and was not found again")
	}
	return nil
}
