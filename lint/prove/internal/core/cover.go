package core

import (
	"math"
	"slices"

	"ftnet/internal/rounding"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models/fault"
)

// Cover bounds the harm to a goal of every set that a count allows. One goroutine at a time may use
// it and commit its cases.
type Cover struct {
	problem *Problem
	goal    *prepared.Goal
	count   fault.Count
	space   space.Space

	whole slot
	rows  []slot   // made when the first row is asked for
	parts []*Cover // if set, they too cover it between them
	hand  Hand     // what a shard was dealt of it
}

// junction holds bounds that together cover what its parent's slot does.
type junction struct {
	parent slot
	bounds []float64
}

// slot is the place of one bound. Each way of covering the same thing lowers the same slot.
type slot struct {
	in    *junction
	index int
}

func (s slot) bound() float64 { return s.in.bounds[s.index] }

// lower takes a bound for the slot, and passes on what follows for the slots above.
func (s slot) lower(bound float64) {
	for s.in != nil && bound < s.bound() {
		s.in.bounds[s.index] = bound
		bound, s = slices.Max(s.in.bounds), s.in.parent
	}
}

// divide gives n slots that cover this one between them.
func (s slot) divide(n int) (slots []slot) {
	const widest = 32 // so that lowering a slot stays quick
	j := &junction{parent: s, bounds: slices.Repeat([]float64{s.bound()}, min(n, widest))}
	for index := range j.bounds {
		if part := (slot{j, index}); n <= widest {
			slots = append(slots, part)
		} else {
			slots = append(slots, part.divide(n*(index+1)/widest-n*index/widest)...)
		}
	}
	return slots
}

// NewCover is for all the problem's inputs. It starts at the theorem's bound.
func (p *Problem) NewCover(goal *prepared.Goal, count fault.Count) *Cover {
	top := &junction{bounds: []float64{p.Theorem(goal, count)}}
	return &Cover{problem: p, goal: goal, count: count, space: space.Whole(p.Net, count), whole: slot{in: top}}
}

// NewRowCover is for one row alone, and comes with the case that is all of it.
func (p *Problem) NewRowCover(row int, goal *prepared.Goal, count fault.Count) (*Cover, *Case) {
	c := p.NewCover(goal, count)
	c.problem = nil // so that it cannot pass for a cover of all rows
	return c, &Case{cover: c, slot: c.whole, bound: c.Bound(), region: p.aroundRow(row), row: row, space: c.space}
}

// Bound holds at every moment.
func (c *Cover) Bound() float64 {
	if c.parts == nil {
		return c.whole.bound()
	}
	loosest := math.Inf(-1)
	for _, part := range c.parts {
		loosest = max(loosest, part.Bound())
	}
	return min(c.whole.bound(), loosest)
}

// BoundOn bounds the change of output k.
func (c *Cover) BoundOn(k int) float64 {
	if !c.goal.Relative() || !c.goal.Counts(k) {
		return math.Inf(1)
	}
	return rounding.MulUp(max(c.Bound(), 0), c.goal.Unit(k))
}

// Box is the case of a box that holds all the inputs.
func (c *Cover) Box() *Case {
	return &Case{cover: c, slot: c.whole, bound: c.whole.bound(), region: c.problem.extent, row: NoRow, space: c.space}
}

// Row is the case of one of the problem's rows.
func (c *Cover) Row(row int) *Case {
	if c.rows == nil {
		c.rows = c.whole.divide(c.problem.Rows.Rows)
	}
	return &Case{cover: c, slot: c.rows[row], bound: c.whole.bound(), region: c.problem.aroundRow(row), row: row, space: c.space}
}

// Retire frees the rows' bounds. The cover's own stays.
func (c *Cover) Retire() { c.rows = nil }

// coveredBy reports whether the other cover is for the same inputs and at least the same sets.
func (c *Cover) coveredBy(other *Cover) bool {
	return c.problem != nil && c.problem == other.problem && !other.partial() && other.count.Covers(c.count)
}

// Inherit takes the bound of a cover for the same goal, if that allows every set that this one does.
func (c *Cover) Inherit(other *Cover) {
	if other.goal == c.goal && other.Bound() < c.whole.bound() && c.coveredBy(other) {
		c.whole.lower(other.Bound())
	}
}

// InheritOutputs takes, output by output, the least bound of such covers for any goals.
func (c *Cover) InheritOutputs(others []*Cover) {
	changes := slices.Repeat([]float64{math.Inf(1)}, c.problem.Net.Outputs())
	for _, other := range others {
		for k := 0; k < len(changes) && c.coveredBy(other); k++ {
			changes[k] = min(changes[k], other.BoundOn(k))
		}
	}
	if c.goal.Relative() {
		c.whole.lower(c.goal.Weigh(changes))
	}
}

// Unite lets covers for each layer's single faults stand for this one, and reports whether they can.
// Entry l−1 is for layer l.
func (c *Cover) Unite(byLayer []*Cover) bool {
	var parts []*Cover
	for l := 1; l <= len(byLayer); l++ {
		if part := byLayer[l-1]; c.count.In(l) > 0 {
			if part.goal != c.goal || part.problem != c.problem || part.count.In(l) == 0 {
				return false
			}
			parts = append(parts, part)
		}
	}
	if c.count.Total() != 1 || c.problem.Net.Model == fault.WeightDrift || len(byLayer) != c.problem.Net.Counted {
		return false
	}
	c.parts = parts
	return true
}
