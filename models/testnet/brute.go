package testnet

import (
	"math"
	"math/rand/v2"
	"slices"

	"ftnet/models"
	"ftnet/models/fault"
)

// Sites lists every site where the network can fail in that way.
func Sites(net *models.Network, b fault.Behaviour) fault.Set {
	var sites fault.Set
	for l, n := range b.Sites(net) {
		node := fault.NewAtlas(net).Node(fault.Fault{Layer: l + 1, Synapse: b.Model.OnConnections()})
		for site := range n {
			sites = append(sites, b.Site(net.Node(node), l+1, site))
		}
	}
	return sites
}

// EachSet visits every fault set that the count allows, the empty one too. A Byzantine signal
// takes evenly spread values, and stops at ±20 where it has no limit. visit must not keep the set.
func EachSet(net *models.Network, box models.Box, b fault.Behaviour, count fault.Count, values int, visit func(fault.Set)) {
	sites := Sites(net, b)
	if !b.Model.Arbitrary() {
		values = 1
	}
	var extend func(set fault.Set, from int)
	extend = func(set fault.Set, from int) {
		visit(set)
		for i := from; i < len(sites) && len(set) < count.Total(); i++ {
			f := sites[i]
			if !count.Allows(append(slices.Clone(set), f)) {
				continue
			}
			span := b.ValuesAt(net, box, f)
			span = models.Interval{Lo: max(span.Lo, -20), Hi: min(span.Hi, 20)}
			for v := range values {
				f.Value = span.Clamp(span.Lo + span.Width()*float64(v)/float64(max(values-1, 1)))
				extend(append(set, f), i+1)
			}
		}
	}
	extend(nil, 0)
}

// Worst is the largest error of any set of [EachSet] on any of the rows.
func Worst(net *models.Network, box models.Box, b fault.Behaviour, count fault.Count, rows models.Matrix) float64 {
	worst := 0.0
	for i := range rows.Rows {
		healthy := net.Eval(rows.Row(i))
		EachSet(net, box, b, count, 3, func(set fault.Set) {
			for k, output := range set.Eval(net, rows.Row(i)) {
				worst = max(worst, output-healthy[k], healthy[k]-output)
			}
		})
	}
	return worst
}

// Grid returns evenly spread points of a bounded box, its corners among them.
func Grid(box models.Box, perInput int) models.Matrix {
	points := 1
	for range box {
		points *= perInput
	}
	grid := models.NewMatrix(points, len(box))
	for i := range points {
		rest := i
		for j, v := range box {
			grid.Row(i)[j] = v.Clamp(v.Lo + v.Width()*float64(rest%perInput)/float64(perInput-1))
			rest /= perInput
		}
	}
	return grid
}

// Inputs is a [Grid] where that is small, and otherwise a few random points, many on the box's faces.
func Inputs(rng *rand.Rand, box models.Box, perInput int) models.Matrix {
	if len(box) <= 2 {
		return Grid(box, perInput)
	}
	points := models.NewMatrix(2*perInput, len(box))
	for i := range points.Rows {
		copy(points.Row(i), box.Sample(rng))
	}
	return points
}

// Faults draws a fault model, a capacity, and a count of at most most faults, in total or by layer.
func Faults(rng *rand.Rand, net *models.Network, most int) (fault.Behaviour, fault.Count) {
	b := fault.Behaviour{Model: fault.Model(rng.IntN(4))}
	if b.Model.Arbitrary() && rng.IntN(3) > 0 {
		b.Capacity = 0.25 + 2*rng.Float64()
	}
	if b.Fits(net) != nil {
		b.Model, b.Unit = map[bool]fault.Model{false: fault.Crash, true: fault.Byzantine}[b.Model.Arbitrary()], fault.ChannelUnit
	}
	total := 1 + rng.IntN(most)
	if rng.IntN(2) == 0 {
		return b, fault.Count{total}
	}
	count := make(fault.Count, len(b.Sites(net)))
	for range total {
		count[rng.IntN(len(count))]++
	}
	return b, count
}

// Beats reports whether an error found by replay exceeds a proved bound. Its slack is the only
// one in soundness tests: the replay is rounded, and the bound is about exact arithmetic.
func Beats(replayed, proved float64) bool {
	return !(replayed <= proved+1e-13*(1+min(math.Abs(replayed), math.MaxFloat64)))
}
