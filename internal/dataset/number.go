package dataset

import (
	"bytes"
	"strconv"
	"strings"
	"unsafe"
)

// Every one of these is exact in a float64.
var powersOfTen = [...]float64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

// scanNumber reads the plain decimal number that text starts with, correctly rounded, and returns
// its length, which is 0 if there is none. mark is the decimal mark.
func scanNumber(text []byte, mark byte) (value float64, length int) {
	i, sign := 0, 1.0
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		if i++; text[0] == '-' {
			sign = -1
		}
	}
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
	exact := digits <= 19 && mantissa < 1<<53
	if i+1 < len(text) && text[i]|0x20 == 'e' {
		direction := 1
		if start = i + 1; text[start] == '-' || text[start] == '+' {
			direction, start = ','-int(text[start]), start+1 // the comma lies between + and - in ASCII
		}
		if power, end := scanDigits(text, start, 0); end > start {
			exact = exact && end-start < 5
			exponent, i = exponent+direction*int(power), end
		}
	}
	// With both operands exact, the one rounding is the right one.
	switch {
	case exact && exponent <= 0 && -exponent < len(powersOfTen):
		return sign * float64(int64(mantissa)) / powersOfTen[-exponent], i
	case exact && exponent > 0 && exponent < len(powersOfTen):
		return sign * float64(int64(mantissa)) * powersOfTen[exponent], i
	}
	return parseLongNumber(text[:i], mark), i
}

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
	case bytes.EqualFold(cell, []byte("true")):
		return 1, true
	case bytes.EqualFold(cell, []byte("false")):
		return 0, true
	case !bytes.ContainsAny(cell[len(cell)-1:], "0123456789"):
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
