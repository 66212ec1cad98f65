package report

import (
	"fmt"
	"strings"

	"ftnet/internal/figure"
	"ftnet/internal/plain"
	"ftnet/lint/inject"
)

func (p *studyPage) trials(r *inject.Result, count int) {
	show := func(label, effect string, t inject.Trial) {
		p.paragraph(label, fmt.Sprintf("trial %d gives %s on row %d%s", t.Number, effect, t.Row, listFaults(t)))
		fmt.Fprintf(p, "%*s  %s\n", labelWidth, "", plain.Line(p.study.ReplayCommand(r, t)))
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

func (p *studyPage) chips(r *inject.Result) {
	if r.Chips == nil {
		return
	}
	p.WriteString("\n")
	p.paragraph("Chips", fmt.Sprintf("the worst is trial %d, with an accuracy of %s%s", r.Chips.Worst.Number, percent(r.Chips.WorstAccuracy), listFaults(r.Chips.Worst)))
	fmt.Fprintf(p, "%*s  %s\n", labelWidth, "", plain.Line(p.study.ChipCommand(r)))
}

// listFaults gives the first few after a colon, if there are any.
func listFaults(t inject.Trial) string {
	const listed = 3
	if t.FaultCount > len(t.Faults) { // the first few say nothing
		return ", under " + figure.Whole(t.FaultCount) + " faults"
	}
	faults := strings.Join(t.Faults[:min(listed, len(t.Faults))], " ")
	if t.FaultCount > listed {
		faults += fmt.Sprintf(" and %s more", figure.Whole(t.FaultCount-listed))
	}
	if faults == "" {
		return ""
	}
	return ": " + faults
}
