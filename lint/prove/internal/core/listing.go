package core

import (
	"math"
	"slices"

	"ftnet/internal/rounding"
	"ftnet/lint/prove/internal/core/internal/enumerate"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
	"ftnet/models/fault"
)

// This file bounds crashes at one row by evaluating their sets one by one.

// Quiet has, for each node, the size of output up to which a crash is left out of a listing. The
// bound covers what is left out. Nil leaves out only crashes that change nothing.
type Quiet = []float64

// Listed is the worst set that a listing came across.
type Listed struct {
	Faults fault.Set
	Harm   float64
	// Complete says that the listing was not halted.
	Complete bool
}

func (l *Listed) note(net *prepared.Network, harm float64, pinned fault.Set, crashes enumerate.Crashes) {
	if harm > l.Harm {
		l.Harm, l.Faults = harm, crashes.AppendTo(net, slices.Clone(pinned))
	}
}

func (p *Prover) listable(c *Case) bool { return c.region == nil && p.Net.Model == fault.Crash }

// Healthy evaluates the fault-free network at a row, and returns its logits.
func (p *Prover) Healthy(row int) []float64 {
	if p.enumeratorRow != row {
		p.healthy, p.enumeratorRow = p.enumerator.Enter(p.Rows.Row(row)), row
	}
	return p.healthy
}

// HealthyAt is [Prover.Healthy] for any input.
func (p *Prover) HealthyAt(input []float64) []float64 {
	p.healthy, p.enumeratorRow = p.enumerator.Enter(input), NoRow
	return p.healthy
}

// HealthyValues is node l's values at the input that was last evaluated.
func (p *Prover) HealthyValues(l int) []float64 { return p.enumerator.Values(l) }

// Try evaluates the sets of a space at the input that was last evaluated. It proves nothing.
func (p *Prover) Try(s space.Space, goal *prepared.Goal, quiet Quiet) Listed {
	worst, pinned := Listed{Harm: math.Inf(-1)}, s.PinnedFaults()
	visit := func(logits, _ []float64, crashes enumerate.Crashes) {
		worst.note(p.Net, goal.Harm(logits, p.healthy), pinned, crashes)
	}
	worst.Complete = p.enumerator.Walk(enumerate.Run{Space: s, Node: p.Net.Last(), Quiet: quiet, Visit: visit})
	return worst
}

// List bounds a case of crashes at a row by its worst set, with one radius for all sets.
func (p *Prover) List(c *Case, quiet Quiet) Listed {
	p.Healthy(c.row)
	worst := p.Try(c.space, c.cover.goal, quiet)
	if worst.Complete && p.listable(c) {
		c.lower(covering(worst.Harm, p.harmRadius(c.cover.goal, p.enumerator.Logits(), p.enumerator.Radius())))
	}
	return worst
}

// harmRadius is how far a listed harm can be from the true one, given the range and the radius of
// its logits. A harm is the difference of two values.
func (p *Prover) harmRadius(goal *prepared.Goal, logits []models.Interval, radius []float64) float64 {
	widest := slices.Max(radius)
	if !models.Finite(widest) {
		return math.Inf(1)
	}
	if !goal.Relative() {
		return 2 * widest
	}
	changes, off := make([]float64, len(radius)), make([]models.Interval, len(radius))
	for k, r := range radius {
		off[k] = models.Interval{Lo: -r, Hi: r}
	}
	p.Net.Target.HeadChange(changes, logits, off)
	return 2 * goal.Weigh(changes)
}

// covering bounds the true harm.
func covering(harm, radius float64) float64 {
	if !models.Finite(harm + radius) {
		return math.Inf(1)
	}
	return rounding.AddUp(harm, radius+rounding.Proof.Sum(1, math.Abs(harm)))
}
