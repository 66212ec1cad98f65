package prove

import (
	"ftnet/lint/prove/internal/attack"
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

// The steps of descent for a clause over a whole region, for one over a part, which goes on from where
// that ended, and for a neuron's range.
const wholeSteps, partSteps, neuronSteps = 24, 6, 6

const cutsTried = 6

// tunedStep bounds a wide case. A whole region first gets plain ranges, and tuned ones only if it stays open.
func (w *worker) tunedStep(c *openCase, a aim) attack.Found {
	how := core.Tuning{ClauseSteps: partSteps}
	if c.depth == 0 {
		how.ClauseSteps = wholeSteps
	}
	if c.next == useTunedRanges {
		how.NeuronSteps = neuronSteps
	}
	w.core.Tune(c.Case, a.enough, how)
	if c.Bound() <= a.enough || w.meter.Halted() {
		return attack.Nothing()
	}
	corner := w.core.Corner()
	if c.depth == 0 && c.next != useTunedRanges {
		c.next = useTunedRanges
	} else {
		c.next, c.split = divide, w.chooseWideSplit(c, a)
	}
	if corner == nil || c.depth > 0 && !a.curious && c.split.Cut == core.CutNeuron {
		return attack.Nothing()
	}
	const steps = 12
	w.attacker.Aim(a.goal, a.count)
	found := w.attacker.Greedy(corner, w.pinnedFaults(c))
	if found.Input == nil {
		return found
	}
	return found.Or(w.attacker.Approach(found, a.within, 0, steps))
}

// chooseWideSplit divides the faults if they would leave most of the gap open even at a single input.
func (w *worker) chooseWideSplit(c *openCase, a aim) core.Split {
	neuron := w.core.NeuronCut(c.Case, cutsTried)
	if neuron.Cut != core.NoCut && c.Space().Faults() == 0 {
		return neuron
	}
	other := w.chooseSplit(c, a)
	if neuron.Cut != core.NoCut && (other.Cut == core.CutInput || other.Cut == core.NoCut) {
		return neuron
	}
	return other
}
