package prove

import (
	"context"
	"math"

	"ftnet/internal/shard"
)

// Run is what it takes to repeat one shard, or a whole analysis that was resumed.
type Run struct {
	Work int64 `json:"work"` // in the units of [Limits.Work]
	// ResumedAt has the work, in multiply-adds, of each state that it went on from.
	ResumedAt []int64 `json:"resumed_at,omitempty"`
}

// mostResumes keeps a repeat's cost in proportion to its work. Later ones are not recorded.
const mostResumes = 1000

// Repeat is [Analyse] as it went under these limits, with the shards and the kills that its effort lists. Where a
// bound stops falling depends on the way there, so a plain analysis may not reach the same. No run gets more work than most.
func Repeat(ctx context.Context, q Question, limits Limits, extras Extras, effort Effort, most int64) (*Findings, error) {
	if err := q.check(); err != nil {
		return nil, err
	}
	var outcomes []*Outcome
	for i, run := range effort.Runs {
		own := Limits{Time: NoTimeLimit, Work: limits.Work, Progress: limits.Progress}
		if limits.Time != NoTimeLimit {
			own.Work = min(max(run.Work, 0), math.MaxInt64/8)*5/4 + 1
		}
		own.Work = min(own.Work, most)
		if effort.Shards == 0 {
			s, spent := run.repeat(ctx, own, extras, func() *analysis { return newAnalysis(q, extras) })
			return s.findings(spent), s.audit()
		}
		s, spent := run.repeat(ctx, own, Extras{}, func() *analysis {
			return newShard(q, shard.Shard{Index: i + 1, Count: len(effort.Runs)}, limits)
		})
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		outcomes = append(outcomes, s.outcome(spent))
	}
	return Merge(ctx, q, Limits{Time: NoTimeLimit, Work: limits.Work}, extras, outcomes)
}

func (r Run) repeat(ctx context.Context, limits Limits, extras Extras, fresh func() *analysis) (*analysis, Effort) {
	var state *State
	for resumes := 0; ; resumes++ {
		s, at := fresh(), int64(math.MaxInt64)
		if resumes < min(len(r.ResumedAt), mostResumes) {
			at = r.ResumedAt[resumes]
		}
		untilKill, kill := context.WithCancel(ctx)
		extras.Saving = Saving{From: state, Offer: func(take func() *State, moment Moment) {
			if moment == BetweenRounds && s.work >= at {
				state = take()
				kill()
			}
		}}
		effort := s.refine(untilKill, limits, extras)
		kill()
		if effort.Stopped != Interrupted || ctx.Err() != nil {
			return s, effort
		}
	}
}
