package prove

import (
	"math"

	"ftnet/lint/prove/internal/attack"
	"ftnet/lint/prove/internal/branch"
	"ftnet/lint/prove/internal/core"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/fault"
)

// worker is one goroutine's tools.
type worker struct {
	*prover
	meter    *prepared.Meter
	core     *core.Prover
	attacker *attack.Attacker
	tally    tally
	lines    linesRecord // of the current row's turn
}

func newWorker(s *prover) *worker {
	meter := &prepared.Meter{Stop: &s.stop}
	return &worker{prover: s, meter: meter, core: s.problem.NewProver(meter), attacker: attack.New(s.net, meter)}
}

// aim is what a search wants of a step.
type aim struct {
	goal   *prepared.Goal
	count  fault.Count
	enough float64 // a bound that closes a case
	known  float64 // harm that is already witnessed
	// threshold, if positive, is the bound that would decide an error search's verdict.
	threshold float64
	// within is where attacks may move the input of a case that has a region but no row.
	within models.Box
	// curious asks for an attack on a case that stays open. It would double the work if all had one.
	curious bool
	// linesFail is the chance that a linear bound does not spare a case its listing.
	linesFail float64
}

// step takes a case through its next action, and returns any fault set that it came across.
func (w *worker) step(c *openCase, a aim) attack.Found {
	w.attacker.Aim(a.goal, a.count)
	if wide(c.Case) {
		return w.tunedStep(c, a)
	}
	if c.next <= useLinear && w.problem.HasVertices(c.Case) {
		if found, ok := w.atVertices(c, a); ok {
			return found
		}
	}
	listable := w.core.Listable(c.Case)
	switch c.next {
	case useIntervals:
		if listable && c.Space().Free() == 1 && w.worthSweeping(c.Row()) {
			return w.bySweep(c, a)
		}
		if listable && w.net.Integer() && c.Space().Free() == 1 { // only a witness could spare the sweep
			c.next = useLinear
			if a.goal.Relative() && w.question.Labels != nil && w.question.Budget == nil {
				return w.linearStep(c, a, true)
			}
			return w.probe(c)
		}
		if w.oneFloatFlip(c.Case, a) {
			w.linearStep(c, a, listable)
			if c.Bound() <= a.enough {
				return attack.Nothing()
			}
			return w.probe(c)
		}
		w.relax(c.Case, a, core.Method{Alone: w.linesFirst(c, a)})
		c.next = useAttack
	case useAttack:
		c.next = useLinear
		if w.linesFirst(c, a) {
			c.next = exhausted
		}
		if listable && !w.net.Integer() && c.Space().Free() <= mostExactGreedy && w.worthSweeping(c.Row()) {
			w.sweep(c.Row(), false)
			return w.exactGreedy(c, a)
		}
		return w.polish(c, a, w.probe(c))
	case useLinear:
		return w.linearStep(c, a, listable)
	default:
		return w.list(c, a)
	}
	return attack.Nothing()
}

// linesFirst reports whether a linear bound should come before an attack, as it costs less and leaves few rows to attack.
func (w *worker) linesFirst(c *openCase, a aim) bool {
	return c.Region() == nil && !a.goal.Relative() && w.net.Model == fault.WeightDrift
}

// oneFloatFlip reports whether a case is about a row's class under one flip in a float. That can take a neuron
// to either end of its range, which leaves intervals nothing to decide.
func (w *worker) oneFloatFlip(c *core.Case, a aim) bool {
	return c.Region() == nil && !a.goal.Relative() && w.net.Model == fault.WeightBitFlip && !w.net.Integer() && a.count.Total() == 1
}

// How the work of listing a case compares with that of a linear bound, for it to go first,
// and for it to be preferred to dividing the case.
const (
	listFirst      = 1.5
	listOverDivide = 12
)

func (w *worker) linearStep(c *openCase, a aim, listable bool) attack.Found {
	ratio := math.Inf(1)
	if listable && w.net.Integer() && c.Space().Free() == 1 { // rounding to codes leaves lines too loose to decide much
		if c.depth == 0 && (a.count.IsTotal() || a.goal.Relative() || w.problem.Swept(c.Row())) {
			return w.bySweep(c, a)
		}
		return w.list(c, a)
	}
	if listable {
		c.effort = w.effortOf(c, a)
		ratio = c.effort / w.linearCost(c.Space())
	}
	if ratio*(1-a.linesFail) <= listFirst && ratio <= listOverDivide {
		return w.list(c, a)
	}
	if c.depth%retryMethodsEvery == 0 {
		c.method = core.Method{Alone: true, Difference: true}
	}
	result := w.relax(c.Case, a, c.method)
	if ratio <= listOverDivide {
		w.lines.note(c.Bound() <= a.enough)
	}
	if c.Bound() <= a.enough || w.meter.Halted() {
		return attack.Nothing()
	}
	if c.effort > 0 && !a.goal.Relative() {
		// A bound that only just fails is likely to hold for the case's parts, with no listing.
		c.effort *= c.Bound() / (c.Bound() + 3*max(w.slack(c.Row(), a), 0) + negligible)
	}
	c.method = core.Method{
		Alone:      c.Region() == nil || a.goal.Unsafe != nil || !(result.Alone > outclassed*result.Difference),
		Difference: !(result.Difference > outclassed*result.Alone),
	}
	if ratio <= listOverDivide {
		c.next = useListing
		return attack.Nothing()
	}
	if found, listed := w.listCodes(c); listed {
		return found
	}
	c.next, c.split = divide, w.chooseSplit(c, a)
	if c.split.Cut == core.NoCut {
		c.next = exhausted
	} else if c.depth == 0 || !a.curious && (len(c.Space().Groups) > 0 || c.Region() != nil) {
		return attack.Nothing()
	}
	return w.polish(c, a, w.probe(c))
}

const (
	outclassed        = 2 // a method that is this many times looser is dropped for a case's parts…
	retryMethodsEvery = 4 // …until their depth is a multiple of this
	testFaultsEvery   = 4 // cuts of the inputs, since the scores are only rough
)

// chooseSplit decides between the inputs and the faults. Dividing the faults only pays where they
// would leave most of the gap open even at a single input.
func (w *worker) chooseSplit(c *openCase, a aim) core.Split {
	const mostOutputCuts = 5
	if split, ok := branch.Output(w.core, c.Case); ok && c.outputCuts < mostOutputCuts {
		return split
	}
	if split, ok := branch.FirstOfPair(c.Space()); ok && w.problem.SuitsVertices(c.Case) {
		return split
	}
	inputs, faults := branch.Best(w.core, w.meter, c.Case, a.goal)
	switch {
	case inputs.Cut == core.NoCut, math.IsInf(c.Bound(), 1) && !w.limited(): // narrower inputs do not tame an unlimited value
		return faults.Split
	case faults.Cut == core.NoCut, inputs.Score >= faults.Score && c.inputCuts%testFaultsEvery != testFaultsEvery-1:
		return inputs.Split
	case a.goal.Unsafe != nil && c.inputCuts >= w.question.Network.Inputs() && faults.Score > 4*inputs.Score:
		return faults.Split // the gap that mixed faults leave closes only slowly with the box
	}
	if w.faultsLeaveGap(c, a) {
		return faults.Split
	}
	return inputs.Split
}

func (w *worker) faultsLeaveGap(c *openCase, a aim) bool {
	return !(w.core.AtCentre(c.Case, a.enough)-a.enough < (c.Bound()-a.enough)/2)
}

// relax bounds a case by intervals, or by the method's passes.
func (w *worker) relax(c *core.Case, a aim, method core.Method) core.Result {
	r, sets := core.Relaxation{Method: method, Enough: a.enough}, c.Space()
	if method != (core.Method{}) {
		// A margin under crashes at a row can wait for the healthy lines until its sets are listed.
		r.HealthyLines = c.Region() != nil || a.goal.Relative() || w.net.Model != fault.Crash || len(sets.Groups) == 0
		if w.oneFloatFlip(c, a) && sets.FirstNode(w.net.Last()) <= w.net.Failing[0] { // a pass meets no healthy layer
			r.HealthyLines = false
		}
		if c.Region() == nil && !w.net.Integer() {
			r.Listed = w.groupToList(sets)
		}
	}
	if r.Listed != nil {
		r.Quiet = w.quiet(w.slack(c.Row(), a))
	}
	return w.core.Relax(c, r)
}

// probe attacks the middle of a case.
func (w *worker) probe(c *openCase) attack.Found {
	if c.Region() == nil {
		return w.attacker.Greedy(w.question.Rows.Row(c.Row()), w.pinnedFaults(c))
	}
	return w.attacker.Greedy(c.Region().Box().Centre(), w.pinnedFaults(c))
}

// pinnedFaults is the faults that are known to occur in a case, each with a value from the middle of its own.
func (w *worker) pinnedFaults(c *openCase) (start fault.Set) {
	for _, p := range c.Space().Pinned {
		if w.net.Model.Arbitrary() {
			p.Value = w.net.Nearest(p.Fault, p.Values.Clamp(attack.Tame(p.Values).Mid()))
		}
		start = append(start, p.Fault)
	}
	return start
}

// polish works on a find that beats the witness, or that is a row's first.
func (w *worker) polish(c *openCase, a aim, found attack.Found) attack.Found {
	switch {
	case c.Region() != nil && found.Harm > a.known:
		return w.refine(found, w.domain(c, a))
	case c.Region() == nil && c.depth == 0 && len(found.Faults) > 1 && found.Harm <= a.enough:
		return w.attacker.Swap(found)
	default:
		return found
	}
}

// limitAttack ends a job's search for witnesses after about a hundredth of a second, or after
// some evaluations of a large network, so that the other tasks get their turns.
func (w *worker) limitAttack() {
	work := max(150*workUnit, 30*prepared.CostStreamed*int64(w.net.MultiplyAdds))
	w.meter.Allowance = min(w.meter.Allowance, w.meter.Spent+work)
}

// domain is where attacks may move the input of a case that has a region.
func (w *worker) domain(c *openCase, a aim) models.Box {
	switch {
	case a.within != nil:
		return a.within
	case c.Row() != core.NoRow:
		return w.near(c.Row())
	default:
		return w.net.Box
	}
}

// refine improves a find over a box, by turns on its input and on its faults.
func (w *worker) refine(found attack.Found, box models.Box) attack.Found {
	const turns = 3
	w.limitAttack()
	for turn := 0; turn < turns && found.Input != nil; turn++ {
		found = w.attacker.Climb(found, box)
		swapped := w.attacker.Swap(found)
		if swapped.Harm <= found.Harm {
			break
		}
		found = swapped
	}
	return found
}

// limited reports whether every input and faulty value has a limit.
func (w *worker) limited() bool {
	return w.net.Box.Bounded() && (!w.net.Model.Arbitrary() || w.net.Capacity > 0 || w.net.Integer()) && (w.net.Model.Effect() != fault.Flip || w.net.Integer())
}
