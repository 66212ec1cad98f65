package trainer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"ftnet/constraint/objective"
	"ftnet/internal/torch"
	"ftnet/models"
	"ftnet/models/dataset"
	"ftnet/models/op"
)

// furthestValue limits a standardised value, so that a column that is nearly always the same, such
// as an image's corner, does not swamp the others when it is not.
const furthestValue = 6

// standardise gives each column a mean of 0 and, unless it is constant, a spread near 1.
func standardise(m models.Matrix) objective.Scaling {
	s := objective.Scaling{Shift: make([]float64, m.Cols), Scale: make([]float64, m.Cols)}
	extent := m.Extent()
	for i := range m.Rows {
		for j, x := range m.Row(i) {
			s.Shift[j] += x / float64(m.Rows)
		}
	}
	reach := make([]float64, m.Cols)
	for j, v := range extent {
		s.Shift[j] = v.Clamp(s.Shift[j])
		reach[j] = cmp.Or(max(v.Hi-s.Shift[j], s.Shift[j]-v.Lo), 1)
	}
	for i := range m.Rows {
		for j, x := range m.Row(i) {
			relative := (x - s.Shift[j]) / reach[j]
			s.Scale[j] += relative * relative
		}
	}
	for j, squares := range s.Scale {
		s.Scale[j] = reach[j] * max(math.Sqrt(squares/float64(m.Rows)), 1.0/furthestValue)
	}
	return s
}

// scalings says how the inputs and the outputs are standardised.
func (r *run) scalings() (inputs, outputs objective.Scaling) {
	set, radial := r.data.Train, r.options.Start != nil && objective.IsRadial(r.options.Start.Node(1))
	if r.before == nil {
		inputs = standardise(set.Inputs)
	}
	if set.Labels == nil {
		outputs = standardise(set.Targets)
	}
	if radial || r.Int8 && r.before == nil {
		// Distances must keep their shape, and a rare pixel must not get the weight that sets a matrix's step.
		inputs.Scale = slices.Repeat([]float64{slices.Max(inputs.Scale)}, len(inputs.Scale))
	}
	if radial {
		clear(outputs.Shift) // an output that has no bias must not gain one
	}
	return inputs, outputs
}

// onDevice rounds the inputs to any codes, standardises the rows and puts them where the network is.
func onDevice(s *torch.Scope, set *dataset.Set, coding models.Coding, inputs, outputs objective.Scaling) objective.Batch {
	load := func(m models.Matrix, coding models.Coding, scaling objective.Scaling) torch.Tensor {
		return s.Filled(func(values []float32) {
			for i := range m.Rows {
				for j, x := range m.Row(i) {
					values[i*m.Cols+j] = float32(scaling.Apply(j, coding.Nearest(x)))
				}
			}
		}, m.Rows, m.Cols)
	}
	all := objective.Batch{Inputs: load(set.Inputs, coding, inputs), Labels: set.Labels}
	if set.Labels == nil {
		all.Targets = load(set.Targets, models.Coding{}, outputs)
	}
	return all
}

// pick copies some rows of a batch.
func pick(s *torch.Scope, all objective.Batch, rows []int) objective.Batch {
	indices := s.Indices(rows, len(rows))
	batch := objective.Batch{Inputs: all.Inputs.In(s).Rows(indices)}
	if all.Labels == nil {
		batch.Targets = all.Targets.In(s).Rows(indices)
		return batch
	}
	batch.Labels = make([]int, len(rows))
	for i, row := range rows {
		batch.Labels[i] = all.Labels[row]
	}
	return batch
}

// complete checks that there is something to learn from, and fills in what is optional.
func (d *Data) complete() error {
	if d.Train == nil || d.Train.Inputs.Rows == 0 {
		return errors.New("there are no rows to train on: add rows, or lower data.holdout")
	}
	if d.Train.Labels == nil && d.Train.Targets.Cols == 0 {
		return errors.New("the rows have no targets to learn: set data.target or data.labels")
	}
	if d.Holdout != nil && d.Holdout.Inputs.Rows == 0 {
		d.Holdout = nil
	}
	if d.Box == nil {
		d.Box = d.Train.Inputs.Extent()
	}
	return nil
}

// outputs is the number of targets or classes.
func (d Data) outputs() int {
	if d.Train.Labels == nil {
		return d.Train.Targets.Cols
	}
	classes := max(2, len(d.Train.ClassNames), slices.Max(d.Train.Labels)+1)
	if d.Holdout != nil {
		classes = max(classes, slices.Max(d.Holdout.Labels)+1)
	}
	return classes
}

// trainable checks that a given network can learn from the rows, and be trained at all.
func (d Data) trainable(net *models.Network) error {
	if err := net.Validate(); err != nil {
		return err
	}
	switch wanted := d.outputs(); {
	case net.Inputs() != d.Train.Inputs.Cols:
		return fmt.Errorf("the network takes %d inputs, but the rows have %d", net.Inputs(), d.Train.Inputs.Cols)
	case d.Train.Labels == nil && net.Outputs() != wanted:
		return fmt.Errorf("the network has %d outputs, but the rows have %d targets", net.Outputs(), wanted)
	case d.Train.Labels != nil && net.Classes() < wanted:
		return fmt.Errorf("the network tells %d classes apart, but the rows have %d", net.Classes(), wanted)
	}
	return op.Trainable(net)
}
