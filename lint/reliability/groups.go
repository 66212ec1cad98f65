package reliability

import (
	"cmp"
	"context"
	"maps"
	"math/bits"
	"slices"

	"ftnet/lint/protect"
	"ftnet/lint/prove"
	"ftnet/models/fault"
)

// group is some bit positions of some tensors, less the bits that are protected or known to be critical.
type group struct {
	tensors   []*fault.Tensor
	positions uint32
	effort    int64
}

// proveTheRest proves groups of bits harmless, the largest first, and splits each that resists.
func (t *taker) proveTheRest(ctx context.Context, critical []protect.Bit) error {
	const mostEffort = 64
	rest := t.question.Behaviour
	rest.Protection = t.protectionWith(critical)
	for queue := []group{{t.tensors, ^uint32(0), t.effort}}; len(queue) > 0 && t.Stopped == prove.Finished; queue = queue[1:] {
		g, open := queue[0], rest
		open.Protection = t.allBut(g, rest.Protection)
		size := int64(fault.Count(open.Sites(t.question.Network)).Total())
		if size == 0 {
			continue
		}
		proved, more, err := t.harmless(ctx, 1, open.Protection, g.effort)
		switch parts := g.split(rest); {
		case err != nil:
			return err
		case proved:
			t.CriticalBits -= size
		case parts != nil:
			queue = append(queue, parts...)
		case more && g.effort < mostEffort*t.effort:
			queue = append(queue, group{g.tensors, g.positions, 4 * g.effort})
		}
	}
	return nil
}

// split parts the tensors, or else halves the positions. It is nil for one position of one tensor.
func (g group) split(b fault.Behaviour) (parts []group) {
	if len(g.tensors) > 1 {
		for _, tensor := range g.tensors {
			parts = append(parts, group{[]*fault.Tensor{tensor}, g.positions, g.effort})
		}
		slices.SortStableFunc(parts, func(a, b group) int { return len(b.tensors[0].Values) - len(a.tensors[0].Values) })
		return parts
	}
	positions := g.positions & b.Open(g.tensors[0], -1)
	high := positions
	for range bits.OnesCount32(positions) / 2 {
		high &= high - 1
	}
	if high == positions {
		return nil
	}
	return []group{{g.tensors, positions &^ high, g.effort}, {g.tensors, high, g.effort}}
}

// protectionWith is the question's, with more bits.
func (t *taker) protectionWith(more []protect.Bit) *fault.Protection {
	given := cmp.Or(t.question.Protection, &fault.Protection{})
	p := &fault.Protection{Tensors: given.Tensors, Values: map[fault.TensorID]map[int]uint32{}}
	for _, tensor := range t.tensors {
		p.Values[tensor.TensorID] = map[int]uint32{}
		maps.Copy(p.Values[tensor.TensorID], given.Values[tensor.TensorID])
	}
	for _, b := range more {
		p.Values[b.Tensor.TensorID][int(b.Index)] |= 1 << b.Bit
	}
	return p
}

// allBut adds to a protection all that is outside a group.
func (t *taker) allBut(g group, p *fault.Protection) *fault.Protection {
	all := &fault.Protection{Tensors: map[fault.TensorID]uint32{}, Values: p.Values}
	for _, tensor := range t.tensors {
		all.Tensors[tensor.TensorID] = ^uint32(0)
	}
	for _, tensor := range g.tensors {
		all.Tensors[tensor.TensorID] = p.Tensors[tensor.TensorID] | ^g.positions
	}
	return all
}
