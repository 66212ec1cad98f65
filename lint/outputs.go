package lint

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"ftnet/internal/rounding"
	"ftnet/lint/bound"
	"ftnet/lint/prove"
)

// outputNames are those of the record or the rows, else the graph's, else those that eval prints.
func (j *Job) outputNames() []string {
	outputs, record := j.Model.Network.Outputs(), j.Model.Record
	candidates := [][]string{record.TargetNames, record.ClassNames}
	if j.Data != nil && j.Data.Targets.Cols > 0 {
		candidates = append(candidates, j.Data.TargetNames)
	}
	if j.Model.OutputName != "" {
		candidates = append(candidates, []string{j.Model.OutputName})
	}
	if at := slices.IndexFunc(candidates, func(names []string) bool { return len(names) == outputs }); at >= 0 {
		return candidates[at]
	}
	names := make([]string, outputs)
	for k := range names {
		names[k] = fmt.Sprint("output_", k)
		if j.Model.OutputName != "" {
			names[k] = fmt.Sprintf("%s[%d]", j.Model.OutputName, k)
		}
	}
	return names
}

// addOutputs gives the requirement the figures of each output.
func (a *audit) addOutputs(answer *prove.Answer) {
	r, t, shares, names := a.Requirement, a.Terms, bound.Shares(a.net), a.job.outputNames()
	for k, proof := range answer.Outputs {
		output := Output{Name: names[k], TheoremBound: Bound(rounding.MulUp(float64(r.TheoremBound), shares[k])), ProvedBound: Bound(proof.Proved)}
		if t.Budget != nil {
			output.Epsilon, output.NominalError, output.Budget = new(t.Epsilon.Of(k)), new(t.NominalError.Of(k)), new(t.Budget.Of(k))
		}
		witness := r.Witness
		if len(answer.Outputs) > 1 && len(answer.Outputs) <= prove.MostOutputSearches {
			output.Witness = witnessOf(proof.Witness)
			a.addReplay(output.Witness)
			witness = output.Witness
		}
		if witness != nil {
			output.WitnessError = &witness.changes[k]
		}
		r.Outputs = append(r.Outputs, output)
	}
}

// Verdict says whether the output meets its own budget. It is empty without one.
func (o Output) Verdict() prove.Verdict {
	if o.Budget == nil {
		return ""
	}
	return verdictOf(float64(o.ProvedBound) <= *o.Budget, *o.Budget < 0 || o.WitnessError != nil && *o.WitnessError > *o.Budget)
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
		return cmp.Or(slices.Index(bestToWorst, a.Verdict())-slices.Index(bestToWorst, b.Verdict()), cmp.Compare(load(a), load(b)))
	})
}

var bestToWorst = []prove.Verdict{prove.Certified, prove.Unknown, prove.Violated}
