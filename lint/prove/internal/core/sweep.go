package core

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models/fault"
)

// sweep is every single fault at one row, for each of some goals. Many covers need it, so it is done once.
type sweep []sweptGoal

type sweptGoal struct {
	goal    *prepared.Goal
	singles []single // entry l is the worst fault in layer l, and entry 0 is for no fault
	radius  float64
}

type single struct {
	fault.Fault
	harm float64
}

// wideSweep is the share of the logits from which a sweep's radius is worth an ellipsoid.
const wideSweep = 0.01

// Swept reports whether the row has had its sweep.
func (p *Problem) Swept(row int) bool { return p.sweeps[row] != nil }

// Sweep tries every single fault at a row, and keeps the worst for each goal unless it is halted.
// observe sees each fault with its harm to each goal, and may ask for an end.
// No other goroutine may use the row meanwhile.
func (p *Prover) Sweep(row int, goals []*prepared.Goal, quiet Quiet, observe func(f fault.Fault, harms []float64) (goOn bool)) {
	healthy, s := p.Healthy(row), make(sweep, len(goals))
	for g, goal := range goals {
		s[g] = sweptGoal{goal: goal, singles: slices.Repeat([]single{{harm: math.Inf(-1)}}, p.Net.Counted+1)}
	}
	changes, harms := make([]float64, len(healthy)), make([]float64, len(goals))
	returned := &prepared.Goal{Head: p.Net.Head}
	visit := func(logits []float64, set func() fault.Set) {
		var f fault.Fault
		if faults := set(); len(faults) > 0 {
			f = faults[0]
		}
		changes = returned.Changes(changes, logits, healthy)
		for g, goal := range goals {
			if goal.Relative() {
				harms[g] = goal.Weigh(changes)
			} else {
				harms[g] = goal.Harm(logits, healthy)
			}
			if harms[g] > s[g].singles[f.Layer].harm {
				s[g].singles[f.Layer] = single{f, harms[g]}
			}
		}
		if f.Layer > 0 && !observe(f, harms) && p.integer != nil {
			p.integer.Stop()
		}
	}
	if (p.integer != nil || !p.Net.Integer()) && p.walk(space.Whole(p.Net, fault.Count{1}), quiet, visit) {
		logits, radius := p.walked()
		if p.Sifts() && slices.Max(radius) > wideSweep*floats.Norm(healthy, math.Inf(1)) {
			radius = p.enumerator.CloseRadius()
		}
		for g, goal := range goals {
			s[g].radius = p.harmRadius(goal, logits, radius)
		}
		p.sweeps[row] = s
	}
}

// WorstSingle is the fault of the row's sweep that harms the case's goal most, among those that its
// count allows, with the radius of that harm. It is not complete without such a sweep.
func (p *Problem) WorstSingle(c *Case) (worst Listed, radius float64) {
	goal := c.cover.goal
	at := slices.IndexFunc(p.sweeps[c.row], func(s sweptGoal) bool {
		return s.goal == goal || !goal.Relative() && s.goal.Class == goal.Class && s.goal.Rectified == goal.Rectified
	})
	if at < 0 {
		return Listed{Harm: math.Inf(-1)}, math.Inf(1)
	}
	swept := p.sweeps[c.row][at]
	worst = Listed{Harm: swept.singles[0].harm, Complete: true}
	for l := 1; l < len(swept.singles); l++ {
		if one := swept.singles[l]; c.cover.count.In(l) > 0 && one.harm > worst.Harm {
			worst.Faults, worst.Harm = fault.Set{one.Fault}, one.harm
		}
	}
	return worst, swept.radius
}

// BoundBySweep bounds a case that allows one fault by its row's sweep.
func (p *Problem) BoundBySweep(c *Case) Listed {
	worst, radius := p.WorstSingle(c)
	if worst.Complete && c.region == nil && len(c.space.Pinned) == 0 && c.space.Free() == 1 {
		c.lower(covering(worst.Harm, radius))
	}
	return worst
}
