package prove

import (
	"bytes"
	"encoding/gob"

	"ftnet/lint/prove/internal/core"
	"ftnet/models"
)

// storedSearches has the searches that were planned, and the property's. Any other probe of a tolerated count starts again.
type storedSearches struct {
	Work       int64
	Used       []float64 // by share
	Errors     []storedErrorSearch
	Classes    []storedClassSearch
	Properties []storedPropertySearch
	Sweeps     []core.StoredSweep
}

type storedFrontier struct {
	Cover core.StoredCover
	Plans []storedPlan // for each open case
}

type storedPlan struct {
	Next                         action
	Method                       core.Method
	Depth, InputCuts, OutputCuts int
	Effort                       float64
	Precise                      bool
}

type storedEffort struct {
	Spent, AttackWork             int64
	AttackRounds, LastLuckyAttack int
}

type storedErrorSearch struct {
	Frontier storedFrontier
	Effort   storedEffort
	Shown    models.Interval
	ShownAt  int64
}

type storedClassSearch struct {
	NextRow, CutRows, DecidedAtOnce int
	LinesTried, LinesClosed         int
	Beginning, LastDecision         int64
	Undecided                       []storedRow
}

type storedRow struct {
	Frontier   storedFrontier
	Row, Turns int
	Spent      int64
	Outlook    float64
}

type storedPropertySearch struct {
	Regions []storedFrontier
	Effort  storedEffort
}

func (s *analysis) store() []byte {
	stored := storedSearches{Work: s.work, Sweeps: s.problem.StoreSweeps(s.measured)}
	for _, own := range s.shares {
		stored.Used = append(stored.Used, own.used)
	}
	for _, e := range s.plannedErrors {
		stored.Errors = append(stored.Errors, storedErrorSearch{
			storeFrontier(e.cover, e.frontier.open.items, e.unbegunRows()), storedEffort{e.spent, e.attackWork, e.attackRounds, e.lastLuckyAttack},
			e.shown, e.shownAt,
		})
	}
	for _, c := range s.plannedClasses {
		own := storedClassSearch{
			NextRow: c.nextRow, CutRows: c.cutRows, DecidedAtOnce: c.decidedAtOnce,
			LinesTried: c.lines.tried, LinesClosed: c.lines.closed, Beginning: c.beginning.spent, LastDecision: c.lastDecision,
		}
		for _, t := range c.undecided.items {
			own.Undecided = append(own.Undecided, storedRow{storeFrontier(t.cover, t.open.items, 0), t.row, t.turns, t.spent, t.outlook})
		}
		stored.Classes = append(stored.Classes, own)
	}
	for _, p := range s.propertySearches {
		own := storedPropertySearch{Effort: storedEffort{Spent: p.spent, AttackWork: p.attackWork, AttackRounds: p.attackRounds}}
		for index, cases := range p.byRegion() {
			own.Regions = append(own.Regions, storeFrontier(p.covers[index], cases, 0))
		}
		stored.Properties = append(stored.Properties, own)
	}
	var content bytes.Buffer
	if err := gob.NewEncoder(&content).Encode(stored); err != nil {
		panic(err) // only a type that gob cannot hold fails in memory
	}
	return content.Bytes()
}

func storeFrontier(cover *core.Cover, cases []*openCase, unbegunRows int) storedFrontier {
	stored := storedFrontier{Cover: cover.Store(coreCases(cases), unbegunRows), Plans: make([]storedPlan, len(cases))}
	for i, c := range cases {
		stored.Plans[i] = storedPlan{c.next, c.method, c.depth, c.inputCuts, c.outputCuts, c.effort, c.precise}
	}
	return stored
}

// restore adds a new cover's stored cases to the frontier.
func (f *frontier) restore(cover *core.Cover, stored storedFrontier, regions core.Regions) {
	for i, c := range cover.Restore(stored.Cover, regions) {
		p := stored.Plans[i]
		f.push(&openCase{Case: c, next: p.Next, method: p.Method, depth: p.Depth, inputCuts: p.InputCuts, outputCuts: p.OutputCuts, effort: p.Effort, precise: p.Precise})
	}
	f.closed = max(f.closed, stored.Cover.Rest)
}

// resume reports false, and changes nothing, for a state that is not of this analysis.
func (s *analysis) resume(state *State) bool {
	o := state.Outcome
	o.Shard = s.part
	if s.checkOutcome(&o) != nil {
		return false
	}
	if state.Searches == nil {
		return s.join([]*Outcome{&o}) == nil
	}
	var stored storedSearches
	if gob.NewDecoder(bytes.NewReader(state.Searches)).Decode(&stored) != nil || len(stored.Used) != len(s.shares) {
		return false
	}
	regions := core.Regions{}
	s.problem.RestoreSweeps(stored.Sweeps, s.measured, s.classGoal)
	for i, own := range s.shares {
		own.used = stored.Used[i]
	}
	for i, e := range s.plannedErrors {
		own := stored.Errors[i]
		e.frontier, e.nextRow = newFrontier(), s.question.Rows.Rows-own.Frontier.Cover.Unbegun
		e.frontier.restore(e.cover, own.Frontier, regions)
		e.spent, e.attackWork, e.attackRounds, e.lastLuckyAttack = own.Effort.Spent, own.Effort.AttackWork, own.Effort.AttackRounds, own.Effort.LastLuckyAttack
		e.shown, e.shownAt = own.Shown, own.ShownAt
	}
	for i, c := range s.plannedClasses {
		c.restore(o.Classes[i], stored.Classes[i], regions)
	}
	for i, own := range o.Properties {
		s.propertySearchFor(own.Count).restore(own, stored.Properties[i], regions)
	}
	s.learn(&o)
	s.work, s.resumedAt = stored.Work, o.ResumedAt
	if len(s.resumedAt) < mostResumes {
		s.resumedAt = append(s.resumedAt, s.work)
	}
	s.takeSeat()
	return true
}

func (s *prover) handOf(division string) core.Hand {
	if division == "" {
		return core.Hand{}
	}
	return core.Hand{Shard: s.part, Division: division}
}

func (c *classSearch) restore(o classOutcome, stored storedClassSearch, regions core.Regions) {
	c.nextRow, c.cutRows, c.hand = stored.NextRow, stored.CutRows, c.handOf(o.Division)
	c.decidedAtOnce, c.lines = stored.DecidedAtOnce, linesRecord{stored.LinesTried, stored.LinesClosed}
	c.beginning.spent, c.lastDecision = stored.Beginning, stored.LastDecision
	for row := range c.rows.Verdicts {
		switch o.Rows[row] {
		case rowLetters[Certified]:
			c.settle(row, Certified, nil)
		case rowLetters[elsewhere]:
			c.rows.Verdicts[row] = elsewhere
		}
	}
	for _, own := range stored.Undecided {
		cover, _ := c.problem.NewRowCover(own.Row, c.classGoal(own.Row), c.count)
		t := &rowSearch{frontier: newFrontier(), cover: cover, row: own.Row, spent: own.Spent, turns: own.Turns, outlook: own.Outlook, verdict: Unknown}
		t.restore(cover, own.Frontier, regions)
		c.keep(t)
	}
}

func (p *propertySearch) restore(o propertyOutcome, stored storedPropertySearch, regions core.Regions) {
	p.take(len(stored.Regions))
	for index, own := range stored.Regions {
		p.frontier.restore(p.covers[index], own, regions)
	}
	p.spent, p.attackWork, p.attackRounds, p.hand = stored.Effort.Spent, stored.Effort.AttackWork, stored.Effort.AttackRounds, p.handOf(o.Division)
}
