package protect

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"ftnet/models"
	"ftnet/models/fault"
)

// masks has the protected bit positions of tensors.
type masks map[fault.TensorID]uint32

// onTopOf adds the masks to a protection, which may be nil.
func (m masks) onTopOf(given *fault.Protection) *fault.Protection {
	p := &fault.Protection{Tensors: masks{}}
	maps.Copy(p.Tensors, m)
	if given != nil {
		p.Values = given.Values
		for id, mask := range given.Tensors {
			p.Tensors[id] |= mask
		}
	}
	return p
}

// structural protects the flips that have no modest limit: floats' exponents, and the bits of an int32
// bias that move a sum further than a weight's flip can, which is 128 × 255.
func (m memory) structural(b fault.Behaviour) masks {
	const firstHighBit = 15
	chosen := masks{}
	for _, t := range m.Tensors() {
		positions, _ := flipFormat(t).ParseBits("exponent") // none in an integer
		for _, bit := range positions {
			chosen[t.TensorID] |= 1 << bit
		}
		if t.Format == models.Int32 {
			chosen[t.TensorID] = t.Format.AllBits() >> firstHighBit << firstHighBit
		}
		chosen[t.TensorID] &= b.Open(t, -1)
	}
	maps.DeleteFunc(chosen, func(_ fault.TensorID, mask uint32) bool { return mask == 0 })
	return chosen
}

// A column is cheap if it is under this share of the memory. More caution costs next to nothing there.
const cheapShare, cheapCaution = 0.0005, 2

// choose protects the columns whose harm, times the caution, would break a row. It then gives up as
// many as spare rows, each time for the column that saves most memory by the row.
func (v *survey) choose(caution float64, spare int) masks {
	total, protected := float64(memory{v.atlas}.share(nil).OfBits), 0.0
	chosen, breaks := masks{}, map[*column][]int{}
	var optional []*column
	for _, c := range v.columns {
		factor := caution
		if float64(c.size) < cheapShare*total {
			factor *= cheapCaution
		}
		for row, lead := range c.lead {
			if lead*factor >= 1 {
				breaks[c] = append(breaks[c], row)
			}
		}
		needed := c.budget*factor > 1
		if needed || breaks[c] != nil {
			chosen[c.TensorID] |= 1 << c.bit
			protected += float64(c.size)
		}
		if !needed && breaks[c] != nil {
			optional = append(optional, c)
		}
	}
	const worthRows = 0.02 // of what is protected
	lost := map[int]bool{}
	for {
		var best *column
		bestSaving := 0.0
		for _, c := range optional {
			breaks[c] = slices.DeleteFunc(breaks[c], func(row int) bool { return lost[row] })
			saving := float64(c.size) / (float64(len(breaks[c])) + 0.5)
			if chosen[c.TensorID]>>c.bit&1 == 1 && len(lost)+len(breaks[c]) <= spare && float64(c.size) >= worthRows*protected && saving > bestSaving {
				best, bestSaving = c, saving
			}
		}
		if best == nil {
			return v.tidy(chosen, total)
		}
		chosen[best.TensorID] &^= 1 << best.bit
		protected -= float64(best.size)
		for _, row := range breaks[best] {
			lost[row] = true
		}
	}
}

// tidy protects an integer's bits from the lowest chosen one up, since the higher ones move it further.
// It gives all biases the same bits where that costs little, which makes for a short answer.
func (v *survey) tidy(chosen masks, total float64) masks {
	const littleShare = 0.005
	union, added := uint32(0), 0
	biases := memory{v.atlas}.where(func(t *fault.Tensor) bool { return t.Store == fault.Bias })
	for _, t := range v.atlas.Tensors() {
		if mask := chosen[t.TensorID]; t.Format.Integer() {
			chosen[t.TensorID] = -(mask & -mask) & v.Open(t, -1)
		}
	}
	for _, t := range biases {
		union |= chosen[t.TensorID]
	}
	for _, t := range biases {
		added += len(t.Values) * bits.OnesCount32(union&v.Open(t, -1)&^chosen[t.TensorID])
	}
	for i := 0; i < len(biases) && float64(added) < littleShare*total; i++ {
		chosen[biases[i].TensorID] = union & v.Open(biases[i], -1)
	}
	maps.DeleteFunc(chosen, func(_ fault.TensorID, mask uint32) bool { return mask == 0 })
	return chosen
}

// spell gives the items of --protect that stand for the masks.
func (m memory) spell(chosen masks) (items []string) {
	for _, group := range []string{"weights", "biases"} {
		tensors := m.named(group)
		alike := len(tensors) > 1 && !slices.ContainsFunc(tensors, func(t *fault.Tensor) bool {
			return chosen[t.TensorID] != chosen[tensors[0].TensorID] || t.Format != tensors[0].Format
		})
		for _, t := range tensors {
			name := group
			if !alike {
				name = m.nameOf(t)
			}
			if mask := chosen[t.TensorID]; mask != 0 && (!alike || t == tensors[0]) {
				items = append(items, name+spellBits(mask, t.Format))
			}
		}
	}
	return items
}

// spellBits is empty for all bits.
func spellBits(mask uint32, format models.Precision) string {
	var text strings.Builder
	for rest := uint64(mask); rest != 0 && mask != format.AllBits(); {
		first := bits.TrailingZeros64(rest)
		last := first + bits.TrailingZeros64(^(rest >> first)) - 1
		fmt.Fprint(&text, "^", first)
		if last > first {
			fmt.Fprint(&text, "-", last)
		}
		rest &^= 2<<last - 1
	}
	return text.String()
}
