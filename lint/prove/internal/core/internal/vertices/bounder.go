// Package vertices bounds a deep chain of dense ReLU layers over a box with few inputs, under known
// crashes and at most one more, or under one fault of another kind. docs/bounds.md derives each step.
//
// It is a backward linear relaxation in which a line's offset is not one number. It has a value at each
// vertex of the box, which is interpolated inside, and an addition for each site that may fail. So a
// neuron pays for its chord only where it needs it, and one pass serves the healthy network and all single faults.
package vertices

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/kernel"
	"ftnet/models/op"
	"ftnet/models/property"
)

const (
	mostInputs  = 32
	mostAxes    = 5 // inputs that the vertices range over; the others count as intervals
	mostNeurons = 4096
	// No coefficient, input or constant exceeds largest, so no sum of a pass can overflow.
	largest = 1e100
)

// Bounder computes bounds on one goroutine.
type Bounder struct {
	net   *prepared.Network
	meter *prepared.Meter

	firstValue []int     // by node, the number of its first neuron among all
	inputGains []float64 // how much the first layer makes of each input

	box    models.Box
	axes   []int // bit k of a vertex's number says at which end of input axes[k] it lies
	count  int   // of vertices
	points kernel.Packed[float64]
	ones   kernel.Packed[float64]
	others kernel.Intervals // the ranges of the inputs that are no axis, and 0 for the axes

	healthy, reference, single track
	neurons                    []int             // those of the node in hand that are not known to be silent
	received                   []models.Interval // by that node
	pass
	judge
	change
}

// Suits reports whether a network is a chain of dense layers that a Bounder takes.
func Suits(net *prepared.Network) bool {
	if net.Last() < 3 || net.Width(0) > mostInputs || net.Values > mostNeurons || net.Integer() || net.Drift > 0 {
		return false
	}
	gain := 1.0
	for l := 1; l <= net.Last(); l++ {
		facts, kind := net.At(l), models.ReLU
		if l == net.Last() {
			kind = models.Identity
		}
		if facts.Dense == nil || !net.Follows(l) || net.Node(l).Activation.Kind != kind || !(slices.Max(facts.OffsetSizes) < largest) {
			return false
		}
		if net.OnSums() && facts.Sites > 0 && facts.Plane != 1 {
			return false
		}
		gain *= 4 * max(1, float64(facts.In)*op.WeightMax(facts.Dense))
	}
	return gain < largest
}

// New returns a Bounder for a network that [Suits] it, and charges its work to the meter.
func New(net *prepared.Network, meter *prepared.Meter) *Bounder {
	b := &Bounder{
		net: net, meter: meter, firstValue: make([]int, net.Last()+1), inputGains: make([]float64, net.Width(0)),
		others: kernel.NewIntervals(net.Width(0)), healthy: newTrack(net), reference: newTrack(net), single: newTrack(net),
	}
	for l := 1; l < net.Last(); l++ {
		b.firstValue[l+1] = b.firstValue[l] + net.Width(l)
	}
	for at, weight := range net.At(1).Dense.Weights.Values {
		b.inputGains[at%len(b.inputGains)] += math.Abs(weight)
	}
	b.flat = kernel.NewIntervals(max(1<<mostAxes, net.Values))
	fillWith(b.flat.Hi, 1)
	return b
}

// Takes reports whether a box and a goal are within the Bounder's reach.
func Takes(box models.Box, goal *prepared.Goal) bool {
	if slices.ContainsFunc(box, func(v models.Interval) bool { return !(v.Magnitude() < largest) }) {
		return false
	}
	u := goal.Unsafe
	return u == nil || goal.Head.Softmax == "" && max(len(u.Conditions), len(u.Clauses)) <= mostConditions &&
		!slices.ContainsFunc(u.Conditions, func(c property.Condition) bool { return !moderate(c.Weights, c.Limit) })
}

// enter chooses the axes, and lays out the vertices.
func (b *Bounder) enter(box models.Box) {
	b.box, b.axes = box, b.axes[:0]
	for j, v := range box {
		b.others.Lo[j], b.others.Hi[j] = v.Lo, v.Hi
		if v.Width() > 0 {
			b.axes = append(b.axes, j)
		}
	}
	slices.SortStableFunc(b.axes, func(i, j int) int {
		return cmp.Compare(box[j].Width()*b.inputGains[j], box[i].Width()*b.inputGains[i])
	})
	b.axes = b.axes[:min(len(b.axes), mostAxes)]
	b.count = 1 << len(b.axes)

	points := zeroed(&b.scratch, len(box)*b.count)
	for k, j := range b.axes {
		b.others.Lo[j], b.others.Hi[j] = 0, 0
		for v := range b.count {
			points[j*b.count+v] = [2]float64{box[j].Lo, box[j].Hi}[v>>k&1]
		}
	}
	b.points.Pack(points, len(box), b.count, b.count, 1)
	b.ones.Pack(b.flat.Hi, 1, b.count, 0, 1)

	input := b.healthy.own[0]
	for j, v := range box {
		input.magnitude.Lo[j], input.magnitude.Hi[j] = -v.Magnitude(), v.Magnitude()
	}
}

// sized gives a vector n values long, in its own memory if that has room. Its values are undefined.
func sized(values *[]float64, n int) []float64 {
	*values = slices.Grow((*values)[:0], n)[:n]
	return *values
}

func zeroed(values *[]float64, n int) []float64 {
	clear(sized(values, n))
	return *values
}

func fillWith(values []float64, value float64) {
	for i := range values {
		values[i] = value
	}
}

// above covers the rounding of the one addition that made x.
func above(x float64) float64 { return x + math.Abs(x)*0x1p-51 }

// top is the largest of some values, none of which is NaN.
func top(values []float64) float64 { return values[floats.MaxIdx(values)] }
