// Package advice says what to do about a result: which flags to add, or how to repair or retrain.
package advice

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/lint/bound"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// For gives the advice on a result that has its verdict.
func For(a *audit.Case) audit.Advice {
	t, verdict := a.Terms, a.Verdict()
	switch {
	case verdict == prove.Certified:
		return audit.Advice{}
	case a.NotJudged():
		return audit.Advice{Next: strings.Join(a.Unjudged, " ")}
	case verdict == "" && a.Reliability != nil:
		return audit.Advice{Next: "Add --max-fit N to get a verdict and the longest scrub interval that meets it."}
	case verdict == "":
		return audit.Advice{Next: missingFlags(a)}
	case t.Budget != nil && slices.Min(t.Budget) <= 0:
		return audit.Advice{Next: "Raise --epsilon above the network's own error, or train a network that fits better. If that error is noise in the targets, add --nominal-error 0."}
	case a.TooInaccurate():
		return audit.Advice{Next: accuracyCure(a)}
	case UnboundedCure(a) == "" && a.Reliability != nil && (a.CountVerdict == "" || a.CountVerdict == prove.Certified):
		return audit.Advice{Next: rateCure(a)}
	case UnboundedCure(a) != "":
		return audit.Advice{Next: "Add " + UnboundedCure(a) + ": without it no bound can be proved."}
	}
	advice := audit.Advice{Next: hardwareCure(a), Harden: HardenCommand(a), Protect: a.ToProtect}
	if t.Model.Paper() {
		advice = repairOrRetrain(a)
	} else if retrainable(a) {
		advice.Retrain = retrainLines(a)
		advice.Next += " Or retrain under these faults, with the config lines below."
	}
	more := moreEffort[a.Effort.Stopped]
	if verdict == prove.Unknown && more != "" {
		advice.Next = fmt.Sprintf("%s may decide it. Otherwise %s", more, advice.Next)
	}
	advice.Next = strings.ToUpper(advice.Next[:1]) + advice.Next[1:]
	return advice
}

// moreEffort names what would let a search that stopped go on.
var moreEffort = map[prove.Stop]string{
	prove.OutOfTime: "a larger --time-limit", prove.OutOfWork: "a larger --work-limit", prove.Interrupted: "a run to the end",
}

func repairOrRetrain(a *audit.Case) audit.Advice {
	advice := audit.Advice{Harden: HardenCommand(a), Next: "retrain it under such faults."}
	if buildable(a) {
		advice.Retrain, advice.Next = retrainLines(a), "retrain with the config lines below."
	}
	if a.Weighed.Coded() {
		advice.Next = strings.TrimSuffix(strings.Replace(advice.Next, "retrain it", "retrain", 1), ".") + ", and quantise the result."
	}
	if advice.Harden != "" {
		advice.Next = fmt.Sprintf("split the %ss that matter with ftlint harden, or %s", cmp.Or(a.Terms.Unit, fault.NeuronUnit), advice.Next)
	}
	return advice
}

// buildable reports whether fttrain builds such a network from a list of widths.
func buildable(a *audit.Case) bool {
	_, unknown := models.ParseActivations(strings.Join(a.Activations, ","))
	return a.Chain && unknown == nil
}

// missingFlags says what would turn a run with no threshold into a verdict.
func missingFlags(a *audit.Case) string {
	var flags []string
	if cure := UnboundedCure(a); cure != "" {
		flags = append(flags, cure)
	}
	if a.Terms.Count == nil {
		flags = append(flags, "--faults N")
	}
	switch {
	case a.Rows != nil && a.Rows.Labels != nil:
		flags = append(flags, "--min-certified-accuracy A")
	case a.Terms.Task == models.Classification:
		flags = append(flags, "--data FILE with labels", "--min-certified-accuracy A")
	default:
		flags = append(flags, "--epsilon E, the output error that you allow,")
	}
	if a.Terms.Model == fault.WeightDrift {
		return fmt.Sprintf("Add %s to get a verdict.", figure.List(flags))
	}
	return fmt.Sprintf("Add %s to get a verdict and the number of faults that each layer tolerates.", figure.List(flags))
}

// accuracyCure first doubts the inputs where the network does little better than a guess, since
// a wrong activation, scaling or order of classes looks just like that.
func accuracyCure(a *audit.Case) string {
	const aboveChance = 0.1
	if chance := 1 / float64(max(a.Weighed.Outputs(), 2)); *a.Data.Accuracy < chance+aboveChance {
		return "With no fault at all the network does little better than a guess. Check that the rows are scaled as in training, " +
			"that the labels are in the order of its outputs, and any --activation. If they are right, train a more accurate network."
	}
	return "Train a more accurate network: it misses the required accuracy with no fault at all."
}

// UnboundedCure names the flags for lack of which a faulty signal can be of any size.
func UnboundedCure(a *audit.Case) string {
	if !slices.ContainsFunc(a.Layers, a.Unbounded) {
		return ""
	}
	var flags []string
	t := a.Terms
	if t.Box == nil || !t.Box.Bounded() {
		flags = append(flags, "--input-range=LO:HI (or --data FILE)")
	}
	if t.Model.Arbitrary() && t.Capacity == 0 && !boundedActivations(a) {
		flags = append(flags, "--capacity LIMIT")
	}
	return figure.List(flags)
}

func boundedActivations(a *audit.Case) bool {
	return !slices.ContainsFunc(a.Weighed.All, func(t models.Layer) bool {
		return !t.Output && !a.Weighed.Node(t.Node).Activation.Range().Bounded()
	})
}

// HardenCommand is empty unless splitting neurons alone can help, under one of the paper's fault models.
func HardenCommand(a *audit.Case) string {
	t := a.Terms
	if a.Quantised != nil || a.Weighed.Coded() || !splittingHelps(a) {
		return ""
	}
	if t.Budget != nil && slices.Min(t.Budget) <= 0 || a.TooInaccurate() || UnboundedCure(a) != "" {
		return ""
	}
	ending := filepath.Ext(a.Path)
	output := strings.TrimSuffix(filepath.Base(a.Path), ending) + "-hardened"
	if !a.Chain {
		ending = ".onnx" // the one format that a graph is written in
	} else if !slices.Contains([]string{".onnx", ".safetensors"}, ending) {
		ending = ".pt"
	}
	more := []string{"--output", output + ending}
	if t.Count == nil {
		more = append(more, "--faults", "1")
	}
	return a.CommandFor("harden", configs.ModelFlags|configs.DataFlags|configs.FaultFlags|configs.HardwareFlags|configs.RequirementFlags, more...)
}

// The widest layer that is worth advising: at all, and where its neighbours grow with it.
const widestPlan, widestDeepPlan = 1 << 14, 1 << 11

// followablePlan is the theorem's advice where retraining can follow it. An unbounded activation's reach
// changes with training, so limits on K and the weights promise nothing there.
func followablePlan(a *audit.Case) *bound.Plan {
	plan := a.Theorem.Plan
	if plan == nil || a.Terms.MinCertifiedAccuracy != nil || !boundedActivations(a) {
		return nil
	}
	if flattens(a, plan) {
		plan = cmp.Or(a.Weighed.Shape.Widen(a.Terms.Count, bound.Allowed(a.Weighed.Network, a.Terms.Budget), widestDeepPlan), plan)
	}
	if slices.Max(plan.Hidden) > max(widestPlan, slices.Max(a.Widths)) {
		return nil
	}
	return plan
}

// flattens reports whether a plan more than halves a K, which leaves a layer too little to fit with.
func flattens(a *audit.Case, plan *bound.Plan) bool {
	for l, k := range plan.K {
		if k < a.Weighed.Shape.Layers[l].K/2 {
			return true
		}
	}
	return false
}

// roomyWidths are for the certified loss. It spreads the work over neurons, so it needs more of
// them the further today's worst fault is over the budget.
func roomyWidths(a *audit.Case) []int {
	const mostTimes, widest = 8, 1024
	hidden, times := slices.Clone(a.Widths[1:len(a.Widths)-1]), 1.0
	if o := a.Requirement.Tightest(); o.Budget != nil && o.WitnessError != nil {
		times = min(math.Ceil(*o.WitnessError / *o.Budget), mostTimes)
	}
	for l, neurons := range hidden {
		hidden[l] = max(neurons, min(neurons*int(times), widest))
	}
	return hidden
}

const certifiedLoss = "certified: 0.9"

// retrainLines gives the sections of an fttrain config that aim at the requirement.
func retrainLines(a *audit.Case) string {
	t, plan := a.Terms, followablePlan(a)
	faults := []string{"model: " + t.Model.String(), "count: " + figure.Flow(t.Count, fullText)}
	faults = append(faults, hardwareKeys(t)...)
	if t.Capacity > 0 {
		faults = append(faults, fmt.Sprint("capacity: ", t.Capacity))
	}
	if t.Epsilon != nil {
		faults = append(faults, "epsilon: "+figure.Flow(t.Epsilon, fullText))
	}
	if t.Epsilon != nil && t.NominalSource == audit.Given {
		faults = append(faults, "nominal_error: "+figure.Flow(t.NominalError, fullText))
	}
	if t.MinCertifiedAccuracy != nil {
		faults = append(faults, fmt.Sprint("min_certified_accuracy: ", *t.MinCertifiedAccuracy))
	}
	if t.Scope == configs.DataScope && t.Task != models.Classification || t.Scope == configs.DomainScope && t.Task == models.Classification {
		faults = append(faults, "scope: "+t.Scope) // not the task's default
	}
	hidden, loss := roomyWidths(a), certifiedLoss
	if plan != nil {
		hidden, loss = plan.Hidden, "max_weight: "+figure.Flow(plan.MaxWeights, figure.Down)
	}
	model := []string{"hidden: " + figure.Flow(hidden, fullText), "activation: " + figure.Flow(a.Activations, quoted)}
	if first, radial := a.Weighed.First(1).Op.(*op.Radial); radial {
		model = []string{"type: rbf", fmt.Sprint("centers: ", hidden[0]), "sigma: " + figure.Up(slices.Min(first.Sigma.Values))}
		if plan != nil {
			loss = "max_weight: " + figure.Down(plan.MaxWeights[len(plan.MaxWeights)-1])
		}
	} else if plan != nil {
		model = append(model, "k: "+figure.Flow(plan.K, figure.Down))
	}
	if !t.Model.Paper() && a.Weighed.Integer() {
		model = append(model, "weights: int8")
	}
	lines := fmt.Sprintf("model: {%s}\nfaults: {%s}\nloss: {%s}", strings.Join(model, ", "), strings.Join(faults, ", "), loss)
	if plan != nil && flattens(a, plan) {
		// The theorem is loose through several layers, and its limits can leave too little to fit with.
		lines += "\n# If it fits poorly under these limits, keep today's K and use loss: {" + certifiedLoss + "}"
	}
	return lines
}

func fullText[T int | float64](x T) string { return fmt.Sprint(x) }

// quoted protects an activation's parameters, as in "leaky_relu:0.2".
func quoted(name string) string {
	if strings.Contains(name, ":") {
		return `"` + name + `"`
	}
	return name
}
