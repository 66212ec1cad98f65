package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"ftnet/configs"
	"ftnet/internal/plain"
	"ftnet/models"
	"ftnet/trainer/job"
)

func initCommand() *cobra.Command {
	var (
		data         configs.TrainData
		task, output string
	)
	command := &cobra.Command{
		Use:   "init DATA",
		Short: "Write a commented starter config for a data file",
		Example: `  fttrain init my.csv
  fttrain init my.csv --target price --output price.yaml
  fttrain init images.idx.gz --labels labels.idx.gz`,
		Args: func(_ *cobra.Command, arguments []string) error {
			if len(arguments) != 1 {
				return errors.New("init takes one data file, such as: fttrain init my.csv")
			}
			return nil
		},
		RunE: func(command *cobra.Command, arguments []string) error {
			data.Source, data.Task = arguments[0], models.Task(strings.ToLower(task))
			if data.Task != "" && data.Task != models.Regression && data.Task != models.Classification {
				return fmt.Errorf("--task: %q is neither regression nor classification", task)
			}
			text, err := job.Starter(data, output)
			if err != nil {
				return err
			}
			if err := create(output, text); err != nil {
				return err
			}
			fmt.Fprintf(command.OutOrStdout(), "Wrote %s. Check its target and task, then run:\n  %s\n",
				plain.Line(output), plain.Command("fttrain", "--config", output))
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVarP(&output, "output", "o", defaultConfig, "the config `FILE` to write, which must not exist")
	flags.StringVar(&data.Labels, "labels", "", "a `FILE` of labels or targets, where they are not in the data")
	flags.StringSliceVar(&data.Target, "target", nil, "the `COLUMNS` to predict, by name or number (default: the last)")
	flags.StringVar(&task, "task", "", "the `TASK`: regression or classification (default: from the targets)")
	return command
}

// create leaves it to the system to refuse a file that exists, so that none can slip in between.
func create(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and init never overwrites: name another file with --output", path)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	err = errors.Join(err, file.Close())
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
