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
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/internal/version"
	"ftnet/lint"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
	"ftnet/lint/rules"
	"ftnet/models"
	"ftnet/models/dataset"
)

// Options say where a report's files are now, and how hard to try.
type Options struct {
	Data, Labels string // if they are not where the report says
	// Expect holds settings, by flag name, that the report's question must agree with.
	Expect map[string]string
	// Work is for proving each claim again. At 0 it follows from the work that the report took.
	Work     int64
	Progress func(prove.Progress)
}

// Verification is what checking a stored report showed.
type Verification struct {
	Stored   *audit.Result // the model's entry
	Claim    string        // the entry's claim, as made again from its figures
	Checked  []string      // what holds
	Skipped  []string      // what could not be checked, and is no part of the verdict
	Problems []string      // what does not hold; none means that the report is true of the model
}

// slack is the relative difference that two machines' float64 arithmetic may show.
const slack = 1e-9

// schema1Rounding is the share by which a float32 bound of schema 1 may grow when it is proved again.
// Today's allowances are wider, for operations that are folded away and for runtimes' activations.
const schema1Rounding = 0.01

func (v *verifier) roundsAsSchema1() bool {
	return v.schema1 && v.job.Terms.Precision == models.Float32
}

func near(a, b float64) bool { return math.Abs(a-b) <= slack*max(math.Abs(a), math.Abs(b))+1e-13 }

// verifier checks one entry. It takes nothing from the entry but the question and the claims.
type verifier struct {
	Verification
	options Options
	job     *lint.Job
	claims  []claim
	replays int
	schema1 bool

	dataAt, labelsAt, referenceAt string // where the report's files were found
}

func (v *verifier) problem(format string, args ...any) {
	v.Problems = append(v.Problems, fmt.Sprintf(format, args...))
}

// Report checks a stored report against a model. An error means that it could not be checked.
func Report(ctx context.Context, reportPath, modelPath string, options Options) (*Verification, error) {
	report, err := audit.ReadReport(reportPath)
	if err != nil {
		return nil, err
	}
	v := &verifier{options: options}
	if err := v.open(report, modelPath, filepath.Dir(reportPath)); err != nil || v.Problems != nil {
		return &v.Verification, err
	}
	if err := v.findLists(filepath.Dir(reportPath)); err != nil || v.Problems != nil {
		return &v.Verification, err
	}
	if err := v.findSpec(filepath.Dir(reportPath)); err != nil || v.Problems != nil {
		return &v.Verification, err
	}
	if err := v.readRows(filepath.Dir(reportPath)); err != nil || v.Problems != nil {
		return &v.Verification, err
	}
	if err := v.checkQuestion(modelPath); err != nil || v.Problems != nil {
		return &v.Verification, err
	}
	if found := v.readFindings(); v.Problems == nil {
		v.Checked = append(v.Checked, figure.Count(v.replays, "fault set")+" replayed, each within the fault model, count and inputs")
		if err := v.compare(ctx, found); err != nil {
			return nil, err
		}
	}
	if v.Problems == nil {
		if err := v.proveAgain(ctx); err != nil {
			return nil, err
		}
	}
	if v.Problems == nil {
		if err := cmp.Or(v.countAgain(ctx), v.breakAgain(ctx)); err != nil {
			return nil, err
		}
	}
	if report.Edited {
		v.problem("the report was changed after ftlint wrote it: its digest does not match")
	}
	return &v.Verification, nil
}

// open finds the model's entry, and reads the model as that entry says it was read.
func (v *verifier) open(report *audit.Report, modelPath, reportFolder string) error {
	hash, err := hashFile(modelPath)
	if err != nil {
		return err
	}
	switch v.Stored = report.Find(modelPath, hash); {
	case v.Stored == nil && slices.ContainsFunc(report.Models, func(r *audit.Result) bool { return r.SHA256 == hash }):
		return errors.New("several of the report's models have this file's hash: name it by its path in the report")
	case v.Stored == nil:
		v.problem("the report has no entry for this model")
		return nil
	case v.Stored.Error != "":
		return fmt.Errorf("the report claims nothing, since its run failed: %s", v.Stored.Error)
	}
	settings, err := configs.ParseLint(v.Stored.Settings)
	if err != nil || v.Stored.Path == "" {
		v.problem("the report's path or settings are not ones that ftlint writes: %v", err)
		return nil
	}
	reference := settings.Reference
	v.referenceAt = locate(reference, reportFolder)
	settings.Reference = v.referenceAt
	if reference != "" && v.referenceAt == "" {
		return fmt.Errorf("the report's reference, %s, is not here: put it beside the report", reference)
	}
	v.job, err = lint.Open(modelPath, settings)
	v.job.Settings.Reference, v.job.MovedFiles = reference, map[string]string{}
	switch {
	case err != nil && hash == v.Stored.SHA256:
		return err
	case err != nil:
		v.problem("this is not the report's model: %v", err)
	case v.job.Model.SHA256 != v.Stored.SHA256:
		v.problem("this is not the report's model: its SHA-256 is %s, not %s", v.job.Model.SHA256, v.Stored.SHA256)
	case v.job.ReferenceSHA256() != v.Stored.ReferenceSHA256:
		v.problem("%s is not the report's reference: its SHA-256 differs", v.referenceAt)
	default:
		v.schema1 = report.Schema == 1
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
	if v.Stored.Terms == nil || v.Stored.Terms.Protected == nil {
		return nil
	}
	for _, file := range v.Stored.Terms.Protected.Files {
		at := locate(file.Path, reportFolder)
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
		data, labels := cmp.Or(v.options.Data, locate(stored.Path, reportFolder)), cmp.Or(v.options.Labels, locate(stored.Labels, reportFolder))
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
	if err := v.job.Settle(); err != nil {
		v.problem("the report's settings do not fit the model: %v", err)
	}
	return nil
}

// locate finds a plain file that a report names, from the working folder or the report's.
func locate(name, reportFolder string) string {
	for _, path := range []string{name, filepath.Join(reportFolder, name), filepath.Join(reportFolder, filepath.Base(name))} {
		if dataset.IsRegular(path) {
			return path
		}
	}
	return ""
}

// wording is the parts of an entry that another release may put differently.
var wording = []string{".claim", ".assumptions", ".advice", ".findings", ".unjudged", ".command", ".version", ".format", ".expected_error", ".data.expected_mse"}

// sinceSchema1 is the parts of an entry that schema 1 lacks.
var sinceSchema1 = []string{".hardened", ".input_shape", ".operators", ".kind", ".shape", ".terms.before_head", ".terms.nominal_error_set_by"}

// compare makes the result again from the claimed findings, and holds it against the stored one.
func (v *verifier) compare(ctx context.Context, found *prove.Findings) error {
	levels, err := rules.LevelsOf(v.job.Settings.Rules)
	if err != nil {
		v.problem("the report's settings: %v", err)
		return nil
	}
	stored := *v.Stored
	if v.job.Settings.Baseline != "" {
		stored.Findings = slices.DeleteFunc(slices.Clone(stored.Findings), func(f audit.Finding) bool { return f.Rule == rules.BaselineID })
		v.Skipped = append(v.Skipped, "the comparison with the baseline")
	}
	v.job.ToProtect = stored.Advice.Protect
	if v.job.ToProtect != nil {
		v.Skipped = append(v.Skipped, "the advice on what to protect: lint the model with it for a claim")
	}
	again, err := v.job.Assemble(ctx, found, v.claimedCensus(), nil, levels, stored.Weights != nil)
	if err != nil {
		return err
	}
	if cutShort := found.Stopped == prove.Interrupted || v.job.Settings.FaultRates == nil; stored.Expected == nil && cutShort {
		again.Expected = nil
		if again.Data != nil {
			again.Data.ExpectedMSE = nil
		}
	}
	v.Claim = again.Claim
	was, wasErr := audit.LeavesOf(&stored)
	is, isErr := audit.LeavesOf(again)
	if ctx.Err() != nil {
		return errInterrupted
	}
	if err := errors.Join(wasErr, isErr); err != nil {
		return err
	}
	if v.schema1 {
		v.Skipped = append(v.Skipped, "what reports of schema 1 did not ask, such as the file's own arithmetic and its head: lint the model again for today's claim")
		maps.DeleteFunc(is, func(path string, _ any) bool {
			return slices.ContainsFunc(sinceSchema1, func(part string) bool { return strings.Contains(path, part) })
		})
	}
	if v.roundsAsSchema1() {
		v.Skipped = append(v.Skipped, fmt.Sprintf("the last %v%% of each error bound, since more is now allowed for rounding: thresholds are proved in full", 100*schema1Rounding))
	}
	if stored.Version != version.Number {
		v.Skipped = append(v.Skipped, fmt.Sprintf("the wording, findings and expected error, since ftlint %s wrote them", stored.Version))
		for _, side := range []audit.Leaves{was, is} {
			maps.DeleteFunc(side, func(path string, _ any) bool {
				return strings.HasSuffix(path, ".replay") || strings.HasSuffix(path, ".statement") ||
					slices.ContainsFunc(wording, func(part string) bool { return strings.HasPrefix(path, part) })
			})
		}
	}
	if v.Problems = differences(was, is); v.Problems == nil {
		v.Checked = append(v.Checked, "the network's facts, the budget, the theorem's bounds and the verdict, worked out again")
	}
	return nil
}

func differences(was, is audit.Leaves) (all []string) {
	paths := maps.Clone(was)
	maps.Copy(paths, is)
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		stored, isNumber := was[path].(float64)
		if fresh, alsoNumber := is[path].(float64); was[path] == is[path] || isNumber && alsoNumber && near(stored, fresh) {
			continue
		}
		show := func(value any) string { return fmt.Sprintf("%.200s", fmt.Sprint(cmp.Or(value, any("null")))) }
		all = append(all, fmt.Sprintf("%s is %s in the report, but should be %s", path[1:], show(was[path]), show(is[path])))
	}
	return all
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
