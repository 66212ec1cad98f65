package kernel

import (
	"math"
	"unsafe"

	"ftnet/models"
)

// Response turns the sums of a map into its values.
type Response[T Cell] struct {
	channels    int
	scalars     struct{ lo, hi, limit T }
	multipliers []models.Multiplier // by channel
	lanes       []Block[T]          // what the assembly needs of each block of channels
}

// The lanes of a block of channels. A 64-bit number takes two kinds: one for the first two of every
// four channels, and the next for the others.
const (
	laneExists   = 0 // all ones, but 0 in the padding
	laneFactor   = 1 // the bits of a float32, or a mantissa in 64 bits
	laneOrigin   = 1 // of a table
	laneConstant = 3 // that the roundings add to the product, in 64 bits
	laneShift    = 5 // of the product's high half
	laneKinds    = 6
)

func newLanes[T Cell](channels int) []Block[T] {
	lanes := NewBlocks[T]((channels + BlockCells - 1) / BlockCells * laneKinds)
	for channel := range channels {
		copy(unsafe.Slice(address(lane(lanes, laneExists, channel)), sizeOf[T]()), "\xff\xff\xff\xff\xff\xff\xff\xff")
	}
	return lanes
}

func lane[T Cell](lanes []Block[T], kind, channel int) *T {
	return &lanes[channel/BlockCells*laneKinds+kind][channel%BlockCells]
}

// NewClamp limits sums to lo…hi. A float sum whose magnitude is over limit first becomes infinite.
func NewClamp[T Cell](channels int, lo, hi, limit T) *Response[T] {
	r := &Response[T]{channels: channels, lanes: newLanes[T](channels)}
	r.scalars.lo, r.scalars.hi, r.scalars.limit = lo, hi, limit
	return r
}

// NewRequantiser applies each channel's multiplier, and limits the result to lo…hi. It returns nil
// unless they have one rounding and, if that is in integers, factors under a half.
func NewRequantiser(multipliers []models.Multiplier, lo, hi int32) *Response[int32] {
	r := NewClamp(len(multipliers), lo, hi, 0)
	r.multipliers = multipliers
	for channel, m := range multipliers {
		setWide := func(kind int, value int64) {
			first := channel&^3 + channel%2*2
			*lane(r.lanes, kind+channel/2%2, first), *lane(r.lanes, kind+channel/2%2, first+1) = int32(value), int32(value>>32)
		}
		switch {
		case m.Rounding != multipliers[0].Rounding:
			return nil
		case m.Rounding == models.FloatRounding:
			*lane(r.lanes, laneFactor, channel) = int32(math.Float32bits(float32(m.Factor())))
		case m.Mantissa == 0:
			setWide(laneConstant, 1<<31)
		case m.Shift >= 0 || m.Shift < -31:
			return nil
		default:
			setWide(laneFactor, int64(m.Mantissa))
			setWide(laneConstant, 1<<(30-m.Shift)+int64(count(m.Rounding == models.DoubleRounding))<<30)
			*lane(r.lanes, laneShift, channel) = int32(-m.Shift - 1)
		}
	}
	return r
}

func count(yes bool) (n int) {
	if yes {
		n = 1
	}
	return n
}

// Settle sets changes, within its extents, to the response to healthySums plus sums, less
// healthyValues. It narrows the extents, and reports whether any change is not 0. sums may be the changes' own blocks.
func (r *Response[T]) Settle(changes *Sparse[T], sums, healthySums, healthyValues []Block[T]) (moved bool) {
	if inUse == portable {
		return changes.settle(r.channels, healthyValues, func(at, first int, values []T) {
			for i := range values {
				values[i] = r.of(first+i, healthySums[at][i]+sums[at][i])
			}
		})
	}
	v, extents, blocks := variantOf[T](), address(&changes.Extents[0]), len(changes.Extents)
	maps := [10]*byte{
		address(&changes.Blocks[0]), address(&changes.Masks[0]), address(&healthyValues[0]), address(&r.lanes[0]), address(&r.scalars),
		address(&sums[0]), address(&healthySums[0]),
	}
	switch {
	case r.multipliers == nil:
		return settleClamped(v, extents, blocks, &maps) > 0
	case r.multipliers[0].Rounding == models.FloatRounding:
		return settleScaled(v, extents, blocks, &maps) > 0
	case r.multipliers[0].Rounding == models.DoubleRounding && r.scalars.lo < 0:
		return settleShiftedAway(v, extents, blocks, &maps) > 0
	default:
		return settleShifted(v, extents, blocks, &maps) > 0
	}
}

// SettlePair is Settle, by a clamp of floats, for sums that are those of two maps.
func (r *Response[T]) SettlePair(changes *Sparse[T], first, second, healthySums, healthyValues []Block[T]) (moved bool) {
	if inUse == portable {
		return changes.settle(r.channels, healthyValues, func(at, channel int, values []T) {
			for i := range values {
				values[i] = r.of(channel+i, healthySums[at][i]+(first[at][i]+second[at][i]))
			}
		})
	}
	maps := [10]*byte{
		address(&changes.Blocks[0]), address(&changes.Masks[0]), address(&healthyValues[0]), address(&r.lanes[0]), address(&r.scalars),
		address(&first[0]), address(&healthySums[0]), address(&second[0]),
	}
	return settlePair(variantOf[T](), address(&changes.Extents[0]), len(changes.Extents), &maps) > 0
}

func (r *Response[T]) of(channel int, sum T) T {
	if r.multipliers != nil {
		sum = T(r.multipliers[channel].Apply(int32(sum)))
	} else if !Whole[T]() && max(sum, -sum) > r.scalars.limit {
		sum *= T(math.Inf(1))
	}
	return min(max(sum, r.scalars.lo), r.scalars.hi)
}

// settle is the portable loop. evaluate gives the values of a block from its first channel on.
func (s *Sparse[T]) settle(channels int, healthy []Block[T], evaluate func(at, first int, values []T)) (moved bool) {
	var own Block[T]
	for b, extent := range s.Extents {
		s.Extents[b], own = Nowhere(), Block[T]{}
		values := own[:min(BlockCells, channels-b*BlockCells)]
		for place := extent.From; place < extent.To; place++ {
			at, mask := int(place)*len(s.Extents)+b, uint16(0)
			evaluate(at, b*BlockCells, values)
			for i := range values {
				values[i] -= healthy[at][i]
				mask |= uint16(count(values[i] != 0)) << i
			}
			s.Blocks[at], s.Masks[at] = own, mask
			if mask != 0 {
				s.Extents[b], moved = s.Extents[b].Hull(Extent{place, place + 1}), true
			}
		}
	}
	return moved
}
