package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ftnet/configs"
	"ftnet/internal/atomicfile"
	"ftnet/internal/plain"
	"ftnet/lint"
	"ftnet/lint/campaign"
	"ftnet/lint/report"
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
  ftlint inject model.tflite --data test.npz --fault-model weight-bit-flip --fault-rate 4e-8 --max-sdc-rate 1e-5
  ftlint inject model.pt --data test.csv --fault-source 'weight-noise noise=5%' --fault-source 'sum-noise noise=1%' --min-accuracy 95%
  ftlint inject model.tflite --data test.npz --critical-bits critical.csv
  ftlint inject model.pt --data test.csv --trials 1000000 --shard 3/8 --output shard-3.json
  ftlint inject merge shard-*.json`,
		Args: arguments(1),
		PersistentPreRunE: func(cmd *cobra.Command, paths []string) error {
			cmd.Flags().Visit(func(flag *pflag.Flag) { f.Given[flag.Name] = true }) // before other sources fill flags in
			return cmp.Or(refuseEmpty(cmd.Flags()), a.readSettings(cmd, paths))
		},
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			if err := cmp.Or(a.source.Fill(configs.InjectKeys...), a.settleHeading()); err != nil {
				return err
			}
			f.Shard, err = a.readShard(cmd.Flags())
			if err != nil {
				return err
			}
			return a.inject(cmd.Context(), paths[0], f, out)
		},
	}
	defineCampaignFlags(cmd, f)
	out.define(cmd)
	a.defineHeading(cmd.Flags())
	defineCheckpointDir(cmd.Flags(), &out.checkpointDir, "campaign")
	cmd.Flags().StringVar(&out.trialLog, "trial-log", "", "write each trial's faults and figures to a CSV `FILE`")
	cmd.AddCommand(a.mergeCommand())
	return cmd
}

func (a *app) mergeCommand() *cobra.Command {
	out, maxSDCRate := &studyOutput{}, ""
	cmd := &cobra.Command{
		Use:   "merge SHARD.json...",
		Short: "Join the shards of a campaign into the result of one run",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			shared := !cmd.Flags().Changed("max-sdc-rate")
			outputs, err := out.plan(false)
			if err := cmp.Or(err, a.checkOutputs(outputs, configs.Lint{}, paths...)); err != nil {
				return err
			}
			if err := cmp.Or(a.source.Fill("max-sdc-rate"), a.settleHeading()); err != nil {
				return err
			}
			limit, err := campaign.ParseShare("max-sdc-rate", maxSDCRate)
			if err != nil {
				return err
			}
			study, err := campaign.Merge(paths, limit, shared)
			if err != nil {
				return err
			}
			return cmp.Or(a.writeStudy(outputs, study), a.judge(study, outputs))
		},
	}
	configs.AddLintFlags(cmd.Flags(), 0)
	campaign.DefineGate(cmd.Flags(), &maxSDCRate)
	out.define(cmd)
	a.defineHeading(cmd.Flags())
	return cmd
}

// campaignSettings takes those of a listed campaign, if --requirement names one. Only the shard is then the command line's.
func (a *app) campaignSettings(path string, given *campaign.Settings) (configs.Lint, *campaign.Settings, error) {
	settings, err := a.oneRequirement(path)
	switch id := settings.Listing.ID; {
	case err != nil || id == "":
		a.noteList(path)
		return settings, given, err
	case settings.Campaign == nil:
		return settings, nil, fmt.Errorf("%s is a proof, and not a campaign: run ftlint %s", id, plain.Command(path, "--requirement", id))
	case given.Given["critical-bits"]:
		return settings, nil, errors.New("--critical-bits runs a campaign of its own: leave out --requirement")
	}
	listed, err := campaign.SettingsOf(settings)
	if err == nil {
		listed.Shard = given.Shard
	}
	return settings, listed, err
}

func (a *app) inject(ctx context.Context, path string, f *campaign.Settings, out *studyOutput) error {
	settings, f, err := a.campaignSettings(path, f)
	if err != nil {
		return err
	}
	for _, name := range []string{"spec", "radius"} {
		if settings.Drop(name) {
			a.complain(fmt.Errorf("warning: a campaign runs on the rows as they are, and does not judge the %s that is set: ftlint %s does", name, path))
		}
	}
	if err := f.SettleCriticalBits(&settings); err != nil {
		return err
	}
	outputs, err := out.plan(f.Shard.Count > 0)
	if err := cmp.Or(f.Check(), err, a.checkStudyFiles(outputs, out.trialLog, f.CriticalBits, settings, path, f.FaultList)); err != nil {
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
	options, written := watcher.options(), false
	options.Charts = wantCharts(outputs)
	options.Log, err = campaign.OpenLog(out.trialLog)
	if err != nil {
		return err
	}
	defer func() { options.Log.Close(watcher.checkpoint.Path() != "" && !written) }()
	study, err := campaign.Run(ctx, job, f, options)
	watcher.line.Clear()
	if err == nil && study.CriticalBits != nil {
		err = atomicfile.Write(f.CriticalBits, study.CriticalBits.Write)
	}
	if err == nil {
		err = a.writeStudy(outputs, study)
	}
	if err == nil && options.Log != nil {
		err = atomicfile.Write(out.trialLog, func(w io.Writer) error { return report.WriteTrialLog(ctx, w, study, options.Log) })
	}
	if err != nil {
		return err
	}
	written = true
	watcher.checkpoint.Remove()
	return a.judge(study, outputs)
}
