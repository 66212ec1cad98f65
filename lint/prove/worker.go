package prove

import (
	"math"

	"ftnet/lint/prove/internal/attack"
	"ftnet/lint/prove/internal/enumerate"
	"ftnet/lint/prove/internal/prepared"
	"ftnet/lint/prove/internal/relax"
	"ftnet/lint/prove/internal/space"
	"ftnet/models"
	"ftnet/models/fault"
)

// worker is one goroutine's tools.
type worker struct {
	*prover
	meter      *prepared.Meter
	bounder    *relax.Bounder
	enumerator *enumerate.Enumerator
	attacker   *attack.Attacker
	tally      tally

	point models.Box // a row, as a box
	// The rows that the tools are on, within one job.
	bounderRow, enumeratorRow int
	bounderEffort             relax.Effort
	healthy                   []float64 // the outputs at enumeratorRow
}

func newWorker(s *prover) *worker {
	meter := &prepared.Meter{Stop: &s.stop}
	return &worker{
		prover: s, meter: meter, point: make(models.Box, s.net.Width(0)),
		bounder: relax.New(s.net, meter), enumerator: enumerate.New(s.net, meter), attacker: attack.New(s.net, meter),
	}
}

// aim is what a search wants of a step.
type aim struct {
	goal   *prepared.Goal
	count  fault.Count
	enough float64 // a bound that closes a node
	known  float64 // harm that is already witnessed
	// curious asks for an attack on a node that stays open. It would double the work if all had one.
	curious bool
}

// step takes a node through its next action, and returns any fault set that it came across.
func (w *worker) step(n *node, a aim) attack.Found {
	w.attacker.Aim(a.goal, a.count)
	enumerable := n.region == nil && w.net.Model == fault.Crash
	switch n.next {
	case useIntervals:
		if enumerable && n.space.Free() == 1 && w.sweepIsCheap(n.row) {
			return w.settleBySweep(n, a)
		}
		w.tighten(n, a, relax.Method{})
		n.next = useAttack
	case useAttack:
		n.next = useLinear
		if enumerable && n.space.Free() <= mostExactGreedy && w.sweepIsCheap(n.row) {
			return w.exactGreedy(n.row, a)
		}
		return w.polish(n, a, w.probe(n))
	case useLinear:
		return w.linearStep(n, a, enumerable)
	default:
		return w.enumerateNode(n, a)
	}
	return attack.Nothing()
}

// How the work of enumerating a node compares with that of a linear bound, for it to go first,
// and for it to be preferred to dividing the node.
const (
	enumerateFirst      = 1.5
	enumerateOverDivide = 12
)

func (w *worker) linearStep(n *node, a aim, enumerable bool) attack.Found {
	ratio := math.Inf(1)
	if enumerable {
		w.enterRow(n.row)
		n.effort = w.enumerator.Cost(n.space, w.slack(a))
		ratio = n.effort / w.linearCost(n.space)
	}
	if ratio <= enumerateFirst {
		return w.enumerateNode(n, a)
	}
	if n.depth%retryMethodsEvery == 0 {
		n.method = relax.Method{Alone: true, Difference: true}
	}
	result := w.tighten(n, a, n.method)
	if n.bound <= a.enough || w.meter.Halted() {
		return attack.Nothing()
	}
	if n.effort > 0 && !a.goal.Relative() {
		// A bound that only just fails is likely to hold for the node's parts, with no listing.
		n.effort *= n.bound / (n.bound + 3*max(w.slack(a), 0) + negligible)
	}
	n.method = relax.Method{
		Alone:      n.region == nil || !(result.Alone > outclassed*result.Difference),
		Difference: !(result.Difference > outclassed*result.Alone),
	}
	if ratio <= enumerateOverDivide {
		n.next = useEnumeration
		return attack.Nothing()
	}
	n.next, n.split = divide, w.chooseSplit(n, a)
	if n.split.Cut == relax.NoCut {
		n.next = exhausted
	} else if n.depth == 0 || !a.curious && (len(n.space.Groups) > 0 || n.region != nil) {
		return attack.Nothing()
	}
	return w.polish(n, a, w.probe(n))
}

const (
	outclassed        = 2 // a method that is this many times looser is dropped for a node's parts…
	retryMethodsEvery = 4 // …until their depth is a multiple of this
	testFaultsEvery   = 4 // cuts of the inputs, since the scores are only rough
)

// chooseSplit decides between the inputs and the faults. Dividing the faults only pays where they
// would leave most of the gap open even at a single input.
func (w *worker) chooseSplit(n *node, a aim) relax.Split {
	inputs, faults := w.bounder.Splits(n.space)
	switch {
	case inputs.Cut == relax.NoCut, math.IsInf(n.bound, 1) && !w.limited(): // narrower inputs do not tame an unlimited value
		return faults
	case faults.Cut == relax.NoCut, inputs.Score >= faults.Score && n.inputCuts%testFaultsEvery != testFaultsEvery-1:
		return inputs
	}
	w.enterPoint(n.region.box.Centre(), relax.Linear)
	centre := w.bounder.Bound(relax.Request{Space: n.space, Goal: a.goal, Method: relax.Method{Alone: true}, Enough: a.enough})
	if centre.Best-a.enough < (n.bound-a.enough)/2 {
		return inputs
	}
	return faults
}

// tighten bounds a node by relaxation.
func (w *worker) tighten(n *node, a aim, method relax.Method) relax.Result {
	request := relax.Request{Space: n.space, Goal: a.goal, Method: method, Enough: a.enough}
	linear, effort := method != relax.Method{}, relax.Intervals
	// At a row, lines for the healthy network only serve to pass its rounding backward. A margin
	// under crashes can wait for that until its sets are listed.
	if linear && (n.region != nil || a.goal.Relative() || w.net.Model != fault.Crash || len(n.space.Groups) == 0) {
		effort = relax.Linear
	}
	switch r := n.region; {
	case r == nil:
		if w.bounderRow != n.row || w.bounderEffort < effort {
			w.enterPoint(w.question.Rows.Row(n.row), effort)
			w.bounderRow, w.bounderEffort = n.row, effort
		}
		if linear {
			w.gatherCloud(n, a, &request)
		}
	case r.healthy != nil:
		w.bounder.Enter(r.box, r.healthy, relax.Recall)
	default:
		w.bounder.Enter(r.box, r.around, effort)
	}
	result := w.bounder.Bound(request)
	n.bound = min(n.bound, result.Best)
	return result
}

func (w *worker) enterPoint(input []float64, effort relax.Effort) {
	for j, x := range input {
		w.point[j] = models.Point(x)
	}
	w.bounder.Enter(w.point, nil, effort)
}

// linearCost estimates the work of a linear bound at a row.
func (w *worker) linearCost(s space.Space) float64 {
	const passedShare = 0.6 // of neurons; the others are saturated
	cost, below := 0.0, 0.0
	for l := s.FirstNode(w.net.Last()) + 1; l <= w.net.Last(); l++ {
		facts := w.net.At(l)
		cost += float64(facts.MultiplyAdds*6*prepared.CostStreamed+facts.Width*prepared.CostRelaxation) + 2*passedShare*float64(facts.Width)*below
		below += float64(facts.MultiplyAdds)
	}
	return cost + float64(w.net.MultiplyAdds*6*prepared.CostStreamed)
}

// probe attacks the middle of a node.
func (w *worker) probe(n *node) attack.Found {
	var start fault.Set
	for _, p := range n.space.Pinned {
		p.Value = p.Values.Clamp(attack.Tame(p.Values).Mid())
		start = append(start, p.Fault)
	}
	if n.region == nil {
		return w.attacker.Greedy(w.question.Rows.Row(n.row), start)
	}
	return w.attacker.Greedy(n.region.box.Centre(), start)
}

// polish works on a find that beats the witness, or that is a row's first.
func (w *worker) polish(n *node, a aim, found attack.Found) attack.Found {
	switch {
	case n.region != nil && found.Harm > a.known:
		return w.refine(found)
	case n.region == nil && n.depth == 0 && len(found.Faults) > 1 && found.Harm <= a.enough:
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

// refine improves a find over the box, by turns on its input and on its faults.
func (w *worker) refine(found attack.Found) attack.Found {
	const turns = 3
	w.limitAttack()
	for turn := 0; turn < turns && found.Input != nil; turn++ {
		found = w.attacker.Climb(found, w.root.box)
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
	return w.root.box.Bounded() && (!w.net.Model.Arbitrary() || w.net.Capacity > 0)
}
