package audit

import (
	"slices"

	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
)

// WitnessOf leaves out a witness whose replay overflows, which has no figure to show.
func WitnessOf(w *prove.Witness) *Witness {
	if w == nil || !models.Finite(w.Error) {
		return nil
	}
	witness := &Witness{Input: slices.Clone(w.Input), Faults: w.Faults.Sorted(), Error: w.Error, NotFinite: w.Error == fault.Broken, Changes: w.Changes}
	if w.Row >= 0 {
		witness.Row = new(w.Row)
	}
	return witness
}

// Proof is the inverse of WitnessOf.
func (w *Witness) Proof() *prove.Witness {
	if w == nil {
		return nil
	}
	proof := &prove.Witness{Input: w.Input, Row: -1, Faults: w.Faults, Error: w.Error, Changes: w.Changes}
	if w.Row != nil {
		proof.Row = *w.Row
	}
	return proof
}

// RenumberRows changes every row that the result names, and returns the way back.
func (r *Result) RenumberRows(change func(int) int) (undo func()) {
	var witnesses []*Witness
	var rows []*int
	for _, layer := range r.Layers {
		witnesses = append(witnesses, layer.Witness)
	}
	for i := range r.Critical {
		witnesses = append(witnesses, &r.Critical[i].Witness)
	}
	for _, point := range r.Curve {
		witnesses = append(witnesses, point.Witness)
	}
	if required := r.Requirement; required != nil {
		witnesses = append(witnesses, required.Witness, required.Misclassified)
		for _, output := range required.Outputs {
			witnesses = append(witnesses, output.Witness)
		}
		for i := range required.Attacks {
			rows = append(rows, &required.Attacks[i].Row)
		}
	}
	for _, w := range witnesses {
		if w != nil && w.Row != nil {
			rows = append(rows, w.Row)
		}
	}
	before := make([]int, len(rows))
	for i, row := range rows {
		before[i], *row = *row, change(*row)
	}
	return func() {
		for i, row := range rows {
			*row = before[i]
		}
	}
}
