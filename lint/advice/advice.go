// Package advice says what to do about a result: which flags to add, or how to repair or retrain.
package advice

import (
	"fmt"
	"slices"
	"strings"

	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
)

// For gives the advice on a result that has its verdict.
func For(a *audit.Case) audit.Advice {
	t, verdict := a.Terms, a.Verdict()
	switch {
	case verdict == prove.Certified:
		return audit.Advice{}
	case a.Unjudged != nil: // even a witness may be of another model than the user's, and no repair takes it
		return audit.Advice{Next: strings.Join(a.Unjudged, " ")}
	case verdict == "" && a.Reliability != nil:
		return audit.Advice{Next: "Add --max-fit N to get a verdict and the longest scrub interval that meets it."}
	case verdict == "":
		return audit.Advice{Next: missingFlags(a)}
	case a.UnsafeWhenHealthy():
		return audit.Advice{Next: "The network breaks the property with no fault at all, so no repair that keeps its function can help. " +
			"Check that the property is in the model's own units and order of inputs. If it is, retrain the network."}
	case t.Budget != nil && slices.Min(t.Budget) <= 0:
		return audit.Advice{Next: "Raise --epsilon above the network's own error, or train a network that fits better. If that error is noise in the targets, add --nominal-error 0."}
	case a.TooInaccurate():
		return audit.Advice{Next: accuracyCure(a)}
	case a.TooNoisy():
		return audit.Advice{Next: healthyCure(a)}
	case UnboundedCure(a) == "" && a.Reliability != nil && (a.CountVerdict == "" || a.CountVerdict == prove.Certified):
		return audit.Advice{Next: rateCure(a), Protect: a.ToProtect}
	case UnboundedCure(a) != "":
		return audit.Advice{Next: "Add " + UnboundedCure(a) + ": without it no bound can be proved."}
	case aboutNoFault(t):
		return audit.Advice{Next: healthyCure(a)}
	}
	advice := cure(a)
	more := moreEffort[a.Effort.Stopped]
	if verdict == prove.Unknown && more != "" {
		advice.Next = fmt.Sprintf("%s may decide it. Otherwise %s", more, advice.Next)
	}
	advice.Next = strings.ToUpper(advice.Next[:1]) + advice.Next[1:]
	return advice
}

// aboutNoFault reports whether a property or a radius is asked of the healthy network, which copies leave as it is.
func aboutNoFault(t *audit.Terms) bool {
	return (t.Spec != nil || t.Radius > 0) && t.Count.Total() == 0 && (t.Drift == 0 || t.Model == fault.WeightDrift)
}

func healthyCure(a *audit.Case) string {
	switch more := moreEffort[a.Effort.Stopped]; {
	case a.Verdict() == prove.Violated:
		return "The noise alone breaks the requirement: ask for a smaller --radius, or train the network to be robust to it."
	case more != "":
		return fmt.Sprintf("With %s it may be decided.", more)
	}
	return "More time would not decide it: the threshold may be within what rounding can do. Ask about fewer inputs, or leave more room."
}

// moreEffort names what would let a search that stopped go on.
var moreEffort = map[prove.Stop]string{
	prove.OutOfTime: "a larger --time-limit", prove.OutOfWork: "a larger --work-limit", prove.Interrupted: "a run to the end",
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
	if !slices.ContainsFunc(a.Layers, a.Unbounded) || aboutNoFault(a.Terms) && a.Terms.Box.Bounded() {
		return ""
	}
	var flags []string
	t := a.Terms
	if t.Spec != nil && !t.Box.Bounded() {
		flags = append(flags, "bounds on every input to "+t.Spec.Path)
	} else if t.Box == nil || !t.Box.Bounded() {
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
