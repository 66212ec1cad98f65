package lint

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"ftnet/configs"
	"ftnet/lint/audit"
	"ftnet/models"
	"ftnet/models/fault"
)

// Settle fills in the terms: each from the settings, else the record, else its default.
func (j *Job) Settle() error {
	if err := j.quantise(); err != nil {
		return err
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
	for _, step := range []func() error{j.checkPrecision, j.settleFaults, j.settleScope, j.settleBox, j.settleBudget, j.settleAccuracy, j.settleDeployed, j.settleRows} {
		if err := step(); err != nil {
			return fmt.Errorf("%s: %w", j.Path, err)
		}
	}
	return nil
}

// recorded is the requirement in the model file, which may be empty.
func (j *Job) recorded() models.Requirement {
	if r := j.Model.Record.Requirement; r != nil {
		return *r
	}
	return models.Requirement{}
}

func (j *Job) statedScope() string { return cmp.Or(j.Settings.Scope, j.recorded().Scope) }

func (j *Job) settleFaults() error {
	t, given := &j.Terms, j.Settings
	recorded, err := fault.Recorded(j.recorded())
	if err != nil {
		return fmt.Errorf("its record: %w", err)
	}
	if len(given.FaultModels) > 1 || len(given.FaultRates) > 1 {
		return errors.New("--fault-model and --fault-rate take one value here: only ftlint inject takes a list")
	}
	t.Model = recorded.Model
	if given.FaultModels != nil {
		t.Model = given.FaultModels[0]
	}
	if err := t.Model.CheckPaper(); err != nil {
		return err
	}
	if err := j.settleUnit(recorded.Unit); err != nil {
		return err
	}
	if t.Model.Arbitrary() {
		t.Capacity = cmp.Or(given.Capacity, recorded.Capacity)
	} else if given.Capacity > 0 && given.FaultModels == nil {
		return errors.New("--capacity limits Byzantine faults, and the fault model is " + t.Model.String() + ": add --fault-model byzantine")
	}
	if given.FaultRates != nil {
		j.FaultRate = &given.FaultRates[0]
	} else if recorded.Rate > 0 && recorded.Rate <= 1 {
		j.FaultRate = &recorded.Rate
	}
	t.Count = given.Faults
	if t.Count == nil {
		t.Count = recorded.Count
	}
	if t.Count == nil && t.HasThreshold() && !j.schema1 {
		t.Count, j.countAssumed = fault.Count{1}, true
	}
	if t.Count != nil {
		if err := t.Count.Validate(j.Model.Network, t.Model); err != nil {
			return fmt.Errorf("--faults: %w", err)
		}
	}
	return t.Validate()
}

// settleUnit leaves the unit empty wherever single neurons fail, so that one question has one form.
func (j *Job) settleUnit(recorded fault.Unit) error {
	t, net := &j.Terms, j.Model.Network
	if t.Model.OnSynapses() && j.Settings.FaultUnit == fault.ChannelUnit {
		return fmt.Errorf("--fault-unit channel is for faulty neurons, and the fault model is %s: choose crash or byzantine", t.Model)
	}
	asked := fault.Behaviour{Model: t.Model, Unit: cmp.Or(j.Settings.FaultUnit, recorded)}
	if !slices.Equal(asked.Sites(net), t.Sites(net)) {
		t.Unit = asked.Unit
	}
	if err := t.Fits(net); err != nil {
		return fmt.Errorf("--fault-model: %w", err)
	}
	return nil
}

func (j *Job) settleScope() error {
	t := &j.Terms
	switch t.Scope = j.statedScope(); {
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
		if t.Box, err = models.ParseBox(j.Settings.InputRange, inputs); err != nil {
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
