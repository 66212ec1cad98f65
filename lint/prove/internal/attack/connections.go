package attack

import (
	"math"
	"slices"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models/fault"
	"ftnet/models/kernel"
)

// measurePerturbations finds how far one more faulty connection can move each sum of node l, each way.
func (a *Attacker) measurePerturbations(l int) {
	if a.faulty.perturbationsKnown[l] {
		return // they are the same for every direction
	}
	a.faulty.perturbationsKnown[l] = true
	facts, sent := a.net.At(l), a.faulty.tile.Received(l)
	rises, falls := a.perturbations[l].Hi, a.perturbations[l].Lo
	clear(rises)
	clear(falls)
	if facts.Dense != nil {
		up, down := kernel.NewIntervals(facts.In), kernel.NewIntervals(facts.In)
		for j, values := range a.carried[l] {
			up.Lo[j], up.Hi[j] = values.Lo-sent[j], values.Hi-sent[j]
			down.Lo[j], down.Hi[j] = -up.Hi[j], -up.Lo[j]
		}
		up.Peak(rises, facts.Dense.Weights.Values)
		down.Peak(falls, facts.Dense.Weights.Values)
		a.meter.Charge(2 * facts.MultiplyAdds * prepared.CostStreamed)
	}
	for i := range facts.Width {
		if facts.Dense == nil || a.hit[i] {
			_, rises[i] = a.strongest(l, i, 1)
			_, falls[i] = a.strongest(l, i, -1)
		}
	}
}

// strongest finds the healthy connection that would move a neuron's sum furthest in one way, ±1.
func (a *Attacker) strongest(l, i int, way float64) (best fault.Fault, perturbation float64) {
	facts, sent := a.net.At(l), a.faulty.tile.Received(l)
	weights := facts.Connected.Parameters()[0].Values[i*facts.In:]
	for j, values := range a.carried[l] {
		options := []float64{values.Lo, values.Hi, values.Clamp(weights[j])} // a radial term is least at its centre
		if values.Lo == values.Hi {
			options = options[:1]
		}
		for _, value := range options {
			change := way * (facts.Connected.Term(i, j, value) - facts.Connected.Term(i, j, sent[j]))
			if change <= perturbation && best.Synapse {
				continue
			}
			f := fault.Fault{Layer: a.net.At(l).Layer, Neuron: i, Synapse: true, From: j}
			if !a.hit[i] || !slices.ContainsFunc(a.faulty.faults, func(taken fault.Fault) bool { return taken.Site() == f }) {
				best, best.Value, perturbation = f, value, change
			}
		}
	}
	a.meter.Charge(facts.In*6*prepared.CostScalar + prepared.CostInterval)
	return best, max(perturbation, 0)
}

// bestInto gives the gain of the most harmful connection into a neuron, with the way of its perturbation
// in place of a value. It takes the neuron's own response exactly, since a saturated neuron has
// no slope to go by.
func (a *Attacker) bestInto(l, i int) candidate {
	e, best := a.faulty, candidate{Fault: fault.Fault{Layer: a.net.At(l).Layer, Neuron: i, Synapse: true}}
	for _, perturbation := range [2]float64{a.perturbations[l].Hi[i], -a.perturbations[l].Lo[i]} {
		gain := e.byOutput[l][i] * (a.net.Node(l).Activation.Eval(e.sums[l][i]+perturbation) - e.outputs(l)[i])
		if perturbation != 0 && gain > best.gain {
			best.gain, best.Value = gain, math.Copysign(1, perturbation)
		}
	}
	return best
}
