package relax

import (
	"math"
	"slices"

	"ftnet/lint/prove/internal/prepared"
	"ftnet/lint/prove/internal/space"
	"ftnet/models"
)

// Cut says which part of a case to divide.
type Cut uint8

// The cuts.
const (
	NoCut    Cut = iota // nothing that can be divided would tighten the bound
	CutInput            // halve the range of input Index
	CutValue            // halve the values of pinned fault Index
	CutGroup            // split Chosen off group Index
)

// Split is the cut that is most likely to tighten a bound.
type Split struct {
	Cut    Cut
	Index  int
	Chosen []space.Span
}

// groupWeight discounts a cut among faults: halving a range halves its width, but half of a
// group's places do nearly as much harm as all of them.
const groupWeight = 0.3

// Split picks a cut for the case that Bound was last given. Each choice is scored by the
// uncertainty that it feeds in, times how much the outputs could amplify that.
func (b *Bounder) Split(s space.Space) Split {
	pull := b.pulls()
	best, top := Split{}, 0.0
	consider := func(split Split, score float64) {
		if score > top {
			best, top = split, score
		}
	}
	for j, v := range b.box {
		if divisible(v) {
			consider(Split{Cut: CutInput, Index: j}, pull[0][j]*v.Width()/2)
		}
	}
	for p, f := range s.Pinned {
		if divisible(f.Values) {
			weight := pull[f.Layer][f.Neuron]
			if f.Synapse {
				weight *= b.steepest(f.Layer, f.Neuron) * b.gain(f.Layer, f.Neuron, f.From)
			}
			consider(Split{Cut: CutValue, Index: p}, weight*f.Values.Width()/2)
		}
	}
	matters := func(l, place int) float64 { return b.matters(pull, l, place) }
	for g, group := range s.Groups {
		// Faults that only the linear output sees are already combined exactly.
		if group.First() < len(b.net.Model.Sites(b.net.Network)) {
			consider(Split{Cut: CutGroup, Index: g}, groupWeight*float64(group.Count)*b.mostMatters(pull, group))
		}
	}
	if best.Cut == CutGroup {
		best.Chosen = s.Groups[best.Index].Choose(matters)
	}
	return best
}

// divisible stops halving well before the ends of a range meet in floating point.
func divisible(v models.Interval) bool {
	return v.Bounded() && v.Width() > 1e-12*v.Magnitude()+1e-100
}

// pulls has, for each neuron and input, how much the outputs could amplify a change in it.
func (b *Bounder) pulls() [][]float64 {
	last := b.net.Last()
	pull := make([][]float64, last+1)
	pull[last] = slices.Repeat([]float64{1}, b.net.Outputs())
	for l := last; l > 1; l-- {
		pull[l-1] = b.net.Spread(l, pull[l], func(i int) float64 { return b.steepest(l, i) })
	}
	pull[0] = make([]float64, b.net.Inputs())
	for i := 0; i < len(pull[1]) && !b.point; i++ {
		weight := pull[1][i] * b.steepest(1, i)
		for j := range pull[0] {
			pull[0][j] += weight * b.gain(1, i, j)
		}
	}
	b.meter.Charge(b.net.MultiplyAdds()*prepared.CostScalar/2 + b.net.Neurons()*prepared.CostInterval)
	return pull
}

// steepest is the largest slope of a neuron in either network.
func (b *Bounder) steepest(l, i int) float64 {
	if l == b.net.Last() {
		return 1
	}
	return b.chordSlopes(l, i).Magnitude()
}

// gain is the most that a pre-activation moves with one of its inputs.
func (b *Bounder) gain(l, i, j int) float64 {
	layer := b.net.Layer(l)
	weight := layer.Row(i)[j]
	if !layer.Radial() {
		return math.Abs(weight)
	}
	// Beyond a few widths from its centre, a Gaussian is flat.
	return 2 * min(minus(b.box[j], models.Point(weight)).Magnitude()+math.Sqrt(layer.Sigma[i]), 3*math.Sqrt(layer.Sigma[i])) / layer.Sigma[i]
}

// matters scores the harm of a fault at one place. A dead neuron's is 0.
func (b *Bounder) matters(pull [][]float64, l, place int) float64 {
	f := b.net.Site(l, place)
	if !f.Synapse {
		return times(pull[l][place], minus(b.net.Carried(l, place), at(b.faulty.stages[l].y, place)).Magnitude())
	}
	change := termChange(b.net.Layer(l), f.Neuron, f.From, b.net.Carried(l-1, f.From), at(b.faulty.stages[l-1].y, f.From))
	return times(pull[l][f.Neuron]*b.steepest(l, f.Neuron), change.Magnitude())
}

func (b *Bounder) mostMatters(pull [][]float64, g space.Group) float64 {
	most := 0.0
	for _, span := range g.Spans {
		if !b.net.Model.OnSynapses() {
			for place := span.From; place < span.To; place++ {
				most = max(most, b.matters(pull, span.Layer, place))
			}
			continue
		}
		// The ranked effects spare a visit to every connection.
		l, in := span.Layer, b.net.Layer(span.Layer).In
		for i := span.From / in; i*in < span.To; i++ {
			most = max(most, times(pull[l][i]*b.steepest(l, i), b.faulty.stages[l].freeSynapses(i).Magnitude()/float64(g.Count)))
		}
	}
	return most
}

// times is a product in which nothing times infinity is nothing.
func times(a, b float64) float64 {
	if a == 0 || b == 0 {
		return 0
	}
	return a * b
}
