package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ftnet/configs"
	"ftnet/internal/bounded"
	"ftnet/internal/checkpoint"
	"ftnet/internal/version"
	"ftnet/lint"
	"ftnet/lint/audit"
	"ftnet/lint/inject"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
)

// constants is said of a model that has any.
const constants = "The scaling of inputs and outputs, and clipping limits, are assumed not to fail."

var errNoRows = errors.New("a campaign needs rows to run on: add --data FILE")

// Options says how a study is watched and kept. They do not change its figures, and any may be nil.
type Options struct {
	// Charts samples single flips besides, where the campaign's sets have too few to chart.
	Charts bool
	// Progress is called as each campaign's trials start, and then several times a second.
	Progress func(Progress)
	// Checkpoint saves the study as it goes. The caller removes it once the result is written.
	Checkpoint *checkpoint.Keeper
	// Resumed is told how many trials the checkpoint held, if there was one.
	Resumed func(trials int64)
	// Log keeps what each trial did. The caller writes it out, and closes it.
	Log *Log
}

// Progress describes a study under way.
type Progress struct {
	Campaign, Campaigns int     // which one is running, from 1, and of how many
	Done                float64 // the share of that one
}

// Run carries out the campaigns that the settings ask for, on a job whose data has been read.
func Run(ctx context.Context, job *lint.Job, settings *Settings, options Options) (*Study, error) {
	if job.Data == nil {
		return nil, errNoRows
	}
	plans, protected, err := settings.plans(job)
	if err != nil {
		return nil, err
	}
	study, subject := newStudy(job, settings), newSubject(job)
	if protected != nil {
		study.Protected, study.Assumptions = protected, append(study.Assumptions, protected.Assumption())
	}
	limit, err := ParseShare("max-sdc-rate", settings.MaxSDCRate)
	if err := cmp.Or(err, study.require(limit, subject.Classifier)); err != nil {
		return nil, err
	}
	critical, err := newCriticalBits(job, settings, subject.Classifier)
	if err != nil {
		return nil, err
	}
	for i := range plans {
		plans[i].NeverEmpty = subject.FaultsAreRare(plans[i])
	}
	study.CriticalBits = critical
	state := resume(options, job, *settings, *study, plans)
	if options.Log != nil && state.Journal == "" {
		state.Journal, err = options.Log.restart()
		if err != nil {
			return nil, err
		}
	}
	var broke func(fault.Set, int)
	if critical != nil && critical.Budget == nil {
		broke = state.noteBroken
	}
	for i, plan := range plans {
		journal := options.Log.next(subject, &plan, settings.Shard, study.Campaigns)
		totals, err := inject.Run(ctx, subject, plan, inject.Options{Shard: settings.Shard, State: &state.Campaigns[i], Journal: journal, Broke: broke, Progress: func(done float64) {
			if options.Checkpoint.Due() {
				state.save()
			}
			if options.Progress != nil {
				options.Progress(Progress{i + 1, len(plans), done})
			}
		}})
		if ctx.Err() != nil {
			return nil, state.interrupted()
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", job.Path, err)
		}
		if err := journal.Err(); err != nil {
			return nil, fmt.Errorf("--trial-log: %w", err)
		}
		study.Campaigns = append(study.Campaigns, totals)
	}
	if options.Charts && settings.Shard.Count == 0 {
		study.probe(ctx, job, subject)
	}
	if critical == nil {
		return study, nil
	}
	err = critical.fill(ctx, subject, &plans[0], state.Broke, func(p prove.Progress) {
		if options.Progress != nil {
			options.Progress(Progress{2, 2, p.Done})
		}
	})
	if ctx.Err() != nil {
		return nil, state.interrupted()
	}
	return study, err
}

// probe fills Probed if bits flip, and under half of the sets are one flip alone.
func (s *Study) probe(ctx context.Context, job *lint.Job, subject *inject.Subject) {
	sources := s.Campaigns[0].Plan.Sources
	at := slices.IndexFunc(sources, func(h fault.Hypothesis) bool { return h.Model.Effect() == fault.Flip })
	single, sets := int64(0), int64(0)
	for _, totals := range s.Campaigns {
		sets += totals.Tally.All.Sets
		for _, cell := range totals.Cells() {
			single += cell.Flips
		}
	}
	if at >= 0 && 2*single < sets {
		s.Probed = job.ProbeFlips(ctx, subject, sources[at].Behaviour)
	}
}

// newSubject counts changed top classes unless the outputs are known not to be classes.
func newSubject(job *lint.Job) *inject.Subject {
	net, data := job.MeasuredNetwork(), job.Data
	s := &inject.Subject{Network: net, Rows: data.Inputs}
	if job.Classifies() {
		s.Classifier, s.Labels = true, data.Labels
		return s
	}
	s.Classifier = net.Outputs() > 1 && cmp.Or(job.Settings.Task, job.Model.Record.Task, data.Task) == ""
	if data.Targets.Cols > 0 && net.Head.None() == job.Model.Network.Head.None() { // targets are in the units that the model returns
		s.Targets = data.Targets
	}
	return s
}

func newStudy(job *lint.Job, s *Settings) *Study {
	net, data, path := job.Model.Network, job.Data, job.Path
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	source := models.DataSource{Source: job.Settings.Data, Labels: job.Settings.Labels}
	if source.Source == "" {
		source = *job.Model.Record.Data
	}
	study := &Study{
		Tool: version.Number, Model: bounded.File{Path: job.Path, SHA256: job.Model.SHA256}, Data: bounded.File{Path: source.Source, SHA256: data.SHA256},
		Widths: net.Widths(), Activations: audit.ActivationNames(net),
		Assumptions: job.FileAssumptions(), Confidence: job.Confidence(), Outline: job.Outline(), ID: job.Settings.Listing.ID, ReferenceSHA256: job.ReferenceSHA256(), Critical: s.Top,
		Eval: append([]string{"ftlint", "eval", path}, job.Settings.Arguments(configs.ModelFlags|configs.FormatFlags|configs.DataFlags)...),
	}
	if !job.MeasuredNetwork().Head.None() {
		study.Eval = append(study.Eval, "--head")
	}
	if job.Settings.Listing.ID != "" {
		study.Eval = append(study.Eval, "--config=") // whose other settings are not this requirement's
	}
	if source.Labels != "" {
		study.Labels = &bounded.File{Path: source.Labels, SHA256: data.LabelsSHA256}
	}
	if job.Model.Record.Hardened {
		study.Hardened, study.Assumptions = true, append(study.Assumptions, Independence)
	}
	study.NumberFormat, study.Quantised, study.Rounding = numberFormat(job), job.DescribeQuantised(isTop), net.Rounding()
	if net.Integer() {
		study.Assumptions = append(study.Assumptions, audit.IntegerAssumption(study.Rounding))
	}
	if net.Coded() {
		study.Assumptions = append(study.Assumptions, audit.SoundScales)
	} else if inject.HasConstants(net) {
		study.Assumptions = append(study.Assumptions, constants)
	}
	if !study.Outline.Chain {
		study.InputShape = net.InputShape
	}
	study.LayerNames, study.TrainedOn = layerNames(net), job.TrainedOnRows()
	study.ExternalSHA256 = job.Model.ExternalSHA256
	study.Settings, study.Shared = s.stored(job.Settings)
	return study
}

func isTop(logits []float64, label int) bool { return models.TopClass(logits) == label }

// numberFormat is empty for the floats of a file.
func numberFormat(job *lint.Job) models.Precision {
	switch {
	case job.Copied():
		return job.Settings.NumberFormat
	case job.Model.Network.Coded():
		return models.Int8
	}
	return ""
}

// layerNames is nil if the file names no layer.
func layerNames(net *models.Network) (names []string) {
	for _, layer := range net.Layers() {
		names = append(names, cmp.Or(net.Node(cmp.Or(layer.Weights, layer.Node)).Name, net.Node(layer.Node).Name))
	}
	if cmp.Or(names...) == "" {
		return nil
	}
	return names
}
