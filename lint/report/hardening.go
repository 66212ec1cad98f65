package report

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"ftnet/internal/figure"
	"ftnet/lint"
	"ftnet/lint/harden"
	"ftnet/models/fault"
)

// Hardening is a repair, with the files before and after it.
type Hardening struct {
	*harden.Repair
	Before, After Assessed
	// Differences has a sentence for each way in which the new file does not stand in for the old.
	Differences []string
}

// Assessed is what is known of a file on one side of a repair.
type Assessed struct {
	Neurons      int `json:"neurons"`
	MultiplyAdds int `json:"multiply_adds"`
	// HeldOutCertified is the certified accuracy on the rows that did not choose the neurons.
	HeldOutCertified *float64     `json:"held_out_certified_accuracy"`
	Result           *lint.Result `json:"lint"`
}

// The verdict's sentence says that copies must fail independently, so the table adds only what follows from that.
const (
	sharedFaults = "If one fault can take out several copies, as when they share a circuit or a compiler merges them, count it as that many faults."
	independence = "Copies of a neuron fail independently. " + sharedFaults
)

// WriteHardening writes a repair as JSON, or else as a table followed by the new file's own.
func WriteHardening(w io.Writer, format Format, h *Hardening, options Options) error {
	if format == JSON {
		return writeIndented(w, map[string]any{
			"schema": 1, "before": h.Before, "after": h.After, "verdict": h.After.Result.Requirement.Verdict,
			"splits": append([]harden.Split{}, h.Splits...), "removed": append([]harden.Neuron{}, h.Removed...),
			"unsplit": append([]string{}, h.Unsplit...), "held_out_rows": append([]int{}, h.HeldOut...), "max_output_change": slices.Max(h.Changes),
			"clipping": h.Clipping, "differences": append([]string{}, h.Differences...),
			"shortfall": h.Shortfall, "assumption": independence,
		})
	}
	p := &page{Options: options}
	if err := p.result(h.After.Result); err != nil {
		return err
	}
	table, err := draw(h.columns())
	if err != nil {
		return err
	}
	fmt.Fprintf(p, "%s\n", table)
	p.lines(h.notes())
	_, err = io.WriteString(w, p.String())
	return err
}

func (h *Hardening) columns() []column {
	columns := []column{{}, {name: "before"}, {name: "after"}}
	row := func(label string, cell func(Assessed) string) {
		for i, text := range []string{fmt.Sprintf("%-42s", label), cell(h.Before), cell(h.After)} {
			columns[i].cells = append(columns[i].cells, " "+text)
		}
	}
	row("hidden neurons", func(a Assessed) string { return figure.Whole(a.Neurons) })
	row("multiply-adds", func(a Assessed) string { return figure.Whole(a.MultiplyAdds) })
	aboutError := !h.After.Result.Terms.OnlyProperty()
	if aboutError {
		row("theorem bound", func(a Assessed) string { return figure.Up(float64(a.Result.Requirement.TheoremBound)) })
		row("proved bound", func(a Assessed) string { return figure.Up(float64(a.Result.Requirement.ProvedBound)) })
	}
	if h.After.Result.Safety() != nil {
		row("faults under which the property is proved", func(a Assessed) string { return optional(a.Result.Safety().Tolerated, figure.Whole) })
	}
	if aboutError && h.Before.Result.Requirement.Witness != nil && h.After.Result.Requirement.Witness != nil {
		row("witnessed error", func(a Assessed) string { return figure.Down(largestWitnessed(a.Result.Requirement)) })
	}
	if data := h.After.Result.Data; data != nil && data.CertifiedAccuracy != nil {
		row("certified accuracy, all "+figure.Count(data.Rows, "row"), func(a Assessed) string { return figure.PercentDown(*a.Result.Data.CertifiedAccuracy) })
	}
	if h.After.HeldOutCertified != nil {
		row("  on "+figure.Count(len(h.HeldOut), "row")+" not used for choosing", func(a Assessed) string { return figure.PercentDown(*a.HeldOutCertified) })
	}
	if h.After.Result.Verdict() != "" {
		row("verdict", func(a Assessed) string { return string(a.Result.Verdict()) })
	}
	return columns
}

// counted says how many neurons and channels a list has, as in "3 neurons and 1 channel".
func counted(sites []harden.Neuron) string {
	channels := 0
	for _, site := range sites {
		if site.Channel {
			channels++
		}
	}
	var parts []string
	if channels < len(sites) {
		parts = append(parts, figure.Count(len(sites)-channels, "neuron"))
	}
	if channels > 0 {
		parts = append(parts, figure.Count(channels, "channel"))
	}
	return strings.Join(parts, " and ")
}

// splitNote names the most split neurons and channels.
func (h *Hardening) splitNote() string {
	const mostNamed = 6
	if len(h.Splits) == 0 {
		return "No neuron."
	}
	var named []string
	var sites []harden.Neuron
	for _, s := range h.Splits {
		sites = append(sites, s.Neuron)
	}
	for _, s := range h.Splits[:min(len(h.Splits), mostNamed)] {
		named = append(named, fmt.Sprintf("%s into %d", fault.Fault{Layer: s.Layer, Neuron: s.Neuron.Neuron, Channel: s.Channel}, s.Copies))
	}
	return fmt.Sprintf("%s, which adds %s. The most split: %s.", counted(sites), figure.Count(h.Added, "neuron"), strings.Join(named, ", "))
}

// widthsNote gives each layer whose width changed, under its name in the old file.
func (h *Hardening) widthsNote() string {
	var changed []string
	for l, before := range h.Before.Result.Layers {
		if after := h.After.Result.Layers[l]; after.Neurons != before.Neurons {
			name := strconv.Itoa(l + 1)
			if before.Name != "" {
				name += " (" + shortName(before.Name) + ")"
			}
			changed = append(changed, fmt.Sprintf("Layer %s went from %s to %s.", name, figure.Count(before.Neurons, "neuron"), figure.Whole(after.Neurons)))
		}
	}
	return strings.Join(changed, " ")
}

// clipNotes say where the limits came from, and what they did to other rows.
func (h *Hardening) clipNotes() []line {
	c := h.Clipping
	if c == nil {
		return nil
	}
	clipped := fmt.Sprintf("Each neuron of %s is rescaled, and limited to ", figure.Count(len(c.Layers), "layer"))
	if c.Proved {
		return []line{{label: "Clipped", text: clipped + "the most that it is proved to send over the input box. Outside the box, the two networks may differ."}}
	}
	unseen := fmt.Sprintf("Clipping changed the outputs on %s of %s", figure.Whole(c.Changed), figure.Count(c.UnseenRows, "unseen row"))
	if c.Changed > 0 {
		unseen += ", by at most " + figure.Rough(slices.Max(c.Changes))
	}
	if c.ChangedClass != nil {
		unseen += ", and the class on " + figure.Whole(*c.ChangedClass)
	}
	return []line{
		{label: "Clipped", text: clipped + "a little over the most that it sent on " + figure.Count(c.LimitRows, "row") + "."},
		{label: "Unseen", text: unseen + ". That is measured, not proved: inputs unlike the rows may change more."},
	}
}

func (h *Hardening) notes() []line {
	notes := append(h.clipNotes(), line{label: "Split", text: h.splitNote()}, line{label: "Unsplit", text: strings.Join(h.Unsplit, " ")})
	if len(h.Removed) > 0 && h.Clipping != nil && !h.Clipping.Proved {
		notes = append(notes, line{label: "Removed", text: counted(h.Removed) + " that never fired on the rows that set the limits."})
	} else if len(h.Removed) > 0 {
		notes = append(notes, line{label: "Removed", text: counted(h.Removed) +
			" proved constant over the input box. Far outside the box, the two networks may differ."})
	}
	opening := "The"
	if h.Clipping != nil && !h.Clipping.Proved {
		opening = "Clipping aside, the"
	}
	notes = append(notes,
		line{label: "Widths", text: h.widthsNote()},
		line{label: "Change", text: fmt.Sprintf("%s largest change in any output is %s, from rounding (sampled on %s).", opening,
			figure.Rough(slices.Max(h.Changes)), figure.Count(h.ChangeInputs, "input"))},
		line{label: "Differs", text: strings.Join(h.Differences, " ")},
		line{label: "Copies", text: sharedFaults}, line{label: "Short", text: h.Shortfall},
		line{label: "Lint", text: h.After.Result.Command, code: true})
	return slices.DeleteFunc(notes, func(l line) bool { return l.text == "" })
}
