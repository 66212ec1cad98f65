package core

import "ftnet/lint/prove/internal/core/internal/relax"

// Tuning says how hard [Prover.Tune] works.
type Tuning = relax.Tuning

// Tune bounds a case that has a region and an unsafe set, with lines and multipliers that are tuned for
// each pass. The case keeps the ranges that it finds, for its parts.
func (p *Prover) Tune(c *Case, enough float64, how Tuning) {
	bound, notes := p.bounder.Tune(c.region.box, relax.Request{Space: c.space, Goal: c.cover.goal, Enough: enough}, c.notes, how)
	c.notes, p.bounderRow = notes, NoRow
	c.lower(bound)
}

// Corner is the input at which the last tuned bound peaks, or nil.
func (p *Prover) Corner() []float64 { return p.bounder.Corner() }

// NeuronCut suggests how to divide the case that was last tuned: by its open clauses, or else at the best of a few bent neurons.
func (p *Prover) NeuronCut(c *Case, tries int) Split {
	if !c.notes.Cuttable() {
		return Split{}
	}
	if c.notes.Open() > 1 {
		return Split{Cut: CutClauses}
	}
	if cut, ok := p.bounder.BestCut(tries); ok {
		return Split{Cut: CutNeuron, Node: cut.Node, Index: cut.Neuron, At: cut.At}
	}
	return Split{}
}

// KeepsRanges reports whether the case has ranges that were found for its own inputs and faults.
func (c *Case) KeepsRanges() bool { return c.notes.Fits() }

// byNotes gives the parts for a cut that changes only the notes.
func (c *Case) byNotes(split Split) (parts []*Case) {
	notes, bounds := c.notes.Cut(split.Node, split.Index, split.At), []float64{c.bound, c.bound}
	if split.Cut == CutClauses {
		notes, bounds = c.notes.ByClause()
	}
	for n := range notes {
		part := *c
		part.notes = notes[n]
		part.lower(bounds[n])
		parts = append(parts, &part)
	}
	return parts
}
