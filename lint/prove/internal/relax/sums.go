package relax

import (
	"math"

	"ftnet/lint/bound"
	"ftnet/lint/prove/internal/prepared"
	"ftnet/models"
)

// openSums begins layer l on a track: it works out the shift, with all rounding in it.
func (b *Bounder) openSums(t *track, l int) *stage {
	s, before, layer := t.begin(l), t.stages[l-1], b.net.Layer(l)
	if b.net.Model.OnSynapses() && t != b.healthy {
		b.pin(s, l)
		if s.pushes = b.faulty.stages[l].pushes; t == b.faulty {
			s.pushes = b.rankPushes(l)
		}
	}
	if before.bounded || layer.Radial() {
		b.net.Sizes(s.size, l, before.magnitude)
	} else {
		for i := range s.size {
			s.size[i] = math.Inf(1)
		}
	}
	fill(s.shift, models.Interval{})
	if t != b.change {
		for i, bias := range layer.Bias {
			set(s.shift, i, models.Point(bias))
			s.size[i] += math.Abs(bias)
		}
	}
	for _, p := range s.pinned {
		term := bound.TermRange(layer, p.Neuron, p.From, p.Values)
		if t == b.change {
			term = termChange(layer, p.Neuron, p.From, p.Values, at(b.healthy.stages[l-1].y, p.From))
		}
		set(s.shift, p.Neuron, plus(at(s.shift, p.Neuron), term))
		s.size[p.Neuron] += term.Magnitude()
	}
	for i := range s.size {
		// The target sums the faulty terms with the rest, as the proof does at the output.
		if b.net.Target.Rounds() || l == b.net.Last() {
			s.size[i] += s.pushes.total(i)
		}
		set(s.shift, i, widen(at(s.shift, i), b.sumError(t, l, i)))
	}
	b.meter.Charge(prepared.CostCall + len(layer.Weights)*prepared.CostStreamed + layer.Out*prepared.CostInterval)
	return s
}

// sumError is the allowance for rounding in a pre-activation. The difference is between two
// evaluations, each of which the target rounds in its own way.
func (b *Bounder) sumError(t *track, l, i int) float64 {
	of := func(t *track) float64 {
		return b.net.Target.SumError(l, i, t.stages[l].size[i], t.stages[l-1].sentInAll+float64(b.faultsOn(t))*b.net.Capacity)
	}
	var target float64
	if t == b.change {
		target = of(b.healthy) + of(b.faulty)
	} else {
		target = of(t)
	}
	// A claim about unlimited inputs assumes that no sum overflows.
	if math.IsInf(target, 1) && b.limited {
		b.unbounded = true
	}
	if b.net.Layer(l).Radial() {
		return target // radialSums counts its own rounding more closely than size allows
	}
	return b.net.OwnError(t.stages[l].size[i], b.faultsOn(t)) + target
}

func (b *Bounder) faultsOn(t *track) int {
	if t == b.healthy {
		return 0
	}
	return b.faults
}

// intervalSums is step 2: it bounds layer l's pre-activations from the ranges of the layer before.
func (b *Bounder) intervalSums(t *track, l int) {
	switch {
	case b.net.Layer(l).Radial():
		b.radialSums(t)
	case !t.stages[l-1].bounded:
	case t == b.healthy:
		b.faultlessSums(l)
	default:
		b.tighten(t, l, b.everyNeuron[:b.net.Width(l)], l-1)
	}
}

// faultlessSums needs no pass, and so no copy of the weights.
func (b *Bounder) faultlessSums(l int) {
	s, y, weights := b.healthy.stages[l], b.healthy.stages[l-1].y, b.net.Layer(l).Weights
	sums := b.pool.ranges(len(s.size))
	assign(sums, s.shift)
	y.Sum(sums.Hi, weights)
	ranges{Lo: y.Hi, Hi: y.Lo}.Sum(sums.Lo, weights)
	for i := range s.size {
		narrow(s.z, i, at(sums, i))
	}
	b.meter.Charge(2 * len(weights) * prepared.CostStreamed)
}

// linearSums is step 3, for the neurons whose lines would gain by it.
func (b *Bounder) linearSums(t *track, l int, gains func(i int) bool) {
	floor := t.floor
	if b.point {
		floor = max(floor, t.fork) // only rounding lies below, which the last passes take in
	}
	if floor >= l-1 || !t.stages[floor].bounded {
		return
	}
	b.chosen = b.chosen[:0]
	for i := range b.net.Width(l) {
		if gains(i) {
			b.chosen = append(b.chosen, i)
		}
	}
	b.tighten(t, l, b.chosen, floor)
}

// tighten narrows pre-activations of layer l by passes down to the floor. Cut short, it leaves
// the remaining ranges as they were, which is sound.
func (b *Bounder) tighten(t *track, l int, neurons []int, floor int) {
	groups := b.groupsOn(t)
	for len(neurons) > 0 && !b.meter.Halted() {
		tile := neurons[:min(len(neurons), rowsPerPass(groups)/2)]
		neurons = neurons[len(tile):]
		b.pass.startOnNeurons(t, l, tile, groups)
		b.pass.descend(t, l-1, floor)
		upper := b.pass.end(t, floor)
		for n, i := range tile {
			narrow(t.stages[l].z, i, models.Interval{Lo: -upper[2*n+1], Hi: upper[2*n]})
		}
	}
}

// radialSums bounds ‖x − c‖²/σ term by term, which is exact for the healthy network.
func (b *Bounder) radialSums(t *track) {
	s, layer := t.stages[1], b.net.Layer(1)
	for i := range layer.Out {
		var sum models.Interval
		if t != b.change {
			received := append(b.received[:0], b.box...)
			for _, p := range s.pinned {
				if p.Neuron == i {
					received[p.From] = models.Point(layer.Row(i)[p.From]) // its term is in the shift
				}
			}
			sum = bound.PreActivationRange(layer, i, received)
		}
		if len(s.pinned) > 0 {
			// The shift may be a difference of terms, which rounds with the terms' size.
			sum = widen(sum, b.net.OwnError(b.healthy.stages[1].z.Hi[i]+at(s.shift, i).Magnitude(), b.faults))
		}
		narrow(s.z, i, outward(plus(sum, at(s.shift, i))))
		if t != b.change && s.z.Lo[i] < 0 {
			narrow(s.z, i, models.Interval{Lo: b.net.Target.LeastDistance(i), Hi: math.Inf(1)})
		}
	}
	b.meter.Charge(len(layer.Weights) * 4 * prepared.CostScalar)
}
