package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ftnet/configs"
	"ftnet/internal/atomicfile"
	"ftnet/lint/campaign"
	"ftnet/lint/report"
)

// studyOutput is the flags that say where a campaign's result goes, and its state until then.
type studyOutput struct {
	formats, files          []string
	checkpointDir, trialLog string
}

func (o *studyOutput) define(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&o.formats, "format", nil, "the `FORMAT` of each --output in turn, then of standard output: "+strings.Join(report.StudyFormats(), ", "))
	cmd.Flags().StringArrayVarP(&o.files, "output", "o", nil, "write the result to `FILE`, in the format of its ending; may be repeated")
	completeWith(cmd, "format", report.StudyFormats())
}

// plan settles the formats, before any work is done. All that is asked for of a shard is JSON.
func (o *studyOutput) plan(shard bool) ([]output, error) {
	formats := o.formats
	for i := len(formats); shard && i < max(1, len(o.files)); i++ {
		format := report.JSON
		if i < len(o.files) {
			ending, _ := report.StudyFormatOf(o.files[i]) // any other ending is JSON
			format = cmp.Or(ending, format)
		}
		formats = append(formats, string(format))
	}
	if shard && slices.ContainsFunc(formats, func(name string) bool { return !strings.EqualFold(name, string(report.JSON)) }) {
		return nil, errors.New("a shard is written as JSON, which ftlint inject merge reads: ask merge for the other formats")
	}
	return planOutputs(formats, o.files, report.ParseStudyFormat, report.StudyFormatOf)
}

// writeStudy writes every output that it can, and gives the errors of the rest.
func (a *app) writeStudy(outputs []output, study *campaign.Study) error {
	var problems []error
	for _, o := range outputs {
		write := func(w io.Writer) error { return report.WriteStudy(w, o.format, study, a.file()) }
		if o.path == standardOutput {
			problems = append(problems, write(a.stdout))
		} else {
			problems = append(problems, atomicfile.Write(o.path, write))
		}
	}
	return errors.Join(problems...)
}

// checkStudyFiles refuses a log or a list that cannot be written, and any file that would overwrite another.
func (a *app) checkStudyFiles(outputs []output, log, criticalBits string, settings configs.Lint, read ...string) error {
	read = slices.Concat(read, settings.Protect)
	if err := a.checkOutputs(outputs, settings, read...); err != nil {
		return err
	}
	for _, list := range []struct{ flag, path string }{{"trial-log", log}, {"critical-bits", criticalBits}} {
		if list.path == "" {
			continue
		}
		if isStandardOutput(list.path) {
			return fmt.Errorf("--%s takes a file, since standard output has the result", list.flag)
		}
		outputs = append(slices.Clone(outputs), output{report.CSV, list.path})
		if err := a.checkOutputs(outputs, settings, read...); err != nil {
			return fmt.Errorf("--%s, as an output: %w", list.flag, err)
		}
	}
	return nil
}

// judge gives status 1 to a study that misses its requirement, and says so where no table has.
func (a *app) judge(study *campaign.Study, outputs []output) error {
	if study.MaxSDCRate != nil && !study.Gated() {
		a.note(fmt.Sprintf("one shard is not held to --max-sdc-rate, so the status is %d: ftlint inject merge will hold the whole campaign to it", statusOfShard))
		return errOneShard
	}
	if !study.Gated() || study.Meets(study.Results()...) {
		return nil
	}
	if !slices.Contains(outputs, output{report.Table, standardOutput}) {
		fmt.Fprintln(a.stderr, "ftlint:", campaign.DescribeGate(study, study.Results()))
	}
	return errFailed
}
