package prove

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"ftnet/internal/rounding"
	"ftnet/lint/prove/internal/attack"
	"ftnet/lint/prove/internal/prepared"
	"ftnet/lint/prove/internal/relax"
	"ftnet/lint/prove/internal/space"
	"ftnet/models"
	"ftnet/models/fault"
)

const (
	// A search ends once its bound is within tolerance of its witness, or is negligible.
	tolerance  = 0.002
	negligible = 1e-10
	probeEvery = 16 // nodes of a round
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

	ceiling float64 // a bound that is known from elsewhere, such as the theorem
	tree    tree
	nextRow int // rows from here on are not in the tree yet
	witness *Witness
	harm    float64 // the witness's
	// parts, if set, are searches that cover this one between them, and do its work.
	parts []*errorSearch

	hunts, lastLuckyHunt int
	huntWork             int64
}

func (s *prover) newErrorSearch(count fault.Count, goal *prepared.Goal) *errorSearch {
	e := &errorSearch{
		prover: s, count: count, space: space.Whole(s.net, count), goal: goal, judged: goal == s.budgeted && s.question.Budget != nil,
		tree: newTree(), ceiling: s.theoremHarm(count, goal), harm: math.Inf(-1),
	}
	if s.question.Rows.Rows == 0 {
		e.tree.push(&node{bound: e.ceiling, region: s.root, row: noRow, space: e.space})
	}
	for _, other := range s.errorSearches {
		e.offer(other.witness)
	}
	s.errorSearches, s.holders = append(s.errorSearches, e), append(s.holders, e)
	return e
}

func (e *errorSearch) proved() float64 {
	if e.parts != nil {
		return min(e.ceiling, e.loosestPart().proved())
	}
	if e.nextRow < e.question.Rows.Rows {
		return e.ceiling
	}
	return max(min(e.ceiling, e.tree.bound()), 0)
}

func (e *errorSearch) loosestPart() *errorSearch {
	return slices.MaxFunc(e.parts, func(a, b *errorSearch) int { return cmp.Compare(a.proved(), b.proved()) })
}

func (e *errorSearch) witnessed() float64 { return e.harm }

// provedFor bounds the change of output k.
func (e *errorSearch) provedFor(k int) float64 {
	if !e.goal.Counts(k) {
		return math.Inf(1)
	}
	return rounding.MulUp(e.proved(), e.goal.Unit(k))
}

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

// refinable reports whether the tree can still lower the bound by enough to matter.
func (e *errorSearch) refinable() bool {
	if e.nextRow < e.question.Rows.Rows {
		return true
	}
	return e.tree.open.Len() > 0 && e.tree.open.items[0].bound > max(e.enough(), e.tree.closed)
}

func (e *errorSearch) done() bool {
	if e.witness != nil && e.proved() <= e.enough() {
		return true
	}
	if e.parts != nil {
		return e.loosestPart().done()
	}
	return !e.refinable() && (e.huntWork > leastHuntWork || e.question.Rows.Rows > 0)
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
	if e.question.Rows.Rows > 0 && e.nextRow == 0 {
		e.boundExtent()
	}
	if e.question.Rows.Rows == 0 && (!e.refinable() || e.huntIsDue()) {
		e.hunt()
		return
	}
	nodes := e.take(e.batch())
	e.keepHealthy(nodes)
	finds, a := make([]attack.Found, len(nodes)), e.aim()
	e.record(len(nodes), e.spread(len(nodes), func(w *worker, i int) {
		a := a
		a.curious = i%probeEvery == 0
		if finds[i] = w.step(nodes[i], a); a.known < 0 && finds[i].Input == nil {
			finds[i] = w.probe(nodes[i]) // a search that ends at once still has a witness
		}
	}))
	best, row := attack.Nothing(), noRow
	for i, found := range finds {
		if best = best.Or(found); best.Harm == found.Harm {
			best, row = found, nodes[i].row
		}
	}
	e.replay(best, row)
	for _, n := range nodes {
		e.tree.put(e.net, n, e.enough())
	}
}

// boundExtent gives the rows one bound together, which stands until each has its own.
func (e *errorSearch) boundExtent() {
	n := &node{bound: e.ceiling, region: &region{box: e.extent}, space: e.space}
	e.spent += e.spread(1, func(w *worker, _ int) { w.tighten(n, e.aim(), relax.Method{}) })
	e.ceiling = max(n.bound, 0)
}

// take picks the nodes of a round: rows that are not begun, or else the worst open nodes.
func (e *errorSearch) take(most int) []*node {
	var nodes []*node
	for ; e.nextRow < e.question.Rows.Rows && len(nodes) < most; e.nextRow++ {
		nodes = append(nodes, &node{bound: e.ceiling, row: e.nextRow, space: e.space})
	}
	if len(nodes) > 0 {
		return nodes
	}
	for len(nodes) < most && e.tree.open.Len() > 0 && e.tree.open.items[0].bound > e.enough() {
		nodes = append(nodes, e.tree.pop())
	}
	return nodes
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
	if harm := e.goal.Weigh(w.Changes); harm > e.harm && e.count.Allows(w.Faults) {
		e.witness, e.harm = w, harm
	}
}
