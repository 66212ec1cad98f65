package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"ftnet/internal/lists"
	"ftnet/internal/plain"
	"ftnet/lint/audit"
)

func writeMarkdown(w io.Writer, results []*audit.Result, options Options) error {
	var page strings.Builder
	listed := audit.Standings(results) != nil
	// A bare job summary is not a document to sign.
	formal := listed || options.Title != "" || options.Author != ""
	if formal || len(results) > 1 {
		fmt.Fprintf(&page, "## %s\n\n", escaped(cmp.Or(options.Title, "ftlint")))
	}
	if listed || len(results) > 1 {
		markdownOverview(&page, results)
	}
	for _, group := range audit.ByModel(results) {
		if first := group[0]; first.ID == "" {
			fmt.Fprintf(&page, "### %s: %s\n\n**%s**\n\n", escaped(first.Path), marked(first), escaped(first.Error+first.Claim))
		} else {
			fmt.Fprintf(&page, "### %s\n\n", escaped(first.Path))
		}
		markdownModel(&page, group)
		for _, r := range group {
			if r.ID != "" {
				fmt.Fprintf(&page, "#### %s\n\n%s. **%s**\n\n", escaped(titled(r)), marked(r), escaped(r.Error+r.Claim))
			}
			markdownResult(&page, r)
		}
	}
	if formal {
		if err := markdownSigning(&page, results, options); err != nil {
			return err
		}
	} else if options.Date != "" {
		fmt.Fprintf(&page, "Made on %s.\n", options.Date)
	}
	_, err := io.WriteString(w, page.String())
	return err
}

func markdownOverview(w io.Writer, results []*audit.Result) {
	overview := gridOf(tally(results), []string{"Model", "ID", "Requirement", "Verdict"}, lists.Map(results, func(r *audit.Result) []string {
		return []string{r.Path, r.ID, r.Title, marked(r)}
	}))
	markdownGrids(w, overview)
	for _, group := range audit.ByModel(results) {
		if text := leftOut(group); text != "" {
			fmt.Fprintf(w, "**%s: %s**\n\n", escaped(group[0].Path), escaped(text))
		}
	}
}

func markdownSigning(w io.Writer, results []*audit.Result, options Options) error {
	fmt.Fprintf(w, "### Sign-off\n\nMade on %s.\n\n| Role | Name | Date | Signature |\n| --- | --- | --- | --- |\n", cmp.Or(options.Date, "a day that is not recorded"))
	fmt.Fprintf(w, "| Author | %s | | |\n| Reviewer | | | |\n| Assessor | | | |\n", escaped(options.Author))
	stored, err := audit.NewReport(options.stored(results), results)
	if !options.ofStudy {
		fmt.Fprintf(w, "\nA signature covers the report with this digest, which the JSON of the same run has too: `%s`\n", stored.Digest)
	}
	return err
}

func marked(r *audit.Result) string {
	switch {
	case r.Failed():
		return "❌ " + standing(r)
	case r.Verdict() != "" || r.Campaign != nil && r.Campaign.Verdict != "":
		return "✅ " + standing(r)
	}
	return standing(r)
}

func markdownModel(w io.Writer, group []*audit.Result) {
	if model := described(group); model.Widths != nil {
		markdownLines(w, []line{{label: "Network", text: architecture(model)}})
	}
	if grids := signalGrids(group); grids != nil {
		fmt.Fprint(w, "<details><summary>Inputs and outputs</summary>\n\n")
		markdownGrids(w, grids...)
		fmt.Fprint(w, "</details>\n\n")
	}
}

func markdownResult(w io.Writer, r *audit.Result) {
	var lines, steps []line
	switch {
	case r.Campaign != nil:
		markdownLines(w, campaignTerms(r))
		markdownGrids(w, append([]grid{campaignSummary(r.Campaign)}, campaignParts(r.Campaign, false)...)...)
		lines, steps = populationLines(r), campaignTrials(r.Campaign)
	case len(r.Layers) == 0:
		return
	case r.Error != "":
		markdownTable(w, layerColumns(r))
		return
	default:
		markdownLines(w, terms(r))
		markdownTable(w, layerColumns(r))
		fmt.Fprintf(w, "%s\n\n", legend(r))
		if outputs := outputColumns(r); outputs != nil {
			markdownTable(w, outputs)
		}
		markdownGrids(w, breachGrids(r)...)
		lines, steps = figures(r), slices.Concat(nextSteps(r))
	}
	lines = append(lines, weakLines(r)...)
	for _, f := range r.Findings {
		lines = append(lines, line{label: fmt.Sprint(f.Rule, " ", f.Severity), text: brief(r, f)})
	}
	markdownLines(w, append(lines, steps...))
	fmt.Fprint(w, "<details><summary>Assumptions</summary>\n\n")
	markdownGrids(w, memoryGrid(r))
	for _, assumption := range r.Assumptions {
		fmt.Fprintln(w, "-", escaped(assumption))
	}
	lines = []line{{"SHA-256", r.SHA256, false}}
	if r.Data != nil {
		lines = append(lines, line{label: "SHA-256 of the data", text: r.Data.SHA256})
	}
	if r.Command != "" {
		lines = append(lines, line{"Reproduce with ftlint " + escaped(r.Version), r.Command, true})
	}
	markdownLines(w, lines)
	fmt.Fprint(w, "</details>\n\n")
}

func markdownGrids(w io.Writer, grids ...grid) {
	for _, g := range grids {
		if g.columns != nil {
			fmt.Fprintf(w, "%s\n\n", escaped(g.caption))
			markdownAligned(w, g.columns, "| --- ")
		}
	}
}

func markdownTable(w io.Writer, columns []column) { markdownAligned(w, columns, "| ---: ") }

func markdownAligned(w io.Writer, columns []column, rule string) {
	for _, c := range columns {
		fmt.Fprintf(w, "| %s ", escaped(strings.TrimSpace(c.group+" "+c.name)))
	}
	fmt.Fprintf(w, "|\n%s|\n", strings.Repeat(rule, len(columns)))
	for _, row := range rowsOf(columns) {
		for _, cell := range row {
			fmt.Fprintf(w, "| %s ", escaped(cell))
		}
		fmt.Fprintln(w, "|")
	}
	fmt.Fprintln(w)
}

func markdownLines(w io.Writer, lines []line) {
	for _, l := range lines {
		if !l.code {
			fmt.Fprintf(w, "- **%s:** %s\n", l.label, escaped(l.text))
			continue
		}
		// Nothing can close an indented block early, as backticks can a fenced one.
		const indent = "      "
		fmt.Fprintf(w, "- **%s:**\n\n%s%s\n\n", l.label, indent, strings.ReplaceAll(plain.Lines(l.text), "\n", "\n"+indent))
	}
	fmt.Fprintln(w)
}

// escaped keeps text from becoming markup, a link, maths or a table's edge.
func escaped(text string) string {
	var safe strings.Builder
	for _, r := range strings.NewReplacer("://", ":\u2060//", "www.", "www\u2060.").Replace(plain.Line(text)) {
		if strings.ContainsRune("\\`*_[]<>|~#&$@!", r) {
			safe.WriteByte('\\')
		}
		safe.WriteRune(r)
	}
	return safe.String()
}
