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
	pacer
	count fault.Count

	rows      RowVerdicts
	nextRow   int // rows from here on are not begun
	undecided queue[*rowSearch]
	bytes     int // that their searches hold

	hand core.Hand // in a shard
	// cutRows were dealt in parts, so that a shard's verdict on them is not the whole's.
	cutRows int
}

// rowSearch is the branch and bound of one row.
type rowSearch struct {
	frontier
	cover   *core.Cover
	row     int
	spent   int64
	turns   int
	outlook float64 // rows with less go first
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

func (c *classSearch) status() string {
	return fmt.Sprintf("faults %s: %d rows certified, %d undecided", c.count, c.rows.Certified, c.rows.Unbroken-c.rows.Certified)
}

func (c *classSearch) advance() {
	searches := c.take(c.batch())
	c.record(len(searches), c.spread(len(searches), func(w *worker, i int) { w.advanceRow(searches[i], c.count) }))
	for _, t := range searches {
		if t.verdict != Unknown {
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

func (c *classSearch) take(most int) []*rowSearch {
	var searches []*rowSearch
	for ; !c.begunAll() && len(searches) < most; c.nextRow++ {
		if c.rows.Verdicts[c.nextRow] == Unknown {
			cover, all := c.problem.NewRowCover(c.nextRow, c.classGoal(c.nextRow), c.count)
			t := &rowSearch{frontier: newFrontier(), cover: cover, row: c.nextRow, verdict: Unknown}
			t.push(&openCase{Case: all})
			searches = append(searches, t)
		}
	}
	if len(searches) > 0 {
		return searches
	}
	for len(searches) < most && c.undecided.Len() > 0 {
		t := c.undecided.pop()
		searches, c.bytes = append(searches, t), c.bytes-t.bytes
	}
	return searches
}

// advanceRow works on a row for one turn. Turns grow with the work that the row has had.
func (w *worker) advanceRow(t *rowSearch, count fault.Count) {
	if w.question.Radius > 0 {
		w.advanceNoisyRow(t, count)
		return
	}
	a := aim{goal: w.classGoal(t.row), count: count, enough: strictlyAhead, curious: t.turns%4 == 3}
	t.turns++
	for first := true; t.open.Len() > 0 && (first || w.meter.Spent < t.spent/4) && !w.meter.Halted(); first = false {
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
	t.outlook = float64(t.spent)
	for _, n := range t.open.items {
		t.outlook += n.effort * outlookShare
	}
}

// outlookShare discounts the work of listing a case's sets, since bounds often spare some of it.
const outlookShare = 0.5
