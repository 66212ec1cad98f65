package report

import (
	"io"

	"ftnet/internal/lists"
	"ftnet/lint/audit"
	"ftnet/lint/report/html"
)

func writeHTML(w io.Writer, results []*audit.Result, options Options) error {
	stored, err := audit.NewReport(options.stored(results), results)
	if err != nil {
		return err
	}
	page := html.Page{Heading: options.Heading, Digest: stored.Digest, Tally: tally(results), Measured: options.ofStudy}
	for _, group := range audit.ByModel(results) {
		model := described(group)
		page.Models = append(page.Models, html.Model{
			Result: model, Architecture: architecture(model), LeftOut: leftOut(group),
			Signals: lists.Map(signalGrids(group), htmlTable), Entries: lists.Map(group, htmlEntry),
		})
	}
	return html.Write(w, page)
}

func htmlEntry(r *audit.Result) html.Entry {
	entry := html.Entry{Result: r, ExpectedSummary: describeExpected(r.Expected), Memory: htmlTable(memoryGrid(r))}
	if r.Data != nil {
		entry.DataSummary = describeData(r.Data)
	}
	for _, f := range r.Findings {
		entry.Messages = append(entry.Messages, brief(r, f))
	}
	if c := r.Campaign; c != nil {
		entry.Setup, entry.Trials = lists.Map(campaignTerms(r), htmlLine), lists.Map(campaignTrials(c), htmlLine)
		entry.Tables = lists.Map(append([]grid{campaignSummary(c)}, campaignParts(c, r.Harm != nil)...), htmlTable)
		return entry
	}
	entry.Tables = lists.Map(breachGrids(r), htmlTable)
	entry.Harden = r.HardenCommand()
	return entry
}

func htmlLine(l line) html.Line { return html.Line{Label: l.label, Text: l.text, Code: l.code} }

func htmlTable(g grid) html.Table {
	if g.columns == nil {
		return html.Table{}
	}
	return html.Table{Caption: g.caption, Header: lists.Map(g.columns, func(c column) string { return c.name }), Rows: rowsOf(g.columns)}
}
