package bound

import (
	"math"
	"slices"

	"ftnet/internal/rounding"
	"ftnet/models"
	"ftnet/models/fold"
	"ftnet/models/op"
)

// headGains has, for each output of a folded network, the most that it moves after the head for a
// unit of the bound on all logits.
func headGains(net *models.Network) []float64 {
	head, gains := net.Head, slices.Repeat([]float64{1}, net.Outputs())
	if output, ok := net.Node(len(net.Nodes)).Op.(*op.Dense); ok && head.Softmax == "" {
		for k, largest := 0, output.Weights.Max(); k < output.Out && largest > 0; k++ {
			gains[k] = rounding.DivUp(max(slices.Max(output.Into(k)), -slices.Min(output.Into(k))), largest)
		}
	}
	slope := 1.0
	switch {
	case head.Softmax == models.SoftmaxHead:
		slope = 0.5 // σ has the slope 1/4, and the lead moves twice as far as a logit
	case head.Softmax == models.LogSoftmaxHead:
		slope = 2
	case !head.None():
		slope = head.Activation.K()
	}
	for k := range gains {
		gains[k] = rounding.MulUp(rounding.MulUp(gains[k], slope), math.Abs(head.ScaleOf(k)))
	}
	return gains
}

// Shares has, for each output, the share of T that bounds that output's own change. It holds for
// both ways in which [Of] folds a network.
func Shares(net *models.Network) []float64 {
	shares := make([]float64, net.Outputs())
	for _, keepConnections := range []bool{false, true} {
		gains := headGains(fold.Network(net, keepConnections))
		for k, largest := 0, slices.Max(gains); k < len(gains) && largest > 0; k++ {
			shares[k] = max(shares[k], rounding.DivUp(gains[k], largest))
		}
	}
	return shares
}

// Allowed is the largest T at which every output stays within its budget.
func Allowed(net *models.Network, budget models.PerOutput) float64 {
	if len(budget) == 1 || slices.Min(budget) <= 0 {
		return slices.Min(budget)
	}
	allowed := math.Inf(1)
	for k, share := range Shares(net) {
		allowed = min(allowed, math.Nextafter(budget[k]/share, 0))
	}
	return allowed
}
