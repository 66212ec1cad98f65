package report

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"ftnet/internal/figure"
	"ftnet/internal/lists"
	"ftnet/internal/plain"
	"ftnet/internal/table"
	"ftnet/lint/audit"
	"ftnet/lint/campaign"
	"ftnet/lint/inject"
	"ftnet/models/fault"
)

const worstShown = 3

// studyPage is the table of a study in the making.
type studyPage struct {
	page
	study *campaign.Study
	err   error
}

func writeStudyTable(w io.Writer, s *campaign.Study, results []*inject.Result) error {
	p, first := &studyPage{study: s}, results[0]
	shape := strings.ReplaceAll(campaign.CommaList(s.Widths), ",", "-")
	if s.InputShape != nil {
		shape = fmt.Sprintf("%s → %s → %d", figure.Axes(s.InputShape), figure.Count(len(s.Activations), "hidden layer"), s.Campaigns[0].Outputs)
	}
	fmt.Fprintf(p, "%s  %s, on %s of %s\n", plain.Line(s.Model.Path), shape, figure.Count(first.Rows, "row"), plain.Line(s.Data.Path))
	if s.ID != "" {
		p.paragraph("ID", s.ID)
	}
	if s.Quantised != nil {
		p.paragraph("Network", s.Quantised.Describe())
	}
	if first.Head != "" {
		p.paragraph("Outputs", "what the model returns, after its "+first.Head+" and any scaling")
	}
	if len(results) == 1 {
		p.campaign(first)
	} else {
		p.sweep(results)
	}
	p.WriteString("\n")
	if c := s.CriticalBits; c != nil {
		p.paragraph("Critical", describeCriticalBits(c, s.Rounding != ""))
	}
	if population := s.Population(first); population != nil && len(results) == 1 {
		p.paragraph("Sampled", population.Describe(s.Protected))
	}
	if s.Gated() {
		p.paragraph("Gate", campaign.DescribeGate(s, results))
	}
	if len(s.Assumptions) > 0 {
		p.paragraph("Assumed", strings.Join(s.Assumptions, " "))
	}
	p.paragraph("Note", campaign.DescribeStanding(s, first.Plan))
	_, err := io.WriteString(w, p.String())
	return errors.Join(p.err, err)
}

func describeCriticalBits(c *campaign.CriticalBits, integer bool) string {
	text := fmt.Sprintf("%s has the %s whose flip alone breaks a row", plain.Line(c.Path), figure.Count(c.Count, "bit"))
	if c.Budget != nil {
		text += ", where an output's budget is " + audit.DescribeFigures(c.Budget)
	}
	if !integer {
		text += ". Rounding may decide a close case"
	}
	return text + ". Other rows would find more: give the list to --protect, and lint the model on those."
}

func (p *studyPage) campaign(r *inject.Result) {
	p.lines("Faults", campaign.DescribeInFull(r.Plan))
	trials := p.study.DescribeTrials(r)
	if r.Rare != nil {
		trials += fmt.Sprintf(". Only %s of sets have a fault, so only such sets were drawn, and the figures are weighted by that chance.", percent(r.Rare.Chance))
	} else if campaign.RateOf(r.Plan) != nil || r.Plan.List != nil {
		mean := figure.Near(r.MeanFaults)
		if r.MeanFaults >= 1000 {
			mean = figure.Whole(int(math.Round(r.MeanFaults)))
		}
		trials += fmt.Sprintf(", with %s faults a set on average", mean)
	}
	p.paragraph("Trials", trials)
	p.summary(r)

	several := r.MeanFaults > 1 || campaign.RateOf(r.Plan) != nil && r.Rare == nil
	if len(r.Layers) > 1 && slices.ContainsFunc(r.Layers, func(part inject.Part) bool { return part.Sets < r.Sets }) {
		title := "By layer"
		if r.Rare != nil {
			title += ", given a fault there"
		} else if several {
			title += ": the sets with a fault there (--each-layer confines faults to one layer at a time)"
		}
		p.parts(title, "layer", r.Layers, func(part inject.Part) string { return fmt.Sprint(part.Layer) })
	}
	if len(r.Bits) > 1 {
		p.parts("By bit: the sets that flip it", "bit", r.Bits, func(part inject.Part) string { return fmt.Sprint(part.Bit) })
	}
	title, unit := "Most critical neurons", "the neuron or on a connection into it"
	if slices.ContainsFunc(r.Critical, func(part inject.Part) bool { return part.Channel }) {
		title, unit = "Most critical neurons and channels", "one or in its weights"
	}
	if several || !r.Plan.Aims(fault.OnNeuron) {
		title += ": the sets with a fault in " + unit
	}
	p.parts(title, "neuron", r.Critical, func(part inject.Part) string {
		return fault.Fault{Layer: part.Layer, Neuron: part.Neuron, Channel: part.Channel}.String()
	})
	p.trials(r, worstShown)
	p.chips(r)
}

// lines labels the first of some paragraphs.
func (p *studyPage) lines(label string, lines []string) {
	for _, line := range lines {
		p.paragraph(label, line)
		label = ""
	}
}

func (p *studyPage) summary(r *inject.Result) {
	var rows [][]string
	add := func(name string, show notation, e *inject.Estimate, healthy *float64) {
		if e == nil {
			return
		}
		rows = append(rows, []string{name, show.value(e), show.interval(e), ""})
		if healthy != nil {
			rows[len(rows)-1][3] = show(*healthy) + " with no faults"
		}
	}
	add("accuracy", finely(r.Accuracy), r.Accuracy, r.HealthyAccuracy)
	if r.Chips != nil {
		add("chips with at least "+percent(r.Chips.MinAccuracy), percent, &r.Chips.Share, nil)
	}
	add("changed top class (SDC)", percent, r.SDCRate, nil)
	add("NaN or Inf", percent, &r.NonFiniteRate, nil)
	if r.Rare != nil {
		add("accuracy, given a fault", percent, r.Rare.Accuracy, nil)
		add("SDC, given a fault", percent, r.Rare.SDCRate, nil)
		add("mean deviation, given a fault", number, r.Rare.MeanDeviation, nil)
	}
	add("squared error from the targets", number, r.MSE, r.HealthyMSE)
	add("mean deviation", number, r.MeanDeviation, nil)
	add("mean squared deviation", number, r.MeanSquaredDeviation, nil)
	if r.MeanDeviation != nil {
		for _, q := range r.Quantiles {
			add(fmt.Sprintf("%.4g%% of sets stay within", 100*q.Share), number, &q.Estimate, nil)
		}
		add("largest deviation seen", number, &inject.Estimate{Value: r.MaxDeviation}, nil)
	}
	p.WriteString("\n")
	p.grid(rows, 0, 2, 3)
}

// figureColumn is a figure in a table of several groups of fault sets.
type figureColumn struct {
	name string
	show notation
	of   func(*inject.Figures) *inject.Estimate
}

var (
	accuracyColumn  = figureColumn{"accuracy", percent, func(f *inject.Figures) *inject.Estimate { return f.Accuracy }}
	sdcColumn       = figureColumn{"SDC", percent, func(f *inject.Figures) *inject.Estimate { return f.SDCRate }}
	nonFiniteColumn = figureColumn{"NaN or Inf", percent, func(f *inject.Figures) *inject.Estimate { return &f.NonFiniteRate }}
	mseColumn       = figureColumn{"error²", number, func(f *inject.Figures) *inject.Estimate { return f.MSE }}
	squaredColumn   = figureColumn{"deviation²", number, func(f *inject.Figures) *inject.Estimate { return f.MeanSquaredDeviation }}
)

// compare draws a row for each group: its heading cells, then as many of the figures that say
// something as fit the page.
func (p *studyPage) compare(rows [][]string, groups []inject.Figures, columns ...figureColumn) {
	var left []int
	if at := slices.Index(rows[0], "name"); at >= 0 {
		left = append(left, at)
	}
	room := 2
	if !slices.ContainsFunc(groups, func(f inject.Figures) bool { return f.NonFiniteRate.Interval != nil }) {
		room = len(columns)
	}
	for _, c := range columns {
		empty := !slices.ContainsFunc(groups, func(f inject.Figures) bool {
			return c.of(&f) != nil && (c.name != nonFiniteColumn.name || c.of(&f).Value > 0)
		})
		if empty || room == 0 {
			continue
		}
		room, left, rows[0] = room-1, append(left, len(rows[0])+1), append(rows[0], c.name, "")
		for i := range groups {
			e, show := c.of(&groups[i]), c.show
			if c.name == accuracyColumn.name {
				show = finely(e)
			}
			rows[i+1] = append(rows[i+1], show.value(e), show.interval(e))
		}
	}
	rows[0] = append(rows[0], "largest")
	for i, f := range groups {
		rows[i+1] = append(rows[i+1], number(f.MaxDeviation))
	}
	p.grid(rows, left...)
}

func (p *studyPage) parts(title, heading string, parts []inject.Part, name func(inject.Part) string) {
	if len(parts) == 0 {
		return
	}
	fmt.Fprintf(p, "\n%s\n", title)
	rows := [][]string{{heading, "sets"}}
	for _, part := range parts {
		rows = append(rows, []string{name(part), figure.Whole(int(part.Sets))})
	}
	if heading != "bit" {
		p.nameLayers(rows, 1, lists.Map(parts, func(part inject.Part) []int { return []int{part.Layer} }))
	}
	p.compare(rows, lists.Map(parts, func(part inject.Part) inject.Figures { return part.Figures }), sdcColumn, nonFiniteColumn, squaredColumn)
}

// nameLayers inserts a column that names each row's one layer, unless it would be empty.
func (p *studyPage) nameLayers(rows [][]string, at int, layers [][]int) {
	names := lists.Map(layers, func(l []int) string {
		switch {
		case len(l) != 1:
			return ""
		case l[0] == 0:
			return string(inject.Inputs)
		}
		return p.study.LayerName(l[0])
	})
	if cmp.Or(names...) == "" {
		return
	}
	for i, name := range append([]string{"name"}, names...) {
		rows[i] = slices.Insert(rows[i], at, shortName(name))
	}
}

func (p *studyPage) sweep(results []*inject.Result) {
	first := results[0]
	var faults []string
	for _, r := range results { // a layer's campaign may lack some sources
		for _, line := range campaign.DescribeFaults(r.Plan, func(s fault.Hypothesis) string { return s.Model.String() + campaign.InLayers(s.Layers) }) {
			if !slices.Contains(faults, line) {
				faults = append(faults, line)
			}
		}
	}
	p.lines("Faults", faults)
	trials := p.study.DescribeTrials(first) + ", for each line"
	if slices.ContainsFunc(results, func(r *inject.Result) bool { return r.Rare != nil }) {
		trials += ". In a line with *, few sets have a fault, so only such sets were drawn, and the figures are weighted by their chance."
	}
	if !first.Plan.Exhaustive {
		p.paragraph("Trials", trials)
	}
	if first.HealthyAccuracy != nil {
		p.paragraph("No faults", "accuracy "+percent(*first.HealthyAccuracy))
	} else if first.HealthyMSE != nil {
		p.paragraph("No faults", "squared error "+number(*first.HealthyMSE))
	}
	rows := [][]string{{"faults", "layer"}}
	for _, r := range results {
		amounts := lists.Map(r.Plan.Sources, func(s fault.Hypothesis) string {
			if s.Model.Transient() {
				return "noise"
			} else if s.Count == nil {
				return fmt.Sprint("rate ", s.Rate)
			}
			return s.Count.String()
		})
		layers := "all"
		if r.Plan.Layers != nil {
			layers = campaign.CommaList(r.Plan.Layers)
		}
		rows = append(rows, []string{strings.Join(amounts, " + "), layers})
		if r.Rare != nil {
			rows[len(rows)-1][0] += " *"
		}
	}
	p.nameLayers(rows, 2, lists.Map(results, func(r *inject.Result) []int { return r.Plan.Layers }))
	chips := !slices.ContainsFunc(results, func(r *inject.Result) bool { return r.Chips == nil }) // a shard may have no trials
	if chips {
		rows[0] = append(rows[0], "chips ≥ "+percent(first.Chips.MinAccuracy))
		for i, r := range results {
			rows[i+1] = append(rows[i+1], strings.TrimSpace(percent(r.Chips.Share.Value)+" "+notation(percent).interval(&r.Chips.Share)))
		}
	}
	p.WriteString("\n")
	p.compare(rows, lists.Map(results, func(r *inject.Result) inject.Figures { return r.Figures }),
		accuracyColumn, nonFiniteColumn, sdcColumn, mseColumn, squaredColumn)
	p.trials(slices.MaxFunc(results, func(a, b *inject.Result) int { return cmp.Compare(a.MaxDeviation, b.MaxDeviation) }), 1)
	if chips {
		p.chips(slices.MinFunc(results, func(a, b *inject.Result) int { return cmp.Compare(a.Chips.WorstAccuracy, b.Chips.WorstAccuracy) }))
	}
}

func (p *studyPage) grid(rows [][]string, left ...int) {
	text, err := table.Table{Rows: rows, Left: left, Roomy: true}.Draw()
	p.err = errors.Join(p.err, err)
	p.WriteString(text)
}
