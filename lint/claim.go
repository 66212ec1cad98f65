package lint

import (
	"fmt"
	"strings"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
	"ftnet/models/fault"
)

func (a *assembly) claim() string {
	opening, parts := "With ", []string(nil)
	if a.NotJudged() {
		opening = "Not judged, so nothing is certified: these figures may not hold in use. With "
	}
	// Beside a failure rate, a count with no threshold of its own only informs.
	if a.Reliability == nil || a.CountVerdict != "" && (!a.job.asksOnlyRate() || a.Terms.OnlyRate() && a.CountVerdict != prove.Certified && !a.NotJudged()) {
		parts = append(parts, a.countClause())
	}
	if a.Reliability != nil {
		parts = append(parts, a.Terms.DescribeUpsets()+", "+a.rateClause())
	}
	return fmt.Sprintf("%s%s (%s).", opening, strings.Join(parts, "; and with "), strings.Join(a.caveats(), "; "))
}

// countClause says what is shown under the count of faults, or else under one.
func (a *assembly) countClause() string {
	r := a.Requirement
	if r == nil {
		worst := audit.Bound(0)
		for _, layer := range a.Layers {
			worst = max(worst, layer.ProvedBound)
		}
		return a.conditions(fault.Count{1}) + ", " + a.bracketClause(audit.Output{ProvedBound: worst})
	}
	var clauses []string
	if r.Safety != nil {
		clauses = append(clauses, a.propertyClause())
	}
	if a.Data != nil && a.Data.CertifiedAccuracy != nil {
		clauses = append(clauses, a.accuracyClause())
	}
	if r.Budget != nil || clauses == nil {
		clauses = append(clauses, a.errorClause())
	}
	return a.conditions(a.Terms.Count) + ", " + strings.Join(clauses, "; and ")
}

// conditions names the faults, and any noise on the inputs.
func (a *assembly) conditions(count fault.Count) string {
	if a.Terms.Radius > 0 {
		return a.Terms.Describe(count) + " and " + a.Terms.DescribeRadius()
	}
	return a.Terms.Describe(count)
}

// domain names the inputs that the claim covers, after "at any" or "at one".
func (a *assembly) domain() string {
	switch {
	case a.Terms.Scope == configs.DataScope:
		return "of the " + figure.Count(a.Data.Rows, "row")
	case a.Terms.Box == nil:
		return "input"
	}
	return "input in the box"
}

func (a *assembly) errorClause() string {
	o := a.Requirement.Tightest()
	some, budget := "an output", "the budget"
	if o.Name != "" {
		some, budget = o.Name, "its budget"
	}
	switch verdict := o.Verdict(); {
	case verdict == "", a.NotJudged():
		return a.bracketClause(o)
	case *o.Budget < 0:
		return fmt.Sprintf("or with none, the network's own error ε′ = %s is over ε = %s", audit.DescribeFigures(a.Terms.NominalError), audit.DescribeFigures(a.Terms.Epsilon))
	case verdict == prove.Violated && *o.WitnessError == fault.Broken:
		return fmt.Sprintf("an output becomes NaN or infinite at one %s, which no budget allows", a.domain())
	case verdict == prove.Violated:
		seen, limit := figure.Beside(*o.WitnessError, *o.Budget)
		return fmt.Sprintf("%s moves by %s at one %s, which is over %s of %s", some, seen, a.domain(), budget, limit)
	case verdict == prove.Unknown:
		return fmt.Sprintf("%s, which neither meets nor breaks %s of %s", a.bracketClause(o), budget, figure.Near(*o.Budget))
	}
	proved, limit := figure.Beside(float64(o.ProvedBound), *o.Budget)
	if o.Name != "" {
		return fmt.Sprintf("no output moves by more than its budget at any %s, and %s, which comes closest, by at most %s of %s", a.domain(), o.Name, proved, limit)
	}
	return fmt.Sprintf("no output moves by more than %s at any %s, which is within the budget of %s", proved, a.domain(), limit)
}

func (a *assembly) bracketClause(o audit.Output) string {
	some, none, again := "an output", "no output moves by more than", "one"
	if o.Name != "" {
		some, none, again = o.Name, o.Name+" moves by no more than", "it"
	}
	clause := fmt.Sprintf("no limit is proved on how far %s moves", some)
	if o.ProvedBound.Finite() {
		clause = fmt.Sprintf("%s %s at any %s", none, figure.Up(float64(o.ProvedBound)), a.domain())
	}
	if o.WitnessError != nil && *o.WitnessError == fault.Broken {
		clause += ", and an output was seen to become NaN or infinite"
	} else if o.WitnessError != nil {
		clause += fmt.Sprintf(", and %s was seen to move by %s", again, figure.Down(*o.WitnessError))
	}
	return clause
}

func (a *assembly) accuracyClause() string {
	certified, attacked, rows := *a.Data.CertifiedAccuracy, *a.Data.AttackedAccuracy, figure.Count(a.Data.Rows, "row")
	clause := fmt.Sprintf("at least %s (proved) and at most %s (attacked) of the %s stay right", figure.PercentDown(certified), figure.PercentUp(attacked), rows)
	if certified == attacked {
		clause = fmt.Sprintf("exactly %s of the %s (%s) stay right", figure.Whole(a.Data.RowsIn(certified)), rows, figure.PercentDown(certified))
	}
	required := a.Terms.MinCertifiedAccuracy
	if required == nil || a.Unjudged != nil && attacked >= *required {
		return clause
	}
	outcome := "neither meets nor breaks"
	if certified >= *required {
		outcome = "meets"
	} else if attacked < *required {
		outcome = "misses"
	}
	return fmt.Sprintf("%s, which %s the required %s%%", clause, outcome, figure.Near(100**required))
}
