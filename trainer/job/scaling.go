package job

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/modelfile"
	"ftnet/models/quantise"
	"ftnet/trainer"
)

// Folding the scaling in may cost an int8 copy so much before it is kept apart.
const (
	mostChangedClasses = 0.01 // of the rows
	mostOutputError    = 0.02 // in the root mean square, of an output's deviation
)

// chooseForm settles where a float network's scaling is, and its precision.
//
// Columns of very different scales cannot share one set of codes, and neither can the weights that undo
// those scales. Their scaling has to come before the quantiser, and so must stay out of the weights.
func (j *job) chooseForm() {
	if !j.mayUnfold() || !j.unfold() {
		j.choosePrecision()
	}
}

// mayUnfold is false for a given model, which keeps its form, and where
// training has aimed at the weights, or the connections, in the data's units.
func (j *job) mayUnfold() bool {
	cfg := j.Config
	limited := configs.ForLayer(cfg.Loss.MaxWeight, 1) > 0
	onNeurons := !cfg.Faults.Model.OnConnections() && !cfg.Faults.Model.OnStored()
	return j.start == nil && cfg.Model.Type == configs.MLP && !cfg.Model.Reformed() && !limited && onNeurons
}

// unfold takes the scaling out of the weights if int8 then does much less harm, and float32 none.
func (j *job) unfold() (done bool) {
	const probes = 4096
	rows, classifier := spaced(j.rows.train.Inputs, probes), j.rows.train.Labels != nil
	wanted := batch.Outputs(j.Network, rows, nil)
	measure, most := outputError, mostOutputError
	if classifier {
		measure, most = changedClasses, mostChangedClasses
	}
	harm := func(net *models.Network) float64 {
		integer, err := quantise.Network(net, models.Int8, rows, "")
		if err != nil {
			return math.Inf(1)
		}
		return measure(wanted, batch.Outputs(integer, rows, nil))
	}
	folded := harm(j.Network)
	if folded <= most {
		return false
	}
	apart := trainer.Unfolded(j.Network, j.rows.train)
	rounded, least := modelfile.RoundToFloat32(apart), harm(apart)
	if !(folded > least+max(most, least/2)) || j.float32Harm(apart, rounded) != "" {
		return false
	}
	j.Network = rounded
	j.noteUnfolding(folded, classifier)
	return true
}

func (j *job) noteUnfolding(harm float64, classifier bool) {
	reason := "int8 would move an output by " + figure.Near(harm) + " times its deviation"
	if math.IsInf(harm, 1) {
		reason = "the model has no int8 form"
	} else if classifier {
		reason = "int8 would change the class of " + figure.PercentDown(harm) + " of the training rows"
	}
	if modelfile.IsStateDict(j.Config.Output) {
		reason += ": load it as docs/model-files.md shows, or set model.scaling: folded"
	}
	j.note("the columns' scaling is saved apart from the weights, since with it folded in, %s", reason)
}

func changedClasses(wanted, got models.Matrix) (share float64) {
	for i := range wanted.Rows {
		if models.Margin(got.Row(i), models.TopClass(wanted.Row(i))) <= 0 {
			share += 1 / float64(wanted.Rows)
		}
	}
	return share
}

// outputError is the largest among the outputs that vary.
func outputError(wanted, got models.Matrix) (largest float64) {
	own, errors := make([]float64, wanted.Rows), make([]float64, wanted.Rows)
	for k := range wanted.Cols {
		for i := range wanted.Rows {
			own[i], errors[i] = wanted.Row(i)[k], got.Row(i)[k]-wanted.Row(i)[k]
		}
		if deviation := stat.PopStdDev(own, nil); deviation > 0 {
			largest = max(largest, floats.Norm(errors, 2)/math.Sqrt(float64(wanted.Rows))/deviation)
		}
	}
	return largest
}
