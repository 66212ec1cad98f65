package main

import (
	"errors"
	"io"
	"path/filepath"
	"slices"

	"ftnet/configs"
	"ftnet/internal/atomicfile"
	"ftnet/lint"
	"ftnet/lint/report"
	"ftnet/models/dataset"
)

const standardOutput = "-"

func isStandardOutput(path string) bool {
	return path == standardOutput || atomicfile.IsStandardOutput(path)
}

// output is one report of a run.
type output struct {
	format report.Format
	path   string
}

// planOutputs pairs formats with files in turn. A file left over has the format of its ending, and
// a format left over goes to standard output, which otherwise gets the table.
// parse reads a format's name, and formatOf a file's ending.
func planOutputs(formats, files []string, parse, formatOf func(string) (report.Format, error)) ([]output, error) {
	if len(formats) > len(files)+1 {
		return nil, errors.New("only one format can go to standard output: add an --output for each of the others")
	}
	if !slices.ContainsFunc(files, isStandardOutput) || len(formats) > len(files) {
		files = append(files, standardOutput)
	}
	if slices.Contains(files[slices.Index(files, standardOutput)+1:], standardOutput) {
		return nil, errors.New(`--output "-": give each report a file of its own`)
	}
	outputs := make([]output, len(files))
	for i, file := range files {
		format, err := report.Table, error(nil)
		if i < len(formats) {
			format, err = parse(formats[i])
		} else if !isStandardOutput(file) || filepath.Ext(file) != "" {
			format, err = formatOf(file)
		}
		if err != nil {
			return nil, err
		}
		if file == "" {
			return nil, errors.New("--output needs a file's name")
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

// checkOutputs refuses outputs that would overwrite one another, the config, the files that were
// named as arguments, or one that their settings name.
func (a *app) checkOutputs(outputs []output, settings configs.Lint, arguments ...string) error {
	var written, read []atomicfile.File
	for _, o := range outputs {
		if o.path != standardOutput {
			written = append(written, atomicfile.File{Role: "--output", Path: o.path})
		}
	}
	for _, path := range arguments {
		read = append(read, atomicfile.File{Role: "an argument", Path: path})
	}
	if a.source != nil {
		read = append(read, atomicfile.File{Role: "the config", Path: a.source.Path()})
	}
	values := settings.Values(configs.AllFlags)
	for _, name := range configs.LintFileOptions {
		if name != "baseline" {
			read = append(read, atomicfile.File{Role: "--" + name, Path: values[name]})
		}
	}
	read = append(read, atomicfile.File{Role: "--fault-list", Path: settings.Campaign["fault-list"]})
	for _, name := range settings.Protect {
		if dataset.IsRegular(name) {
			read = append(read, atomicfile.File{Role: "--protect", Path: name})
		}
	}
	if err := atomicfile.CheckApart(written, read); err != nil {
		return err
	}
	// Writing a JSON report over a baseline is the way to renew it.
	written = slices.DeleteFunc(written, func(f atomicfile.File) bool { return slices.Contains(outputs, output{report.JSON, f.Path}) })
	return atomicfile.CheckApart(written, []atomicfile.File{{Role: "--baseline", Path: settings.Baseline}})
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
			return report.Write(w, o.format, results, a.file())
		}))
	}
	return errors.Join(problems...)
}

// wantCharts reports whether any output draws them.
func wantCharts(outputs []output) bool {
	return slices.ContainsFunc(outputs, func(o output) bool { return o.format == report.HTML })
}
