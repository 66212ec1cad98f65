package inject

import (
	"math"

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

// ParseFormat reads a format's name.
func ParseFormat(text string) (Format, error) {
	return parseName(text, "number format", []Format{Float32, Float16, BFloat16, Int8})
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

// flip rounds x to the format, to nearest even, flips the bits of mask, and returns the value
// that results. largest is the magnitude that int8's 127 stands for.
func (f Format) flip(x float64, mask uint32, largest float64) float64 {
	bits := math.Float32bits(float32(x))
	switch {
	case f == Float32:
		return float64(math.Float32frombits(bits ^ mask))
	case f == Float16:
		return float64((float16.Fromfloat32(float32(x)) ^ float16.Float16(mask)).Float32())
	case f == BFloat16:
		rounded := (bits + 0x7fff + bits>>16&1) >> 16
		if math.IsNaN(x) {
			rounded = 0x7fc0
		}
		return float64(math.Float32frombits((rounded ^ mask) << 16))
	case largest == 0 || math.IsNaN(x):
		return x
	default:
		step := largest / 127
		return step * float64(int8(max(-128, min(127, math.RoundToEven(x/step))))^int8(mask))
	}
}

// overflow is x, or an infinity where x is too large for a float32.
func overflow(x float64) float64 {
	if math.Abs(x) > math.MaxFloat32 {
		return x * math.Inf(1)
	}
	return x
}
