package prove

import (
	"fmt"
	"math"
	"slices"

	"ftnet/lint/prove/internal/core"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models/fault"
)

// classSearch decides, row by row, whether a classifier keeps its class under one count.
type classSearch struct {
	*prover
	count fault.Count

	rows      RowVerdicts
	nextRow   int // rows from here on are not begun
	undecided queue[*rowSearch]
	bytes     int // that their searches hold

	// The rounds that begin rows, and those that go on with them, are paced apart.
	beginning, finishing pacer
	decidedAtOnce        int // rows, in their first turn
	lines                linesRecord
	lastDecision         int64 // the run's work when a row was last decided

	hand core.Hand // in a shard
	// cutRows were dealt in parts, so that a shard's verdict on them is not the whole's.
	cutRows int
	wasCut  bool // by [classSearch.cutByEffort]
}

// rowSearch is the branch and bound of one row.
type rowSearch struct {
	frontier
	cover   *core.Cover
	row     int
	spent   int64
	turns   int
	lines   linesRecord // of its last turn
	outlook float64     // rows with less go first
	verdict Verdict
	attack  fault.Set
	input   []float64 // of the attack, under a radius
}

// strictlyAhead closes a case: a tie does not keep the class.
const strictlyAhead = -math.SmallestNonzeroFloat64

func (s *prover) newClassSearch(count fault.Count) *classSearch {
	rows := s.question.Rows.Rows
	c := &classSearch{
		prover: s, count: count,
		rows:      RowVerdicts{Verdicts: slices.Repeat([]Verdict{Violated}, rows), Attacks: make([]fault.Set, rows)},
		undecided: queue[*rowSearch]{before: func(a, b *rowSearch) bool { return a.outlook < b.outlook }},
	}
	if s.question.Radius > 0 {
		c.rows.Inputs = make([][]float64, rows)
	}
	right := s.rightRows()
	for _, row := range right {
		c.rows.Verdicts[row] = Unknown
	}
	c.rows.Right, c.rows.Unbroken = len(right), len(right)
	s.classSearches, s.holders = append(s.classSearches, c), append(s.holders, c)
	return c
}

func (c *classSearch) verdict() Verdict {
	meets := func(rows int) bool { return float64(rows)/float64(len(c.rows.Verdicts)) >= *c.question.MinAccuracy }
	switch {
	case meets(c.rows.Certified - c.cutRows):
		return Certified
	case !meets(c.rows.Unbroken):
		return Violated
	default:
		return Unknown
	}
}

func (c *classSearch) begunAll() bool { return c.nextRow == len(c.rows.Verdicts) }

func (c *classSearch) done() bool { return c.begunAll() && c.undecided.Len() == 0 }

// productive reports whether rows are still being decided: it has not been long since the last one was.
func (c *classSearch) productive() bool {
	return !c.done() && c.work-c.lastDecision < max(afterVerdict/2, c.lastDecision/8)
}

func (c *classSearch) status() string {
	return fmt.Sprintf("faults %s: %d rows certified, %d undecided", c.count, c.rows.Certified, c.rows.Unbroken-c.rows.Certified)
}

func (c *classSearch) advance() {
	pace, searches := &c.finishing, c.takeCheap()
	if searches == nil {
		pace, searches = &c.beginning, c.takeNew()
	}
	c.giveTurns(pace, searches)
}

func (c *classSearch) giveTurns(pace *pacer, searches []*rowSearch) {
	linesFail := c.lines.failing()
	pace.record(len(searches), c.spread(len(searches), func(w *worker, i int) { w.advanceRow(searches[i], c.count, linesFail) }))
	for _, t := range searches {
		c.lines.add(t.lines)
		if t.verdict != Unknown {
			if t.turns == 1 {
				c.decidedAtOnce++
			}
			c.lastDecision = c.work
			c.settle(t.row, t.verdict, t.attack)
			c.rows.setInput(t.row, t.input)
		} else {
			c.keep(t)
		}
	}
}

func (c *classSearch) settle(row int, verdict Verdict, attack fault.Set) {
	c.rows.Verdicts[row], c.rows.Attacks[row] = verdict, attack
	if verdict == Certified {
		c.rows.Certified++
	} else {
		c.rows.Unbroken--
	}
}

// adopt settles undecided rows by what a search for another count found.
func (c *classSearch) adopt(other *classSearch) {
	covers := other.count.Covers(c.count)
	for row, verdict := range other.rows.Verdicts {
		attack := other.rows.Attacks[row]
		if c.rows.Verdicts[row] == Unknown && (verdict == Certified && covers || verdict == Violated && c.net.Allows(c.count, attack)) {
			c.settle(row, verdict, attack)
			c.rows.setInput(row, other.rows.input(row))
		}
	}
}

func (c *classSearch) takeNew() []*rowSearch {
	var searches []*rowSearch
	for ; !c.begunAll() && len(searches) < c.beginning.batch(); c.nextRow++ {
		if c.rows.Verdicts[c.nextRow] == Unknown {
			cover, all := c.problem.NewRowCover(c.nextRow, c.classGoal(c.nextRow), c.count)
			t := &rowSearch{frontier: newFrontier(), cover: cover, row: c.nextRow, verdict: Unknown}
			t.push(&openCase{Case: all})
			searches = append(searches, t)
		}
	}
	return searches
}

// dearestToFinish is how many times the work of deciding a row by beginning new ones may go into finishing one.
const dearestToFinish = 4

// takeCheap gives the undecided rows that need least work, or nil if it is better to begin more. So rows
// are decided at a steady rate from the start, and the dearest are left to the end.
func (c *classSearch) takeCheap() (searches []*rowSearch) {
	limit, cheap := math.Inf(1), 0
	if !c.begunAll() {
		if !c.foresees() {
			return nil
		}
		limit = dearestToFinish * float64(c.beginning.spent) / float64(c.decidedAtOnce+1)
	}
	for _, t := range c.undecided.items {
		if t.outlook <= limit {
			cheap++
		}
	}
	if cheap < fewestPerRound && !c.begunAll() {
		return nil
	}
	for range min(cheap, c.finishing.batch()) {
		t := c.undecided.pop()
		searches, c.bytes = append(searches, t), c.bytes-t.bytes
	}
	return searches
}

// advanceRow works on a row for one turn. Turns grow with the work that the row has had.
func (w *worker) advanceRow(t *rowSearch, count fault.Count, linesFail float64) {
	if w.question.Radius > 0 {
		w.advanceNoisyRow(t, count)
		return
	}
	a := aim{goal: w.classGoal(t.row), count: count, enough: strictlyAhead, curious: t.turns%4 == 3, linesFail: linesFail}
	t.turns++
	w.lines = linesRecord{}
	defer func() { t.lines = w.lines }()
	for first := true; t.open.Len() > 0 && (first || w.turnGoesOn(t, a)) && !w.meter.Halted(); first = false {
		n := t.pop()
		if found := w.step(n, a); found.Input != nil && found.Harm >= 0 {
			w.meter.Charge(w.net.MultiplyAdds * prepared.CostScalar)
			if w.question.Margin(found.Faults.Eval(w.question.Network, found.Input), t.row) <= 0 {
				t.verdict, t.attack = Violated, found.Faults.Sorted()
				return
			}
		}
		t.put(w.net, n, a.enough)
	}
	if t.cover.Bound() <= a.enough {
		t.verdict = Certified
	}
	t.spent += w.meter.Spent
	t.outlook = float64(t.spent) * spentShare
	for _, n := range t.open.items {
		if n.effort == 0 && w.foresees() {
			n.effort = w.effortOf(n, a)
		}
		t.outlook += n.effort
	}
}

// foresees reports whether the work that a row needs can be estimated, as that of listing its crashes can.
func (s *prover) foresees() bool {
	return s.net.Model == fault.Crash && !s.net.Integer() && s.question.Radius == 0
}

// turnGoesOn gives a row of crashes, in its first turn, the steps that are far cheaper than a listing:
// an attack, and perhaps a linear bound. What they find says how dear the row will be.
func (w *worker) turnGoesOn(t *rowSearch, a aim) bool {
	c := t.open.items[0]
	if t.turns > 1 || c.depth > 0 || !w.foresees() {
		return w.meter.Spent < t.spent/4
	}
	return c.next == useAttack || c.next == useLinear && w.effortOf(c, a) > listOverDivide*w.linearCost(c.Space())
}

// spentShare counts a little of the work that a row has had against it, since a row that was
// misjudged once is likely to be so again. It is small, so that a row in hand gets finished.
const spentShare = 0.25
