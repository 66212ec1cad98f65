package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ftnet/configs"
	"ftnet/models"
	"ftnet/models/fault"
)

// flagError names the nearest flag to an unknown one.
func flagError(cmd *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return fmt.Errorf("--%s: %w", invalid.GetFlag().Name, invalid.Unwrap())
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		nearest, distance := "", 4
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if d := levenshtein.ComputeDistance(unknown.GetSpecifiedName(), flag.Name); d < distance {
				nearest, distance = flag.Name, d
			}
		})
		if nearest != "" {
			return fmt.Errorf("%w: did you mean --%s?", err, nearest)
		}
	}
	return fmt.Errorf("%w: see %s --help", err, cmd.CommandPath())
}

// mistypedCommand catches a first argument that is no file and nearly a command's name.
func mistypedCommand(root *cobra.Command, given []string) error {
	if len(given) == 0 {
		return nil
	}
	if _, err := os.Stat(given[0]); err == nil {
		return nil
	}
	for _, cmd := range root.Commands() {
		if levenshtein.ComputeDistance(given[0], cmd.Name()) <= 2 {
			return fmt.Errorf("%q is neither a file nor a command: did you mean ftlint %s?", given[0], cmd.Name())
		}
	}
	return nil
}

// arguments requires exactly the arguments that a command's usage line names.
func arguments(count int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, given []string) error {
		if len(given) != count {
			return fmt.Errorf("usage: %s (see %s --help)", cmd.UseLine(), cmd.CommandPath())
		}
		return nil
	}
}

// addCompletions lets a shell complete the flags that take one of a few words.
func addCompletions(root *cobra.Command) {
	// Registering fails only where a command lacks the flag or completes it already.
	completeWith(root, "fault-model", slices.DeleteFunc(fault.Models(), func(m fault.Model) bool { return m.CheckProvable() != nil }))
	for flag, words := range map[string][]string{
		"activation": models.ActivationNames(), "precision": {"file", "exact", "float32"},
		"rounding": {"double", "single", "float"}, "number-format": {"file", "float32", "float16", "bfloat16", "int8"},
		"fault-unit": {string(fault.NeuronUnit), string(fault.ChannelUnit)},
		"scope":      {configs.DomainScope, configs.DataScope}, "task": {string(models.Regression), string(models.Classification)},
	} {
		for _, cmd := range append(root.Commands(), root) {
			_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
		}
	}
}
