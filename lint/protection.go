package lint

import (
	"context"
	"slices"
	"time"

	"ftnet/lint/protect"
	"ftnet/lint/prove"
	"ftnet/lint/reliability"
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
	j.keepProtected()
	return err
}

// adviseForRate sets ToProtect where the critical bits alone put the failure rate over its limit.
func (j *Job) adviseForRate(found *prove.Findings, census *reliability.Census) {
	const share = 0.8 // of the limit: the rest is for flips that meet, and for the bits that more rows find
	t := j.Terms
	if t.MaxFIT == nil || j.Unjudged != nil || (reliability.Memory{Census: *census, UpsetRate: t.UpsetRate}).LeastFIT() <= *t.MaxFIT {
		return
	}
	if verdict := found.Requirement.Verdict; verdict != "" && verdict != prove.Certified {
		return // the advice is for the count of flips first
	}
	j.ToProtect = census.Seen.Cover(j.Model.Network, t.Protection, int64(share**t.MaxFIT/1e9/t.UpsetRate))
	if j.ToProtect != nil {
		j.ToProtect.ChosenOn = census.SeenOn
	}
	j.keepProtected()
}

// keepProtected makes the advice a whole argument for --protect.
func (j *Job) keepProtected() {
	if j.ToProtect != nil && j.Terms.Protected != nil {
		j.ToProtect.What = slices.Concat(j.Terms.Protected.What, j.ToProtect.What)
	}
}
