package report

import (
	"fmt"
	"io"
	"strings"

	"ftnet/internal/plain"
	"ftnet/lint/audit"
)

func writeMarkdown(w io.Writer, results []*audit.Result, _ Options) error {
	var page strings.Builder
	if len(results) > 1 {
		fmt.Fprintf(&page, "## ftlint\n\n%s\n\n| Model | Verdict |\n| --- | --- |\n", tally(results))
		for _, r := range results {
			fmt.Fprintf(&page, "| %s | %s |\n", escaped(r.Path), marked(r))
		}
		page.WriteString("\n")
	}
	for _, r := range results {
		markdownResult(&page, r)
	}
	_, err := io.WriteString(w, page.String())
	return err
}

func marked(r *audit.Result) string {
	switch {
	case r.Failed():
		return "❌ " + outcome(r)
	case r.Verdict() != "":
		return "✅ " + outcome(r)
	}
	return outcome(r)
}

func markdownResult(w io.Writer, r *audit.Result) {
	fmt.Fprintf(w, "### %s: %s\n\n**%s**\n\n", escaped(r.Path), marked(r), escaped(r.Error+r.Claim))
	if len(r.Layers) == 0 {
		return
	}
	markdownLines(w, append([]line{{label: "Network", text: architecture(r)}}, terms(r)...))
	markdownTable(w, layerColumns(r))
	if r.Error != "" {
		return
	}
	fmt.Fprintf(w, "%s\n\n", legend(r))
	if outputs := outputColumns(r); outputs != nil {
		markdownTable(w, outputs)
	}
	lines := figures(r)
	for _, f := range r.Findings {
		lines = append(lines, line{label: fmt.Sprint(f.Rule, " ", f.Severity), text: brief(r, f)})
	}
	markdownLines(w, append(lines, nextSteps(r)...))
	fmt.Fprint(w, "<details><summary>Assumptions</summary>\n\n")
	for _, assumption := range r.Assumptions {
		fmt.Fprintln(w, "-", escaped(assumption))
	}
	markdownLines(w, []line{{"SHA-256", r.SHA256, false}, {"Reproduce with ftlint " + r.Version, r.Command, true}})
	fmt.Fprint(w, "</details>\n\n")
}

func markdownTable(w io.Writer, columns []column) {
	for _, c := range columns {
		fmt.Fprintf(w, "| %s ", escaped(strings.TrimSpace(c.group+" "+c.name)))
	}
	fmt.Fprintf(w, "|\n%s|\n", strings.Repeat("| ---: ", len(columns)))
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
