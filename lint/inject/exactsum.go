package inject

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"
)

// exactSum adds float64 values with no rounding, so that its value does not depend on their
// order. It is a fixed-point number that covers only the digits it has met.
type exactSum struct {
	low    int     // the place of digits[0]; place i is worth 2^(digitBits·i − placeBias)
	digits []int64 // each may run over, and is carried only when read
}

const (
	digitBits = 20 // leaves each digit room for 2⁴³ additions, which is more than MaxTrials
	placeBias = 1075
	digitMask = 1<<digitBits - 1
	maxPlace  = 2200 / digitBits
)

// addend is a float64 cut into digits.
type addend struct {
	place  int
	digits [4]int64
}

// split takes an infinity as the largest finite value.
func split(x float64) addend {
	bits := math.Float64bits(min(math.Abs(x), math.MaxFloat64))
	mantissa, exponent := bits&(1<<52-1), int(bits>>52)
	if exponent > 0 {
		mantissa |= 1 << 52
	}
	exponent = max(exponent, 1)
	shift, sign := exponent%digitBits, int64(math.Copysign(1, x))
	upper := int64(mantissa >> (digitBits - shift))
	return addend{exponent / digitBits, [4]int64{
		sign * int64(mantissa<<shift&digitMask), sign * (upper & digitMask), sign * (upper >> digitBits & digitMask), sign * (upper >> (2 * digitBits)),
	}}
}

func (s *exactSum) add(a *addend) {
	if a.place < s.low || a.place+4 > s.low+len(s.digits) {
		s.cover(a.place, a.place+4)
	}
	digits := (*[4]int64)(s.digits[a.place-s.low:])
	digits[0] += a.digits[0]
	digits[1] += a.digits[1]
	digits[2] += a.digits[2]
	digits[3] += a.digits[3]
}

func (s *exactSum) addFloat(x float64) {
	if x != 0 {
		a := split(x)
		s.add(&a)
	}
}

func (s *exactSum) cover(low, high int) {
	if len(s.digits) == 0 {
		s.low = low
	}
	if low < s.low {
		s.digits, s.low = slices.Insert(s.digits, 0, make([]int64, s.low-low)...), low
	}
	if missing := high - s.low - len(s.digits); missing > 0 {
		s.digits = append(s.digits, make([]int64, missing)...)
	}
}

func (s *exactSum) merge(other *exactSum) {
	if len(other.digits) > 0 {
		s.cover(other.low, other.low+len(other.digits))
	}
	for i, digit := range other.digits {
		s.digits[other.low-s.low+i] += digit
	}
}

// value is the sum, rounded once.
func (s *exactSum) value() float64 {
	if len(s.digits) == 0 {
		return 0
	}
	var total, digit big.Int
	for _, d := range slices.Backward(s.digits) {
		total.Add(total.Lsh(&total, digitBits), digit.SetInt64(d))
	}
	exact := new(big.Float).SetInt(&total)
	rounded, _ := exact.SetMantExp(exact, s.low*digitBits-placeBias).Float64()
	return max(-math.MaxFloat64, min(rounded, math.MaxFloat64))
}

// MarshalJSON writes the lowest place, then the digits.
func (s exactSum) MarshalJSON() ([]byte, error) {
	return json.Marshal(append([]int64{int64(s.low)}, s.digits...))
}

// UnmarshalJSON reads what MarshalJSON writes.
func (s *exactSum) UnmarshalJSON(data []byte) error {
	var stored []int64
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	if len(stored) == 0 || stored[0] < 0 || stored[0] > maxPlace || len(stored) > maxPlace {
		return fmt.Errorf("%.40s is not a stored sum", data)
	}
	s.low, s.digits = int(stored[0]), stored[1:]
	return nil
}
