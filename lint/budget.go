package lint

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/rounding"
	"ftnet/lint/audit"
	"ftnet/models"
)

// settleBudget settles ε, ε′ and what they leave for faults.
func (j *Job) settleBudget() error {
	t, outputs := &j.Terms, j.Model.Network.Outputs()
	if err := t.Epsilon.Validate(outputs); err != nil {
		return fmt.Errorf("--epsilon: %w", err)
	}
	j.settleNominal()
	if err := t.NominalError.Validate(outputs); err != nil {
		return fmt.Errorf("--nominal-error: %w", err)
	}
	if !models.Finite(slices.Max(t.NominalError)) {
		return fmt.Errorf("its %s error ε′ is %v: set it with --nominal-error", t.NominalSource, t.NominalError)
	}
	if len(t.Epsilon) <= 1 && t.NominalSource != audit.Given {
		// One ε is shared by all outputs, and so is the largest of their own errors.
		worst := floats.MaxIdx(t.NominalError)
		t.NominalError = t.NominalError[worst : worst+1]
		if t.NominalSetBy != nil {
			t.NominalSetBy = t.NominalSetBy[worst : worst+1]
		}
	}
	if t.Epsilon == nil {
		return nil
	}
	for k := range max(len(t.Epsilon), len(t.NominalError)) {
		t.Budget = append(t.Budget, 0-rounding.AddUp(t.NominalError.Of(k), -t.Epsilon.Of(k)))
	}
	switch {
	case t.NominalSource != audit.Recorded:
	case j.Copied() && j.residuals().Rows == 0:
		j.Unjudged = append(j.Unjudged, "The recorded ε′ is the file's, and not the quantised copy's: add --data FILE with targets, or --nominal-error.")
	case !j.Model.Record.Nominal.Fits(j.fileNetwork()):
		j.Unjudged = append(j.Unjudged, "The weights have changed since the recorded ε′ was measured: add --data FILE with targets, or --nominal-error.")
	}
	return nil
}

// settleNominal takes ε′ as it is given, else as the larger of what the rows and the record show, else as 0.
func (j *Job) settleNominal() {
	t, recorded := &j.Terms, j.Model.Record.Nominal
	t.NominalError, t.NominalSource = either(j.Settings.NominalError, j.recorded().NominalError), audit.Given
	if t.NominalError != nil {
		return
	}
	measured := j.measureNominal()
	switch {
	case measured == nil && recorded == nil:
		t.NominalError, t.NominalSource = models.PerOutput{0}, audit.Default
	case measured == nil:
		t.NominalError, t.NominalSetBy, t.NominalSource = recorded.Error, recorded.SetBy, audit.Recorded
	default:
		t.NominalError, t.NominalSetBy, t.NominalSource = measured.Error, measured.SetBy, audit.Measured
		if recorded != nil && !j.schema1 && recorded.Fits(j.fileNetwork()) {
			keepRecordedNominal(t, recorded)
		}
	}
}

// keepRecordedNominal raises a measured ε′ to the recorded one, since other rows cannot undo an error that was seen.
func keepRecordedNominal(t *audit.Terms, recorded *models.Nominal) {
	const slack = 1e-9 // two machines' float64 arithmetic may differ by this share
	if slices.Max(recorded.Error) > slices.Max(t.NominalError)*(1+slack) {
		t.NominalSource = audit.Recorded
	}
	for k, measured := range t.NominalError {
		t.NominalError[k] = max(measured, recorded.Error.Of(k))
		if recorded.Error.Of(k) <= measured*(1+slack) {
			continue
		}
		t.NominalSetBy[k] = "the model's record"
		if recorded.SetBy != nil {
			t.NominalSetBy[k] = recorded.SetBy[k%len(recorded.SetBy)]
		}
	}
}

// measureNominal finds each output's largest error on the rows. It is nil without targets.
func (j *Job) measureNominal() *models.Nominal {
	residuals := j.residuals()
	if residuals.Rows == 0 {
		return nil
	}
	nominal := &models.Nominal{Error: make(models.PerOutput, residuals.Cols)}
	for k := range residuals.Cols {
		worst := 0
		for row := range residuals.Rows {
			if miss := math.Abs(residuals.Row(row)[k]); miss > nominal.Error[k] || math.IsNaN(miss) {
				nominal.Error[k], worst = miss, row
			}
		}
		nominal.SetBy = append(nominal.SetBy, fmt.Sprintf("row %d of %s", j.Data.FileRow(worst), j.source.Source))
	}
	return nominal
}

// residuals holds what the fault-free model returns less the targets. It is empty without targets.
func (j *Job) residuals() models.Matrix {
	if j.Data == nil || j.Data.Targets.Cols == 0 {
		return models.Matrix{}
	}
	return j.residualsOf(j.HealthyOutputs())
}

func (j *Job) residualsOf(logits models.Matrix) models.Matrix {
	head := j.Model.Network.Head
	if j.Data.Targets.Cols == 0 || j.schema1 && head.Softmax != "" {
		return models.Matrix{}
	}
	residuals := models.NewMatrix(j.Data.Targets.Rows, j.Data.Targets.Cols)
	floats.SubTo(residuals.Values, head.Returned(logits).Values, j.Data.Targets.Values)
	return residuals
}

func either[S ~[]E, E any](given, otherwise S) S {
	if given != nil {
		return given
	}
	return otherwise
}
