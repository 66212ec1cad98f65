package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ftnet/internal/atomicfile"
	"ftnet/lint/inject/writeup"
	"ftnet/lint/report"
)

// studyOutput is the flags that say where a campaign's result goes.
type studyOutput struct{ formats, files []string }

func (o *studyOutput) define(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&o.formats, "format", nil, "the `FORMAT` of each --output in turn, then of standard output: "+strings.Join(writeup.Formats(), ", "))
	cmd.Flags().StringArrayVarP(&o.files, "output", "o", nil, "write the result to `FILE`, in the format of its ending; may be repeated")
	completeWith(cmd, "format", writeup.Formats())
}

// plan settles the formats, before any work is done. All that is asked for of a shard is JSON.
func (o *studyOutput) plan(shard bool) ([]output, error) {
	formats := o.formats
	for i := len(formats); shard && i < max(1, len(o.files)); i++ {
		format := report.JSON
		if i < len(o.files) {
			format = cmp.Or(studyEndings[strings.ToLower(filepath.Ext(o.files[i]))], format)
		}
		formats = append(formats, string(format))
	}
	if shard && slices.ContainsFunc(formats, func(name string) bool { return !strings.EqualFold(name, string(report.JSON)) }) {
		return nil, errors.New("a shard is written as JSON, which ftlint inject merge reads: ask merge for the table or CSV")
	}
	return planOutputs(formats, o.files, parseStudyFormat, studyFormatOf)
}

var studyEndings = map[string]report.Format{".json": report.JSON, ".csv": "csv", ".txt": report.Table}

func parseStudyFormat(text string) (report.Format, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	if !slices.Contains(writeup.Formats(), name) {
		return "", fmt.Errorf("--format %s: a campaign is written as %s", text, strings.Join(writeup.Formats(), ", "))
	}
	return report.Format(name), nil
}

func studyFormatOf(path string) (report.Format, error) {
	format, known := studyEndings[strings.ToLower(filepath.Ext(path))]
	if !known {
		return "", fmt.Errorf("--output %s: end it in .json, .csv or .txt, or add --format", path)
	}
	return format, nil
}

// writeStudy writes every output that it can, and gives the errors of the rest.
func (a *app) writeStudy(outputs []output, study *writeup.Study) error {
	var problems []error
	for _, o := range outputs {
		write := func(w io.Writer) error { return study.Write(w, string(o.format)) }
		if o.path == standardOutput {
			problems = append(problems, write(a.stdout))
		} else {
			problems = append(problems, atomicfile.Write(o.path, write))
		}
	}
	return errors.Join(problems...)
}
