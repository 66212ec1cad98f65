// Package report writes lint results as a table, JSON, SARIF, JUnit, Markdown or HTML.
//
// Proved figures are rounded up and witnessed ones down. Users' text, such as a file's name, is
// escaped for each format.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"ftnet/lint/audit"
)

// Format is a way to write results.
type Format string

// The formats.
const (
	Table    Format = "table"
	JSON     Format = "json"
	SARIF    Format = "sarif"
	JUnit    Format = "junit"
	Markdown Format = "markdown"
	HTML     Format = "html"
)

// Options adjust a format to where it is shown.
type Options struct {
	Colour bool // in the table
	audit.Heading
	// DateIsFixed says that the date is not the clock's.
	DateIsFixed bool

	ofStudy bool // the one result is from ftlint inject
}

// stored is the heading of the formats that programs read. A work limit and a seed promise
// the same bytes on every run, so where they alone decide, the clock's date is left out.
func (o Options) stored(results []*audit.Result) audit.Heading {
	timed := func(r *audit.Result) bool { return r.Terms != nil && r.Settings["work-limit"] == "" }
	if !o.DateIsFixed && !slices.ContainsFunc(results, timed) {
		o.Date = ""
	}
	return o.Heading
}

type writer struct {
	format  Format
	endings []string
	write   func(io.Writer, []*audit.Result, Options) error
}

var writers = []writer{
	{Table, []string{".txt"}, writeTable},
	{SARIF, []string{".sarif", ".sarif.json"}, writeSARIF},
	{JSON, []string{".json"}, writeJSON},
	{JUnit, []string{".xml"}, writeJUnit},
	{Markdown, []string{".md", ".markdown"}, writeMarkdown},
	{HTML, []string{".html", ".htm"}, writeHTML},
}

// Formats lists the names of the formats.
func Formats() []string {
	names := make([]string, len(writers))
	for i, w := range writers {
		names[i] = string(w.format)
	}
	return names
}

// ParseFormat reads a format's name, in any letter case.
func ParseFormat(text string) (Format, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	if !slices.Contains(Formats(), name) {
		return "", fmt.Errorf("%q is not a format: choose from %s", text, strings.Join(Formats(), ", "))
	}
	return Format(name), nil
}

// FormatOf gives the format that a file's ending stands for.
func FormatOf(path string) (Format, error) {
	for _, w := range writers {
		if slices.ContainsFunc(w.endings, func(ending string) bool { return strings.HasSuffix(strings.ToLower(path), ending) }) {
			return w.format, nil
		}
	}
	return "", fmt.Errorf("the ending %q of %s names no format: add --format with one of %s", filepath.Ext(path), path, strings.Join(Formats(), ", "))
}

// Write writes the results of one run.
func Write(w io.Writer, format Format, results []*audit.Result, options Options) error {
	at := slices.IndexFunc(writers, func(w writer) bool { return w.format == format })
	if at < 0 {
		return fmt.Errorf("%q is not a format", format)
	}
	return writers[at].write(w, results, options)
}

func writeJSON(w io.Writer, results []*audit.Result, options Options) error {
	report, err := audit.NewReport(options.stored(results), results)
	if err != nil {
		return err
	}
	return writeIndented(w, report)
}

// writeIndented keeps each list of numbers, such as a witness's 784 inputs, on one line.
func writeIndented(w io.Writer, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	numbers := regexp.MustCompile(`\[\n[-+.,\de\snul]+\]`) // no string holds a line end
	text = numbers.ReplaceAllFunc(text, func(list []byte) []byte {
		return []byte(strings.ReplaceAll(strings.Join(strings.Fields(string(list)), ""), ",", ", "))
	})
	_, err = w.Write(append(text, '\n'))
	return err
}
