package job

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/internal/version"
	"ftnet/lint/inject"
	"ftnet/lint/protect"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/dataset"
)

// Score is how the saved network does on some rows. It is measured, not proved.
type Score struct {
	Name string // such as "holdout row"
	Rows int

	Accuracy          float64 // of a classifier
	MSE, LargestError float64 // of a regression
	// ExpectedMSE is under faults at faults.rate. Only a regression's last score can have it.
	ExpectedMSE *float64
	Sampled     bool // ExpectedMSE has no closed form
}

func measure(net *models.Network, rows part) Score {
	score := Score{Name: rows.name, Rows: rows.Inputs.Rows}
	outputs := batch.Outputs(net, rows.Inputs, nil)
	if rows.Labels != nil {
		score.Accuracy = float64(len(models.RightRows(outputs, rows.Labels))) / float64(score.Rows)
		return score
	}
	outputs = net.Head.Returned(outputs)
	for i, target := range rows.Targets.Values {
		miss := math.Abs(outputs.Values[i] - target)
		score.MSE += miss * miss / float64(len(outputs.Values))
		score.LargestError = max(score.LargestError, miss)
	}
	return score
}

// addExpectedError measures a regression under random faults, which a multi-node fit leans on.
// A figure that left drift out would mislead.
func (j *job) addExpectedError(ctx context.Context) error {
	faults, last := j.Config.Faults, len(j.Scores)-1
	if faults.Rate == 0 || faults.Drift > 0 || j.Config.Data.Task != models.Regression {
		return nil
	}
	protected, err := protect.Parse(j.Network, faults.Protect)
	if err != nil {
		return err
	}
	faults.Protection = protected.Safe()
	rows := j.rows.parts()[last]
	expected, err := inject.ExpectedError(ctx, inject.RandomFaults{
		Network: j.Network, Rows: rows.Inputs, Targets: rows.Targets, Hypothesis: faults.Hypothesis, Box: j.rows.box,
		TrueRates: models.Point(faults.Rate), Seed: j.Config.Seed,
	})
	if err != nil {
		return err
	}
	if score := &j.Scores[last]; expected.Exact != nil {
		score.ExpectedMSE = &expected.Exact.MSE
	} else {
		score.ExpectedMSE, score.Sampled = &expected.Sampled.MSE, true
	}
	return nil
}

// record holds no time and no output path, so that the same seed gives the same bytes.
func (j *job) record() models.Record {
	cfg, train := j.Config, j.rows.train
	record := models.Record{
		Task: cfg.Data.Task, Box: j.rows.box, Data: j.rows.judged, Nominal: j.nominal(),
		InputNames: train.InputNames, TargetNames: train.TargetNames, ClassNames: train.ClassNames,
		Requirement: cfg.Faults.Requirement(),
		Provenance: &models.Provenance{Tool: "fttrain", Version: version.Number, Notes: map[string]string{
			"seed": fmt.Sprint(cfg.Seed), "method": j.method(), models.TrainingHashNote: j.rows.sourceSHA256,
		}},
	}
	if j.start != nil {
		record.Provenance.Notes["started_from_sha256"] = j.start.SHA256
		record.Hardened = j.start.Record.Hardened && hasCopies(j.Network)
		record.HeadUnknown = j.start.HeadUnknown && cfg.Data.Source == configs.BoxSource // targets would say what it returns
	}
	return record
}

// hasCopies reports whether two neurons of a hidden layer compute the same. Copies get the same
// gradients, so training may well keep them alike.
func hasCopies(net *models.Network) bool {
	for _, layer := range net.HiddenLayers() {
		if layer.Weights == 0 {
			continue
		}
		node := net.Node(layer.Weights)
		in, out := node.Op.Size()
		parameters, seen := node.Op.Parameters(), map[string]bool{}
		for neuron := range out {
			own := append([]float64{parameters[1].Values[neuron]}, parameters[0].Values[neuron*in:][:in]...)
			key, _ := binary.Append(nil, binary.LittleEndian, own) // floats always encode
			if seen[string(key)] {
				return true
			}
			seen[string(key)] = true
		}
	}
	return false
}

// nominal is each output's ε′ and the place that sets it. A classifier has none.
func (j *job) nominal() *models.Nominal {
	if j.Config.Data.Task == models.Classification {
		return nil
	}
	outputs := j.Network.Outputs()
	nominal := &models.Nominal{Error: make(models.PerOutput, outputs), SetBy: make([]string, outputs), Network: j.Network.Digest()}
	raise := func(set *dataset.Set, place func(row int) string) {
		for i, value := range j.Network.Head.Returned(batch.Outputs(j.Network, set.Inputs, nil)).Values {
			if k, miss := i%outputs, math.Abs(value-set.Targets.Values[i]); miss > nominal.Error[k] || nominal.SetBy[k] == "" {
				nominal.Error[k], nominal.SetBy[k] = miss, place(i/outputs)
			}
		}
	}
	if fine := j.rows.fine; fine != nil {
		raise(fine, func(row int) string { return fmt.Sprintf("the grid point x = %.6g", fine.Inputs.Values[row]) })
		nominal.MeasuredOn = figure.Count(fine.Inputs.Rows, "grid point")
		return nominal
	}
	rows := 0
	for _, part := range j.rows.parts() {
		file := j.Config.Data.Source
		if part.Set == j.rows.test {
			file = j.Config.Data.Test.Source
		}
		raise(part.Set, func(row int) string {
			if j.Config.Data.Drawn() {
				return fmt.Sprintf("%s %d", part.name, row)
			}
			return fmt.Sprintf("row %d of %s", part.FileRow(row), file)
		})
		rows += part.Inputs.Rows
	}
	nominal.MeasuredOn = figure.Count(rows, "row")
	if j.Config.Data.Drawn() {
		nominal.MeasuredOn = figure.Count(rows, "point") + " of the box against the model that was fine-tuned"
	}
	return nominal
}
