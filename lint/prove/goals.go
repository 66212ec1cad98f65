package prove

import (
	"math"
	"slices"

	"ftnet/internal/rounding"
	"ftnet/lint/bound"
	"ftnet/lint/prove/internal/prepared"
	"ftnet/models/fault"
)

// goals is the ways in which a run measures the error.
type goals struct {
	largest *prepared.Goal // the largest change of any output
	// budgeted is the goal that the budget limits to threshold. With a budget for each output, it
	// measures each change as a share of that.
	budgeted  *prepared.Goal
	threshold float64
	// measured lists those two, and a goal for each output that gets a search of its own.
	measured, eachOutput []*prepared.Goal

	// The theorem bounds output k's change by theoremShares[k]·T + deviation[k].
	theoremShares, deviation []float64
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
	s.theoremShares = slices.Repeat([]float64{1}, outputs)
	if len(s.measured) > 1 {
		s.theoremShares = bound.Shares(q.Network)
	}
	s.deviation = s.net.Target.Deviation(q.Behaviour, q.theoremBox(s.extent))
}

func (s *prover) classGoal(row int) *prepared.Goal {
	return &prepared.Goal{Class: s.question.Labels[row], Rectified: s.question.Rectified}
}

// theoremHarm is the theorem's bound on a goal's harm, with the target's rounding.
func (s *prover) theoremHarm(count fault.Count, goal *prepared.Goal) (harm float64) {
	t := s.shape.Bound(count)
	for k, share := range s.theoremShares {
		harm = max(harm, goal.WeighOne(k, rounding.AddUp(rounding.MulUp(t, share), s.deviation[k])))
	}
	return harm
}
