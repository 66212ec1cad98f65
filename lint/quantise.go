package lint

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/quantise"
)

// checkArithmetic refuses a --rounding, --number-format or --precision that the model cannot have.
// It drops a shared rounding that is for other models, so that the commands that are printed run.
func (j *Job) checkArithmetic() error {
	given, net := &j.Settings, j.Model.Network
	integer := net.Integer() || given.NumberFormat == models.Int8
	switch {
	case net.Integer() && j.namesFormat() && given.NumberFormat != models.Int8:
		return fmt.Errorf("--number-format %s: the model already computes in int8: leave it out, or name the float model that this was made from", given.NumberFormat)
	case integer || given.Rounding == "":
	case given.IsShared("rounding"):
		given.Rounding = ""
	default:
		return fmt.Errorf("--rounding is for integer models, and this one computes in %s: leave it out, or add --number-format int8", net.Precision())
	}
	return nil
}

func (j *Job) namesFormat() bool {
	return cmp.Or(j.Settings.NumberFormat, models.AsFile) != models.AsFile
}

// wantsCopy reports whether --number-format asks for a network that is not yet at hand.
func (j *Job) wantsCopy() bool {
	format, net := j.Settings.NumberFormat, j.Model.Network
	if !j.namesFormat() || j.original != nil || net.Integer() {
		return false
	}
	return net.Precision() != format || slices.ContainsFunc(net.Nodes, func(node models.Node) bool {
		return node.Op.Role() == models.Weighs && node.Op.Parameters()[0].Format != format
	})
}

// quantise puts the copy that --number-format asks for in the model's place. It is calibrated on
// all the rows that were read, so every command that names them gets the same copy.
func (j *Job) quantise() error {
	if !j.wantsCopy() {
		return nil
	}
	format, rows := j.Settings.NumberFormat, models.Matrix{}
	if format == models.Int8 {
		if j.Data == nil {
			return fmt.Errorf("%s: --number-format int8 needs rows to set its scales by: add --data FILE", j.Path)
		}
		rows = j.Data.Inputs
	}
	net, err := quantise.Network(j.Model.Network, format, rows, j.Settings.Rounding)
	if err != nil {
		return fmt.Errorf("%s: --number-format %s: %w", j.Path, format, err)
	}
	model := *j.Model
	j.original, j.calibrationRows, j.outputs = model.Network, rows.Rows, models.Matrix{}
	model.Network, j.Model = net, &model
	return nil
}

// fileNetwork is the network as the file has it, before any --number-format.
func (j *Job) fileNetwork() *models.Network {
	if j.original != nil {
		return j.original
	}
	return j.Model.Network
}

// Copied reports whether the job's network is a quantised copy of the file's.
func (j *Job) Copied() bool { return j.original != nil }

// DescribeQuantised compares the copy with the file on the rows. It is nil if there is no copy.
// right says whether a row's logits give its label, since proofs and campaigns settle ties differently.
func (j *Job) DescribeQuantised(right func(logits []float64, label int) bool) *audit.Quantised {
	if !j.Copied() {
		return nil
	}
	q := &audit.Quantised{Format: j.Settings.NumberFormat, CalibrationRows: j.calibrationRows}
	if j.Data == nil {
		return q
	}
	measure := func(logits models.Matrix) (accuracy, mse *float64) {
		if j.labelled() {
			rows := 0
			for row, label := range j.Data.Labels {
				if right(logits.Row(row), label) {
					rows++
				}
			}
			accuracy = new(float64(rows) / float64(logits.Rows))
		}
		return accuracy, meanSquare(j.residualsOf(logits).Values)
	}
	before, after, head := batch.Outputs(j.original, j.Data.Inputs, nil), j.HealthyOutputs(), j.MeasuredNetwork().Head
	q.AccuracyBefore, q.MSEBefore = measure(before)
	q.AccuracyAfter, q.MSEAfter = measure(after)
	q.LargestChange = audit.Finite(floats.Distance(head.Returned(before).Values, head.Returned(after).Values, math.Inf(1)))
	return q
}

// quantisedAssumption says how the copy was made.
func (j *Job) quantisedAssumption() string {
	text := fmt.Sprintf("The figures are of a copy of the network that ftlint quantised to %s, and not of the file.", j.Settings.NumberFormat)
	if j.calibrationRows > 0 {
		text += fmt.Sprintf(" Its scales were set on the %s of %s. Another tool would choose other scales: to judge what you deploy, name that file.",
			figure.Count(j.calibrationRows, "row"), j.source.Source)
	}
	return text
}

// checkPrecision refuses to judge an integer network in any arithmetic but its own.
func (j *Job) checkPrecision() error {
	if j.precision() == models.AsFile || !j.Model.Network.Integer() {
		return nil
	}
	return errors.New("--precision " + string(j.precision()) + " is for float models. An int8 network's rounding to codes is part of its function, " +
		"so it is judged in its own arithmetic: leave it out, and choose the rounding with --rounding")
}
