package report

import (
	"io"

	"ftnet/lint/audit"
	"ftnet/lint/report/html"
)

func writeHTML(w io.Writer, results []*audit.Result, _ Options) error {
	models := make([]html.Model, len(results))
	for i, r := range results {
		model := html.Model{Result: r, Outcome: outcome(r), Architecture: architecture(r), ExpectedSummary: describeExpected(r.Expected)}
		if r.Data != nil {
			model.DataSummary = describeData(r.Data)
		}
		for _, f := range r.Findings {
			model.Messages = append(model.Messages, brief(r, f))
		}
		for _, step := range nextSteps(r) {
			if step.label == "Harden" {
				model.Harden = step.text
			}
		}
		models[i] = model
	}
	return html.Write(w, models)
}
