package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ftnet/configs"
	"ftnet/lint/inject"
)

type injectFlags struct {
	models             []string
	rates, weightRates []float64
	weightFaults       string
	layers             []int
	eachLayer, perRow  bool

	numberFormat, bits, noise string
	stuckAt                   float64

	trials             int64
	exhaustive         bool
	margin, confidence float64
	shard              string
	top                int
	float64            bool

	given  map[string]bool        // the flags on the command line itself
	shared map[string]pflag.Value // the usual values of the flags that take more here
}

func (f *injectFlags) define(cmd *cobra.Command) {
	flags := cmd.Flags()
	configs.AddLintFlags(flags, configs.ModelFlags|configs.DataFlags|configs.FaultFlags|configs.RateFlags)
	flags.Lookup("faults").Usage = "exactly `N` faults in total, or N1,N2… in each layer (default 1)"
	requirement := pflag.NewFlagSet("", pflag.ContinueOnError)
	configs.AddLintFlags(requirement, configs.RequirementFlags)
	flags.AddFlag(requirement.Lookup("before-head"))
	flags.Lookup("before-head").Usage = "measure the values before a final softmax or activation"
	wider := pflag.NewFlagSet("", pflag.ContinueOnError)
	wider.StringSliceVar(&f.models, "fault-model", nil, "one `MODEL` for neurons (crash, byzantine, stuck-at, bit-flip), one for connections\n"+
		"(synapse-crash, synapse-byzantine, weight-stuck-at, weight-noise, weight-bit-flip), or both")
	wider.Float64SliceVar(&f.rates, "fault-rate", nil, "the probability `P` that each site fails, where a bit is a site; a list is a sweep")
	f.shared = map[string]pflag.Value{}
	wider.VisitAll(func(wide *pflag.Flag) {
		flag := flags.Lookup(wide.Name)
		f.shared[wide.Name], flag.Value, flag.Usage, flag.DefValue = flag.Value, wide.Value, wide.Usage, wide.DefValue
	})

	flags.StringVar(&f.weightFaults, "weight-faults", "", "as --faults, `N` for the connections' model where it is to differ")
	flags.Float64SliceVar(&f.weightRates, "weight-fault-rate", nil, "as --fault-rate, `P` for the connections' model where it is to differ")
	flags.IntSliceVar(&f.layers, "layer", nil, "the `LAYERS` in which faults occur (default: all)")
	flags.BoolVar(&f.eachLayer, "each-layer", false, "run a campaign for each layer, with faults in that layer alone")
	flags.BoolVar(&f.perRow, "per-row", false, "draw fresh faults for each row (default: they last for all rows)")
	flags.StringVar(&f.numberFormat, "number-format", string(inject.Float32), "the `TYPE` whose bits flip: float32, float16, bfloat16 or int8")
	flags.StringVar(&f.bits, "bits", "", "the `BITS` that may flip, from 0: such as 0,23-30, or sign, exponent, mantissa (default: all)")
	flags.Float64Var(&f.stuckAt, "stuck-at", 0, "the `VALUE` of a stuck neuron or weight")
	flags.StringVar(&f.noise, "noise", "", "weight noise's standard `DEVIATION`: 0.01, or 5% of each weight")
	flags.Int64Var(&f.trials, "trials", 1000, "run `N` trials")
	flags.BoolVar(&f.exhaustive, "exhaustive", false, "try every set of --faults sites once")
	flags.Float64Var(&f.margin, "margin", 0, "run enough trials to put each overall rate within this `SHARE` of the truth, at --confidence")
	flags.Float64Var(&f.confidence, "confidence", 0.95, "the `LEVEL` of the intervals and of --margin")
	flags.StringVar(&f.shard, "shard", "", "run only part `I/N` of the trials, for ftlint inject merge")
	flags.IntVar(&f.top, "top", 10, "rank the `N` most critical neurons")
	flags.BoolVar(&f.float64, "float64", false, "compute in float64 even where float32 is accurate enough")
	flags.Lookup("fault-rate").DefValue, flags.Lookup("weight-fault-rate").DefValue = "", "" // or help says "default []"
	completeWith(cmd, "fault-model", inject.Models())
	completeWith(cmd, "number-format", inject.Formats())
}

// noteGiven runs before other sources fill in flags. It also hands the widened flags that were
// not given back to the shared settings.
func (f *injectFlags) noteGiven(flags *pflag.FlagSet) {
	f.given = map[string]bool{}
	flags.Visit(func(flag *pflag.Flag) { f.given[flag.Name] = true })
	for name, value := range f.shared {
		if flag := flags.Lookup(name); flag != nil && !flag.Changed {
			flag.Value = value
		}
	}
}

// check finds what is wrong whatever the model.
func (f *injectFlags) check() error {
	for _, rivals := range [][]string{{"faults", "fault-rate"}, {"weight-faults", "weight-fault-rate"}, {"trials", "exhaustive", "margin"}} {
		if both := slices.DeleteFunc(rivals, func(name string) bool { return !f.given[name] }); len(both) > 1 {
			return fmt.Errorf("give --%s or --%s, but not both", both[0], both[1])
		}
	}
	switch {
	case !(f.confidence > 0 && f.confidence < 1):
		return fmt.Errorf("--confidence is %v, and it must be above 0 and below 1, such as 0.95", f.confidence)
	case (f.given["margin"] || f.margin != 0) && !(f.margin > 0 && f.margin < 1):
		return fmt.Errorf("--margin is %v, and it must be above 0 and below 1, such as 0.01 for one percentage point", f.margin)
	case f.top < 0:
		return fmt.Errorf("--top is %d, and it must be 0 or more", f.top)
	}
	return nil
}

// parseShard takes part 0 as part N, so that job arrays may count from 0 or from 1.
func (f *injectFlags) parseShard() (inject.Shard, error) {
	if f.shard == "" && !f.given["shard"] {
		return inject.Shard{}, nil
	}
	indexText, countText, _ := strings.Cut(f.shard, "/")
	index, indexErr := strconv.Atoi(indexText)
	count, countErr := strconv.Atoi(countText)
	if indexErr != nil || countErr != nil || index < 0 || index > count || count < 1 || count > 1e9 {
		return inject.Shard{}, fmt.Errorf("--shard %s: write I/N, such as 3/8, with I from 1 to N", f.shard)
	}
	if index == 0 {
		index = count
	}
	return inject.Shard{Index: index, Count: count}, nil
}
