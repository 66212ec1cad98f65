package attack

import (
	"math"
	"slices"

	"ftnet/internal/kernel"
	"ftnet/lint/prove/internal/prepared"
	"ftnet/models/fault"
)

// measurePushes finds how far one more faulty connection can move each sum of layer l, each way.
func (a *Attacker) measurePushes(l int) {
	if a.faulty.pushesKnown[l] {
		return // they are the same for every direction
	}
	a.faulty.pushesKnown[l] = true
	layer, sent := a.net.Layer(l), a.faulty.outputs[l-1]
	rises, falls := a.pushes[l].Hi, a.pushes[l].Lo
	clear(rises)
	clear(falls)
	if !layer.Radial() {
		up, down := kernel.NewSided(layer.In), kernel.NewSided(layer.In)
		for j, values := range a.carried[l-1] {
			up.Lo[j], up.Hi[j] = values.Lo-sent[j], values.Hi-sent[j]
			down.Lo[j], down.Hi[j] = -up.Hi[j], -up.Lo[j]
		}
		up.Peak(rises, layer.Weights)
		down.Peak(falls, layer.Weights)
		a.meter.Charge(2 * len(layer.Weights) * prepared.CostStreamed)
	}
	for i := range layer.Out {
		if layer.Radial() || a.hit[i] {
			_, rises[i] = a.strongest(l, i, 1)
			_, falls[i] = a.strongest(l, i, -1)
		}
	}
}

// strongest finds the healthy connection that would move a neuron's sum furthest in one way, ±1.
func (a *Attacker) strongest(l, i int, way float64) (best fault.Fault, push float64) {
	layer, sent := a.net.Layer(l), a.faulty.outputs[l-1]
	for j, values := range a.carried[l-1] {
		options := []float64{values.Lo, values.Hi, values.Clamp(layer.Row(i)[j])} // a radial term is least at its centre
		if values.Lo == values.Hi {
			options = options[:1]
		}
		for _, value := range options {
			change := way * (layer.Term(i, j, value) - layer.Term(i, j, sent[j]))
			if change <= push && best.Synapse {
				continue
			}
			f := fault.Fault{Layer: l, Neuron: i, Synapse: true, From: j}
			if !a.hit[i] || !slices.ContainsFunc(a.faulty.faults, func(taken fault.Fault) bool { return taken.Site() == f }) {
				best, best.Value, push = f, value, change
			}
		}
	}
	a.meter.Charge(layer.In*6*prepared.CostScalar + prepared.CostInterval)
	return best, max(push, 0)
}

// bestInto gives the gain of the most harmful connection into a neuron, with the way of its push
// in place of a value. It takes the neuron's own response exactly, since a saturated neuron has
// no slope to go by.
func (a *Attacker) bestInto(l, i int) candidate {
	e, best := a.faulty, candidate{Fault: fault.Fault{Layer: l, Neuron: i, Synapse: true}}
	for _, push := range [2]float64{a.pushes[l].Hi[i], -a.pushes[l].Lo[i]} {
		gain := e.byOutput[l][i] * (a.net.Layer(l).Activation.Eval(e.sums[l][i]+push) - e.outputs[l][i])
		if push != 0 && gain > best.gain {
			best.gain, best.Value = gain, math.Copysign(1, push)
		}
	}
	return best
}
