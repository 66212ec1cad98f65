// Package job takes a training config all the way to a model file and its verdict.
//
// The verdict is package lint's, on the file as it was written, so a bare run of ftlint agrees
// with it. Nothing is written to the output path until training has succeeded.
package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"ftnet/configs"
	"ftnet/internal/atomicfile"
	"ftnet/internal/plain"
	"ftnet/internal/progress"
	"ftnet/lint"
	"ftnet/lint/prove"
	"ftnet/lint/report"
	"ftnet/models"
	"ftnet/models/modelfile"
	"ftnet/trainer"
	"ftnet/trainer/rbf"
)

// Options are the parts of a run that are not settings.
type Options struct {
	Resume bool
	Log    io.Writer // for progress and notes
	Label  string    // goes before each progress line
	// ConfigPath is the file that the settings came from, which no result may overwrite.
	ConfigPath string
}

// Result is a model that has been trained, saved and linted.
type Result struct {
	Config    *configs.Train // with the task and scope filled in
	Network   *models.Network
	Record    models.Record
	Training  *trainer.Outcome // nil for a closed-form fit
	Elapsed   time.Duration    // of training alone
	Scores    []Score          // on the training rows, then on any holdout and test rows
	Lint      *lint.Result
	Hardening *report.Hardening // nil unless neurons were split after training

	selected string // the output to read, in a file that keeps several
}

// job is a run under way.
type job struct {
	Result
	options  Options
	start    *modelfile.Model    // nil unless model.from is set
	revision *modelfile.Revision // nil unless that model is written back in its own form
	rows     rows
}

// Run trains, saves and lints. Cancelling the context during training gives an error that wraps
// [trainer.ErrInterrupted]. Later it only cuts the proof short.
func Run(ctx context.Context, cfg configs.Train, options Options) (*Result, error) {
	j := &job{Result: Result{Config: &cfg}, options: options}
	unlock, err := atomicfile.Lock(j.outputs())
	if err != nil {
		return nil, err
	}
	defer unlock()
	for _, step := range []func() error{j.checkPaths, j.readStart, j.checkOutput, j.checkHardening, j.loadRows, j.checkSize, j.checkRequirement} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	began := time.Now()
	if err := j.fit(ctx); err != nil {
		return nil, err
	}
	j.Elapsed = time.Since(began)
	if err := j.save(ctx); err != nil {
		return nil, err
	}
	if err := j.certify(ctx); err != nil {
		return nil, fmt.Errorf("%s was saved, but could not be judged: %w", cfg.Output, err)
	}
	if err := j.harden(ctx); err != nil {
		return nil, fmt.Errorf("%s was saved, but could not be hardened: %w", cfg.Output, err)
	}
	return &j.Result, nil
}

func (j *job) note(format string, args ...any) {
	fmt.Fprintln(j.options.Log, plain.Line(j.options.Label+"note: "+fmt.Sprintf(format, args...)))
}

func (j *job) progress(stage string) *progress.Line {
	return progress.New(j.options.Log, j.options.Label+stage)
}

func (j *job) fit(ctx context.Context) (err error) {
	if j.start == nil && j.Config.Model.Type == configs.RBF {
		if err := j.fitClosedForm(ctx); err != nil {
			return err
		}
	}
	if j.Config.Model.Solver != configs.Gradient {
		return nil
	}
	if j.options.Resume && !j.hasCheckpoint() {
		j.note("there is no checkpoint at %s, so training starts from the beginning", j.Config.Train.Checkpoint)
	}
	bar := j.progress("training")
	defer bar.Clear()
	data := trainer.Data{Train: j.rows.train, Holdout: j.rows.holdout, Box: j.rows.box}
	j.Training, err = trainer.Train(ctx, j.Config, data, trainer.Options{
		Start: j.Network, Resume: j.options.Resume,
		Progress: func(p trainer.Progress) {
			if bar.Due() {
				bar.Update(float64(p.Step)/float64(p.Steps), status(p))
			}
		},
	})
	if err == nil {
		j.Network = j.Training.Network
	}
	return err
}

func (j *job) fitClosedForm(ctx context.Context) (err error) {
	bar := j.progress("fitting")
	defer bar.Clear()
	train := j.rows.train
	targets := train.Targets
	if train.Labels != nil {
		targets = rbf.OneHot(train.Labels, len(train.ClassNames))
	}
	j.Network, err = rbf.Fit(ctx, j.Config, train.Inputs, targets, bar.Update)
	if errors.Is(err, context.Canceled) {
		return trainer.ErrInterrupted
	}
	return err
}

func status(p trainer.Progress) string {
	text := fmt.Sprintf("epoch %d/%d", p.Epoch, p.Epochs)
	switch m := p.Metrics; {
	case m == nil:
		return text
	case math.IsNaN(m.Accuracy):
		return fmt.Sprintf("%s  loss %.3g  MSE %.3g", text, p.Loss, m.MSE)
	default:
		return fmt.Sprintf("%s  loss %.3g  accuracy %.1f%%", text, p.Loss, 100*m.Accuracy)
	}
}

// save measures the weights exactly as they are written.
func (j *job) save(ctx context.Context) error {
	if err := j.Network.Validate(); err != nil {
		return fmt.Errorf("the fit broke down (%w): scale the data to moderate values", err)
	}
	write, err := j.store()
	if err != nil {
		return err
	}
	for _, part := range j.rows.parts() {
		score := measure(j.Network, part)
		if math.IsNaN(score.LargestError) || math.IsInf(score.LargestError, 0) {
			return fmt.Errorf("the network overflows on a %s: scale the data to moderate values", part.name)
		}
		j.Scores = append(j.Scores, score)
	}
	if err := j.addExpectedError(context.WithoutCancel(ctx)); err != nil {
		j.note("%v", err) // the model is still worth saving
	}
	j.Record = j.record()
	if err := write(j.Record); err != nil {
		return err
	}
	if j.Training != nil && j.hasCheckpoint() {
		if err := os.Remove(j.Config.Train.Checkpoint); err != nil {
			j.note("the checkpoint is no longer needed, but: %v", err)
		}
	}
	return nil
}

func (j *job) certify(ctx context.Context) (err error) {
	bar := j.progress("proving")
	defer bar.Clear()
	j.Lint, err = lint.Run(ctx, j.Config.Output, j.LintSettings(), lint.Options{
		Progress: func(p prove.Progress) { bar.Update(p.Done, p.Status) },
	})
	return err
}

// LintSettings is what the closing proof was given: its limits, and nothing about the requirement.
func (r *Result) LintSettings() configs.Lint {
	settings := configs.DefaultLint()
	settings.Select = r.selected
	settings.TimeLimit, settings.WorkLimit = r.Config.Proof.TimeLimit, r.Config.Proof.WorkLimit
	return settings
}
