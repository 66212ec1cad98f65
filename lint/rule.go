package lint

import (
	"fmt"
	"slices"
	"strings"

	"ftnet/configs"
)

// Rule is one thing that ftlint looks for. Help and docs derive from these values.
type Rule struct {
	ID, Name string
	Severity Severity // unless the settings say otherwise
	Summary  string   // what it reports, in a line
	Reason   string   // why that matters, and exactly when it is reported
	Fix      string
	Fixture  Fixture // the smallest case that it reports

	check   func(*audit) []string // a message for each finding
	hardens bool                  // whether splitting neurons can cure it
}

// Rules lists every rule, by ID.
func Rules() []*Rule {
	return []*Rule{
		&violated, &notProved, &singlePoint, &outlierWeight, &steepActivation, &deadNeurons, &unboundedSignal,
		&noRoom, &outsideBox, &cancellingWeights, &notJudged, &lessTolerant, &staleRecord, &noRequirement, &noCount,
	}
}

// FindRule looks a rule up by its ID or name, in any letter case.
func FindRule(key string) (*Rule, error) {
	for _, rule := range Rules() {
		if strings.EqualFold(key, rule.ID) || strings.EqualFold(strings.ReplaceAll(key, "_", "-"), rule.Name) {
			return rule, nil
		}
	}
	return nil, fmt.Errorf("%q is not a rule: ftlint explain lists them", key)
}

// ruleLevels gives each rule's severity, by ID.
func ruleLevels(changes []configs.RuleLevel) (map[string]Severity, error) {
	levels := map[string]Severity{}
	for _, rule := range Rules() {
		levels[rule.ID] = rule.Severity
	}
	for _, change := range changes {
		rule, err := FindRule(change.Rule)
		if err != nil {
			return nil, err
		}
		levels[rule.ID] = Severity(change.Level)
	}
	return levels, nil
}

// check runs the rules that are on. The most severe findings come first.
func (a *audit) check(levels map[string]Severity) []Finding {
	findings := []Finding{}
	for _, rule := range Rules() {
		if levels[rule.ID] == configs.RuleOff {
			continue
		}
		for _, message := range rule.check(a) {
			finding := Finding{Rule: rule.ID, Severity: levels[rule.ID], Message: message}
			if rule.hardens {
				finding.Command = a.hardenCommand()
			}
			findings = append(findings, finding)
		}
	}
	order := []Severity{Error, Warning, Note}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return slices.Index(order, a.Severity) - slices.Index(order, b.Severity)
	})
	return findings
}

func message(format string, args ...any) []string { return []string{fmt.Sprintf(format, args...)} }
