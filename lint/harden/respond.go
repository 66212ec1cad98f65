package harden

import (
	"context"

	"ftnet/lint/prove"
)

// This file adds copies in answer to a proof that did not certify.

// distance says how far the proof is from the threshold.
func (s *search) distance(a prove.Answer) float64 {
	if s.Property != nil && s.Budget == nil {
		return 1 // its proof has no figure
	}
	if s.labels != nil || s.Budget == nil {
		return *s.MinAccuracy - float64(a.Rows.Certified)/float64(s.Rows.Rows)
	}
	return s.largestShare(func(k int) float64 { return a.Outputs[k].Proved })
}

// largestShare is the most that any output's change takes of its budget.
func (s *search) largestShare(change func(k int) float64) (share float64) {
	for k := range s.Network.Outputs() {
		share = max(share, change(k)/s.Budget.Of(k))
	}
	return share
}

// respond adds copies after a failed proof.
func (s *search) respond(ctx context.Context, a prove.Answer) {
	before := len(s.order)
	if s.labels != nil && s.Budget != nil && s.distance(a) <= 0 {
		s.labels, s.planner = nil, nil // the classes hold, and only the error is left
	}
	if s.labels != nil {
		if s.sampleAttacks(a.Rows) || s.planner == nil {
			s.replan(ctx)
		}
		s.grow(ctx, func() bool { return len(s.order) < before+max(before/2, 8) })
		return
	}
	actual, witness := min(s.distance(a), 2), s.worstWitness(a)
	if witness != nil {
		s.addToSample(witness.Input, nil)
		if a.Verdict == prove.Violated {
			actual = s.shareOf(witness)
		}
	}
	if s.chosenOn.Rows == 0 {
		return
	}
	s.replan(ctx)
	// The sample misses what faults do together, and what the proof cannot rule out. Scaling the
	// budget by how far it fell short this time makes up for both.
	stress, _ := s.planner.worstCase()
	target := stress / actual
	s.grow(ctx, func() bool {
		stress, _ := s.planner.worstCase()
		return stress > target || len(s.order) <= before+before/50
	})
}

func (s *search) shareOf(w *prove.Witness) float64 {
	return s.largestShare(func(k int) float64 { return w.Changes[k] })
}

// worstWitness is the one that takes most of a budget. A verdict may come with none.
func (s *search) worstWitness(a prove.Answer) (worst *prove.Witness) {
	for _, output := range a.Outputs {
		if w := output.Witness; w != nil && (worst == nil || s.shareOf(w) > s.shareOf(worst)) {
			worst = w
		}
	}
	return worst
}
