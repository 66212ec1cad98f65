package lint

import (
	"cmp"
	"slices"

	"ftnet/lint/audit"
	"ftnet/lint/prove"
	"ftnet/models/fault"
)

// addProofs puts the prover's findings into the result.
func (a *assembly) addProofs(found *prove.Findings) {
	a.Effort = audit.Effort{Work: found.Work, Stopped: found.Stopped, Elapsed: found.Elapsed, Shards: found.Shards, Runs: found.Runs}
	for i, proof := range found.Layers {
		layer := &a.Layers[i]
		layer.ProvedBound, layer.ToleratedProved = audit.Bound(proof.OneFault.Proved), proof.Tolerated
		layer.Witness = audit.WitnessOf(proof.OneFault.Witness)
		if layer.Witness != nil {
			layer.WitnessError = &layer.Witness.Error
		}
	}
	if found.Requirement != nil {
		a.addRequirement(found.Requirement)
	}
	if a.Terms.Spec != nil {
		a.addSafety(found)
	}
	for _, site := range found.Critical {
		if witness := audit.WitnessOf(&site.Witness); witness != nil {
			a.Critical = append(a.Critical, audit.Critical{Witness: *witness, RowsBroken: site.RowsBroken})
		}
	}
	if !a.Terms.Model.Paper() { // the search ranks an overflow first, though an activation may have hidden it
		slices.SortStableFunc(a.Critical, func(x, y audit.Critical) int { return cmp.Compare(y.Error, x.Error) })
	}
	if a.Critical != nil {
		a.addReplay(&a.Critical[0].Witness)
	}
	for _, answer := range found.Curve {
		point := audit.CurvePoint{
			Faults: answer.Faults, TheoremBound: audit.Bound(a.Weighed.Shape.Bound(fault.Count{answer.Faults})),
			ProvedBound: audit.Bound(answer.Proved), Witness: audit.WitnessOf(largestWitness(answer.Answer)),
		}
		if answer.Rows != nil {
			point.CertifiedAccuracy, point.AttackedAccuracy = a.Data.Share(answer.Rows.Certified), a.Data.Share(answer.Rows.Unbroken)
		}
		a.Curve = append(a.Curve, point)
	}
}

// largestWitness looks at each output's too, as the answer's own may be the one that breaks a small budget.
func largestWitness(answer prove.Answer) *prove.Witness {
	largest := answer.Witness
	for _, output := range answer.Outputs {
		if w := output.Witness; w != nil && (largest == nil || w.Error > largest.Error) {
			largest = w
		}
	}
	return largest
}

func (a *assembly) addRequirement(answer *prove.Answer) {
	r := a.Requirement
	r.ProvedBound, r.Witness = audit.Bound(answer.Proved), audit.WitnessOf(answer.Witness)
	a.addReplay(r.Witness)
	if q := a.job.Question(); q.AboutError() && !a.Terms.OnlyProperty() {
		a.addOutputs(answer)
	}
	if verdict := answer.Verdict; a.Unjudged != nil && verdict != prove.Violated {
		r.Verdict = new(prove.Unknown) // the prover was asked only a part of the requirement
	} else if verdict != "" {
		r.Verdict = &verdict
	}
	if answer.Rows == nil {
		return
	}
	a.Data.CertifiedAccuracy, a.Data.AttackedAccuracy = a.Data.Share(answer.Rows.Certified), a.Data.Share(answer.Rows.Unbroken)
	for row, faults := range answer.Rows.Attacks {
		var near []float64
		if answer.Rows.Inputs != nil {
			near = answer.Rows.Inputs[row]
		}
		if len(faults) == 0 && near == nil {
			continue
		}
		r.Attacks = append(r.Attacks, audit.Attack{Row: row, Faults: faults.Sorted().String(), Input: near})
		if r.Misclassified == nil {
			input := either(near, a.job.Data.Inputs.Row(row))
			r.Misclassified = audit.WitnessOf(&prove.Witness{Input: input, Row: row, Faults: faults, Error: faults.Deviation(a.net, input)})
			a.addReplay(r.Misclassified)
		}
	}
}

func (a *assembly) addReplay(w *audit.Witness) {
	if w != nil {
		w.Replay = a.job.ReplayCommand(w.Proof().Row, w.Input, w.Faults)
	}
}
