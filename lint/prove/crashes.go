package prove

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/attack"
	"ftnet/lint/prove/internal/core"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models/fault"
)

// This file is what a worker does at one input, where sets can be listed.

// nearlySilent keeps the crashes left out few, since the radius adds them all up.
const nearlySilent = 1e-4

// quiet leaves out the crashes that cannot move a logit further than slack, at the very worst.
// What they really add is far less, and the bound covers it.
func (w *worker) quiet(slack float64) core.Quiet {
	if slack <= 0 || w.net.Integer() {
		return nil
	}
	quiet := make(core.Quiet, len(w.reach()))
	for l, reach := range w.reach() {
		if reach > 0 {
			quiet[l] = min(slack/reach, nearlySilent)
		}
	}
	return quiet
}

// slack is how far the crashes left out at a row may move a logit without mattering to the aim.
func (w *worker) slack(row int, a aim) float64 {
	if a.goal.Relative() {
		return tolerance * max(a.known, 0) / 8 * a.goal.FinestUnit()
	}
	healthy := w.core.Healthy(row)
	return -a.goal.Harm(healthy, healthy)
}

func sweepSlack(healthy []float64) float64 { return 1e-2 * floats.Norm(healthy, math.Inf(1)) }

func (w *worker) foundAt(row int, worst core.Listed) attack.Found {
	return attack.Found{Input: w.question.Rows.Row(row), Faults: worst.Faults, Harm: worst.Harm}
}

// list bounds a case by its sets, and picks what could still close it.
func (w *worker) list(c *openCase, a aim) attack.Found {
	var quiet core.Quiet
	if c.next != useExactListing {
		quiet = w.quiet(w.slack(c.Row(), a))
	}
	// A harm beyond enough becomes the witness, which closes the case.
	closing := func(harm float64) float64 { return max(a.enough, harm*(1+tolerance)) }
	tracks := w.net.Target.Rounds() && !w.problem.Sifts()
	tracked := tracks && (c.next >= useTracking || w.needsTracking(c, a))
	rough := w.listsRoughly(c, a) && c.effort > leastRoughWork
	var worst core.Listed
	switch {
	case tracked:
		worst = w.core.Track(c.Case, quiet, closing)
	case w.problem.Sifts():
		worst = w.core.Sift(c.Case, core.Sifting{Quiet: quiet, Rough: rough, Closing: closing})
	default:
		worst = w.core.List(c.Case, quiet)
	}
	switch open := c.Bound() > closing(worst.Harm) && (a.goal.Relative() || worst.Harm < 0); {
	case !worst.Complete:
	case rough: // if the case is neither closed nor broken, float32 may be why
		c.next, c.precise, c.effort = useListing, true, c.effort*retryEffort
	case open && tracks && !tracked:
		c.next, c.effort = useTracking, c.effort*retryEffort
	case open && quiet != nil:
		c.next = useExactListing
	default:
		c.next = exhausted
	}
	return w.foundAt(c.Row(), worst)
}

const (
	leastRoughWork = 20 * workUnit // from which float32 saves more than its wider radius costs
	retryEffort    = 3             // a listing that follows a failed one is dearer, and less likely to succeed
)

// listsRoughly reports whether float32 suits a case. Only a class has the room for its rounding.
func (w *worker) listsRoughly(c *openCase, a aim) bool {
	return w.problem.Sifts() && w.problem.StripsFrom < w.net.Last() && !a.goal.Relative() && c.Space().Free() > 1 && !c.precise
}

// needsTracking guesses, from the row's single crashes, that one radius for all sets would be too wide.
func (w *worker) needsTracking(c *openCase, a aim) bool {
	worst, radius := w.problem.WorstSingle(c.Case)
	return !a.goal.Relative() && worst.Complete && worst.Harm+4*radius > 0
}

// mostReachedPoints keeps the product with a reachable set no dearer than the passes that lead to it.
const mostReachedPoints = 512

// groupToList is the group whose crashes a relaxation should list exactly, or nil.
func (w *worker) groupToList(sets space.Space) *int {
	if w.net.Model != fault.Crash || len(sets.Groups) < 2 {
		return nil
	}
	first := 0
	for g, group := range sets.Groups {
		if group.First() < sets.Groups[first].First() {
			first = g
		}
	}
	if group := sets.Groups[first]; group.Count > 1 || group.Size() > mostReachedPoints {
		return nil
	}
	return &first
}

// linesRecord counts the linear bounds that were tried in the hope of sparing a listing.
type linesRecord struct{ tried, closed int }

func (r *linesRecord) note(closed bool) {
	r.tried++
	if closed {
		r.closed++
	}
}

func (r *linesRecord) add(other linesRecord) {
	r.tried, r.closed = r.tried+other.tried, r.closed+other.closed
}

// failing estimates the chance that the next one fails. It starts at 0.
func (r linesRecord) failing() float64 { return float64(r.tried-r.closed) / float64(r.tried+2) }

// sweepOverLinear is how many linear bounds a sweep may cost. It is worth several, as it is shared.
const sweepOverLinear = 6

// attackOverPass is about how many evaluations of an integer network the intervals and an attack at a row cost.
const attackOverPass = 300

// worthSweeping reports whether the row has a sweep, or one would be cheap.
func (w *worker) worthSweeping(row int) bool {
	if w.problem.Swept(row) {
		return true
	}
	limit := sweepOverLinear * w.linearCost(w.singles)
	if w.net.Integer() {
		limit = float64(attackOverPass * w.net.MultiplyAdds * prepared.CostStreamed)
	}
	return w.sweepCost(row) <= limit
}

func (w *worker) sweepCost(row int) float64 {
	if w.net.Integer() {
		return w.integerSweepCost()
	}
	return w.listingCost(w.singles, w.quiet(sweepSlack(w.core.Healthy(row))), false)
}

// bySweep bounds a case of one fault by its row's sweep.
func (w *worker) bySweep(c *openCase, a aim) attack.Found {
	if breaking := w.sweep(c.Row(), !a.goal.Relative() && a.count.IsTotal()); !w.problem.Swept(c.Row()) {
		return breaking
	}
	switch {
	case w.net.Integer():
		c.next = exhausted
	case w.net.Target.Rounds() && w.problem.Sifts():
		c.next = useListing
	case w.net.Target.Rounds():
		c.next = useTracking
	default:
		c.next = useLinear
	}
	return w.foundAt(c.Row(), w.problem.BoundBySweep(c.Case))
}

// wholeSweeps is the most work for which all rows are swept to the end, for the sake of the table.
const wholeSweeps = 10_000 * workUnit

// sweep tries every single fault at a row, unless that has been done. If only the class is wanted, it
// may end at a fault that breaks that, and returns it. Only a row's first cases ask, so no two jobs do at once.
func (w *worker) sweep(row int, forClass bool) attack.Found {
	breaking := attack.Nothing()
	if w.problem.Swept(row) {
		return breaking
	}
	healthy := w.core.Healthy(row)
	goals, right := w.measured, false
	if w.question.Labels != nil {
		goals, right = append(slices.Clip(goals), w.classGoal(row)), w.question.Margin(healthy, row) > 0
	}
	hurried := forClass && w.net.Integer() && w.net.Model != fault.Crash && w.sweepCost(row)*float64(w.question.Rows.Rows) > wholeSweeps
	w.core.Sweep(row, goals, w.quiet(sweepSlack(healthy)), func(f fault.Fault, harms []float64) bool {
		harm := harms[len(harms)-1]
		w.tally.note(w.net, f, row, harms[0], right && harm >= 0)
		if hurried && harm >= 0 && breaking.Input == nil {
			breaking = attack.Found{Input: w.question.Rows.Row(row), Faults: fault.Set{f}, Harm: harm}
		}
		return breaking.Input == nil
	})
	return breaking
}

// mostExactGreedy is the largest count for which each greedy step tries every crash.
const mostExactGreedy = 3

// attackSlack leaves out far more crashes where no proof depends on them.
const attackSlack = 1000

// exactGreedy adds to the worst single crash, each time the crash that does most harm.
func (w *worker) exactGreedy(c *openCase, a aim) attack.Found {
	best, _ := w.problem.WorstSingle(c.Case)
	w.core.Healthy(c.Row())
	for len(best.Faults) > 0 && len(best.Faults) < a.count.Total() && (a.goal.Relative() || best.Harm < 0) {
		next := w.core.Try(space.Adding(w.net, a.count, best.Faults), a.goal, w.quiet(attackSlack*w.slack(c.Row(), a)))
		if len(next.Faults) <= len(best.Faults) {
			break
		}
		best = next
	}
	return w.foundAt(c.Row(), best)
}

// worstSingle tries every crash of a space at an input that is not a row.
func (w *worker) worstSingle(sets space.Space, goal *prepared.Goal, input []float64) attack.Found {
	worst := w.core.Try(sets, goal, w.quiet(sweepSlack(w.core.HealthyAt(input))))
	return attack.Found{Input: input, Faults: worst.Faults, Harm: worst.Harm}
}
