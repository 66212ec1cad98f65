package models

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// Finite reports whether x is neither infinite nor NaN.
func Finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// Interval is a closed range of reals. Either end may be infinite.
type Interval struct{ Lo, Hi float64 }

// Everything is the whole real line.
func Everything() Interval { return Interval{math.Inf(-1), math.Inf(1)} }

// Point is the interval that holds x alone.
func Point(x float64) Interval { return Interval{x, x} }

// Width is Hi − Lo.
func (v Interval) Width() float64 { return v.Hi - v.Lo }

// Mid is the centre of a bounded interval.
func (v Interval) Mid() float64 { return v.Lo/2 + v.Hi/2 }

// Magnitude is the largest absolute value in the interval.
func (v Interval) Magnitude() float64 { return max(-v.Lo, v.Hi) }

// Bounded reports whether both ends are finite.
func (v Interval) Bounded() bool { return v.Magnitude() <= math.MaxFloat64 }

// Contains reports whether x lies in the interval.
func (v Interval) Contains(x float64) bool { return v.Lo <= x && x <= v.Hi }

// Clamp returns the point of the interval nearest to x.
func (v Interval) Clamp(x float64) float64 { return min(max(x, v.Lo), v.Hi) }

// Hull is the smallest interval that holds both.
func (v Interval) Hull(w Interval) Interval { return Interval{min(v.Lo, w.Lo), max(v.Hi, w.Hi)} }

// Widen moves each end outward.
func (v Interval) Widen(by float64) Interval { return Interval{v.Lo - by, v.Hi + by} }

// Times multiplies by a factor, before rounding. Nothing times an unlimited value is nothing.
func (v Interval) Times(factor float64) Interval {
	switch {
	case factor > 0:
		return Interval{factor * v.Lo, factor * v.Hi}
	case factor == 0:
		return Interval{}
	default:
		return Interval{factor * v.Hi, factor * v.Lo}
	}
}

// Product holds the products of two intervals' values, before rounding.
func (v Interval) Product(w Interval) Interval { return v.Times(w.Lo).Hull(v.Times(w.Hi)).Sane() }

// Sane reads an end that overflow left undefined as unlimited.
func (v Interval) Sane() Interval {
	if !(v.Lo < math.Inf(1)) {
		v.Lo = math.Inf(-1)
	}
	if !(v.Hi > math.Inf(-1)) {
		v.Hi = math.Inf(1)
	}
	return v
}

// MarshalJSON writes [lo, hi], with null for an infinite end.
func (v Interval) MarshalJSON() ([]byte, error) {
	var ends [2]*float64
	for i, end := range [2]float64{v.Lo, v.Hi} {
		if !math.IsInf(end, 0) {
			ends[i] = &end
		}
	}
	return json.Marshal(ends)
}

// UnmarshalJSON reads what MarshalJSON writes.
func (v *Interval) UnmarshalJSON(data []byte) error {
	var ends []*float64
	if err := json.Unmarshal(data, &ends); err != nil {
		return err
	}
	if len(ends) != 2 {
		return fmt.Errorf("a range has two ends, not %d", len(ends))
	}
	*v = Everything()
	if ends[0] != nil {
		v.Lo = *ends[0]
	}
	if ends[1] != nil {
		v.Hi = *ends[1]
	}
	return nil
}

// Box is one interval for each input.
type Box []Interval

// UnlimitedBox is the box that allows any input.
func UnlimitedBox(inputs int) Box {
	box := make(Box, inputs)
	for i := range box {
		box[i] = Everything()
	}
	return box
}

// ParseBox reads "LO:HI", for all inputs, or "LO:HI,LO:HI…" with one range for each.
func ParseBox(text string, inputs int) (Box, error) {
	ranges := strings.Split(text, ",")
	if len(ranges) != 1 && len(ranges) != inputs {
		return nil, fmt.Errorf("%d ranges for %d inputs: give one range for all, or one for each", len(ranges), inputs)
	}
	box := make(Box, inputs)
	for i := range box {
		part := ranges[i%len(ranges)]
		loText, hiText, _ := strings.Cut(part, ":")
		lo, loErr := strconv.ParseFloat(strings.TrimSpace(loText), 64)
		hi, hiErr := strconv.ParseFloat(strings.TrimSpace(hiText), 64)
		if loErr != nil || hiErr != nil {
			return nil, fmt.Errorf("%q is not a range: write LO:HI, such as -1:1", part)
		}
		box[i] = Interval{lo, hi}
	}
	return box, box.Validate(inputs)
}

// Validate checks that the box has one range for each input, and that none is empty.
func (b Box) Validate(inputs int) error {
	if len(b) != inputs {
		return fmt.Errorf("the input box has %d ranges for %d inputs", len(b), inputs)
	}
	for i, v := range b {
		if !(v.Lo <= v.Hi) || math.IsInf(v.Lo, 1) || math.IsInf(v.Hi, -1) {
			return fmt.Errorf("the range %v:%v of input %d is empty: put the lower end first", v.Lo, v.Hi, i)
		}
	}
	return nil
}

// String gives the form that [ParseBox] reads, in full precision.
func (b Box) String() string {
	ranges := make([]string, len(b))
	same := true
	for i, v := range b {
		ranges[i] = fmt.Sprintf("%v:%v", v.Lo, v.Hi)
		same = same && v == b[0]
	}
	if same && len(b) > 0 {
		return ranges[0]
	}
	return strings.Join(ranges, ",")
}

// Bounded reports whether every range is finite.
func (b Box) Bounded() bool {
	for _, v := range b {
		if !v.Bounded() {
			return false
		}
	}
	return true
}

// Contains reports whether the input lies in the box.
func (b Box) Contains(input []float64) bool {
	for i, v := range b {
		if !v.Contains(input[i]) {
			return false
		}
	}
	return true
}

// Holds reports whether the other box lies within this one.
func (b Box) Holds(other Box) bool {
	return slices.EqualFunc(b, other, func(outer, inner Interval) bool { return outer.Lo <= inner.Lo && inner.Hi <= outer.Hi })
}

// Centre is the middle of the box, or a point near the origin where the box has no middle.
func (b Box) Centre() []float64 {
	centre := make([]float64, len(b))
	for j, v := range b {
		centre[j] = v.Clamp(0)
		if v.Bounded() {
			centre[j] = v.Clamp(v.Mid())
		}
	}
	return centre
}

// Magnitudes is the largest absolute value of each range.
func (b Box) Magnitudes() []float64 {
	sizes := make([]float64, len(b))
	for j, v := range b {
		sizes[j] = v.Magnitude()
	}
	return sizes
}

// Sample draws a point of the box, often on its faces, where errors tend to peak.
func (b Box) Sample(rng *rand.Rand) []float64 {
	input, onFace, scale := b.Centre(), rng.Float64()*rng.Float64(), math.Pow(10, 2*rng.Float64()-0.5)
	for j, v := range b {
		share := rng.Float64()
		if rng.Float64() < onFace {
			share = math.Round(share)
		}
		if v.Bounded() {
			input[j] = v.Clamp(v.Lo*(1-share) + v.Hi*share)
		} else {
			input[j] = v.Clamp(input[j] + scale*rng.NormFloat64())
		}
	}
	return input
}
