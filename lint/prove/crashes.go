package prove

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/rounding"
	"ftnet/lint/prove/internal/attack"
	"ftnet/lint/prove/internal/enumerate"
	"ftnet/lint/prove/internal/prepared"
	"ftnet/lint/prove/internal/relax"
	"ftnet/lint/prove/internal/space"
	"ftnet/models"
	"ftnet/models/fault"
)

// This file is what a worker does for neuron crashes at one input, where sets can be listed.

const noRow = -1

func (w *worker) enterRow(row int) {
	if w.enumeratorRow != row {
		w.healthy, w.enumeratorRow = w.enumerator.Enter(w.question.Rows.Row(row)), row
	}
}

// slack is how far the crashes left out of an enumeration may move an output, at the very worst.
// What they really add is far less, and the bound covers it.
func (w *worker) slack(a aim) float64 {
	if a.goal.Relative() {
		return tolerance * max(a.known, 0) / 8 * a.goal.FinestUnit()
	}
	return -a.goal.Harm(w.healthy, w.healthy)
}

// listed is the outcome of trying sets one by one.
type listed struct {
	faults fault.Set
	harm   float64
}

func (l *listed) note(net *prepared.Network, harm float64, pinned fault.Set, crashes enumerate.Crashes) {
	if harm > l.harm {
		l.harm, l.faults = harm, crashes.AppendTo(net, slices.Clone(pinned))
	}
}

// walk tries every set of a space at the input that was entered.
func (w *worker) walk(s space.Space, goal *prepared.Goal, slack float64) (worst listed, complete bool) {
	worst.harm = math.Inf(-1)
	pinned := s.PinnedFaults()
	complete = w.enumerator.Walk(enumerate.Run{Space: s, Node: w.net.Last(), Slack: slack,
		Visit: func(outputs, _ []float64, crashes enumerate.Crashes) {
			worst.note(w.net, goal.Harm(outputs, w.healthy), pinned, crashes)
		}})
	return worst, complete
}

// harmRadius is how far a listed harm can be from the true one, given the range and the radius of
// its logits. A harm is the difference of two values.
func (w *worker) harmRadius(goal *prepared.Goal, logits []models.Interval, radius []float64) float64 {
	if !goal.Relative() {
		return 2 * floats.Max(radius)
	}
	changes, off := make([]float64, len(radius)), make([]models.Interval, len(radius))
	for k, r := range radius {
		if math.IsInf(r, 1) {
			return r
		}
		off[k] = models.Interval{Lo: -r, Hi: r}
	}
	w.net.Target.HeadChange(changes, logits, off)
	return 2 * goal.Weigh(changes)
}

func covering(harm, radius float64) float64 {
	if math.IsInf(radius, 1) {
		return radius
	}
	return rounding.AddUp(harm, radius+rounding.Proof.Sum(1, math.Abs(harm)))
}

func (w *worker) enumerateNode(n *node, a aim) attack.Found {
	w.enterRow(n.row)
	slack := 0.0
	if n.next != useExactEnumeration {
		slack = w.slack(a)
	}
	if w.net.Target.Rounds() && (n.next >= useTracking || w.needsTracking(n.row, a)) {
		return w.enumerateWithRounding(n, a, slack)
	}
	worst, complete := w.walk(n.space, a.goal, slack)
	if complete {
		n.bound = min(n.bound, covering(worst.harm, w.harmRadius(a.goal, w.enumerator.Logits(), w.enumerator.Radius())))
		// A harm beyond enough becomes the witness, which closes the node.
		n.next = exhausted
		if open := n.bound > max(a.enough, worst.harm*(1+tolerance)); open && w.net.Target.Rounds() {
			n.next = useTracking
		} else if open && slack > 0 {
			n.next = useExactEnumeration
		}
	}
	return attack.Found{Input: w.question.Rows.Row(n.row), Faults: worst.faults, Harm: worst.harm}
}

// mostCloudPoints keeps the product with a cloud no dearer than the passes that lead to it.
const mostCloudPoints = 512

// gatherCloud lists the first group's sets exactly, up to the layer where the other groups begin.
// That spares the relaxation the layers in which those faults do most to it.
func (w *worker) gatherCloud(n *node, a aim, request *relax.Request) {
	if w.net.Model != fault.Crash || len(n.space.Groups) == 0 {
		return
	}
	first := 0
	for g, group := range n.space.Groups {
		if group.First() < n.space.Groups[first].First() {
			first = g
		}
	}
	group, later := n.space.Groups[first], space.Space{Groups: n.space.Without(first).Groups}
	layer := later.FirstNode(w.net.Last())
	if group.Count > 1 || group.Size() > mostCloudPoints || group.Last() >= layer || layer == w.net.Last() || layer < enumerate.Tail(w.net) {
		return
	}
	w.enterRow(n.row)
	points, complete := w.enumerator.Cloud(space.Space{Pinned: n.space.Pinned, Groups: []space.Group{group}}, layer, w.slack(a))
	if radius := w.enumerator.Radius(); complete && !math.IsInf(radius[0], 1) {
		later.Pinned = slices.DeleteFunc(slices.Clone(n.space.Pinned), func(p space.Pinned) bool { return p.Node <= layer })
		request.Space, request.Cloud = later, &relax.Cloud{Node: layer, Points: points, Radius: radius}
	}
}

// mostExactGreedy is the largest count for which each greedy step tries every crash.
const mostExactGreedy = 3

// exactGreedy adds to the worst single crash, each time the crash that does most harm.
func (w *worker) exactGreedy(row int, a aim) attack.Found {
	best, _ := w.worstOf(w.sweepOf(row), a)
	w.enterRow(row)
	for len(best.faults) > 0 && len(best.faults) < a.count.Total() && (a.goal.Relative() || best.harm < 0) {
		next, _ := w.walk(space.Adding(w.net, a.count, best.faults), a.goal, attackSlack*w.slack(a))
		if len(next.faults) <= len(best.faults) {
			break
		}
		best = next
	}
	return attack.Found{Input: w.question.Rows.Row(row), Faults: best.faults, Harm: best.harm}
}

// attackSlack leaves out far more crashes where no proof depends on them.
const attackSlack = 1000
