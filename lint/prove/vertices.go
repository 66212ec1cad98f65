package prove

import (
	"math"

	"ftnet/lint/prove/internal/attack"
	"ftnet/lint/prove/internal/branch"
	"ftnet/lint/prove/internal/core"
	"ftnet/models/fault"
)

// A search gets to a case when its bound is the largest, so what is well under that bound can wait: a site's share in
// the common lines below the first of these shares of it, and lines of its own below the second.
const sharedFrom, aloneFrom = 0.5, 0.85

const mostCutsPerInput = 10

// level is the bound up to which work on a case can wait.
func (a aim) level(c *openCase, share float64) float64 {
	level := a.enough
	if a.goal.Relative() && c.depth > 0 {
		level = max(level, share*min(c.Bound(), math.MaxFloat64))
	}
	if a.threshold > 0 && c.Bound() > a.threshold {
		level = max(level, a.threshold)
	}
	return level
}

// atVertices is the step for a case of a deep ReLU chain. It reports false if the case needs another kind of step.
func (w *worker) atVertices(c *openCase, a aim) (attack.Found, bool) {
	// All the faults of a neuron count as one interval here, so in the end only dividing them can settle a case.
	pooled := w.net.Model != fault.Crash && c.Space().Faults() > 0
	if pooled && c.inputCuts > mostCutsPerInput*w.net.Width(0) {
		return attack.Nothing(), false
	}
	before, waiting, alone := c.Region().Box(), a.level(c, sharedFrom), a.level(c, aloneFrom)
	lead, ok := w.core.RelaxAtVertices(c.Case, waiting, func(s core.Shared) bool {
		if s.Bound <= alone && branch.Alone(s) {
			waiting = max(waiting, s.Bound+math.Abs(s.Bound)*0x1p-20) // the case rounds its bounds up
		}
		return s.Bound > alone && branch.Alone(s)
	})
	if !ok {
		return attack.Nothing(), false
	}
	c.next = useLinear
	if c.Bound() <= waiting {
		return attack.Nothing(), true // where to divide it depends on the sites that were left to wait
	}
	if now := c.Region().Box(); !branch.Shrank(before, now) {
		c.split = branch.Input(lead.Blame, before, now)
		if pooled && c.split.Cut == core.NoCut {
			return attack.Nothing(), false
		}
		c.next = divide
	}
	found := w.attacker.AtNeuron(lead.Input, c.Space().PinnedFaults(), lead.Node, lead.Neuron)
	if a.curious || c.next == divide && c.split.Cut == core.NoCut {
		found = found.Or(w.probe(c))
	}
	return w.polish(c, a, found), true
}
