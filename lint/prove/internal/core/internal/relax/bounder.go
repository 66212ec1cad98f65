package relax

import (
	"math"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
)

// Bounder computes bounds on one goroutine. Call [Bounder.Enter], then [Bounder.Bound].
type Bounder struct {
	net   *prepared.Network
	meter *prepared.Meter

	healthy, faulty, change *track
	pass, healthyPass       *pass
	pool                    pool
	tuner                   *tuner
	descent                 descent

	box     models.Box
	point   bool // whether the box is one input
	alone   bool // whether the healthy network is not followed
	limited bool // whether it is bounded
	space   space.Space
	goal    *prepared.Goal
	// faults is the size of the space's largest set.
	faults int
	// oneOutputAtATime is set where each direction of the goal is a single output, and a dense
	// output layer alone reads the node before it.
	oneOutputAtATime bool
	// unbounded is set where the target could compute an infinity, or where a step that
	// cannot be left half done was halted.
	unbounded, healthyUnbounded bool

	everyNeuron, chosen []int
	logits, deltas      []models.Interval
	scratch             [2][]models.Interval
}

// New returns a Bounder that charges its work to the meter.
func New(net *prepared.Network, meter *prepared.Meter) *Bounder {
	b := &Bounder{
		net: net, meter: meter, healthy: newTrack(net), faulty: newTrack(net), change: newTrack(net),
		pass: newPass(net, meter), healthyPass: newPass(net, meter),
		logits: make([]models.Interval, net.Outputs()), deltas: make([]models.Interval, net.Outputs()),
	}
	b.tuner, b.descent.values = &tuner{living: make([][]int, net.Last()+1), met: make([][]float64, net.Last()+1)}, make([][]float64, net.Last()+1)
	for i := range net.Widest {
		b.everyNeuron = append(b.everyNeuron, i)
	}
	return b
}

// Method says which tracks get backward passes. With neither, both get intervals. With the
// faulty network alone, the difference is not followed at all.
type Method struct{ Alone, Difference bool }

// Request asks for a bound over the box that was entered.
type Request struct {
	Space  space.Space
	Goal   *prepared.Goal
	Method Method
	// Reachable, if set, stands for the layers up to its own, faults and all. The Space then holds
	// only the other faults, and the box is one input.
	Reachable *Reachable
	// Enough is a bound that need not be improved on.
	Enough float64
}

// Result is the bound of each method. It is +Inf where there is none.
type Result struct{ Alone, Difference, Best float64 }

// Bound bounds the harm that any set of the space does at any input of the box.
func (b *Bounder) Bound(r Request) Result {
	b.ask(r)
	differences := r.Goal.Relative() && !b.point && (r.Method.Difference || !r.Method.Alone)
	fork := b.fork(r, differences)
	for l := fork + 1; l < b.net.Last(); l++ {
		b.advance(l, r, differences)
	}
	b.openSums(b.faulty, b.net.Last())
	if differences {
		b.openSums(b.change, b.net.Last())
	}
	var result Result
	if r.Goal.Unsafe != nil {
		result = b.refute(r)
	} else {
		result = b.conclude(r, fork, differences)
	}
	if b.unbounded {
		return Result{math.Inf(1), math.Inf(1), math.Inf(1)}
	}
	return result
}

func (b *Bounder) groupsOn(t *track) []space.Group {
	if t == b.healthy {
		return nil
	}
	return b.space.Groups
}

func (b *Bounder) ask(r Request) {
	b.space, b.faults, b.unbounded, b.pool.used = r.Space, r.Space.Faults(), b.healthyUnbounded, 0
	b.goal, b.oneOutputAtATime = r.Goal, b.net.Model.OnConnections() && (r.Goal.Relative() || b.net.Outputs() == 1) && b.net.Follows(b.net.Last()) && b.net.At(b.net.Last()).Dense != nil
}
