package models

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/x448/float16"
)

// Bits is the format's width. Bit 0 is the least significant. A float64 flips as a float32.
func (p Precision) Bits() int {
	switch p {
	case Int8, Uint8:
		return 8
	case Float16, BFloat16:
		return 16
	default:
		return 32
	}
}

// MantissaBits counts the stored bits below a float's exponent. An integer has none.
func (p Precision) MantissaBits() int {
	switch {
	case p.Integer():
		return 0
	case p == Float16:
		return 10
	case p == BFloat16:
		return 7
	}
	return 23
}

// ParseBits reads a list of bits, ranges such as 23-30, and the fields sign, exponent and mantissa.
func (p Precision) ParseBits(text string) ([]int, error) {
	sign := p.Bits() - 1
	fields := map[string]string{"sign": strconv.Itoa(sign)}
	if mantissa := p.MantissaBits(); mantissa > 0 {
		fields["mantissa"], fields["exponent"] = fmt.Sprint("0-", mantissa-1), fmt.Sprint(mantissa, "-", sign-1)
	}
	var bits []int
	for _, part := range strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ',' || r == ' ' }) {
		ends := strings.SplitN(cmp.Or(fields[part], part), "-", 2)
		first, firstErr := strconv.Atoi(ends[0])
		last, lastErr := strconv.Atoi(ends[len(ends)-1])
		if firstErr != nil || lastErr != nil || first > last || last > sign {
			return nil, fmt.Errorf("%s has no bit or field %q: its bits are 0 to %d, the sign", p, part, sign)
		}
		for bit := first; bit <= last; bit++ {
			bits = append(bits, bit)
		}
	}
	slices.Sort(bits)
	return slices.Compact(bits), nil
}

// Flip rounds x to the coding, to nearest even, flips the bits of mask, and returns the value that results.
func (c Coding) Flip(x float64, mask uint32) float64 {
	if math.IsNaN(x) {
		return x // its bits differ from one processor to the next
	}
	switch c.Format {
	case Float16:
		return float64(float16Values()[float16Code(float32(x))^uint16(mask)])
	case BFloat16:
		return float64(flipBFloat16(float32(x), mask))
	case Int8, Uint8, Int32:
		return c.Value(c.FlipCode(c.Code(x), mask))
	default:
		return float64(flipFloat32(float32(x), mask))
	}
}

// FlipCode flips bits of an integer code, in two's complement.
func (c Coding) FlipCode(code int32, mask uint32) int32 {
	if c.Format == Int8 {
		return int32(int8(code) ^ int8(mask))
	}
	return code ^ int32(mask)
}

func flipFloat32(x float32, mask uint32) float32 {
	return math.Float32frombits(math.Float32bits(x) ^ mask)
}

// float16Code rounds a number to the nearest float16. It is several times faster than the
// library's way, whose branches cannot be predicted where many values are tiny.
func float16Code(x float32) uint16 {
	const rebias, leastNormal, infinity = (127 - 15) << 23, (127 - 14) << 23, 0x7c00
	bits := math.Float32bits(x)
	magnitude := bits &^ (1 << 31)
	code := min((magnitude-rebias+0xfff+magnitude>>13&1)>>13, infinity)
	// The last place of 0.5 in float32 is that of a subnormal float16, so adding it rounds to one.
	subnormal := math.Float32bits(math.Float32frombits(magnitude)+0.5) - math.Float32bits(0.5)
	if magnitude < leastNormal {
		code = subnormal
	}
	return uint16(code | bits>>31<<15)
}

// float16Values is a table, since converting a subnormal float16 takes a loop.
var float16Values = sync.OnceValue(func() *[1 << 16]float32 {
	var values [1 << 16]float32
	for code := range values {
		values[code] = float16.Float16(code).Float32()
	}
	return &values
})

func flipBFloat16(x float32, mask uint32) float32 {
	bits := math.Float32bits(x)
	return math.Float32frombits(((bits+0x7fff+bits>>16&1)>>16 ^ mask) << 16)
}

// FlipAll is [Coding.Flip] for many values, where −0 counts as 0. It picks the
// format once, which takes longer than a flip.
func FlipAll[T float32 | float64](c Coding, values []T, mask uint32) {
	switch {
	case c.Format == Float16:
		table := float16Values()
		flipEach(values, func(x T) T { return T(table[float16Code(float32(x))^uint16(mask)]) })
	case c.Format == BFloat16:
		flipEach(values, func(x T) T { return T(flipBFloat16(float32(x), mask)) })
	case c.Format.Integer():
		flipEach(values, func(x T) T { return T(c.Flip(float64(x), mask)) })
	default:
		flipEach(values, func(x T) T { return T(flipFloat32(float32(x), mask)) })
	}
}

func flipEach[T float32 | float64](values []T, flip func(T) T) {
	for i, x := range values {
		if !math.IsNaN(float64(x)) {
			values[i] = flip(x + 0)
		}
	}
}

// pattern is the bits that hold x, after it is rounded to the coding.
func (c Coding) pattern(x float64) uint32 {
	switch c.Format {
	case Float16:
		return uint32(float16Code(float32(x)))
	case BFloat16:
		return math.Float32bits(flipBFloat16(float32(x), 0)) >> 16
	case Int8, Uint8, Int32:
		return uint32(c.Code(x)) & c.Format.AllBits()
	default:
		return math.Float32bits(float32(x))
	}
}

// AllBits is the mask of a format's bits.
func (p Precision) AllBits() uint32 { return math.MaxUint32 >> (32 - p.Bits()) }

// Reach holds x and all that at most n flips among the open bits can make of it. It is unlimited
// where that includes NaN or an infinity.
func (c Coding) Reach(x float64, open uint32, n int) Interval {
	top := uint32(1) << (c.Format.Bits() - 1)
	pattern, reach := c.pattern(x), Point(x)
	// With the top bit settled, the others order the magnitude, so the highest ones go furthest.
	for _, sign := range [2]uint32{0, top & open} {
		left := n - bits.OnesCount32(sign)
		for _, candidates := range [2]uint32{pattern, ^pattern} {
			if left < 0 {
				break
			}
			flipped := c.Flip(x, sign|highest(candidates&open&(top-1), left))
			if !Finite(flipped) {
				return Everything()
			}
			reach = reach.Hull(Point(flipped))
		}
	}
	return reach
}

// highest keeps the n highest bits of a mask.
func highest(mask uint32, n int) (kept uint32) {
	for ; n > 0 && mask != kept; n-- {
		kept |= 1 << (bits.Len32(mask^kept) - 1)
	}
	return kept
}

// Flipped holds all that flipping one bit can make of the values in v. It is unlimited where that
// includes NaN or an infinity.
func (c Coding) Flipped(v Interval, bit int) Interval {
	if c.Format.Integer() {
		first, _ := c.Limits()
		lo, hi := flipRun(uint32(c.Code(v.Lo)-first), uint32(c.Code(v.Hi)-first), bit)
		return Interval{c.Value(first + int32(lo)), c.Value(first + int32(hi))}
	}
	flipped, sign := Interval{math.Inf(1), math.Inf(-1)}, c.Format.Bits()-1
	for _, side := range [2]float64{1, -1} { // 0 is on both sides, since it may be held as −0
		sizes := v.Times(side)
		if sizes.Hi < 0 {
			continue
		}
		lo, hi := c.pattern(math.Abs(max(sizes.Lo, 0))), c.pattern(math.Abs(sizes.Hi))
		if bit == sign {
			side = -side
		} else {
			lo, hi = flipRun(lo, hi, bit)
		}
		flipped = flipped.Hull(Interval{c.Flip(0, lo), c.Flip(0, hi)}.Times(side))
		if !Finite(c.Flip(0, hi)) || !Finite(c.Flip(sizes.Hi, 0)) {
			return Everything()
		}
	}
	return flipped
}

// flipRun is the least and the greatest of the patterns lo…hi with one bit flipped.
func flipRun(lo, hi uint32, bit int) (least, greatest uint32) {
	flip := uint32(1) << bit
	least, greatest = lo^flip, hi^flip
	if lo>>bit == hi>>bit {
		return least, greatest
	}
	// An end that flips towards the other is passed by a pattern just across the bit's next change.
	below := flip<<1 - 1
	if lo&flip == 0 {
		least = lo &^ below
	}
	if hi&flip != 0 {
		greatest = hi | below
	}
	return least, greatest
}
