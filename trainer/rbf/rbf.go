// Package rbf fits Gaussian radial basis function networks in closed form.
//
// Memory grows with the square of the number of centres, and not with rows times centres. The
// same seed gives the same network on any number of cores.
package rbf

import (
	"context"
	"slices"

	"ftnet/configs"
	"ftnet/models"
	"ftnet/models/op"
)

// Progress is told the share of a stage that is done. It may be nil.
type Progress func(done float64, stage string)

func (p Progress) report(done, total int, stage string) {
	if p != nil {
		p(float64(done)/float64(total), stage)
	}
}

// Fit places the centres and solves for the output weights.
func Fit(ctx context.Context, cfg *configs.Train, inputs, targets models.Matrix, progress Progress) (*models.Network, error) {
	hidden, err := Place(ctx, cfg.Model, inputs, cfg.Seed, progress)
	if err != nil {
		return nil, err
	}
	moments, err := Accumulate(ctx, hidden, cfg.Model.Bias, inputs, targets, progress)
	if err != nil {
		return nil, err
	}
	var weights Weights
	if cfg.Model.Solver == configs.PseudoInverse {
		weights, err = moments.PseudoInverse()
	} else {
		weights, err = moments.Minimise(Objective{Rate: cfg.Faults.Rate, Mix: cfg.Loss.MultiNode, Decay: cfg.Train.WeightDecay})
	}
	if err != nil {
		return nil, err
	}
	return weights.network(hidden), nil
}

// OneHot turns labels into targets for [Fit]: 1 for the true class and 0 for the others.
func OneHot(labels []int, classes int) models.Matrix {
	targets := models.NewMatrix(len(labels), classes)
	for row, label := range labels {
		targets.Row(row)[label] = 1
	}
	return targets
}

func radialLayer(centres models.Matrix, sigma float64) *op.Radial {
	return op.NewRadial(centres.Values, slices.Repeat([]float64{sigma}, centres.Rows))
}
