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
	configs.AddLintFlags(flags, configs.ModelFlags|configs.FormatFlags|configs.DataFlags|configs.FaultFlags|configs.HardwareFlags|configs.RateFlags)
	flags.Lookup("faults").Usage = "exactly `N` faults in total, or N1,N2… in each layer (default 1)"
	requirement := pflag.NewFlagSet("", pflag.ContinueOnError)
	configs.AddLintFlags(requirement, configs.RequirementFlags)
	flags.AddFlag(requirement.Lookup("before-head"))
	flags.Lookup("before-head").Usage = "measure the values before a final softmax or activation"
	flags.Lookup("fault-model").Usage = "one `MODEL` for neurons (crash, byzantine, stuck-at, bit-flip), one for connections\n" +
		"(synapse-crash, synapse-byzantine, weight-stuck-at, weight-noise, weight-bit-flip), or both"
	flags.Lookup("fault-rate").Usage = "the probability `P` that each site fails, where a bit is a site; a list is a sweep"

	flags.StringSliceVar(&s.Sites, "sites", nil, "the `KINDS` of site that fail: inputs, neurons or outputs for a neurons' model,\n"+
		"and weights or biases for a weights' model (default: neurons, weights)")
	flags.StringVar(&s.WeightFaults, "weight-faults", "", "as --faults, `N` for the connections' model where it is to differ")
	flags.Float64SliceVar(&s.WeightFaultRates, "weight-fault-rate", nil, "as --fault-rate, `P` for the connections' model where it is to differ")
	flags.IntSliceVar(&s.Layers, "layer", nil, "the `LAYERS` in which faults occur (default: all)")
	flags.BoolVar(&s.EachLayer, "each-layer", false, "run a campaign for each layer, with faults in that layer alone")
	flags.BoolVar(&s.PerRow, "per-row", false, "draw fresh faults for each row (default: they last for all rows)")
	flags.StringVar(&s.Noise, "noise", "", "weight noise's standard `DEVIATION`: 0.01, or 5% of each weight")
	flags.Int64Var(&s.Trials, "trials", 1000, "run `N` trials")
	flags.BoolVar(&s.Exhaustive, "exhaustive", false, "try every set of --faults sites once")
	flags.Float64Var(&s.Margin, "margin", 0, "run enough trials to put each overall rate within this `SHARE` of the truth, at --confidence")
	flags.Float64Var(&s.Confidence, "confidence", 0.95, "the `LEVEL` of the intervals and of --margin")
	flags.StringVar(&s.Shard, "shard", "", "run only part `I/N` of the trials, for ftlint inject merge")
	flags.IntVar(&s.Top, "top", 10, "rank the `N` most critical neurons")
	flags.BoolVar(&s.Float64, "float64", false, "compute in float64 even where float32 is accurate enough")
	flags.Lookup("weight-fault-rate").DefValue = "" // or help says "default []"
	completeWith(cmd, "fault-model", fault.Models())
	completeWith(cmd, "sites", inject.SiteKinds())
}

func completeWith[W any](cmd *cobra.Command, flag string, words []W) {
	var texts []string
	for _, word := range words {
		texts = append(texts, fmt.Sprint(word))
	}
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(texts, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}
