package tensor

import (
	"math"
	"slices"

	"ftnet/models/modelfile/internal/refusal"
)

// Pick keeps the listed places along an axis. They may count from the end.
func (t *Tensor) Pick(axis int, places []int) *Tensor {
	axis = Axis(axis, t.Rank())
	shape := slices.Clone(t.Shape)
	shape[axis] = len(places)
	t.budget.Spend(Count(shape))
	inner, size := Count(t.Shape[axis+1:]), t.Shape[axis]
	values, picked := t.Values(), make([]float64, 0, Count(shape))
	for len(picked) < cap(picked) {
		for _, place := range places {
			if place < -size || place >= size {
				refusal.Damaged("the index %d is out of range for %d elements", place, size)
			}
			picked = append(picked, values[(place+size)%size*inner:][:inner]...)
		}
		values = values[size*inner:]
	}
	result := t.derive(picked, shape)
	if slack := t.slack(); slack != nil {
		result.storage.slack = slack.Pick(axis, places).storage.computed
	}
	return result
}

// Choose picks from one of two tensors by the condition t.
func (t *Tensor) Choose(whenTrue, whenFalse *Tensor) *Tensor {
	if whenTrue.slack() != nil || whenFalse.slack() != nil || t.FromBatch && whenTrue.Type.Float() {
		refusal.Raise("a choice between computed constants is not supported: store the result instead")
	}
	shape := BroadcastShape(t.Shape, BroadcastShape(whenTrue.Shape, whenFalse.Shape))
	chosen, others := whenTrue.Expand(shape).Values(), whenFalse.Expand(shape).Values()
	for i, condition := range t.Expand(shape).Values() {
		if condition == 0 {
			chosen[i] = others[i]
		}
	}
	result := whenTrue.derive(chosen, shape)
	result.FromBatch = t.FromBatch || whenTrue.FromBatch || whenFalse.FromBatch
	return result
}

// Concatenate joins tensors along an axis.
func Concatenate(parts []*Tensor, axis int) *Tensor {
	first := parts[0]
	axis = Axis(axis, first.Rank())
	shape := slices.Clone(first.Shape)
	shape[axis] = 0
	values := make([][]float64, len(parts))
	for i, part := range parts {
		if part.Rank() != first.Rank() || !slices.Equal(part.Shape[:axis], shape[:axis]) || !slices.Equal(part.Shape[axis+1:], shape[axis+1:]) {
			refusal.Damaged("tensors of shapes %v and %v are joined", first.Shape, part.Shape)
		}
		shape[axis] += part.Shape[axis]
		values[i] = part.Values()
	}
	var joined []float64
	for rows, row := Count(shape[:axis]), 0; len(joined) < Count(shape); row++ {
		first.budget.Spend(len(parts))
		for _, part := range values {
			joined = append(joined, part[row*(len(part)/rows):][:len(part)/rows]...)
		}
	}
	result := first.derive(joined, shape)
	result.FromBatch = slices.ContainsFunc(parts, func(t *Tensor) bool { return t.FromBatch })
	slacks := make([]*Tensor, len(parts))
	for _, part := range parts {
		result.Type = promoted(result, part)
	}
	if slices.ContainsFunc(parts, func(t *Tensor) bool { return t.slack() != nil }) {
		for i, part := range parts {
			slacks[i] = part.slack()
			if slacks[i] == nil {
				slacks[i] = part.budget.Scalar(0).Expand(part.Shape)
			}
		}
		result.storage.slack = Concatenate(slacks, axis).storage.computed
	}
	return result
}

// Cast converts the elements to another type, rounding as that conversion does.
func (t *Tensor) Cast(kind Type) *Tensor {
	switch {
	case kind == t.Type:
		return t
	case t.Type.Float() && kind.Float() && kind.Size() >= 4 && kind.Size() >= t.Type.Size():
		wider := *t
		wider.Type = kind
		return &wider
	case kind.Float() && kind.Size() > 1:
		return t.Map(kind, kind.rounder())
	case kind == Bool:
		return t.Map(kind, func(v float64) float64 { return Truth(v != 0) })
	case kind == Int64 || kind == "int32":
		return t.Map(kind, math.Trunc)
	}
	refusal.Raise("a cast of tensor %.80q to %.40s, as in a quantised network, is not supported", t.Name, kind)
	return nil
}

// Truth is how a tensor of the type [Bool] holds a condition.
func Truth(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
