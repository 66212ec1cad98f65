package writeup

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"

	"ftnet/internal/figure"
	"ftnet/internal/plain"
	"ftnet/lint/inject"
)

const (
	pageWidth, labelWidth = 100, 10
	worstShown            = 3
)

type page struct {
	strings.Builder
	study *Study
	err   error
}

func (s *Study) writeTable(w io.Writer, results []*inject.Result) error {
	p, first := &page{study: s}, results[0]
	fmt.Fprintf(p, "%s  %s, on %s of %s\n", plain.Line(s.Model.Path), strings.ReplaceAll(list(s.Widths), ",", "-"),
		figure.Count(first.Rows, "row"), plain.Line(s.Data.Path))
	if first.Head != "" {
		p.paragraph("Outputs", "what the model returns, after its "+first.Head+" and any scaling")
	}
	if len(results) == 1 {
		p.campaign(first)
	} else {
		p.sweep(results)
	}
	p.WriteString("\n")
	if len(s.Assumptions) > 0 {
		p.paragraph("Assumed", strings.Join(s.Assumptions, " "))
	}
	p.paragraph("Note", s.describeStanding(first.Plan))
	_, err := io.WriteString(w, p.String())
	return errors.Join(p.err, err)
}

func (p *page) paragraph(label, text string) {
	for _, line := range plain.Wrap(plain.Line(text), pageWidth-labelWidth) {
		fmt.Fprintf(p, "%-*s%s\n", labelWidth, label, line)
		label = ""
	}
}

func (p *page) campaign(r *inject.Result) {
	faults := describeSources(r.Plan)
	if r.Plan.Layers != nil {
		faults += " in layer " + list(r.Plan.Layers)
	}
	if rateOf(r.Plan) != nil {
		faults += fmt.Sprintf(" (%.4g faults a set)", r.MeanFaults)
	}
	p.paragraph("Faults", strings.Join(append([]string{faults}, describeDetails(r.Plan)...), ", "))
	p.paragraph("Trials", p.study.describeTrials(r))
	p.summary(r)

	several := r.MeanFaults > 1 || rateOf(r.Plan) != nil
	if len(r.Layers) > 1 {
		title := "By layer"
		if several {
			title += ": the sets with a fault there (--each-layer confines faults to one layer at a time)"
		}
		p.parts(title, "layer", r.Layers, func(part inject.Part) string { return fmt.Sprint(part.Layer) })
	}
	if len(r.Bits) > 1 {
		p.parts("By bit: the sets that flip it", "bit", r.Bits, func(part inject.Part) string { return fmt.Sprint(part.Bit) })
	}
	title := "Most critical neurons"
	if several || r.Plan.Sources[0].Model.OnConnections() {
		title += ": the sets with a fault in the neuron or on a connection into it"
	}
	p.parts(title, "neuron", r.Critical, func(part inject.Part) string { return fmt.Sprintf("%d:%d", part.Layer, part.Neuron) })
	p.trials(r, worstShown)
}

func (p *page) summary(r *inject.Result) {
	var rows [][]string
	add := func(name string, show style, e *inject.Estimate, healthy *float64) {
		if e == nil {
			return
		}
		rows = append(rows, []string{name, show.value(e), show.interval(e), ""})
		if healthy != nil {
			rows[len(rows)-1][3] = show(*healthy) + " with no faults"
		}
	}
	add("accuracy", percent, r.Accuracy, r.HealthyAccuracy)
	add("changed top class (SDC)", percent, r.SDCRate, nil)
	add("NaN or Inf", percent, &r.NonFiniteRate, nil)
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
	p.grid(rows, []tw.Align{tw.AlignLeft, tw.AlignRight, tw.AlignLeft, tw.AlignLeft})
}

// column is a figure in a table of several groups of fault sets.
type column struct {
	name string
	show style
	of   func(*inject.Figures) *inject.Estimate
}

var (
	accuracyColumn  = column{"accuracy", percent, func(f *inject.Figures) *inject.Estimate { return f.Accuracy }}
	sdcColumn       = column{"SDC", percent, func(f *inject.Figures) *inject.Estimate { return f.SDCRate }}
	nonFiniteColumn = column{"NaN or Inf", percent, func(f *inject.Figures) *inject.Estimate { return &f.NonFiniteRate }}
	mseColumn       = column{"error²", number, func(f *inject.Figures) *inject.Estimate { return f.MSE }}
	squaredColumn   = column{"deviation²", number, func(f *inject.Figures) *inject.Estimate { return f.MeanSquaredDeviation }}
)

// compare draws a row for each group: its heading cells, then as many of the figures that say
// something as fit the page.
func (p *page) compare(rows [][]string, groups []inject.Figures, columns ...column) {
	aligns := slices.Repeat([]tw.Align{tw.AlignRight}, len(rows[0]))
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
		room, rows[0], aligns = room-1, append(rows[0], c.name, ""), append(aligns, tw.AlignRight, tw.AlignLeft)
		for i := range groups {
			e := c.of(&groups[i])
			rows[i+1] = append(rows[i+1], c.show.value(e), c.show.interval(e))
		}
	}
	rows[0] = append(rows[0], "largest")
	for i, f := range groups {
		rows[i+1] = append(rows[i+1], number(f.MaxDeviation))
	}
	p.grid(rows, append(aligns, tw.AlignRight))
}

func (p *page) parts(title, heading string, parts []inject.Part, name func(inject.Part) string) {
	if len(parts) == 0 {
		return
	}
	fmt.Fprintf(p, "\n%s\n", title)
	rows := [][]string{{heading, "sets"}}
	for _, part := range parts {
		rows = append(rows, []string{name(part), figure.Whole(int(part.Sets))})
	}
	p.compare(rows, mapped(parts, func(part inject.Part) inject.Figures { return part.Figures }), sdcColumn, nonFiniteColumn, squaredColumn)
}

func (p *page) sweep(results []*inject.Result) {
	first := results[0]
	names := strings.Join(mapped(first.Plan.Sources, func(s inject.Source) string { return string(s.Model) }), " and ")
	p.paragraph("Faults", strings.Join(append([]string{names}, describeDetails(first.Plan)...), ", "))
	if !first.Plan.Exhaustive {
		p.paragraph("Trials", p.study.describeTrials(first)+", for each line")
	}
	if first.HealthyAccuracy != nil {
		p.paragraph("No faults", "accuracy "+percent(*first.HealthyAccuracy))
	} else if first.HealthyMSE != nil {
		p.paragraph("No faults", "squared error "+number(*first.HealthyMSE))
	}
	rows := [][]string{{"faults", "layer"}}
	for _, r := range results {
		amounts := mapped(r.Plan.Sources, func(s inject.Source) string {
			if s.Count == nil {
				return fmt.Sprint("rate ", s.Rate)
			}
			return s.Count.String()
		})
		layers := "all"
		if r.Plan.Layers != nil {
			layers = list(r.Plan.Layers)
		}
		rows = append(rows, []string{strings.Join(amounts, " + "), layers})
	}
	p.WriteString("\n")
	p.compare(rows, mapped(results, func(r *inject.Result) inject.Figures { return r.Figures }),
		accuracyColumn, nonFiniteColumn, sdcColumn, mseColumn, squaredColumn)
	p.trials(slices.MaxFunc(results, func(a, b *inject.Result) int { return cmp.Compare(a.MaxDeviation, b.MaxDeviation) }), 1)
}

func (p *page) trials(r *inject.Result, count int) {
	show := func(label, effect string, t inject.Trial) {
		const listed = 3
		faults := strings.Join(t.Faults[:min(listed, len(t.Faults))], " ")
		if t.FaultCount > listed {
			faults += fmt.Sprintf(" and %s more", figure.Whole(t.FaultCount-listed))
		}
		p.paragraph(label, fmt.Sprintf("trial %d gives %s on row %d: %s", t.Number, effect, t.Row, faults))
		fmt.Fprintf(p, "%*s  %s\n", labelWidth, "", plain.Line(p.study.replay(r.Plan, t)))
	}
	if len(r.Worst) > 0 || r.NonFinite != nil {
		p.WriteString("\n")
	}
	label := "Worst"
	for _, t := range r.Worst[:min(count, len(r.Worst))] {
		show(label, "a deviation of "+figure.Near(*t.Deviation), t)
		label = ""
	}
	if r.NonFinite != nil {
		show("Overflow", "NaN or Inf in float32", *r.NonFinite)
	}
}

func (p *page) grid(rows [][]string, aligns []tw.Align) {
	var text strings.Builder
	table := tablewriter.NewTable(&text,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders: tw.BorderNone, Settings: tw.Settings{Separators: tw.Separators{BetweenColumns: tw.Off}},
		})),
		tablewriter.WithPadding(tw.Padding{Left: " ", Right: " ", Overwrite: true}), tablewriter.WithEastAsian(tw.Off),
		tablewriter.WithRowAlignmentConfig(tw.CellAlignment{PerColumn: aligns}),
	)
	p.err = errors.Join(p.err, table.Bulk(rows), table.Render())
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(p, strings.TrimRight(line, " \n"))
	}
}
