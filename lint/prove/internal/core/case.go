package core

import (
	"slices"

	"ftnet/lint/prove/internal/core/internal/relax"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
	"ftnet/models/fault"
)

// Case is some inputs and some fault sets of a [Cover], with a proved bound on their harm.
type Case struct {
	cover  *Cover
	slot   slot
	bound  float64
	region *Region // the inputs, or nil for a row
	row    int
	space  space.Space

	notes *relax.Notes // nil until it is tuned
	sites *siteBounds  // nil before its first relaxation at vertices
	// A case that has shrunk still answers for the inputs that were cut off, whose harm is at most outside.
	shrunk  bool
	outside float64
}

// NoRow is the row of a case whose inputs are a box.
const NoRow = -1

// Bound is the least bound so far.
func (c *Case) Bound() float64 { return c.bound }

// Row is the case's input, or NoRow.
func (c *Case) Row() int { return c.row }

// Region is the case's inputs, or nil for a row.
func (c *Case) Region() *Region { return c.region }

// Space is the case's fault sets. It must not be changed.
func (c *Case) Space() space.Space { return c.space }

func (c *Case) lower(bound float64) {
	if c.shrunk {
		bound = max(bound, c.outside)
	}
	if bound < c.bound {
		c.bound = bound
	}
}

// Commit lets the cover know the case's bound.
func (c *Case) Commit() { c.slot.lower(c.bound) }

// Cut says which part of a case to divide.
type Cut uint8

// The cuts.
const (
	NoCut      Cut = iota // leave it whole
	CutInput              // halve the range of input Index
	CutValue              // halve the values of pinned fault Index
	CutGroup              // split Chosen off group Index
	CutOutput             // cut value Index of node Node at the point At
	CutNeuron             // cut pre-activation Index of node Node at the point At
	CutClauses            // take each open clause of an unsafe set alone
)

// Split is a way to divide a case.
type Split struct {
	Cut    Cut
	Index  int
	Chosen []space.Span
	Node   int
	At     float64
}

// Divide gives cases that together hold all of this one, each with its bound. It gives none for a
// split that would not cover the case.
func (c *Case) Divide(net *prepared.Network, split Split) (parts []*Case) {
	add := func(r *Region, spaces ...space.Space) {
		for _, s := range spaces {
			part := *c
			part.region, part.space, part.notes = r, s, c.notes.ForFewer()
			if split.Cut != CutInput {
				part.sites = nil
			}
			parts = append(parts, &part)
		}
	}
	switch {
	case split.Cut == CutInput && c.region.box[split.Index].Bounded():
		for _, half := range c.region.halve(split.Index) {
			add(half, c.space)
		}
	case split.Cut == CutNeuron || split.Cut == CutClauses:
		parts = c.byNotes(split)
	case split.Cut == CutValue:
		add(c.region, c.space.Halve(split.Index)...)
	case split.Cut == CutOutput:
		add(c.region, c.space.Confine(split.Node, split.Index, split.At)...)
	case split.Cut == CutGroup && net.Model != fault.WeightDrift: // a layer drifts as a whole
		add(c.region, c.space.Split(net, split.Index, split.Chosen)...)
	}
	c.Commit()
	for i, slot := range c.slot.divide(len(parts)) {
		parts[i].slot = slot
	}
	return parts
}

// Region is a box of inputs. All covers of a problem share regions, and so share the work on the
// healthy network.
type Region struct {
	box     models.Box
	around  relax.Healthy // holds over some box around this one
	healthy relax.Healthy // holds over this box; nil unless it was kept
	halves  map[int][2]*Region
}

// Box must not be changed.
func (r *Region) Box() models.Box { return r.box }

// Kept reports whether [Prover.Keep] has bounded the healthy network over it.
func (r *Region) Kept() bool { return r.healthy != nil }

func (r *Region) halve(input int) [2]*Region {
	if halves, known := r.halves[input]; known {
		return halves
	}
	around := r.around
	if r.Kept() {
		around = r.healthy
	}
	lower, upper := &Region{box: slices.Clone(r.box), around: around}, &Region{box: slices.Clone(r.box), around: around}
	middle := r.box[input].Mid()
	lower.box[input].Hi, upper.box[input].Lo = middle, middle
	if r.Kept() {
		if r.halves == nil {
			r.halves = map[int][2]*Region{}
		}
		r.halves[input] = [2]*Region{lower, upper}
	}
	return [2]*Region{lower, upper}
}
