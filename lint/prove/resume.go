package prove

import (
	"context"
	"sync/atomic"
	"time"
)

// State is an analysis at one moment. It is fit for JSON, and only this build can go on from it.
type State struct {
	Outcome Outcome `json:"outcome"`
	// Searches is what is still to do. An analysis that has ended has none.
	Searches []byte `json:"searches,omitempty"`
}

// Saving lets an analysis go on after a kill. The zero value saves nothing.
type Saving struct {
	// From, if set, is a state of the same question, limits, extras and shard. What it has spent counts against the limits.
	From *State
	// Offer is called whenever the state can be taken, which takes time.
	Offer func(take func() *State, moment Moment)
}

// Moment is when a state is offered.
type Moment int

// The moments.
const (
	BetweenRounds Moment = iota
	AtInterrupt
	AtEnd
)

// runSaving is [prover.run] for the analysis, from any saved state, and for its shard if it is one.
func (s *analysis) runSaving(ctx context.Context, limits Limits, saving Saving, enough func() bool) Effort {
	started := time.Now()
	resumed := saving.From != nil && s.resume(saving.From)
	switch {
	case resumed && saving.From.Searches == nil:
		o := saving.From.Outcome
		return Effort{Work: o.Work, Elapsed: o.Elapsed, Stopped: o.Stopped, Runs: runsOf(o.Work, o.ResumedAt)}
	case resumed:
		started = started.Add(-saving.From.Outcome.Elapsed)
	case s.part.Count > 0 && !s.divide(ctx):
		return Effort{Stopped: Interrupted}
	}
	if limits.Time > 0 && (resumed || s.part.Count > 0) {
		limits.Time = max(limits.Time-time.Since(started), 0)
	}
	// A step that is halted may give up its case for good. So a run that will go on later ends its round first.
	var goesOn atomic.Bool
	goesOn.Store(resumed || s.part.Count > 0)
	rounds, halt := context.WithCancel(context.WithoutCancel(ctx))
	defer halt()
	defer context.AfterFunc(ctx, func() {
		if !goesOn.Load() {
			halt()
		}
	})()
	underWay := func() *State {
		goesOn.Store(true)
		return &State{Outcome: *s.outcome(Effort{Work: s.work / workUnit, Elapsed: time.Since(started)}), Searches: s.store()}
	}
	effort := s.run(rounds, limits, s.shares, func() bool {
		halted := s.stop.Load() || s.work >= s.workLimit
		if ctx.Err() != nil {
			halt()
		} else if saving.Offer != nil && !halted {
			saving.Offer(underWay, BetweenRounds)
		}
		return enough()
	})
	effort.Elapsed, effort.Runs = time.Since(started), runsOf(effort.Work, s.resumedAt)
	if s.part.Count > 0 && effort.Stopped != Interrupted {
		s.shareBounds()
	}
	switch {
	case saving.Offer == nil:
	case effort.Stopped == Interrupted && goesOn.Load():
		saving.Offer(underWay, AtInterrupt)
	case effort.Stopped != Interrupted:
		saving.Offer(func() *State { return &State{Outcome: *s.outcome(effort)} }, AtEnd)
	}
	return effort
}

func runsOf(work int64, resumedAt []int64) []Run {
	if resumedAt == nil {
		return nil
	}
	return []Run{{work, resumedAt}}
}
