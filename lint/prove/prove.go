// Package prove brackets what faults can do to a network: a proved bound from above, and a
// witness that can be replayed from below. docs/bounds.md derives the bounds.
//
// Each step runs only where the one before leaves the question open: the theorem, intervals,
// linear relaxation, then branch and bound or plain enumeration. Whenever and however a run
// stops, what it returns is sound. Work is done in rounds whose content does not depend on the
// number of cores, so a limit on work alone gives one answer everywhere.
package prove

import (
	"context"
	"errors"
)

// Decide answers one question, and stops as soon as its verdict is known. Without a threshold
// it refines until the bracket closes or a limit is reached.
func Decide(ctx context.Context, q Question, limits Limits) (Answer, Effort, error) {
	if q.Count == nil {
		return Answer{}, Effort{}, errors.New("the question has no fault count")
	}
	if err := q.check(); err != nil {
		return Answer{}, Effort{}, err
	}
	s := newProver(q)
	in := s.newQuery(q.Count, true)
	effort := s.run(ctx, limits, in.putPropertyFirst(in.shares()), func() bool {
		if q.Budget == nil && q.Property == nil && in.classes != nil && in.classes.done() {
			return true // only the classes were asked about
		}
		return in.verdict() != "" && in.open() == nil
	})
	return in.answer(), effort, s.audit()
}

// Extras asks [Analyse] for more than the table needs.
type Extras struct {
	Curve  bool // bracket a range of total counts
	Saving Saving
}

// afterVerdict is the work, about a second, that the table gets once the requirement is decided.
const afterVerdict = 25_000 * workUnit

// afterProperty takes its place where a property was asked of the healthy network. It starts again
// whenever one more count is decided.
const afterProperty = 1500 * workUnit

// Analyse answers the question, if it has a count, and describes each layer.
func Analyse(ctx context.Context, q Question, limits Limits, extras Extras) (*Findings, error) {
	if err := q.check(); err != nil {
		return nil, err
	}
	s := newAnalysis(q, extras)
	return s.findings(s.refine(ctx, limits, extras)), s.audit()
}

// refine works until a limit is reached, or until a while after the verdict.
func (s *analysis) refine(ctx context.Context, limits Limits, extras Extras) Effort {
	q := &s.question
	grace, decidedAt := int64(afterVerdict), int64(-1)
	if extras.Curve {
		grace *= 3
	}
	return s.runSaving(ctx, limits, extras.Saving, func() bool {
		if decidedAt < 0 && s.settled() {
			decidedAt = s.work
			// Such tables seldom close, so more work buys little, unless it must explain an unknown.
			if !q.Model.Paper() && s.requirement.verdict() != Unknown {
				grace /= 8
			}
		}
		if decidedAt >= 0 && q.Property != nil && q.Count.Total() == 0 && !extras.Curve {
			return s.work > min(max(decidedAt, s.mostFaultsSearch.learntAt)+afterProperty, decidedAt+grace)
		}
		return decidedAt >= 0 && s.work > decidedAt+max(grace, decidedAt/4)
	})
}
