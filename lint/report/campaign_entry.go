package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ftnet/internal/figure"
	"ftnet/internal/lists"
	"ftnet/internal/table"
	"ftnet/lint/audit"
	"ftnet/lint/campaign"
	"ftnet/lint/inject"
	"ftnet/models"
	"ftnet/models/fault"
)

// The wording of a campaign that is an entry of a report. The terminal, Markdown and HTML share it.

// grid is a table with a caption.
type grid struct {
	caption string
	columns []column
}

// gridOf leaves out the columns that would be empty.
func gridOf(caption string, header []string, rows [][]string) grid {
	g := grid{caption: caption}
	for i, name := range header {
		c := column{name: name, cells: lists.Map(rows, func(row []string) string { return cmp.Or(row[i], none) })}
		if slices.ContainsFunc(c.cells, func(cell string) bool { return cell != none }) {
			g.columns = append(g.columns, c)
		}
	}
	return g
}

func campaignTerms(r *audit.Result) (lines []line) {
	c, first := r.Campaign, r.Campaign.Runs[0]
	faults := campaign.DescribeInFull(first.Plan)
	if len(c.Runs) > 1 {
		faults = campaign.DescribeFaults(first.Plan, func(s fault.Hypothesis) string { return s.Model.String() + campaign.InLayers(s.Layers) })
	}
	trials := campaign.DescribeTrials(first.Plan, first.Trials)
	if len(c.Runs) > 1 {
		trials = fmt.Sprintf("%d campaigns; the first has %s", len(c.Runs), trials)
	}
	if slices.ContainsFunc(c.Runs, func(run *audit.Run) bool { return run.Rare != nil }) {
		trials += ". Where few sets have a fault, only such sets were drawn, and the figures are weighted by their chance"
	}
	lines = []line{{label: "Faults", text: strings.Join(faults, "; and ")}, {label: "Trials", text: trials}}
	if p := c.Protected; p != nil {
		lines = append(lines, line{label: "Protected", text: fmt.Sprintf("%s: %s", strings.Join(p.What, ", "), p.Share)})
	}
	if first.Head != "" {
		lines = append(lines, line{label: "Outputs", text: "what the model returns, after its " + first.Head + " and any scaling"})
	}
	if r.Quantised != nil {
		lines = append(lines, line{label: "Network", text: r.Quantised.Describe()})
	}
	return append(lines, line{label: "Data", text: describeData(r.Data)})
}

// estimate writes a figure and its interval. Either may be missing.
func (show notation) estimate(value *float64, interval *models.Interval) (text, span string) {
	if value == nil {
		return "", ""
	}
	return show(*value), show.interval(&inject.Estimate{Interval: interval})
}

func (show notation) inOneCell(value *float64, interval *models.Interval) string {
	text, span := show.estimate(value, interval)
	return strings.TrimSpace(text + " " + span)
}

func accuracyNotation(f audit.Figures) notation {
	return finely(&inject.Estimate{Interval: f.AccuracyCI})
}

// campaignSummary has a line for each figure of one campaign, or for each campaign of a sweep.
func campaignSummary(c *audit.Campaign) grid {
	var rows [][]string
	if len(c.Runs) > 1 {
		for _, run := range c.Runs {
			row := append([]string{campaign.DescribeSources(run.Plan) + campaign.InLayers(run.Plan.Layers)}, figureCells(run.Figures, c.Worst().Figures)...)
			chips := ""
			if run.Chips != nil {
				chips = notation(percent).inOneCell(&run.Chips.Share, run.Chips.ShareCI)
			}
			rows = append(rows, append(row, chips))
		}
		return gridOf("Each campaign", slices.Concat([]string{"Faults"}, figureHeader, []string{"Chips that keep the accuracy"}), rows)
	}
	run := c.Runs[0]
	add := func(name string, show notation, value *float64, interval *models.Interval, healthy *float64) {
		if text, span := show.estimate(value, interval); value != nil {
			without, _ := show.estimate(healthy, nil)
			rows = append(rows, []string{name, text, span, without})
		}
	}
	add("Accuracy", accuracyNotation(run.Figures), run.Accuracy, run.AccuracyCI, run.HealthyAccuracy)
	if chips := run.Chips; chips != nil {
		add("Chips with an accuracy of at least "+percent(chips.MinAccuracy), percent, &chips.Share, chips.ShareCI, nil)
	}
	add("Changed top class (SDC)", percent, run.SDC, run.SDCCI, nil)
	add("NaN or Inf", percent, run.NonFinite, run.NonFiniteCI, nil)
	if rare := run.Rare; rare != nil {
		add("Sets with any fault", percent, &rare.Chance, nil, nil)
		add("SDC, given a fault", percent, rare.SDC, rare.SDCCI, nil)
	}
	add("Squared error from the targets", number, run.MSE, run.MSECI, run.HealthyMSE)
	add("Mean deviation", number, run.Mean, run.MeanCI, nil)
	for _, q := range run.Quantiles {
		if run.Mean != nil {
			add(fmt.Sprintf("%.4g%% of sets stay within", 100*q.Share), number, &q.Deviation, q.CI, nil)
		}
	}
	add("Largest deviation seen", number, run.Max, nil, nil)
	return gridOf("Over all trials", []string{"Figure", "Measured", fmt.Sprintf("%.10g%% interval", 100*c.Confidence), "With no fault"}, rows)
}

var figureHeader = []string{"Sets", "Accuracy", "SDC", "NaN or Inf", "Mean deviation", "Largest"}

// figureCells leaves out what would say little beside the figures of the whole.
func figureCells(f, whole audit.Figures) []string {
	cells := []string{figure.Whole(int(f.Sets)), accuracyNotation(f).inOneCell(f.Accuracy, f.AccuracyCI), notation(percent).inOneCell(f.SDC, f.SDCCI), "", "", ""}
	if *whole.NonFinite > 0 || *f.NonFinite > 0 {
		cells[3] = notation(percent).inOneCell(f.NonFinite, f.NonFiniteCI)
	}
	if f.SDC == nil {
		cells[4] = notation(number).inOneCell(f.Mean, f.MeanCI)
	}
	cells[5], _ = notation(number).estimate(f.Max, nil)
	return cells
}

// campaignParts breaks a campaign down by layer, bit and neuron: the worst of those whose sets have few faults.
// charted says that a chart has its bits.
func campaignParts(c *audit.Campaign, charted bool) (grids []grid) {
	sparse := &audit.Campaign{Runs: slices.DeleteFunc(slices.Clone(c.Runs), func(run *audit.Run) bool { return !run.Sparse() })}
	if len(sparse.Runs) == 0 {
		return nil
	}
	run := sparse.Worst()
	add := func(caption, heading string, parts []audit.Part, place func(audit.Part) string) {
		if len(parts) < 2 || !slices.ContainsFunc(parts, func(p audit.Part) bool { return p.Sets < run.Sets }) {
			return
		}
		if len(c.Runs) > 1 {
			caption += ", under " + campaign.DescribeSources(run.Plan) + campaign.InLayers(run.Plan.Layers)
		}
		grids = append(grids, gridOf(caption, append([]string{heading, nameColumn}, figureHeader...), lists.Map(parts, func(p audit.Part) []string {
			p.Accuracy = nil
			return append([]string{place(p), shortName(p.Name)}, figureCells(p.Figures, run.Figures)...)
		})))
	}
	add("The sets with a fault in each layer", "Layer", run.Layers, func(p audit.Part) string { return fmt.Sprint(*p.Layer) })
	if !charted {
		add("The sets that flip each bit", "Bit", run.Bits, func(p audit.Part) string { return fmt.Sprint(*p.Bit) })
	}
	add("The sets with a fault in the most critical neurons or channels", "Site", run.Critical, func(p audit.Part) string {
		return fault.Fault{Layer: *p.Layer, Neuron: *p.Neuron, Channel: p.Channel}.String()
	})
	return grids
}

// campaignTrials names the worst trials, each followed by its replay.
func campaignTrials(c *audit.Campaign) (lines []line) {
	run := c.Worst()
	add := func(label, replay, format string, values ...any) {
		lines = append(lines, line{label: label, text: fmt.Sprintf(format, values...)}, line{"Replay", replay, true})
	}
	if len(run.Worst) > 0 {
		t := run.Worst[0]
		add("Worst", t.Replay, "trial %d gives a deviation of %s on row %d, with %s", t.Trial, figure.Near(*t.Deviation), t.Row, figure.Count(t.FaultCount, "fault"))
	}
	if t := run.FirstNonFinite; t != nil {
		add("Overflow", t.Replay, "trial %d gives NaN or Inf on row %d", t.Trial, t.Row)
	}
	if chips := run.Chips; chips != nil {
		add("Chips", chips.Worst.Replay, "the worst is trial %d, with an accuracy of %s", chips.Worst.Trial, percent(chips.Worst.Accuracy))
	}
	return lines
}

// campaignEntry is what the terminal shows of a listed campaign. ftlint inject --requirement has the rest.
func (p *page) campaignEntry(r *audit.Result) error {
	p.lines(campaignTerms(r))
	summary := campaignSummary(r.Campaign).columns
	text, err := table.Table{Header: lists.Map(summary, func(c column) string { return c.name }), Rows: rowsOf(summary), Left: []int{0}}.Draw()
	fmt.Fprintf(p, "\n%s\n", text)
	p.lines(populationLines(r))
	p.verdict(r)
	p.lines(campaignTrials(r.Campaign))
	return err
}
