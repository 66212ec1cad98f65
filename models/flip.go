package models

import (
	"cmp"
	"fmt"
	"math"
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

// ParseBits reads a list of bits, ranges such as 23-30, and the fields sign, exponent and mantissa.
func (p Precision) ParseBits(text string) ([]int, error) {
	sign := p.Bits() - 1
	fields := map[string]string{"sign": strconv.Itoa(sign)}
	if mantissa, floating := map[Precision]int{Float32: 23, Float16: 10, BFloat16: 7}[p]; floating {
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
