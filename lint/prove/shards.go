package prove

import (
	"context"
	"slices"

	"ftnet/internal/shard"
	"ftnet/models/fault"
)

// A shard starts as every other does: it runs the searches, under a limit on work alone, until they
// have many open cases. It then keeps its own hand of those, and of the rows, and goes on with them.

const (
	// partsPerShard evens out the load, since a few parts of a box hide most of its work.
	partsPerShard = 256
	// listingsPerShard is enough where the work of each part can be foreseen.
	listingsPerShard = 8
	// rowsPerShard is enough rows to deal as they are.
	rowsPerShard = 8
	// dividingShare of a shard's limit is the most that it spends on what all shards do.
	dividingShare = 10
)

// divisible is a search that can be dealt out.
type divisible interface {
	task
	// divided reports whether it has enough parts for so many shards.
	divided(shards int) bool
	deal(d *dealer)
}

// AnalyseShard does one shard's part of [Analyse], for [Merge].
func AnalyseShard(ctx context.Context, q Question, limits Limits, part shard.Shard, saving Saving) (*Outcome, error) {
	if err := q.check(); err != nil {
		return nil, err
	}
	if from := saving.From; from != nil && from.Searches == nil {
		return &from.Outcome, nil
	}
	s := newAnalysis(q, Extras{})
	s.part = part
	return s.outcome(s.refine(ctx, limits, Extras{Saving: saving})), nil
}

// Merge joins the outcomes of all the shards of a question, in any order, into its findings.
// Shards bracket no curve, so one that is asked for gets a few seconds here, within the limits.
func Merge(ctx context.Context, q Question, limits Limits, extras Extras, outcomes []*Outcome) (*Findings, error) {
	if err := q.check(); err != nil {
		return nil, err
	}
	var shards []shard.Shard
	for _, o := range outcomes {
		shards = append(shards, o.Shard)
	}
	if err := shard.CheckAll(shards); err != nil {
		return nil, err
	}
	outcomes = slices.SortedFunc(slices.Values(outcomes), func(a, b *Outcome) int { return a.Shard.Index - b.Shard.Index })
	if err := newAnalysis(q, Extras{}).checkOutcomes(outcomes); err != nil {
		return nil, err
	}
	s, effort := newAnalysis(q, extras), Effort{Stopped: Finished, Shards: len(outcomes)}
	if extras.Curve {
		s.run(ctx, limits, s.shares, func() bool { return s.work > 3*afterVerdict })
	}
	effort.Work = s.work / workUnit
	for _, o := range outcomes {
		effort.Work, effort.Elapsed = effort.Work+o.Work, max(effort.Elapsed, o.Elapsed)
		if o.Stopped != Finished {
			effort.Stopped = o.Stopped
		}
	}
	if err := s.join(outcomes); err != nil {
		return nil, err
	}
	return s.findings(effort), s.audit()
}

// divide runs the start that all shards share, and deals. It reports false if it was interrupted.
func (s *analysis) divide(ctx context.Context, limits Limits) bool {
	s.setWorkLimit(limits)
	work := s.workLimit / workUnit
	if limits.Time >= 0 {
		work = min(work, int64(limits.Time.Seconds()*2*unitsPerSecond))
	}
	if work /= dividingShare; work > 0 && s.part.Count > 1 {
		var shares []*share
		for _, own := range s.shares {
			if search, ok := own.task.(divisible); ok {
				shares = append(shares, &share{task: untilDivided{search, s.part.Count}, weight: own.weight, waits: own.waits})
			}
		}
		s.run(ctx, Limits{Time: NoTimeLimit, Work: work}, shares, s.leadersDivided)
	}
	if ctx.Err() != nil {
		return false
	}
	d := &dealer{shard: s.part}
	for _, own := range s.shares {
		if search, ok := own.task.(divisible); ok {
			search.deal(d)
		}
	}
	s.takeSeat()
	return true
}

// takeSeat starts what differs from shard to shard. A search for a tolerated count picks its counts as
// it goes, so it cannot be divided beforehand, and one shard gets all of it.
func (s *analysis) takeSeat() {
	s.seat = s.part
	for i, t := range s.allTolerances() {
		t.stuck = t.stuck || !s.part.Owns(i)
	}
}

// seed gives each shard's attacks other starting points.
func (s *prover) seed(n int) uint64 { return uint64(s.seat.Index)<<32 + uint64(n) }

// leadersDivided looks only at the searches that most of the work will go to.
func (s *analysis) leadersDivided() bool {
	var leaders []task
	switch in := s.requirement; {
	case in == nil:
		for _, e := range s.oneFault {
			leaders = append(leaders, e)
		}
	case in.decided():
	case in.verdict() == "":
		leaders = append(leaders, s.shares[0].task)
	default:
		for _, j := range in.judges() {
			leaders = append(leaders, j)
		}
	}
	return !slices.ContainsFunc(leaders, func(t task) bool { return !untilDivided{t.(divisible), s.part.Count}.done() })
}

// handPlayed reports whether a shard can do no more for the verdict, which only the merge gives.
func (s *analysis) handPlayed() bool {
	in := s.requirement
	return s.seat.Count > 0 && in.verdict() != "" && in.open() == nil && in.rowsBegun()
}

type untilDivided struct {
	divisible
	shards int
}

func (u untilDivided) done() bool { return u.divisible.done() || u.divided(u.shards) }

// advance gives the rows that lack parts their turns, where one run would finish the easiest first.
func (u untilDivided) advance() {
	c, ok := u.divisible.(*classSearch)
	switch {
	case !ok:
		u.divisible.advance()
	case !c.begunAll():
		c.giveTurns(&c.beginning, c.takeNew())
	default:
		var turns []*rowSearch
		begun, least := c.takeAll(), c.partsWanted(u.shards)
		for _, t := range begun {
			if t.open.Len()*len(begun) < least {
				turns = append(turns, t)
			} else {
				c.keep(t)
			}
		}
		c.giveTurns(&c.finishing, turns)
	}
}

func (s *prover) partsWanted(shards int) int {
	if s.question.Rows.Rows > 0 && s.foresees() {
		return listingsPerShard * shards
	}
	return partsPerShard * shards
}

// rowsAreParts reports whether the rows should be dealt whole. One sweep settles a row's single faults.
func (s *prover) rowsAreParts(count fault.Count, shards int) bool {
	rows, listed := s.question.Rows.Rows, s.question.Radius == 0 && (s.net.Model == fault.Crash || s.net.Integer())
	return rows >= rowsPerShard*shards || rows > 0 && listed && count.Total() <= 1
}

func (e *errorSearch) divided(shards int) bool {
	open := e.frontier.open.Len()
	for _, part := range e.parts {
		open += part.frontier.open.Len()
	}
	return e.rowsAreParts(e.count, shards) || open >= e.partsWanted(shards)
}

func (c *classSearch) divided(shards int) bool {
	open := 0
	for _, t := range c.undecided.items {
		open += t.open.Len()
	}
	return c.rowsAreParts(c.count, shards) || c.begunAll() && open >= c.partsWanted(shards)
}

func (p *propertySearch) divided(shards int) bool {
	return p.frontier.open.Len()+len(p.regions)-len(p.covers) >= partsPerShard*shards
}
