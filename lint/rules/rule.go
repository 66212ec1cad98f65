// Package rules has what ftlint looks for. A rule only describes a result: it can fail it, but never pass it.
package rules

import (
	"fmt"
	"slices"
	"strings"

	"ftnet/configs"
	"ftnet/lint/advice"
	"ftnet/lint/audit"
)

// Rule is one thing that ftlint looks for. Help and docs derive from these values.
type Rule struct {
	ID, Name string
	Severity audit.Severity // unless the settings say otherwise
	Summary  string         // what it reports, in a line
	Reason   string         // why that matters, and exactly when it is reported
	Fix      string
	Fixture  Fixture // the smallest case that it reports

	check   func(*audit.Case) []string // a message for each finding
	hardens bool                       // whether splitting neurons can cure it
}

// All lists every rule, by ID.
func All() []*Rule {
	return []*Rule{
		&violated, &notProved, &singlePoint, &outlierWeight, &steepActivation, &deadNeurons, &unboundedSignal,
		&noRoom, &outsideBox, &cancellingWeights, &notJudged, &lessTolerant, &staleRecord, &noRequirement, &noCount,
	}
}

// Find looks a rule up by its ID or name, in any letter case.
func Find(key string) (*Rule, error) {
	for _, rule := range All() {
		if strings.EqualFold(key, rule.ID) || strings.EqualFold(strings.ReplaceAll(key, "_", "-"), rule.Name) {
			return rule, nil
		}
	}
	return nil, fmt.Errorf("%q is not a rule: ftlint explain lists them", key)
}

// Levels has each rule's severity, by ID.
type Levels map[string]audit.Severity

// LevelsOf applies the settings to the rules' own severities.
func LevelsOf(changes []configs.RuleLevel) (Levels, error) {
	levels := Levels{}
	for _, rule := range All() {
		levels[rule.ID] = rule.Severity
	}
	for _, change := range changes {
		rule, err := Find(change.Rule)
		if err != nil {
			return nil, err
		}
		levels[rule.ID] = audit.Severity(change.Level)
	}
	return levels, nil
}

// Check runs the rules that are on. The most severe findings come first.
func Check(a *audit.Case, levels Levels) []audit.Finding {
	findings := []audit.Finding{}
	for _, rule := range All() {
		if levels[rule.ID] == configs.RuleOff {
			continue
		}
		for _, message := range rule.check(a) {
			finding := audit.Finding{Rule: rule.ID, Severity: levels[rule.ID], Message: message}
			if rule.hardens {
				finding.Command = advice.HardenCommand(a)
			}
			findings = append(findings, finding)
		}
	}
	order := []audit.Severity{audit.Error, audit.Warning, audit.Note}
	slices.SortStableFunc(findings, func(a, b audit.Finding) int {
		return slices.Index(order, a.Severity) - slices.Index(order, b.Severity)
	})
	return findings
}

func message(format string, args ...any) []string { return []string{fmt.Sprintf(format, args...)} }
