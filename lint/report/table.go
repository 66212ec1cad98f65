package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/olekukonko/tablewriter/pkg/twwidth"

	"ftnet/internal/plain"
	"ftnet/internal/table"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
)

const (
	pageWidth  = 100
	labelWidth = 10
)

// The terminal's codes for the few styles in use.
const (
	bold   = "1"
	red    = "1;31"
	green  = "1;32"
	yellow = "1;33"
)

// page is a table report in the making.
type page struct {
	strings.Builder
	Options
}

func writeTable(w io.Writer, results []*audit.Result, options Options) error {
	p := &page{Options: options}
	for _, r := range results {
		if r.Widths == nil && len(results) == 1 {
			continue // the error, on standard error, says it all
		}
		if p.Len() > 0 {
			p.WriteString("\n")
		}
		if err := p.result(r); err != nil {
			return err
		}
		if r.Error != "" && len(results) > 1 {
			p.paragraph(p.styled(red, "Error"), r.Error)
		}
	}
	if len(results) > 1 || len(results) == 1 && results[0].ID != "" {
		p.overview(results)
	}
	_, err := io.WriteString(w, p.String())
	return err
}

// overview has a line for each model and requirement.
func (p *page) overview(results []*audit.Result) {
	fmt.Fprintf(p, "\n%s\n", p.styled(bold, tally(results)))
	for _, group := range audit.ByModel(results) {
		for _, r := range group {
			fmt.Fprintf(p, "  %s: %s%s\n", plain.Line(r.Label()), p.styled(outcomeStyle(r), standing(r)), strings.TrimRight("  "+plain.Line(r.Title), " "))
		}
		if text := leftOut(group); text != "" {
			fmt.Fprintf(p, "  %s: %s\n", plain.Line(group[0].Path), plain.Line(text))
		}
	}
}

func (p *page) result(r *audit.Result) error {
	fmt.Fprintln(p, strings.TrimSpace(p.styled(bold, plain.Line(r.Label()))+"  "+plain.Line(architecture(r))))
	if r.Title != "" {
		p.paragraph("Title", r.Title)
	}
	if r.Campaign != nil {
		return p.campaignEntry(r)
	}
	p.lines(terms(r))
	if len(r.Layers) > 0 {
		if err := p.layers(layerColumns(r)); err != nil {
			return err
		}
	}
	if r.Error != "" {
		return nil
	}
	fmt.Fprintf(p, " %s\n\n", strings.Join(plain.Wrap(legend(r), pageWidth-1), "\n "))
	if outputs := outputColumns(r); outputs != nil {
		text, err := draw(outputs)
		if err != nil {
			return err
		}
		fmt.Fprintln(p, text)
	}
	below := figures(r)
	if len(r.FileAssumptions) > 0 {
		below = append(below, line{label: "Assumed", text: strings.Join(r.FileAssumptions, " ")})
	}
	if p.lines(below); below != nil {
		p.WriteString("\n")
	}
	p.verdict(r)
	p.lines(nextSteps(r))
	return nil
}

// verdict gives the findings first.
func (p *page) verdict(r *audit.Result) {
	for _, f := range r.Findings {
		style := map[audit.Severity]string{audit.Error: red, audit.Warning: yellow, audit.Note: bold}[f.Severity]
		p.paragraph(p.styled(style, string(f.Severity)), f.Rule+": "+brief(r, f))
	}
	if len(r.Findings) > 0 {
		p.WriteString("\n")
	}
	p.labelled("Verdict", []string{p.styled(outcomeStyle(r), standing(r))})
	p.paragraph("", r.Claim)
}

func outcomeStyle(r *audit.Result) string {
	switch {
	case r.Failed():
		return red
	case r.Verdict() == prove.Certified:
		return green
	}
	return bold
}

func (p *page) styled(style, text string) string {
	if !p.Colour {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

func (p *page) lines(lines []line) {
	for _, l := range lines {
		if l.code {
			p.labelled(l.label, strings.Split(plain.Lines(l.text), "\n"))
		} else {
			p.paragraph(l.label, l.text)
		}
	}
}

// paragraph wraps text beside a label.
func (p *page) paragraph(label, text string) {
	p.labelled(label, plain.Wrap(plain.Line(text), pageWidth-labelWidth))
}

func (p *page) labelled(label string, lines []string) {
	for _, text := range lines {
		fmt.Fprintln(p, label+strings.Repeat(" ", labelWidth-twwidth.Width(label))+text)
		label = ""
	}
}

// layers draws one table, or two where one would be wider than the page.
func (p *page) layers(columns []column) error {
	text, err := draw(columns)
	if split := slices.IndexFunc(columns, func(c column) bool { return strings.HasPrefix(c.group, "Error") }); split > 0 && widest(text) > pageWidth {
		if text, err = draw(columns[:split]); err != nil {
			return err
		}
		var second string
		second, err = draw(append(columns[:1:1], columns[split:]...))
		text += "\n" + second
	}
	fmt.Fprintf(p, "\n%s", text)
	return err
}

func widest(text string) (width int) {
	for line := range strings.Lines(text) {
		width = max(width, twwidth.Width(strings.TrimSuffix(line, "\n")))
	}
	return width
}

func draw(columns []column) (string, error) {
	groups, names := headings(columns)
	t := table.Table{Header: names, Rows: rowsOf(columns)}
	if at := slices.IndexFunc(columns, func(c column) bool { return c.name == nameColumn }); at >= 0 {
		t.Left, names[at] = []int{at}, nameColumn
	}
	text, err := t.Draw()
	return groups + "\n" + text, err
}

// headings gives a line with each group's heading across its columns, and the columns' names,
// padded where a heading needs the room.
func headings(columns []column) (groups string, names []string) {
	span := 0
	for i, c := range columns {
		width := widest(c.name + "\n" + strings.Join(c.cells, "\n"))
		if i+1 < len(columns) && columns[i+1].group == c.group {
			span, names = span+1+width, append(names, c.name)
			continue
		}
		width = max(width, len(c.group)-span)
		span, names = span+1+width, append(names, fmt.Sprintf("%*s", width, c.name))
		heading := c.group
		if spare := span - len(heading) - 4; heading != "" && spare >= 2 {
			heading = strings.Repeat("─", spare/2) + " " + heading + " " + strings.Repeat("─", spare-spare/2)
		}
		groups, span = groups+fmt.Sprintf("%*s", span, heading), 0
	}
	return strings.TrimRight(groups, " "), names
}

func rowsOf(columns []column) [][]string {
	rows := make([][]string, len(columns[0].cells))
	for i := range rows {
		for _, c := range columns {
			rows[i] = append(rows[i], c.cells[i])
		}
	}
	return rows
}
