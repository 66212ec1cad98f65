package relax

import (
	"slices"

	"ftnet/internal/rounding"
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
		// The values of a channel need not agree, so the halves of their range would not cover them.
		if divisible(f.Values) && !f.Channel && (b.box.Bounded() || 8*f.Values.Width() > b.net.ValuesOf(f.Fault).Width()) {
			weight := pull[f.Node][f.Neuron]
			if f.Synapse {
				weight *= b.steepest(f.Node, f.Neuron) * b.net.Gain(f.Node, f.Neuron, f.From)
			}
			faults.consider(CutValue, p, weight*f.Values.Width()/2)
		}
	}
	for g, group := range s.Groups {
		// Faults that only the logits see are already combined exactly, one logit at a time.
		if b.onlyLogitsSee(group.First()) && b.goal.Head.Monotone() {
			continue
		}
		most := 0.0
		group.EachNeuron(b.net, func(l, i int) { most = max(most, b.matters(pull, l, i)) })
		faults.consider(CutGroup, g, groupWeight*float64(group.Count)*most)
	}
	if faults.Cut == CutGroup {
		faults.Chosen = s.Groups[faults.Index].Choose(b.net, func(l, i int) float64 { return b.matters(pull, l, i) }, b.pushScores())
	}
	return inputs, faults
}

// divisible stops halving well before the ends of a range meet in floating point.
func divisible(v models.Interval) bool {
	return v.Bounded() && v.Width() > 1e-12*v.Magnitude()+1e-100
}

// onlyLogitsSee reports whether nothing but linear operators lies between node l and the logits.
func (b *Bounder) onlyLogitsSee(l int) bool {
	for k := l; k <= b.net.Last(); k++ {
		afterFault := k > l || b.net.Model.OnSynapses()
		if afterFault && (b.net.At(k).Curved != nil || b.net.Node(k).Activation.Kind != models.Identity) || k > l && b.net.At(k).Sites > 0 {
			return false
		}
	}
	return true
}

// pulls has, for each value and input, how much the outputs could amplify a change in it.
func (b *Bounder) pulls() [][]float64 {
	weights, down := slices.Repeat([]float64{1}, b.net.Outputs()), 0
	for k := 0; k < len(weights) && b.goal.Head.Softmax == ""; k++ {
		weights[k] = b.goal.WeighOne(k, b.goal.Head.ScaleOf(k))
	}
	if b.point {
		down = b.net.Failing[0]
	}
	b.meter.Charge(b.net.MultiplyAdds*prepared.CostScalar/2 + (b.net.Values-b.net.Outputs())*prepared.CostInterval)
	return b.net.Sensitivity(weights, down, b.steepest)
}

// steepest is the largest slope of a neuron in either network.
func (b *Bounder) steepest(l, i int) float64 {
	if l == b.net.Last() {
		return 1
	}
	s := b.faulty.stages[l]
	z := at(b.healthy.stages[l].z, i).Hull(at(s.z, i)).Widen(s.pushes.total(i))
	return min(b.net.Node(l).Activation.Slopes(z).Magnitude(), b.net.Node(l).Activation.K())
}

// matters scores the harm of one fault of a neuron or channel, or into a neuron. A dead neuron's is 0.
func (b *Bounder) matters(pull [][]float64, l, site int) (score float64) {
	s, plane := b.faulty.stages[l], b.net.NeuronsPerSite(l)
	for i := site * plane; i < (site+1)*plane; i++ {
		change := 0.0
		if !b.net.Model.OnSynapses() {
			change = minus(b.net.Emitted(l), at(s.y, i)).Magnitude()
		}
		for _, e := range s.effects {
			change = max(change, at(e.ranks[0], i).Magnitude())
		}
		score += rounding.MulUp(pull[l][i], change)
	}
	return score
}

// pushScores scores a connection among those into the same neuron.
func (b *Bounder) pushScores() func(l, i, from int) float64 {
	var sent []models.Interval
	return func(l, i, from int) float64 {
		if sent == nil {
			sent = b.received(b.faulty, l)
		}
		return b.termChange(l, i, from, b.net.At(l).Carried()[from], sent[from]).Magnitude()
	}
}
