package prove

import (
	"maps"
	"math"
	"slices"
	"time"

	"ftnet/internal/shard"
	"ftnet/lint/prove/internal/core"
	"ftnet/models"
	"ftnet/models/fault"
)

// Outcome is what one shard, or one run so far, has proved and found. It is fit for JSON.
// A shard's bounds and verdicts are only for its own hand, and say nothing until [Merge] has them all.
type Outcome struct {
	Shard     shard.Shard   `json:"-"` // the file that holds it says which
	Work      int64         `json:"work"`
	Elapsed   time.Duration `json:"nanoseconds"`
	Stopped   Stop          `json:"stopped"`              // empty while it goes on
	ResumedAt []int64       `json:"resumed_at,omitempty"` // see [Run]

	Errors     []errorOutcome     `json:"errors"`
	Classes    []classOutcome     `json:"classes,omitempty"`
	Properties []propertyOutcome  `json:"properties,omitempty"`
	Tolerances []toleranceOutcome `json:"tolerances,omitempty"`
	Witnesses  []find             `json:"witnesses,omitempty"`
	Suspects   []find             `json:"suspects,omitempty"`
	Swept      bool               `json:"swept,omitempty"` // the suspects were tried on whole rows
}

type errorOutcome struct {
	Division string   `json:"division,omitempty"`
	Bound    *float64 `json:"bound"` // nil where nothing is proved
}

type classOutcome struct {
	Division string `json:"division,omitempty"`
	Rows     string `json:"rows"` // a letter for each
	Attacks  []find `json:"attacks,omitempty"`
}

var rowLetters = map[Verdict]byte{Certified: 'c', Violated: 'v', Unknown: '?', elsewhere: '-'}

type propertyOutcome struct {
	Count    []int  `json:"count"`
	Division string `json:"division,omitempty"`
	Proved   bool   `json:"proved"`
	Closest  *find  `json:"closest,omitempty"`
}

type toleranceOutcome struct {
	Certified int `json:"certified"`
	Violated  int `json:"violated"`
}

// find is faults and an input. What they do is not stored, but replayed.
type find struct {
	Row    int       `json:"row"`
	Region int       `json:"region,omitempty"`
	Input  []float64 `json:"input,omitempty"` // unless it is the row itself
	Faults fault.Set `json:"faults"`
	Broke  int       `json:"rows_broken,omitempty"`
}

func (s *prover) findOf(row int, input []float64, faults fault.Set) find {
	if row != core.NoRow && slices.Equal(input, s.question.Rows.Row(row)) {
		input = nil
	}
	return find{Row: row, Input: input, Faults: faults}
}

// mostSuspects is many more than are shown, since the sites that do most harm differ from shard to shard.
const mostSuspects = 10 * mostCritical

// outcome changes nothing, so a run goes the same way however often it is saved.
func (s *analysis) outcome(effort Effort) *Outcome {
	o := &Outcome{Shard: s.part, Work: effort.Work, Elapsed: effort.Elapsed, Stopped: effort.Stopped, ResumedAt: s.resumedAt}
	for _, e := range s.plannedErrors {
		own := errorOutcome{Division: e.cover.Hand().Division}
		if !math.IsInf(e.proved(), 1) {
			own.Bound = new(e.proved())
		}
		o.Errors = append(o.Errors, own)
	}
	listed := map[*Witness]bool{nil: true}
	for _, e := range s.errorSearches {
		if w := e.witness; !listed[w] {
			o.Witnesses, listed[w] = append(o.Witnesses, s.findOf(w.Row, w.Input, w.Faults)), true
		}
	}
	for _, c := range s.plannedClasses {
		o.Classes = append(o.Classes, c.outcome())
	}
	for _, p := range s.propertySearches {
		own := propertyOutcome{Count: p.count, Division: p.hand.Division, Proved: p.certified()}
		if b := p.closest; b != nil {
			own.Closest = &find{Row: core.NoRow, Region: b.Region, Input: b.Input, Faults: b.Faults}
		}
		o.Properties = append(o.Properties, own)
	}
	for _, t := range s.allTolerances() {
		o.Tolerances = append(o.Tolerances, toleranceOutcome{t.certified, t.violated})
	}
	critical := &criticalSearch{prover: s.prover, suspects: maps.Clone(s.critical.suspects)}
	o.Swept = critical.collectSweeps() || s.critical.sweptBefore
	for i, site := range critical.worst(mostSuspects) {
		if i < mostCritical || site.broken > 0 {
			own := s.findOf(site.row, site.found.Input, site.found.Faults)
			own.Broke = site.broken
			o.Suspects = append(o.Suspects, own)
		}
	}
	return o
}

func (c *classSearch) outcome() classOutcome {
	o, letters := classOutcome{Division: c.hand.Division}, make([]byte, len(c.rows.Verdicts))
	for row, verdict := range c.rows.Verdicts {
		letters[row] = rowLetters[verdict]
		if faults, input := c.rows.Attacks[row], c.rows.input(row); faults != nil || input != nil {
			o.Attacks = append(o.Attacks, c.findOf(row, input, faults))
		}
	}
	o.Rows = string(letters)
	return o
}

func (s *analysis) allTolerances() []*toleranceSearch {
	if s.mostFaultsSearch == nil {
		return s.tolerances
	}
	return append([]*toleranceSearch{s.mostFaultsSearch}, s.tolerances...)
}

func (s *prover) inputOf(f find) []float64 {
	if f.Input == nil {
		return s.question.Rows.Row(f.Row)
	}
	return f.Input
}

// covered reports whether a find's input is in the question's domain.
func (s *prover) covered(f find) bool {
	q := &s.question
	switch {
	case f.Input != nil && (len(f.Input) != q.Network.Inputs() || slices.ContainsFunc(f.Input, func(x float64) bool { return !models.Finite(x) })):
		return false
	case q.Rows.Rows == 0:
		return f.Row == core.NoRow && f.Input != nil && q.Box.Contains(f.Input)
	default:
		return f.Row >= 0 && f.Row < q.Rows.Rows && (f.Input == nil || q.Radius > 0 && s.near(f.Row).Contains(f.Input))
	}
}
