package verify

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"ftnet/internal/figure"
	"ftnet/lint/prove"
	"ftnet/models/fault"
)

// claim is a stored figure, as a question that must come out certified.
type claim struct {
	what string
	prove.Question
	toleratedIn int // the layer, if the figure is its tolerated count
}

var errInterrupted = errors.New("interrupted before every claim was proved again")

// proveAgain repeats the report's own search, whose parts help one another, and then asks each
// claim that is still open by itself. If that fails, the search gets one longer run.
func (v *verifier) proveAgain(ctx context.Context) error {
	spent, work := v.work()
	limits := v.job.Limits()
	if limits.Time != prove.NoTimeLimit {
		limits.Work = spent + spent/4 + 1
	}
	search, first, analysed := v.analysis, min(limits.Work, work), limits.Work >= work
	if len(v.Stored.Effort.Runs) > 0 {
		search, first, analysed = v.repeat, work, false
	}
	open, err := search(ctx, v.claims, first)
	if err != nil {
		return err
	}
	for len(open) > 0 {
		verdict, err := v.decide(ctx, open[0], work)
		switch {
		case err != nil || v.Problems != nil:
			return err
		case verdict == prove.Certified:
			open = open[1:]
		case analysed:
			v.problem("%s could not be proved again with a --work-limit of %d", open[0].what, work)
			return nil
		default: // another release may have searched in another order
			analysed = true
			open, err = v.analysis(ctx, open, work)
			if err != nil {
				return err
			}
		}
	}
	v.Checked = append(v.Checked, figure.Count(len(v.claims), "claim")+" proved again")
	return nil
}

// work is what the report spent, and what each of its claims may take now.
func (v *verifier) work() (spent, allowed int64) {
	const leastWork, factor = 20_000, 4
	spent = min(max(v.Stored.Effort.Work, 0), math.MaxInt64/(2*factor))
	return spent, cmp.Or(v.options.Work, leastWork+factor*spent)
}

// analysis runs the report's search, and returns the claims that it leaves open.
func (v *verifier) analysis(ctx context.Context, claims []claim, work int64) ([]claim, error) {
	limits := prove.Limits{Time: prove.NoTimeLimit, Work: work, Progress: v.options.Progress}
	found, err := prove.Analyse(ctx, v.job.Question(), limits, prove.Extras{Curve: v.Stored.Curve != nil})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(claims), func(c claim) bool { return v.shows(found, c) }), nil
}

// repeat is analysis for a report that was merged from shards, or resumed.
func (v *verifier) repeat(ctx context.Context, claims []claim, work int64) ([]claim, error) {
	limits, effort := v.job.Limits(), prove.Effort{Shards: v.Stored.Effort.Shards, Runs: v.Stored.Effort.Runs}
	limits.Progress = v.options.Progress
	found, err := prove.Repeat(ctx, v.job.Question(), limits, prove.Extras{Curve: v.Stored.Curve != nil}, effort, work)
	if ctx.Err() != nil {
		return nil, errInterrupted
	} else if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(claims), func(c claim) bool { return v.shows(found, c) }), nil
}

// shows reports whether fresh findings prove a claim.
func (v *verifier) shows(found *prove.Findings, c claim) bool {
	if c.toleratedIn > 0 {
		tolerated := found.Layers[c.toleratedIn-1].Tolerated
		return tolerated != nil && *tolerated >= c.Count.Total()
	}
	if c.Property != nil && c.Count.IsTotal() && found.Tolerated != nil && *found.Tolerated >= c.Count.Total() {
		return true
	}
	within := func(answer prove.Answer) bool {
		for k, output := range answer.Outputs {
			if output.Proved > c.Budget.Of(k) {
				return false
			}
		}
		return answer.Outputs != nil || answer.Proved <= slices.Min(c.Budget)
	}
	proves := func(count fault.Count, answer prove.Answer) bool {
		return slices.Equal(count, c.Count) && (c.Budget == nil || within(answer)) &&
			(c.Property == nil || answer.Safety != nil && answer.Safety.Verdict == prove.Certified) &&
			(c.MinAccuracy == nil || answer.Rows != nil && float64(answer.Rows.Certified)/float64(len(c.Labels)) >= *c.MinAccuracy)
	}
	for i, layer := range found.Layers {
		if proves(fault.InLayer(len(found.Layers), i+1, 1), prove.Answer{Bracket: layer.OneFault}) {
			return true
		}
	}
	return found.Requirement != nil && proves(v.job.Terms.Count, *found.Requirement) ||
		slices.ContainsFunc(found.Curve, func(p prove.CurvePoint) bool { return proves(fault.Count{p.Faults}, p.Answer) })
}

func (v *verifier) decide(ctx context.Context, c claim, work int64) (prove.Verdict, error) {
	answer, _, err := prove.Decide(ctx, c.Question, prove.Limits{Time: prove.NoTimeLimit, Work: work, Progress: v.options.Progress})
	switch {
	case ctx.Err() != nil:
		return "", errInterrupted
	case err != nil:
		v.problem("%s cannot be asked: %v", c.what, err)
		return "", nil
	case answer.Verdict == prove.Violated:
		v.problem("%s is false: a witness breaks it", c.what)
	}
	return answer.Verdict, nil
}
