package prove

import (
	"cmp"
	"math"
	"slices"

	"ftnet/lint/prove/internal/attack"
	"ftnet/lint/prove/internal/enumerate"
	"ftnet/lint/prove/internal/relax"
	"ftnet/lint/prove/internal/space"
	"ftnet/models"
	"ftnet/models/fault"
)

// mostDoubtful is the most sets of one node that get a backward pass each.
const mostDoubtful = 2048

// doubtful is a set whose harm, with the radius that a tracked walk gives it, is still over the limit.
type doubtful struct {
	faults fault.Set
	bound  float64
}

// enumerateWithRounding is for a node that the target's rounding keeps open. Each set gets its own
// radius, by intervals. Those grow with depth, so the sets that are still too near the limit then
// get a backward pass, in which the noise on each sum counts only as much as it matters.
func (w *worker) enumerateWithRounding(n *node, a aim, slack float64) attack.Found {
	last, logits := w.net.Last(), make([]models.Interval, w.net.Outputs())
	own, both := make([]float64, len(logits)), make([]float64, len(logits))
	if a.goal.Relative() {
		w.enumerator.Walk(enumerate.Run{Node: last, Tracked: true, Visit: func(_, radius []float64, _ enumerate.Crashes) { copy(own, radius) }})
	}
	worst, settled, pinned := listed{harm: math.Inf(-1)}, math.Inf(-1), n.space.PinnedFaults()
	closing := func() float64 { return max(a.enough, worst.harm*(1+tolerance)) }
	var open []doubtful
	visit := func(outputs, radius []float64, crashes enumerate.Crashes) {
		harm := a.goal.Harm(outputs, w.healthy)
		worst.note(w.net, harm, pinned, crashes)
		for k, output := range outputs {
			logits[k], both[k] = models.Point(output).Hull(models.Point(w.healthy[k])), max(radius[k], own[k])
		}
		// A set with room for more faults also stands for those that add a crash that was left out.
		alone := slack <= 0 || len(crashes) == n.space.Free()
		bound := covering(harm, w.harmRadius(a.goal, logits, both))
		if math.IsNaN(bound) {
			bound = math.Inf(1)
		}
		if bound > closing() && alone && len(open) < mostDoubtful {
			open = append(open, doubtful{crashes.AppendTo(w.net, slices.Clone(pinned)), bound})
		} else {
			settled = max(settled, bound)
		}
	}
	complete := w.enumerator.Walk(enumerate.Run{Space: n.space, Node: last, Slack: slack, Tracked: true, Visit: visit})
	found := attack.Found{Input: w.question.Rows.Row(n.row), Faults: worst.faults, Harm: worst.harm}
	if !complete {
		return found
	}
	n.next = exhausted
	if broken := !a.goal.Relative() && worst.harm >= 0; broken {
		return found
	}
	if !models.Finite(w.enumerator.Radius()[0]) { // then no set's own radius holds
		for i := range open {
			open[i].bound = math.Inf(1)
		}
		if settled > math.Inf(-1) {
			open, settled = nil, math.Inf(1)
		}
	}
	slices.SortStableFunc(open, func(x, y doubtful) int { return cmp.Compare(y.bound, x.bound) })
	for _, set := range open {
		one := &node{bound: set.bound, row: n.row, space: space.Only(w.net, set.faults)}
		if one.bound > max(closing(), settled) && !w.meter.Halted() {
			w.tighten(one, aim{goal: a.goal, enough: closing()}, relax.Method{Alone: true})
		}
		settled = max(settled, one.bound)
	}
	n.bound = min(n.bound, settled)
	if slack > 0 && n.bound > closing() {
		n.next = useExactEnumeration
	}
	return found
}

// needsTracking guesses, from the row's single crashes, that one radius for all sets would be too wide.
func (w *worker) needsTracking(row int, a aim) bool {
	if a.goal.Relative() || w.sweeps[row] == nil {
		return false
	}
	worst, radius := w.worstOf(w.sweeps[row], a)
	return worst.harm+4*radius > 0
}
