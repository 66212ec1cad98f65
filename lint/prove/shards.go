package prove

import (
	"context"
	"slices"

	"ftnet/internal/shard"
)

// AnalyseShard does one shard's part of [Analyse], for [Merge].
func AnalyseShard(ctx context.Context, q Question, limits Limits, part shard.Shard, saving Saving) (*Outcome, error) {
	if err := q.check(); err != nil {
		return nil, err
	}
	if from := saving.From; from != nil && from.Searches == nil {
		return &from.Outcome, nil
	}
	s := newShard(q, part, limits)
	return s.outcome(s.refine(ctx, limits, Extras{Saving: saving})), nil
}

// Merge joins the outcomes of all the shards of a question, in any order, into its findings.
// Shards bracket no curve, so one that is asked for gets a few seconds here, within the limits.
func Merge(ctx context.Context, q Question, limits Limits, extras Extras, outcomes []*Outcome) (*Findings, error) {
	if err := q.check(); err != nil {
		return nil, err
	}
	var shards []shard.Shard
	for _, o := range outcomes {
		shards = append(shards, o.Shard)
	}
	if err := shard.CheckAll(shards); err != nil {
		return nil, err
	}
	outcomes = slices.SortedFunc(slices.Values(outcomes), func(a, b *Outcome) int { return a.Shard.Index - b.Shard.Index })
	if err := newAnalysis(q, Extras{}).checkOutcomes(outcomes); err != nil {
		return nil, err
	}
	s, effort := newAnalysis(q, extras), Effort{Stopped: Finished, Shards: len(outcomes)}
	if extras.Curve {
		s.run(ctx, limits, s.shares, func() bool { return s.work > 3*afterVerdict })
	}
	effort.Work = s.work / workUnit
	for _, o := range outcomes {
		effort.Work, effort.Elapsed = effort.Work+o.Work, max(effort.Elapsed, o.Elapsed)
		effort.Runs = append(effort.Runs, Run{o.Work, o.ResumedAt})
		if o.Stopped != Finished {
			effort.Stopped = o.Stopped
		}
	}
	if err := s.join(outcomes); err != nil {
		return nil, err
	}
	return s.findings(effort), s.audit()
}
