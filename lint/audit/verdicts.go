package audit

import (
	"cmp"
	"math"
	"slices"

	"ftnet/lint/prove"
)

// Verdict says whether the output meets its own budget. It is empty without one.
func (o Output) Verdict() prove.Verdict {
	if o.Budget == nil {
		return ""
	}
	return VerdictOf(float64(o.ProvedBound) <= *o.Budget, *o.Budget < 0 || o.WitnessError != nil && *o.WitnessError > *o.Budget)
}

// Tightest is the bracket and budget that bear most on the verdict. Where the outputs share a
// budget it is of the largest change of any of them, and has no name.
func (r *Requirement) Tightest() Output {
	if len(r.Budget) <= 1 {
		all := Output{ProvedBound: r.ProvedBound}
		if r.Budget != nil {
			all.Budget = &r.Budget[0]
		}
		if r.Witness != nil {
			all.WitnessError = &r.Witness.Error
		}
		return all
	}
	load := func(o Output) float64 {
		switch {
		case *o.Budget <= 0:
			return math.Inf(1)
		case o.Verdict() == prove.Violated:
			return *o.WitnessError / *o.Budget
		}
		return float64(o.ProvedBound) / *o.Budget
	}
	return slices.MaxFunc(r.Outputs, func(a, b Output) int {
		return cmp.Or(slices.Index(BestToWorst, a.Verdict())-slices.Index(BestToWorst, b.Verdict()), cmp.Compare(load(a), load(b)))
	})
}

// BestToWorst orders the verdicts.
var BestToWorst = []prove.Verdict{prove.Certified, prove.Unknown, prove.Violated}

// VerdictOf is the verdict that figures imply. It only ever checks one that the prover gave.
func VerdictOf(proved, broken bool) prove.Verdict {
	switch {
	case broken:
		return prove.Violated
	case proved:
		return prove.Certified
	}
	return prove.Unknown
}

// HasThreshold reports whether there is anything to give a verdict on.
func (t Terms) HasThreshold() bool {
	return t.Epsilon != nil || t.MinCertifiedAccuracy != nil || t.MaxFIT != nil || t.Spec != nil
}
