package lint

import (
	"context"
	"slices"
	"time"

	"ftnet/lint/protect"
	"ftnet/lint/prove"
	"ftnet/models/fault"
)

// leastAdviceWork is about a fifth of a second on two cores. A small question gets a second,
// which is enough to try every flip and to prove every row.
func leastAdviceWork(q prove.Question) int64 {
	const smallMultiplyAdds = 5_000_000
	if q.Rows.Rows > 0 && q.Rows.Rows*q.Network.MultiplyAdds() <= smallMultiplyAdds {
		return 16_000
	}
	return 3000
}

// protectable reports whether package protect can judge flips as the question does: by a row's class, or by a budget.
func protectable(q prove.Question) bool { return q.Property == nil && q.Radius == 0 }

// leavingTimeForAdvice keeps back a tenth of the time limit where a verdict could call for protection.
func (j *Job) leavingTimeForAdvice(limits prove.Limits) prove.Limits {
	if q := j.Question(); limits.Time > 0 && q.Model == fault.WeightBitFlip && (q.Budget != nil || q.MinAccuracy != nil) && protectable(q) {
		limits.Time -= limits.Time / 10
	}
	return limits
}

// adviseProtection sets ToProtect after a verdict on flips that did not pass. It may do a quarter of
// the work of that verdict, or of --work-limit, within a quarter of the time limit.
func (j *Job) adviseProtection(ctx context.Context, found *prove.Findings, limits prove.Limits) (err error) {
	q, answer := j.Question(), found.Requirement
	if answer == nil || answer.Verdict == "" || answer.Verdict == prove.Certified || j.Unjudged != nil || !protectable(q) || ctx.Err() != nil {
		return nil
	}
	if q.MinAccuracy != nil && float64(answer.Rows.Right)/float64(q.Rows.Rows) < *q.MinAccuracy {
		return nil
	}
	own := prove.Limits{Time: limits.Time, Work: max(found.Work/4, leastAdviceWork(q))}
	if limits.Work > 0 {
		own.Work = limits.Work/4 + 1
	}
	if limits.Time != prove.NoTimeLimit {
		own.Time = max(min(limits.Time/4, time.Until(j.deadline)), 0)
	}
	j.ToProtect, err = protect.Advise(ctx, q, own)
	if j.ToProtect != nil && j.Terms.Protected != nil {
		j.ToProtect.What = slices.Concat(j.Terms.Protected.What, j.ToProtect.What)
	}
	return err
}
