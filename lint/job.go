// Package lint turns a model file and settings into a [Result].
//
// [Load] settles the question, from the settings and then from the model's record. The verdict
// is package prove's alone: rules only describe a result, and can fail it but never pass it.
package lint

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/internal/plain"
	"ftnet/lint/audit"
	"ftnet/lint/protect"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/changes/byrow"
	"ftnet/models/dataset"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
	"ftnet/models/property"
)

// Job is a model, its rows and the question to ask about them.
type Job struct {
	Path     string
	Settings configs.Lint     // as given, without what the record adds
	Model    *modelfile.Model // with --number-format, its network is the quantised copy once the rows are read
	Data     *dataset.Set     // nil without rows

	// ToProtect is the advice that a run found, or that a stored report gives.
	ToProtect *protect.Advice
	// MovedFiles says where files that --protect and --spec name are now. The terms keep their names.
	MovedFiles map[string]string

	Terms     audit.Terms // set by [Load]
	FaultRate *float64    // from the settings, else the record
	// Unjudged says, for each part of the requirement that cannot be judged, what to add.
	Unjudged []string

	schema1      bool               // the question is that of a stored report of schema 1: see [audit.Schema]
	source       models.DataSource  // where Data is from
	property     *property.Property // nil without --spec
	reference    *reference         // nil without --reference
	countAssumed bool               // a threshold came with no fault count
	deadline     time.Time          // when the run's time limit ends; zero without one
	statedBox    models.Box         // the box before it was widened to hold the rows
	outputs      models.Matrix      // fault-free, for each row; filled when first needed

	original        *models.Network // the file's, if Model holds a quantised copy
	calibrationRows int
}

// Load reads the model and its rows, and settles the terms.
func Load(path string, settings configs.Lint) (*Job, error) {
	job, err := Open(path, settings)
	if err != nil {
		return job, err
	}
	return job, job.complete()
}

// LoadModel is [Load] for a model that is already read, or is yet to be saved at path.
func LoadModel(path string, model *modelfile.Model, settings configs.Lint) (*Job, error) {
	job := &Job{Path: path, Settings: settings, Model: model}
	return job, job.complete()
}

func (j *Job) complete() error {
	if err := j.ReadData(); err != nil {
		return err
	}
	return j.Settle()
}

// Open reads only the model, and holds it against any reference.
func Open(path string, settings configs.Lint) (*Job, error) {
	job := &Job{Path: path, Settings: settings}
	if err := job.readModel(); err != nil {
		return job, err
	}
	job.ignoreRecorded()
	if err := cmp.Or(job.checkArithmetic(), job.checkSignals()); err != nil {
		return job, fmt.Errorf("%s: %w", path, err)
	}
	return job, job.checkReference()
}

// ignoreRecorded leaves the setting only where it makes a difference, so that commands stay short.
func (j *Job) ignoreRecorded() {
	j.Settings.IgnoreRecorded = j.Settings.IgnoreRecorded && j.Model.Record.Requirement != nil
	if j.Settings.IgnoreRecorded {
		j.Model.Record.Requirement = &models.Requirement{NominalError: j.recorded().NominalError} // which is a fact about the network
	}
}

// RecordAsks reports whether a model's record holds a threshold. A model that cannot be read holds none.
func RecordAsks(path string, settings configs.Lint) bool {
	j := &Job{Path: path, Settings: settings}
	if j.readModel() != nil {
		return false
	}
	j.ignoreRecorded()
	return j.recorded().Epsilon != nil || j.recorded().MinCertifiedAccuracy != nil
}

func (j *Job) readOptions() modelfile.Options {
	given := j.Settings
	return modelfile.Options{Activations: given.Activations, Select: given.Select, Order: given.LayerOrder, InputShape: given.InputShape, Rounding: given.Rounding}
}

// readModel gives a file that needs its input's shape that of the rows, with or without an axis for one
// channel. The shape then joins the settings, so that commands and reports work without the rows.
func (j *Job) readModel() (err error) {
	given, options := j.Settings, j.readOptions()
	j.Model, err = modelfile.Read(j.Path, options)
	if !errors.Is(err, modelfile.ErrNoInputShape) || given.InputShape != nil {
		return err
	}
	for _, rows := range []string{given.Data, given.Reference} {
		if !dataset.IsRegular(rows) { // a pipe can be read only once
			continue
		}
		shape, unreadable := dataset.RowShape(rows, given.Target)
		if unreadable != nil {
			return unreadable
		}
		if len(shape) == 0 {
			continue
		}
		for _, candidate := range [][]int{shape, append([]int{1}, shape...)} {
			options.InputShape = candidate
			if model, misfit := modelfile.Read(j.Path, options); misfit == nil {
				j.Model, j.Settings.InputShape = model, candidate
				return nil
			}
		}
		err = fmt.Errorf("%w; the rows of %s have the shape %s, which does not fit", err, rows, figure.Axes(shape))
	}
	return err
}

// knownTask is the task as far as it can be told without the rows.
func (j *Job) knownTask() models.Task {
	if task := cmp.Or(j.Settings.Task, j.Model.Record.Task); task != "" {
		return task
	}
	net := j.Model.Network
	if net.Head.Classifies(net.Outputs()) || j.Settings.MinCertifiedAccuracy != nil || j.Settings.Radius > 0 {
		return models.Classification
	}
	return ""
}

// Question is what the prover is asked.
func (j *Job) Question() prove.Question {
	t := j.Terms
	q := prove.Question{
		Network: j.MeasuredNetwork(), Hypothesis: t.Hypothesis, Precision: j.precision(),
		Box: t.Box, Budget: t.Budget, Rectified: j.rectified(), Property: j.property, Radius: t.Radius,
	}
	// Such an ε′ is that of exact arithmetic, so the target's own rounding must fit in the budget too.
	q.FromExact = t.Budget != nil && (t.NominalSource == audit.Measured || t.NominalSource == audit.Recorded) && t.Box != nil && t.Box.Bounded()
	if t.Scope == configs.DataScope {
		q.Rows = j.Data.Inputs
		if j.labelled() {
			q.Labels, q.MinAccuracy = j.Data.Labels, t.MinCertifiedAccuracy
		}
	}
	return q
}

func (j *Job) labelled() bool { return j.Data != nil && j.Data.Labels != nil }

// Limits says when the prover stops. A work limit alone has no time limit beside it.
func (j *Job) Limits() prove.Limits {
	limits := prove.Limits{Time: configs.DefaultTimeLimit, Work: j.Settings.WorkLimit}
	if j.Settings.TimeLimit != nil {
		limits.Time = *j.Settings.TimeLimit
	} else if limits.Work > 0 {
		limits.Time = prove.NoTimeLimit
	}
	return limits
}

// HealthyOutputs has the fault-free logits of each row.
func (j *Job) HealthyOutputs() models.Matrix {
	if j.outputs.Rows == 0 {
		j.outputs = byrow.Outputs(j.Model.Network, j.Data.Inputs)
	}
	return j.outputs
}

// rightRows counts the labelled rows that are right with no fault.
func (j *Job) rightRows() int {
	q := prove.Question{Labels: j.Data.Labels, Rectified: j.rectified()}
	return len(q.RightRows(j.HealthyOutputs()))
}

// leads reports whether a label is strictly on top, as a proof requires.
func (j *Job) leads(logits []float64, label int) bool {
	return (&prove.Question{Labels: []int{label}, Rectified: j.rectified()}).Margin(logits, 0) > 0
}

// command is an ftlint command on this model, with the flags of the groups and then more arguments.
func (j *Job) command(subcommand string, groups configs.LintGroup, more ...string) string {
	arguments := []string{"ftlint"}
	if subcommand != "" {
		arguments = append(arguments, subcommand)
	}
	path := j.Path
	if path[0] == '-' {
		path = "./" + path
	}
	arguments = append(append(arguments, path), j.Settings.Arguments(groups)...)
	if j.Settings.Listing.ID != "" {
		arguments = append(arguments, "--config=") // whose other settings are not this requirement's
	}
	return plain.Command(append(arguments, more...)...)
}

// ReplayCommand is the ftlint eval command that shows a fault set's effect on a row of the data
// or, with a negative row or an input that is only near it, on the input.
func (j *Job) ReplayCommand(row int, input []float64, faults fault.Set) string {
	groups, arguments := configs.ModelFlags|configs.FormatFlags, []string(nil)
	if row >= 0 && j.Terms.Radius > 0 && !slices.Equal(input, j.Data.Inputs.Row(row)) {
		row = -1
	}
	if row >= 0 || j.calibrationRows > 0 {
		groups |= configs.DataFlags
	}
	implied := j.Settings.Task == "" && j.Model.Record.Task == "" && (j.Settings.MinCertifiedAccuracy != nil || j.Terms.Radius > 0)
	if onData := groups&configs.DataFlags != 0; onData && implied || !onData && j.Terms.Radius > 0 {
		arguments = append(arguments, "--task", string(models.Classification))
	}
	if row >= 0 {
		arguments = append([]string{"--row", fmt.Sprint(j.rowNumber(row))}, arguments...)
	} else {
		const perArgument = 4000 // Linux limits one argument to 128 kB
		for part := range slices.Chunk(input, perArgument) {
			arguments = append(arguments, "--input="+strings.ReplaceAll(strings.Trim(fmt.Sprint(part), "[]"), " ", ","))
		}
	}
	if !j.MeasuredNetwork().Head.None() {
		arguments = append(arguments, "--head")
	}
	const longestArgument = 100_000
	switch notation := faults.String(); {
	case len(notation) > longestArgument: // echo is the shell's own, so it has no such limit
		return plain.Command("echo", notation) + " | " + j.command("eval", groups, append(arguments, "--fault", "-")...)
	case slices.ContainsFunc(faults, func(f fault.Fault) bool { return !f.OnNeuron() || f != f.Site() }):
		arguments = append(arguments, "--fault", notation)
	case len(faults) > 0:
		arguments = append(arguments, "--crash", notation)
	}
	return j.command("eval", groups, arguments...)
}

// Classifies reports whether the model or the rows that were read show it to be a classifier.
func (j *Job) Classifies() bool {
	return j.knownTask() == models.Classification || j.Data != nil && j.Data.Task == models.Classification
}

// FileAssumptions is what was taken for granted in reading the model and its rows, as sentences.
func (j *Job) FileAssumptions() []string {
	sentences := slices.Clone(j.Model.Assumptions)
	if j.reference != nil {
		sentences = append(sentences, j.describeReference())
	}
	if j.Copied() {
		sentences = append(sentences, j.quantisedAssumption())
	}
	if j.Data != nil {
		for _, clause := range j.Data.Assumptions {
			sentences = append(sentences, "As for the data, "+clause+".")
		}
	}
	return sentences
}
