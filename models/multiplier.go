package models

import (
	"fmt"
	"math"
	"strings"
)

// Rounding names a way from a 32-bit sum to a code. Runtimes differ in it.
type Rounding string

// The roundings.
const (
	// DoubleRounding rounds a doubled product with a 31-bit multiplier, and then a shift.
	DoubleRounding Rounding = "double"
	// SingleRounding rounds the 64-bit product once.
	SingleRounding Rounding = "single"
	// FloatRounding multiplies by a float32, and rounds ties to even.
	FloatRounding Rounding = "float"
)

// Roundings lists every rounding.
func Roundings() []Rounding { return []Rounding{DoubleRounding, SingleRounding, FloatRounding} }

// ParseRounding reads a rounding's name, in any letter case.
func ParseRounding(text string) (Rounding, error) {
	for _, r := range Roundings() {
		if strings.EqualFold(strings.TrimSpace(text), string(r)) {
			return r, nil
		}
	}
	return "", fmt.Errorf("%q is not a rounding: choose double, single or float", text)
}

// Multiplier scales a whole number by Mantissa·2^(Shift−31), and rounds.
type Multiplier struct {
	Rounding Rounding
	Mantissa int32
	Shift    int
}

// Multiplier is the one that a runtime makes of a factor that is not negative.
func (r Rounding) Multiplier(factor float64) Multiplier {
	if r == FloatRounding {
		factor = float64(float32(factor))
	}
	fraction, shift := math.Frexp(factor)
	mantissa := math.Round(fraction * (1 << 31))
	if mantissa == 1<<31 {
		mantissa, shift = 1<<30, shift+1
	}
	if shift < -31 && r != FloatRounding {
		return Multiplier{Rounding: r}
	}
	return Multiplier{r, int32(mantissa), shift}
}

// Factor is what it multiplies by.
func (m Multiplier) Factor() float64 { return float64(m.Mantissa) * powerOfTwo(m.Shift-31) }

// Valid reports whether the factor is from 0 to under 2^30, beyond which runtimes differ.
func (m Multiplier) Valid() bool { return m.Mantissa >= 0 && m.Shift <= 30 }

// Apply is the rounded product. Where that overflows, it wraps as the integer runtimes' does, or
// under [FloatRounding] stops at ±2^30.
func (m Multiplier) Apply(x int32) int32 {
	switch m.Rounding {
	case FloatRounding:
		product := float32(float32(x) * float32(m.Factor()))
		return int32(math.RoundToEven(float64(min(max(product, -1<<30), 1<<30))))
	case SingleRounding:
		return int32((int64(x)*int64(m.Mantissa) + 1<<(30-m.Shift)) >> (31 - m.Shift))
	}
	high := (int64(x<<max(m.Shift, 0))*int64(m.Mantissa) + 1<<30) >> 31
	if m.Shift >= 0 {
		return int32(high)
	}
	return int32((high + 1<<(-m.Shift-1) + high>>63) >> -m.Shift) // ties go away from 0
}

// Slack bounds how far Apply is from the exact product, where that is within ±1,024.
func (m Multiplier) Slack() float64 {
	if m.Rounding == DoubleRounding && m.Shift < 0 {
		return 0.5 + powerOfTwo(m.Shift-1)
	}
	return 0.5 + 0x1p-12
}

// Safe is a magnitude up to which neither a sum nor its product wraps, with a zero point added.
func (m Multiplier) Safe() float64 { return (1<<31 - 1<<10) * powerOfTwo(-max(m.Shift, 0)) }

// powerOfTwo is several times faster than [math.Ldexp], for an exponent that a float64 has.
func powerOfTwo(exponent int) float64 { return math.Float64frombits(uint64(1023+exponent) << 52) }
