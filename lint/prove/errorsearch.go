package prove

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"ftnet/lint/prove/internal/attack"
	"ftnet/lint/prove/internal/core"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
	"ftnet/models/fault"
)

const (
	// A search ends once its bound is within tolerance of its witness, or is negligible.
	tolerance  = 0.002
	negligible = 1e-10
	probeEvery = 16 // cases of a round
	// A search that only informs ends when its bracket has stood still for all but this share of its
	// work, and for at least this much.
	stillShare = 8
	stillWork  = 4000 * workUnit
)

// errorSearch brackets the largest harm to a goal over the box or the rows, for one count.
type errorSearch struct {
	*prover
	pacer
	count fault.Count
	space space.Space
	goal  *prepared.Goal
	// judged says that the question's budget applies, so the search goes on until that is decided.
	judged bool

	cover    *core.Cover
	frontier frontier
	nextRow  int // rows from here on are not begun
	witness  *Witness
	harm     float64 // the witness's
	// parts, if set, are searches that cover this one between them, and do its work.
	parts []*errorSearch

	attackRounds, lastLuckyAttack int
	attackWork                    int64

	shown   models.Interval // the bracket, when it last moved by enough to show
	shownAt int64           // the work spent by then
}

func (s *prover) newErrorSearch(count fault.Count, goal *prepared.Goal) *errorSearch {
	e := &errorSearch{
		prover: s, count: count, space: space.Whole(s.net, count), goal: goal, judged: goal == s.budgeted && s.question.Budget != nil,
		cover: s.problem.NewCover(goal, count), frontier: newFrontier(), harm: math.Inf(-1),
	}
	if s.question.Rows.Rows == 0 {
		e.frontier.push(&openCase{Case: e.cover.Box()})
	}
	for _, other := range s.errorSearches {
		e.offer(other.witness)
	}
	s.errorSearches, s.holders = append(s.errorSearches, e), append(s.holders, e)
	return e
}

func (e *errorSearch) proved() float64 { return max(e.cover.Bound(), 0) }

func (e *errorSearch) loosestPart() *errorSearch {
	return slices.MaxFunc(e.parts, func(a, b *errorSearch) int { return cmp.Compare(a.proved(), b.proved()) })
}

func (e *errorSearch) witnessed() float64 { return e.harm }

// bracket is for a search whose goal is the largest change. A replay's rounding can take the
// witness just past the bound, which is then shown level with it; [prover.audit] fails any more.
func (e *errorSearch) bracket() Bracket {
	return Bracket{Proved: max(e.proved(), e.witnessed()), Witness: e.witness}
}

func (e *errorSearch) verdict() Verdict {
	switch {
	case e.threshold < 0 || e.witness != nil && e.witness.Breaks(e.question.Budget):
		return Violated
	case e.proved() <= e.threshold:
		return Certified
	default:
		return Unknown
	}
}

func (e *errorSearch) enough() float64 {
	enough := max(e.witnessed()*(1+tolerance), negligible)
	if e.judged && e.witnessed() <= e.threshold {
		return min(enough, e.threshold)
	}
	return enough
}

// refinable reports whether the open cases can still lower the bound by enough to matter.
func (e *errorSearch) refinable() bool {
	if e.nextRow < e.question.Rows.Rows {
		return true
	}
	return e.frontier.worst() > max(e.enough(), e.frontier.closed)
}

func (e *errorSearch) done() bool {
	if e.witness != nil && e.proved() <= e.enough() {
		return true
	}
	if e.parts != nil {
		return e.loosestPart().done()
	}
	return e.still() || !e.refinable() && (e.attackWork > leastAttackWork || e.question.Rows.Rows > 0)
}

func (e *errorSearch) deciding() bool { return e.judged && e.verdict() == Unknown }

// still reports whether more work is unlikely to change what is printed.
func (e *errorSearch) still() bool {
	return !e.deciding() && e.question.Rows.Rows == 0 && e.spent > stillShare*e.shownAt+stillWork
}

func (e *errorSearch) noteProgress() {
	if worst := e.frontier.worst(); e.shownAt == 0 || worst*(1+tolerance) < e.shown.Hi || e.witnessed() > e.shown.Lo*(1+tolerance) {
		e.shown, e.shownAt = models.Interval{Lo: e.witnessed(), Hi: worst}, e.spent
	}
}

func (e *errorSearch) status() string {
	return fmt.Sprintf("faults %s: %.3g ≤ error ≤ %.3g", e.count, max(e.witnessed(), 0), e.proved())
}

func (e *errorSearch) aim() aim {
	return aim{goal: e.goal, count: e.count, enough: e.enough(), known: e.witnessed()}
}

func (e *errorSearch) advance() {
	if e.parts != nil {
		e.loosestPart().advance()
		return
	}
	defer e.noteProgress()
	if e.question.Rows.Rows > 0 && e.nextRow == 0 {
		e.boundExtent()
	}
	if e.question.Rows.Rows == 0 && (!e.refinable() || e.attackIsDue()) {
		e.attackBox()
		return
	}
	cases := e.take(e.batch())
	e.keepHealthy(cases)
	finds, a := make([]attack.Found, len(cases)), e.aim()
	if e.deciding() {
		a.threshold = e.threshold
	}
	e.record(len(cases), e.spread(len(cases), func(w *worker, i int) {
		a := a
		a.curious = i%probeEvery == 0
		finds[i] = w.step(cases[i], a)
		if a.known < 0 && finds[i].Input == nil {
			finds[i] = w.probe(cases[i]) // a search that ends at once still has a witness
		}
	}))
	best, row := attack.Nothing(), core.NoRow
	for i, found := range finds {
		if best.Or(found).Harm == found.Harm {
			best, row = found, cases[i].Row()
		}
	}
	e.replay(best, row)
	for _, n := range cases {
		e.frontier.put(e.net, n, e.enough())
	}
}

// boundExtent gives the rows one bound together, which stands until each has its own.
func (e *errorSearch) boundExtent() {
	all := e.cover.Box()
	e.spent += e.spread(1, func(w *worker, _ int) { w.relax(all, e.aim(), core.Method{}) })
	all.Commit()
}

// take picks the cases of a round: rows that are not begun, or else the worst open cases.
func (e *errorSearch) take(most int) []*openCase {
	var cases []*openCase
	for ; e.nextRow < e.question.Rows.Rows && len(cases) < most; e.nextRow++ {
		if !e.cover.Holds(e.nextRow) {
			continue
		}
		cases = append(cases, &openCase{Case: e.cover.Row(e.nextRow)})
		if (e.net.Integer() || e.foresees()) && !e.problem.Swept(e.nextRow) { // earlier rows that were swept say nothing of its cost
			most = min(most, len(cases)+max(int(roundWork/e.anySweepCost()), fewestPerRound))
		}
	}
	if len(cases) > 0 {
		return cases
	}
	for len(cases) < most && e.frontier.worst() > e.enough() {
		cases = append(cases, e.frontier.pop())
	}
	return cases
}

// replay makes a find the witness of every search that allows it, if the plain evaluation agrees.
func (e *errorSearch) replay(found attack.Found, row int) {
	if found.Input == nil || !(found.Harm > e.witnessed()) {
		return
	}
	w := e.witnessOf(found, row)
	for _, other := range e.errorSearches {
		other.offer(w)
	}
}

func (e *errorSearch) offer(w *Witness) {
	if w == nil || !models.Finite(w.Error) {
		return
	}
	if harm := e.goal.Weigh(w.Changes); harm > e.harm && e.net.Allows(e.count, w.Faults) {
		e.witness, e.harm = w, harm
	}
}
