package report

import (
	"fmt"
	"slices"
	"strings"

	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
)

// nextSteps gives the one step to take, with its command, and then the alternatives. The replay is last, since it can be very long.
func nextSteps(r *audit.Result) (first, others []line) {
	commands := []line{{"Harden", r.HardenCommand(), true}, {"Retrain", r.Advice.Retrain, true}}
	if r.Advice.RetrainFirst {
		slices.Reverse(commands)
	}
	next, alternatives := r.Advice.Steps()
	first, others = []line{{"Next", next, false}}, []line{{"Else", alternatives, false}}
	for _, command := range commands {
		if strings.Contains(next, command.label+" command") {
			first = append(first, command)
		} else {
			others = append(others, command)
		}
	}
	empty := func(l line) bool { return l.text == "" }
	return slices.DeleteFunc(first, empty), slices.DeleteFunc(append(others, replay(r)), empty)
}

// replay is the command for the witness that bears most on the verdict, unless its faults or its noisy row would flood the page.
func replay(r *audit.Result) line {
	const longestFaults = 4000
	var w *audit.Witness
	switch q, s := r.Requirement, r.Safety(); {
	case s != nil && s.Closest != nil && (s.Verdict == prove.Violated || q.Budget == nil):
		w = &audit.Witness{Faults: s.Closest.Faults, Replay: s.Closest.Replay}
	case r.Terms.OnlyProperty():
		return line{}
	case q != nil && r.Terms.OnlyRate() && ranking(r) != nil:
		w = &r.Critical[0].Witness
	case q != nil && r.Terms.OnlyRate():
		return line{}
	case q != nil && q.Misclassified != nil && (q.Budget == nil || q.Witness == nil):
		w = q.Misclassified
	case q != nil && q.Witness != nil:
		w = q.Witness
	case q == nil && ranking(r) != nil:
		w = &r.Critical[0].Witness
	default:
		return line{}
	}
	if len(w.Faults.String()) > longestFaults || r.Terms.Radius > 0 && len(w.Replay) > longestFaults {
		return line{"Replay", fmt.Sprintf("The command has %s: add --output report.json, and run the witness's \"replay\".", figure.Count(len(w.Replay), "character")), false}
	}
	return line{"Replay", w.Replay, true}
}
