// Package html writes the certification report: one file, with no script and no outside resource,
// that an assessor can read on its own, print and sign.
package html

import (
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"ftnet/internal/figure"
	"ftnet/internal/plain"
	"ftnet/lint/audit"
	"ftnet/lint/rules"
)

//go:embed *.html report.css
var files embed.FS

// Page is a run's results, with the wording that they share with the other formats.
type Page struct {
	audit.Heading
	Digest string // of the same run's JSON
	Tally  string
	Models []Model
	// Measured says that the page is from ftlint inject. It speaks of no proof, and its JSON has no digest.
	Measured bool
}

// Model is described once, for all its requirements.
type Model struct {
	*audit.Result // any that could be read
	Architecture  string
	Signals       []Table
	LeftOut       string // a sentence, or empty
	Entries       []Entry
}

// Entry is the result for one requirement.
type Entry struct {
	*audit.Result
	DataSummary     string
	ExpectedSummary string
	Messages        []string // one for each finding
	Harden          string   // a command, or empty
	Memory          Table
	Tables          []Table // a campaign's figures, or a property's closest case

	Setup, Trials []Line // of a campaign

	Anchor string // set by Write
}

// Table is text in rows. It has no header if there is nothing to show.
type Table struct {
	Caption string
	Header  []string
	Rows    [][]string
}

// Line is a label and what stands beside it.
type Line struct {
	Label, Text string
	Code        bool
}

// Write writes the report on the models of one run.
func Write(w io.Writer, p Page) error {
	for i, model := range p.Models {
		for k := range model.Entries {
			model.Entries[k].Anchor = fmt.Sprint("model-", i+1)
			if model.ID != "" {
				model.Entries[k].Anchor += fmt.Sprint("-", k+1)
			}
		}
	}
	page, err := template.New("page.html").Funcs(template.FuncMap{
		"near": figure.Near, "down": figure.Down, "up": figure.Up, "whole": figure.Whole, "count": figure.Count,
		"percentDown": figure.PercentDown, "percentUp": figure.PercentUp, "site": audit.Site, "seen": audit.Seen,
		"bound":     func(b audit.Bound) string { return figure.Up(float64(b)) },
		"hours":     func(b audit.Bound) string { return figure.Down(float64(b)) },
		"axes":      figure.Axes,
		"plusOne":   func(i int) int { return i + 1 },
		"words":     func(command string) []string { return strings.Split(command, " ") },
		"cellClass": cellClass, "ending": ending, "figures": audit.DescribeFigures, "sentence": sentence, "rule": rules.Find,
	}).ParseFS(files, "*")
	if err != nil {
		return err
	}
	var text strings.Builder
	if err := page.Execute(&text, p); err != nil {
		return err
	}
	// Escaping leaves control characters and marks that reorder text, and a name may hold them.
	_, err = io.WriteString(w, plain.Lines(text.String()))
	return err
}

func sentence(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// cellClass keeps a figure and its interval on one line, and lets a long word break anywhere.
func cellClass(text string) string {
	const longest = 24
	switch {
	case strings.Trim(text, "0123456789.,%[]e+-∞ ") == "" && len(text) < 2*longest:
		return "figure"
	case slices.ContainsFunc(strings.Fields(text), func(word string) bool { return len(word) > longest }):
		return "long"
	}
	return ""
}

// Name is the title, or else what the report is about.
func (p Page) Name() string {
	if len(p.Models) == 1 {
		return cmp.Or(p.Title, p.Models[0].Path)
	}
	return cmp.Or(p.Title, figure.Count(len(p.Models), "model"))
}

// Listed reports whether any requirement has an ID.
func (p Page) Listed() bool {
	return slices.ContainsFunc(p.Models, func(m Model) bool { return m.ID != "" })
}

// Single reports whether one verdict is all that there is, so that it needs no table.
func (p Page) Single() bool { return len(p.Models) == 1 && !p.Listed() }

// Summary is the banner over the table of requirements.
type Summary struct{ Tone, Text string }

// Summary is green only if every requirement was judged and passes, and one of them by a proof.
func (p Page) Summary() Summary {
	var failed []string
	passed, proved, partial := 0, false, false
	for _, model := range p.Models {
		partial = partial || model.LeftOut != ""
		for _, e := range model.Entries {
			switch tone := e.Tone(); {
			case e.Failed() && len(p.Models) == 1:
				failed = append(failed, e.ID)
			case e.Failed():
				failed = append(failed, e.Label())
			case tone != "neutral":
				passed, proved = passed+1, proved || tone == "passed"
			}
		}
	}
	const mostNamed = 6
	switch {
	case len(failed) > 1 && !p.Listed():
		return Summary{"failed", figure.Whole(len(failed)) + " models do not pass"}
	case len(failed) > mostNamed || len(failed) > 1 && len(p.Models) > 1:
		return Summary{"failed", figure.Whole(len(failed)) + " requirements do not pass"}
	case len(failed) > 1:
		return Summary{"failed", figure.List(failed) + " do not pass"}
	case failed != nil:
		return Summary{"failed", failed[0] + " does not pass"}
	case passed == 0:
		return Summary{"neutral", "Nothing was held to a limit"}
	case partial:
		return Summary{"open", "What was judged passes, but some requirements were left out"}
	case !proved:
		return Summary{"sampled", "Every limit is met, by campaigns alone: nothing is proved"}
	}
	return Summary{"passed", "Every requirement passes"}
}

// File is one that some of a model's requirements read.
type File struct {
	Role, Path, SHA256 string
	IDs                []string
}

// Files lists each once.
func (m Model) Files() (all []File) {
	for _, e := range m.Entries {
		add := func(role, path, hash string) {
			at := slices.IndexFunc(all, func(f File) bool { return f.Role == role && f.SHA256 == hash && f.Path == path })
			if at < 0 && hash != "" {
				at, all = len(all), append(all, File{Role: role, Path: path, SHA256: hash})
			}
			if at >= 0 && e.ID != "" {
				all[at].IDs = append(all[at].IDs, e.ID)
			}
		}
		if d := e.Data; d != nil {
			add("Data", d.Path, d.SHA256)
			add("Labels", d.Labels, d.LabelsSHA256)
		}
		add("Reference", e.Settings["reference"], e.ReferenceSHA256)
		if t := e.Terms; t != nil && t.Spec != nil {
			add("Property", t.Spec.Path, t.Spec.SHA256)
		}
		if p := e.Protected(); p != nil {
			for _, file := range p.Files {
				add("Protected bits", file.Path, file.SHA256)
			}
		}
	}
	return all
}

// SameNetwork reports whether a requirement is about the network that is described, and not another reading or copy of the file.
func (m Model) SameNetwork(e Entry) bool {
	return slices.Equal(e.Widths, m.Widths) && slices.Equal(e.Activations, m.Activations) && e.Settings["select"] == m.Settings["select"]
}

// Weighed is the first requirement that has the histograms of the weights, if any has.
func (m Model) Weighed() *Entry {
	if at := slices.IndexFunc(m.Entries, func(e Entry) bool { return e.Weights != nil && m.SameNetwork(e) }); at >= 0 {
		return &m.Entries[at]
	}
	return nil
}
