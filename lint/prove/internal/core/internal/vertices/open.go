package vertices

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
)

// findings is what a request has left open so far: see [Result].
type findings struct {
	open, part   models.Box
	blame, input []float64
	worst        float64
	mixture      []float64
	basis        []int
	rowBlame     []float64
}

func (f *findings) begin(inputs int) {
	f.open, f.worst = f.open[:0], math.Inf(-1)
	zeroed(&f.blame, inputs)
	sized(&f.input, inputs)
}

// leaveOpen notes that the weighed track stays over enough with these sites.
func (b *Bounder) leaveOpen(sites []int, result *Result) {
	worst, most := noSite, math.Inf(-1)
	for _, f := range sites {
		if harm := b.harm(f); harm > most {
			worst, most = f, harm
		}
	}
	if len(sites) == 0 {
		return
	}
	b.harm(worst)
	row := b.worstRow()
	floats.Add(b.blame, b.blameOf(row)[:len(b.box)])
	if most > b.worst {
		b.worst, result.Worst = most, worst
		b.point(row)
	}
	if b.goal.Relative() {
		b.open = append(b.open[:0], b.box...)
		return
	}
	for clause := range b.clauses {
		b.keepOpen(clause, sites)
	}
}

// worstMixture weighs the vertices to give the input at which a row is largest or, for a clause's sum, at which the least of its conditions is.
func (b *Bounder) worstMixture(row int) (mixture []float64) {
	if clause := slices.Index(b.summed, row); clause >= 0 {
		_, mixture = b.balance(b.clauses[clause])
		return mixture
	}
	mixture = zeroed(&b.mixture, b.count)
	mixture[floats.MaxIdx(b.valuesOf(row))] = 1
	return mixture
}

// point notes that input.
func (b *Bounder) point(row int) {
	mixture := b.worstMixture(row)
	for j, v := range b.box {
		b.input[j] = v.Clamp(v.Mid())
	}
	for k, j := range b.axes {
		share := 0.0
		for v, weight := range mixture {
			share += weight * float64(v>>k&1)
		}
		b.input[j] = b.box[j].Clamp((1-share)*b.box[j].Lo + share*b.box[j].Hi)
	}
}

func (b *Bounder) blameOf(row int) []float64 {
	causes := b.causes()
	b.rowBlame = append(b.rowBlame[:0], b.weighed.directions.blame[row*causes:][:causes]...)
	if b.goal.Relative() {
		floats.Add(b.rowBlame, b.from.directions.blame[(row^1)*causes:][:causes])
	}
	return b.rowBlame
}

// keepOpen widens the open box to hold the inputs at which every row of a clause may be over enough.
func (b *Bounder) keepOpen(clause int, sites []int) {
	b.part = append(b.part[:0], b.box...)
	shut := func(row int) bool {
		added := math.Inf(-1)
		for _, f := range sites {
			added = max(added, b.addedTo(row, f))
		}
		return !b.shrink(b.valuesOf(row), -above(added-b.enough))
	}
	if slices.ContainsFunc(b.clauses[clause], shut) || b.summed[clause] >= 0 && shut(b.summed[clause]) {
		return
	}
	if len(b.open) == 0 {
		b.open = append(b.open, b.part...)
	}
	for j, v := range b.part {
		b.open[j] = b.open[j].Hull(v)
	}
}

// shrink cuts from the part the inputs at which interpolated values are at most a level, and reports
// whether any are left. Along an axis, the values lie under the line between their largest on the two faces.
func (b *Bounder) shrink(values []float64, level float64) bool {
	if top(values) <= level {
		return false
	}
	b.meter.Charge(len(values) * len(b.axes) * 2 * prepared.CostScalar)
	for k, j := range b.axes {
		faces := [2]float64{math.Inf(-1), math.Inf(-1)}
		for v, value := range values {
			if value > faces[v>>k&1] {
				faces[v>>k&1] = value
			}
		}
		low, high := min(faces[0], faces[1]), max(faces[0], faces[1])
		if low >= level {
			continue
		}
		// The margin covers the rounding of the cut's place.
		whole := b.box[j]
		cut := whole.Width()*((level-low)/(high-low)) - whole.Magnitude()*0x1p-48 - 0x1p-1000
		if faces[0] < faces[1] {
			b.part[j].Lo = max(b.part[j].Lo, whole.Lo+cut)
		} else {
			b.part[j].Hi = min(b.part[j].Hi, whole.Hi-cut)
		}
		if b.part[j].Lo > b.part[j].Hi {
			return false
		}
	}
	return true
}
