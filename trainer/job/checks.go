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
	"ftnet/models/modelfile"
)

// checkPaths finds, before any long work, a result that could not be written or that would
// replace another file of the run.
func (j *job) checkPaths() error {
	cfg := j.Config
	if err := modelfile.CheckWritable(cfg.Output); err != nil {
		return err
	}
	inputs := []atomicfile.File{
		{Role: "data.labels", Path: cfg.Data.Labels}, {Role: "model.from", Path: cfg.Model.From},
		{Role: "data.test.source", Path: cfg.Data.Test.Source}, {Role: "data.test.labels", Path: cfg.Data.Test.Labels},
		{Role: "the config", Path: j.options.ConfigPath},
	}
	if cfg.Data.Source != configs.HermiteSource {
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
		if faults.Scope = configs.DomainScope; classifier {
			faults.Scope = configs.DataScope
		}
	}
	switch {
	case faults.MinCertifiedAccuracy != nil && !classifier:
		return errors.New("faults.min_certified_accuracy is for classifiers: set faults.epsilon, or data.task: classification")
	case faults.MinCertifiedAccuracy != nil && faults.Scope != configs.DataScope:
		return errors.New("faults.min_certified_accuracy is proved row by row: set faults.scope: data")
	case j.start == nil:
		return nil
	case !classifier && !j.start.Network.Head.None():
		return fmt.Errorf("model.from: %s ends in %s, and a regression is fitted and certified before any such head: save the model without it",
			j.Config.Model.From, j.start.Network.Head.Name())
	case len(faults.Count) > 0:
		if err := faults.Count.Validate(j.start.Network, faults.Model); err != nil {
			return fmt.Errorf("faults.count: %w", err)
		}
	}
	return nil
}
