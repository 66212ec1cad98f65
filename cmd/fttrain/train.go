package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"ftnet/configs"
	"ftnet/internal/version"
	"ftnet/lint"
	"ftnet/lint/report"
	"ftnet/trainer/job"
)

// defaultConfig is where init writes, and where the other commands look without --config.
const defaultConfig = "fttrain.yaml"

// configFlags say which settings to use.
type configFlags struct {
	path string
	set  []string
}

func (c *configFlags) addTo(command *cobra.Command) {
	command.Flags().StringVarP(&c.path, "config", "c", "", "the YAML `FILE` of settings (default "+defaultConfig+")")
	command.Flags().StringArrayVar(&c.set, "set", nil, "override one setting with `KEY=VALUE`; may be repeated")
	_ = command.MarkFlagFilename("config", "yaml", "yml") // the flag was just added
}

func (c *configFlags) file() (string, error) {
	if _, err := os.Stat(defaultConfig); c.path == "" && err != nil {
		return "", errors.New("name a config with --config FILE, or write one with: fttrain init DATA (see fttrain --help)")
	}
	return cmp.Or(c.path, defaultConfig), nil
}

func trainCommand() *cobra.Command {
	var (
		config configFlags
		output string
		resume bool
	)
	command := &cobra.Command{
		Use:   "fttrain",
		Short: "Train a network that tolerates neuron faults, and certify it",
		Long: `fttrain trains a network that tolerates neuron faults, saves it, and lints the saved file as
ftlint does. Ctrl-C saves a checkpoint, which --resume goes on from.

Exit status: 0 fine; 1 saved, but the requirement is not certified; 2 could not run.`,
		Example: `  fttrain init my.csv && fttrain
  fttrain --config configs/robust.yaml
  fttrain --config configs/robust.yaml --set faults.count=12 --output twelve.onnx`,
		Version:       version.Number,
		SilenceUsage:  true,
		SilenceErrors: true,
		Args: func(_ *cobra.Command, arguments []string) error {
			if len(arguments) > 0 {
				return fmt.Errorf("%q is not a command (init, tune, sweep, rbf-study): name a config with --config FILE", arguments[0])
			}
			return nil
		},
		RunE: func(command *cobra.Command, _ []string) error {
			path, err := config.file()
			if err != nil {
				return err
			}
			cfg, err := configs.LoadTrain(path, config.set)
			if err != nil {
				return err
			}
			cfg.Output = cmp.Or(output, cfg.Output)
			cfg.Train.Checkpoint = cmp.Or(cfg.Train.Checkpoint, cfg.Output+".checkpoint")
			return train(command, *cfg, job.Options{Resume: resume, Log: command.ErrOrStderr(), ConfigPath: path})
		},
	}
	config.addTo(command)
	command.Flags().StringVarP(&output, "output", "o", "", "the model `FILE`: .pt, .safetensors or .onnx (default: the config's)")
	command.Flags().BoolVar(&resume, "resume", false, "go on from the checkpoint of an unfinished run, if there is one")
	command.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %s --help)", err, command.CommandPath())
	})
	return command
}

// flagsAsKeys rewords ftlint's advice, whose flags fttrain does not take.
var flagsAsKeys = strings.NewReplacer(
	"--faults N", "faults.count", "--epsilon E", "faults.epsilon", "--epsilon", "faults.epsilon",
	"--min-certified-accuracy A", "faults.min_certified_accuracy", "--capacity LIMIT", "faults.capacity",
	"--nominal-error 0", "faults.nominal_error: 0", "--nominal-error", "faults.nominal_error",
	"--time-limit", "proof.time_limit", "--work-limit", "proof.work_limit",
)

func train(command *cobra.Command, cfg configs.Train, options job.Options) error {
	result, err := job.Run(command.Context(), cfg, options)
	if err != nil {
		return err
	}
	stdout := command.OutOrStdout()
	result.WriteSummary(stdout)
	fmt.Fprintln(stdout)
	result.Lint.Advice.Next = flagsAsKeys.Replace(result.Lint.Advice.Next)
	if err := report.Write(stdout, report.Table, []*lint.Result{result.Lint}, report.Options{}); err != nil {
		return err
	}
	if result.Lint.Failed() {
		return errMissed
	}
	return nil
}
