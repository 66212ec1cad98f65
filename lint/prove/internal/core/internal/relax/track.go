// Package relax bounds the harm of every fault set in a space, over a box of inputs, by interval
// arithmetic and by backward linear relaxation. docs/bounds.md derives each step.
//
// It follows three tracks through the nodes: the healthy network, the faulty one, and their
// difference. One backward pass serves them all, since a track only supplies ranges and lines.
package relax

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
	"ftnet/models/kernel"
)

// ranges is an interval for each neuron.
type ranges = kernel.Intervals

func at(r ranges, j int) models.Interval { return models.Interval{Lo: r.Lo[j], Hi: r.Hi[j]} }

func set(r ranges, j int, v models.Interval) { r.Lo[j], r.Hi[j] = v.Lo, v.Hi }

func assign(to, from ranges) {
	copy(to.Lo, from.Lo)
	copy(to.Hi, from.Hi)
}

func fill(r ranges, v models.Interval) {
	for j := range r.Hi {
		set(r, j, v)
	}
}

// overlap keeps what two sound ranges share. An end of b that overflow left undefined says nothing.
func overlap(a, b models.Interval) models.Interval {
	if b.Lo > a.Lo && b.Lo <= math.MaxFloat64 {
		a.Lo = b.Lo
	}
	if b.Hi < a.Hi && b.Hi >= -math.MaxFloat64 {
		a.Hi = b.Hi
	}
	return a
}

func narrow(r ranges, j int, v models.Interval) { set(r, j, overlap(at(r, j), v)) }

func plus(a, b models.Interval) models.Interval {
	return models.Interval{Lo: a.Lo + b.Lo, Hi: a.Hi + b.Hi}
}

func minus(a, b models.Interval) models.Interval {
	return models.Interval{Lo: a.Lo - b.Hi, Hi: a.Hi - b.Lo}
}

// outward covers the rounding of the one addition that made each end.
func outward(v models.Interval) models.Interval {
	return models.Interval{Lo: v.Lo - math.Abs(v.Lo)*0x1p-51, Hi: v.Hi + math.Abs(v.Hi)*0x1p-51}
}

// stage is what a track knows of one node. Its pre-activations are Σ w·ŷ + rest, where ŷ is what
// its sources send on: their y, plus the effects of their free faults. A curved operator has its
// tangents' slopes for w.
type stage struct {
	z ranges // pre-activations
	y ranges // outputs, with the pinned faults but none of this layer's free ones

	// rest is the part of z that no weight explains: the offset or a tangent's rest, pinned
	// connections and rounding.
	rest                   ranges
	tangents               []models.Tangent
	noise                  []float64 // the target's rounding of a curved operator
	size                   []float64 // the summed magnitudes of a pre-activation's terms
	products, productSizes []float64 // see [Bounder.sumRow]
	// slope and offset hold y between two lines in Σ w·y: the rest is folded into the offset.
	slope, offset ranges
	// inner has the most of each lower line, and the least of each upper line.
	inner ranges
	// magnitude is ± the most that a neuron sends on, healthy or not.
	magnitude ranges
	sentInAll float64 // the sum of those magnitudes
	// slip, on the healthy track, is ± how far the target's y can be from the exact one, where the
	// error is taken from that. Otherwise it is 0.
	slip ranges

	effects []effect
	pinned  []space.Pinned
	// perturbations is of z. Where a run goes on, pending is what they do to y, in place of effects.
	perturbations, pending perturbations
	// driftLines has, for each input, the slope and the offset of a line over ρ·|y|. It is empty unless passes take in drift.
	driftLines ranges

	bounded  bool // whether magnitude is finite, so that a pass can end here
	passable bool // whether a pass can go on through this node
}

func newStage(n int) *stage {
	s := &stage{size: make([]float64, n)}
	for _, r := range []*ranges{&s.z, &s.y, &s.rest, &s.slope, &s.offset, &s.inner, &s.magnitude, &s.slip} {
		*r = kernel.NewIntervals(n)
	}
	return s
}

// track is one quantity followed through the network. stages[0] is the input.
type track struct {
	stages    []*stage // may point at another track's, where the two are the same
	own       []*stage
	fork      int        // the last node that computes what the healthy network does
	reachable *Reachable // if set, the outputs at the fork
}

func newTrack(net *prepared.Network) *track {
	t := &track{}
	for l := 0; l <= net.Last(); l++ {
		s := newStage(net.Width(l))
		if net.At(l).Curved != nil {
			s.tangents, s.noise = make([]models.Tangent, len(s.size)), make([]float64, len(s.size))
		}
		t.own = append(t.own, s)
	}
	t.stages = append(t.stages, t.own...)
	return t
}

// begin returns the track's own stage for node l, with nothing known yet.
func (t *track) begin(l int) *stage {
	s := t.own[l]
	t.stages[l], s.effects, s.pinned, s.passable = s, s.effects[:0], s.pinned[:0], false
	s.perturbations, s.pending, s.driftLines = perturbations{}, perturbations{}, ranges{}
	fill(s.z, models.Everything())
	return s
}

// passes reports whether a pass from node l would go through any of its sources that lie above the floor.
func (t *track) passes(node *models.Node, floor int) bool {
	return slices.ContainsFunc(node.From, func(from int) bool { return from > floor && t.stages[from].passable })
}

// passesDownTo reports whether a pass can go through every node above the floor.
func (t *track) passesDownTo(floor int) bool {
	return !slices.ContainsFunc(t.stages[floor+1:], func(s *stage) bool { return !s.passable })
}

// sources says whether all that a node receives is bounded, and adds up its magnitudes.
func (t *track) sources(node *models.Node) (bounded bool, received float64) {
	bounded = true
	for _, from := range node.From {
		bounded, received = bounded && t.stages[from].bounded, received+t.stages[from].sentInAll
	}
	return bounded, received
}

// joined is one kind of range of all a node's sources, one after another.
func (b *Bounder) joined(t *track, l int, of func(*stage) ranges) ranges {
	sources := b.net.Node(l).From
	if len(sources) == 1 {
		return of(t.stages[sources[0]])
	}
	all, start := b.pool.ranges(b.net.At(l).In), 0
	for _, from := range sources {
		copy(all.Lo[start:], of(t.stages[from]).Lo)
		start += copy(all.Hi[start:], of(t.stages[from]).Hi)
	}
	return all
}

func outputsOf(s *stage) ranges    { return s.y }
func magnitudesOf(s *stage) ranges { return s.magnitude }
func slipOf(s *stage) ranges       { return s.slip }

// received holds each input of node l, whichever free faults occur.
func (b *Bounder) received(t *track, l int) []models.Interval { return b.inputs(t, l, true) }

// inputs is received, with or without the perturbations that are pending in a run.
func (b *Bounder) inputs(t *track, l int, pending bool) []models.Interval {
	received := make([]models.Interval, 0, b.net.At(l).In)
	for _, from := range b.net.Node(l).From {
		s := t.stages[from]
		for j := range s.size {
			sent := s.sent(j)
			if len(s.effects) > 0 && sent != (models.Interval{}) {
				sent = sent.Widen(b.net.ProofRounding(s.magnitude.Hi[j], b.faults)).Sane()
			}
			if pending && s.pending.depth > 0 {
				up, down := s.pending.of(j)
				sent = models.Interval{Lo: sent.Lo - floats.Sum(down), Hi: sent.Hi + floats.Sum(up)}
				sent = sent.Widen(b.net.ProofRounding(sent.Magnitude(), b.faults)).Sane()
			}
			received = append(received, sent)
		}
	}
	return received
}

// Reachable is a finite set of values for one node's outputs, each exact up to Radius. No later node
// may read an earlier one.
type Reachable struct {
	Node   int
	Points models.Matrix
	Radius []float64

	packed kernel.Packed[float64]
	radius ranges // ± Radius
}

// pool hands out vectors, and takes them all back at once.
type pool struct {
	memory []float64
	used   int
}

func (p *pool) vector(n int) []float64 {
	if p.used+n > len(p.memory) {
		p.memory, p.used = make([]float64, 2*(len(p.memory)+n)), 0
	}
	v := p.memory[p.used : p.used+n : p.used+n]
	p.used += n
	clear(v)
	return v
}

func (p *pool) ranges(n int) ranges { return ranges{Lo: p.vector(n), Hi: p.vector(n)} }
