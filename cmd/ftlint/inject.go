package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ftnet/configs"
	"ftnet/lint"
	"ftnet/lint/campaign"
)

func (a *app) injectCommand() *cobra.Command {
	f, out := &campaign.Settings{Given: map[string]bool{}}, &studyOutput{}
	cmd := &cobra.Command{
		Use:   "inject MODEL",
		Short: "Measure how often random faults do harm",
		Long: `inject runs a fault campaign on the rows of --data. It gives the deviation of the outputs, accuracy, and
the rates of silent misclassification (SDC) and of NaN or Inf, each with a confidence interval.
These are measurements, not proofs. The same seed gives the same result on any number of cores.`,
		Example: `  ftlint inject model.pt --data test.csv --faults 1 --exhaustive      every single crash
  ftlint inject model.pt --data test.csv --fault-rate 0.001,0.01,0.1   a degradation curve
  ftlint inject model.pt --data test.csv --fault-model weight-bit-flip --number-format int8 --margin 0.01
  ftlint inject cnn.onnx --data test.npz --fault-model weight-bit-flip --sites weights,biases
  ftlint inject model.pt --data test.csv --trials 1000000 --shard 3/8 --output shard-3.json
  ftlint inject merge shard-*.json`,
		Args: arguments(1),
		PersistentPreRunE: func(cmd *cobra.Command, paths []string) error {
			cmd.Flags().Visit(func(flag *pflag.Flag) { f.Given[flag.Name] = true }) // before other sources fill flags in
			return a.readSettings(cmd, paths)
		},
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := a.source.Fill(configs.InjectKeys...); err != nil {
				return err
			}
			return a.inject(cmd.Context(), paths[0], f, out)
		},
	}
	defineCampaignFlags(cmd, f)
	out.define(cmd)
	cmd.Flags().StringVar(&out.checkpointDir, "checkpoint-dir", "", "the `FOLDER` in which a long campaign saves its state, to resume after a kill\n"+
		"(default: beside the first --output, else in the user's cache)")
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
			study, err := campaign.Merge(paths)
			if err != nil {
				return err
			}
			return a.writeStudy(outputs, study)
		},
	}
	out.define(cmd)
	return cmd
}

func (a *app) inject(ctx context.Context, path string, f *campaign.Settings, out *studyOutput) error {
	settings, err := a.source.For(path)
	if err != nil {
		return err
	}
	shard, err := f.ParseShard()
	if err != nil {
		return err
	}
	outputs, err := out.plan(shard.Count > 0)
	if err := cmp.Or(f.Check(), err, a.checkOutputs(outputs, settings, path)); err != nil {
		return err
	}
	job, err := lint.Open(path, settings)
	if err == nil {
		err = job.ReadData()
	}
	if err != nil {
		return err
	}
	watcher := a.watchCampaigns(out.checkpointDir, outputs)
	study, err := campaign.Run(ctx, job, f, watcher.options())
	watcher.line.Clear()
	if err == nil {
		err = a.writeStudy(outputs, study)
	}
	if err != nil {
		return err
	}
	watcher.checkpoint.Remove()
	return nil
}
