package job

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"ftnet/constraint/objective"
	"ftnet/internal/figure"
	"ftnet/internal/rounding"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/fold"
	"ftnet/models/kernel"
	"ftnet/models/modelfile"
	"ftnet/models/op"
)

// What float32 may cost before float64 is saved.
const (
	rangeShare  = 1e-3 // of an output's range
	budgetShare = 0.05 // of its budget
	// The worst case for a wide network passes rangeShare on any data, and does no harm. It counts
	// only where the data's distance from 0 makes it so many times larger.
	offsetFactor = 8
)

// choosePrecision rounds the network to float32, which is what deployments load, or says why not.
func (j *job) choosePrecision() {
	rounded := modelfile.RoundToFloat32(j.Network)
	if harm := j.float32Harm(j.Network, rounded); harm != "" {
		j.note("the model is saved in float64 and must be run so, inputs included, since %s", harm)
		return
	}
	j.Network = rounded
}

// float32Harm says what would go wrong in float32, or nothing.
func (j *job) float32Harm(net, rounded *models.Network) string {
	if rounded.Validate() != nil {
		return "its numbers are beyond the range of float32: to avoid that, scale the data to moderate values"
	}
	budgets := j.budgets()
	if j.Config.Data.Task == models.Classification && !net.Head.None() {
		net, rounded, budgets = net.Headless(), rounded.Headless(), nil
	}
	const probes, recentre = 4096, ": to avoid that, move the data's columns near 0"
	inputs := spaced(j.rows.train.Inputs, probes)
	name := func(k int) string { return outputName(j.rows.train.TargetNames, net.Outputs(), k) }
	if harm := modelfile.RoundingHarm(net, rounded, models.Float32, inputs, name); harm != "" {
		return harm + recentre
	}
	ranges := net.Head.Returned(batch.Outputs(net, inputs, nil)).Extent()
	inputs = spaced(inputs, probesFor(net))
	allowances, withoutOffsets := float32Allowances(net, inputs), float32Allowances(centred(net, inputs, ranges))
	for k, allowance := range allowances {
		harm := fmt.Sprintf("float32 arithmetic could move %s by %s", name(k), figure.Near(allowance))
		switch {
		case budgets != nil && budgets[k] > 0 && allowance > budgetShare*budgets[k]:
			return harm + ", of a budget of " + figure.Near(budgets[k]) + recentre + ", or raise faults.epsilon"
		case allowance > rangeShare*ranges[k].Width() && allowance > offsetFactor*withoutOffsets[k]:
			return harm + ", of a range of " + figure.Near(ranges[k].Width()) + recentre
		}
	}
	return ""
}

// budgets is ε − ε′ for each output, or nil without ε.
func (j *job) budgets() (budgets []float64) {
	faults := j.Config.Faults
	if faults.Epsilon == nil {
		return nil
	}
	nominal := faults.NominalError
	if nominal == nil && j.Config.Data.Task == models.Regression {
		nominal = j.nominal().Error
	} else if nominal == nil {
		nominal = models.PerOutput{0}
	}
	for k := range j.Network.Outputs() {
		budgets = append(budgets, faults.Epsilon.Of(k)-nominal.Of(k))
	}
	return budgets
}

// spaced picks up to so many rows, evenly.
func spaced(m models.Matrix, most int) models.Matrix {
	var rows []int
	for row := 0; row < m.Rows; row += (m.Rows-1)/most + 1 {
		rows = append(rows, row)
	}
	return m.Pick(rows)
}

// probesFor keeps float32Allowances to a small part of a second.
func probesFor(net *models.Network) int {
	const work, most = 100_000_000, 256
	return min(max(work/(net.Outputs()*net.MultiplyAdds()), 1), most)
}

// centred gives the same function and rows, with the inputs and outputs moved to lie around 0.
func centred(net *models.Network, inputs models.Matrix, outputs models.Box) (*models.Network, models.Matrix) {
	around := func(box models.Box) (s objective.Scaling) {
		for _, column := range box {
			s.Shift, s.Scale = append(s.Shift, column.Lo+column.Width()/2), append(s.Scale, 1)
		}
		return s
	}
	scaling := around(inputs.Extent())
	return objective.Rescaled(fold.Network(net, false), scaling, around(outputs)), scaling.Rows(inputs)
}

// float32Allowances estimates what a proof must set aside for float32 in each output: every sum's
// worst rounding, times the output's slope in that sum, at the worst of the rows.
func float32Allowances(net *models.Network, inputs models.Matrix) []float64 {
	last, tile := len(net.Nodes), batch.Prepare[float64](net).NewTile()
	roundings, slopes := make([][]float64, last), make([][]float64, last)
	allowances := make([]float64, net.Outputs())
	for row := range inputs.Rows {
		tile.Enter(inputs.Row(row))
		for l, node := range net.Nodes {
			sums := tile.Sums(l + 1)
			roundings[l], slopes[l] = roundings[l][:0], slopes[l][:0]
			for i, sum := range sums {
				roundings[l] = append(roundings[l], worstRounding(node.Op, i, tile.Received(l+1)))
				slopes[l] = append(slopes[l], node.Activation.Slope(sum))
			}
			kernel.Activate(node.Activation, sums, sums)
		}
		for k, logit := range tile.Values[last] {
			allowance := logitAllowance(net, k, roundings, slopes)
			if head := net.Head; !head.None() {
				allowance *= math.Abs(head.ScaleOf(k) * head.Activation.Slope(logit))
				if head.Shift != nil {
					allowance += spareRoundings * rounding.Float32.Unit * math.Abs(head.Shift[k])
				}
			}
			allowances[k] = max(allowances[k], allowance)
		}
	}
	return allowances
}

// logitAllowance adds up each sum's rounding, times the sensitivity of logit k to that sum.
func logitAllowance(net *models.Network, k int, roundings, slopes [][]float64) float64 {
	allowance, sensitivities := 0.0, make([]float64, net.Outputs())
	sensitivities[k] = 1
	for l := len(net.Nodes) - 1; ; l-- {
		floats.Mul(sensitivities, slopes[l])
		for i, sensitivity := range sensitivities {
			allowance += math.Abs(sensitivity) * roundings[l][i]
		}
		if l == 0 {
			return allowance
		}
		if step, scales := net.Nodes[l].Op.(*op.Scale); scales {
			for i := range sensitivities {
				sensitivities[i] *= step.Row(nil, i)[0].Weight
			}
			continue
		}
		layer := net.Nodes[l].Op.(*op.Dense)
		earlier := make([]float64, layer.In)
		for i, sensitivity := range sensitivities {
			floats.AddScaled(earlier, sensitivity, layer.Into(i))
		}
		sensitivities = earlier
	}
}

// spareRoundings are those of a neuron's inputs and activation, besides one for each term of its sum.
const spareRoundings = 16

// worstRounding is the most that float32 changes a neuron's sum, in any order. A Gaussian's distance
// may be computed from expanded squares.
func worstRounding(layer models.Op, neuron int, input []float64) float64 {
	size := 0.0
	switch layer := layer.(type) {
	case *op.Scale: // its input is rounded, and so is its result
		offset, _ := layer.Offset(neuron)
		scaled := layer.Row(nil, neuron)[0].Weight * input[neuron]
		return rounding.Float32.Unit * (math.Abs(scaled) + math.Abs(scaled+offset))
	case *op.Dense:
		for j, w := range layer.Into(neuron) {
			size += math.Abs(input[j] * w)
		}
		size += math.Abs(layer.Bias.Values[neuron])
	case *op.Radial:
		for j, centre := range layer.Centre(neuron) {
			reach := math.Abs(input[j]) + math.Abs(centre)
			size += reach * reach / layer.Sigma.Values[neuron]
		}
	}
	return float64(len(input)+spareRoundings) * rounding.Float32.Unit * size
}
