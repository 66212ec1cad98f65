package objective

import (
	"math"

	"ftnet/internal/torch"
	"ftnet/models"
	"ftnet/models/op"
	"ftnet/models/quantise"
)

// RoundWeights puts each matrix of an int8 network on its codes, until restore is called. The gradient
// at those weights then moves the unrounded ones, which is the straight-through rule.
func (n *Network) RoundWeights() (restore func()) {
	if !n.Int8 {
		return func() {}
	}
	s, unrounded := n.scope(), make([]torch.Tensor, len(n.Layers))
	for l, layer := range n.Layers {
		unrounded[l] = layer.Weight.Detach().Plus(0)
		s.WithoutGradients(func() {
			stored, factor := unrounded[l], n.toDataUnits(l)
			if factor.Exists() {
				stored = stored.Mul(factor)
			}
			step := max(stored.Abs().Max().Item()/math.MaxInt8, leastStep)
			stored = stored.Times(1 / step).Round().Times(step)
			if factor.Exists() {
				stored = stored.Div(factor)
			}
			layer.Weight.Set(stored)
		})
	}
	return func() {
		for l, layer := range n.Layers {
			layer.Weight.Set(unrounded[l])
		}
	}
}

// WithRoundedWeights does some work under [Network.RoundWeights], and frees the tensors that it makes.
func (n *Network) WithRoundedWeights(work func()) {
	n.scope().Temporarily(func() {
		defer n.RoundWeights()()
		work()
	})
}

// leastStep keeps values that are all 0 from being divided by 0.
const leastStep = 0x1p-60

// fire gives what a layer sends for these sums. In an int8 network both are rounded, to codes that span
// the batch as those of the file will span all rows. Gradients pass as if nothing were rounded.
func (n *Network) fire(a models.Activation, sums torch.Tensor) torch.Tensor {
	if !n.Int8 {
		return activate(a, sums)
	}
	if !quantise.Saturates(a) {
		sums = rounded(sums, quantise.Telling(a, extent(sums)))
	}
	sent := activate(a, sums)
	return rounded(sent, extent(sent))
}

func extent(t torch.Tensor) models.Interval {
	t = t.Detach()
	return models.Interval{Lo: t.Min().Item(), Hi: t.Max().Item()}
}

func rounded(t torch.Tensor, span models.Interval) torch.Tensor {
	step, plain := max(span.Hull(models.Point(0)).Width()/(op.Codes-1), leastStep), t.Detach()
	return t.Add(plain.Times(1 / step).Round().Times(step).Sub(plain))
}
