package lint

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/bound"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

func (a *audit) advise() Advice {
	t, verdict := a.Terms, a.Verdict()
	switch {
	case verdict == prove.Certified:
		return Advice{}
	case a.NotJudged():
		return Advice{Next: strings.Join(a.Unjudged, " ")}
	case verdict == "":
		return Advice{Next: a.missingFlags()}
	case t.Budget != nil && slices.Min(t.Budget) <= 0:
		return Advice{Next: "Raise --epsilon above the network's own error, or train a network that fits better. If that error is noise in the targets, add --nominal-error 0."}
	case a.tooInaccurate():
		return Advice{Next: a.accuracyCure()}
	case a.unboundedCure() != "":
		return Advice{Next: "Add " + a.unboundedCure() + ": without it no bound can be proved."}
	}
	advice := Advice{Harden: a.hardenCommand(), Next: "retrain it under such faults."}
	if a.Chain { // fttrain builds no other network
		advice.Retrain, advice.Next = a.retrainLines(), "retrain with the config lines below."
	}
	if advice.Harden != "" {
		advice.Next = fmt.Sprintf("split the %ss that matter with ftlint harden, or %s", cmp.Or(t.Unit, fault.NeuronUnit), advice.Next)
	}
	more := map[prove.Stop]string{
		prove.OutOfTime: "a larger --time-limit", prove.OutOfWork: "a larger --work-limit", prove.Interrupted: "a run to the end",
	}[a.Effort.Stopped]
	if verdict == prove.Unknown && more != "" {
		advice.Next = fmt.Sprintf("%s may decide it. Otherwise %s", more, advice.Next)
	}
	advice.Next = strings.ToUpper(advice.Next[:1]) + advice.Next[1:]
	return advice
}

// missingFlags says what would turn a run with no threshold into a verdict.
func (a *audit) missingFlags() string {
	var flags []string
	if cure := a.unboundedCure(); cure != "" {
		flags = append(flags, cure)
	}
	if a.Terms.Count == nil {
		flags = append(flags, "--faults N")
	}
	switch {
	case a.job.labelled():
		flags = append(flags, "--min-certified-accuracy A")
	case a.Terms.Task == models.Classification:
		flags = append(flags, "--data FILE with labels", "--min-certified-accuracy A")
	default:
		flags = append(flags, "--epsilon E, the output error that you allow,")
	}
	return fmt.Sprintf("Add %s to get a verdict and the number of faults that each layer tolerates.", list(flags))
}

// list joins items as a sentence does.
func list(items []string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}

func (a *audit) tooInaccurate() bool {
	required := a.job.Question().MinAccuracy
	return required != nil && *a.Data.Accuracy < *required
}

// accuracyCure first doubts the inputs where the network does little better than a guess, since
// a wrong activation, scaling or order of classes looks just like that.
func (a *audit) accuracyCure() string {
	const aboveChance = 0.1
	if chance := 1 / float64(max(a.net.Outputs(), 2)); *a.Data.Accuracy < chance+aboveChance {
		return "With no fault at all the network does little better than a guess. Check that the rows are scaled as in training, " +
			"that the labels are in the order of its outputs, and any --activation. If they are right, train a more accurate network."
	}
	return "Train a more accurate network: it misses the required accuracy with no fault at all."
}

// unboundedCure names the flags for lack of which a faulty signal can be of any size.
func (a *audit) unboundedCure() string {
	if !slices.ContainsFunc(a.Layers, a.unbounded) {
		return ""
	}
	var flags []string
	t := a.Terms
	if t.Box == nil || !t.Box.Bounded() {
		flags = append(flags, "--input-range=LO:HI (or --data FILE)")
	}
	if t.Model.Arbitrary() && t.Capacity == 0 && !a.boundedActivations() {
		flags = append(flags, "--capacity LIMIT")
	}
	return list(flags)
}

// unbounded reports whether nothing limits the layer's faults. In a graph the theorem may fail for
// another cause, so there the proofs must have failed too.
func (a *audit) unbounded(l Layer) bool {
	return !l.TheoremBound.Finite() && (a.shape.Plain() || !l.ProvedBound.Finite())
}

func (a *audit) boundedActivations() bool {
	return !slices.ContainsFunc(a.weighed.tiers, func(t models.Tier) bool {
		return !t.Output && !a.weighed.Node(t.Node).Activation.Range().Bounded()
	})
}

// hardenCommand is empty where splitting neurons cannot help.
func (a *audit) hardenCommand() string {
	t := a.Terms
	if t.Budget != nil && slices.Min(t.Budget) <= 0 || a.tooInaccurate() || a.unboundedCure() != "" {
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
	return a.job.command("harden", configs.ModelFlags|configs.DataFlags|configs.FaultFlags|configs.RequirementFlags, more...)
}

// The widest layer that is worth advising: at all, and where its neighbours grow with it.
const widestPlan, widestDeepPlan = 1 << 14, 1 << 11

// plan is the theorem's advice where retraining can follow it. An unbounded activation's reach
// changes with training, so limits on K and the weights promise nothing there.
func (a *audit) plan() *bound.Plan {
	plan := a.advice.Plan
	if plan == nil || a.Terms.MinCertifiedAccuracy != nil || !a.boundedActivations() {
		return nil
	}
	if a.flattens(plan) {
		plan = cmp.Or(a.shape.Widen(a.Terms.Count, bound.Allowed(a.net, a.Terms.Budget), widestDeepPlan), plan)
	}
	if slices.Max(plan.Hidden) > max(widestPlan, slices.Max(a.Widths)) {
		return nil
	}
	return plan
}

// flattens reports whether a plan more than halves a K, which leaves a layer too little to fit with.
func (a *audit) flattens(plan *bound.Plan) bool {
	for l, k := range plan.K {
		if k < a.shape.Layers[l].K/2 {
			return true
		}
	}
	return false
}

// roomyWidths are for the certified loss. It spreads the work over neurons, so it needs more of
// them the further today's worst fault is over the budget.
func (a *audit) roomyWidths() []int {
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
func (a *audit) retrainLines() string {
	t, plan := a.Terms, a.plan()
	faults := []string{"model: " + t.Model.String(), "count: " + flow(t.Count, fullText)}
	if t.Capacity > 0 {
		faults = append(faults, fmt.Sprint("capacity: ", t.Capacity))
	}
	if t.Epsilon != nil {
		faults = append(faults, "epsilon: "+flow(t.Epsilon, fullText))
	}
	if t.Epsilon != nil && t.NominalSource == Given {
		faults = append(faults, "nominal_error: "+flow(t.NominalError, fullText))
	}
	if t.MinCertifiedAccuracy != nil {
		faults = append(faults, fmt.Sprint("min_certified_accuracy: ", *t.MinCertifiedAccuracy))
	}
	if t.Scope == configs.DataScope && t.Task != models.Classification || t.Scope == configs.DomainScope && t.Task == models.Classification {
		faults = append(faults, "scope: "+t.Scope) // not the task's default
	}
	hidden, loss := a.roomyWidths(), certifiedLoss
	if plan != nil {
		hidden, loss = plan.Hidden, "max_weight: "+flow(plan.MaxWeights, figure.Down)
	}
	model := []string{"hidden: " + flow(hidden, fullText), "activation: " + flow(a.Activations, quoted)}
	if first, radial := a.weighed.first(1).Op.(*op.Radial); radial {
		model = []string{"type: rbf", fmt.Sprint("centers: ", hidden[0]), "sigma: " + figure.Up(slices.Min(first.Sigma.Values))}
		if plan != nil {
			loss = "max_weight: " + figure.Down(plan.MaxWeights[len(plan.MaxWeights)-1])
		}
	} else if plan != nil {
		model = append(model, "k: "+flow(plan.K, figure.Down))
	}
	lines := fmt.Sprintf("model: {%s}\nfaults: {%s}\nloss: {%s}", strings.Join(model, ", "), strings.Join(faults, ", "), loss)
	if plan != nil && a.flattens(plan) {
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

// flow writes a YAML list. Text or figures that are all the same are written once.
func flow[T any](values []T, text func(T) string) string {
	parts := make([]string, len(values))
	for i, value := range values {
		parts[i] = text(value)
	}
	if _, counts := any(values[0]).(int); !counts && len(slices.Compact(slices.Clone(parts))) == 1 {
		return parts[0]
	}
	return "[" + strings.Join(parts, ", ") + "]"
}
