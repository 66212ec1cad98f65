package advice

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/models"
	"ftnet/models/fault"
)

// trainableInInt8 reports whether fttrain can train a like integer network, which cannot be fine-tuned, under the faults of hardware.
func trainableInInt8(a *audit.Case) bool {
	_, unknown := models.ParseActivations(strings.Join(a.Activations, ","))
	return a.Weighed.Integer() && !a.Terms.Model.Paper() && a.Chain && unknown == nil && !protectsByName(a.Terms) &&
		a.Terms.Spec == nil && a.Terms.Radius == 0
}

// biasesMustBeProtected reports whether an int32 bias can flip, which no training makes up for.
func biasesMustBeProtected(t *audit.Terms) bool {
	return t.Model == fault.WeightBitFlip && !slices.Contains(t.Protect, "biases")
}

// int8Lines gives the sections of an fttrain config that aim at the requirement.
func int8Lines(a *audit.Case) string {
	t := a.Terms
	faults := []string{"model: " + t.Model.String(), "count: " + figure.Flow(t.Count, fullText)}
	if t.Drift > 0 {
		faults = append(faults, fmt.Sprint("drift: ", t.Drift))
	}
	protect := t.Protect
	if biasesMustBeProtected(t) {
		protect = append(slices.Clone(protect), "biases")
	}
	for _, list := range [][2]string{{"stuck_at", string(t.StuckAt)}, {"bits", t.Bits.String()}, {"protect", strings.Join(protect, ",")}} {
		if list[1] != "" {
			faults = append(faults, fmt.Sprintf("%s: [%s]", list[0], strings.ReplaceAll(list[1], ",", ", ")))
		}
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
	if (t.Scope == configs.DataScope) != (t.Task == models.Classification) { // not the task's default
		faults = append(faults, "scope: "+t.Scope)
	}
	return fmt.Sprintf("model: {hidden: %s, activation: %s, weights: int8}\nfaults: {%s}\nloss: {certified: 0.9}",
		figure.Flow(roomyWidths(a), fullText), figure.Flow(a.Activations, quoted), strings.Join(faults, ", "))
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

func fullText[T int | float64](x T) string { return fmt.Sprint(x) }

// quoted protects an activation's parameters, as in "leaky_relu:0.2".
func quoted(name string) string {
	if strings.Contains(name, ":") {
		return `"` + name + `"`
	}
	return name
}
