package kernel

import (
	"math"
	"math/bits"
	"unsafe"
)

// Cell is an element type of the kernels that work on one row. An int32 is a code less its zero
// point, or a sum that wraps.
type Cell interface{ float32 | float64 | int32 }

// BlockCells is the number of channels in a block.
const BlockCells = 16

// Block is some channels at one place of a feature map. A map is a slice of them: all the blocks
// of its first place, then those of the next.
type Block[T Cell] [BlockCells]T

// NewBlocks allocates blocks of zeros.
func NewBlocks[T Cell](n int) []Block[T] {
	return unsafe.Slice((*Block[T])(aligned[T](nil, (n+1)*BlockCells)), n)
}

// Cells returns the same memory as one slice.
func Cells[T Cell](blocks []Block[T]) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(blocks))), len(blocks)*BlockCells)
}

// Whole reports whether the cells are integers.
func Whole[T Cell]() bool { return T(1)/2 == 0 }

// Extent is the places From…To−1 of a map. Kernels take one for each block of channels.
type Extent struct{ From, To int32 }

// Nowhere is the empty extent.
func Nowhere() Extent { return Extent{From: math.MaxInt32} }

// Empty reports whether it has no place.
func (e Extent) Empty() bool { return e.From >= e.To }

// Hull holds both extents.
func (e Extent) Hull(other Extent) Extent {
	return Extent{min(e.From, other.From), max(e.To, other.To)}
}

// Sparse is a map that is mostly 0.
type Sparse[T Cell] struct {
	Blocks  []Block[T] // with one more place, which stays 0 for padding, and a last block for what is to be dropped
	Masks   []uint16   // a bit for each cell that is not 0, and three spare masks
	Extents []Extent   // beyond which all is 0

	chosen []int32 // room for a list of Scatter's jobs
}

// NewSparse allocates a map of zeros.
func NewSparse[T Cell](places, blocks int) Sparse[T] {
	s := Sparse[T]{NewBlocks[T]((places+1)*blocks + 1), make([]uint16, places*blocks+3), make([]Extent, blocks), make([]int32, places+1)}
	for b := range s.Extents {
		s.Extents[b] = Nowhere()
	}
	return s
}

// Reshaped is a map in the same memory, which must have room for it. Its cells are undefined, and its extents hold them all.
func (s *Sparse[T]) Reshaped(places, blocks int) *Sparse[T] {
	s.Extents = s.Extents[:0]
	for range blocks {
		s.Extents = append(s.Extents, Extent{0, int32(places)})
	}
	clear(s.Blocks[places*blocks:][:blocks])
	clear(s.Masks[places*blocks:][:3])
	return s
}

// Word is the masks of four blocks in a row.
func (s *Sparse[T]) Word(block int) uint64 {
	m := s.Masks[block:][:4]
	return uint64(m[0]) | uint64(m[1])<<16 | uint64(m[2])<<32 | uint64(m[3])<<48
}

// Clear sets it to 0.
func (s *Sparse[T]) Clear() {
	if inUse != portable {
		clearExtents(variantOf[T](), address(&s.Extents[0]), len(s.Extents), address(&s.Blocks[0]), &s.Masks[0])
		return
	}
	for b, extent := range s.Extents {
		for place := extent.From; place < extent.To; place++ {
			at := int(place)*len(s.Extents) + b
			s.Blocks[at], s.Masks[at] = Block[T]{}, 0
		}
		s.Extents[b] = Nowhere()
	}
}

// TargetCounts lists how many blocks one job of [Scatter] can add to, from the most down.
func TargetCounts() []int { return []int{18, 16, 9, 8, 4, 3, 2, 1} }

// Sharing is how many channels in a row have their weights in one cell: see [SetWeight].
func Sharing[T Cell]() int {
	if Whole[T]() {
		return 2
	}
	return 1
}

// SetWeight puts a channel's weight in its cell. An integer one, and what it multiplies, must fit 16 bits.
func SetWeight[T Cell](cell *T, channel int, weight T) {
	if shift := channel % 2 * 16; Whole[T]() {
		weight = T(int32(*cell)&^(0xffff<<shift) | int32(uint16(int32(weight)))<<shift)
	}
	*cell = weight
}

func times[T Cell](cell T, channel int, x T) T {
	if Whole[T]() {
		return T(int16(int32(cell)>>(channel%2*16))) * x
	}
	return cell * x
}

// Scatter multiplies the cells of a signal that are not 0 by blocks of weights, and returns how many it found.
//
// A job is 1+targets numbers, and there is at most one for each place. The first, plus offset, is a
// block of the signal, from which it takes up to 64 channels. The others are the blocks of sums that
// it adds to. weights has targets blocks for each channel, or for each two that share them.
func Scatter[T Cell](sums []Block[T], signal *Sparse[T], offset, channels int, weights []Block[T], jobs []int32, targets int) (found int) {
	keep := ^uint64(0) >> (64 - channels)
	if inUse != portable && len(jobs) > 0 {
		_ = &weights[((channels-1)/Sharing[T]()+1)*targets-1]
		return scatterCells(variantOf[T](), address(&sums[0]), address(&signal.Blocks[offset]), &signal.Masks[offset], keep,
			address(&weights[0]), &jobs[0], len(jobs), targets, &signal.chosen[0])
	}
	for ; len(jobs) > 0; jobs = jobs[1+targets:] {
		first := int(jobs[0]) + offset
		cells := Cells(signal.Blocks[first:])
		for word := signal.Word(first) & keep; word != 0; word &= word - 1 {
			channel := bits.TrailingZeros64(word)
			for k, target := range jobs[1:][:targets] {
				to, x := &sums[target], cells[channel]
				for lane, weight := range &weights[channel/Sharing[T]()*targets+k] {
					to[lane] += times(weight, channel, x)
				}
			}
			found++
		}
	}
	return found
}

// Windows says which places of a map each place of another reads, channel by channel.
type Windows struct {
	Taps    int
	Sources []int32 // for each place and tap, the first block of the place that it reads
	// The weight of a tap is this many blocks further on with each place, and with each block of channels.
	PlaceStep, BlockStep int
}

// Combine adds the weighted taps to the sums within the extents. Each weight is set as that of channel 0.
func Combine[T Cell](sums, signal, weights []Block[T], extents []Extent, w *Windows) {
	if inUse != portable {
		size := BlockCells * sizeOf[T]()
		combineTaps(variantOf[T](), address(&extents[0]), len(extents), address(&sums[0]), &w.Sources[0], w.Taps, address(&signal[0]),
			address(&weights[0]), w.PlaceStep*size, w.BlockStep*size)
		return
	}
	for b, extent := range extents {
		for place := int(extent.From); place < int(extent.To); place++ {
			to := &sums[place*len(extents)+b]
			for tap, source := range w.Sources[place*w.Taps:][:w.Taps] {
				from := &signal[int(source)+b]
				for lane, weight := range &weights[b*w.BlockStep+place*w.PlaceStep+tap] {
					to[lane] += times(weight, 0, from[lane])
				}
			}
		}
	}
}

// Largest sets dst, within the extents, to the largest tap of healthy plus changes.
func Largest[T Cell](dst, healthy, changes []Block[T], extents []Extent, w *Windows) {
	if inUse != portable {
		largestTaps(variantOf[T](), address(&extents[0]), len(extents), address(&dst[0]), &w.Sources[0], w.Taps, address(&healthy[0]), address(&changes[0]))
		return
	}
	for b, extent := range extents {
		for place := int(extent.From); place < int(extent.To); place++ {
			to := &dst[place*len(extents)+b]
			for tap, source := range w.Sources[place*w.Taps:][:w.Taps] {
				for lane, change := range &changes[int(source)+b] {
					x := healthy[int(source)+b][lane] + change
					if tap > 0 {
						x = max(x, to[lane])
					}
					to[lane] = x
				}
			}
		}
	}
}
