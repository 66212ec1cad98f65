package html

import (
	"cmp"
	"fmt"
	"slices"

	"ftnet/internal/chart"
	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/models"
)

// campaignTiles are all of the kind "sampled": nothing in a campaign is proved.
func campaignTiles(c *audit.Campaign) (row []Tile) {
	run := c.Worst()
	note := "over all trials and rows"
	if len(c.Runs) > 1 {
		note = fmt.Sprintf("in the worst of %d campaigns", len(c.Runs))
	}
	switch harm := run.Harm(); {
	case harm != nil:
		row = append(row, Tile{"sampled", "Harmed answers", figure.Percent(*harm), "another class or no number, " + note})
	case run.Mean != nil:
		row = append(row, Tile{"sampled", "Mean deviation", figure.Near(*run.Mean), note}, Tile{"sampled", "Largest deviation", figure.Near(*run.Max), "a fault set that was not drawn can do worse"})
	}
	if run.Gated != nil {
		upper, limit := figure.Beside(100**run.Gated, 100**c.MaxSDCRate)
		if !run.Sampled {
			return append(row, Tile{"required", "Harmed answers", limit + "%", "the share must stay within this"})
		}
		return append(row, Tile{"sampled", "Upper end", upper + "%", fmt.Sprintf("of its %.10g%% confidence interval", 100*c.Confidence)},
			Tile{"required", "Harmed answers", limit + "%", "the upper end must stay within this"})
	}
	if run.Accuracy != nil {
		row = append(row, Tile{"sampled", "Accuracy", figure.Percent(*run.Accuracy), "against " + figure.Percent(*run.HealthyAccuracy) + " with no fault"})
	}
	if chips := run.Chips; chips != nil {
		row = append(row, Tile{"sampled", "Chips", figure.Percent(chips.Share), "keep an accuracy of " + figure.Percent(chips.MinAccuracy)})
	}
	return row
}

// SweepFigure charts a campaign's harm against the fault rate. It is nil unless the rate alone is swept.
func (e Entry) SweepFigure() *Figure {
	runs, series := e.Campaign.Runs, chart.Series{Name: fmt.Sprintf("Sampled, with its %.10g%% interval", 100*e.Campaign.Confidence)}
	y := chart.Axis{Label: "Answers with another class", Percent: true}
	for _, run := range runs {
		value, interval := run.SDC, run.SDCCI
		if value == nil {
			value, interval, y = run.Mean, run.MeanCI, chart.Axis{Label: "Mean deviation"}
		}
		if len(runs) == 1 || run.FaultRate == nil || value == nil || !slices.Equal(run.Plan.Layers, runs[0].Plan.Layers) {
			return nil
		}
		interval = cmp.Or(interval, new(models.Point(*value)))
		series.Points = append(series.Points, chart.Point{X: *run.FaultRate, Y: *value, Low: interval.Lo, High: interval.Hi})
	}
	slices.SortFunc(series.Points, func(a, b chart.Point) int { return cmp.Compare(a.X, b.X) })
	lowest, highest := series.Points[0].X, series.Points[len(runs)-1].X
	x := chart.Axis{Label: "Chance that each site is faulty", Log: lowest > 0 && highest > 20*lowest}
	return new(newFigure(chart.Chart{Title: "Harm against the fault rate", X: x, Y: y, Series: []chart.Series{series}}, "Only the marked rates were run."))
}

// Share is one figure of the rows, beside what it says of their population.
type Share struct{ What, Kind, OnRows, Bound string }

// Shares has a line for each bound of the population.
func (e Entry) Shares() (all []Share) {
	p, d, run := e.Population(), e.Data, &audit.Run{HealthyAccuracy: e.Data.Accuracy}
	if e.Campaign != nil {
		run = e.Campaign.Worst()
	}
	faults := ""
	if t := e.Terms; t != nil && t.Count != nil {
		faults = t.Describe(t.Count)
	}
	atLeast := func(share float64) string { return "at least " + figure.PercentDown(share) }
	atMost := func(share float64) string { return "at most " + figure.SmallPercentUp(share) }
	add := func(what, kind string, seen *float64, show func(float64) string, bound *float64, limit func(float64) string) {
		if bound != nil {
			all = append(all, Share{what, kind, show(*seen), limit(*bound)})
		}
	}
	add("Right with no fault", "", run.HealthyAccuracy, figure.PercentDown, p.AccuracyAtLeast, atLeast)
	add("Right with "+faults, "proved", d.CertifiedAccuracy, atLeast, p.TolerantAtLeast, atLeast)
	add("Right with "+faults, "witnessed", d.AttackedAccuracy, atMost, p.TolerantAtMost, atMost)
	add("Within the budget with "+faults, "proved", new(1.0), figure.PercentDown, p.WithinBudgetAtLeast, atLeast)
	add("Right under random faults", "sampled", run.Accuracy, figure.Percent, p.FaultyAccuracyAtLeast, atLeast)
	add("Another class or no number under random faults", "sampled", run.Harm(), figure.Percent, p.HarmAtMost, atMost)
	return all
}
