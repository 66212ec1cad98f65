package constraint

import (
	"errors"
	"math"
	"runtime"

	"github.com/sugarme/gotch/ts"
	"gonum.org/v1/gonum/floats"

	"ftnet/constraint/objective"
	"ftnet/constraint/start"
	"ftnet/internal/torch"
	"ftnet/models"
	"ftnet/models/op"
)

// Start replaces the layers' weights with ones drawn from the seed and from some rows of the data,
// as fttrain does. Little tolerance can be learnt from gotch's own start, which is N(0, 1).
func (g *Guard) Start(inputs, targets *ts.Tensor) error {
	defer runtime.KeepAlive([]*ts.Tensor{inputs, targets})
	return g.borrow(func(net *objective.Network) error {
		batch, err := g.batch(net, inputs, targets)
		if err != nil {
			return err
		}
		rows := start.Rows{Inputs: matrix(batch.Inputs), Labels: batch.Labels}
		if batch.Labels == nil {
			rows.Targets = matrix(batch.Targets)
		}
		if sum := floats.Sum(rows.Inputs.Values) + floats.Sum(rows.Targets.Values); math.IsNaN(sum) || math.IsInf(sum, 0) {
			return errors.New("the inputs or targets hold a NaN or an infinity")
		}
		drawn, s := op.Clone(g.form), batch.Inputs.Scope()
		start.Draw(g.rng, drawn, rows, g.config.MaxWeight)
		for l, node := range drawn.Nodes {
			linear, layer, trained := g.layers[l], node.Op.(*op.Dense), 1/node.FoldedGain()
			s.Borrow(linear.Ws.Ctensor()).Set(s.Floats(layer.Weights.Values, layer.Out, layer.In).Times(trained).T())
			if present(linear.Bs) {
				s.Borrow(linear.Bs.Ctensor()).Set(s.Floats(layer.Bias.Values, layer.Out).Times(trained))
			}
		}
		return nil
	})
}

func matrix(t torch.Tensor) models.Matrix {
	shape := t.Shape()
	return models.Matrix{Rows: shape[0], Cols: shape[1], Values: t.Float64s()}
}
