package objective

import (
	"cmp"
	"math"

	"ftnet/internal/torch"
)

// toDataUnits is what turns the weights of n.Layers[l] into the data's units, when multiplied in.
// It does not exist where they are in those units already.
func (n *Network) toDataUnits(l int) torch.Tensor {
	switch {
	case l == 0 && n.Inputs.Scale != nil:
		return n.scope().Floats(n.Inputs.Inverse().Scale, 1, len(n.Inputs.Scale))
	case l == n.depth() && n.foldsOutputs():
		return n.scope().Floats(n.Outputs.Scale, len(n.Outputs.Scale), 1)
	default:
		return torch.Tensor{}
	}
}

// StoredLimit is the largest magnitude for the weights of Layers[l], with their gain folded in. It
// is a float32, so that rounding takes no weight past it, or else +Inf for no limit.
func StoredLimit(limits []float64, l int, gain float64) float64 {
	if len(limits) == 0 || limits[l%len(limits)] == 0 {
		return math.Inf(1)
	}
	limit, gain := limits[l%len(limits)], cmp.Or(gain, 1)
	stored := float32(min(limit*gain, math.MaxFloat32))
	for math.FMA(limit, gain, -float64(stored)) < 0 {
		stored = math.Nextafter32(stored, 0)
	}
	return float64(stored)
}

// Project clips the weights to their limits: one for all matrices, or one for each, in the data's
// units and with the gain taken out. A limit of 0 is none, and centres have none.
func (n *Network) Project(limits []float64) {
	if len(limits) == 0 {
		return
	}
	s := n.scope()
	s.WithoutGradients(func() {
		for l, layer := range n.Layers {
			limit := StoredLimit(limits, l, layer.Gain)
			if math.IsInf(limit, 1) || layer.Radial() || layer.Fixed {
				continue
			}
			most := s.Floats([]float64{limit}, 1, 1)
			if factor := n.toDataUnits(l); factor.Exists() {
				most = most.Div(factor)
			}
			layer.Weight.Clip(most.Neg(), most)
		}
	})
}
