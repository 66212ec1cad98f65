package trainer

import (
	"math"

	"ftnet/internal/batch"
	"ftnet/models"
)

// roundingAllowance is how far rounding to float32 may move an output, as a share of its spread.
const roundingAllowance = 1e-3

// export gives the network in the data's units, with its limits holding exactly.
func (r *run) export() *models.Network {
	net := r.net.Export()
	net.Head = r.start.Head
	for l := range net.Layers {
		// Undoing the standardisation can round a weight to just past its limit.
		layer := &net.Layers[l]
		limit := r.limit(l+1, layer)
		for i, w := range layer.Weights {
			layer.Weights[i] = min(max(w, -limit), limit)
		}
	}
	rounded := net.Clone()
	for _, layer := range rounded.Layers {
		for _, values := range [][]float64{layer.Weights, layer.Bias, layer.Sigma} {
			for i, v := range values {
				values[i] = float64(float32(v))
			}
		}
	}
	if rounded.Validate() != nil {
		return net
	}
	// A column such as 1e9 ± 1 leaves biases that float32 cannot hold closely enough.
	rows := r.data.Train.Inputs.Slice(0, min(r.data.Train.Inputs.Rows, rowsAtOnce))
	exact := batch.Outputs(net, rows, nil)
	for i, output := range batch.Outputs(rounded, rows, nil).Values {
		if _, spread := r.net.Outputs.Column(i % exact.Cols); math.Abs(output-exact.Values[i]) > roundingAllowance*spread {
			return net
		}
	}
	return rounded
}
