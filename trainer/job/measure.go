package job

import (
	"context"
	"fmt"
	"math"

	"ftnet/internal/batch"
	"ftnet/internal/figure"
	"ftnet/internal/version"
	"ftnet/lint/inject"
	"ftnet/models"
	"ftnet/models/modelfile"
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
	for i, target := range rows.Targets.Values {
		miss := math.Abs(outputs.Values[i] - target)
		score.MSE += miss * miss / float64(len(outputs.Values))
		score.LargestError = max(score.LargestError, miss)
	}
	return score
}

// addExpectedError measures a regression under random faults, which a multi-node fit leans on.
func (j *job) addExpectedError(ctx context.Context) error {
	faults, last := j.Config.Faults, len(j.Scores)-1
	if faults.Rate == 0 || j.Config.Data.Task != models.Regression {
		return nil
	}
	rows := j.rows.parts()[last]
	expected, err := inject.ExpectedError(ctx, inject.RandomFaults{
		Network: j.Network, Rows: rows.Inputs, Targets: rows.Targets, Behaviour: faults.Behaviour(), Box: j.rows.box,
		Rate: faults.Rate, TrueRates: models.Point(faults.Rate), Seed: j.Config.Seed,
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

// roundedIfHarmless gives float32 weights, which is what deployments load, unless that moves an
// output visibly: an input such as 1e9 ± 1 needs biases or centres that float32 cannot hold.
func roundedIfHarmless(net *models.Network, inputs models.Matrix) *models.Network {
	const probes, allowance = 4096, 1e-3 // a share of each output's range
	rounded := modelfile.RoundToFloat32(net)
	if rounded.Validate() != nil {
		return net
	}
	var probed []int
	for row := 0; row < inputs.Rows; row += inputs.Rows/probes + 1 {
		probed = append(probed, row)
	}
	inputs = inputs.Pick(probed)
	exact := batch.Outputs(net, inputs, nil)
	ranges := exact.Extent()
	for i, output := range batch.Outputs(rounded, inputs, nil).Values {
		if !(math.Abs(output-exact.Values[i]) <= allowance*ranges[i%exact.Cols].Width()) {
			return net
		}
	}
	return rounded
}

// record holds no time and no output path, so that the same seed gives the same bytes.
func (j *job) record() models.Record {
	cfg, train := j.Config, j.rows.train
	record := models.Record{
		Task: cfg.Data.Task, Box: j.rows.box, Data: j.rows.judged, Nominal: j.nominal(),
		InputNames: train.InputNames, TargetNames: train.TargetNames, ClassNames: train.ClassNames,
		Requirement: &models.Requirement{
			FaultModel: cfg.Faults.Model.String(), Capacity: cfg.Faults.Capacity, Faults: cfg.Faults.Count, FaultRate: cfg.Faults.Rate,
			MinCertifiedAccuracy: cfg.Faults.MinCertifiedAccuracy, Scope: cfg.Faults.Scope,
		},
		Provenance: &models.Provenance{Tool: "fttrain", Version: version.Number, Notes: map[string]string{
			"seed": fmt.Sprint(cfg.Seed), "method": j.method(), "training_data_sha256": j.rows.sourceSHA256,
		}},
	}
	if cfg.Faults.Epsilon != nil {
		record.Requirement.Epsilon = models.PerOutput{*cfg.Faults.Epsilon}
	}
	if cfg.Faults.Epsilon != nil && len(cfg.Faults.Count) == 0 {
		record.Requirement.Faults = []int{0} // ε′ must still be within ε, and the table shows what is tolerated
	}
	if j.start != nil {
		record.Provenance.Notes["started_from_sha256"] = j.start.SHA256
	}
	return record
}

// nominal is ε′, which a classifier does not have.
func (j *job) nominal() *models.Nominal {
	if j.Config.Data.Task == models.Classification {
		return nil
	}
	nominal, rows := &models.Nominal{Error: models.PerOutput{0}, Network: j.Network.Digest()}, 0
	if fine := j.rows.fine; fine != nil {
		nominal.Error[0], nominal.MeasuredOn = measure(j.Network, part{Set: fine}).LargestError, figure.Whole(fine.Inputs.Rows)+" grid points"
		return nominal
	}
	for _, score := range j.Scores {
		nominal.Error[0], rows = max(nominal.Error[0], score.LargestError), rows+score.Rows
	}
	nominal.MeasuredOn = figure.Count(rows, "row")
	return nominal
}
