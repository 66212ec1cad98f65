// Package relax bounds the harm of every fault set in a space, over a box of inputs, by interval
// arithmetic and by backward linear relaxation. docs/bounds.md derives each step.
//
// It follows three tracks through the layers: the healthy network, the faulty one, and their
// difference. One backward pass serves them all, since a track only supplies ranges and lines.
package relax

import (
	"math"

	"ftnet/internal/kernel"
	"ftnet/lint/prove/internal/prepared"
	"ftnet/lint/prove/internal/space"
	"ftnet/models"
)

// ranges is an interval for each neuron.
type ranges = kernel.Sided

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

func widen(v models.Interval, by float64) models.Interval {
	return models.Interval{Lo: v.Lo - by, Hi: v.Hi + by}
}

// outward covers the rounding of the one addition that made each end.
func outward(v models.Interval) models.Interval {
	return models.Interval{Lo: v.Lo - math.Abs(v.Lo)*0x1p-51, Hi: v.Hi + math.Abs(v.Hi)*0x1p-51}
}

// stage is what a track knows of one layer. Its pre-activations are Σ w·ŷ + shift, where ŷ is
// what the stage before sends on: its y, plus the effects of its free faults.
type stage struct {
	z ranges // pre-activations
	y ranges // outputs, with the pinned faults but none of this layer's free ones

	shift ranges    // the bias, pinned connections and rounding
	size  []float64 // the summed magnitudes of a pre-activation's terms
	// slope and offset hold y between two lines in Σ w·y: the shift is folded into the offset.
	slope, offset ranges
	// inner has the most of each lower line, and the least of each upper line.
	inner ranges
	// magnitude is ± the most that a neuron sends on, healthy or not.
	magnitude ranges
	sentInAll float64 // the sum of those magnitudes
	// drift, on the healthy track, is ± how far the target's y can be from the exact one, where the
	// error is taken from that. Otherwise it is 0.
	drift ranges

	effects []effect
	pinned  []space.Pinned
	pushes  pushes

	bounded  bool // whether magnitude is finite, so that a pass can end here
	passable bool // whether a pass can go on through this layer
}

func newStage(n int) *stage {
	s := &stage{size: make([]float64, n)}
	for _, r := range []*ranges{&s.z, &s.y, &s.shift, &s.slope, &s.offset, &s.inner, &s.magnitude, &s.drift} {
		*r = kernel.NewSided(n)
	}
	return s
}

// track is one quantity followed through the network. stages[0] is the input.
type track struct {
	stages []*stage // may point at another track's, where the two are the same
	own    []*stage
	floor  int    // the layer where passes end
	fork   int    // the last layer that computes what the healthy network does
	cloud  *Cloud // if set, the outputs at the floor
}

func newTrack(net *prepared.Network) *track {
	t := &track{}
	for l := 0; l <= net.Last(); l++ {
		t.own = append(t.own, newStage(net.Width(l)))
	}
	t.stages = append(t.stages, t.own...)
	return t
}

// begin returns the track's own stage for layer l, with nothing known yet.
func (t *track) begin(l int) *stage {
	s := t.own[l]
	t.stages[l], s.effects, s.pinned, s.passable = s, s.effects[:0], s.pinned[:0], false
	s.pushes = pushes{}
	fill(s.z, models.Everything())
	return s
}

// settle notes whether passes can go through layer l, or must end on it.
func (t *track) settle(l int) {
	if !t.stages[l].passable {
		t.floor = l
	}
}

// Cloud is a finite set of values for one layer's outputs, each exact up to Radius.
type Cloud struct {
	Layer  int
	Points models.Matrix
	Radius []float64

	packed kernel.Packed[float64]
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
