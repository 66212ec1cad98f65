package inject

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/x448/float16"

	"ftnet/internal/kernel"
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

// flip rounds x to the format, to nearest even, flips the bits of mask, and returns the value
// that results. largest is the magnitude that int8's 127 stands for.
func (f Format) flip(x float64, mask uint32, largest float64) float64 {
	if math.IsNaN(x) {
		return x // its bits differ from one processor to the next
	}
	bits := math.Float32bits(float32(x))
	switch {
	case f == Float32:
		return float64(math.Float32frombits(bits ^ mask))
	case f == Float16:
		return float64((float16.Fromfloat32(float32(x)) ^ float16.Float16(mask)).Float32())
	case f == BFloat16:
		rounded := (bits + 0x7fff + bits>>16&1) >> 16
		return float64(math.Float32frombits((rounded ^ mask) << 16))
	case largest == 0:
		return x
	default:
		step := largest / 127
		return step * float64(int8(max(-128, min(127, math.RoundToEven(x/step))))^int8(mask))
	}
}

// flipAll is [Format.flip] for each of a neuron's outputs, where −0 counts as 0.
func flipAll[T kernel.Float](f Format, values []T, mask uint32, largest float64) {
	if f == Float32 {
		for i, x := range values {
			if !math.IsNaN(float64(x)) {
				values[i] = T(math.Float32frombits(math.Float32bits(float32(x+0)) ^ mask))
			}
		}
		return
	}
	silent := T(f.flip(0, mask, largest))
	for i, x := range values {
		if x == 0 {
			values[i] = silent
		} else {
			values[i] = T(f.flip(float64(x), mask, largest))
		}
	}
}

// overflow is x, or an infinity where x is too large for a float32.
func overflow(x float64) float64 {
	if math.Abs(x) > math.MaxFloat32 {
		return x * math.Inf(1)
	}
	return x
}
