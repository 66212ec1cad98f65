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
	net = op.Graph(net)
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
	for _, tier := range op.Graph(net).HiddenTiers() {
		ranges = append(ranges, nodes[tier.Node])
	}
	return ranges
}

// PreActivationRange holds a neuron's pre-activation when each input lies in its range, rounded
// outward.
func PreActivationRange(layer *models.Layer, neuron int, inputs []models.Interval) (z models.Interval) {
	var loSize, hiSize float64
	if !layer.Radial() {
		z = models.Point(layer.Bias[neuron])
		loSize, hiSize = math.Abs(z.Lo), math.Abs(z.Lo)
	}
	for j, input := range inputs {
		term := TermRange(layer, neuron, j, input)
		z.Lo, z.Hi = z.Lo+term.Lo, z.Hi+term.Hi
		loSize, hiSize = loSize+math.Abs(term.Lo), hiSize+math.Abs(term.Hi)
		if loSize > math.MaxFloat64 && hiSize > math.MaxFloat64 {
			break
		}
	}
	z = Sane(models.Interval{Lo: z.Lo - rounding.Proof.Sum(layer.In, loSize), Hi: z.Hi + rounding.Proof.Sum(layer.In, hiSize)})
	if layer.Radial() {
		z.Lo = max(z.Lo, 0)
	}
	return z
}

// TermRange holds [models.Layer.Term] for every value in carried, before rounding.
func TermRange(layer *models.Layer, neuron, from int, carried models.Interval) models.Interval {
	weight := layer.Weights[neuron*layer.In+from]
	switch {
	case layer.Radial():
		return models.Interval{
			Lo: layer.Term(neuron, from, carried.Clamp(weight)),
			Hi: max(layer.Term(neuron, from, carried.Lo), layer.Term(neuron, from, carried.Hi)),
		}
	case weight == 0:
		return models.Interval{}
	default:
		a, b := weight*carried.Lo, weight*carried.Hi
		return models.Interval{Lo: min(a, b), Hi: max(a, b)}
	}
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

// Sane reads an end that overflow left undefined as unlimited.
func Sane(v models.Interval) models.Interval {
	if !(v.Lo < math.Inf(1)) {
		v.Lo = math.Inf(-1)
	}
	if !(v.Hi > math.Inf(-1)) {
		v.Hi = math.Inf(1)
	}
	return v
}
