package lint

import (
	"fmt"
	"slices"

	"ftnet/internal/rounding"
	"ftnet/lint/audit"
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
func (a *assembly) addOutputs(answer *prove.Answer) {
	r, t, shares, names := a.Requirement, a.Terms, bound.Shares(a.Weighed.Network), a.OutputNames
	for k, proof := range answer.Outputs {
		output := audit.Output{Name: names[k], TheoremBound: audit.Bound(rounding.MulUp(float64(r.TheoremBound), shares[k])), ProvedBound: audit.Bound(proof.Proved)}
		if t.Budget != nil {
			output.Epsilon, output.NominalError, output.Budget = new(t.Epsilon.Of(k)), new(t.NominalError.Of(k)), new(t.Budget.Of(k))
		}
		witness := r.Witness
		if len(answer.Outputs) > 1 && len(answer.Outputs) <= prove.MostOutputSearches {
			output.Witness = audit.WitnessOf(proof.Witness)
			a.addReplay(output.Witness)
			witness = output.Witness
		}
		if witness != nil {
			output.WitnessError = &witness.Changes[k]
		}
		r.Outputs = append(r.Outputs, output)
	}
}
