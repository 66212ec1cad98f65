// Package branch scores the ways to divide a case. It proves nothing: a poor score only costs time.
package branch

import (
	"slices"

	"ftnet/internal/rounding"
	"ftnet/lint/prove/internal/core"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
	"ftnet/models/fault"
)

// Choice is a split with its score: the uncertainty that the divided part feeds in, times how much
// the outputs could amplify that.
type Choice struct {
	core.Split
	Score float64
}

func (c *Choice) consider(cut core.Cut, index int, score float64) {
	if score > c.Score {
		*c = Choice{core.Split{Cut: cut, Index: index}, score}
	}
}

// groupWeight discounts a cut among faults: halving a range halves its width, but half of a
// group's sites do nearly as much harm as all of them.
const groupWeight = 0.3

type scorer struct {
	net         *prepared.Network
	ranges      core.Ranges
	sensitivity [][]float64
	confined    *space.Pinned
}

// Best picks the best cut of the inputs, and the best of the faults, for the case that the prover
// has just relaxed.
func Best(p *core.Prover, meter *prepared.Meter, c *core.Case, goal *prepared.Goal) (inputs, faults Choice) {
	net, sets := p.Net, c.Space()
	s, weights := scorer{net: net, ranges: p.Ranges(), confined: sets.Confined}, slices.Repeat([]float64{1}, net.Outputs())
	for k := 0; k < len(weights) && goal.Head.Softmax == ""; k++ {
		weights[k] = goal.WeighOne(k, goal.Head.ScaleOf(k))
	}
	var box models.Box
	down := 0
	if c.Region() != nil {
		box = c.Region().Box()
	} else {
		down = net.Failing[0]
	}
	s.sensitivity = Sensitivity(net, weights, down, s.steepest)
	meter.Charge(net.MultiplyAdds*prepared.CostScalar/2 + (net.Values-net.Outputs())*prepared.CostInterval)

	for j, v := range box {
		if divisible(v) {
			inputs.consider(core.CutInput, j, s.sensitivity[0][j]*v.Width()/2)
		}
	}
	for index, f := range sets.Pinned {
		// Unlimited inputs leave a gap that no halving closes, so a few halvings are enough.
		if divisible(f.Values) && !f.Channel && f.Flips == 0 && (box.Bounded() || 8*f.Values.Width() > net.ValuesOf(f.Fault).Width()) {
			weight := s.sensitivity[f.Node][f.Neuron]
			if f.Synapse {
				weight *= s.steepest(f.Node, f.Neuron) * connectionGain(net, f.Node, f.Neuron, f.From)
			}
			faults.consider(core.CutValue, index, weight*f.Values.Width()/2)
		}
	}
	for g, group := range sets.Groups {
		// Faults that only the logits see are already combined exactly, one logit at a time.
		if net.Model == fault.WeightDrift || net.Model.Paper() && s.onlyLogitsSee(group.First()) && goal.Head.Monotone() && goal.Unsafe == nil {
			continue
		}
		most := 0.0
		for l, i := range group.Neurons(net) {
			most = max(most, s.matters(l, i))
		}
		faults.consider(core.CutGroup, g, groupWeight*float64(group.Count)*most)
	}
	if faults.Cut == core.CutGroup {
		faults.Chosen = s.choose(sets.Groups[faults.Index])
	}
	return inputs, faults
}

// divisible stops halving well before the ends of a range meet in floating point.
func divisible(v models.Interval) bool {
	return v.Bounded() && v.Width() > 1e-12*v.Magnitude()+1e-100
}

// onlyLogitsSee reports whether nothing but linear operators lies between a fault in node l and the logits.
func (s *scorer) onlyLogitsSee(l int) bool {
	for k := l; k <= s.net.Last(); k++ {
		bends := s.net.At(k).Curved != nil || s.net.Node(k).Activation.Kind != models.Identity
		if bends && (k > l || s.net.Model.OnConnections()) || k > l && s.net.At(k).Sites > 0 {
			return false
		}
	}
	return true
}

// steepest is the largest slope of a neuron in either network.
func (s *scorer) steepest(l, i int) float64 {
	a := s.net.Node(l).Activation
	if a.Kind == models.Identity {
		return 1
	}
	return min(a.Slopes(s.ranges.Sums(l, i)).Magnitude(), a.K())
}

// matters scores the harm of one fault of a neuron or channel, or into a neuron. A dead neuron's is 0.
func (s *scorer) matters(l, site int) (score float64) {
	plane, end := s.net.NeuronsPerSite(l), s.net.End(l)
	first := site * plane % s.net.Width(l)
	for i := first; i < first+plane; i++ {
		change := s.ranges.Change(l, i)
		if s.confined != nil && s.confined.Node == end && s.confined.Neuron == i {
			change = s.ranges.Sent(end, i).Width()
		}
		score += rounding.MulUp(s.sensitivity[end][i], change)
	}
	return score
}

// Output halves the range of a neuron through which alone the one free fault of a row's case acts.
// That decides all the neuron's stored values together. It reports false for any other case.
func Output(p *core.Prover, c *core.Case) (core.Split, bool) {
	net, sets := p.Net, c.Space()
	if c.Region() != nil || !net.Model.OnStored() || net.Drift > 0 || sets.Free() != 1 || len(sets.Pinned) > 0 {
		return core.Split{}, false
	}
	group := sets.Groups[0]
	l, n := group.First(), net.SitesPerNeuron(group.First())
	neuron, end := group.Spans[0].From/n, net.End(l)
	if group.Last() != l || (group.Spans[len(group.Spans)-1].To-1)/n != neuron || net.At(l).Plane > 1 || end == net.Last() || group.Size() == 1 {
		return core.Split{}, false
	}
	sent := p.Ranges().Sent(end, neuron)
	return core.Split{Cut: core.CutOutput, Node: end, Index: neuron, At: sent.Mid()}, divisible(sent)
}
