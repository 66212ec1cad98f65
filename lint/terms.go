package lint

import (
	"cmp"
	"errors"
	"fmt"

	"ftnet/configs"
	"ftnet/lint/audit"
	"ftnet/models"
)

// Settle fills in the terms: each from the settings, else the record, else its default.
func (j *Job) Settle() error {
	if err := j.quantise(); err != nil {
		return err
	}
	if err := j.dropRivals(); err != nil {
		return fmt.Errorf("%s: %w", j.Path, err)
	}
	j.Terms = audit.Terms{
		Task:                 cmp.Or(j.knownTask(), models.Regression),
		Epsilon:              either(j.Settings.Epsilon, j.recorded().Epsilon),
		MinCertifiedAccuracy: cmp.Or(j.Settings.MinCertifiedAccuracy, j.recorded().MinCertifiedAccuracy),
	}
	if j.labelled() && j.Data.Task == "" {
		j.Data.Labels = nil
		j.Data.Assumptions = append(j.Data.Assumptions, "the targets are read as values: if they are classes, add --task classification")
	} else if j.labelled() {
		j.Terms.Task = models.Classification
	}
	for _, step := range []func() error{
		j.checkPrecision, j.readSpec, j.settleFaults, j.settleScope, j.settleBox, j.settleRadius, j.settleBudget, j.settleAccuracy, j.checkFailure, j.settleDeployed, j.settleRows,
	} {
		if err := step(); err != nil {
			return fmt.Errorf("%s: %w", j.Path, err)
		}
	}
	return nil
}

// recorded is the requirement in the model file, which may be empty. A property takes the place of its thresholds.
func (j *Job) recorded() models.Requirement {
	r := *cmp.Or(j.Model.Record.Requirement, &models.Requirement{})
	if j.Settings.Spec != "" {
		r.Epsilon, r.MinCertifiedAccuracy = nil, nil
	}
	return r
}

func (j *Job) statedScope() string { return cmp.Or(j.Settings.Scope, j.recorded().Scope) }

func (j *Job) settleScope() error {
	t := &j.Terms
	t.Scope = j.statedScope()
	switch {
	case t.Spec != nil:
		t.Scope = configs.DomainScope
	case j.Data == nil && j.Settings.Scope == configs.DataScope:
		return errors.New("--scope data needs rows: add --data FILE")
	case j.Data == nil:
		t.Scope = configs.DomainScope // which covers the recorded rows too
	case t.Scope == configs.DomainScope, t.Scope == configs.DataScope:
	case t.Task == models.Classification:
		t.Scope = configs.DataScope
	default:
		t.Scope = configs.DomainScope
	}
	return nil
}

func (j *Job) settleBox() (err error) {
	t, inputs := &j.Terms, j.Model.Network.Inputs()
	switch {
	case j.Settings.InputRange != "":
		t.Box, err = models.ParseBox(j.Settings.InputRange, inputs)
		if err != nil {
			return fmt.Errorf("--input-range: %w", err)
		}
		t.BoxSource = audit.Given
	case j.Model.Record.Box != nil:
		if err := j.Model.Record.Box.Validate(inputs); err != nil {
			return fmt.Errorf("its record: %w", err)
		}
		t.Box, t.BoxSource = j.Model.Record.Box, audit.Recorded
	case j.Data != nil:
		t.Box, t.BoxSource = j.Data.Inputs.Extent(), audit.Measured
	default:
		t.BoxSource = audit.Default
	}
	j.statedBox = t.Box
	if t.Spec != nil {
		return j.settleRegions()
	}
	if t.Scope == configs.DataScope && t.BoxSource != audit.Measured {
		// The theorem bound speaks only of inputs in the box, and the claim is about every row.
		t.Box = j.Data.Inputs.Extent()
		for i, stated := range j.statedBox {
			t.Box[i] = t.Box[i].Hull(stated)
		}
	}
	return nil
}

func (j *Job) settleAccuracy() error {
	t := &j.Terms
	var cure string
	switch {
	case t.MinCertifiedAccuracy == nil:
		return nil
	case t.Task != models.Classification:
		cure = "is for classifiers: add --task classification"
	case j.Data == nil && j.Model.Record.Data != nil:
		cure = fmt.Sprintf("needs labelled rows, and the recorded %s is not here or has changed: add --data FILE", j.Model.Record.Data.Files())
	case j.Data == nil:
		cure = "needs labelled rows: add --data FILE"
	case !j.labelled():
		cure = "needs labels, and the rows have none: add --labels FILE or --target COLUMN"
	case t.Scope != configs.DataScope:
		cure = "is proved row by row: add --scope data"
	default:
		return nil
	}
	if j.Settings.MinCertifiedAccuracy != nil {
		return errors.New("--min-certified-accuracy " + cure)
	}
	j.Unjudged = append(j.Unjudged, "The certified accuracy that the model's record requires "+cure+".")
	return nil
}
