package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"ftnet/configs"
	"ftnet/lint"
	"ftnet/lint/advice"
	"ftnet/trainer/job"
)

func tuneCommand() *cobra.Command {
	var (
		output string
		set    []string
		resume bool
	)
	command := &cobra.Command{
		Use:   "tune MODEL --output FILE",
		Short: "Fine-tune a model for what ftlint asks of it, and harden what that leaves",
		Long: `tune takes ftlint's flags, variables and config, and no config of fttrain's. It fine-tunes the model with the certified loss, as far as
that keeps its own error, and then splits neurons as ftlint harden does until the requirement is certified.
It trains on --data if that has targets, and else on the model's own outputs over --input-range.`,
		Example: `  fttrain tune policy.onnx --input-range=-1:1 --faults 2 --epsilon 0.1 --output tolerant.onnx
  fttrain tune policy.pt2 --input-range=-1:1 --epsilon 0.1 --set harden=false --output weights.pt`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			if output == "" {
				return errors.New("name the file to write, as in: --output tuned.onnx")
			}
			settings, err := tuneSettings(command, paths[0])
			if err != nil {
				return err
			}
			cfg, err := configs.LoadTrain("", append(settings, set...))
			if err != nil {
				return err
			}
			cfg.Output, cfg.Train.Checkpoint = output, cmp.Or(cfg.Train.Checkpoint, output+".checkpoint")
			return train(command, *cfg, job.Options{Resume: resume, Log: command.ErrOrStderr()})
		},
	}
	flags := command.Flags()
	flags.StringVarP(&output, "output", "o", "", "the model `FILE`: .onnx, .pt or .safetensors")
	flags.StringArrayVar(&set, "set", nil, "override one of fttrain's settings with `KEY=VALUE`; may be repeated")
	flags.BoolVar(&resume, "resume", false, "go on from the checkpoint of an unfinished run, if there is one")
	configs.AddLintFlags(flags, advice.TuneFlags|configs.LimitFlags)
	return command
}

// tuneSettings asks the question that ftlint would.
func tuneSettings(command *cobra.Command, path string) ([]string, error) {
	source, err := configs.NewLintSource(command.Flags(), os.Environ())
	if err != nil {
		return nil, err
	}
	given, err := source.For(path)
	if err != nil {
		return nil, err
	}
	asked, err := lint.Load(path, given)
	if err != nil {
		return nil, err
	}
	settings, err := job.TuneSettings(asked)
	if err != nil {
		return nil, fmt.Errorf("cannot tune %s: %w", path, err)
	}
	return settings, nil
}
