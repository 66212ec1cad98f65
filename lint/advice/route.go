package advice

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ftnet/configs"
	"ftnet/lint/audit"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// mostTimesForCopies is how many times its budget a bound may be for splitting alone to be the first
// advice. The neurons that matter then need about as many copies each.
const mostTimesForCopies = 3

// cure puts first the route that is likeliest to meet the requirement at a fair cost.
func cure(a *audit.Case) audit.Advice {
	advice := audit.Advice{Harden: HardenCommand(a), Retrain: tuneCommand(a), Protect: a.ToProtect}
	split := fmt.Sprintf("run the Harden command, which splits the %ss that matter and keeps the function", cmp.Or(a.Terms.Unit, fault.NeuronUnit))
	tune := "run the Retrain command, which fine-tunes the model at about its own error"
	var routes []string
	switch {
	case advice.Harden != "" && advice.Retrain != "" && copiesSuffice(a):
		routes = []string{split, "run the Retrain command, which takes longer and may need fewer copies"}
	case advice.Harden != "" && advice.Retrain != "":
		routes = []string{tune + " and then splits neurons for what is left"}
		advice.RetrainFirst = true
	case advice.Harden != "":
		routes = []string{split}
	case advice.Retrain != "":
		routes, advice.RetrainFirst = []string{tune}, true
	}
	switch {
	case a.ToProtect != nil:
		routes, advice.RetrainFirst = slices.Insert(routes, 0, protectCure(a)), false
	case a.Terms.Model.OnStored() || !a.Terms.Model.Paper() && routes == nil:
		routes = append(routes, deviceCure(a))
	case a.Weighed.Coded():
		routes = []string{"follow the advice on the float model that it was made from, and quantise the result"}
	case routes == nil:
		routes = []string{"retrain it under such faults"}
	}
	if centre := centringCure(a); centre != "" {
		routes, advice.RetrainFirst = slices.Insert(routes, 0, centre), false
	}
	if clippable(a) {
		routes = append(routes, "protect only the output layer, and repair the rest with ftlint harden --clip --protect output-layer")
	}
	if trainableInInt8(a) {
		route := "train an int8 network under these faults"
		if biasesMustBeProtected(a.Terms) {
			route += ", and with its biases protected"
		}
		routes, advice.Retrain = append(routes, route+", with the config lines below"), int8Lines(a)
	}
	for i, route := range routes {
		routes[i] = strings.TrimSuffix(route, ".")
	}
	advice.Next = strings.Join(routes, ". Or ") + "."
	return advice
}

// copiesSuffice reports whether splitting alone is likely to do. It does for a classifier, whose
// few weak neurons it finds, unless a LayerNorm keeps a layer whole.
func copiesSuffice(a *audit.Case) bool {
	if op.HasLayerNorm(a.Weighed.Network) {
		return false
	}
	return !slices.ContainsFunc(a.Requirement.Outputs, func(o audit.Output) bool {
		return o.Budget != nil && float64(o.ProvedBound) > mostTimesForCopies**o.Budget
	})
}

// lintsInRepair is the time limit of harden, in lints, at which each of its proofs gets as long as a lint.
const lintsInRepair = 8

// HardenCommand is empty where splitting neurons cannot help, or harden does not take the network.
func HardenCommand(a *audit.Case) string {
	t := a.Terms
	if a.Unjudged != nil || a.Quantised != nil || a.Weighed.Coded() || !Splits(a.Weighed.Network, t) {
		return ""
	}
	if t.Budget != nil && slices.Min(t.Budget) <= 0 || a.TooInaccurate() || a.TooNoisy() || a.UnsafeWhenHealthy() || aboutNoFault(t) || UnboundedCure(a) != "" {
		return ""
	}
	more := []string{"--output", newFile(a, "-hardened")}
	if t.Count == nil {
		more = append(more, "--faults", "1")
	}
	if limit := a.Given.TimeLimit; t.Spec != nil && limit != nil && *limit > configs.DefaultTimeLimit && *limit < 24*time.Hour {
		more = append(more, "--time-limit", (lintsInRepair * *limit).String())
	}
	return a.CommandFor("harden", TuneFlags, more...)
}

// tuneCommand is empty where fttrain cannot tune the model, or has done so.
func tuneCommand(a *audit.Case) string {
	made := a.Record.Provenance
	if a.Quantised != nil || made != nil && strings.Contains(made.Notes["method"], models.KeptErrorMethod) && asksAsRecorded(a.Given) {
		return ""
	}
	if TuneObstacle(a.Weighed.Network, a.Terms, a.Given, a.Record, a.Rows) != "" {
		return ""
	}
	return "fttrain" + strings.TrimPrefix(a.CommandFor("tune", TuneFlags, "--output", newFile(a, "-tuned")), "ftlint")
}

func asksAsRecorded(given configs.Lint) bool {
	return len(given.Arguments(TuneFlags&^configs.ModelFlags)) == 0
}

// newFile is a name in the working folder, in a format that holds all of the model.
func newFile(a *audit.Case, suffix string) string {
	ending := filepath.Ext(a.Path)
	name := strings.TrimSuffix(filepath.Base(a.Path), ending) + suffix
	_, clip := op.Unclipped(a.Weighed.Network)
	switch {
	case !a.Chain || clip != nil || !a.WeightsOnly:
		return name + ".onnx"
	case ending == ".safetensors":
		return name + ending
	}
	return name + ".pt"
}
