package relax

import (
	"math"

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

// Split is a way to divide a case. Its score is the uncertainty that the divided part feeds in,
// times how much the outputs could amplify that.
type Split struct {
	Cut    Cut
	Index  int
	Chosen []space.Span
	Score  float64
}

func (s *Split) consider(cut Cut, index int, score float64) {
	if score > s.Score {
		*s = Split{Cut: cut, Index: index, Score: score}
	}
}

// groupWeight discounts a cut among faults: halving a range halves its width, but half of a
// group's places do nearly as much harm as all of them.
const groupWeight = 0.3

// Splits picks the best cut of the inputs, and the best of the faults, for the case that Bound
// was last given. s is its space, with any faults that a cloud stood for.
func (b *Bounder) Splits(s space.Space) (inputs, faults Split) {
	pull := b.pulls()
	for j, v := range b.box {
		if divisible(v) {
			inputs.consider(CutInput, j, pull[0][j]*v.Width()/2)
		}
	}
	for p, f := range s.Pinned {
		// Unlimited inputs leave a gap that no halving closes, so a few halvings are enough.
		if divisible(f.Values) && (b.box.Bounded() || 8*f.Values.Width() > b.net.ValuesAt(b.net.Network, b.net.Box, f.Fault).Width()) {
			weight := pull[f.Layer][f.Neuron]
			if f.Synapse {
				weight *= b.steepest(f.Layer, f.Neuron) * b.gain(f.Layer, f.Neuron, f.From)
			}
			faults.consider(CutValue, p, weight*f.Values.Width()/2)
		}
	}
	for g, group := range s.Groups {
		// Faults that only the logits see are already combined exactly, one logit at a time.
		if group.First() == len(b.net.Model.Sites(b.net.Network)) && b.goal.Head.Monotone() {
			continue
		}
		most := 0.0
		group.EachNeuron(b.net, func(l, i int) { most = max(most, b.matters(pull, l, i)) })
		faults.consider(CutGroup, g, groupWeight*float64(group.Count)*most)
	}
	if faults.Cut == CutGroup {
		faults.Chosen = s.Groups[faults.Index].Choose(b.net, func(l, i int) float64 { return b.matters(pull, l, i) }, b.pushOf)
	}
	return inputs, faults
}

// divisible stops halving well before the ends of a range meet in floating point.
func divisible(v models.Interval) bool {
	return v.Bounded() && v.Width() > 1e-12*v.Magnitude()+1e-100
}

// pulls has, for each neuron and input, how much the outputs could amplify a change in it.
func (b *Bounder) pulls() [][]float64 {
	last := b.net.Last()
	pull := make([][]float64, last+1)
	pull[last] = make([]float64, b.net.Outputs())
	for k := range pull[last] {
		if pull[last][k] = 1; b.goal.Head.Softmax == "" {
			pull[last][k] = b.goal.WeighOne(k, b.goal.Head.ScaleOf(k))
		}
	}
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
	s := b.faulty.stages[l]
	z := widen(at(b.healthy.stages[l].z, i).Hull(at(s.z, i)), s.pushes.total(i))
	return min(b.net.Layer(l).Activation.Slopes(z).Magnitude(), b.net.Layer(l).Activation.K())
}

// gain is the most that a pre-activation moves with one of its inputs.
func (b *Bounder) gain(l, i, j int) float64 {
	layer := b.net.Layer(l)
	weight := layer.Row(i)[j]
	if !layer.Radial() {
		return math.Abs(weight)
	}
	return 1 / math.Sqrt(layer.Sigma[i]) // about that, within the few widths where a Gaussian is not flat
}

// matters scores the harm of one fault of a neuron, or into it. A dead neuron's is 0.
func (b *Bounder) matters(pull [][]float64, l, i int) float64 {
	s, change := b.faulty.stages[l], 0.0
	if !b.net.Model.OnSynapses() {
		change = minus(b.net.Carried(l, i), at(s.y, i)).Magnitude()
	}
	for _, e := range s.effects {
		change = max(change, at(e.ranks[0], i).Magnitude())
	}
	if pull[l][i] == 0 {
		return 0
	}
	return pull[l][i] * change
}

// pushOf scores a connection among those into the same neuron.
func (b *Bounder) pushOf(l, i, from int) float64 {
	return termChange(b.net.Layer(l), i, from, b.net.Carried(l-1, from), b.faulty.stages[l-1].sent(from)).Magnitude()
}
