package lint

import (
	"fmt"
	"slices"
	"strings"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/models"
	"ftnet/models/fault"
)

func (a *assembly) assumptions() []string {
	all := slices.Concat(a.faultAssumptions(), a.rateAssumptions(), []string{a.inputAssumption()}, a.deployedAssumptions())
	if a.Terms.Epsilon != nil {
		all = append(all, a.nominalAssumption())
	}
	return append(all, a.FileAssumptions...)
}

// faultAssumptions say what a fault does, and what cannot fail.
func (a *assembly) faultAssumptions() []string {
	t := a.Terms
	model := fmt.Sprintf("The fault model is %s. ", t.Model)
	if t.Unit == fault.ChannelUnit {
		model += "A channel is a whole feature map or, in a layer with none, one neuron. "
	}
	switch {
	case t.Model == fault.BitFlip:
		model += a.flipAssumption()
	case !t.Model.OnStored():
		model += a.signalAssumption()
	default:
		all := []string{model + a.storedAssumption(), "Inputs, neurons and the arithmetic do not fail. " +
			"Nor do a BatchNorm's running statistics, an activation's slopes, or one constant that serves a whole layer."}
		if t.Protected != nil {
			all = append(all, t.Protected.Assumption())
		}
		if t.Rounding == "" { // an integer network says so with its arithmetic
			all = append(all, audit.SoundScales)
		}
		return all
	}
	if t.Model.Paper() {
		return []string{model, "Biases, inputs and output nodes do not fail."}
	}
	return []string{model, "Weights, biases, inputs and output nodes do not fail."}
}

func (a *assembly) signalAssumption() string {
	t := a.Terms
	subject, sender := "A faulty neuron outputs", "its activation's range"
	if t.Model.OnConnections() {
		subject, sender = "A faulty connection carries", "its sender's range"
	}
	if t.Unit == fault.ChannelUnit {
		subject = "Each neuron of a faulty channel outputs"
	}
	values := "0"
	switch {
	case t.Capacity > 0:
		values = fmt.Sprintf("any value from -%v to %[1]v", t.Capacity)
	case t.Model.Arbitrary():
		values = "any value in " + sender
	case t.Model == fault.StuckAt:
		values = a.stuckValues("its activation's range")
	}
	return fmt.Sprintf("%s %s, and nothing else changes.", subject, values)
}

func (a *assembly) stuckValues(extent string) string {
	text := strings.NewReplacer(",", " or ", "min", "the least value of "+extent, "max", "the greatest value of "+extent).Replace(a.Terms.StuckAt.String())
	if a.net.Coded() {
		text += " (as the nearest code, where it holds codes)"
	}
	return text
}

func (a *assembly) storedAssumption() string {
	t, sentences := a.Terms, []string{"Stored values fail: weights, biases, and a normalisation's scales and shifts. A shared weight is faulty wherever it is used."}
	if t.Drift > 0 {
		sentences = append(sentences, fmt.Sprintf("All are off at once, each in its own way, by at most %s of itself.", t.DriftPercent()))
	}
	if t.Drift > 0 && a.net.Coded() {
		sentences = append(sentences, "A drifted value may lie between two codes.")
	}
	switch t.Model {
	case fault.WeightStuckAt:
		sentences = append(sentences, "A stuck one holds "+a.stuckValues("its tensor")+".")
	case fault.WeightBitFlip:
		sentences = append(sentences, a.flipAssumption())
	default:
	}
	return strings.Join(sentences, " ")
}

func (a *assembly) flipAssumption() string {
	var names []string
	for _, format := range a.Terms.FlippedFormats(a.net) {
		if !format.Integer() {
			format = models.Float32.Coarser(format)
		}
		names = append(names, string(format))
	}
	what := "a neuron's output"
	if a.Terms.Model.OnStored() {
		what = "a value"
	} else if a.Terms.Unit == fault.ChannelUnit {
		what = "every output of a channel"
	}
	text := fmt.Sprintf("A fault inverts one bit of %s, as it is held in %s, and several may strike the same one.", what, figure.List(slices.Compact(slices.Sorted(slices.Values(names)))))
	if a.net.Precision() == models.Float64 {
		text += " A float64 is rounded to float32 before its bit flips."
	}
	if bits := a.Terms.Bits; !bits.All() {
		text += fmt.Sprintf(" Only these bits can flip: %s.", strings.ReplaceAll(bits.String(), ",", ", "))
	}
	return text
}

func (a *assembly) inputAssumption() string {
	switch t := a.Terms; {
	case t.OnlyProperty():
		return fmt.Sprintf("The claim covers the %s of %s, and no other input. An output that is NaN or infinite counts as unsafe.", figure.Count(t.Spec.Regions, "region"), t.Spec.Path)
	case t.Spec != nil:
		return fmt.Sprintf("The property covers the %s of %s, and ε the box %s.", figure.Count(t.Spec.Regions, "region"), t.Spec.Path, t.DescribeBox())
	case t.Radius > 0 && t.BoxSource == audit.Given:
		return fmt.Sprintf("The claim covers the inputs of the box %s whose values are each within %v of one of %s of %s, and no others.",
			t.DescribeBox(), t.Radius, figure.Count(a.Data.Rows, "row"), a.Data.Path)
	case t.Radius > 0:
		return fmt.Sprintf("The claim covers the inputs whose values are each within %v of one of %s of %s, and no others.", t.Radius, figure.Count(a.Data.Rows, "row"), a.Data.Path)
	case t.Scope == configs.DataScope && a.Data.Holdout > 0:
		return fmt.Sprintf("The claim covers the %s of %s that training held out, and no other input.", figure.Count(a.Data.Rows, "row"), a.Data.Path)
	case t.Scope == configs.DataScope:
		return fmt.Sprintf("The claim covers the %s of %s, and no other input.", figure.Count(a.Data.Rows, "row"), a.Data.Path)
	case t.Box == nil:
		return "No input box is set, so the claim covers every input."
	default:
		return fmt.Sprintf("Inputs stay in the box %s.", t.DescribeBox())
	}
}

func (a *assembly) nominalAssumption() string {
	value, setBy := "The network's own error ε′ = "+audit.DescribeFigures(a.Terms.NominalError), ""
	if a.Terms.NominalSetBy != nil {
		setBy = " It is set by " + a.Terms.DescribeSetBy() + "."
	}
	switch a.Terms.NominalSource {
	case audit.Given:
		return value + " was given, and is not checked."
	case audit.Measured:
		return fmt.Sprintf("%s is the largest on the %s of %s. It is measured, not proved.%s", value, figure.Count(a.Data.Rows, "row"), a.Data.Path, setBy)
	case audit.Recorded:
		return fmt.Sprintf("%s comes from the model file. It was measured on %s, not proved.%s", value, a.job.Model.Record.Nominal.MeasuredOn, setBy)
	}
	return "The network's own error ε′ is taken as 0, since none was given and there are no targets to measure it on."
}
