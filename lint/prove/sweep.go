package prove

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/attack"
	"ftnet/lint/prove/internal/enumerate"
	"ftnet/lint/prove/internal/prepared"
	"ftnet/lint/prove/internal/space"
	"ftnet/models/fault"
)

// sweep is every single crash at one row. The table, the requirement and the attacks all need
// it, so it is done once.
type sweep struct {
	// Entry l is the worst crash in layer l, and entry 0 is for no fault.
	byError, byClass []single
	radius           float64
}

type single struct {
	neuron int
	harm   float64
}

// worst is the most harmful crash that the aim allows.
func (s *sweep) worst(a aim) listed {
	singles := s.byClass
	if a.goal.Relative() {
		singles = s.byError
	}
	worst := listed{harm: singles[0].harm}
	for l := 1; l < len(singles); l++ {
		if a.count.In(l) > 0 && singles[l].harm > worst.harm {
			worst = listed{fault.Set{{Layer: l, Neuron: singles[l].neuron}}, singles[l].harm}
		}
	}
	return worst
}

// sweepOverLinear is how many linear bounds a sweep may cost. It is worth several, as it is shared.
const sweepOverLinear = 6

func (w *worker) sweepIsCheap(row int) bool {
	if w.sweeps[row] != nil {
		return true
	}
	w.enterRow(row)
	return w.enumerator.Cost(w.singles, w.sweepSlack()) <= sweepOverLinear*w.linearCost(w.singles)
}

func (w *worker) sweepSlack() float64 { return 1e-2 * floats.Norm(w.healthy, math.Inf(1)) }

// sweepOf returns a row's sweep. Only a row's root asks for it, so no two jobs do at once.
func (w *worker) sweepOf(row int) *sweep {
	if known := w.sweeps[row]; known != nil {
		return known
	}
	w.enterRow(row)
	s := &sweep{byError: noSingles(w.net.Last()), radius: math.Inf(1)}
	class := prepared.LargestError
	if w.question.Labels != nil {
		class, s.byClass = prepared.Goal(w.question.Labels[row]), noSingles(w.net.Last())
	}
	right, at := class.Harm(w.healthy, w.healthy) < 0, make(fault.Set, 0, 1)
	visit := func(outputs []float64, crashes enumerate.Crashes) {
		var f fault.Fault
		if len(crashes) > 0 {
			f = crashes.AppendTo(at)[0]
		}
		deviation, unseating := prepared.LargestError.Harm(outputs, w.healthy), class.Harm(outputs, w.healthy)
		if deviation > s.byError[f.Layer].harm {
			s.byError[f.Layer] = single{f.Neuron, deviation}
		}
		if s.byClass != nil && unseating > s.byClass[f.Layer].harm {
			s.byClass[f.Layer] = single{f.Neuron, unseating}
		}
		w.tally.note(w.net, f, row, deviation, right && unseating >= 0)
	}
	if w.enumerator.Walk(enumerate.Run{Space: w.singles, Layer: w.net.Last(), Slack: w.sweepSlack(), Visit: visit}) {
		s.radius, w.sweeps[row] = w.harmRadius(), s
	}
	return s
}

func noSingles(n int) []single {
	singles := make([]single, n)
	for l := range singles {
		singles[l].harm = math.Inf(-1)
	}
	return singles
}

// settleBySweep bounds a root that allows one crash.
func (w *worker) settleBySweep(n *node, a aim) attack.Found {
	s := w.sweepOf(n.row)
	worst := s.worst(a)
	n.bound, n.next = min(n.bound, covering(worst.harm, s.radius)), useLinear
	return attack.Found{Input: w.question.Rows.Row(n.row), Faults: worst.faults, Harm: worst.harm}
}

// worstSingle tries every crash of a space at an input that is not a row.
func (w *worker) worstSingle(s space.Space, input []float64) attack.Found {
	w.healthy, w.enumeratorRow = w.enumerator.Enter(input), noRow
	worst, _ := w.walk(s, prepared.LargestError, w.sweepSlack())
	return attack.Found{Input: input, Faults: worst.faults, Harm: worst.harm}
}
