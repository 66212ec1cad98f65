package core

import (
	"cmp"
	"math"
	"slices"

	"ftnet/lint/prove/internal/core/internal/enumerate"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
)

// mostDoubtful is the most sets of one case that get a backward pass each.
const mostDoubtful = 2048

// Track is [Prover.List] for a case that the target's rounding keeps open. Each set gets its own
// radius, by intervals. Those grow with depth, so the sets that are still over what closing gives
// for the worst harm then get a backward pass, in which the noise on each sum counts only as much
// as it matters.
func (p *Prover) Track(c *Case, quiet Quiet, closing func(worst float64) float64) Listed {
	goal, last, healthy := c.cover.goal, p.Net.Last(), p.Healthy(c.row)
	logits, own, both := make([]models.Interval, len(healthy)), make([]float64, len(healthy)), make([]float64, len(healthy))
	if goal.Relative() {
		p.enumerator.Walk(enumerate.Run{Node: last, Tracked: true, Visit: func(_, radius []float64, _ enumerate.Crashes) { copy(own, radius) }})
	}
	worst, pinned := Listed{Harm: math.Inf(-1)}, c.space.PinnedFaults()
	settled := math.Inf(-1) // the largest bound of the sets that are not in doubt
	var doubtful []*Case
	visit := func(outputs, radius []float64, crashes enumerate.Crashes) {
		harm := goal.Harm(outputs, healthy)
		worst.note(p.Net, harm, pinned, crashes)
		for k, output := range outputs {
			logits[k], both[k] = models.Point(output).Hull(models.Point(healthy[k])), max(radius[k], own[k])
		}
		// A set with room for more faults also stands for those that add a crash that was left out.
		alone := quiet == nil || len(crashes) == c.space.Free()
		if bound := covering(harm, p.harmRadius(goal, logits, both)); bound > closing(worst.Harm) && alone && len(doubtful) < mostDoubtful {
			doubtful = append(doubtful, &Case{cover: c.cover, bound: bound, row: c.row, space: space.Only(p.Net, crashes.AppendTo(p.Net, slices.Clone(pinned)))})
		} else {
			settled = max(settled, bound)
		}
	}
	worst.Complete = p.enumerator.Walk(enumerate.Run{Space: c.space, Node: last, Quiet: quiet, Tracked: true, Visit: visit})
	if broken := !goal.Relative() && worst.Harm >= 0; broken || !worst.Complete || !p.Listable(c) || p.integer != nil {
		return worst
	}
	if !models.Finite(p.enumerator.Radius()[0]) { // then no set's own radius holds
		if settled > math.Inf(-1) {
			return worst
		}
		for _, set := range doubtful {
			set.bound = math.Inf(1)
		}
	}
	slices.SortStableFunc(doubtful, func(x, y *Case) int { return cmp.Compare(y.bound, x.bound) })
	for _, set := range doubtful {
		if enough := closing(worst.Harm); set.bound > max(enough, settled) && !p.meter.Halted() {
			p.Relax(set, Relaxation{Method: Method{Alone: true}, Enough: enough, HealthyLines: true})
		}
		settled = max(settled, set.bound)
	}
	c.lower(settled)
	return worst
}
