package prove

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/attack"
	"ftnet/lint/prove/internal/enumerate"
	"ftnet/lint/prove/internal/prepared"
	"ftnet/lint/prove/internal/space"
	"ftnet/models/fault"
)

// sweep is every single crash at one row. The table, the requirement and the attacks all need
// it, so it is done once. It has an entry for each measured goal and then, with labels, the class's.
type sweep []sweptGoal

type sweptGoal struct {
	singles []single // entry l is the worst crash in layer l, and entry 0 is for no fault
	radius  float64
}

type single struct {
	neuron int
	harm   float64
}

// worstOf gives the most harmful crash of a sweep that the aim allows, and the radius of its harm.
func (w *worker) worstOf(s sweep, a aim) (worst listed, radius float64) {
	swept := s[len(s)-1]
	if a.goal.Relative() {
		swept = s[slices.Index(w.measured, a.goal)]
	}
	worst.harm = swept.singles[0].harm
	for l := 1; l < len(swept.singles); l++ {
		if one := swept.singles[l]; a.count.In(l) > 0 && one.harm > worst.harm {
			worst = listed{fault.Set{w.net.Site(w.net.NodeOf(fault.Fault{Layer: l}), one.neuron)}, one.harm}
		}
	}
	return worst, swept.radius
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
func (w *worker) sweepOf(row int) sweep {
	if known := w.sweeps[row]; known != nil {
		return known
	}
	w.enterRow(row)
	goals, right := w.measured, false
	if w.question.Labels != nil {
		goals, right = append(slices.Clip(goals), w.classGoal(row)), w.question.Margin(w.healthy, row) > 0
	}
	s := make(sweep, len(goals))
	for g := range s {
		s[g] = sweptGoal{slices.Repeat([]single{{harm: math.Inf(-1)}}, w.net.Layers+1), math.Inf(1)}
	}
	at, changes := make(fault.Set, 0, 1), make([]float64, w.net.Outputs())
	visit := func(logits, _ []float64, crashes enumerate.Crashes) {
		var f fault.Fault
		if len(crashes) > 0 {
			f = crashes.AppendTo(w.net, at)[0]
		}
		changes = w.largest.Changes(changes, logits, w.healthy)
		var deviation, harm float64
		for g, goal := range goals {
			if goal.Relative() {
				harm = goal.Weigh(changes)
			} else {
				harm = goal.Harm(logits, w.healthy)
			}
			if goal == w.largest {
				deviation = harm
			}
			if harm > s[g].singles[f.Layer].harm {
				s[g].singles[f.Layer] = single{f.Neuron, harm}
			}
		}
		w.tally.note(w.net, f, row, deviation, right && harm >= 0)
	}
	if w.enumerator.Walk(enumerate.Run{Space: w.singles, Node: w.net.Last(), Slack: w.sweepSlack(), Visit: visit}) {
		radius := w.enumerator.Radius()
		for g, goal := range goals {
			s[g].radius = w.harmRadius(goal, w.enumerator.Logits(), radius)
		}
		w.sweeps[row] = s
	}
	return s
}

// settleBySweep bounds a root that allows one crash.
func (w *worker) settleBySweep(n *node, a aim) attack.Found {
	worst, radius := w.worstOf(w.sweepOf(n.row), a)
	n.bound, n.next = min(n.bound, covering(worst.harm, radius)), useLinear
	if w.net.Target.Rounds() {
		n.next = useTracking
	}
	return attack.Found{Input: w.question.Rows.Row(n.row), Faults: worst.faults, Harm: worst.harm}
}

// worstSingle tries every crash of a space at an input that is not a row.
func (w *worker) worstSingle(s space.Space, goal *prepared.Goal, input []float64) attack.Found {
	w.healthy, w.enumeratorRow = w.enumerator.Enter(input), noRow
	worst, _ := w.walk(s, goal, w.sweepSlack())
	return attack.Found{Input: input, Faults: worst.faults, Harm: worst.harm}
}
