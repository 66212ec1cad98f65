package linttest

import (
	"slices"

	"ftnet/models"
	"ftnet/models/op"
)

// Residual has maps of 2×3: a convolution, another with BatchNorm, their sum and a dense output.
// The first has a dead channel, and the second an outlier.
func Residual() *models.Network {
	one, relu, identity := [2]int{1, 1}, models.NewActivation(models.ReLU), models.NewActivation(models.Identity)
	window := op.Window{Map: [2]int{2, 3}, Kernel: [2]int{1, 2}, Stride: one, Dilation: one, After: [2]int{0, 1}}
	conv := func(weights, bias []float64) *op.Conv {
		return &op.Conv{Window: window, Channels: len(weights) / 4, Filters: 2, Groups: 1, Weights: models.Parameter{Values: weights}, Bias: models.Parameter{Values: bias}}
	}
	norm := &op.BatchNorm{Repeat: op.Repeat{Width: 12, Plane: 6}, Weight: models.Parameter{Values: []float64{2, 2}}, Bias: op.Zeros(2), Mean: op.Zeros(2), Variance: op.Ones(2)}
	return &models.Network{InputShape: []int{1, 2, 3}, Nodes: []models.Node{
		{Name: "stem", Op: conv([]float64{1, 0.5, 1, 1}, []float64{0, -5}), From: []int{0}, Plane: 6, Activation: relu},
		{Name: "block.conv", Op: conv([]float64{0.125, 0.125, 0.125, 0.125, 0.125, 4, 0.125, 0.125}, []float64{0, 0}), From: []int{1}, Plane: 6, Activation: identity},
		{Name: "block.norm", Op: norm, From: []int{2}, Plane: 6, Activation: identity},
		{Name: "block.sum", Op: &op.Add{Width: 12, Signs: []float64{1, 1}}, From: []int{1, 3}, Plane: 6, Activation: relu},
		{Name: "head", Op: op.NewDense(slices.Repeat([]float64{0.25}, 12), []float64{0}), From: []int{4}, Activation: identity},
	}}
}
