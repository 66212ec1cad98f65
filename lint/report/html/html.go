// Package html writes the certification report: one file, with no script and no outside resource,
// that an assessor can read on its own and print.
package html

import (
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/internal/plain"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
	"ftnet/lint/rules"
	"ftnet/models/fault"
)

//go:embed *.html report.css
var files embed.FS

// Model is a result, with the wording that it shares with the other formats.
type Model struct {
	*audit.Result
	Outcome         string // the verdict in a word or two
	Architecture    string
	DataSummary     string
	ExpectedSummary string
	Messages        []string // one for each finding
	Harden          string   // a command, or empty
}

// Write writes the report on the models of one run.
func Write(w io.Writer, models []Model) error {
	page, err := template.New("page.html").Funcs(template.FuncMap{
		"near": figure.Near, "down": figure.Down, "up": figure.Up, "whole": figure.Whole, "count": figure.Count,
		"percentDown": figure.PercentDown, "percentUp": figure.PercentUp, "site": audit.Site, "seen": audit.Seen,
		"bound":   func(b audit.Bound) string { return figure.Up(float64(b)) },
		"hours":   func(b audit.Bound) string { return figure.Down(float64(b)) },
		"axes":    figure.Axes,
		"plusOne": func(i int) int { return i + 1 },
		"words":   func(command string) []string { return strings.Split(command, " ") },
		"figures": audit.DescribeFigures, "sentence": sentence, "rule": rules.Find,
	}).ParseFS(files, "*")
	if err != nil {
		return err
	}
	var text strings.Builder
	if err := page.Execute(&text, models); err != nil {
		return err
	}
	// Escaping leaves control characters and marks that reorder text, and a name may hold them.
	_, err = io.WriteString(w, plain.Lines(text.String()))
	return err
}

func sentence(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// Tone is the class that colours the verdict. Only a certified model that passes is green.
func (m Model) Tone() string {
	switch verdict := m.Verdict(); {
	case verdict == prove.Unknown:
		return "open"
	case m.Failed():
		return "failed"
	case verdict == prove.Certified:
		return "passed"
	}
	return "neutral"
}

// Site is what can fail.
func (m Model) Site() string { return m.Terms.SiteName() }

// LongBox is the input box where the claim covers it and the assumptions only summarise it.
func (m Model) LongBox() string {
	if t := m.Terms; t.Scope == configs.DomainScope && t.Box != nil && !strings.Contains(t.DescribeBox(), t.Box.String()) {
		return t.Box.String()
	}
	return ""
}

// Tile is one of the headline figures. Kind is its class.
type Tile struct{ Kind, Label, Value, Note string }

// Tiles gives a row for each quantity that the claim is about: the bracket and its threshold.
func (m Model) Tiles() (rows [][]Tile) {
	if r := m.Reliability; r != nil {
		rows = [][]Tile{{
			{"proved", "Failure rate", figure.Up(float64(r.FITBound)) + " FIT", "at most this many failures in 10⁹ hours"},
			{"witnessed", "Failure rate", figure.Down(r.FITWitnessed) + " FIT", "the bits seen to be critical give this much"},
		}}
		if limit := m.Terms.MaxFIT; limit != nil {
			rows[0] = append(rows[0], Tile{"required", "Failure rate", figure.Near(*limit) + " FIT", "the proved rate must stay within this"})
		}
	}
	q := m.Requirement
	if q == nil || m.Terms.OnlyRate() || m.Reliability != nil && q.Budget == nil && m.Terms.MinCertifiedAccuracy == nil {
		return rows
	}
	if m.Data != nil && m.Data.CertifiedAccuracy != nil {
		row := []Tile{
			{"proved", "Certified accuracy", figure.PercentDown(*m.Data.CertifiedAccuracy), "at least this share of rows stays right"},
			{"witnessed", "Attacked accuracy", figure.PercentUp(*m.Data.AttackedAccuracy), "at most this share stays right"},
		}
		if required := m.Terms.MinCertifiedAccuracy; required != nil {
			row = append(row, Tile{"required", "Accuracy", figure.Near(100**required) + "%", "the certified accuracy must reach this"})
		}
		if rows = append(rows, row); q.Budget == nil {
			return rows
		}
	}
	return append(rows, errorTiles(q.Tightest()))
}

// errorTiles shows as many digits as it takes for the figures to compare as the numbers do.
func errorTiles(o audit.Output) []Tile {
	label := "Largest error"
	if o.Name != "" {
		label = "Error of " + o.Name
	}
	proved := Tile{"proved", label, figure.Up(float64(o.ProvedBound)), "no fault set does worse"}
	if !o.ProvedBound.Finite() {
		proved.Note = "no limit is proved"
	}
	witnessed := Tile{"witnessed", label, "none found", "a real fault set does this much"}
	if o.WitnessError != nil {
		witnessed.Value = audit.Seen(*o.WitnessError)
	}
	if o.Budget == nil {
		return []Tile{proved, witnessed}
	}
	budget := Tile{"required", "Budget", figure.Near(*o.Budget), "the error must stay within this"}
	if o.Verdict() == prove.Certified {
		proved.Value, budget.Value = figure.Beside(float64(o.ProvedBound), *o.Budget)
	} else if o.Verdict() == prove.Violated && o.WitnessError != nil && *o.WitnessError != fault.Broken {
		witnessed.Value, budget.Value = figure.Beside(*o.WitnessError, *o.Budget)
	}
	return []Tile{proved, witnessed, budget}
}

// Exhibit is a witness, with what it shows.
type Exhibit struct {
	*audit.Witness
	Shows string
}

// Exhibits lists the requirement's witnesses, or else the worst single fault.
func (m Model) Exhibits() (all []Exhibit) {
	if q := m.Requirement; q != nil && !m.Terms.OnlyRate() {
		if q.Misclassified != nil {
			all = append(all, Exhibit{q.Misclassified, fmt.Sprintf("Faults were seen to break %s that the network otherwise gets right. This is the first.",
				figure.Count(len(q.Attacks), "row"))})
		}
		if q.Witness != nil {
			all = append(all, Exhibit{q.Witness, "The worst error found under the stated faults."})
		}
	}
	if all == nil && len(m.Critical) > 0 {
		all = append(all, Exhibit{&m.Critical[0].Witness, "The largest error found with one fault."})
	}
	return all
}

// DescribeFaults lists a witness's faults. Drift has a sign for every neuron, which only the command shows.
func (m Model) DescribeFaults(faults fault.Set) string {
	var parts []string
	for _, f := range faults {
		switch effect := m.Terms.Model.Effect(); {
		case f.Drifts():
		case effect == fault.AnyValue:
			parts = append(parts, fmt.Sprint(audit.Place(f), " sends ", f.Value))
		case effect == fault.Stuck:
			parts = append(parts, fmt.Sprint(audit.Place(f), " holds ", f.Value))
		default:
			parts = append(parts, audit.Place(f))
		}
	}
	text := ""
	if parts != nil {
		text = fmt.Sprintf("%s: %s", figure.Count(faults.Size(), m.Site()), strings.Join(parts, ", "))
	}
	if drifting := len(faults) - len(parts); drifting > 0 {
		text = strings.TrimSuffix(fmt.Sprintf("drift in %s, with the signs in the command below; %s", figure.Count(drifting, "tensor"), text), "; ")
	}
	return cmp.Or(text, "none")
}

// OnlyDrifts reports whether a layer's one fault is its drift.
func (m Model) OnlyDrifts() bool { return m.Terms.Model == fault.WeightDrift }

// Tolerance reports whether the layers have tolerated counts, which takes a threshold.
func (m Model) Tolerance() bool {
	return slices.ContainsFunc(m.Layers, func(l audit.Layer) bool { return l.ToleratedTheorem != nil || l.ToleratedProved != nil })
}

// RecommendsK reports whether any layer has a recommended K.
func (m Model) RecommendsK() bool {
	return slices.ContainsFunc(m.Layers, func(l audit.Layer) bool { return l.RecommendedK != nil })
}
