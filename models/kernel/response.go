package kernel

import (
	"math"

	"ftnet/models"
)

// Response turns the sums of a map into its values.
type Response[T Cell] struct {
	channels    int
	scalars     struct{ lo, hi, zero, limit T }
	multipliers []models.Multiplier // by channel
}

// NewClamp limits sums to lo…hi. A float sum whose magnitude is over limit first becomes infinite.
func NewClamp[T Cell](channels int, lo, hi, limit T) *Response[T] {
	r := &Response[T]{channels: channels}
	r.scalars.lo, r.scalars.hi, r.scalars.limit = lo, hi, limit
	return r
}

// NewRequantiser applies each channel's multiplier, and limits the code to lo…hi. It returns nil
// for multipliers that have no vector form.
func NewRequantiser(multipliers []models.Multiplier, zero, lo, hi int32) *Response[int32] {
	r := NewClamp(len(multipliers), lo, hi, 0)
	r.multipliers, r.scalars.zero = multipliers, zero
	return r
}

// Settle sets changes, within its extents, to the response to healthySums plus sums, less
// healthyValues, and narrows the extents. It reports whether any change is not 0.
//
// It also zeroes spent there, which is either sums or the changes' own blocks.
func (r *Response[T]) Settle(changes *Sparse[T], sums, spent, healthySums, healthyValues []Block[T]) (moved bool) {
	for b, extent := range changes.Extents {
		changes.Extents[b] = Nowhere()
		for place := extent.From; place < extent.To; place++ {
			var own Block[T]
			at, mask := int(place)*len(changes.Extents)+b, uint16(0)
			for lane := range min(BlockCells, r.channels-b*BlockCells) {
				own[lane] = r.of(b*BlockCells+lane, healthySums[at][lane]+sums[at][lane]) - healthyValues[at][lane]
				if own[lane] != 0 {
					mask |= 1 << lane
				}
			}
			spent[at] = Block[T]{}
			changes.Blocks[at], changes.Masks[at] = own, mask
			if mask != 0 {
				changes.Extents[b], moved = changes.Extents[b].Hull(Extent{place, place + 1}), true
			}
		}
	}
	return moved
}

func (r *Response[T]) of(channel int, sum T) T {
	s := &r.scalars
	if r.multipliers != nil {
		return min(max(T(r.multipliers[channel].Apply(int32(sum)))+s.zero, s.lo), s.hi) - s.zero
	}
	if !Whole[T]() && max(sum, -sum) > s.limit {
		sum *= T(math.Inf(1))
	}
	return min(max(sum, s.lo), s.hi)
}
