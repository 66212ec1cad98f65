package job

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"ftnet/configs"
	"ftnet/internal/atomicfile"
	"ftnet/internal/figure"
	"ftnet/models"
)

// checkPaths finds, before any long work, a result that could not be written or that would
// replace another file of the run.
func (j *job) checkPaths() error {
	cfg := j.Config
	inputs := []atomicfile.File{
		{Role: "data.labels", Path: cfg.Data.Labels}, {Role: "model.from", Path: cfg.Model.From},
		{Role: "data.test.source", Path: cfg.Data.Test.Source}, {Role: "data.test.labels", Path: cfg.Data.Test.Labels},
		{Role: "the config", Path: j.options.ConfigPath},
	}
	if !cfg.Data.Drawn() {
		inputs = append(inputs, atomicfile.File{Role: "data.source", Path: cfg.Data.Source})
	}
	return atomicfile.CheckApart(j.outputs(), inputs)
}

func (j *job) outputs() []atomicfile.File {
	cfg := j.Config
	return []atomicfile.File{
		{Role: "output", Path: cfg.Output}, {Role: "train.checkpoint", Path: cfg.Train.Checkpoint}, {Role: "train.metrics", Path: cfg.Train.Metrics},
	}
}

// hasCheckpoint is false for a stream such as /dev/null, which must not be removed.
func (j *job) hasCheckpoint() bool {
	_, err := os.Stat(j.Config.Train.Checkpoint)
	return err == nil && !atomicfile.IsStream(j.Config.Train.Checkpoint)
}

// checkSize refuses a slip of the finger before it fills memory.
func (j *job) checkSize() error {
	const mostWeights = 250_000_000
	weights, before := 0, j.rows.train.Inputs.Cols
	for _, width := range append(slices.Clone(j.Config.Model.Hidden), j.rows.outputs()) {
		weights, before = weights+before*width, width
	}
	if weights > mostWeights {
		return fmt.Errorf("model.hidden: the network would have %s weights, and the limit is %s: make it narrower", figure.Whole(weights), figure.Whole(mostWeights))
	}
	return nil
}

// checkRequirement refuses now what the closing proof could not judge.
func (j *job) checkRequirement() error {
	faults, classifier := &j.Config.Faults, j.Config.Data.Task == models.Classification
	if faults.Scope == "" {
		faults.Scope = configs.DomainScope
		if classifier {
			faults.Scope = configs.DataScope
		}
	}
	switch {
	case faults.MinCertifiedAccuracy != nil && !classifier:
		return errors.New("faults.min_certified_accuracy is for classifiers: set faults.epsilon, or data.task: classification")
	case faults.MinCertifiedAccuracy != nil && faults.Scope != configs.DataScope:
		return errors.New("faults.min_certified_accuracy is proved row by row: set faults.scope: data")
	}
	outputs := j.rows.outputs()
	if j.start != nil {
		outputs = j.start.Network.Outputs()
	}
	if err := faults.Epsilon.Validate(outputs); err != nil {
		return fmt.Errorf("faults.epsilon: %w", err)
	}
	if err := faults.NominalError.Validate(outputs); err != nil {
		return fmt.Errorf("faults.nominal_error: %w", err)
	}
	j.noteIfNoRowsCount()
	switch {
	case j.start == nil:
		return nil
	case !classifier && j.start.Network.Head.Softmax != "":
		return fmt.Errorf("model.from: %s ends in %s, which ties its outputs together, and a regression fits each on its own: train it as a classifier, or save it without that head",
			j.Config.Model.From, j.start.Network.Head.Name())
	case len(faults.Count) > 0:
		if err := faults.Count.Validate(j.start.Network, faults.Model); err != nil {
			return fmt.Errorf("faults.count: %w", err)
		}
	}
	return nil
}

// noteIfNoRowsCount warns of a threshold on rows that the closing proof will not pass, however training goes.
func (j *job) noteIfNoRowsCount() {
	faults, judged := j.Config.Faults, j.rows.judged
	if judged == nil || judged.Holdout > 0 || faults.Scope != configs.DataScope || faults.Epsilon == nil && faults.MinCertifiedAccuracy == nil {
		return
	}
	const problem = "the requirement cannot be certified, as rows that were trained on give no pass: "
	switch {
	case j.rows.test != nil:
		if use := j.rows.test.UseBy(models.Record{Data: judged}); use.Trained && use.Holdout == 0 {
			j.note(problem+"%s has such rows, so name other data.test rows", judged.Source)
		}
	case j.rows.holdout == nil:
		j.note(problem + "set data.holdout above 0, or data.test.source")
	default:
		j.note(problem+"%s was trained on this holdout, so keep its seed and data.holdout, or set data.test.source", j.Config.Model.From)
	}
}
