package main

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"ftnet/configs"
	"ftnet/internal/progress"
	"ftnet/internal/version"
	"ftnet/lint"
	"ftnet/lint/inject"
	"ftnet/lint/inject/writeup"
	"ftnet/models"
)

func (a *app) injectCommand() *cobra.Command {
	f, out := &injectFlags{}, &studyOutput{}
	cmd := &cobra.Command{
		Use:   "inject MODEL",
		Short: "Measure how often random faults do harm",
		Long: `inject runs a fault campaign on the rows of --data. It gives the deviation of the outputs, accuracy, and
the rates of silent misclassification (SDC) and of NaN or Inf, each with a confidence interval.
These are measurements, not proofs. The same seed gives the same result on any number of cores.`,
		Example: `  ftlint inject model.pt --data test.csv --faults 1 --exhaustive      every single crash
  ftlint inject model.pt --data test.csv --fault-rate 0.001,0.01,0.1   a degradation curve
  ftlint inject model.pt --data test.csv --fault-model weight-bit-flip --number-format int8 --margin 0.01
  ftlint inject model.pt --data test.csv --trials 1000000 --shard 3/8 --output shard-3.json
  ftlint inject merge shard-*.json`,
		Args: arguments(1),
		PersistentPreRunE: func(cmd *cobra.Command, paths []string) error {
			f.noteGiven(cmd.Flags())
			return a.readSettings(cmd, paths)
		},
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := a.source.Fill(configs.InjectKeys...); err != nil {
				return err
			}
			return a.inject(cmd.Context(), paths[0], f, out)
		},
	}
	f.define(cmd)
	out.define(cmd)
	cmd.AddCommand(a.mergeCommand())
	return cmd
}

func (a *app) mergeCommand() *cobra.Command {
	out := &studyOutput{}
	cmd := &cobra.Command{
		Use:   "merge SHARD.json...",
		Short: "Join the shards of a campaign into the result of one run",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, paths []string) error {
			outputs, err := out.plan(false)
			if err := cmp.Or(err, a.checkOutputs(outputs, configs.Lint{}, paths...)); err != nil {
				return err
			}
			study, err := writeup.Merge(paths)
			if err != nil {
				return err
			}
			return a.writeStudy(outputs, study)
		},
	}
	out.define(cmd)
	return cmd
}

func (a *app) inject(ctx context.Context, path string, f *injectFlags, out *studyOutput) error {
	settings, err := a.source.For(path)
	if err != nil {
		return err
	}
	shard, err := f.parseShard()
	if err != nil {
		return err
	}
	outputs, err := out.plan(shard.Count > 0)
	if err := cmp.Or(f.check(), err, a.checkOutputs(outputs, settings, path)); err != nil {
		return err
	}
	job, err := lint.Open(path, settings)
	if err == nil {
		err = job.ReadData()
	}
	if err != nil {
		return err
	}
	if job.Data == nil {
		return errors.New("a campaign needs rows to run on: add --data FILE")
	}
	plans, err := f.plans(job)
	if err != nil {
		return err
	}
	study := newStudy(job, f)
	if study.Campaigns, err = a.runCampaigns(ctx, newSubject(job), plans, shard); err != nil {
		return err
	}
	return a.writeStudy(outputs, study)
}

func (a *app) runCampaigns(ctx context.Context, subject *inject.Subject, plans []inject.Plan, shard inject.Shard) ([]*inject.Totals, error) {
	line := progress.New(a.stderr, "injecting faults")
	defer line.Clear()
	var campaigns []*inject.Totals
	for i, plan := range plans {
		totals, err := inject.Run(ctx, subject, plan, inject.Options{Shard: shard, Progress: func(done float64) {
			line.Update((float64(i)+done)/float64(len(plans)), "")
		}})
		if ctx.Err() != nil {
			return nil, errors.New("the campaign was interrupted, and nothing was written")
		} else if err != nil {
			return nil, err
		}
		campaigns = append(campaigns, totals)
	}
	return campaigns, nil
}

// newSubject counts changed top classes unless the outputs are known not to be classes.
func newSubject(job *lint.Job) *inject.Subject {
	net, data := job.MeasuredNetwork(), job.Data
	s := &inject.Subject{Network: net, Rows: data.Inputs}
	if job.Classifies() {
		s.Classifier, s.Labels = true, data.Labels
		return s
	}
	s.Classifier = net.Outputs() > 1 && cmp.Or(job.Settings.Task, job.Model.Record.Task, data.Task) == ""
	if data.Targets.Cols > 0 && net.Head.None() == job.Model.Network.Head.None() { // targets are in the units that the model returns
		s.Targets = data.Targets
	}
	return s
}

func newStudy(job *lint.Job, f *injectFlags) *writeup.Study {
	net, data, path := job.Model.Network, job.Data, job.Path
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	source := models.DataSource{Source: job.Settings.Data, Labels: job.Settings.Labels}
	if source.Source == "" {
		source = *job.Model.Record.Data
	}
	study := &writeup.Study{
		Tool: version.Number, Model: writeup.File{Path: job.Path, SHA256: job.Model.SHA256}, Data: writeup.File{Path: source.Source, SHA256: data.SHA256},
		Widths: net.Widths(), Assumptions: job.FileAssumptions(), Confidence: f.confidence, Critical: f.top,
		Eval: append([]string{"ftlint", "eval", path}, job.Settings.Arguments(configs.ModelFlags|configs.DataFlags)...),
	}
	if !job.MeasuredNetwork().Head.None() {
		study.Eval = append(study.Eval, "--head")
	}
	if source.Labels != "" {
		study.Labels = &writeup.File{Path: source.Labels, SHA256: data.LabelsSHA256}
	}
	if job.Model.Record.Hardened {
		study.MarkHardened()
	}
	for _, layer := range net.Hidden() {
		study.Activations = append(study.Activations, layer.Activation.String())
	}
	return study
}

func completeWith[S ~string](cmd *cobra.Command, flag string, words []S) {
	var texts []string
	for _, word := range words {
		texts = append(texts, string(word))
	}
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(texts, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}
