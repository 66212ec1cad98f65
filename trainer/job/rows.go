package job

import (
	"cmp"
	"fmt"
	"slices"

	"ftnet/configs"
	"ftnet/models"
	"ftnet/models/dataset"
)

// The Hermite task is known everywhere, so grids with no noise pick the epoch and give ε′. Fresh
// rows, as noisy as the training rows, give the closing mean errors.
const hermiteHoldoutRows, hermiteFineRows, hermiteTestRows = 1001, 20_001, 20_000

// rows is a run's data. Test rows are only ever measured.
type rows struct {
	train, holdout, test *dataset.Set
	fine                 *dataset.Set // Hermite's grid for ε′
	box                  models.Box
	sourceSHA256         string
	judged               *models.DataSource // the rows that ftlint is to judge on; nil for drawn rows
}

// part is some of the rows, and what to call one of them.
type part struct {
	name string
	*dataset.Set
}

// parts lists the rows to measure, ending with the ones that say most about unseen data.
func (r rows) parts() []part {
	parts := []part{{"training row", r.train}, {"holdout row", r.holdout}, {"test row", r.test}}
	if r.fine != nil {
		parts[1].Set = nil
	}
	return slices.DeleteFunc(parts, func(p part) bool { return p.Set == nil })
}

// outputs is the number of classes or targets.
func (r rows) outputs() int { return cmp.Or(len(r.train.ClassNames), r.train.Targets.Cols) }

func (j *job) loadRows() error {
	switch j.Config.Data.Source {
	case configs.HermiteSource:
		j.drawHermite()
		return nil
	case configs.BoxSource:
		return j.drawFromBox()
	}
	if err := j.readSource(); err != nil {
		return err
	}
	return j.readTest()
}

func (j *job) drawHermite() {
	h := j.Config.Data.Hermite
	draw := func(rows int, noise float64, grid bool, seed uint64) *dataset.Set {
		return dataset.Hermite(dataset.HermiteOptions{
			From: h.From, To: h.To, Normalize: h.Normalize, Rows: rows, NoiseVariance: noise, Grid: grid, Seed: seed,
		})
	}
	j.Config.Data.Task = models.Regression
	j.rows = rows{
		train:   draw(h.Rows, h.NoiseVariance, h.Grid, j.Config.Seed),
		holdout: draw(hermiteHoldoutRows, 0, true, 0),
		fine:    draw(hermiteFineRows, 0, true, 0),
		test:    draw(hermiteTestRows, h.NoiseVariance, false, ^j.Config.Seed),
		box:     models.Box{{Lo: h.From, Hi: h.To}},
	}
	j.rows.sourceSHA256 = j.rows.train.SHA256
}

func (j *job) load(path string, options dataset.Options) (*dataset.Set, error) {
	set, err := dataset.Load(path, options)
	if err != nil {
		return nil, err
	}
	for _, assumption := range set.Assumptions {
		j.note("%s", assumption)
	}
	if set.Labels == nil && set.Targets.Cols == 0 {
		return nil, fmt.Errorf("%s has inputs but no targets: name a file of labels, or add their column", path)
	}
	return set, nil
}

func (j *job) readSource() error {
	data := &j.Config.Data
	options := dataset.Options{Labels: data.Labels, Targets: data.Target, Task: data.Task}
	if j.start != nil {
		net, record := j.start.Network, j.start.Record
		options.Inputs, options.Outputs, options.Task = net.Inputs(), net.Outputs(), cmp.Or(data.Task, record.Task)
		options.InputNames, options.TargetNames, options.ClassNames = record.InputNames, record.TargetNames, record.ClassNames
	}
	set, err := j.load(data.Source, options)
	if err != nil {
		return err
	}
	if err := j.settleTask(set); err != nil {
		return err
	}
	j.rows.box, err = inputBox(data.InputRange, set.Inputs)
	if err != nil {
		return err
	}
	j.rows.train, j.rows.holdout = set.Split(data.Holdout, j.Config.Seed)
	j.rows.sourceSHA256 = set.SHA256
	var before models.Record
	if j.start != nil {
		before = j.start.Record
	}
	training := set.TrainingAfter(before, data.Holdout, j.Config.Seed)
	j.rows.judged = &models.DataSource{
		Source: data.Source, Labels: data.Labels, SHA256: set.SHA256, LabelsSHA256: set.LabelsSHA256,
		Holdout: training.Holdout, Seed: training.Seed, Training: training,
	}
	return nil
}

// settleTask decides what whole-number targets mean, or asks.
func (j *job) settleTask(set *dataset.Set) error {
	switch faults := j.Config.Faults; {
	case set.Task != "":
	case faults.MinCertifiedAccuracy != nil, j.start != nil && !j.start.Network.Head.None() && !j.start.Network.Head.Scaled():
		set.Task = models.Classification
	case !couldBeClasses(set):
		set.Task = models.Regression
	default:
		return fmt.Errorf("%s: the targets are %d different whole numbers, which could be classes or amounts: set data.task to classification or regression",
			j.Config.Data.Source, len(set.ClassNames))
	}
	j.Config.Data.Task = set.Task
	if set.Task == models.Regression {
		set.Labels, set.ClassNames = nil, nil
		return nil
	}
	set.Targets = models.Matrix{}
	if j.start == nil && slices.Min(set.Labels) == slices.Max(set.Labels) {
		return fmt.Errorf("%s: every row is of the class %q, so there is nothing to tell apart: check data.target", j.Config.Data.Source, set.ClassNames[set.Labels[0]])
	}
	return nil
}

// couldBeClasses is false where whole numbers take too many values to be labels.
func couldBeClasses(set *dataset.Set) bool {
	const alwaysPlausible, leastRowsPerClass = 20, 10
	return len(set.ClassNames) <= max(alwaysPlausible, set.Inputs.Rows/leastRowsPerClass)
}

func inputBox(ranges []configs.Range, inputs models.Matrix) (models.Box, error) {
	if len(ranges) == 0 {
		return inputs.Extent(), nil
	}
	return givenBox(ranges, inputs.Cols)
}

func givenBox(ranges []configs.Range, inputs int) (models.Box, error) {
	if len(ranges) != 1 && len(ranges) != inputs {
		return nil, fmt.Errorf("data.input_range: %d ranges for %d inputs: give one, or one for each", len(ranges), inputs)
	}
	box := make(models.Box, inputs)
	for i := range box {
		box[i] = models.Interval(configs.ForLayer(ranges, i+1))
	}
	return box, nil
}

func (j *job) readTest() (err error) {
	test, train := j.Config.Data.Test, j.rows.train
	if test.Source == "" {
		return nil
	}
	j.rows.test, err = j.load(test.Source, dataset.Options{
		Labels: test.Labels, Task: j.Config.Data.Task,
		InputNames: train.InputNames, TargetNames: train.TargetNames, ClassNames: train.ClassNames,
		Inputs: train.Inputs.Cols, Outputs: j.rows.outputs(),
	})
	if err != nil {
		return fmt.Errorf("data.test: %w", err)
	}
	j.rows.judged = &models.DataSource{
		Source: test.Source, Labels: test.Labels, SHA256: j.rows.test.SHA256, LabelsSHA256: j.rows.test.LabelsSHA256,
		Training: j.rows.judged.Training,
	}
	return nil
}
