package relax

import (
	"math"
	"slices"

	"ftnet/lint/prove/internal/prepared"
	"ftnet/lint/prove/internal/space"
	"ftnet/models"
)

// Bounder computes bounds on one goroutine. Call [Bounder.Enter], then [Bounder.Bound].
type Bounder struct {
	net   *prepared.Network
	meter *prepared.Meter

	healthy, faulty, change *track
	pass, healthyPass       *pass
	pool                    pool

	box   models.Box
	point bool // whether the box is one input
	space space.Space
	// faults is the size of the space's largest set.
	faults int
	// oneOutputAtATime is set where each direction of the goal is a single output.
	oneOutputAtATime bool
	// unbounded is set where a float32 deployment could compute an infinity, or where a step that
	// cannot be left half done was halted.
	unbounded, healthyUnbounded bool

	everyNeuron, chosen []int
	received            []models.Interval
}

// New returns a Bounder that charges its work to the meter.
func New(net *prepared.Network, meter *prepared.Meter) *Bounder {
	b := &Bounder{
		net: net, meter: meter, healthy: newTrack(net), faulty: newTrack(net), change: newTrack(net),
		pass: newPass(net, meter), healthyPass: newPass(net, meter), received: make([]models.Interval, net.Inputs()),
	}
	for i := range net.Widest {
		b.everyNeuron = append(b.everyNeuron, i)
	}
	return b
}

// Healthy is the range of every fault-free pre-activation over some box.
type Healthy []ranges

// Effort is how hard [Bounder.Enter] works on the healthy network.
type Effort uint8

// The efforts.
const (
	Intervals Effort = iota
	Linear
	Recall // the known ranges were found for this very box
)

// Enter bounds the healthy network over a box. known, if not nil, holds over a box around it.
func (b *Bounder) Enter(box models.Box, known Healthy, effort Effort) {
	t := b.healthy
	b.box, b.unbounded, b.pool.used, t.floor = box, false, 0, 0
	b.point = !slices.ContainsFunc(box, func(v models.Interval) bool { return v.Lo != v.Hi })
	input := t.begin(0)
	for j, v := range box {
		set(input.y, j, v)
	}
	measure(input)
	for l := 1; l <= b.net.Last(); l++ {
		s := b.openSums(t, l)
		if known != nil {
			assign(s.z, known[l-1])
		}
		if effort != Recall {
			b.intervalSums(t, l)
		}
		if effort == Linear && !b.exact() {
			b.linearSums(t, l, func(i int) bool { return b.moves(l, at(s.z, i)) })
		}
		b.activate(t, l)
		measure(s)
		if effort != Intervals && !b.exact() {
			b.drawLines(t, l)
		}
		t.settle(l)
	}
	b.healthyUnbounded = b.unbounded
}

// exact reports whether the healthy network is known up to the proof's own rounding.
func (b *Bounder) exact() bool { return b.point && !b.net.Single }

// Healthy copies what Enter found.
func (b *Bounder) Healthy() Healthy {
	var known Healthy
	for _, s := range b.healthy.stages[1:] {
		known = append(known, ranges{Lo: slices.Clone(s.z.Lo), Hi: slices.Clone(s.z.Hi)})
	}
	return known
}

// stillOutput is the movement below which a tighter range is not worth a pass.
const stillOutput = 1e-4

// moves reports whether the output of a neuron varies enough over z to matter.
func (b *Bounder) moves(l int, z models.Interval) bool {
	a := b.net.Layer(l).Activation
	if !a.Range().Bounded() || a.PiecewiseStraight() {
		return a.Image(z).Width() > 0
	}
	return a.Image(z).Width() > stillOutput
}

// Method says which tracks get backward passes. With neither, both get intervals. With the
// faulty network alone, the difference is not followed at all.
type Method struct{ Alone, Difference bool }

// Request asks for a bound over the box that was entered.
type Request struct {
	Space  space.Space
	Goal   prepared.Goal
	Method Method
	// Cloud, if set, stands for the layers up to its own, faults and all. The Space then holds
	// only the other faults, and the box is one input.
	Cloud *Cloud
	// Enough is a bound that need not be improved on.
	Enough float64
}

// Result is the bound of each method. It is +Inf where there is none.
type Result struct{ Alone, Difference, Best float64 }

// Bound bounds the harm that any set of the space does at any input of the box.
func (b *Bounder) Bound(r Request) Result {
	b.space, b.faults, b.unbounded, b.pool.used = r.Space, r.Space.Faults(), b.healthyUnbounded, 0
	b.oneOutputAtATime = r.Goal.Relative() || b.net.Outputs() == 1
	differences := r.Goal.Relative() && !b.exact() && (r.Method.Difference || !r.Method.Alone)
	fork := b.fork(r, differences)
	for l := fork + 1; l <= b.net.Last(); l++ {
		b.advance(l, r.Method, differences)
	}
	if result := b.conclude(r, fork, differences); !b.unbounded {
		return result
	}
	return Result{math.Inf(1), math.Inf(1), math.Inf(1)}
}

func (b *Bounder) groupsOn(t *track) []space.Group {
	if t == b.healthy {
		return nil
	}
	return b.space.Groups
}

// fork starts the faulty track and the difference, and returns the last layer in which both
// networks compute the same, though its neurons may then fail.
func (b *Bounder) fork(r Request, differences bool) int {
	l := r.Space.FirstLayer(b.net.Last())
	switch {
	case r.Cloud != nil:
		l = r.Cloud.Layer
	case b.net.Single:
		l = 0
	case b.net.Model.OnSynapses() || l == b.net.Last():
		l--
	}
	healthy := b.healthy.stages[l]
	copy(b.faulty.stages, b.healthy.stages[:l])
	s := b.faulty.begin(l)
	assign(s.z, healthy.z)
	assign(s.y, healthy.y)
	b.faulty.floor, b.faulty.cloud = l, r.Cloud
	if r.Cloud != nil {
		spread(s, r.Cloud)
	}
	b.fail(b.faulty, l)
	if healthy.passable && s.bounded && r.Cloud == nil {
		assign(s.slope, healthy.slope)
		assign(s.offset, healthy.offset)
		assign(s.inner, healthy.inner)
		b.failLines(s)
		for s.passable = true; b.faulty.stages[b.faulty.floor].passable; {
			b.faulty.floor--
		}
	}
	if differences {
		none := b.change.begin(l)
		fill(none.z, models.Interval{})
		fill(none.y, models.Interval{})
		b.change.floor = l
		b.fail(b.change, l)
	}
	return l
}

// fail puts the faults of hidden layer l on a track whose outputs are known.
func (b *Bounder) fail(t *track, l int) {
	switch s := t.stages[l]; {
	case l == 0:
	case !b.net.Model.OnSynapses():
		b.failNeurons(t, l)
	case t == b.faulty:
		b.failSynapses(l)
	default:
		s.effects = append(s.effects, b.faulty.stages[l].effects...)
	}
	measure(t.stages[l])
}

// spread sets a stage's outputs to the extent of a cloud.
func spread(s *stage, c *Cloud) {
	c.packed.Pack(c.Points.Values, c.Points.Cols, c.Points.Rows, 1, c.Points.Cols)
	for j, extent := range c.Points.Extent() {
		set(s.shift, j, widen(models.Interval{}, c.Radius[j]))
		set(s.y, j, outward(widen(extent, c.Radius[j])))
	}
}

// advance takes the faulty track and the difference through layer l, each narrowing the other.
func (b *Bounder) advance(l int, m Method, differences bool) {
	hidden, a := l < b.net.Last(), b.net.Layer(l).Activation
	healthy, faulty := b.healthy.stages[l], b.openSums(b.faulty, l)
	if hidden {
		b.intervalSums(b.faulty, l)
	}
	if differences {
		change := b.openSums(b.change, l)
		if hidden {
			b.intervalSums(b.change, l)
			exchange(healthy, faulty, change)
		}
		if hidden && m.Difference {
			b.linearSums(b.change, l, func(i int) bool { return b.moves(l, at(healthy.z, i).Hull(at(faulty.z, i))) })
			exchange(healthy, faulty, change)
		}
	}
	if !hidden {
		return
	}
	if m.Alone {
		mayFail := b.mayFail(l)
		b.linearSums(b.faulty, l, func(i int) bool {
			return b.moves(l, at(faulty.z, i)) && (mayFail || !a.StraightOn(at(faulty.z, i)))
		})
	}
	b.activate(b.faulty, l)
	if differences {
		exchange(healthy, faulty, b.change.stages[l])
		b.activateChange(l)
	}
	b.finish(b.faulty, l, m.Alone)
	if differences {
		b.finish(b.change, l, m.Difference)
	}
}

// mayFail reports whether a free fault's effect depends on the outputs of layer l.
func (b *Bounder) mayFail(l int) bool {
	next := l
	if b.net.Model.OnSynapses() {
		next++
	}
	return slices.ContainsFunc(b.space.Groups, func(g space.Group) bool { return g.First() <= next && l <= g.Last() })
}

func exchange(healthy, faulty, change *stage) {
	for i := range healthy.size {
		narrow(change.z, i, outward(minus(at(faulty.z, i), at(healthy.z, i))))
		narrow(faulty.z, i, outward(plus(at(healthy.z, i), at(change.z, i))))
	}
}

func (b *Bounder) finish(t *track, l int, lines bool) {
	b.fail(t, l)
	if lines {
		b.drawLines(t, l)
	}
	t.settle(l)
}
