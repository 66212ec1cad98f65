package advice

import (
	"fmt"
	"slices"
	"strings"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// hardwareCure is for flips, stuck values and drift.
func hardwareCure(a *audit.Case) string { return deviceCure(a) + repairCure(a) }

// repairCure is a sentence on ftlint harden, where that is likely to help.
func repairCure(a *audit.Case) string {
	t := a.Terms
	unclipped := func(l models.Layer) bool { return !l.Output && a.Weighed.Node(l.Node).Activation.Kind != models.ReLU }
	switch {
	case a.Quantised != nil || a.Weighed.Coded():
	case t.Model == fault.WeightStuckAt:
		return " Or split the neurons that matter with ftlint harden."
	case t.Model == fault.WeightBitFlip && t.Count.Total() == 1 && a.Chain && !slices.ContainsFunc(a.Weighed.All, unclipped):
		return " Or protect only the output layer, and repair the rest with ftlint harden --clip --protect output-layer."
	}
	return ""
}

// deviceCure leaves the network as it is.
func deviceCure(a *audit.Case) string {
	t := a.Terms
	switch {
	case a.ToProtect != nil:
		return protectCure(a)
	case flipsExponents(a):
		return "one flip in a float's exponent can do any harm: hold the network in int8 (--number-format int8 shows what that gives), " +
			"clip it with ftlint harden --clip, or guard the exponents and add --bits sign,mantissa."
	case t.Model == fault.WeightDrift:
		return fmt.Sprintf("use cells that drift less, or hold the weights of layer %d, whose drift does most, in digital memory and name them in --protect.", worstLayer(a))
	case t.Model.OnStored():
		return fmt.Sprintf("hold the values that matter in protected memory and name them in --protect, starting with layer %d, where one fault does most.", worstLayer(a))
	case HardenCommand(a) != "":
		return "split the neurons that matter with ftlint harden."
	}
	return fmt.Sprintf("guard the neurons of layer %d, where one fault does most, or ask for fewer faults.", worstLayer(a))
}

// splittingHelps reports whether copies of neurons share the faults out. They can drift alike, a share
// of a flipped exponent is still huge, and harden takes no list of single bits and no failure rate.
func splittingHelps(a *audit.Case) bool {
	t := a.Terms
	return t.Drift == 0 && t.MaxFIT == nil && !flipsExponents(a) && (t.Protected == nil || t.Protected.Files == nil)
}

// retrainable reports whether fttrain can train a like network under the faults. It knows no names from another file.
func retrainable(a *audit.Case) bool {
	_, radial := a.Weighed.First(1).Op.(*op.Radial)
	ownName := func(name string) bool { return !slices.Contains([]string{"biases", "weights", "output-layer"}, name) }
	return buildable(a) && !radial && !flipsExponents(a) && !slices.ContainsFunc(a.Terms.Protect, ownName) && (a.Quantised == nil || a.Weighed.Integer())
}

// hardwareKeys are those of fttrain's faults that only flips, stuck values and drift have.
func hardwareKeys(t *audit.Terms) (keys []string) {
	if t.Drift > 0 {
		keys = append(keys, fmt.Sprint("drift: ", t.Drift))
	}
	for _, list := range [][2]string{{"stuck_at", string(t.StuckAt)}, {"bits", t.Bits.String()}, {"protect", strings.Join(t.Protect, ",")}} {
		if list[1] != "" {
			keys = append(keys, fmt.Sprintf("%s: [%s]", list[0], strings.ReplaceAll(list[1], ",", ", ")))
		}
	}
	return keys
}

func flipsExponents(a *audit.Case) bool {
	t := a.Terms
	return t.Model.Effect() == fault.Flip && t.Protect == nil && slices.ContainsFunc(t.FlippedFormats(a.Weighed.Network), func(format models.Precision) bool {
		return t.Bits.Of(format)&fault.Bits{Exponent: true}.Of(format) != 0
	})
}

// worstLayer is the one in which one fault was seen to do most.
func worstLayer(a *audit.Case) (worst int) {
	largest := -1.0
	for i, layer := range a.Layers {
		harm := float64(layer.ProvedBound)
		if layer.WitnessError != nil {
			harm = *layer.WitnessError
		}
		if harm > largest {
			worst, largest = i+1, harm
		}
	}
	return worst
}

// rateCure is for a failure rate that is not shown to be within its limit.
func rateCure(a *audit.Case) string {
	r, t := a.Reliability, a.Terms
	allowed := int(min(*t.MaxFIT/1e9/t.UpsetRate, float64(r.Bits)))
	protect := fmt.Sprintf("the limit leaves room for %s, so protect the others and name them in --protect.", figure.Count(allowed, "critical bit"))
	if t.Scope == configs.DataScope {
		protect += " To list them, run ftlint inject with --critical-bits FILE, and judge that list on other rows."
	}
	switch more := moreEffort[r.Stopped]; {
	case *r.Verdict == prove.Violated:
		return "No scrubbing is enough: " + protect
	case *r.LongestScrubHours > 0:
		return fmt.Sprintf("Scrub more often: --scrub-interval %s meets the limit.", audit.DescribeSpan(float64(*r.LongestScrubHours), figure.Down))
	case more != "":
		return fmt.Sprintf("Bits that are not decided count as critical, so %s may decide it. Otherwise %s", more, protect)
	}
	return "Bits that are not proved harmless count as critical: " + protect
}
