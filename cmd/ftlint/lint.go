package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ftnet/configs"
	"ftnet/internal/checkpoint"
	"ftnet/internal/lists"
	"ftnet/internal/shard"
	"ftnet/lint"
	"ftnet/lint/campaign"
	"ftnet/lint/prove"
	"ftnet/lint/report"
)

func (a *app) lintCommand() *cobra.Command {
	out := &lintOutput{}
	cmd := &cobra.Command{
		Use:   "ftlint MODEL...",
		Short: "Prove which faults a network tolerates",
		Long: `ftlint proves which faults a network tolerates: of neurons and connections, and bit flips, stuck values
and drift in its weights. It brackets the worst error between a proof and a witness that you can
replay, and gives a verdict: certified, violated or unknown.

A setting comes from its flag, else from FTLINT_<FLAG>, else from .ftlint.yaml, else from the record
that fttrain left in the model. With no MODEL, it checks those that .ftlint.yaml has patterns for.
Where .ftlint.yaml lists a model's requirements, one run judges them all, proofs and campaigns alike.

Exit status: 0 fine; 1 a requirement is not certified, or a finding is an error; 2 could not run;
3 a shard was written, which has no verdict until ftlint merge joins it with the others.`,
		Example: `  ftlint model.pt                                  a model from fttrain holds its own requirement
  ftlint net.onnx --input-range=-1:1 --faults 2 --epsilon 0.1
  ftlint controller.onnx --spec never-climb.vnnlib --faults 1
  ftlint weights.pth --activation relu --data test.csv --faults 1 --min-certified-accuracy 0.9
  ftlint net.tflite --data test.npz --fault-model weight-bit-flip --protect biases --min-certified-accuracy 0.9
  ftlint net.onnx --data test.csv --drift 3% --min-certified-accuracy 0.9
  ftlint net.tflite --data test.npz --upset-rate 1e-10 --scrub-interval 1h --max-fit 100
  ftlint models/*.onnx --work-limit 50000 --output report.html --output report.sarif`,
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := errors.Join(mistypedCommand(cmd, paths), a.source.Fill("shard", "checkpoint-dir")); err != nil {
				return err
			}
			part, err := a.readShard(cmd.Flags())
			if err != nil {
				return err
			}
			if part.Count > 0 {
				return a.lintShard(cmd.Context(), paths, part, out)
			}
			outputs, err := a.planLintOutputs(cmd.Flags(), out)
			if err != nil {
				return err
			}
			return a.lintModels(cmd.Context(), paths, outputs, out.checkpointDir)
		},
	}
	flags := cmd.Flags()
	configs.AddLintFlags(flags, configs.AllFlags)
	configs.AddRequirementFlag(flags, "judge only the config's requirements with these `IDS`, or with none set its list aside")
	out.define(cmd)
	a.defineHeading(flags)
	defineShard(flags, "the proofs, for ftlint merge")
	defineCheckpointDir(flags, &out.checkpointDir, "run")
	return cmd
}

// lintOutput is the flags that say where the results go, and the proofs' state until then.
type lintOutput struct {
	formats, files []string
	checkpointDir  string
}

func (o *lintOutput) define(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&o.formats, "format", nil, "the `FORMAT` of each --output in turn, then of standard output: "+strings.Join(report.Formats(), ", "))
	cmd.Flags().StringArrayVarP(&o.files, "output", "o", nil, "write a report to `FILE`, in the format of its ending; may be repeated")
	completeWith(cmd, "format", report.Formats())
}

func (a *app) planLintOutputs(flags *pflag.FlagSet, o *lintOutput) ([]output, error) {
	if err := cmp.Or(a.source.Fill("format", "output"), a.settleHeading()); err != nil {
		return nil, err
	}
	if flags.Changed("format") != flags.Changed("output") {
		// One of them is from the config or a variable, so they were not written as pairs.
		o.formats = append(formatsByEnding(o.files), o.formats...)
	}
	return planOutputs(o.formats, o.files, report.ParseFormat, report.FormatOf)
}

// modelPaths gives each model that was named once, or else those that the config has patterns for.
func (a *app) modelPaths(paths []string) (_ []string, err error) {
	if len(paths) == 0 {
		paths, err = a.source.Models()
		if err == nil && len(paths) == 0 {
			err = errors.New("name a model, as in: ftlint model.pt (see ftlint --help)")
		}
	}
	named := map[string]bool{}
	return slices.DeleteFunc(paths, func(path string) bool {
		repeated := named[filepath.Clean(path)]
		named[filepath.Clean(path)] = true
		return repeated
	}), err
}

func (a *app) lintModels(ctx context.Context, named []string, outputs []output, checkpointDir string) error {
	questions, results, err := a.questions(named)
	if err != nil {
		return err
	}
	for _, q := range questions {
		if err := a.checkOutputs(outputs, q.settings, q.path); err != nil {
			return err
		}
	}
	kept := a.keepProofs(checkpointDir, outputs, shard.Shard{}, questions)
	for i, q := range questions {
		if results[i] == nil {
			results[i] = a.answer(ctx, q, wantCharts(outputs), kept)
		}
	}
	if len(named) > 0 {
		a.checkPatterns(results)
	}
	err = a.writeOutputs(outputs, results)
	a.leaveProofs(kept, ctx.Err() != nil, err)
	return a.finish(results, err)
}

// answer gives a result that holds its own error, so that a bad model does not hide the others.
func (a *app) answer(ctx context.Context, q question, charts bool, kept *keptProofs) *lint.Result {
	show, done := a.proofProgress(q.label())
	defer done()
	if q.settings.Campaign == nil {
		result, _ := lint.Run(ctx, q.path, q.settings, lint.Options{Charts: charts, Progress: show, Checkpoint: kept.Checkpoint})
		return result
	}
	keeper := checkpoint.New(checkpoint.Place{Folder: kept.folder}, a.note)
	kept.campaigns = append(kept.campaigns, keeper)
	return campaign.Judge(ctx, q.path, q.settings, campaign.Options{
		Charts: charts, Checkpoint: keeper,
		Resumed: func(trials int64) {
			a.note(fmt.Sprintf("resuming %s from %s, with %d trials done", q.label(), keeper.Path(), trials))
		},
		Progress: func(p campaign.Progress) {
			show(prove.Progress{Done: (float64(p.Campaign-1) + p.Done) / float64(p.Campaigns), Status: "injecting faults"})
		},
	})
}

// checkPatterns looks for a pattern that matches no file. It may be for a model that is not built
// yet, or be a slip. So it stops only a model that it may have left with no requirement.
func (a *app) checkPatterns(results []*lint.Result) {
	unmatched := a.source.CheckPatterns(lists.Map(results, func(r *lint.Result) string { return r.Path }))
	if unmatched == nil {
		return
	}
	a.complain(fmt.Errorf("warning: %w", unmatched))
	for i, r := range results {
		if !r.Failed() && r.Verdict() == "" && r.ID == "" && !a.source.HasEntry(r.Path) {
			results[i] = lint.Unread(r.Path, fmt.Errorf("%s has no requirement, and one may be meant for it: %w", r.Path, unmatched))
		}
	}
}

// finish prints the models' errors last, where they are seen, and picks the exit status.
func (a *app) finish(results []*lint.Result, writeErr error) error {
	var status error
	for _, r := range results {
		if r.Error != "" {
			a.complain(errors.New(strings.TrimPrefix(r.ID+": "+r.Error, ": ")))
			status = errCannotRun
		} else if r.Failed() && status == nil {
			status = errFailed
		}
	}
	return cmp.Or(writeErr, status)
}
