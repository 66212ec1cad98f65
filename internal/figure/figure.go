// Package figure prints numbers for people, rounded so that the printed figure is still true.
//
// Print an upper bound (a proved error, attacked accuracy) with Up, a lower bound (a witnessed
// error, certified accuracy) with Down, and anything else with Near.
package figure

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

const digits = 4

// Near rounds to four significant digits.
func Near(x float64) string { return text(round(x, digits, 0)) }

// Rough rounds to three, for a narrow column.
func Rough(x float64) string { return text(round(x, digits-1, 0)) }

// Up gives a figure that is not below x.
func Up(x float64) string { return text(round(x, digits, 1)) }

// Down gives a figure that is not above x.
func Down(x float64) string { return text(round(x, digits, -1)) }

// Beside prints a bound and the threshold that it is held against. The bound is rounded towards
// the threshold, and digits are added until the two figures compare as the numbers do.
func Beside(bound, threshold float64) (boundText, thresholdText string) {
	side := cmp.Compare(threshold, bound)
	for n := digits; n < 16; n++ {
		if b, t := round(bound, n, float64(side)), round(threshold, n, 0); cmp.Compare(t, b) == side && (side != 0 || b == bound) {
			return text(b), text(t)
		}
	}
	return text(bound), text(threshold)
}

// round keeps n significant digits. A direction of 1 rounds up, −1 down and 0 to the nearest.
func round(x float64, n int, direction float64) float64 {
	nearest := func(x float64) float64 {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', n-1, 64), 64) // overflow gives Inf
		return rounded
	}
	rounded := nearest(x)
	if (rounded-x)*direction < 0 {
		_, power := scientific(x)
		rounded = nearest(rounded + direction*math.Pow10(power-n+1))
	}
	return rounded
}

func text(x float64) string {
	switch size := math.Abs(x); {
	case math.IsInf(x, 0) || math.IsNaN(x):
		return "unbounded"
	case x == 0:
		return "0"
	case size >= 1e-3 && size < 1e6:
		return strconv.FormatFloat(x, 'f', -1, 64)
	}
	mantissa, power := scientific(x)
	return fmt.Sprintf("%se%d", mantissa, power)
}

func scientific(x float64) (mantissa string, power int) {
	mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(x, 'e', -1, 64), "e")
	power, _ = strconv.Atoi(exponent)
	return mantissa, power
}

// PercentDown prints a share as a percentage that is not above it.
func PercentDown(share float64) string { return percent(math.Floor(share*1e4 + 1e-9)) }

// PercentUp prints a share as a percentage that is not below it.
func PercentUp(share float64) string { return percent(math.Ceil(share*1e4 - 1e-9)) }

// percent's callers allow 1e-9 for a share such as 0.211, which a float holds only nearly.
func percent(hundredths float64) string { return text(hundredths/100) + "%" }

// Count prints a number of things: "1 row", "1,000 rows".
func Count(n int, thing string) string {
	switch {
	case n == 1:
		return "1 " + thing
	case strings.HasSuffix(thing, "sh"):
		return Whole(n) + " " + thing + "es"
	}
	return Whole(n) + " " + thing + "s"
}

// Whole prints a count with commas between its thousands.
func Whole(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", Whole(n/1000), n%1000)
}

// Axes writes a shape, such as 8×28×28.
func Axes(shape []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(shape), "[]"), " ", "×")
}

// List joins items as a sentence does.
func List(items []string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}

// Flow writes a YAML list. Text or figures that are all the same are written once.
func Flow[T any](values []T, text func(T) string) string {
	parts := make([]string, len(values))
	for i, value := range values {
		parts[i] = text(value)
	}
	if _, counts := any(values[0]).(int); !counts && len(slices.Compact(slices.Clone(parts))) == 1 {
		return parts[0]
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

// Percent never shows 0 or 100 for a share that is neither.
func Percent(share float64) string {
	if share > 0.9999 && share < 1 { // two digits of what is missing
		return fmt.Sprintf("%.*f%%", min(1-int(math.Floor(math.Log10(100-100*share))), 13), min(100*share, 100-1e-13))
	}
	if share > 0.5 && share < 1 {
		return fmt.Sprintf("%.2f%%", 100*share)
	}
	return fmt.Sprintf("%.3g%%", 100*share)
}

// SmallPercentUp is [PercentUp] for a share that may be tiny.
func SmallPercentUp(share float64) string {
	if share >= 0.001 {
		return PercentUp(share)
	}
	return Up(math.Nextafter(100*share, 1)) + "%"
}
