package prove

import (
	"ftnet/lint/prove/internal/attack"
	"ftnet/lint/prove/internal/branch"
	"ftnet/lint/prove/internal/core"
)

// atVertices is the step for a case of a deep ReLU chain. It reports false if it found no bound.
func (w *worker) atVertices(c *openCase, a aim) (attack.Found, bool) {
	before := c.Region().Box()
	lead, ok := w.core.RelaxAtVertices(c.Case, a.forNow(), branch.Alone)
	if !ok {
		return attack.Nothing(), false
	}
	if c.next = useLinear; c.Bound() <= a.forNow() {
		return attack.Nothing(), true // where to divide it depends on the sites that were left to wait
	}
	if now := c.Region().Box(); !branch.Shrank(before, now) {
		c.next, c.split = divide, branch.Input(lead.Blame, before, now)
	}
	found := w.attacker.At(lead.Input, lead.Faults)
	if a.curious || c.next == divide && c.split.Cut == core.NoCut {
		found = found.Or(w.probe(c))
	}
	return w.polish(c, a, found), true
}
