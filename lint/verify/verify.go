// Package verify checks a stored report against a model.
package verify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/dataset"
)

// Options say where a report's files are now, and how hard to try.
type Options struct {
	Data, Labels string // if they are not where the report says
	// Expect holds settings, by flag name, that the report's question must agree with.
	Expect map[string]string
	// Only, if set, has the IDs of the requirements to check.
	Only []string
	// Meant, if set, is the requirements that a config gives the model. The report must hold just those.
	Meant []configs.Lint
	// Work is for proving each claim again. At 0 it follows from the work that the report took.
	Work     int64
	Progress func(prove.Progress)
}

// Verification is what checking a stored report showed.
type Verification struct {
	Entries  []Entry  // the model's, that were checked
	Checked  []string // what holds
	Skipped  []string // what could not be checked, and is no part of the verdict
	Problems []string // what does not hold; none means that the report is true of the model
}

// Entry is one requirement's stored result, with its claim as made again from its figures.
type Entry struct {
	Stored *audit.Result
	Claim  string
}

// slack is the relative difference that two machines' float64 arithmetic may show.
const slack = 1e-9

// schema1Rounding is the share by which a float32 bound of schema 1 may grow when it is proved again.
// Today's allowances are wider, for operations that are folded away and for runtimes' activations.
const schema1Rounding = 0.01

func (v *verifier) roundsAsSchema1() bool {
	return v.schema1 && v.job.Terms.Precision == models.Float32
}

func near(a, b float64) bool { return within(a, b, slack) }

func within(a, b, share float64) bool {
	return math.Abs(a-b) <= share*max(math.Abs(a), math.Abs(b))+1e-13
}

// subject is the files that were named, and the model's hash.
type subject struct{ reportPath, modelPath, hash string }

// verifier checks one entry. It takes nothing from the entry but the question and the claims.
type verifier struct {
	Verification
	subject
	Stored  *audit.Result
	study   any    // the whole of a file from ftlint inject, of which Stored has only the question
	claim   string // as made again
	options Options
	meant   *configs.Lint // the config's requirement of the same ID, if there is a config
	job     *lint.Job
	claims  []claim
	replays int
	schema1 bool

	dataAt, labelsAt, referenceAt string // where the report's files were found
}

func (v *Verification) problem(format string, args ...any) {
	v.Problems = append(v.Problems, fmt.Sprintf(format, args...))
}

// check takes the steps in turn, up to the first that finds a problem.
func (v *verifier) check(ctx context.Context) error {
	folder := filepath.Dir(v.reportPath)
	steps := []func() error{
		func() error { return v.open(v.modelPath, folder) },
		func() error { return v.findLists(folder) },
		func() error { return v.findSpec(folder) },
		func() error { return v.findFaultList(folder) },
		func() error { return v.readRows(folder) },
		v.checkQuestion,
	}
	if v.Stored.Campaign != nil {
		steps = append(steps, func() error { return v.runAgain(ctx) })
	} else {
		steps = append(steps,
			func() error { return v.checkFindings(ctx) },
			func() error { return v.proveAgain(ctx) },
			func() error { return v.countAgain(ctx) },
			func() error { return v.breakAgain(ctx) },
		)
	}
	for _, step := range steps {
		if err := step(); err != nil || v.Problems != nil {
			return err
		}
	}
	return nil
}

func (v *verifier) checkFindings(ctx context.Context) error {
	found := v.readFindings()
	if v.Problems != nil {
		return nil
	}
	v.Checked = append(v.Checked, figure.Count(v.replays, "fault set")+" replayed, each within the fault model, count and inputs")
	return v.compare(ctx, found)
}

// open reads the model as the entry says it was read.
func (v *verifier) open(modelPath, reportFolder string) error {
	if v.Stored.Error != "" {
		return fmt.Errorf("the report claims nothing, since its run failed: %s", v.Stored.Error)
	}
	settings, err := configs.ParseLint(v.Stored.Settings)
	if c := v.Stored.Campaign; c != nil {
		settings, err = configs.ParseCampaign(v.Stored.Settings, c.Shared)
	}
	if err != nil || v.Stored.Path == "" {
		v.problem("the report's path or settings are not ones that ftlint writes: %v", err)
		return nil
	}
	settings.Listing, settings.Signals = v.Stored.Listing, configs.Signals{Inputs: v.Stored.Inputs.Configured(), Outputs: v.Stored.Outputs.Configured()}
	reference := settings.Reference
	v.referenceAt = v.locate(reference, reportFolder)
	settings.Reference = v.referenceAt
	if reference != "" && v.referenceAt == "" {
		return fmt.Errorf("the report's reference, %s, is not here: put it beside the report", reference)
	}
	v.job, err = lint.Open(modelPath, settings)
	v.job.Settings.Reference, v.job.MovedFiles = reference, map[string]string{}
	switch {
	case err != nil && v.hash == v.Stored.SHA256:
		return err
	case err != nil:
		v.problem("this is not the report's model: %v", err)
	case v.job.Model.SHA256 != v.Stored.SHA256:
		v.problem("this is not the report's model: its SHA-256 is %s, not %s", v.job.Model.SHA256, v.Stored.SHA256)
	case v.job.ReferenceSHA256() != v.Stored.ReferenceSHA256:
		v.problem("%s is not the report's reference: its SHA-256 differs", v.referenceAt)
	default:
		if v.schema1 {
			v.askAsSchema1()
		}
		v.Checked = append(v.Checked, "the model's hash")
		if reference != "" {
			v.Checked = append(v.Checked, "the reference's hash")
		}
	}
	return nil
}

func (v *verifier) askAsSchema1() {
	if differs := v.job.AskAsSchema1(v.Stored.Activations); differs {
		v.Skipped = append(v.Skipped, "whether the report holds for inputs that the file clips, and for faulty values that it scales: "+
			"schema 1 is about the network with its scaling folded and its inputs not clipped")
	}
}

// findLists finds the files of protected bits, and checks their hashes.
func (v *verifier) findLists(reportFolder string) error {
	if v.Stored.Protected() == nil {
		return nil
	}
	for _, file := range v.Stored.Protected().Files {
		at := v.locate(file.Path, reportFolder)
		if at == "" {
			return fmt.Errorf("the report's list of protected bits, %s, is not here: put it beside the report", file.Path)
		}
		hash, err := hashFile(at)
		if err != nil {
			return err
		}
		if hash != file.SHA256 {
			v.problem("%s is not the report's list of protected bits: its SHA-256 differs", at)
			return nil
		}
		v.job.MovedFiles[file.Path] = at
		v.Checked = append(v.Checked, "the hash of the protected bits in "+file.Path)
	}
	return nil
}

func (v *verifier) readRows(reportFolder string) error {
	if stored := v.Stored.Data; stored != nil {
		data, labels := cmp.Or(v.options.Data, v.locate(stored.Path, reportFolder)), cmp.Or(v.options.Labels, v.locate(stored.Labels, reportFolder))
		if given := v.job.Settings; given.Data != "" && data == "" || given.Labels != "" && labels == "" {
			return fmt.Errorf("the report's rows, %s, are not here: give their place with --data and --labels", strings.TrimSpace(stored.Path+" "+stored.Labels))
		}
		v.dataAt, v.labelsAt = data, labels
		if err := v.job.ReadDataAt(data, labels); err != nil {
			return err
		}
		switch set := v.job.Data; {
		case set == nil && data == "":
			return fmt.Errorf("the report's rows, %s, are not here: give their place with --data", stored.Path)
		case set == nil || set.SHA256 != stored.SHA256 || set.LabelsSHA256 != stored.LabelsSHA256:
			v.problem("%s is not the report's data: its SHA-256, or that of the labels, differs", data)
			return nil
		}
		v.Checked = append(v.Checked, "the data's hash")
	} else if v.job.Settings.Data != "" {
		v.problem("the report's settings name data, but it describes none")
		return nil
	} else if v.options.Data != "" {
		v.Skipped = append(v.Skipped, "--data, since the report was made with no rows")
	}
	v.job.Path = v.Stored.Path // the commands in the report use the name that the model had then
	if v.Stored.Campaign != nil {
		return nil
	}
	if err := v.job.Settle(); err != nil {
		v.problem("the report's settings do not fit the model: %v", err)
	}
	return nil
}

// locate finds a plain file that a report names, from the working folder or the report's, or where any config has one of that name.
func (v *verifier) locate(name, reportFolder string) string {
	places := []string{name, filepath.Join(reportFolder, name), filepath.Join(reportFolder, filepath.Base(name))}
	if m := v.meant; m != nil {
		named := append([]string{m.Data, m.Labels, m.Reference, m.Spec, m.Campaign["fault-list"]}, m.Protect...)
		places = append(places, slices.DeleteFunc(named, func(path string) bool { return filepath.Base(path) != filepath.Base(name) })...)
	}
	for _, path := range places {
		if dataset.IsRegular(path) {
			return path
		}
	}
	return ""
}

func hashFile(path string) (string, error) {
	file, err := os.Open(path)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return "", fmt.Errorf("cannot read %s: %w", path, failed.Err)
	}
	defer file.Close() //nolint:errcheck // it is only read
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}
