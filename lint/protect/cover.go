package protect

import (
	"cmp"
	"slices"

	"ftnet/models"
	"ftnet/models/fault"
)

// Tally counts critical bits by their tensor and their position in a value.
type Tally map[fault.TensorID]*[32]int64

// Add counts some more.
func (t Tally) Add(critical []Bit) {
	for _, bit := range critical {
		if t[bit.Tensor.TensorID] == nil {
			t[bit.Tensor.TensorID] = new([32]int64)
		}
		t[bit.Tensor.TensorID][bit.Bit]++
	}
}

// Cover adds to a protection whole bit positions of tensors, until at most so many of the tallied bits
// are left. Positions carry over to other rows, as single bits do not. It is nil if none is needed.
func (t Tally) Cover(net *models.Network, given *fault.Protection, allowed int64) *Advice {
	type position struct {
		tensor        fault.TensorID
		bit           int
		critical, all int64
	}
	m, left := memoryOf(net), int64(0)
	var positions []position
	for _, tensor := range m.Tensors() {
		for bit, critical := range cmp.Or(t[tensor.TensorID], new([32]int64)) {
			if critical > 0 {
				positions, left = append(positions, position{tensor.TensorID, bit, critical, int64(len(tensor.Values))}), left+critical
			}
		}
	}
	// Those in which most bits are critical come first, and the higher of two that are alike.
	slices.SortStableFunc(positions, func(a, b position) int {
		return cmp.Or(cmp.Compare(b.critical*a.all, a.critical*b.all), b.bit-a.bit)
	})
	taken := 0
	for ; left > allowed; taken++ {
		left -= positions[taken].critical
	}
	if taken == 0 {
		return nil
	}
	chosen := masks{}
	for _, p := range positions[:taken] {
		chosen[p.tensor] |= 1 << p.bit
	}
	advice := &Advice{What: m.spell(chosen), Protection: chosen.onTopOf(given)}
	advice.Share = m.share(advice.Protection)
	return advice
}
