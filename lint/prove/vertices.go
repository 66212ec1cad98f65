package prove

import (
	"math"

	"ftnet/lint/prove/internal/attack"
	"ftnet/lint/prove/internal/branch"
	"ftnet/lint/prove/internal/core"
)

// waitingShare of a case's bound is what its halves are likely to get. The sites that are under it can wait.
const waitingShare = 0.5

// atVertices is the step for a case of a deep ReLU chain. It reports false if it found no bound.
func (w *worker) atVertices(c *openCase, a aim) (attack.Found, bool) {
	before, forNow := c.Region().Box(), a.enough
	if a.goal.Relative() && c.depth > 0 {
		forNow = max(forNow, waitingShare*min(c.Bound(), math.MaxFloat64))
	}
	if a.threshold > 0 && c.Bound() > a.threshold {
		forNow = max(forNow, a.threshold)
	}
	lead, ok := w.core.RelaxAtVertices(c.Case, forNow, branch.Alone)
	if !ok {
		return attack.Nothing(), false
	}
	if c.next = useLinear; c.Bound() <= forNow {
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
