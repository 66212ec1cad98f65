package report

import (
	"errors"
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
	longPage   = 40 // lines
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
	// The verdicts stand at both ends of a long page: one is read in a log, and the other stays on a terminal.
	top, long := &page{Options: options}, strings.Count(p.String(), "\n") > longPage
	switch {
	case len(results) > 1 || len(results) == 1 && results[0].ID != "":
		p.WriteString("\n")
		p.overview(results)
		if long && len(results) > 1 {
			top.overview(results)
			top.WriteString("\n")
		}
	case long && results[0].Error == "":
		fmt.Fprintf(p, "\n%s: %s\n", plain.Line(results[0].Label()), p.styled(outcomeStyle(results[0]), standing(results[0])))
	}
	_, err := io.WriteString(w, top.String()+p.String())
	return err
}

// overview has a line for each model and requirement.
func (p *page) overview(results []*audit.Result) {
	fmt.Fprintln(p, p.styled(bold, tally(results)))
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
	if r.Error != "" {
		return p.table(layerColumns(r))
	}
	first, others := nextSteps(r)
	p.verdict(r)
	p.lines(first)
	leading, details := splitColumns(layerColumns(r))
	if err := p.folded(leading); err != nil {
		return err
	}
	fmt.Fprintf(p, " %s\n\n", strings.Join(plain.Wrap(legend(r), pageWidth-1), "\n "))
	p.lines(terms(r))
	p.lines(figures(r))
	if len(r.FileAssumptions) > 0 {
		p.paragraph("Assumed", strings.Join(r.FileAssumptions, " "))
	}
	if err := errors.Join(p.table(details), p.table(outputColumns(r))); err != nil {
		return err
	}
	if remarks := slices.DeleteFunc(slices.Clone(r.Findings), func(f audit.Finding) bool { return f.Severity == audit.Error }); len(remarks)+len(others) > 0 {
		p.WriteString("\n")
		p.findings(r, remarks)
		p.lines(others)
	}
	return nil
}

// verdict gives the reason too: the claim, and any finding that fails the run.
func (p *page) verdict(r *audit.Result) {
	var repeating []string // rules that say only what the claim or the next step does
	var failing []audit.Finding
	for _, f := range r.Findings {
		if f.Severity == audit.Error && brief(r, f) != f.Message {
			repeating = append(repeating, f.Rule)
		} else if f.Severity == audit.Error {
			failing = append(failing, f)
		}
	}
	outcome := p.styled(outcomeStyle(r), standing(r))
	if repeating != nil {
		outcome += " (" + strings.Join(repeating, ", ") + ")"
	}
	p.labelled("Verdict", []string{outcome})
	p.paragraph("", r.Claim)
	p.findings(r, failing)
}

func (p *page) findings(r *audit.Result, findings []audit.Finding) {
	for _, f := range findings {
		style := map[audit.Severity]string{audit.Error: red, audit.Warning: yellow, audit.Note: bold}[f.Severity]
		p.paragraph(p.styled(style, string(f.Severity)), f.Rule+": "+brief(r, f))
	}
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
		fmt.Fprintln(p, padded(label, labelWidth)+text)
		label = ""
	}
}

// table draws columns after an empty line, if there are any beside the first.
func (p *page) table(columns []column) error {
	if len(columns) < 2 {
		return nil
	}
	text, err := draw(columns)
	fmt.Fprintf(p, "\n%s", text)
	return err
}

// mostRows of the layers' table leave it on the first screen, below the verdict.
const mostRows = 12

// splitColumns keeps the layers' table whole where it fits the first screen. Otherwise the errors follow later
// and, if that is not enough, so does all but each layer's weight maxima, tolerance and recommended K.
func splitColumns(all []column) (leading, details []column) {
	tolerates := slices.ContainsFunc(all, func(c column) bool { return c.group == toleratesGroup })
	for _, leads := range []func(column) bool{
		func(column) bool { return true },
		func(c column) bool { return !strings.HasPrefix(c.group, "Error") },
		func(c column) bool {
			return c.group == weightsGroup || c.group == toleratesGroup || c.name == adviceColumn || !tolerates && c.name == provedColumn
		},
	} {
		leading, details = all[:1:1], all[:1:1]
		for _, c := range all[1:] {
			if leads(c) {
				leading = append(leading, c)
			} else {
				details = append(details, c)
			}
		}
		if text, _ := draw(leading); widest(text) <= pageWidth && len(all[0].cells) <= mostRows {
			break
		}
	}
	return leading, details
}

// folded draws a long table in as many parts, side by side, as the page has room for.
func (p *page) folded(columns []column) error {
	const gap = 3
	text, err := draw(columns)
	lines, rows, width := strings.Split(strings.TrimSuffix(text, "\n"), "\n"), len(columns[0].cells), widest(text)+gap
	parts := max(min((rows+mostRows-1)/mostRows, (pageWidth+gap)/width), 1)
	header, each := len(lines)-rows, (rows+parts-1)/parts
	p.WriteString("\n")
	for at := range header + each {
		var across string
		for part := range parts {
			if from := at + part*each; at < header {
				across += padded(lines[at], width)
			} else if from < len(lines) {
				across += padded(lines[from], width)
			}
		}
		fmt.Fprintln(p, strings.TrimRight(across, " "))
	}
	return err
}

func padded(text string, width int) string {
	return text + strings.Repeat(" ", width-twwidth.Width(text))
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
