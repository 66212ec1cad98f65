package trainer

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"ftnet/configs"
	"ftnet/constraint/objective"
	"ftnet/models"
	"ftnet/models/dataset"
	"ftnet/models/fold"
	"ftnet/models/op"
	"ftnet/models/quantise"
)

// keepsApart says whether the scaling of some columns is to stay out of the weights from the start.
func keepsApart(model configs.TrainModel, columns models.Matrix) bool {
	return model.Scaling == configs.ScalingApart || model.Scaling != configs.ScalingFolded && model.Int8() && !alike(columns)
}

// alike reports whether one set of codes suits all columns, as it does an image's pixels. Those that fill
// little of it must be few, and nearly always the same.
func alike(m models.Matrix) bool {
	const leastFill, mostRare, rareShare = 0.25, 0.1, 0.05
	extent := m.Extent()
	whole, narrow := hull(extent).Hull(models.Point(0)), 0
	for j, column := range extent {
		if column.Width() == 0 || column.Width() >= leastFill*whole.Width() {
			continue
		}
		raised := 0
		for i := range m.Rows {
			if m.Row(i)[j] > column.Lo {
				raised++
			}
		}
		if float64(raised) > rareShare*float64(m.Rows) {
			return false
		}
		narrow++
	}
	return float64(narrow) <= mostRare*float64(m.Cols)
}

func hull(box models.Box) models.Interval {
	whole := box[0]
	for _, column := range box {
		whole = whole.Hull(column)
	}
	return whole
}

// inFloat32 is a scaling whose numbers a file holds exactly, if float32 has room for them.
func inFloat32(s objective.Scaling) objective.Scaling {
	narrowed := func(values []float64) []float64 {
		values = slices.Clone(values)
		for i, v := range values {
			if near := float64(float32(v)); models.Finite(near) && near != 0 {
				values[i] = near
			}
		}
		return values
	}
	return objective.Scaling{Shift: narrowed(s.Shift), Scale: narrowed(s.Scale)}
}

// scaled is the data as the layers see it, behind a scaling of the inputs.
func (d Data) scaled(s objective.Scaling) Data {
	box := make(models.Box, len(d.Box))
	for j, input := range d.Box {
		box[j] = models.Interval{Lo: s.Apply(j, input.Lo), Hi: s.Apply(j, input.Hi)}
	}
	d.Box = box
	train := *d.Train
	train.Inputs = s.Rows(train.Inputs)
	d.Train = &train
	if d.Holdout != nil {
		holdout := *d.Holdout
		holdout.Inputs = s.Rows(holdout.Inputs)
		d.Holdout = &holdout
	}
	return d
}

// separateEnds takes any scaling that is to stay apart out of the data and the given network. Limits and
// faults then apply to the numbers that the file will hold.
func (r *run) separateEnds(model configs.TrainModel) (err error) {
	train, given := r.data.Train, r.options.Start
	if model.Int8() && (!withinFloat32(train.Inputs) || !withinFloat32(train.Targets)) {
		return errors.New("model.weights: an int8 model takes and gives float32, and the data is beyond its range: scale the data to moderate values")
	}
	if given != nil && model.Reformed() {
		given, err = plainChain(given, model)
		if err != nil {
			return err
		}
		r.options.Start = given
	}
	headless := given == nil || given.Head.None()
	r.outputsApart = train.Labels == nil && headless && keepsApart(model, train.Targets)
	if keepsApart(model, train.Inputs) {
		scaling := inFloat32(standardise(train.Inputs))
		r.before, r.data = op.InputEnd.Scaling(scaling.Shift, scaling.Scale), r.data.scaled(scaling)
		if given != nil {
			r.options.Start = objective.Rescaled(given, scaling, objective.Scaling{})
		}
	}
	return nil
}

func withinFloat32(m models.Matrix) bool {
	return (&models.Parameter{Values: m.Values}).Max() < math.MaxFloat32/2
}

// plainChain folds a given network into dense layers with biases, whose scaling can then be placed anew.
func plainChain(given *models.Network, model configs.TrainModel) (*models.Network, error) {
	key, chain := "model.scaling", op.Clone(fold.Network(given, false))
	if model.Int8() {
		key = "model.weights: int8"
	}
	for i, node := range chain.Nodes {
		layer, dense := node.Op.(*op.Dense)
		if !dense || !slices.Equal(node.From, []int{i}) {
			return nil, fmt.Errorf("%s needs a plain chain of fully connected layers, and in model.from, %s is no part of one", key, chain.NodeLabel(i+1))
		}
		layer.Bias.Absent = false
	}
	if model.Int8() && !chain.Head.None() {
		return nil, fmt.Errorf("%s writes no head, and model.from ends in %s: save it without that", key, chain.Head.Name())
	}
	return chain, nil
}

// inputCoding is how the first layer's inputs are held. It is the zero value for floats.
func (p plan) inputCoding(train models.Matrix) models.Coding {
	if !p.Int8 {
		return models.Coding{}
	}
	return quantise.Spanning(hull(train.Extent()))
}

// Unfolded is a chain of dense layers that was trained on the rows, with the standardisation of its
// inputs, and that of a regression's outputs, apart from its weights.
func Unfolded(net *models.Network, rows *dataset.Set) *models.Network {
	inputs, outputs := inFloat32(standardise(rows.Inputs)), objective.Scaling{}
	if rows.Labels == nil && net.Head.None() {
		outputs = standardise(rows.Targets)
	}
	after, outputs := undoing(outputs)
	return op.Ends{Before: op.InputEnd.Scaling(inputs.Shift, inputs.Scale), After: after}.Around(objective.Rescaled(net, inputs, outputs))
}

// undoing is the steps that take standardised outputs to the data's units, and the scaling that they undo exactly.
func undoing(outputs objective.Scaling) ([]*op.Scale, objective.Scaling) {
	back := inFloat32(outputs.Inverse())
	return op.OutputEnd.Scaling(back.Shift, back.Scale), back.Inverse()
}
