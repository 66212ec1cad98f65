package lint

import (
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/fold"
	"ftnet/models/op"
)

// AskAsSchema1 turns the job to the question of a report of schema 1, and to the network as it was
// read then: with no clipping of the inputs, SELU and CELU as scaled ELUs, and all scaling folded.
// It reports whether an input or a faulty value may mean something else in the file itself.
func (j *Job) AskAsSchema1(reportedActivations []string) (differs bool) {
	alpha, scale := seluConstants(reportedActivations)
	stored, clip := op.Unclipped(j.Model.Network)
	net := &models.Network{InputShape: stored.InputShape, Head: stored.Head}
	number := make([]int, len(stored.Nodes)+1)
	for i, node := range stored.Nodes {
		node.From = slices.Clone(node.From)
		for k, from := range node.From {
			node.From[k] = number[from]
		}
		switch a := node.Activation; a.Kind {
		case models.SELU:
			appendScaledELU(net, node, 1, alpha, scale)
		case models.CELU:
			appendScaledELU(net, node, 1/a.Alpha, 1, a.Alpha)
		default:
			net.Nodes = append(net.Nodes, node)
		}
		number[i+1] = len(net.Nodes)
	}
	j.Model.Network, j.schema1 = fold.Network(net, false), true
	return clip != nil || len(j.Model.Network.Nodes) < len(fold.Network(net, true).Nodes)
}

// seluConstants are SELU's as a file held them. A report of schema 1 shows the first to its last digit.
func seluConstants(reportedActivations []string) (alpha, scale float64) {
	for _, name := range reportedActivations {
		switch a, _ := models.ParseActivation(name); {
		case a.Kind != models.ELU:
		case a.Alpha == 1.6732632: // in float32, as in ONNX
			return a.Alpha, 1.050701
		case math.Abs(a.Alpha-models.SELUAlpha) < 1e-12:
			return a.Alpha, models.SELUScale
		}
	}
	return models.SELUAlpha, models.SELUScale
}

// appendScaledELU adds a node whose activation is after·ELU(before·z).
func appendScaledELU(net *models.Network, node models.Node, before, alpha, after float64) {
	times := func(factor float64, activation models.Activation) {
		scale := &op.Scale{Repeat: op.Repeat{Width: node.Width()}, Arithmetic: op.Times, By: models.Parameter{Values: []float64{factor}}}
		file := models.Computation{Sums: node.File.Sums, Activation: node.File.Activation}
		net.Nodes = append(net.Nodes, models.Node{Op: scale, From: []int{len(net.Nodes)}, Activation: activation, File: file})
	}
	node.Activation = models.NewActivation(models.Identity)
	net.Nodes = append(net.Nodes, node)
	times(before, models.Activation{Kind: models.ELU, Alpha: alpha})
	times(after, node.Activation)
}
