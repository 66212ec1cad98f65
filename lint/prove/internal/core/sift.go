package core

import (
	"cmp"
	"math"
	"slices"

	"ftnet/lint/prove/internal/core/internal/enumerate"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models/fault"
)

// Sifts reports whether [Prover.Sift] suits the problem: crashes strike only a chain of layers whose
// activations are made of straight lines.
func (p *Problem) Sifts() bool {
	if p.Net.Model != fault.Crash || p.Net.Integer() || len(p.Net.Failing) == 0 || p.Net.Failing[0] < p.Tail {
		return false
	}
	for l := p.Tail; l <= p.Net.Last(); l++ {
		if !p.Net.Node(l).Activation.PiecewiseStraight() {
			return false
		}
	}
	return true
}

// Sifting says how to sift a case.
type Sifting struct {
	Quiet Quiet
	// Rough lists large spaces in float32, and ends at the first set that seems to unseat the class.
	Rough bool
	// Closing is a bound that need not be improved on, given the worst harm.
	Closing func(worst float64) float64
}

// mostRelisting is how many times the work of the first listing may go into listing its parts again.
const mostRelisting = 40

// Sift is [Prover.List] for deep networks, in which one radius for all sets is wide. Each set belongs to
// one of its crashes. If the radius leaves any set of a crash in doubt, all sets with that crash are listed
// again. They differ less and so get a smaller radius, down to a single set.
func (p *Prover) Sift(c *Case, how Sifting) Listed {
	p.Healthy(c.row)
	s := sieve{Prover: p, Sifting: how, c: c, worst: Listed{Harm: math.Inf(-1)}}
	if p.Listable(c) && !p.Net.Integer() {
		c.lower(s.bound(c.space))
	}
	s.worst.Complete = !p.meter.Halted()
	return s.worst
}

type sieve struct {
	*Prover
	Sifting
	c         *Case
	worst     Listed
	workLimit int64
}

// owner is a crash, with the worst harm of the sets that belong to it.
type owner struct {
	node, index, group int
	alone, harm        float64
}

func (s *sieve) broken() bool { return !s.c.cover.goal.Relative() && s.worst.Harm >= 0 }

// bound holds for every set of a space.
func (s *sieve) bound(sets space.Space) float64 {
	goal, before := s.c.cover.goal, s.meter.Spent
	owners, unowned, complete := s.list(sets)
	if !complete {
		return math.Inf(1)
	}
	worst := unowned
	for _, o := range owners {
		worst = max(worst, o.harm)
	}
	logits, off := s.walked()
	radius := s.harmRadius(goal, logits, off)
	open := func(bound float64) bool { return bound > s.Closing(s.worst.Harm) && !s.broken() && !s.meter.Halted() }
	if open(covering(worst, radius)) {
		radius = min(radius, s.harmRadius(goal, logits, s.enumerator.CloseRadius()))
	}
	if s.workLimit == 0 {
		s.workLimit = s.meter.Spent + mostRelisting*(s.meter.Spent-before)
	}
	bound := covering(unowned, radius)
	if sets.Free() == 0 && open(bound) { // a backward pass takes each sum's noise as the interval that it is
		set := &Case{cover: s.c.cover, bound: bound, row: s.c.row, space: sets}
		s.Relax(set, Relaxation{Method: Method{Alone: true}, Enough: s.Closing(s.worst.Harm), HealthyLines: true})
		return set.bound
	}
	for _, o := range owners {
		own := covering(o.harm, radius)
		// A smaller bound on the error is of use even if it leaves the case open.
		if open(own) && own > bound && (goal.Relative() || !open(bound)) && s.meter.Spent < s.workLimit {
			// The first part is the one in which the site is known to crash.
			own = min(own, s.bound(sets.Split(s.Net, o.group, []space.Span{{Node: o.node, From: o.index, To: o.index + 1}})[0]))
		}
		bound = max(bound, own)
	}
	return bound
}

// list walks a space, and gives the crashes that own any set, the worst first. The set with no free crash has no owner.
func (s *sieve) list(sets space.Space) (owners []owner, unowned float64, complete bool) {
	goal, pinned := s.c.cover.goal, sets.PinnedFaults()
	run := enumerate.Run{Space: sets, Node: s.Net.Last(), Quiet: s.Quiet, Rough: s.Rough && sets.Free() > 1, Alone: !goal.Relative()}
	bySite := s.harmsAlone(run)
	run.Visit = func(logits, _ []float64, crashes enumerate.Crashes) {
		harm := goal.Harm(logits, s.healthy)
		if math.IsNaN(harm) {
			harm = math.Inf(1)
		} else {
			s.worst.note(s.Net, harm, pinned, crashes)
		}
		if run.Rough && s.broken() {
			s.enumerator.Stop()
		}
		var own *owner
		for i := range crashes {
			node, index, group := crashes.Site(i)
			if o := &bySite[node][index]; own == nil || o.alone > own.alone {
				own, o.node, o.index, o.group = o, node, index, group
			}
		}
		if own == nil {
			unowned = harm
		} else if harm > own.harm {
			own.harm = harm
		}
	}
	complete = s.enumerator.Walk(run)
	for _, sites := range bySite {
		for _, o := range sites {
			if o.harm > math.Inf(-1) {
				owners = append(owners, o)
			}
		}
	}
	slices.SortStableFunc(owners, func(a, b owner) int { return cmp.Compare(b.harm, a.harm) })
	return owners, unowned, complete
}

// harmsAlone makes an owner of each site, by node. A set belongs to its crash that does most harm alone,
// so that few own the worst sets. Any other choice would be as sound.
func (s *sieve) harmsAlone(run enumerate.Run) [][]owner {
	bySite, singles := make([][]owner, s.Net.Last()+1), space.Group{Count: 1}
	for _, group := range run.Space.Groups {
		singles.Spans = append(singles.Spans, group.Spans...)
	}
	slices.SortStableFunc(singles.Spans, func(a, b space.Span) int { return a.Node - b.Node })
	for _, span := range singles.Spans {
		if bySite[span.Node] == nil {
			bySite[span.Node] = slices.Repeat([]owner{{alone: math.Inf(-1), harm: math.Inf(-1)}}, s.Net.At(span.Node).Sites)
		}
	}
	if run.Space.Free() > 1 {
		run.Space.Groups = []space.Group{singles}
		run.Visit = func(logits, _ []float64, crashes enumerate.Crashes) {
			if len(crashes) > 0 {
				node, index, _ := crashes.Site(0)
				bySite[node][index].alone = s.c.cover.goal.Harm(logits, s.healthy)
			}
		}
		s.enumerator.Walk(run)
	}
	return bySite
}
