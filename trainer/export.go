package trainer

import (
	"ftnet/constraint/objective"
	"ftnet/models"
	"ftnet/models/op"
)

// export gives the network in the data's units. Its limits hold exactly, and still do once it is
// rounded to float32.
func (r *run) export() (net *models.Network) {
	r.net.WithRoundedWeights(func() { net = r.net.Export() })
	ends := op.Ends{Before: r.before}
	if r.outputsApart {
		var outputs objective.Scaling
		ends.After, outputs = undoing(r.net.Outputs)
		net = objective.Rescaled(net, objective.Scaling{}, outputs)
	}
	if given := r.options.Start; given != nil {
		net.Head = given.Head // exactly, and not as rescaled twice
	}
	for l, i := range objective.Learnt(net) {
		node := net.Node(i)
		layer, dense := node.Op.(*op.Dense)
		if !dense {
			continue
		}
		// Undoing the standardisation can round a weight to just past its limit.
		limit := objective.StoredLimit(r.MaxWeight, l, node.Gain)
		for i, w := range layer.Weights.Values {
			layer.Weights.Values[i] = min(max(w, -limit), limit)
		}
	}
	return ends.Around(net)
}
