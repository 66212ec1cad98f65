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
	flags.AddFlag(requirement.Lookup("epsilon"))
	flags.Lookup("epsilon").Usage = "for --critical-bits: the output error `E` that you allow, or one for each output"
	flags.AddFlag(requirement.Lookup("nominal-error"))
	flags.Lookup("fault-model").Usage = "the `MODELS`: crash (default), byzantine, stuck-at or bit-flip of neurons; synapse-crash or synapse-byzantine;\n" +
		"weight-bit-flip, weight-stuck-at, weight-noise or weight-drift of stored values; sum-noise or input-noise"
	flags.Lookup("fault-rate").Usage = "the probability `P` that each site fails, where a bit is a site; a list is a sweep"

	flags.StringArrayVar(&s.FaultSources, "fault-source", nil, "one more `MODEL` with settings of its own, such as 'weight-stuck-at rate=1e-3 stuck-at=max layer=2'; may be repeated")
	flags.StringVar(&s.FaultList, "fault-list", "", "a `FILE` with the faults of one trial on each line, or a --trial-log")
	flags.StringVar(&s.CriticalBits, "critical-bits", "", "flip every stored bit once, and list those that break a row in a CSV `FILE`, which --protect takes")
	flags.StringSliceVar(&s.Sites, "sites", nil, "the `KINDS` of site that fail: inputs, neurons or outputs for a neurons' model,\n"+
		"and weights or biases for a weights' model (default: neurons, weights, biases)")
	flags.StringVar(&s.WeightFaults, "weight-faults", "", "as --faults, `N` for the connections' model where it is to differ")
	flags.Float64SliceVar(&s.WeightFaultRates, "weight-fault-rate", nil, "as --fault-rate, `P` for the connections' model where it is to differ")
	flags.IntSliceVar(&s.Layers, "layer", nil, "the `LAYERS` in which faults occur (default: all)")
	flags.BoolVar(&s.EachLayer, "each-layer", false, "run a campaign for each layer, with faults in that layer alone")
	flags.BoolVar(&s.PerRow, "per-row", false, "draw fresh faults for each row (default: they last for all rows)")
	flags.StringVar(&s.Noise, "noise", "", "the noise's standard `DEVIATION`: 0.01, or 5% of each weight, or of the range of a layer's sums or an input")
	flags.Int64Var(&s.Trials, "trials", 1000, "run `N` trials")
	flags.BoolVar(&s.Exhaustive, "exhaustive", false, "try every set of --faults sites once")
	flags.Float64Var(&s.Margin, "margin", 0, "run enough trials to put each overall rate within this `SHARE` of the truth, at --confidence")
	flags.Float64Var(&s.Confidence, "confidence", 0.95, "the `LEVEL` of the intervals and of --margin")
	flags.StringVar(&s.MinAccuracy, "min-accuracy", "", "give the share of chips (trials) whose accuracy is at least this `SHARE`, and the worst chip")
	defineGate(cmd, &s.MaxSDCRate)
	defineShard(flags, "the trials, for ftlint inject merge")
	flags.IntVar(&s.Top, "top", 10, "rank the `N` most critical neurons")
	flags.BoolVar(&s.Float64, "float64", false, "compute in float64 even where float32 is accurate enough")
	flags.Lookup("weight-fault-rate").DefValue = "" // or help says "default []"
	completeWith(cmd, "fault-model", fault.Models())
	completeWith(cmd, "sites", inject.SiteKinds())
}

func defineGate(cmd *cobra.Command, limit *string) {
	cmd.Flags().StringVar(limit, "max-sdc-rate", "", "exit with status 1 unless the interval of rows with a changed class or a NaN ends within this `SHARE`")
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
