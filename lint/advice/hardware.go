package advice

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
)

// deviceCure leaves the network as it is.
func deviceCure(a *audit.Case) string {
	t := a.Terms
	switch {
	case t.Protect == nil && flipsExponents(a.Weighed.Network, t):
		return "one flip in a float's exponent can do any harm: hold the network in int8 (--number-format int8 shows what that gives), " +
			"clip it with ftlint harden --clip, or guard the exponents and add --bits sign,mantissa."
	case t.Model == fault.WeightDrift:
		return fmt.Sprintf("use cells that drift less, or hold the weights of layer %d, whose drift does most, in digital memory and name them in --protect.", worstLayer(a))
	case t.Model.OnStored():
		return fmt.Sprintf("hold the values that matter in protected memory and name them in --protect, starting with layer %d, where one fault does most.", worstLayer(a))
	}
	return fmt.Sprintf("guard the neurons of layer %d, where one fault does most, or ask for fewer faults.", worstLayer(a))
}

// centringCure is for drift in weights that read inputs far from 0. Each weight's drift is then multiplied by its
// input's offset, which carries no signal, and training can hardly make up for that. It is empty for any other case.
func centringCure(a *audit.Case) string {
	const leastDeviations = 2
	if a.Terms.Drift == 0 || a.Rows == nil || a.Rows.Inputs.Rows < 2 || a.Layers[0].Faultless() || a.Weighed.All[0].Weights != 1 || !a.Chain {
		return ""
	}
	rows := a.Rows.Inputs
	column, offset, spread := make([]float64, rows.Rows), 0.0, 0.0
	for j := range rows.Cols {
		for i := range column {
			column[i] = rows.Row(i)[j]
		}
		mean, deviation := stat.MeanStdDev(column, nil)
		offset, spread = offset+math.Abs(mean), spread+deviation
	}
	if !(spread > 0 && offset > leastDeviations*spread) {
		return ""
	}
	return fmt.Sprintf("the inputs lie %s standard deviations from 0, which multiplies the first layer's drift: "+
		"if the device can centre them before its weights, train on centred inputs, as fttrain does with --set model.scaling=apart", figure.Rough(offset/spread))
}

func flipsExponents(net *models.Network, t *audit.Terms) bool {
	return t.Model.Effect() == fault.Flip && slices.ContainsFunc(t.FlippedFormats(net), func(format models.Precision) bool {
		return t.Bits.Of(format)&fault.Bits{Exponent: true}.Of(format) != 0
	})
}

// clippable reports whether ftlint harden --clip is likely to help.
func clippable(a *audit.Case) bool {
	t := a.Terms
	unclipped := func(l models.Layer) bool { return !l.Output && a.Weighed.Node(l.Node).Activation.Kind != models.ReLU }
	return a.Quantised == nil && !a.Weighed.Coded() && t.Model == fault.WeightBitFlip && t.Count.Total() == 1 && a.Chain && !slices.ContainsFunc(a.Weighed.All, unclipped)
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
	case a.ToProtect != nil:
		return "No scrubbing is enough: " + protectCure(a)
	case *r.Verdict == prove.Violated:
		return "No scrubbing is enough: " + protect
	case *r.LongestScrubHours > 0:
		return fmt.Sprintf("Scrub more often: --scrub-interval %s meets the limit.", audit.DescribeSpan(float64(*r.LongestScrubHours), figure.Down))
	case more != "":
		return fmt.Sprintf("Bits that are not decided count as critical, so %s may decide it. Otherwise %s", more, protect)
	}
	return "Bits that are not proved harmless count as critical: " + protect
}
