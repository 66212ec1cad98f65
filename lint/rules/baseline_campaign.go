package rules

import (
	"cmp"
	"maps"
	"strings"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/lint/inject"
	"ftnet/models"
)

// CheckCampaign runs the one rule that speaks of a campaign.
func CheckCampaign(now, baseline *audit.Result, levels Levels) []audit.Finding {
	findings := []audit.Finding{}
	for _, text := range checkBaseline(&audit.Case{Result: now, Baseline: baseline}) {
		if levels[BaselineID] != configs.RuleOff {
			findings = append(findings, audit.Finding{Rule: BaselineID, Severity: levels[BaselineID], Message: text})
		}
	}
	return findings
}

// campaignLosses counts a figure as worse only if its whole interval is over the baseline's.
func campaignLosses(old, now *audit.Campaign) []string {
	faults := func(c *audit.Campaign) audit.Leaves {
		var plans []inject.Plan
		for _, run := range c.Runs {
			plan := cmp.Or(run, &audit.Run{}).Plan
			plan.Trials, plan.Exhaustive, plan.Seed, plan.NeverEmpty = 0, false, 0, false
			plans = append(plans, plan)
		}
		leaves, _ := audit.LeavesOf([]any{plans, audit.Terms{Protected: c.Protected}.ProtectedItems()}) // they were stored, or can be
		maps.DeleteFunc(leaves, func(path string, _ any) bool { return strings.Contains(path, ".protect") })
		return leaves
	}
	if !maps.Equal(faults(old), faults(now)) {
		return message("The baseline's campaign has other faults or protection, so the two cannot be compared.")
	}
	for i, is := range now.Runs {
		was := old.Runs[i]
		for _, f := range []struct {
			name         string
			was, is      *float64
			before, span *models.Interval
		}{
			{"share of rows with another class", was.SDC, is.SDC, was.SDCCI, is.SDCCI},
			{"share of rows with a NaN", was.NonFinite, is.NonFinite, was.NonFiniteCI, is.NonFiniteCI},
			{"mean deviation", was.Mean, is.Mean, was.MeanCI, is.MeanCI},
		} {
			if f.was == nil || f.is == nil || f.is == is.Mean && is.SDC != nil {
				continue
			}
			if grew(cmp.Or(f.before, new(models.Point(*f.was))).Hi, cmp.Or(f.span, new(models.Point(*f.is))).Lo, noticeable) {
				return message("Since the baseline, the campaign's %s rose from %s to %s.", f.name, figure.Near(*f.was), figure.Near(*f.is))
			}
		}
	}
	return nil
}
