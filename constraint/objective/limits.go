package objective

import (
	"math"

	"ftnet/internal/torch"
)

// toDataUnits is what turns the weights of n.Layers[l] into the data's units, when multiplied in.
// It does not exist where they are in those units already.
func (n *Network) toDataUnits(l int) torch.Tensor {
	switch {
	case l == 0 && n.Inputs.Scale != nil:
		return n.scope().Floats(n.Inputs.inverse().Scale, 1, len(n.Inputs.Scale))
	case l == n.depth() && n.Outputs.Scale != nil:
		return n.scope().Floats(n.Outputs.Scale, len(n.Outputs.Scale), 1)
	default:
		return torch.Tensor{}
	}
}

// StoredLimit is the largest float32 that is within a limit once the gain is taken out of it.
func StoredLimit(limit, gain float64) float64 {
	if gain == 0 {
		gain = 1
	}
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
			limit := limits[l%len(limits)]
			if limit == 0 || layer.Radial() {
				continue
			}
			most := s.Floats([]float64{StoredLimit(limit, layer.Gain)}, 1, 1)
			if factor := n.toDataUnits(l); factor.Exists() {
				most = most.Div(factor)
			}
			layer.Weight.Clip(most.Neg(), most)
		}
	})
}
