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
	// partsPerShard evens out the load, since a few parts of a box hide most of its work.
	partsPerShard = 256
	// rowsPerShard is enough rows to deal as they are.
	rowsPerShard = 16
	// dividingShare of a shard's limit is the most that it spends on what all shards do.
	dividingShare = 10
)

// elsewhere is the verdict on a row that another shard owns.
const elsewhere Verdict = "elsewhere"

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
		s.dividing = true
		s.run(ctx, Limits{Time: NoTimeLimit, Work: work}, shares, s.leadersDivided)
		s.dividing = false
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
	return e.rowsAreParts(e.count, shards) || open >= partsPerShard*shards
}

func (c *classSearch) divided(shards int) bool {
	open := 0
	for _, t := range c.undecided.items {
		open += t.open.Len()
	}
	return c.rowsAreParts(c.count, shards) || c.begunAll() && open >= partsPerShard*shards
}

func (p *propertySearch) divided(shards int) bool {
	return p.frontier.open.Len()+len(p.regions)-len(p.covers) >= partsPerShard*shards
}

// cutForShards divides a row's fault sets where one run would list them, as a listing cannot be shared.
func (w *worker) cutForShards(c *openCase, a aim) bool {
	if !w.dividing || c.next < useLinear || c.Space().Free() < 2 || !w.core.Listable(c.Case) {
		return false
	}
	w.relax(c.Case, a, core.Method{Alone: true})
	if c.Bound() <= a.enough || w.meter.Halted() {
		return true
	}
	split := w.chooseSplit(c, a)
	if split.Cut != core.NoCut {
		c.next, c.split = divide, split
	}
	return c.next == divide
}

// dealer numbers the parts of all searches in one run, so that those with few go to different shards.
type dealer struct {
	shard shard.Shard
	dealt int
}

// deal gives the shard's own cases of a cover. Cases of like bound are about as hard, and go to different shards.
func (d *dealer) deal(cover *core.Cover, cases []*openCase, unbegunRows int) (own []*openCase) {
	cases = slices.SortedStableFunc(slices.Values(cases), func(a, b *openCase) int { return cmp.Compare(b.Bound(), a.Bound()) })
	for i, kept := range cover.Deal(d.shard, coreCases(cases), d.dealt, unbegunRows) {
		if kept {
			own = append(own, cases[i])
		}
	}
	d.dealt += len(cases)
	return own
}

func coreCases(cases []*openCase) (plain []*core.Case) {
	for _, c := range cases {
		plain = append(plain, c.Case)
	}
	return plain
}

func (f *frontier) replace(cases []*openCase) {
	f.open.items, f.bytes = nil, 0
	for _, c := range cases {
		f.push(c)
	}
}

func (e *errorSearch) unbegunRows() int { return e.question.Rows.Rows - e.nextRow }

func (e *errorSearch) deal(d *dealer) {
	e.frontier.replace(d.deal(e.cover, e.frontier.open.items, e.unbegunRows()))
}

func (c *classSearch) deal(d *dealer) {
	met := c.question.MinAccuracy != nil && c.verdict() == Certified
	for row := c.nextRow; row < len(c.rows.Verdicts); row++ {
		if c.rows.Verdicts[row] == Unknown && !d.shard.Owns(row) {
			c.rows.Verdicts[row] = elsewhere
		}
	}
	var covers []*core.Cover
	begun := slices.SortedFunc(slices.Values(c.undecided.items), func(a, b *rowSearch) int { return a.row - b.row })
	c.undecided.items, c.bytes = nil, 0
	for _, t := range begun {
		t.replace(d.deal(t.cover, t.open.items, 0))
		covers = append(covers, t.cover)
		if t.cover.Bound() <= strictlyAhead {
			c.settle(t.row, Certified, nil)
		} else {
			c.keep(t)
		}
	}
	c.hand = core.HandOf(d.shard, covers)
	if !met {
		c.cutRows = len(begun)
	}
}

func (c *classSearch) keep(t *rowSearch) {
	if t.open.Len() > 0 {
		c.bytes += t.bytes
		c.undecided.push(t)
	}
}

// byRegion lists the open cases of each region that is begun.
func (p *propertySearch) byRegion() [][]*openCase {
	cases := make([][]*openCase, len(p.covers))
	for _, c := range p.frontier.open.items {
		index := p.regionOf[c.Cover()]
		cases[index] = append(cases[index], c)
	}
	return cases
}

func (p *propertySearch) deal(d *dealer) {
	for _, whole := range p.take(len(p.regions) - len(p.covers)) {
		p.frontier.push(whole)
	}
	var own []*openCase
	for index, cases := range p.byRegion() {
		own = append(own, d.deal(p.covers[index], cases, 0)...)
	}
	p.frontier.replace(own)
	p.hand = core.HandOf(d.shard, p.covers)
}

// dealt reports whether the search is only of a shard's hand, and so proves nothing for other searches.
func (p *propertySearch) dealt() bool { return p.hand != core.Hand{} }
