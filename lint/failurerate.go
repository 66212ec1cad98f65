package lint

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
	"ftnet/lint/reliability"
	"ftnet/models"
	"ftnet/models/fault"
)

// asksOnlyRate reports whether --max-fit is set, and no count of flips or accuracy under them.
// What a record requires under other faults is then not asked.
func (j *Job) asksOnlyRate() bool {
	recorded := j.recorded()
	ofFlips := recorded.FaultModel == fault.WeightBitFlip.String() && (recorded.Faults != nil || recorded.MinCertifiedAccuracy != nil)
	return j.Terms.MaxFIT != nil && j.Settings.Faults == nil && j.Settings.MinCertifiedAccuracy == nil && !ofFlips
}

// settleUpsets takes the settings of the failure rate, where stored bits flip.
func (j *Job) settleUpsets(fault.Hypothesis) error {
	t, given := &j.Terms, &j.Settings
	if t.Model != fault.WeightBitFlip {
		for _, flag := range []string{"max-fit", "upset-rate", "scrub-interval"} {
			// A requirement is never dropped, unless the command line asks about other faults.
			if given.Drop(flag) && (!given.IsShared(flag) || flag == "max-fit" && (given.IsShared("fault-model") || given.IsShared("drift"))) {
				return fmt.Errorf("--%s is for weight-bit-flip faults, and the fault model is %s: ask about each in a run of its own", flag, t.Model)
			}
		}
		return nil
	}
	switch {
	case given.UpsetRate == 0 && (given.ScrubInterval > 0 || given.MaxFIT > 0):
		return errors.New("a failure rate needs --upset-rate R, the upsets of one bit in an hour")
	case given.UpsetRate > 0 && given.ScrubInterval == 0:
		return errors.New("a failure rate needs --scrub-interval, such as 1h: if memory is never scrubbed, give the length of the mission, such as 5y")
	}
	t.UpsetRate, t.ScrubHours = given.UpsetRate, given.ScrubInterval.Hours()
	if given.MaxFIT > 0 {
		t.MaxFIT = new(given.MaxFIT)
	}
	if j.asksOnlyRate() {
		t.MinCertifiedAccuracy = nil
	}
	return nil
}

// watchesClasses reports whether a change of a row's class is a failure.
func (j *Job) watchesClasses() bool {
	return j.Terms.UpsetRate > 0 && j.Terms.Task == models.Classification && j.Terms.Scope == configs.DataScope
}

// checkFailure makes sure that something says what a failure is.
func (j *Job) checkFailure() error {
	switch t := j.Terms; {
	case t.UpsetRate == 0 || t.Epsilon != nil || j.watchesClasses():
		return nil
	case t.Task == models.Classification && j.Data == nil:
		return errors.New("a failure rate needs to know what a failure is: add --data FILE for a change of class on its rows, or --epsilon E")
	case t.Task == models.Classification:
		return errors.New("a failure rate needs to know what a failure is: add --scope data for a change of class on the rows, or --epsilon E")
	}
	return errors.New("a failure rate needs to know what a failure is: add --epsilon E, the output error that you allow, or for a classifier --task classification and --data FILE")
}

// TakeCensus sorts the stored bits for the failure rate. It gives nil if none is asked for.
func (j *Job) TakeCensus(ctx context.Context, limits prove.Limits) (*reliability.Census, error) {
	if j.Terms.UpsetRate == 0 {
		return nil, nil
	}
	census, err := reliability.Take(ctx, reliability.Question{Question: j.Question(), Classifier: j.watchesClasses()}, limits)
	return &census, err
}

// censusFirst gives the census most of the time, or half beside another requirement, and leaves the rest in the limits.
func (j *Job) censusFirst(ctx context.Context, limits *prove.Limits) (*reliability.Census, error) {
	if j.Terms.UpsetRate == 0 || limits.Time == prove.NoTimeLimit {
		return j.TakeCensus(ctx, *limits)
	}
	own, rest := *limits, limits.Time
	own.Time /= 2
	if j.asksOnlyRate() || !j.Terms.HasThreshold() {
		own.Time, rest = limits.Time-limits.Time/10, limits.Time/5 // the rest only informs
	}
	census, err := j.TakeCensus(ctx, own)
	limits.Time = max(min(time.Until(j.deadline), rest), 0)
	return census, err
}

// addReliability turns a census into the failure rate, whose verdict joins the requirement's.
func (a *assembly) addReliability(census *reliability.Census) {
	a.CountVerdict = a.Verdict()
	if census == nil {
		return
	}
	t, rows := a.Terms, a.job.Question().Rows.Rows
	memory := reliability.Memory{Census: *census, UpsetRate: t.UpsetRate}
	r := &audit.Reliability{Census: *census, FITBound: audit.Bound(memory.FIT(t.ScrubHours)), FITWitnessed: memory.LeastFIT(), WrongAnswer: memory.WrongAnswer(t.ScrubHours, rows)}
	a.Reliability = r
	if t.MaxFIT != nil {
		r.LongestScrubHours = new(audit.Bound(memory.LongestInterval(*t.MaxFIT)))
	}
	if t.Budget != nil && slices.Min(t.Budget) < 0 { // it fails with no upset at all
		r.FITBound, r.WrongAnswer, r.LongestScrubHours = audit.Bound(math.Inf(1)), 1, nil
	}
	if t.MaxFIT == nil {
		return
	}
	r.Verdict = new(audit.VerdictOf(float64(r.FITBound) <= *t.MaxFIT && a.Unjudged == nil, r.FITWitnessed > *t.MaxFIT))
	worst := max(slices.Index(audit.BestToWorst, a.CountVerdict), slices.Index(audit.BestToWorst, *r.Verdict))
	a.Requirement.Verdict = new(audit.BestToWorst[worst])
}

func (a *assembly) rateClause() string {
	r, limit := a.Reliability, a.Terms.MaxFIT
	subject := "the failure rate"
	if a.Terms.Scope == configs.DataScope {
		subject += " on the " + figure.Count(a.Data.Rows, "row")
	} else if a.Terms.Box != nil {
		subject += " over the box"
	}
	switch {
	case !r.FITBound.Finite():
		return subject + " has no bound, since the network's own error is over ε"
	case limit == nil || a.NotJudged():
		return fmt.Sprintf("%s is at most %s FIT", subject, figure.Up(float64(r.FITBound)))
	case *r.Verdict == prove.Certified:
		proved, allowed := figure.Beside(float64(r.FITBound), *limit)
		return fmt.Sprintf("%s is at most %s FIT, which is within the limit of %s", subject, proved, allowed)
	case *r.Verdict == prove.Violated:
		seen, allowed := figure.Beside(r.FITWitnessed, *limit)
		return fmt.Sprintf("%s is at least %s FIT, which is over the limit of %s", subject, seen, allowed)
	}
	return fmt.Sprintf("%s is at most %s FIT (proved) and at least %s (witnessed), which neither meets nor breaks the limit of %s",
		subject, figure.Up(float64(r.FITBound)), figure.Down(r.FITWitnessed), figure.Near(*limit))
}

func (a *assembly) rateAssumptions() []string {
	if a.Reliability == nil {
		return nil
	}
	var harms []string
	if a.job.watchesClasses() {
		harms = append(harms, "change a row's top class from the fault-free one")
	}
	if a.Terms.Budget != nil {
		harms = append(harms, "move an output by more than its budget")
	}
	failure := "A failure is any time at which the flipped bits would " + strings.Join(harms, ", or ") + ", whether or not that input comes then. A FIT is one failure in 10⁹ hours."
	if a.Terms.Scope == configs.DataScope {
		failure += " The rate holds for these rows only: more rows find more critical bits."
	}
	return []string{
		"Each bit is upset independently, at a constant rate, and a scrub restores them all. One particle that flips several bits is not covered.", failure,
	}
}
