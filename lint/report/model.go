package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/internal/lists"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
	"ftnet/models"
)

// What Markdown and HTML say once about a model, whatever its requirements.

// described is the first of a model's results that could be read.
func described(group []*audit.Result) *audit.Result {
	return group[max(slices.IndexFunc(group, func(r *audit.Result) bool { return r.Error == "" }), 0)]
}

// titled is a requirement's ID with its title.
func titled(r *audit.Result) string { return strings.TrimSuffix(r.ID+": "+r.Title, ": ") }

// standing is the outcome, which for a campaign says what kind of figure it rests on.
func standing(r *audit.Result) string {
	switch {
	case r.Campaign == nil:
		return r.Outcome()
	case r.Campaign.Verdict == "":
		return r.Outcome() + " (a campaign with no limit)"
	}
	return r.Outcome() + " (a campaign, not a proof)"
}

// leftOut names the requirements of a model that the run did not judge.
func leftOut(group []*audit.Result) string {
	if group[0].LeftOut == nil {
		return ""
	}
	return "Left out of this run, and so not judged: " + figure.List(group[0].LeftOut) + "."
}

// populationLines carries the shares of rows over to other inputs.
func populationLines(r *audit.Result) []line {
	p := r.Population()
	if p == nil {
		return nil
	}
	return []line{{label: "Sampled", text: p.Describe(r.Protected())}}
}

// weakLines says in words what the diagram marks.
func weakLines(r *audit.Result) (lines []line) {
	named := func(layers []int) string {
		return strings.TrimPrefix(figure.Count(len(layers), "layer"), fmt.Sprint(len(layers), " ")) + " " + figure.List(lists.Map(layers, strconv.Itoa))
	}
	if layers, sampled := r.MostHarmed(); sampled {
		lines = append(lines, line{label: "Most harm", text: named(layers) + " (sampled)"})
	} else if layers != nil {
		lines = append(lines, line{label: "Most harm", text: named(layers) + " (witnessed)"})
	}
	if layers := r.Intolerant(); layers != nil {
		lines = append(lines, line{label: "No fault proved tolerable", text: named(layers)})
	}
	return lines
}

// span is a run of inputs or outputs that one line of a table stands for.
type span struct {
	configs.Signal
	first int
}

// mostSignals is how many lines a table of inputs or outputs has. JSON has them all.
const mostSignals = 100

// spansOf gives each member of a short run a line of its own, if apart says that they differ.
func spansOf(signals *audit.Signals, apart func(span) bool) (spans []span) {
	const longestSplit = 64
	first := 0
	for _, signal := range signals.List {
		if run := (span{signal, first}); run.Count == 1 || run.Count > longestSplit || !apart(run) {
			spans = append(spans, run)
		} else {
			for k := range signal.Count {
				spans = append(spans, span{configs.Signal{Name: fmt.Sprintf("%s[%d]", signal.Name, k), Unit: signal.Unit, Count: 1}, first + k})
			}
		}
		first += signal.Count
	}
	return spans
}

// perRequirement is a column of a table of signals that some requirements share.
type perRequirement struct {
	name  string
	ids   []string
	cells func(span) string
	key   string // equal for requirements whose cells are
	// informs says that the claim does not rest on its figures, so that they need no line each.
	informs bool
}

// differ reports whether the members of a run need a line each.
func (c perRequirement) differ(run span) bool {
	member := func(k int) string { return c.cells(span{configs.Signal{Count: 1}, run.first + k}) }
	for k := 1; k < run.Count && !c.informs; k++ {
		if member(k) != member(0) {
			return true
		}
	}
	return false
}

func addColumn(columns []perRequirement, id string, c perRequirement) []perRequirement {
	at := slices.IndexFunc(columns, func(other perRequirement) bool { return other.name == c.name && other.key == c.key })
	if at < 0 {
		at, columns = len(columns), append(columns, c)
	}
	if id != "" {
		columns[at].ids = append(columns[at].ids, id)
	}
	return columns
}

func signalGrid(thing string, signals *audit.Signals, shape []int, columns []perRequirement) grid {
	const mostColumns = 4
	spans := spansOf(signals, func(s span) bool {
		return len(shape) < 2 && slices.ContainsFunc(columns, func(c perRequirement) bool { return c.differ(s) })
	})
	caption := thing + map[audit.NameSource]string{
		audit.ByConfig: ", as the config names them", audit.ByRecord: ", as the model's record names them", audit.ByData: ", as the data names them",
		audit.ByGraph: ", as the model's graph names them", audit.ByPlace: ", which nothing names",
	}[signals.NamedBy]
	if len(shape) > 1 {
		caption += ", flattened from " + figure.Axes(shape)
	}
	if len(spans) > mostSignals || len(columns) > mostColumns {
		caption += " (the JSON report has the rest)"
	}
	spans, columns = spans[:min(len(spans), mostSignals)], columns[:min(len(columns), mostColumns)]
	header := []string{"Index", nameColumn, "Unit"}
	for _, c := range columns {
		header = append(header, strings.TrimSuffix(c.name+" in "+strings.Join(c.ids, ", "), " in "))
	}
	return gridOf(caption, header, lists.Map(spans, func(s span) []string {
		row := []string{figure.Whole(s.first), s.Name, cmp.Or(s.Unit, "not stated")}
		if s.Count > 1 {
			row[0] += " to " + figure.Whole(s.first+s.Count-1)
		}
		return append(row, lists.Map(columns, func(c perRequirement) string { return c.cells(s) })...)
	}))
}

// signalGrids lists the inputs with each requirement's range, and the outputs with each one's ε.
func signalGrids(group []*audit.Result) []grid {
	model := described(group)
	if model.Inputs == nil || model.Outputs == nil {
		return nil
	}
	var ranges, limits []perRequirement
	for _, r := range group {
		t := r.Terms
		if t == nil || r.Widths[0] != model.Widths[0] || r.Widths[len(r.Widths)-1] != model.Widths[len(model.Widths)-1] {
			continue
		}
		if name := "Range"; t.Box != nil {
			if t.Scope == configs.DataScope {
				name = "Range that holds the rows"
			} else if t.Spec != nil && t.Spec.Regions > 1 {
				name = "Range that holds the regions"
			}
			ranges = addColumn(ranges, r.ID, perRequirement{name: name, key: t.Box.String(), informs: t.Scope == configs.DataScope, cells: func(s span) string { return describeRange(t.Box[s.first:][:s.Count]) }})
		}
		if t.Epsilon != nil {
			limits = addColumn(limits, r.ID, perRequirement{name: "ε", key: t.Epsilon.String(), cells: func(s span) string {
				if len(t.Epsilon) == 1 {
					return figure.Near(t.Epsilon[0])
				}
				return audit.DescribeFigures(t.Epsilon[s.first:][:s.Count])
			}})
		}
	}
	return []grid{signalGrid("Inputs", model.Inputs, model.InputShape, ranges), signalGrid("Outputs", model.Outputs, nil, limits)}
}

// describeRange gives the range of some inputs, or one that holds theirs.
func describeRange(box models.Box) string {
	hull := box[0]
	for _, input := range box {
		hull = hull.Hull(input)
	}
	text := fmt.Sprintf("%.6g to %.6g", hull.Lo, hull.Hi)
	if slices.ContainsFunc(box, func(input models.Interval) bool { return input != hull }) {
		return "each within " + text
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "+Inf", "∞"), "Inf", "∞")
}

// memoryGrid lists the tensors that have protected bits. It has no columns if there are none.
func memoryGrid(r *audit.Result) grid {
	p := r.Protected()
	if p == nil {
		return grid{}
	}
	var rows [][]string
	for _, t := range p.Tensors {
		positions := "bits " + strings.ReplaceAll(t.Positions, ",", ", ")
		switch {
		case t.Bits == 0:
			continue
		case t.Bits == t.OfBits:
			positions = "all"
		case t.PerValue == 0:
			positions = "single bits, from a list"
		case t.Bits != t.OfBits/int64(t.Format.Bits())*int64(t.PerValue):
			positions += ", and single ones from a list"
		case t.PerValue == 1:
			positions = "bit " + t.Positions
		}
		rows = append(rows, []string{t.Name, shortName(t.InFile), string(t.Format), positions, figure.Whole(int(t.Bits)), figure.Whole(int(t.OfBits))})
	}
	return gridOf(fmt.Sprintf("Taken not to fail: %s", p.Share), []string{"Tensor", nameColumn, "Format", "Protected in each value", "Protected bits", "Stored bits"}, rows)
}

// breachGrids gives the inputs and outputs of a property's closest case their names, unless they are many.
func breachGrids(r *audit.Result) (grids []grid) {
	const mostListed = 24
	s := r.Safety()
	if s == nil || s.Closest == nil {
		return nil
	}
	add := func(caption, letter string, signals *audit.Signals, values []string) {
		var rows [][]string
		for i, signal := range signals.Each(mostListed) {
			rows = append(rows, []string{fmt.Sprint(letter, "_", i), signal.Name, values[i], signal.Unit})
		}
		if len(values) <= mostListed {
			grids = append(grids, gridOf(caption, []string{"In the property", nameColumn, "Value", "Unit"}, rows))
		}
	}
	value := func(x float64) string { return fmt.Sprintf("%.7g", x) }
	caption := "The input of the closest case"
	if s.Verdict == prove.Violated {
		caption = "The input of the breach"
	}
	add(caption, "X", r.Inputs, lists.Map(s.Closest.Input, value))
	add("What the model then returns", "Y", r.Outputs, lists.Map(s.Closest.Outputs, func(y *float64) string {
		if y == nil {
			return audit.NotFinite
		}
		return value(*y)
	}))
	return grids
}
