package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ftnet/configs"
	"ftnet/lint/audit"
	"ftnet/models"
	"ftnet/models/op"
)

// This file settles what of the deployed model the claim is about.

// settleDeployed settles the arithmetic and the head, and notes what keeps the network as it was
// read from standing for the file.
func (j *Job) settleDeployed() error {
	t, net := &j.Terms, j.Model.Network
	t.Precision = j.precision()
	if t.Precision == models.AsFile {
		t.Precision = net.Precision()
	}
	t.Rounding, t.BeforeHead = net.Rounding(), j.beforeHead()
	if j.Copied() {
		t.NumberFormat = j.Settings.NumberFormat
	}
	if j.schema1 {
		return nil
	}
	causes := []string{j.reorderedClasses()}
	if t.HasThreshold() {
		causes = append(causes, j.unconfirmed(), j.unknownHead(), j.halfPrecision())
	}
	j.Unjudged = append(j.Unjudged, slices.DeleteFunc(causes, func(cause string) bool { return cause == "" })...)
	return nil
}

// beforeHead reports whether the model has a head that errors are not measured through. Without ε, a
// classifier's errors only inform, and a softmax would flatten them all to 1.
func (j *Job) beforeHead() bool {
	noEpsilon := either(j.Settings.Epsilon, j.recorded().Epsilon) == nil
	return !j.Model.Network.Head.None() && (j.Settings.BeforeHead || j.schema1 || j.Classifies() && noEpsilon && j.Settings.Spec == "")
}

// MeasuredNetwork is the network whose outputs errors are of, in proofs and campaigns alike.
func (j *Job) MeasuredNetwork() *models.Network {
	if j.beforeHead() {
		return j.Model.Network.Headless()
	}
	return j.Model.Network
}

// precision is the arithmetic that the prover is asked about.
func (j *Job) precision() models.Precision {
	if j.schema1 {
		return cmp.Or(j.Settings.Precision, models.Exact)
	}
	return cmp.Or(j.Settings.Precision, models.AsFile)
}

// halfPrecision names a graph that computes in 16 bits. The allowance for activations rests on
// runtimes' float32 kernels, and hardware that runs such graphs often uses tables instead.
func (j *Job) halfPrecision() string {
	own := j.Model.Network.Precision()
	for _, node := range j.Model.Network.Nodes {
		own = own.Coarser(node.File.Activation)
	}
	if j.precision() != models.AsFile || models.Float32.Coarser(own) == models.Float32 || j.Model.WeightsOnly {
		return ""
	}
	return fmt.Sprintf("The graph computes in %s, for which no verdict is given: export it in float32, or add --precision float32 if it is run in that.", own)
}

// rectified reports whether a ReLU head ties all classes whose logits are not above 0.
func (j *Job) rectified() bool {
	net := j.Model.Network
	return net.Head.Activation.Kind == models.ReLU && net.Outputs() > 1 && !j.Settings.BeforeHead && !j.schema1
}

// reorderedClasses names a head after which the top class need not be that of the logits.
func (j *Job) reorderedClasses() string {
	net := j.Model.Network
	if j.Terms.MinCertifiedAccuracy == nil && !j.watchesClasses() || j.Settings.BeforeHead || net.Head.KeepsOrder() || net.Outputs() == 1 && net.Head.ScaleOf(0) > 0 {
		return ""
	}
	return fmt.Sprintf("After the final %s and any scaling, the top class need not be that of the logits: add --before-head to judge the logits.", net.Head.Name())
}

// caveats name, for the verdict's sentence, what the claim is and is not about.
func (a *assembly) caveats() []string {
	t, own, head := a.Terms, a.job.Model.Network.Precision(), a.job.Model.Network.Head
	caveats := []string{"in " + string(t.Precision)}
	whose := "file's"
	if a.Quantised != nil {
		whose = "copy's"
	}
	switch {
	case t.Rounding != "":
		caveats[0] += fmt.Sprintf(" with %s rounding", t.Rounding)
	case t.Precision == models.Exact:
		caveats[0] = fmt.Sprintf("in exact arithmetic, not the %s %s", whose, own)
	case t.Precision != own:
		caveats[0] += fmt.Sprintf(", not the %s %s", whose, own)
	case own == models.Float64:
		caveats[0] += " only, not if it is cast to float32"
	}
	if a.Quantised != nil {
		caveats = append(caveats, "about "+a.Quantised.Describe())
	}
	classes := a.Data != nil && a.Data.CertifiedAccuracy != nil || a.job.watchesClasses()
	switch {
	case t.BeforeHead && (t.Epsilon != nil || !classes || !a.job.rectified()):
		caveats = append(caveats, "on the logits, before the final "+head.Name())
	case classes && !head.None() && !a.job.rectified():
		caveats = append(caveats, "classes are judged on the logits, before the final "+head.Name())
	}
	if t.Epsilon != nil && (t.NominalSource == audit.Given || t.NominalSource == audit.Default) {
		caveats = append(caveats, "the network's own error ε′ is assumed to be "+audit.DescribeFigures(t.NominalError))
	} else if t.Epsilon != nil {
		caveats = append(caveats, "the network's own error ε′ is measured, not proved")
	}
	if t.Protected != nil {
		caveats = append(caveats, "protected memory does not fail: "+strings.Join(t.Protected.What, ", "))
	}
	if a.Hardened {
		caveats = append(caveats, "the copies in this hardened network must fail independently")
	}
	return caveats
}

// deployedAssumptions spell the caveats out.
func (a *assembly) deployedAssumptions() (all []string) {
	t, net := a.Terms, a.job.Model.Network
	switch {
	case t.Rounding != "":
		all = append(all, audit.IntegerAssumption(t.Rounding), audit.SoundScales)
		if a.HasTheorem() {
			all = append(all, "The theorem's bounds are of the network without its rounding to codes. The proved bounds and the witnesses include it.")
		}
	case t.Precision == models.Exact:
		all = append(all, "The claim is about exact arithmetic on the stored weights. A deployment's own rounding is not covered: leave --precision out to add it.")
	default:
		all = append(all, fmt.Sprintf("The proved bounds cover any evaluation in %s, summed in any order, with activations that are good to a few roundings. "+
			"The theorem's bounds are for exact arithmetic, and witnesses are replayed in float64.", t.Precision))
		if slices.ContainsFunc(net.Nodes, func(node models.Node) bool { _, conv := node.Op.(*op.Conv); return conv }) {
			all = append(all, "A convolution is computed as sums of its products, not by Winograd's method or an FFT, which round more.")
		}
		if t.Scope == configs.DomainScope && (t.Box == nil || !t.Box.Bounded()) {
			all = append(all, "Inputs are not so large that a sum overflows.")
		}
	}
	switch {
	case t.BeforeHead:
		all = append(all, fmt.Sprintf("Errors are of the logits, before the final %s.", net.Head.Name()))
	case net.Head.Scaled():
		all = append(all, fmt.Sprintf("Errors are of what the model returns, after the final %s and its scaling.", net.Head.Name()))
	case !net.Head.None():
		all = append(all, fmt.Sprintf("Errors are of what the model returns, after the final %s.", net.Head.Name()))
	}
	if a.Hardened {
		all = append(all, "The network was hardened by copying neurons. Hardware or a compiler that merges the copies, or one fault that hits several, takes away their independence and undoes it.")
	}
	return all
}
