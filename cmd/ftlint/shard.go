package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ftnet/configs"
	"ftnet/internal/atomicfile"
	"ftnet/internal/shard"
	"ftnet/lint"
	"ftnet/lint/report"
	"ftnet/lint/sharded"
)

func defineShard(flags *pflag.FlagSet, of string) {
	flags.String("shard", "", "run only part `I/N` of "+of+"\n(auto or auto/N takes I from Slurm, Kubernetes or a CI system)")
}

// readShard gives the whole job where --shard is not set.
func (a *app) readShard(flags *pflag.FlagSet) (shard.Shard, error) {
	if !flags.Changed("shard") {
		return shard.Shard{}, nil
	}
	return shard.Parse(flags.Lookup("shard").Value.String(), a.env)
}

// shardOutput is the one place for a shard's JSON. Outputs from the config or a variable are left to the merge.
func (o *lintOutput) shardOutput() (output, error) {
	const advice = "a shard is written as one JSON file, which ftlint merge reads: ask merge for the reports"
	if len(o.files) > 1 || len(o.formats) > 1 {
		return output{}, errors.New(advice)
	}
	outputs, err := planOutputs(o.formats, o.files, report.ParseFormat, func(file string) (report.Format, error) {
		format, _ := report.FormatOf(file) // any other ending is JSON
		return cmp.Or(format, report.JSON), nil
	})
	if err != nil {
		return output{}, err
	}
	if first := outputs[0]; first.format != report.JSON && (o.formats != nil || !isStandardOutput(first.path)) {
		return output{}, errors.New(advice)
	}
	return output{report.JSON, outputs[0].path}, nil
}

// lintShard writes nothing unless every model's part has run to its end.
func (a *app) lintShard(ctx context.Context, named []string, part shard.Shard, out *lintOutput) error {
	to, err := out.shardOutput()
	if err != nil {
		return err
	}
	questions, unread, err := a.questions(named)
	if err != nil {
		return err
	}
	for i, q := range questions {
		if unread[i] != nil {
			return errors.New(unread[i].Error)
		}
		// A shard is no report, and so cannot renew a baseline.
		if err := a.checkOutputs([]output{{path: to.path}}, q.settings, q.path); err != nil {
			return err
		}
	}
	file, kept := sharded.New(part), a.keepProofs(out.checkpointDir, []output{to}, part, questions)
	for _, q := range questions {
		show, done := a.proofProgress(fmt.Sprintf("%s, shard %s", q.label(), part))
		err := file.Add(ctx, q.path, q.settings, lint.Options{Progress: show, Checkpoint: kept.Checkpoint})
		done()
		if errors.Is(err, sharded.ErrInterrupted) {
			return fmt.Errorf("%w, and not written%s", err, kept.howToResume())
		} else if err != nil {
			return err
		}
	}
	if to.path == standardOutput {
		err = file.Write(a.stdout)
	} else {
		err = atomicfile.Write(to.path, file.Write)
	}
	if err != nil {
		return err
	}
	kept.keeper.Remove()
	a.note(fmt.Sprintf("shard %s is written. One shard has no verdict, so the status is %d: ftlint merge gives one, from all %d", part, statusOfShard, part.Count))
	return errOneShard
}

func (a *app) mergeProofsCommand() *cobra.Command {
	out := &lintOutput{}
	cmd := &cobra.Command{
		Use:   "merge SHARD.json...",
		Short: "Join the shards of a proof into its result",
		Long: `merge joins the files that ftlint MODEL --shard I/N wrote into the ordinary result. It needs every shard,
and reads the model and the data again by the paths that the shards had.

Exit status: 0 fine; 1 a requirement is not certified, or a finding is an error; 2 could not run, as
when a shard is missing, repeated, damaged or from another question.`,
		Example: `  ftlint net.onnx --input-range=-1:1 --faults 2 --epsilon 0.1 --time-limit 1h --shard 3/8 --output shard-3.json
  ftlint merge shard-*.json --output report.json`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			outputs, err := a.planLintOutputs(cmd.Flags(), out)
			if err != nil {
				return err
			}
			return a.mergeProofs(cmd.Context(), paths, outputs)
		},
	}
	configs.AddLintFlags(cmd.Flags(), 0)
	out.define(cmd)
	a.defineHeading(cmd.Flags())
	return cmd
}

func (a *app) mergeProofs(ctx context.Context, shardPaths []string, outputs []output) error {
	if err := a.checkOutputs(outputs, configs.Lint{}, shardPaths...); err != nil {
		return err
	}
	proofs, err := sharded.Read(shardPaths)
	if err != nil { // the reports are still written, so that no earlier pass stays in their place
		results := []*lint.Result{lint.Unread(shardPaths[0], err)}
		return a.finish(results, a.writeOutputs(outputs, results))
	}
	for _, proof := range proofs {
		if err := a.checkOutputs(outputs, proof.Settings, proof.Path); err != nil {
			return err
		}
	}
	kept, results := &keptProofs{}, make([]*lint.Result, len(proofs))
	for i, proof := range proofs {
		if proof.Whole {
			results[i] = a.answer(ctx, question{proof.Path, proof.Settings}, wantCharts(outputs), kept)
		} else {
			results[i], _ = proof.Merge(ctx, lint.Options{Charts: wantCharts(outputs)})
		}
	}
	a.checkPatterns(results)
	err = a.writeOutputs(outputs, results)
	a.leaveProofs(kept, ctx.Err() != nil, err)
	return a.finish(results, err)
}
