package modelfile

import (
	"fmt"
	"math"
	"slices"

	"ftnet/internal/figure"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
)

// RoundToFloat32 returns a copy of a network with every parameter and the head's scaling rounded to float32.
func RoundToFloat32(net *models.Network) *models.Network {
	rounded := op.Clone(net)
	for _, values := range numbers(rounded) {
		for i, v := range values {
			values[i] = float64(float32(v))
		}
	}
	return rounded
}

func exactType(net *models.Network) tensor.Type {
	for _, values := range numbers(net) {
		if slices.ContainsFunc(values, func(v float64) bool { return float64(float32(v)) != v }) {
			return tensor.Float64
		}
	}
	return tensor.Float32
}

func numbers(net *models.Network) [][]float64 {
	all := [][]float64{net.Head.Scale, net.Head.Shift}
	for _, node := range net.Nodes {
		for _, p := range node.Op.Parameters() {
			all = append(all, p.Values)
		}
	}
	return all
}

// RoundingHarm says how storing a network in a precision has changed its function on some inputs,
// or is empty if the change is harmless. Harm comes from scaling that is folded into the weights,
// as with inputs of 1.7e9 ± 1800. name is what to call output k.
func RoundingHarm(exact, stored *models.Network, precision models.Precision, inputs models.Matrix, name func(k int) string) string {
	const ordinaryRoundings = 64
	unit := precision.Format().Unit
	rangeShare := max(1e-3, math.Sqrt(unit)) // a 16-bit output may lose half of its digits
	wanted := exact.Head.Returned(batch.Outputs(exact, inputs, nil))
	ranges := wanted.Extent()
	for i, output := range stored.Head.Returned(batch.Outputs(stored, inputs, nil)).Values {
		k, moved := i%wanted.Cols, math.Abs(output-wanted.Values[i])
		if !(moved <= rangeShare*ranges[k].Width()+ordinaryRoundings*unit*ranges[k].Magnitude()) {
			return fmt.Sprintf("%s weights would move %s by %s, of a range of %s", precision, name(k), figure.Near(moved), figure.Near(ranges[k].Width()))
		}
	}
	return ""
}
