package bound

import (
	"math"

	"ftnet/internal/rounding"
	"ftnet/models"
	"ftnet/models/op"
)

// NodeRanges holds the input and the fault-free values of every node over the box, by interval
// arithmetic rounded outward.
func NodeRanges(net *models.Network, box models.Box) [][]models.Interval {
	ranges := [][]models.Interval{box}
	for i := range net.Nodes {
		node := &net.Nodes[i]
		values := make([]models.Interval, node.Width())
		op.Enclose(node.Op, values, models.Received(node, ranges, nil))
		for j, z := range values {
			values[j] = Image(node.Activation, z)
		}
		ranges = append(ranges, values)
	}
	return ranges
}

// Ranges is [NodeRanges] for the hidden layers. Entry l−1 is for layer l.
func Ranges(net *models.Network, box models.Box) (ranges [][]models.Interval) {
	nodes := NodeRanges(net, box)
	for _, layer := range net.HiddenLayers() {
		ranges = append(ranges, nodes[layer.Node])
	}
	return ranges
}

// Image holds an activation's values over z, rounded outward.
func Image(a models.Activation, z models.Interval) models.Interval {
	y := a.Image(z)
	if a.Exact() {
		return y
	}
	// An infinite argument gives the exact limit, so only the finite end counts.
	argument := 0.0
	for _, end := range [2]float64{z.Lo, z.Hi} {
		if !math.IsInf(end, 0) {
			argument = max(argument, math.Abs(end))
		}
	}
	possible := a.Range()
	if a.Kind == models.Gaussian && z.Lo < 0 {
		possible.Hi = math.Inf(1) // a target's rounding can take a distance below 0
	}
	return models.Interval{
		Lo: max(y.Lo-rounding.Proof.Activation(argument, math.Abs(y.Lo)), possible.Lo),
		Hi: min(y.Hi+rounding.Proof.Activation(argument, math.Abs(y.Hi)), possible.Hi),
	}.Sane()
}
