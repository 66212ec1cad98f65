package prove

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"ftnet/lint/prove/internal/attack"
	"ftnet/lint/prove/internal/prepared"
	"ftnet/lint/prove/internal/relax"
	"ftnet/lint/prove/internal/space"
	"ftnet/models/fault"
)

const (
	// A search ends once its bound is within tolerance of its witness, or is negligible.
	tolerance  = 0.002
	negligible = 1e-10
	// mostOpenNodes keeps a search's memory under a few hundred megabytes.
	mostOpenNodes = 500_000
	probeEvery    = 16 // nodes of a round
)

// errorSearch brackets the largest error over the box or the rows, for one count.
type errorSearch struct {
	*prover
	pacer
	count  fault.Count
	space  space.Space
	budget *float64 // if set, the search goes on until that is decided, however close it is

	ceiling float64 // a bound that is known from elsewhere, such as the theorem
	tree    tree
	nextRow int // rows from here on are not in the tree yet
	witness *Witness

	// parts, if set, are searches that cover this one between them, and do its work.
	parts []*errorSearch

	hunts, lastLuckyHunt int
	huntWork             int64
}

func (s *prover) newErrorSearch(count fault.Count, budget *float64) *errorSearch {
	e := &errorSearch{prover: s, count: count, space: space.Whole(s.net, count), budget: budget, tree: newTree(), ceiling: math.Inf(1)}
	if !s.net.Single {
		e.ceiling = s.shape.Bound(count)
	}
	if s.question.Rows.Rows == 0 {
		e.tree.open.push(&node{bound: e.ceiling, region: s.root, row: noRow, space: e.space})
	}
	for _, other := range s.errorSearches {
		e.offer(other.witness)
	}
	s.errorSearches = append(s.errorSearches, e)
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

func (e *errorSearch) witnessed() float64 {
	if e.witness == nil {
		return math.Inf(-1)
	}
	return e.witness.Error
}

// bracket never shows a bound under its own witness, which the replay's rounding could cause.
func (e *errorSearch) bracket() Bracket {
	return Bracket{Proved: max(e.proved(), e.witnessed()), Witness: e.witness}
}

func (e *errorSearch) against(budget float64) Verdict {
	switch {
	case e.witnessed() > budget || budget < 0:
		return Violated
	case e.proved() <= budget:
		return Certified
	default:
		return Unknown
	}
}

func (e *errorSearch) verdict() Verdict { return e.against(*e.budget) }

func (e *errorSearch) enough() float64 {
	enough := max(e.witnessed()*(1+tolerance), negligible)
	if e.budget != nil && e.witnessed() <= *e.budget {
		return min(enough, *e.budget)
	}
	return enough
}

// refinable reports whether the tree can still lower the bound by enough to matter.
func (e *errorSearch) refinable() bool {
	if e.nextRow < e.question.Rows.Rows {
		return true
	}
	open := e.tree.open.Len()
	return open > 0 && open < mostOpenNodes && e.tree.open.items[0].bound > max(e.enough(), e.tree.closed)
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
	return aim{goal: prepared.LargestError, count: e.count, enough: e.enough(), known: e.witnessed()}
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
		nodes = append(nodes, e.tree.open.pop())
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

func (s *prover) witnessOf(found attack.Found, row int) *Witness {
	faults := found.Faults.Sorted()
	s.work += int64(2 * s.net.MultiplyAdds() * prepared.CostScalar)
	changes := faults.Changes(s.net.Network, found.Input)
	return &Witness{Input: slices.Clone(found.Input), Row: row, Faults: faults, Error: slices.Max(changes), Changes: changes}
}

func (e *errorSearch) offer(w *Witness) {
	if w != nil && w.Error > e.witnessed() && w.Error <= math.MaxFloat64 && e.count.Allows(w.Faults) {
		e.witness = w
	}
}
