package protect

import (
	"context"

	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/fault"
)

// This file puts a choice of what to protect to the prover.

const pilotRows = 8

// affordable says how many of the rows some work can decide, from what the first few take.
func (a *adviser) affordable(ctx context.Context, rows []int, work int64) (int, error) {
	if len(rows) <= pilotRows {
		return len(rows), nil
	}
	before := a.left
	proof, err := a.ask(ctx, rows[:pilotRows], work/4)
	if proof == nil || proof.Stopped != prove.Finished && proof.Verdict == prove.Unknown {
		return pilotRows, err
	}
	spent := float64(before - a.left)
	return int(min(max(0.9*pilotRows*(float64(work)-spent)/spent, pilotRows), float64(len(rows)))), nil
}

// prove asks about some rows, and protects more while that fails and work is left to ask again.
// It learns from the witnesses if it may, or if there are enough fresh rows to take the place of theirs.
func (a *adviser) prove(ctx context.Context, rows, fresh []int, work int64, learn bool) (proof *Proof, err error) {
	end := a.left - work
	for rejected := 0; ; {
		before := a.left
		proof, err = a.ask(ctx, rows, a.left-end)
		if proof == nil || err != nil {
			return nil, err
		}
		proof.Rejected = rejected
		failed := proof.Verdict == prove.Violated || proof.Verdict == prove.Unknown && proof.Stopped == prove.Finished
		if !failed || a.hopeless(rows) || a.left-end < before-a.left || a.survey == nil {
			return proof, nil
		}
		swaps := len(fresh) >= len(rows)
		learnt := (learn || swaps) && a.blame(proof.witnesses)
		if !learnt && !a.raise() {
			return proof, nil
		}
		if swaps {
			rows, fresh, a.chosenOn = fresh[:len(rows)], fresh[len(rows):], a.chosenOn+len(rows)
		} else {
			rejected++
		}
	}
}

// hopeless reports whether some rows miss the required accuracy with no fault.
func (a *adviser) hopeless(rows []int) bool {
	q := a.on(rows)
	return q.Labels != nil && float64(len(q.RightRows(batch.Outputs(a.Network, q.Rows, nil))))/float64(len(rows)) < *a.MinAccuracy
}

// ask puts the present choice to the prover.
func (a *adviser) ask(ctx context.Context, rows []int, work int64) (*Proof, error) {
	q := a.on(rows)
	if work <= 0 || ctx.Err() != nil || a.share(q.Protection).Fraction() == 1 {
		return nil, nil
	}
	if q.Budget == nil {
		q.MinAccuracy = nil // or the count of rows would stop at the threshold
	}
	answer, effort, err := prove.Decide(ctx, *q, prove.Limits{Time: prove.NoTimeLimit, Work: work})
	if err != nil {
		return nil, err
	}
	a.left -= effort.Work + 1
	proof := &Proof{Rows: len(rows), Verdict: answer.Verdict, Stopped: effort.Stopped}
	if q.Budget != nil && models.Finite(answer.Proved) {
		proof.Bound = &answer.Proved
	}
	if q.Budget != nil && answer.Witness != nil && answer.Witness.Breaks(q.Budget) {
		proof.witnesses = []fault.Set{answer.Witness.Faults}
	}
	if answer.Rows == nil {
		return proof, nil
	}
	proof.witnesses = append(proof.witnesses, answer.Rows.Attacks...)
	proof.Right, proof.Certified, proof.Unbroken = &answer.Rows.Right, &answer.Rows.Certified, &answer.Rows.Unbroken
	switch meets := func(right int) bool { return float64(right)/float64(len(rows)) >= *a.MinAccuracy }; {
	case q.Budget != nil:
	case meets(answer.Rows.Certified):
		proof.Verdict = prove.Certified
	case meets(answer.Rows.Unbroken):
		proof.Verdict = prove.Unknown
	default:
		proof.Verdict = prove.Violated
	}
	return proof, nil
}
