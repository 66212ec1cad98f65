package lint

import (
	"slices"

	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
)

// addProofs puts the prover's findings into the result.
func (a *audit) addProofs(found *prove.Findings) {
	a.Effort = Effort{Work: found.Work, Stopped: found.Stopped, Elapsed: found.Elapsed}
	for i, proof := range found.Layers {
		layer := &a.Layers[i]
		layer.ProvedBound, layer.ToleratedProved = Bound(proof.OneFault.Proved), proof.Tolerated
		if layer.Witness = witnessOf(proof.OneFault.Witness); layer.Witness != nil {
			layer.WitnessError = &layer.Witness.Error
		}
	}
	if found.Requirement != nil {
		a.addRequirement(found.Requirement)
	}
	for _, site := range found.Critical {
		if witness := witnessOf(&site.Witness); witness != nil {
			a.Critical = append(a.Critical, Critical{*witness, site.RowsBroken})
		}
	}
	if a.Critical != nil {
		a.addReplay(&a.Critical[0].Witness)
	}
	for _, answer := range found.Curve {
		point := CurvePoint{
			Faults: answer.Faults, TheoremBound: Bound(a.shape.Bound(fault.Count{answer.Faults})),
			ProvedBound: Bound(answer.Proved), Witness: witnessOf(largestWitness(answer.Answer)),
		}
		if answer.Rows != nil {
			point.CertifiedAccuracy, point.AttackedAccuracy = a.Data.share(answer.Rows.Certified), a.Data.share(answer.Rows.Unbroken)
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

func (a *audit) addRequirement(answer *prove.Answer) {
	r := a.Requirement
	r.ProvedBound, r.Witness = Bound(answer.Proved), witnessOf(answer.Witness)
	a.addReplay(r.Witness)
	if q := a.job.Question(); q.AboutError() {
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
	a.Data.CertifiedAccuracy, a.Data.AttackedAccuracy = a.Data.share(answer.Rows.Certified), a.Data.share(answer.Rows.Unbroken)
	for row, faults := range answer.Rows.Attacks {
		if len(faults) == 0 {
			continue
		}
		r.Attacks = append(r.Attacks, Attack{row, faults.Sorted().String()})
		if r.Misclassified == nil {
			input := a.job.Data.Inputs.Row(row)
			r.Misclassified = witnessOf(&prove.Witness{Input: input, Row: row, Faults: faults, Error: faults.Deviation(a.net, input)})
			a.addReplay(r.Misclassified)
		}
	}
}

// witnessOf leaves out a witness whose replay overflows, which has no figure to show.
func witnessOf(w *prove.Witness) *Witness {
	if w == nil || !models.Finite(w.Error) {
		return nil
	}
	witness := &Witness{Input: slices.Clone(w.Input), Faults: w.Faults.Sorted(), Error: w.Error, changes: w.Changes}
	if w.Row >= 0 {
		witness.Row = new(w.Row)
	}
	return witness
}

// proof is the inverse of witnessOf.
func (w *Witness) proof() *prove.Witness {
	if w == nil {
		return nil
	}
	proof := &prove.Witness{Input: w.Input, Row: -1, Faults: w.Faults, Error: w.Error, Changes: w.changes}
	if w.Row != nil {
		proof.Row = *w.Row
	}
	return proof
}

func (a *audit) addReplay(w *Witness) {
	if w != nil {
		w.Replay = a.job.ReplayCommand(w.proof().Row, w.Input, w.Faults)
	}
}
