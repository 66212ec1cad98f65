package campaign

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"ftnet/configs"
)

// Define adds the settings' flags, and gives the settings their defaults.
func (s *Settings) Define(flags *pflag.FlagSet) {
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
	flags.Int64Var(&s.Trials, "trials", defaultTrials, "run `N` trials")
	flags.BoolVar(&s.Exhaustive, "exhaustive", false, "try every set of --faults sites once")
	flags.Float64Var(&s.Margin, "margin", 0, "run enough trials to put each overall rate within this `SHARE` of the truth, at --confidence")
	flags.StringVar(&s.MinAccuracy, "min-accuracy", "", "give the share of chips (trials) whose accuracy is at least this `SHARE`, and the worst chip")
	DefineGate(flags, &s.MaxSDCRate)
	flags.IntVar(&s.Top, "top", defaultTop, "rank the `N` most critical neurons")
	flags.BoolVar(&s.Float64, "float64", false, "compute in float64 even where float32 is accurate enough")
	flags.Lookup("weight-fault-rate").DefValue = "" // or help says "default []"
}

const defaultTrials, defaultTop = 1000, 10

// DefineGate adds --max-sdc-rate.
func DefineGate(flags *pflag.FlagSet, limit *string) {
	flags.StringVar(limit, "max-sdc-rate", "", "exit with status 1 unless the interval of rows with a changed class or a NaN ends within this `SHARE`")
}

// SettingsOf reads the campaign of a listed or stored requirement. What is not shared counts as given.
func SettingsOf(l configs.Lint) (*Settings, error) {
	s, flags := &Settings{Given: map[string]bool{}}, pflag.NewFlagSet("", pflag.ContinueOnError)
	s.Define(flags)
	for _, name := range slices.Sorted(maps.Keys(l.Campaign)) {
		text := l.Campaign[name]
		// A config may spell a switch as yes, and a count as 1e5.
		switch number, err := strconv.ParseFloat(text, 64); flags.Lookup(name).Value.Type() {
		case "bool":
			text = cmp.Or(map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}[strings.ToLower(text)], strings.ToLower(text))
		case "int", "int64":
			if err == nil {
				text = strconv.FormatFloat(number, 'f', -1, 64)
			}
		}
		if err := flags.Set(name, text); err != nil {
			return nil, fmt.Errorf("%s: %q is not a value of the type %s", name, text, flags.Lookup(name).Value.Type())
		}
	}
	for name := range l.AllValues() {
		s.Given[name] = !l.IsShared(name)
	}
	return s, s.Check()
}

// Values gives those of [configs.CampaignKeys] that are given or differ from their defaults, as [SettingsOf] reads them.
func (s *Settings) Values() map[string]string {
	all := func(s *Settings) map[string]string {
		return map[string]string{
			"trials": fmt.Sprint(s.Trials), "exhaustive": fmt.Sprint(s.Exhaustive), "margin": fmt.Sprint(s.Margin), "top": fmt.Sprint(s.Top),
			"weight-faults": s.WeightFaults, "weight-fault-rate": CommaList(s.WeightFaultRates), "sites": CommaList(s.Sites), "layer": CommaList(s.Layers),
			"each-layer": fmt.Sprint(s.EachLayer), "per-row": fmt.Sprint(s.PerRow), "noise": s.Noise, "float64": fmt.Sprint(s.Float64),
			"fault-source": CommaList(s.FaultSources), "fault-list": s.FaultList, "min-accuracy": s.MinAccuracy, "max-sdc-rate": s.MaxSDCRate,
		}
	}
	values, defaults := all(s), all(&Settings{Trials: defaultTrials, Top: defaultTop})
	maps.DeleteFunc(values, func(name, text string) bool { return text == "" || text == defaults[name] && !s.Given[name] })
	return values
}

// stored gives all that decides a campaign but for its gate, and names the part that was not given.
func (s *Settings) stored(l configs.Lint) (values map[string]string, shared []string) {
	l.Campaign = s.Values()
	values = l.AllValues()
	// An ε decides whether a classifier's head is applied.
	maps.DeleteFunc(values, func(name, _ string) bool {
		return name == "max-sdc-rate" || !configs.InCampaigns(name) && name != "epsilon" || l.Listing.ID == "" && (name == "baseline" || name == "rule")
	})
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !s.Given[name] || name == "epsilon" {
			shared = append(shared, name)
		}
	}
	return values, shared
}
