package harden

import (
	"context"
	"slices"
)

// After screening there are few proofs, so each gets this many times as long.
const screenedProofs = 4

// screens reports whether copies are first judged by replaying faults. Proofs of a convolutional
// or clipped classifier are too slow to spend on a network that one fault breaks.
func (s *search) screens() bool {
	return s.labels != nil && s.MinAccuracy != nil && (largestPlane(s.layers) > 1 || s.clipping != nil)
}

// growPastSingleFaults adds copies until the single faults that it tries leave enough rows right.
func (s *search) growPastSingleFaults(ctx context.Context) {
	var rows, labels []int
	for _, i := range s.rng.Perm(len(s.right))[:min(len(s.right), s.sampleSize())] {
		rows, labels = append(rows, s.right[i]), append(labels, s.Labels[s.right[i]])
	}
	judge := newPlanner(ctx, newSample(&s.Question, s.Rows.Pick(rows), labels), s.plannedAfter(0))
	tooFew := func() bool {
		if len(s.order) > 0 {
			last := s.order[len(s.order)-1]
			*judge.copies.of(last)++
			judge.loads[slices.Index(judge.neurons, last)] = judge.sample.loads(0, last, *judge.copies.of(last))
		}
		unbroken := 0
		for row := range rows {
			if !slices.ContainsFunc(judge.loads, func(loads []float32) bool { return loads[row] >= 1 }) {
				unbroken++
			}
		}
		return float64(unbroken*len(s.right))/float64(len(rows)*s.Rows.Rows) < *s.MinAccuracy
	}
	if tooFew() {
		s.replan(ctx)
		s.grow(ctx, tooFew)
	}
}
