package prove

import (
	"sync"
	"sync/atomic"

	"ftnet/internal/batch"
	"ftnet/internal/parallel"
	"ftnet/lint/bound"
	"ftnet/lint/prove/internal/prepared"
	"ftnet/lint/prove/internal/relax"
	"ftnet/lint/prove/internal/space"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// prover is what the searches of one run share.
type prover struct {
	question Question
	net      *prepared.Network
	extent   models.Box // holds the domain
	shape    bound.Shape
	goals

	root          *region
	keptBytes     int
	singles       space.Space // every single fault
	sweeps        []sweep     // by row
	rightRows     func() []int
	errorSearches []*errorSearch
	classSearches []*classSearch
	holders       []holder

	workers         []*worker
	stop            atomic.Bool
	work, workLimit int64 // in multiply-adds
}

func newProver(q Question) *prover {
	q.Network = op.Graph(q.Network)
	if q.Box == nil {
		q.Box = models.UnlimitedBox(q.Network.Inputs())
	}
	extent := q.Box
	if q.Rows.Rows > 0 {
		extent = q.Rows.Extent()
	}
	shape := bound.Of(q.Network, q.Behaviour, q.theoremBox(extent))
	s := &prover{
		question: q, net: prepared.New(q.Network, q.Behaviour, q.Box, q.Precision),
		extent: extent, shape: shape, root: &region{box: q.Box},
		sweeps: make([]sweep, q.Rows.Rows), workers: make([]*worker, parallel.Workers()),
	}
	s.net.FromExact = q.FromExact && s.net.Target.Rounds()
	s.singles = space.Whole(s.net, fault.Count{1})
	s.rightRows = sync.OnceValue(func() []int { return q.RightRows(batch.Outputs(q.Network, q.Rows, nil)) })
	s.setGoals()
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
		w.bounderRow, w.enumeratorRow = noRow, noRow
		job(w, index)
		total.Add(w.meter.Spent)
	})
	s.work += total.Load()
	return total.Load()
}

// keepHealthy bounds the healthy network once for each new region among the nodes.
func (s *prover) keepHealthy(nodes []*node) {
	if s.net.Last() == 2 {
		return // looking the ranges up would cost as much as finding them
	}
	var fresh []*region
	listed := map[*region]bool{}
	for _, n := range nodes {
		if r := n.region; r != nil && n.next == useLinear && r.healthy == nil && !listed[r] && s.keptBytes < mostKeptBytes {
			fresh, listed[r] = append(fresh, r), true
			s.keptBytes += s.keptSize(r)
		}
	}
	s.spread(len(fresh), func(w *worker, i int) {
		w.bounder.Enter(fresh[i].box, fresh[i].around, relax.Linear)
		fresh[i].healthy = w.bounder.Healthy()
	})
}
