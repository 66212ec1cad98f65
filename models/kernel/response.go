package kernel

import (
	"math"
	"unsafe"

	"ftnet/models"
)

// Response turns the sums of a map into its values.
type Response[T Cell] struct {
	channels    int
	scalars     struct{ lo, hi, zero, limit, nudge T }
	multipliers []models.Multiplier // by channel
	lanes       []Block[T]          // what the assembly needs of each block of channels
}

// The lanes of a block of channels. A clamp has only the first, and a float multiplier the first two.
const (
	laneExists   = iota // all ones, but 0 in the padding
	laneMantissa        // or the bits of a float32 factor
	laneOddMantissa
	laneLeft
	laneTiesAway // all ones where they go away from 0
	laneRight
	laneHalf   // one less than the right shift
	laneRounds // 1 where there is a right shift
	laneKinds
)

// NewClamp limits sums to lo…hi. A float sum whose magnitude is over limit first becomes infinite.
func NewClamp[T Cell](channels int, lo, hi, limit T) *Response[T] {
	r := &Response[T]{channels: channels}
	r.scalars.lo, r.scalars.hi, r.scalars.limit = lo, hi, limit
	r.layOut(1)
	return r
}

func (r *Response[T]) layOut(kinds int) {
	r.lanes = NewBlocks[T]((r.channels + BlockCells - 1) / BlockCells * kinds)
	for channel := range r.channels {
		exists := &r.lanes[channel/BlockCells*kinds+laneExists][channel%BlockCells]
		copy(unsafe.Slice(address(exists), sizeOf[T]()), "\xff\xff\xff\xff\xff\xff\xff\xff")
	}
}

// NewRequantiser applies each channel's multiplier, and limits the code to lo…hi. It returns nil
// for multipliers that have no vector form.
func NewRequantiser(multipliers []models.Multiplier, zero, lo, hi int32) *Response[int32] {
	r := NewClamp(len(multipliers), lo, hi, 0)
	r.multipliers, r.scalars.zero = multipliers, zero
	r.layOut(laneKinds)
	for channel, m := range multipliers {
		if m.Rounding != multipliers[0].Rounding || m.Rounding == models.SingleRounding && m.Shift >= 0 && m.Mantissa != 0 {
			return nil
		}
		set := func(kind int, value int32) { r.lanes[channel/BlockCells*laneKinds+kind][channel%BlockCells] = value }
		if m.Rounding == models.FloatRounding {
			set(laneMantissa, int32(math.Float32bits(float32(m.Factor()))))
			continue
		}
		set(laneMantissa, m.Mantissa)
		set(laneLeft, int32(max(m.Shift, 0)))
		if channel%2 == 1 {
			r.lanes[channel/BlockCells*laneKinds+laneOddMantissa][channel%BlockCells-1] = m.Mantissa
		}
		if m.Shift < 0 {
			set(laneRight, int32(-m.Shift))
			set(laneHalf, int32(-m.Shift-1))
			set(laneRounds, 1)
		}
		if m.Rounding == models.DoubleRounding {
			r.scalars.nudge = 1 << 30
			set(laneTiesAway, int32(min(m.Shift, 0)>>31))
		}
	}
	return r
}

// Settle sets changes, within its extents, to the response to healthySums plus sums, less
// healthyValues, and narrows the extents. It reports whether any change is not 0.
//
// It also zeroes spent there, which is either sums or the changes' own blocks.
func (r *Response[T]) Settle(changes *Sparse[T], sums, spent, healthySums, healthyValues []Block[T]) (moved bool) {
	if inUse == portable {
		return r.settlePortably(changes, sums, spent, healthySums, healthyValues)
	}
	v, extents, blocks := variantOf[T](), address(&changes.Extents[0]), len(changes.Extents)
	maps := [...]*byte{
		address(&sums[0]), address(&spent[0]), address(&healthySums[0]), address(&healthyValues[0]),
		address(&changes.Blocks[0]), address(&changes.Masks[0]), address(&r.lanes[0]), address(&r.scalars),
	}
	switch {
	case r.multipliers == nil:
		return settleClamped(v, extents, blocks, &maps) > 0
	case r.multipliers[0].Rounding == models.FloatRounding:
		return settleScaled(v, extents, blocks, &maps) > 0
	default:
		return settleShifted(v, extents, blocks, &maps) > 0
	}
}

func (r *Response[T]) settlePortably(changes *Sparse[T], sums, spent, healthySums, healthyValues []Block[T]) (moved bool) {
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
