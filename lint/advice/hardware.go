package advice

import (
	"fmt"
	"slices"

	"ftnet/lint/audit"
	"ftnet/models"
	"ftnet/models/fault"
)

// hardwareCure is for flips, stuck values and drift, which neither harden nor fttrain takes.
func hardwareCure(a *audit.Case) string {
	t := a.Terms
	switch {
	case a.ToProtect != nil:
		return protectCure(a)
	case flipsExponents(a):
		return "one flip in a float's exponent can do any harm: hold the network in int8 (--number-format int8 shows what that gives), " +
			"or guard the exponents and add --bits sign,mantissa."
	case t.Model == fault.WeightDrift:
		return fmt.Sprintf("use cells that drift less, or hold the weights of layer %d, whose drift does most, in digital memory and name them in --protect.", worstLayer(a))
	case t.Model.OnStored():
		return fmt.Sprintf("hold the values that matter in protected memory and name them in --protect, starting with layer %d, where one fault does most.", worstLayer(a))
	case t.Model == fault.StuckAt && t.StuckAt == "":
		return "a neuron that is stuck at 0 has crashed, so ask again with --fault-model crash, which ftlint harden and fttrain take."
	}
	return "train or harden a float network for byzantine faults, which cover any value in a neuron's range, or ask for fewer faults."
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
