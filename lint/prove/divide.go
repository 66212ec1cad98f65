package prove

import (
	"cmp"
	"context"
	"slices"

	"ftnet/internal/shard"
	"ftnet/lint/prove/internal/core"
	"ftnet/models/fault"
)

// A shard starts as every other does: it runs the searches, under a limit on work alone, until they
// have many open cases. It then keeps its own hand of those, and of the rows, and goes on with them.

const (
	// partsPerShard evens out the load. Most of a box's work can hide in one small spot whose bound is
	// not large, so while there has been little work, about two seconds, the search goes on towards the most.
	partsPerShard, mostPartsPerShard = 256, 4096
	littleWork                       = 50_000 * workUnit
	// fewPartsPerShard is enough where the work of each can be foreseen, and for the searches that only inform.
	fewPartsPerShard = 8
	// rowsPerShard is enough rows to deal as they are.
	rowsPerShard = 8
	// dividingShare of a shard's limit is the most that it spends on what all shards do: first for
	// the requirement, and then for the searches over a box that only inform.
	dividingShare, informingShare = 10, 50
)

// divisible is a search that can be dealt out.
type divisible interface {
	task
	// divided reports whether it has so many parts, or rows that serve as well.
	divided(parts int) bool
	// makeParts is a round that works towards so many.
	makeParts(parts int)
	deal(d *dealer)
}

func newShard(q Question, part shard.Shard, limits Limits) *analysis {
	s := newAnalysis(q, Extras{})
	s.setWorkLimit(limits)
	s.part, s.dividingWork = part, s.workLimit/workUnit
	if limits.Time >= 0 {
		s.dividingWork = min(s.dividingWork, int64(limits.Time.Seconds()*2*unitsPerSecond))
	}
	return s
}

// divide runs the start that all shards share, and deals. It reports false if it was interrupted.
func (s *analysis) divide(ctx context.Context) bool {
	if work := s.dividingWork; s.part.Count > 1 {
		s.runUntilDivided(ctx, work/dividingShare, mostPartsPerShard, s.leadersDivided)
		spent, hasRows := s.work/workUnit, s.question.Rows.Rows > 0
		s.runUntilDivided(ctx, spent+min(spent, work/informingShare), fewPartsPerShard, func() bool { return hasRows })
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

func (s *analysis) runUntilDivided(ctx context.Context, work int64, perShard int, enough func() bool) {
	var shares []*share
	for _, own := range s.shares {
		if search, ok := own.task.(divisible); ok {
			shares = append(shares, &share{task: untilDivided{search, s.partsWanted(perShard)}, weight: own.weight, waits: own.waits})
		}
	}
	if work > 0 { // it ends between rounds, since a step that is halted may give up its case
		s.run(ctx, Limits{Time: NoTimeLimit, Work: s.dividingWork}, shares, func() bool {
			return s.work >= work*workUnit || enough() || s.allHeldBytes() > mostOpenBytes/2 // cases that were shed would be lost to every shard
		})
	}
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
	parts := s.partsWanted(partsPerShard)
	if s.work < littleWork {
		parts = s.partsWanted(mostPartsPerShard)
	}
	return !slices.ContainsFunc(leaders, func(t task) bool { return !untilDivided{t.(divisible), parts}.done() })
}

// handPlayed reports whether a shard can do no more for the verdict, which only the merge gives.
func (s *analysis) handPlayed() bool {
	in := s.requirement
	return s.seat.Count > 0 && in.verdict() != "" && in.open() == nil && in.rowsBegun()
}

type untilDivided struct {
	divisible
	parts int
}

func (u untilDivided) done() bool { return u.divisible.done() || u.divided(u.parts) }

func (u untilDivided) advance() { u.makeParts(u.parts) }

func (s *prover) partsWanted(perShard int) int {
	if s.question.Rows.Rows > 0 && s.foresees() {
		perShard = fewPartsPerShard
	}
	return perShard * s.part.Count
}

// rowsAreParts reports whether the rows should be dealt whole. One sweep settles a row's single faults.
func (s *prover) rowsAreParts(count fault.Count) bool {
	rows, listed := s.question.Rows.Rows, s.question.Radius == 0 && (s.net.Model == fault.Crash || s.net.Integer())
	return rows >= rowsPerShard*s.part.Count || rows > 0 && listed && count.Total() <= 1
}

func (e *errorSearch) divided(parts int) bool {
	open := e.frontier.open.Len()
	for _, part := range e.parts {
		open += part.frontier.open.Len()
	}
	return e.rowsAreParts(e.count) || open >= parts
}

func (c *classSearch) divided(parts int) bool {
	rows := c.undecided.items
	lacking := func(t *rowSearch) bool { return t.lacks(parts / len(rows)) }
	return c.rowsAreParts(c.count) || c.wasCut || c.begunAll() && !slices.ContainsFunc(rows, lacking)
}

// lacks is false once the row's cases fill their room, as they then grow no more.
func (t *rowSearch) lacks(parts int) bool { return t.open.Len() < parts && t.bytes <= roomForRow }

func (p *propertySearch) divided(parts int) bool {
	return p.frontier.open.Len()+len(p.regions)-len(p.covers) >= parts || p.frontier.bytes > roomForProperty
}

func (p *propertySearch) makeParts(int) { p.advance() }

func (e *errorSearch) makeParts(int) { e.advance() }

// makeParts gives the rows that lack parts their turns, where one run would finish the easiest first.
func (c *classSearch) makeParts(parts int) {
	if !c.begunAll() {
		c.giveTurns(&c.beginning, c.takeNew())
		return
	}
	var turns []*rowSearch
	begun := c.takeAll()
	if c.foresees() {
		c.cutByEffort(begun, parts)
		return
	}
	for _, t := range begun {
		if t.lacks(parts / len(begun)) {
			turns = append(turns, t)
		} else {
			c.keep(t)
		}
	}
	c.giveTurns(&c.finishing, turns)
}

// cutByEffort cuts rows of crashes into about so many parts of like effort. It lists none, as that is the work to share.
func (c *classSearch) cutByEffort(rows []*rowSearch, parts int) {
	total := 0.0
	for _, t := range rows {
		for _, n := range t.open.items {
			total += n.effort
		}
	}
	c.spread(len(rows), func(w *worker, i int) { w.cutRow(rows[i], c.count, total/float64(parts), parts) })
	for _, t := range rows {
		if t.cover.Bound() <= strictlyAhead {
			c.settle(t.row, Certified, nil)
		} else {
			c.keep(t)
		}
	}
	c.wasCut = true
}

// cutRow cuts a row's dearest case, so many times at most, until none needs more than the finest effort.
func (w *worker) cutRow(t *rowSearch, count fault.Count, finest float64, most int) {
	const leastOverLinear = 3 // or a part's own linear bound would be much of its work
	a := aim{goal: w.classGoal(t.row), count: count, enough: strictlyAhead}
	for ; most > 0 && t.open.Len() > 0 && !w.meter.Halted(); most-- {
		cases := slices.Clone(t.open.items)
		for _, n := range cases {
			n.effort = w.effortOf(n, a)
		}
		dearest := slices.MaxFunc(cases, func(a, b *openCase) int { return cmp.Compare(a.effort, b.effort) })
		if dearest.effort <= max(finest, leastOverLinear*w.linearCost(dearest.Space())) {
			return
		}
		w.relax(dearest.Case, a, core.Method{Alone: true})
		split := core.Split{}
		if dearest.Bound() > a.enough && !w.meter.Halted() {
			split = w.chooseSplit(dearest, a)
		}
		if split.Cut != core.NoCut {
			dearest.next, dearest.split = divide, split
		}
		t.replace(slices.DeleteFunc(cases, func(n *openCase) bool { return n == dearest }))
		t.put(w.net, dearest, a.enough)
		if split.Cut == core.NoCut && dearest.Bound() > a.enough {
			return
		}
	}
}
