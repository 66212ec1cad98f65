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

// group is the unsettled bits at some positions of some tensors.
type group struct {
	tensors   []*fault.Tensor
	positions uint32
}

// proveGroups proves groups of bits harmless, with so much work for each, and splits each that resists.
// more says that more work might prove others.
func (t *taker) proveGroups(ctx context.Context, work int64) (more bool, _ error) {
	for queue := []group{{t.tensors, ^uint32(0)}}; len(queue) > 0 && t.Stopped == prove.Finished; queue = queue[1:] {
		g, only := queue[0], t.unsettled
		only.Protection = t.allBut(g)
		size := int64(fault.Count(only.Sites(t.question.Network)).Total())
		if size == 0 {
			continue
		}
		proved, undecided, err := t.harmless(ctx, 1, only.Protection, work)
		if err != nil {
			return false, err
		}
		if !proved {
			parts := g.split(t.unsettled)
			queue, more = append(queue, parts...), more || undecided && parts == nil
			continue
		}
		t.CriticalBits -= size
		for _, tensor := range g.tensors {
			t.unsettled.Protection.Tensors[tensor.TensorID] |= g.positions
		}
	}
	return more, nil
}

// split parts the tensors, the largest first, or else halves the positions. It is nil for one position of one tensor.
func (g group) split(b fault.Behaviour) (parts []group) {
	if len(g.tensors) > 1 {
		for _, tensor := range g.tensors {
			parts = append(parts, group{[]*fault.Tensor{tensor}, g.positions})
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
	return []group{{g.tensors, positions &^ high}, {g.tensors, high}}
}

// copyOf is a protection that can be added to.
func (t *taker) copyOf(given *fault.Protection) *fault.Protection {
	given = cmp.Or(given, &fault.Protection{})
	p := &fault.Protection{Tensors: map[fault.TensorID]uint32{}, Values: map[fault.TensorID]map[int]uint32{}}
	maps.Copy(p.Tensors, given.Tensors)
	for _, tensor := range t.tensors {
		if values := given.Values[tensor.TensorID]; values != nil {
			p.Values[tensor.TensorID] = maps.Clone(values)
		}
	}
	return p
}

// settle takes a bit out of those that are unsettled.
func (t *taker) settle(bit protect.Bit) {
	values, id := t.unsettled.Protection.Values, bit.Tensor.TensorID
	if values[id] == nil {
		values[id] = map[int]uint32{}
	}
	values[id][int(bit.Index)] |= 1 << bit.Bit
}

// allBut protects all that is outside a group.
func (t *taker) allBut(g group) *fault.Protection {
	settled := t.unsettled.Protection
	p := &fault.Protection{Tensors: map[fault.TensorID]uint32{}, Values: settled.Values}
	for _, tensor := range t.tensors {
		p.Tensors[tensor.TensorID] = ^uint32(0)
	}
	for _, tensor := range g.tensors {
		p.Tensors[tensor.TensorID] = settled.Tensors[tensor.TensorID] | ^g.positions
	}
	return p
}
