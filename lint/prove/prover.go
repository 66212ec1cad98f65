package prove

import (
	"sync"
	"sync/atomic"

	"ftnet/internal/parallel"
	"ftnet/internal/shard"
	"ftnet/lint/prove/internal/branch"
	"ftnet/lint/prove/internal/core"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
	"ftnet/models/changes/byrow"
	"ftnet/models/fault"
)

// prover is what the searches of one run share.
type prover struct {
	question Question
	problem  *core.Problem
	net      *prepared.Network
	goals

	keptBytes        int
	singles          space.Space      // every single fault
	reach            func() []float64 // see [branch.Reach]
	integerSweepCost func() float64
	sites            func() []int // by layer
	rightRows        func() []int
	errorSearches    []*errorSearch
	classSearches    []*classSearch
	regions          []region
	propertySearches []*propertySearch
	holders          []holder

	// part is the shard that the run is, if any, and seat is that too once the searches are dealt.
	part, seat shard.Shard

	workers         []*worker
	stop            atomic.Bool
	work, workLimit int64 // in multiply-adds
}

func newProver(q Question) *prover {
	if q.Box == nil {
		q.Box = models.UnlimitedBox(q.Network.Inputs())
	}
	problem := core.NewProblem(q.Network, q.Behaviour, q.Precision, q.FromExact, q.Box, q.Rows, q.Radius)
	s := &prover{question: q, problem: problem, net: problem.Net, workers: make([]*worker, parallel.Workers())}
	s.reach = sync.OnceValue(func() []float64 { return branch.Reach(s.net) })
	s.singles = space.Whole(s.net, fault.Count{1})
	s.rightRows = sync.OnceValue(func() []int { return q.RightRows(byrow.Outputs(q.Network, q.Rows)) })
	s.sites = sync.OnceValue(func() []int { return q.Sites(q.Network) })
	s.integerSweepCost = sync.OnceValue(func() float64 { return s.integerCost(s.singles) })
	s.setGoals()
	if q.Property != nil {
		s.setRegions()
	}
	return s
}

// spread runs the jobs of one round on all cores, and returns their work. What a job does
// depends only on the state before the round, never on which worker gets it or when.
func (s *prover) spread(jobs int, job func(w *worker, index int)) int64 {
	var total atomic.Int64
	allowance := s.workLimit - s.work
	parallel.For(jobs, func(slot, index int) {
		if s.workers[slot] == nil {
			s.workers[slot] = newWorker(s)
		}
		w := s.workers[slot]
		w.meter.Spent, w.meter.Allowance = prepared.CostCall, allowance
		w.core.Forget()
		job(w, index)
		total.Add(w.meter.Spent)
	})
	s.work += total.Load()
	return total.Load()
}

// keepHealthy bounds the healthy network once for each new region among the cases.
func (s *prover) keepHealthy(cases []*openCase) {
	if s.net.Last() == 2 {
		return // looking the ranges up would cost as much as finding them
	}
	var fresh []*core.Region
	listed := map[*core.Region]bool{}
	for _, n := range cases {
		if r := n.Region(); r != nil && n.next == useLinear && !s.problem.HasVertices(n.Case) && !r.Kept() && !wide(n.Case) && !listed[r] && s.keptBytes < mostKeptBytes {
			fresh, listed[r] = append(fresh, r), true
			s.keptBytes += s.keptSize(r)
		}
	}
	s.spread(len(fresh), func(w *worker, i int) { w.core.Keep(fresh[i]) })
}
