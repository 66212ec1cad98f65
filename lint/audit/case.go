// Package audit holds what ftlint knows about a model: the [Result], its stored form, and the
// [Case] that rules and advice read. It runs no proof.
package audit

import (
	"ftnet/configs"
	"ftnet/lint/bound"
	"ftnet/lint/protect"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/dataset"
)

// Case is a result in the making, with what it is made from.
type Case struct {
	*Result
	Weighed   Weighed
	Theorem   bound.Advice    // empty without a budget
	ToProtect *protect.Advice // nil unless a verdict on flips calls for it
	Baseline  *Result         // nil without one

	Given       configs.Lint // the settings, without what the record adds
	Record      models.Record
	WeightsOnly bool         // the file holds tensors, and no graph
	Rows        *dataset.Set // nil without any

	// CountVerdict is the requirement's without --max-fit.
	CountVerdict prove.Verdict
	MinAccuracy  *float64   // the required accuracy, if it can be judged
	CountAssumed bool       // a threshold came with no fault count
	StatedBox    models.Box // the box before it was widened to hold the rows
	OutputNames  []string
	// CommandFor is an ftlint command on the model, with the flags of the groups and then more arguments.
	CommandFor func(subcommand string, groups configs.LintGroup, more ...string) string
}

// TooInaccurate reports whether the network misses the required accuracy with no fault at all.
func (c *Case) TooInaccurate() bool {
	return c.MinAccuracy != nil && *c.Data.Accuracy < *c.MinAccuracy
}

// TooNoisy reports whether the radius alone, with no fault, was seen to break too many rows.
func (c *Case) TooNoisy() bool {
	if c.MinAccuracy == nil || c.Terms.Radius == 0 {
		return false
	}
	right := c.Data.RowsIn(*c.Data.Accuracy)
	for _, attack := range c.Requirement.Attacks {
		if attack.Faults == "" {
			right--
		}
	}
	return *c.Data.Share(right) < *c.MinAccuracy
}

// Unbounded reports whether nothing limits a layer's faults. In a graph the theorem may fail for
// another cause, so there the proofs must have failed too. Codes always have a limit.
func (c *Case) Unbounded(l Layer) bool {
	return !c.Weighed.Integer() && !l.TheoremBound.Finite() && (c.Weighed.Shape.Plain() || !l.ProvedBound.Finite())
}
