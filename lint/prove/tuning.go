package prove

import (
	"ftnet/lint/prove/internal/attack"
	"ftnet/lint/prove/internal/branch"
	"ftnet/lint/prove/internal/core"
)

// This file is what a worker does with an unsafe set over a box of many inputs, where halving one gains nothing.

// mostHalvedInputs is the most inputs that may vary in a region for it to be divided along them.
const mostHalvedInputs = 12

// wide reports whether a case is better divided at its neurons.
func wide(c *core.Case) bool {
	if c.Region() == nil || c.Goal().Unsafe == nil {
		return false
	}
	varying := 0
	for _, v := range c.Region().Box() {
		if v.Lo < v.Hi {
			varying++
		}
	}
	return varying > mostHalvedInputs && c.Region().Box().Bounded()
}

// The steps of descent for a clause at first, for one that goes on from where that ended, and for a neuron's range.
const firstSteps, furtherSteps, neuronSteps = 24, 6, 6

const cutsTried = 6

// tunedStep bounds a wide case. Its faults are divided first. Its neurons' ranges are then tuned, once, and only then cut.
func (w *worker) tunedStep(c *openCase, a aim) attack.Found {
	how, cutBefore := core.Tuning{ClauseSteps: furtherSteps}, c.KeepsRanges()
	if c.next == useTunedRanges {
		how.NeuronSteps = neuronSteps
	}
	if c.depth == 0 || c.next == useTunedRanges {
		how.ClauseSteps = firstSteps
	}
	w.core.Tune(c.Case, a.enough, how)
	if c.Bound() <= a.enough || w.meter.Halted() {
		return attack.Nothing()
	}
	corner := w.core.Corner()
	var faults branch.Choice
	if c.Space().Faults() > 0 {
		_, faults = branch.Best(w.core, w.meter, c.Case, a.goal)
	}
	switch {
	case faults.Cut == core.CutGroup && (c.Space().Free() <= mostFaultsFirst || !c.KeepsRanges()):
		c.next, c.split = divide, faults.Split
	case !cutBefore && c.next != useTunedRanges:
		c.next = useTunedRanges
	default:
		c.next, c.split = divide, w.neuronOrFaults(c, a, faults.Split)
	}
	if corner == nil || cutBefore && !a.curious && c.split.Cut == core.CutNeuron {
		return attack.Nothing()
	}
	return w.fromCorner(c, a, corner)
}

// mostFaultsFirst is the most free faults that are always divided down to their sites. One that may
// strike anywhere widens every range, which no cut of a neuron undoes.
const mostFaultsFirst = 2

// neuronOrFaults halves an input after all if no neuron is bent.
func (w *worker) neuronOrFaults(c *openCase, a aim, faults core.Split) core.Split {
	neuron := w.core.NeuronCut(c.Case, cutsTried)
	switch {
	case neuron.Cut == core.NoCut:
		return w.chooseSplit(c, a)
	case faults.Cut != core.NoCut && w.faultsLeaveGap(c, a):
		return faults
	default:
		return neuron
	}
}

// fromCorner attacks from the input at which a bound peaks.
func (w *worker) fromCorner(c *openCase, a aim, corner []float64) attack.Found {
	const steps = 12
	w.attacker.Aim(a.goal, a.count)
	found := w.attacker.Greedy(corner, w.pinnedFaults(c))
	if found.Input == nil {
		return found
	}
	return found.Or(w.attacker.Approach(found, a.within, 0, steps))
}
