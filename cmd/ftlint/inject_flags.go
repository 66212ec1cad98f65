package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ftnet/configs"
	"ftnet/lint/campaign"
	"ftnet/lint/inject"
	"ftnet/models/fault"
)

func defineCampaignFlags(cmd *cobra.Command, s *campaign.Settings) {
	flags := cmd.Flags()
	configs.AddLintFlags(flags, configs.CampaignFlags)
	configs.AddRequirementFlag(flags, "run the campaign that the config lists under this `ID`")
	flags.Lookup("confidence").Usage = "the `LEVEL` of the intervals and of --margin (default 0.95)"
	flags.Lookup("faults").Usage = "exactly `N` faults in total, or N1,N2… in each layer (default 1)"
	requirement := pflag.NewFlagSet("", pflag.ContinueOnError)
	configs.AddLintFlags(requirement, configs.RequirementFlags)
	flags.AddFlag(requirement.Lookup("before-head"))
	flags.Lookup("before-head").Usage = "measure the values before a final softmax or activation"
	flags.AddFlag(requirement.Lookup("epsilon"))
	flags.Lookup("epsilon").Usage = "for --critical-bits: the output error `E` that you allow, or one for each output"
	flags.AddFlag(requirement.Lookup("nominal-error"))
	flags.Lookup("fault-model").Usage = "the `MODELS`: crash (default), byzantine, stuck-at or bit-flip of neurons; synapse-crash or synapse-byzantine;\n" +
		"weight-bit-flip, weight-stuck-at, weight-noise or weight-drift of stored values; sum-noise or input-noise"
	flags.Lookup("fault-rate").Usage = "the probability `P` that each site fails, where a bit is a site; a list is a sweep"

	s.Define(flags)
	defineShard(flags, "the trials, for ftlint inject merge")
	completeWith(cmd, "fault-model", fault.Models())
	completeWith(cmd, "sites", inject.SiteKinds())
}

// refuseEmpty keeps a script's unset variable from dropping a requirement or a file.
func refuseEmpty(flags *pflag.FlagSet) error {
	for _, name := range []string{"max-sdc-rate", "min-accuracy", "fault-list", "trial-log", "critical-bits"} {
		if flags.Changed(name) && flags.Lookup(name).Value.String() == "" {
			return fmt.Errorf("--%s: it needs a value", name)
		}
	}
	return nil
}

func completeWith[W any](cmd *cobra.Command, flag string, words []W) {
	var texts []string
	for _, word := range words {
		texts = append(texts, fmt.Sprint(word))
	}
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(texts, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}
