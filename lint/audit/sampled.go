package audit

import (
	"fmt"

	"ftnet/internal/confidence"
	"ftnet/internal/figure"
	"ftnet/lint/inject"
	"ftnet/lint/protect"
)

// Population bounds shares of the population that the rows were drawn from, independently. It is sampled, and
// no part of a verdict. Each bound is one-sided, and holds on its own at the confidence.
type Population struct {
	Confidence float64 `json:"confidence"`
	// Accuracy is with no fault. Tolerant is the share of inputs that stay right under every fault set.
	AccuracyAtLeast *float64 `json:"accuracy_at_least,omitempty"`
	TolerantAtLeast *float64 `json:"tolerant_at_least,omitempty"`
	TolerantAtMost  *float64 `json:"tolerant_at_most,omitempty"`
	// WithinBudgetAtLeast is set if every row is proved to stay within the budget.
	WithinBudgetAtLeast *float64 `json:"within_budget_at_least,omitempty"`
	// A campaign's means, which allow for the choice of faults as well.
	FaultyAccuracyAtLeast *float64 `json:"faulty_accuracy_at_least,omitempty"`
	HarmAtMost            *float64 `json:"harm_at_most,omitempty"`
}

// Population carries shares of the rows over. Any may be nil, and the result is nil if all are.
func (d *Data) Population(level float64, healthy, certified, attacked *float64) *Population {
	bound := func(share *float64, side func(some, all int, level float64) float64) *float64 {
		if share == nil {
			return nil
		}
		return new(side(d.RowsIn(*share), d.Rows, level))
	}
	if healthy == nil && certified == nil && attacked == nil {
		return nil
	}
	return &Population{
		Confidence: level, AccuracyAtLeast: bound(healthy, confidence.AtLeast),
		TolerantAtLeast: bound(certified, confidence.AtLeast), TolerantAtMost: bound(attacked, confidence.AtMost),
	}
}

// PopulationOf carries a classifier's campaign over, and is nil for any other. Where faults were drawn,
// their interval's end takes half of the risk and the rows take the rest.
func PopulationOf(r *inject.Result, level float64) *Population {
	if r.SDCRate == nil {
		return nil
	}
	p := (&Data{Rows: r.Rows}).Population(level, r.HealthyAccuracy, nil, nil)
	if p == nil {
		p = &Population{Confidence: level}
	}
	if r.Plan.Sampled() {
		level = (1 + level) / 2
	}
	chance := 1.0
	if r.Rare != nil { // no row is harmed more often than a set has a fault
		chance = r.Rare.Chance
	}
	p.HarmAtMost = new(chance * confidence.MeanAtMost(min(r.Harm()/chance, 1), r.Rows, level))
	if r.Accuracy != nil {
		least := r.Accuracy.Value
		if r.Accuracy.Interval != nil {
			least = r.Accuracy.Interval.Lo
		}
		p.FaultyAccuracyAtLeast = new(confidence.MeanAtLeast(least, r.Rows, level))
	}
	return p
}

// Level is the confidence as a percentage.
func (p *Population) Level() string { return fmt.Sprintf("%.10g%%", 100*p.Confidence) }

// Describe puts the bounds into a clause. A list of protected bits may have been found on the very same rows.
func (p *Population) Describe(protected *protect.Protected) string {
	condition := ""
	if protected != nil && protected.Files != nil {
		condition = ", if other rows chose the protected bits"
	}
	var parts []string
	for _, bound := range []struct {
		share  *float64
		show   func(float64) string
		format string
	}{
		{p.AccuracyAtLeast, figure.PercentDown, "at least %s are right with no fault"},
		{p.TolerantAtLeast, figure.PercentDown, "at least %s stay right under every fault set"},
		{p.TolerantAtMost, figure.PercentUp, "at most %s do"},
		{p.WithinBudgetAtLeast, figure.PercentDown, "at least %s stay within the budget"},
		{p.FaultyAccuracyAtLeast, figure.PercentDown, "at least %s are right under random faults"},
		{p.HarmAtMost, figure.SmallPercentUp, "at most %s get another class or a NaN"},
	} {
		if bound.share != nil {
			parts = append(parts, fmt.Sprintf(bound.format, bound.show(*bound.share)))
		}
	}
	return fmt.Sprintf("of inputs drawn as the rows were, %s (each at %s confidence%s)", figure.List(parts), p.Level(), condition)
}

// Harm is what single flips were seen to do, by layer and bit. It is sampled, and bounds nothing.
type Harm struct {
	Rows int `json:"rows"` // or random points of the box
	// Classes says that a row with another top class counts as harmed.
	Classes bool `json:"classes"`
	// Probed says that the flips are a sample of their own, and not a campaign's trials.
	Probed bool          `json:"probed,omitempty"`
	Cells  []inject.Cell `json:"cells"`
}

// Population is the result's bounds, or nil. A sweep's are those of its worst campaign.
func (r *Result) Population() *Population {
	if r.Campaign != nil {
		return r.Campaign.Worst().Population
	}
	if r.Data != nil {
		return r.Data.Sampled
	}
	return nil
}
