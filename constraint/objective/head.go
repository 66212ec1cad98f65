package objective

import (
	"math"

	"ftnet/internal/torch"
	"ftnet/models"
)

// returned applies a regression's head, which is not a softmax, to rows of logits.
func (n *Network) returned(logits torch.Tensor) torch.Tensor {
	if n.Head.None() {
		return logits
	}
	values := activate(n.Head.Activation, logits).Mul(n.eachOutput(n.Head.ScaleOf))
	if n.Head.Shift == nil {
		return values
	}
	return values.Add(n.eachOutput(func(k int) float64 { return n.Head.Shift[k] }))
}

// afterHead turns intervals of logits into how far each returned value can move. Over the whole box,
// the intervals are distances already.
func (p *Pass) afterHead(logits intervals, wholeBox bool) torch.Tensor {
	switch {
	case wholeBox && p.Head.None():
		return logits.magnitude()
	case wholeBox:
		return logits.magnitude().Mul(p.eachOutput(p.headSlope))
	case p.Head.None():
		return intervals{logits.lo.Sub(p.Healthy()), logits.hi.Sub(p.Healthy())}.magnitude()
	}
	image, healthy := logits.image(p.Head.Activation), activate(p.Head.Activation, p.Healthy())
	scales := p.eachOutput(func(k int) float64 { return math.Abs(p.Head.ScaleOf(k)) })
	return intervals{image.lo.Sub(healthy), image.hi.Sub(healthy)}.magnitude().Mul(scales)
}

// headSlope is the most that output k moves when no logit moves by more than 1.
func (n *Network) headSlope(k int) float64 {
	slope := 1.0
	switch {
	case n.Head.Softmax == models.SoftmaxHead:
		slope = 0.5
	case n.Head.Softmax == models.LogSoftmaxHead:
		slope = 2
	case !n.Head.None():
		slope = n.Head.Activation.K()
	}
	return slope * math.Abs(n.Head.ScaleOf(k))
}

func (n *Network) outputs() int { return n.Layers[n.depth()].Weight.Shape()[0] }

// outputScale turns a distance in output k into the data's units.
func (n *Network) outputScale(k int) float64 {
	_, scale := n.Outputs.Column(k)
	return scale
}

// eachOutput makes one row, with a figure for each output.
func (n *Network) eachOutput(figure func(k int) float64) torch.Tensor {
	row := make([]float64, n.outputs())
	for k := range row {
		row[k] = figure(k)
	}
	return n.scope().Floats(row, 1, len(row))
}
