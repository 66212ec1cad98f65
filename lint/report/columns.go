package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ftnet/internal/figure"
	"ftnet/internal/plain"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// The tables that the terminal and Markdown share.

// column is one column of the layers' table. Neighbours may share a group's heading.
type column struct {
	group, name string
	cells       []string
}

// The headings that the layout depends on.
const (
	nameColumn, theoremColumn, provedColumn, adviceColumn = "Name", "theorem", "proved", "Rec. K"
	weightsGroup, toleratesGroup                          = "Max |w|", "Tolerates"
)

// sitesColumn heads the number of stored values, or of their bits, that can fail.
func sitesColumn(r *audit.Result) string {
	if r.Terms != nil && r.Terms.Model == fault.WeightBitFlip {
		return "Bits"
	}
	return "Values"
}

const longestName = 30

// shortName keeps the end of a long name, where those of a deep model differ. JSON has it whole.
func shortName(name string) string {
	letters := []rune(plain.Line(name))
	if len(letters) > longestName {
		return "…" + string(letters[len(letters)-longestName+1:])
	}
	return cmp.Or(string(letters), none)
}

// shortNames first takes from long names an ending that all layers share.
func shortNames(layers []audit.Layer) (names []string) {
	ending := []rune(layers[0].Name)
	ending = ending[max(0, len(ending)-2*longestName):]
	for _, l := range layers {
		for l.Name != "" && !strings.HasSuffix(l.Name, string(ending)) {
			ending = ending[1:]
		}
	}
	for _, l := range layers {
		if letters := []rune(l.Name); len(letters) > max(longestName, len(ending)) && len(ending) > 1 {
			l.Name = string(letters[:len(letters)-len(ending)]) + "…"
		}
		names = append(names, shortName(l.Name))
	}
	return names
}

// layerColumns leaves out the columns that would be empty.
func layerColumns(r *audit.Result) []column {
	if len(r.Layers) == 0 {
		return nil
	}
	errors := "Error of 1 fault"
	if r.Terms != nil && r.Terms.Model == fault.WeightDrift {
		errors = "Error of its drift"
	}
	columns := []column{
		{"", "Layer", nil}, {"", nameColumn, nil}, {"", "Kind", nil}, {"", "Neurons", nil}, {"", "Activation", nil}, {"", "K", nil},
		{weightsGroup, "in", nil}, {weightsGroup, "out", nil}, {"", sitesColumn(r), nil},
		{errors, theoremColumn, nil}, {errors, provedColumn, nil}, {errors, "witness", nil},
		{toleratesGroup, theoremColumn, nil}, {toleratesGroup, provedColumn, nil}, {"", adviceColumn, nil},
	}
	bound := func(b audit.Bound) string {
		if r.Terms == nil {
			return none
		}
		return figure.Up(float64(b))
	}
	names := shortNames(r.Layers)
	for i, l := range r.Layers {
		activation, kind := l.Activation, l.Kind
		if i >= len(r.Activations) {
			activation = "(output)"
		}
		if r.Chain {
			kind = none
		}
		for c, cell := range []string{
			fmt.Sprint(i + 1), names[i], kind, figure.Axes(l.Shape), activation, optional(l.K, figure.Rough),
			optional(l.WeightMaxIn, figure.Rough), optional(l.WeightMaxOut, figure.Rough), optional(l.Sites, figure.Whole),
			bound(l.TheoremBound), bound(l.ProvedBound), optional(l.WitnessError, audit.Seen),
			optional(l.ToleratedTheorem, figure.Whole), cmp.Or(r.Tolerated(l), none), optional(l.RecommendedK, figure.Down),
		} {
			if l.Faultless() && (columns[c].group == errors || columns[c].group == toleratesGroup) {
				cell = none
			}
			columns[c].cells = append(columns[c].cells, cell)
		}
	}
	return filled(r, columns)
}

// mostOutputs is how many outputs a table lists. JSON has them all.
const mostOutputs = 32

// outputColumns is the requirement's figures for each of several outputs, or nil.
func outputColumns(r *audit.Result) []column {
	if r.Requirement == nil || r.Terms.OnlyRate() || len(r.Requirement.Outputs) < 2 || len(r.Requirement.Outputs) > mostOutputs {
		return nil
	}
	columns := []column{{"", "Output", nil}, {"Error", theoremColumn, nil}, {"Error", provedColumn, nil}, {"Error", "witness", nil}, {"", "Budget", nil}, {"", "Within", nil}}
	for _, o := range r.Requirement.Outputs {
		within := map[prove.Verdict]string{"": none, prove.Certified: "yes", prove.Violated: "no", prove.Unknown: "unknown"}[o.Verdict()]
		if r.Unjudged != nil && o.Verdict() == prove.Certified {
			within = "not judged"
		}
		for c, cell := range []string{
			plain.Line(o.Name), figure.Up(float64(o.TheoremBound)), figure.Up(float64(o.ProvedBound)), optional(o.WitnessError, audit.Seen), optional(o.Budget, figure.Near), within,
		} {
			columns[c].cells = append(columns[c].cells, cell)
		}
	}
	return filled(r, columns)
}

// filled leaves out the columns that would say nothing.
func filled(r *audit.Result, columns []column) []column {
	return slices.DeleteFunc(columns, func(c column) bool {
		return c.name == theoremColumn && !r.HasTheorem() || !slices.ContainsFunc(c.cells, func(cell string) bool { return cell != none })
	})
}

// legend explains the headings that are not plain words.
func legend(r *audit.Result) string {
	text := "Error: the largest change of any output."
	if r.Terms.BeforeHead {
		text = "Error: the largest change of any logit."
	}
	tolerates := slices.ContainsFunc(r.Layers, func(l audit.Layer) bool { return l.ToleratedTheorem != nil || l.ToleratedProved != nil })
	switch drifts := r.Terms.Model == fault.WeightDrift; {
	case drifts && tolerates:
		text += " Each layer drifts alone. Tolerates: whether that meets the requirement."
	case drifts:
		text += " Each layer drifts alone."
	case tolerates:
		text += " Tolerates: faults in that layer alone."
	}
	if r.Terms.Model == fault.WeightStuckAt && r.Terms.Drift > 0 {
		text += " Every figure includes the drift of all layers."
	}
	if r.Layers[0].Sites != nil {
		text += " " + sitesColumn(r) + ": those that can fail."
	}
	if !r.HasTheorem() {
		return text
	}
	if r.Terms.Rounding != "" {
		text += " The theorem leaves out the rounding to codes, so a witness may pass it."
	} else if slices.ContainsFunc(r.Layers, func(l audit.Layer) bool {
		return l.ProvedBound > l.TheoremBound && figure.Up(float64(l.ProvedBound)) != figure.Up(float64(l.TheoremBound))
	}) {
		text += " The theorem leaves rounding out."
	}
	if slices.Contains(r.Operators, new(op.LayerNorm).Kind()) && slices.ContainsFunc(r.Layers, func(l audit.Layer) bool { return !l.TheoremBound.Finite() }) {
		text += " The theorem gives no bound through LayerNorm."
	}
	return text
}

func optional[T any](value *T, text func(T) string) string {
	if value == nil {
		return none
	}
	return text(*value)
}
