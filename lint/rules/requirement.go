package rules

import (
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
	"ftnet/models"
)

const gateNote = " The run fails whatever level this rule is set to."

var violated = Rule{
	ID: "FT001", Name: "requirement-violated", Severity: audit.Error,
	Summary: "The requirement is shown not to hold",
	Reason: "An input and an allowed set of faults move an output further than the budget, or such faults leave fewer rows right " +
		"than required, or take the outputs into a property's unsafe set, or the bits that were seen to be critical give a failure rate over `--max-fit`. The witness was replayed in float64, so no better proof can certify this network." + gateNote,
	Fix: "Split the neurons that matter with `ftlint harden`, fine-tune it with `fttrain tune`, protect the stored values that matter, or ask for fewer faults.",
	Fixture: Fixture{
		About: "Each of 16 sigmoids adds up to 1/16 to the output, so four crashes cost more than 0.1.",
		Flags: "--input-range=-1:1 --faults 4 --epsilon 0.1", network: Uniform(models.Sigmoid, 1),
	},
	hardens: true,
	check: func(a *audit.Case) []string {
		if a.Verdict() != prove.Violated {
			return nil
		}
		return []string{a.Claim}
	},
}

var notProved = Rule{
	ID: "FT002", Name: "requirement-not-proved", Severity: audit.Error,
	Summary: "The requirement is neither proved nor broken",
	Reason: "The threshold lies between the proved bound and the best witness. The network may be safe, but nothing shows " +
		"that it is." + gateNote,
	Fix: "Raise `--time-limit` or `--work-limit`, narrow `--input-range`, or make the network easier to prove with `ftlint harden` " +
		"or by retraining.",
	Fixture: Fixture{
		About: "Eight layers of ReLUs with scattered weights, and no time to refine the first bounds.",
		Flags: "--input-range=-1:1 --faults 2 --epsilon 10 --time-limit 0",
		network: Uniform(models.ReLU, 8, func(net *models.Network) {
			for l := range net.Nodes {
				weights := DenseAt(net, l+1).Weights.Values
				for i := range weights {
					weights[i] = float64((i*i*37+i*l*11+l)%101-50) / 80
				}
			}
		}),
	},
	hardens: true,
	check: func(a *audit.Case) []string {
		if a.Verdict() != prove.Unknown || a.Unjudged != nil {
			return nil
		}
		return []string{a.Claim}
	},
}

var singlePoint = Rule{
	ID: "FT003", Name: "single-point-of-failure", Severity: audit.Warning,
	Summary: "One fault alone breaks the threshold",
	Reason: "A single fault was seen to move an output further than the budget, or to break enough rows to miss " +
		"the required accuracy, or to reach a property's unsafe set. The network then tolerates no fault at all.",
	Fix: "Split that neuron into copies with `ftlint harden`, or retrain with `loss.max_weight` or `loss.certified` to spread its work. " +
		"Put a stored value in protected memory, and say so with `--protect`.",
	Fixture: Fixture{
		About:   "One of 16 sigmoids has four times the output weight of the others.",
		Flags:   "--input-range=-1:1 --faults 1 --epsilon 0.1",
		network: Uniform(models.Sigmoid, 1, func(net *models.Network) { DenseAt(net, 2).Weights.Values[3] *= 4 }),
	},
	hardens: true,
	check:   checkSinglePoint,
}

func checkSinglePoint(a *audit.Case) []string {
	if a.Terms.OnlyRate() {
		return nil // the rate allows for such faults
	}
	if s := a.Safety(); s != nil && s.Verdict == prove.Violated && len(s.Closest.Faults) == 1 && s.Tolerated != nil && a.Terms.Drift == 0 {
		return message("One fault, in %s, takes the outputs into the unsafe set.", audit.Site(s.Closest.Faults[0]))
	}
	var first string
	var others []string
	for _, site := range a.Critical {
		switch harm := harmAlone(a, site); {
		case harm == "":
		case first == "":
			first = fmt.Sprintf("One fault, in %s, %s.", audit.Site(site.Faults[0]), harm)
		default:
			others = append(others, audit.Place(site.Faults[0]))
		}
	}
	switch {
	case first == "":
		return nil
	case others == nil:
		return []string{first}
	case len(others) == 1:
		return message("%s A fault in %s breaks it too.", first, others[0])
	}
	return message("%s A fault in any one of %s breaks it too.", first, figure.List(others))
}

// harmAlone says how the site's one fault breaks a threshold that the healthy network meets.
func harmAlone(a *audit.Case, site audit.Critical) string {
	if site.NotFinite && a.Terms.Budget != nil {
		return "makes an output NaN or infinite"
	}
	if budget := a.Terms.Budget; budget != nil && slices.Min(budget) > 0 && site.Proof().Breaks(budget) {
		shares := make([]float64, len(site.Changes))
		for k, change := range site.Changes {
			shares[k] = change / budget.Of(k)
		}
		k := floats.MaxIdx(shares)
		seen, allowed := figure.Beside(site.Changes[k], budget.Of(k))
		if len(budget) > 1 {
			return fmt.Sprintf("moves %s by %s, which is over its budget of %s", a.OutputNames[k], seen, allowed)
		}
		return fmt.Sprintf("moves an output by %s, which is over the budget of %s", seen, allowed)
	}
	if required := a.MinAccuracy; required != nil && site.RowsBroken != nil && !a.TooInaccurate() {
		if left := *a.Data.Share(a.Data.RowsIn(*a.Data.Accuracy) - *site.RowsBroken); left < *required {
			return fmt.Sprintf("breaks %s and takes the accuracy down to %s, which is under the requirement",
				figure.Count(*site.RowsBroken, "row"), figure.PercentUp(left))
		}
	}
	return ""
}

var noRoom = Rule{
	ID: "FT008", Name: "no-budget", Severity: audit.Error,
	Summary: "The network's own error leaves no room under ε",
	Reason:  "The budget for faults is ε − ε′. When ε′ is at least ε, the network uses up the allowed error with no fault at all.",
	Fix: "Raise `--epsilon`, or train a network that fits better. If noise in the targets inflates the measured ε′, give the " +
		"true one with `--nominal-error`. At 0, ε limits only how far faults move the output.",
	Fixture: Fixture{
		About: "The network is off by 0.5 on one row, and ε is 0.2.",
		Flags: "--data rows.csv --faults 1 --epsilon 0.2", network: Uniform(models.Sigmoid, 1),
		files: map[string]string{"rows.csv": "x,y\n0,1\n1,0.73\n"},
	},
	check: func(a *audit.Case) []string {
		t := a.Terms
		if t.Budget == nil || slices.Min(t.Budget) > 0 {
			return nil
		}
		return message("The network's own error ε′ = %s (%s) leaves nothing of ε = %s for faults.", audit.DescribeFigures(t.NominalError), t.NominalSource, audit.DescribeFigures(t.Epsilon))
	},
}

var notJudged = Rule{
	ID: "FT011", Name: "requirement-incomplete", Severity: audit.Error,
	Summary: "A threshold is set but cannot be judged",
	Reason: "The model's record requires an accuracy and its labelled rows are not at hand, the rows were trained on, the recorded ε′ was measured on " +
		"other weights, or the network as it was read may not be the one that runs: an unconfirmed chain, a 16-bit graph, " +
		"or a head that reorders classes. A gate must not pass what it never checked." + gateNote,
	Fix: "Add the flag, or make the export, that the finding names.",
	Fixture: Fixture{
		About: "The weights were edited after ε′ was recorded.",
		Flags: "--input-range=-1:1 --faults 1 --epsilon 0.2", network: Uniform(models.Sigmoid, 1),
		record: models.Record{Nominal: &models.Nominal{Error: models.PerOutput{0.01}, MeasuredOn: "101 grid points", Network: strings.Repeat("0", 64)}},
	},
	check: func(a *audit.Case) []string { return a.Unjudged },
}

var noCount = Rule{
	ID: "FT015", Name: "no-fault-count", Severity: audit.Note,
	Summary: "A threshold is set with no number of faults",
	Reason:  "A threshold alone is judged under one fault.",
	Fix:     "Add `--faults N` for another number.",
	Fixture: Fixture{
		About: "Only ε is set.",
		Flags: "--input-range=-1:1 --epsilon 0.2", network: Uniform(models.Sigmoid, 1),
	},
	check: func(a *audit.Case) []string {
		if !a.CountAssumed {
			return nil
		}
		return message("A threshold is set but no number of faults, so one fault is assumed.")
	},
}

var noRequirement = Rule{
	ID: "FT014", Name: "no-requirement", Severity: configs.RuleOff,
	Summary: "No requirement is set for the model",
	Reason: "A model with no threshold has no verdict, and passes. That suits a first look at it. In a gate it lets through a model " +
		"that no path pattern matches, so turn this rule up there.",
	Fix: "Set `--epsilon`, `--min-certified-accuracy`, `--spec` or `--max-fit`, or add the model to `.ftlint.yaml`.",
	Fixture: Fixture{
		About: "The rule is on, and only a fault count is set.",
		Flags: "--faults 1 --rule no-requirement=error", network: Uniform(models.Sigmoid, 1),
	},
	check: func(a *audit.Case) []string {
		if a.Terms.HasThreshold() {
			return nil
		}
		return message("This model has no ε, certified accuracy or property to meet, so it has no verdict.")
	},
}
