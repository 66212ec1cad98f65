package lint

import (
	"ftnet/internal/rounding"
	"ftnet/lint/audit"
	"ftnet/lint/bound"
	"ftnet/lint/prove"
)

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
