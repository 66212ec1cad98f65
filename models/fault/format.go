package fault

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

// Format is how a value is stored while one of its bits flips. Bit 0 is the least significant.
type Format string

// The formats. Int8 is two's complement, with one symmetric scale for each layer.
const (
	Float32  Format = "float32"
	Float16  Format = "float16"
	BFloat16 Format = "bfloat16"
	Int8     Format = "int8"
)

// Formats lists every format.
func Formats() []Format { return []Format{Float32, Float16, BFloat16, Int8} }

// ParseFormat reads a format's name.
func ParseFormat(text string) (Format, error) {
	return parseName(text, "number format", Formats())
}

// Bits is the format's width.
func (f Format) Bits() int {
	switch f {
	case Float32:
		return 32
	case Int8:
		return 8
	default:
		return 16
	}
}

// ParseBits reads a list of bits, ranges such as 23-30, and the fields sign, exponent and mantissa.
func (f Format) ParseBits(text string) ([]int, error) {
	sign := f.Bits() - 1
	fields := map[string]string{"sign": strconv.Itoa(sign)}
	if mantissa, floating := map[Format]int{Float32: 23, Float16: 10, BFloat16: 7}[f]; floating {
		fields["mantissa"], fields["exponent"] = fmt.Sprint("0-", mantissa-1), fmt.Sprint(mantissa, "-", sign-1)
	}
	var bits []int
	for _, part := range strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ',' || r == ' ' }) {
		ends := strings.SplitN(cmp.Or(fields[part], part), "-", 2)
		first, firstErr := strconv.Atoi(ends[0])
		last, lastErr := strconv.Atoi(ends[len(ends)-1])
		if firstErr != nil || lastErr != nil || first > last || last > sign {
			return nil, fmt.Errorf("%s has no bit or field %q: its bits are 0 to %d, the sign", f, part, sign)
		}
		for bit := first; bit <= last; bit++ {
			bits = append(bits, bit)
		}
	}
	slices.Sort(bits)
	return slices.Compact(bits), nil
}

// Flip rounds x to the format, to nearest even, flips the bits of mask, and returns the value
// that results. largest is the magnitude that int8's 127 stands for.
func (f Format) Flip(x float64, mask uint32, largest float64) float64 {
	if math.IsNaN(x) {
		return x // its bits differ from one processor to the next
	}
	switch {
	case f == Float32:
		return float64(flipFloat32(float32(x), mask))
	case f == Float16:
		return float64(float16Values()[float16Code(float32(x))^uint16(mask)])
	case f == BFloat16:
		return float64(flipBFloat16(float32(x), mask))
	case largest == 0:
		return x
	default:
		return flipInt8(x, mask, largest/127)
	}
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

func flipInt8(x float64, mask uint32, step float64) float64 {
	code := math.RoundToEven(x / step)
	if math.Abs(code) > 127 {
		code = max(-128, min(127, code))
	}
	return step * float64(int8(code)^int8(mask))
}

// FlipAll is [Format.Flip] for many values, where −0 counts as 0. It picks the
// format once, which takes longer than a flip.
func FlipAll[T float32 | float64](f Format, values []T, mask uint32, largest float64) {
	switch step := largest / 127; {
	case f == Float32:
		flipEach(values, func(x T) T { return T(flipFloat32(float32(x), mask)) })
	case f == Float16:
		table := float16Values()
		flipEach(values, func(x T) T { return T(table[float16Code(float32(x))^uint16(mask)]) })
	case f == BFloat16:
		flipEach(values, func(x T) T { return T(flipBFloat16(float32(x), mask)) })
	case largest > 0:
		flipEach(values, func(x T) T { return T(flipInt8(float64(x), mask, step)) })
	}
}

func flipEach[T float32 | float64](values []T, flip func(T) T) {
	for i, x := range values {
		if !math.IsNaN(float64(x)) {
			values[i] = flip(x + 0)
		}
	}
}
