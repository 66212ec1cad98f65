package byrow

import (
	"ftnet/internal/parallel"
	"ftnet/models"
	"ftnet/models/batch"
)

// Outputs returns each row's fault-free logits, on all cores. They are those of [batch.Outputs],
// which an integer network gives far sooner in integers.
func Outputs(net *models.Network, rows models.Matrix) models.Matrix {
	if !net.Integer() {
		return batch.Outputs(net, rows, nil)
	}
	prepared, err := Prepare(net, Options{})
	if err != nil {
		return batch.Outputs(net, rows, nil)
	}
	outputs, evaluators := models.NewMatrix(rows.Rows, net.Outputs()), make([]*Evaluator, parallel.Workers())
	parallel.For(rows.Rows, func(worker, row int) {
		if evaluators[worker] == nil {
			evaluators[worker] = prepared.NewEvaluator()
		}
		copy(outputs.Row(row), evaluators[worker].Enter(rows.Row(row)))
	})
	return outputs
}
