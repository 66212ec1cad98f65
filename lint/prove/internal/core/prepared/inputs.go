package prepared

import (
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/op"
)

// inputFormat is the coarsest format in which the claim's arithmetic, or the file, takes its inputs.
func inputFormat(net *models.Network, precision models.Precision) models.Precision {
	if net.Integer() {
		return models.Float32
	}
	format := models.Float64
	if precision == models.Float32 {
		format = precision
	}
	for _, reader := range net.Readers()[0] {
		format = format.Coarser(net.Node(reader).File.Sums)
	}
	return format
}

// onGrid takes x to a number of the input format, by a function that rounds to whole numbers.
func (n *Network) onGrid(x float64, round func(float64) float64) float64 {
	if n.input.Tiny == 0 || !models.Finite(x) {
		return x
	}
	_, exponent := math.Frexp(max(math.Abs(x), n.input.Tiny))
	step := math.Ldexp(n.input.Unit, exponent)
	return min(max(round(x/step)*step, -n.input.Largest), n.input.Largest) + 0
}

// Storable narrows a box to ends that the file's input type holds. A range that has no such number
// becomes the nearest one.
func (n *Network) Storable(box models.Box) models.Box {
	inner := make(models.Box, len(box))
	for j, v := range box {
		inner[j] = models.Interval{Lo: n.onGrid(v.Lo, math.Ceil), Hi: n.onGrid(v.Hi, math.Floor)}
		if inner[j].Lo > inner[j].Hi {
			inner[j] = models.Point(n.onGrid(v.Mid(), math.RoundToEven))
		}
	}
	return inner
}

// Store rounds an input to the file's input type, within a box from [Network.Storable]. An integer
// network gets the values of its codes, where the box has them.
func (n *Network) Store(input []float64, box models.Box) []float64 {
	stored := make([]float64, len(input))
	coder := n.Coder()
	for j, x := range input {
		if coder != nil {
			if value := n.onGrid(coder.To.Nearest(x), math.RoundToEven); box[j].Contains(value) {
				x = value
			}
		}
		stored[j] = box[j].Clamp(n.onGrid(x, math.RoundToEven))
	}
	return stored
}

// Coder is the operator that turns the inputs into codes, if nothing else reads them. It is nil otherwise.
func (n *Network) Coder() *op.Quantise {
	if coder, quantises := n.Node(1).Op.(*op.Quantise); quantises && n.Follows(1) {
		return coder
	}
	return nil
}

// OnCodes narrows a box from [Network.Storable] to the values of an integer network's input codes, in the
// ranges that hold any. It is nil for any other network.
func (n *Network) OnCodes(box models.Box) models.Box {
	if n.Coder() == nil {
		return nil
	}
	coding, inner := n.Coder().To, slices.Clone(box)
	for j, v := range box {
		inward := func(end float64, way int32) float64 {
			if value := n.onGrid(coding.Nearest(end), math.RoundToEven); v.Contains(value) {
				return value
			}
			return n.onGrid(coding.Nearest(coding.Value(coding.Code(end)+way)), math.RoundToEven)
		}
		if codes := (models.Interval{Lo: inward(v.Lo, 1), Hi: inward(v.Hi, -1)}); v.Contains(codes.Lo) && v.Contains(codes.Hi) {
			inner[j] = codes
		}
	}
	return inner
}
