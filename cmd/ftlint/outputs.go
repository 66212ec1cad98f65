package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"ftnet/internal/atomicfile"
	"ftnet/lint"
	"ftnet/lint/report"
)

const standardOutput = "-"

// output is one report of a run.
type output struct {
	format report.Format
	path   string
}

// planOutputs pairs formats with files in turn. A file left over has the format of its ending, and
// a format left over goes to standard output, which otherwise gets the table.
func planOutputs(formats, files []string) ([]output, error) {
	if len(formats) > len(files)+1 {
		return nil, errors.New("only one format can go to standard output: add an --output for each of the others")
	}
	if !slices.Contains(files, standardOutput) || len(formats) > len(files) {
		files = append(files, standardOutput)
	}
	outputs := make([]output, len(files))
	for i, file := range files {
		format, err := report.Table, error(nil)
		if i < len(formats) {
			format, err = report.ParseFormat(formats[i])
		} else if file != standardOutput {
			format, err = report.FormatOf(file)
		}
		if err != nil {
			return nil, err
		}
		if file == "" || slices.ContainsFunc(files[:i], func(other string) bool { return filepath.Clean(other) == filepath.Clean(file) }) {
			return nil, fmt.Errorf("--output %q: give each report a file of its own", file)
		}
		outputs[i] = output{format, file}
	}
	return outputs, nil
}

// formatsByEnding gives each file's format, or nil unless every ending names one.
func formatsByEnding(files []string) (formats []string) {
	for _, file := range files {
		format, err := report.FormatOf(file)
		if err != nil {
			return nil
		}
		formats = append(formats, string(format))
	}
	return formats
}

func checkNotOverwritten(outputs []output, inputs ...string) error {
	for _, o := range outputs {
		written, err := os.Stat(o.path)
		if err != nil || !written.Mode().IsRegular() {
			continue
		}
		for _, input := range inputs {
			if read, err := os.Stat(input); err == nil && os.SameFile(read, written) {
				return fmt.Errorf("--output %s would overwrite the input %s: choose another name", o.path, input)
			}
		}
	}
	return nil
}

// writeOutputs writes every report that it can, and gives the errors of the rest.
func (a *app) writeOutputs(outputs []output, results []*lint.Result) error {
	var problems []error
	for _, o := range outputs {
		if o.path == standardOutput {
			problems = append(problems, report.Write(a.stdout, o.format, results, a.screen()))
			continue
		}
		problems = append(problems, atomicfile.Write(o.path, func(w io.Writer) error {
			return report.Write(w, o.format, results, report.Options{})
		}))
	}
	return errors.Join(problems...)
}
