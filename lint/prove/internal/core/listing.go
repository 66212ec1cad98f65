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

// This file bounds a case at one row by evaluating its sets one by one: crashes of neurons or, in an
// integer network, any faults of which there are finitely many.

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

// Listable reports whether a case's sets can be evaluated one by one.
func (p *Prover) Listable(c *Case) bool {
	if p.Net.Integer() {
		return c.region == nil && p.integer != nil && c.space.Concrete()
	}
	return c.region == nil && p.Net.Model == fault.Crash
}

// walk visits the logits of a space's sets, each with a function that gives the set.
func (p *Prover) walk(s space.Space, quiet Quiet, visit func(logits []float64, set func() fault.Set)) bool {
	var faults fault.Set
	if p.integer != nil {
		set := func() fault.Set { return faults }
		return p.integer.Walk(s, func(logits []float64, own fault.Set) {
			faults = own
			visit(logits, set)
		})
	}
	var crashes enumerate.Crashes
	faults = s.PinnedFaults()
	set := func() fault.Set {
		faults = crashes.AppendTo(p.Net, faults[:len(s.Pinned)])
		return faults
	}
	return p.Net.Model == fault.Crash && p.enumerator.Walk(enumerate.Run{Space: s, Node: p.Net.Last(), Quiet: quiet, Visit: func(logits, _ []float64, own enumerate.Crashes) {
		crashes = own
		visit(logits, set)
	}})
}

// walked holds all the logits of the last walk, and says how far each can be from the true one.
func (p *Prover) walked() (logits []models.Interval, radius []float64) {
	if p.integer == nil {
		radius = p.enumerator.Radius()
		return p.enumerator.Logits(), radius
	}
	return slices.Clone(p.integer.Logits), make([]float64, p.Net.Outputs())
}

// Healthy evaluates the fault-free network at a row, and returns its logits.
func (p *Prover) Healthy(row int) []float64 {
	if p.enumeratorRow != row {
		p.HealthyAt(p.Rows.Row(row))
		p.enumeratorRow = row
	}
	return p.healthy
}

// HealthyAt is [Prover.Healthy] for any input.
func (p *Prover) HealthyAt(input []float64) []float64 {
	p.enumeratorRow = NoRow
	if p.integer != nil {
		p.healthy = p.integer.Enter(input)
	} else {
		p.healthy = p.enumerator.Enter(input)
	}
	return p.healthy
}

// HealthyValues is node l's values at the input that was last evaluated.
func (p *Prover) HealthyValues(l int) []float64 { return p.enumerator.Values(l) }

// Try evaluates the sets of a space at the input that was last evaluated. It proves nothing.
func (p *Prover) Try(s space.Space, goal *prepared.Goal, quiet Quiet) Listed {
	worst := Listed{Harm: math.Inf(-1)}
	worst.Complete = p.walk(s, quiet, func(logits []float64, set func() fault.Set) {
		if harm := goal.Harm(logits, p.healthy); harm > worst.Harm {
			worst.Harm, worst.Faults = harm, slices.Clone(set())
		}
	})
	return worst
}

// List bounds a case of crashes at a row by its worst set, with one radius for all sets.
func (p *Prover) List(c *Case, quiet Quiet) Listed {
	p.Healthy(c.row)
	worst := p.Try(c.space, c.cover.goal, quiet)
	if worst.Complete && p.Listable(c) {
		logits, radius := p.walked()
		c.lower(covering(worst.Harm, p.harmRadius(c.cover.goal, logits, radius)))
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
