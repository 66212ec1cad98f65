package prove

import (
	"math"
	"slices"
	"sync"

	"ftnet/lint/prove/internal/core/prepared"
)

// goals is the ways in which a run measures the error.
type goals struct {
	largest *prepared.Goal // the largest change of any output
	// budgeted is the goal that the budget limits to threshold. With a budget for each output, it
	// measures each change as a share of that.
	budgeted  *prepared.Goal
	threshold float64
	// measured lists those two, the largest first, and a goal for each output that gets a search of its own.
	measured, eachOutput []*prepared.Goal
	// unseating has, under a radius, the goal for each class as an unsafe set of logits.
	unseating []func() *prepared.Goal
}

// MostOutputSearches is the most outputs that are bracketed one by one. With more, each gets the
// bound that those on all of them imply.
const MostOutputSearches = 32

func (s *prover) setGoals() {
	q, outputs := &s.question, s.net.Outputs()
	add := func(units []float64) *prepared.Goal {
		goal := &prepared.Goal{Class: prepared.NoClass, Head: s.net.Head, Units: units}
		s.measured = append(s.measured, goal)
		return goal
	}
	for class := 0; class < q.Network.Classes() && q.Radius > 0; class++ {
		s.unseating = append(s.unseating, sync.OnceValue(func() *prepared.Goal { return s.unseat(class) }))
	}
	s.largest = add(nil)
	s.budgeted = s.largest
	if q.Budget != nil {
		s.threshold = slices.Min(q.Budget)
	}
	if s.threshold > 0 && slices.Max(q.Budget) > s.threshold {
		s.budgeted, s.threshold = add(q.Budget), 1
	}
	if outputs > 1 && outputs <= MostOutputSearches && q.Count != nil && q.AboutError() {
		for k := range outputs {
			units := slices.Repeat([]float64{math.Inf(1)}, outputs)
			units[k] = 1
			s.eachOutput = append(s.eachOutput, add(units))
		}
	}
}

func (s *prover) classGoal(row int) *prepared.Goal {
	if s.question.Radius > 0 {
		return s.unseating[s.question.Labels[row]]()
	}
	return &prepared.Goal{Class: s.question.Labels[row], Rectified: s.question.Rectified}
}
