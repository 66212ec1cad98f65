package prove

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"ftnet/lint/prove/internal/attack"
	"ftnet/lint/prove/internal/core"
	"ftnet/models/batch"
	"ftnet/models/fault"
)

// This file takes outcomes into an analysis: those of all shards, or the one of a run that goes on.
// Their bounds are believed, and their witnesses replayed.

// checkOutcomes makes sure that finished shards fit the question, and one another.
func (s *analysis) checkOutcomes(outcomes []*Outcome) error {
	for _, o := range outcomes {
		err := s.checkOutcome(o)
		if !slices.Contains([]Stop{Finished, OutOfTime, OutOfWork}, o.Stopped) {
			err = errors.New("it did not run to its end")
		}
		if err != nil {
			return fmt.Errorf("shard %s is damaged: %w: run it again", o.Shard, err)
		}
		if !slices.Equal(o.divisions(), outcomes[0].divisions()) {
			return fmt.Errorf("shards %s and %s divided the proof in different ways: run all with one build of ftlint, on one kind of processor", outcomes[0].Shard, o.Shard)
		}
	}
	return nil
}

func (o *Outcome) divisions() (all []string) {
	for _, e := range o.Errors {
		all = append(all, e.Division)
	}
	for _, c := range o.Classes {
		all = append(all, c.Division)
	}
	for _, p := range o.Properties {
		if p.Division != "" {
			all = append(all, p.Division)
		}
	}
	return all
}

func (s *analysis) checkOutcome(o *Outcome) error {
	q, tolerances := &s.question, s.allTolerances()
	if len(o.Errors) != len(s.plannedErrors) || len(o.Classes) != len(s.plannedClasses) || len(o.Tolerances) != len(tolerances) ||
		len(o.Properties) < len(s.propertySearches) || q.Property == nil && o.Properties != nil || o.Work < 0 || o.Work > math.MaxInt64/workUnit {
		return errors.New("its searches are not the question's")
	}
	for i, t := range o.Tolerances {
		if t.Certified < -1 || t.Certified > tolerances[i].sites || t.Violated < 0 {
			return errors.New("a tolerated count is out of range")
		}
	}
	if slices.ContainsFunc(o.Suspects, func(f find) bool { return len(f.Faults) != 1 }) {
		return errors.New("a critical site is not one fault")
	}
	finds := slices.Concat(o.Witnesses, o.Suspects)
	for _, c := range o.Classes {
		if len(c.Rows) != q.Rows.Rows || strings.Trim(c.Rows, "cv?-") != "" {
			return errors.New("its rows are not the question's")
		}
		finds = append(finds, c.Attacks...)
	}
	if slices.ContainsFunc(finds, func(f find) bool { return !s.covered(f) }) {
		return errors.New("a witness has an input that the question does not cover")
	}
	for i, p := range o.Properties {
		if fault.Count(p.Count).Validate(q.Network, q.Model) != nil || len(p.Count) == 0 || i < len(s.propertySearches) && !slices.Equal(p.Count, s.propertySearches[i].count) {
			return errors.New("a count of faults is not the question's")
		}
		if b := p.Closest; b != nil && (b.Region < 0 || b.Region >= len(s.regions) || len(b.Input) != q.Network.Inputs() || !s.regions[b.Region].storable.Contains(b.Input)) {
			return errors.New("a witness lies outside the property's regions")
		} else if b != nil {
			finds = append(finds, *b)
		}
	}
	atlas := fault.NewAtlas(q.Network)
	var all fault.Set
	for _, f := range finds {
		if err := atlas.Validate(f.Faults); err != nil {
			return err
		}
		all = append(all, f.Faults...)
	}
	return all.Conforms(q.Network, q.Box, q.Behaviour)
}

// join takes the outcomes of all the shards, or that of a whole run.
func (s *analysis) join(outcomes []*Outcome) error {
	for _, o := range outcomes {
		s.learn(o)
	}
	hands := func(division func(*Outcome) string) (all []core.Hand) {
		for _, o := range outcomes {
			all = append(all, core.Hand{Shard: o.Shard, Division: division(o)})
		}
		return all
	}
	for i := range outcomes[0].Errors {
		var bounds []float64
		for _, o := range outcomes {
			bounds = append(bounds, *cmp.Or(o.Errors[i].Bound, new(math.Inf(1))))
		}
		if err := s.plannedErrors[i].cover.Join(hands(func(o *Outcome) string { return o.Errors[i].Division }), bounds); err != nil {
			return err
		}
	}
	for i := range outcomes[0].Classes {
		if err := core.CheckHands(hands(func(o *Outcome) string { return o.Classes[i].Division })); err != nil {
			return err
		}
		c := s.plannedClasses[i]
		for row, verdict := range c.rows.Verdicts {
			open := func(o *Outcome) bool {
				letter := o.Classes[i].Rows[row]
				return letter != rowLetters[Certified] && (letter != rowLetters[elsewhere] || o.Shard.Owns(row))
			}
			if verdict == Unknown && !slices.ContainsFunc(outcomes, open) {
				c.settle(row, Certified, nil)
			}
		}
	}
	if in := s.requirement; in != nil && in.safety != nil {
		if err := core.CheckHands(hands(func(o *Outcome) string { return o.Properties[0].Division })); err != nil {
			return err
		}
		if !slices.ContainsFunc(outcomes, func(o *Outcome) bool { return !o.Properties[0].Proved }) {
			in.safety.proved = len(s.regions)
		}
	}
	return nil
}

// learn takes what holds of the whole question by one outcome alone: its witnesses, and the searches that were not dealt.
func (s *analysis) learn(o *Outcome) {
	for _, f := range o.Witnesses {
		w := s.witnessOf(s.foundOf(f), f.Row)
		for _, e := range s.errorSearches {
			e.offer(w)
		}
	}
	for i, stored := range o.Classes {
		c := s.plannedClasses[i]
		for _, f := range stored.Attacks {
			if c.rows.Verdicts[f.Row] == Unknown && s.net.Allows(c.count, f.Faults) && s.question.Margin(f.Faults.Eval(s.question.Network, s.inputOf(f)), f.Row) <= 0 {
				c.settle(f.Row, Violated, f.Faults.Sorted())
				c.rows.setInput(f.Row, f.Input)
			}
		}
	}
	for _, stored := range o.Properties {
		if stored.Proved && stored.Division == "" {
			s.propertySearchFor(stored.Count).proved = len(s.regions)
		}
		if f := stored.Closest; f != nil {
			breach := s.breachOf(s.foundOf(*f), f.Region)
			if stored.Division == "" {
				s.propertySearchFor(stored.Count)
			}
			for _, p := range s.propertySearches {
				p.offer(breach)
			}
		}
	}
	for i, t := range s.allTolerances() {
		t.certified, t.violated = max(t.certified, o.Tolerances[i].Certified), min(t.violated, o.Tolerances[i].Violated)
		t.ceiling = t.violated
	}
	for _, f := range o.Suspects {
		found := s.foundOf(f)
		found.Harm = s.witnessOf(found, f.Row).Error
		s.critical.note(suspect{found: found, row: f.Row, broken: f.Broke})
	}
	s.critical.sweptBefore = s.critical.sweptBefore || o.Swept
}

func (s *prover) foundOf(f find) attack.Found {
	return attack.Found{Input: s.inputOf(f), Faults: f.Faults}
}

// countAgain finds the rows that each site breaks, since the runs that were joined may have swept a row twice.
func (c *criticalSearch) countAgain(sites []Critical) {
	q := &c.question
	if !c.sweptBefore || q.Labels == nil {
		return
	}
	for i := range sites {
		logits, broken := batch.Outputs(q.Network, q.Rows, sites[i].Faults), 0
		for _, row := range c.rightRows() {
			if q.Margin(logits.Row(row), row) <= 0 {
				broken++
			}
		}
		sites[i].RowsBroken = &broken
	}
	slices.SortStableFunc(sites, func(a, b Critical) int { return *b.RowsBroken - *a.RowsBroken })
}
