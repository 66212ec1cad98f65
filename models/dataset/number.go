package dataset

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"unsafe"
)

// Every one of these is exact in a float64.
var powersOfTen = [...]float64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

var powersOfFive = func() (powers [28]uint64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = 5 * powers[i-1]
	}
	return powers
}()

// scanNumber reads the plain decimal number that text starts with, correctly rounded, and returns
// its length, which is 0 if there is none. mark is the decimal mark.
func scanNumber(text []byte, mark byte) (value float64, length int) {
	if len(text) == 0 {
		return 0, 0
	}
	sign, i := scanSign(text, 0)
	start := i
	mantissa, i := scanDigits(text, i, 0)
	digits, exponent := i-start, 0
	if i < len(text) && text[i] == mark {
		start = i + 1
		mantissa, i = scanDigits(text, start, mantissa)
		digits, exponent = digits+i-start, start-i
	}
	if digits == 0 {
		return 0, 0
	}
	whole := digits <= 19 // else the mantissa overflowed
	if i+1 < len(text) && text[i]|0x20 == 'e' {
		direction, start := scanSign(text, i+1)
		if power, end := scanDigits(text, start, 0); end > start {
			whole = whole && end-start < 5
			exponent, i = exponent+int(direction)*int(power), end
		}
	}
	// With both operands exact, the one rounding is the right one.
	switch exact := whole && mantissa < 1<<53; {
	case exact && exponent <= 0 && -exponent < len(powersOfTen):
		return sign * float64(int64(mantissa)) / powersOfTen[-exponent], i
	case exact && exponent > 0 && exponent < len(powersOfTen):
		return sign * float64(int64(mantissa)) * powersOfTen[exponent], i
	case whole && exponent <= 0 && -exponent < len(powersOfFive):
		return sign * divideByTens(mantissa, -exponent), i
	}
	return parseLongNumber(text[:i], mark), i
}

// divideByTens rounds mantissa / 10^power correctly. It takes 63 or 64 bits of the quotient by
// 5^power, and marks a remainder in the lowest, far below the 53 that are kept.
func divideByTens(mantissa uint64, power int) float64 {
	divisor := powersOfFive[power]
	up, down := bits.LeadingZeros64(mantissa), bits.LeadingZeros64(divisor)
	quotient, remainder := bits.Div64(mantissa<<up>>1, mantissa<<up<<63, divisor<<down)
	return float64(quotient|min(remainder, 1)) * math.Float64frombits(uint64(1023+down-up-63-power)<<52)
}

// scanSign has no branch, since the signs in a column are as good as random.
func scanSign(text []byte, i int) (sign float64, next int) {
	minus, plus := 0, 0
	if text[i] == '-' {
		minus = 1
	}
	if text[i] == '+' {
		plus = 1
	}
	return float64(1 - 2*minus), i + minus + plus
}

// scanDigits appends the digits at i to value, and returns where they end.
func scanDigits(text []byte, i int, value uint64) (uint64, int) {
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		value = value*10 + uint64(text[i]-'0')
	}
	return value, i
}

func parseLongNumber(number []byte, mark byte) float64 {
	if at := bytes.IndexByte(number, mark); mark != '.' && at >= 0 {
		number = append(make([]byte, 0, 32), number...)
		number[at] = '.'
	}
	// The syntax is checked, and an overflow gives an infinity, which is reported with its place.
	value, _ := strconv.ParseFloat(unsafe.String(&number[0], len(number)), 64)
	return value
}

// parseCell reads a whole cell as a number. Beyond [scanNumber] it takes what spreadsheets show:
// groups of thousands, a typographic minus, and TRUE and FALSE.
func parseCell(cell []byte, mark byte) (float64, bool) {
	if value, length := scanNumber(cell, mark); length == len(cell) {
		return value, length > 0
	}
	switch {
	case len(cell) == len("true") && bytes.EqualFold(cell, []byte("true")):
		return 1, true
	case len(cell) == len("false") && bytes.EqualFold(cell, []byte("false")):
		return 0, true
	case cell[len(cell)-1]-'0' > 9:
		return 0, false
	}
	plain := ungroup(strings.ReplaceAll(string(cell), "−", "-"), mark)
	value, length := scanNumber([]byte(plain), mark)
	return value, length == len(plain)
}

// ungroup removes the separators of thousands from a number, if they are all in their places.
func ungroup(number string, mark byte) string {
	digits := strings.TrimLeft(number, "+-")
	whole, _, _ := strings.Cut(digits, string(mark))
	for _, separator := range []string{",", ".", " ", "\u00a0", "\u202f", "'", "’"} {
		if !strings.Contains(whole, separator) {
			continue
		}
		groups := strings.Split(whole, separator)
		for i, group := range groups {
			if _, end := scanDigits([]byte(group), 0, 0); end < len(group) || end == 0 || end > 3 || i > 0 && end < 3 || whole[0] == '0' {
				return number
			}
		}
		return strings.Replace(number, whole, strings.Join(groups, ""), 1)
	}
	return number
}

// isNumber says whether a cell is a number under either decimal mark.
func isNumber(cell string) bool {
	_, withPoint := parseCell([]byte(cell), '.')
	_, withComma := parseCell([]byte(cell), ',')
	return withPoint || withComma
}
