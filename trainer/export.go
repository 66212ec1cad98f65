package trainer

import (
	"ftnet/constraint/objective"
	"ftnet/models"
)

// export gives the network in the data's units. Its limits hold exactly, and still do once it is
// rounded to float32.
func (r *run) export() *models.Network {
	net := r.net.Export()
	if given := r.options.Start; given != nil {
		net.Head = given.Head // exactly, and not as rescaled twice
	}
	for l, layer := range net.Layers {
		if layer.Radial() {
			continue
		}
		// Undoing the standardisation can round a weight to just past its limit.
		limit := objective.StoredLimit(r.MaxWeight, l, layer.Gain)
		for i, w := range layer.Weights {
			layer.Weights[i] = min(max(w, -limit), limit)
		}
	}
	return net
}
