package lint

import (
	"cmp"
	"context"
	"slices"

	"ftnet/configs"
	"ftnet/internal/confidence"
	"ftnet/lint/audit"
	"ftnet/lint/inject"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
)

// Confidence is the level of the job's sampled figures.
func (j *Job) Confidence() float64 { return cmp.Or(j.Settings.Confidence, configs.DefaultConfidence) }

// TrainedOnRows reports whether the record shows that some of the job's rows were trained on.
func (j *Job) TrainedOnRows() bool {
	return j.source.Holdout == 0 && j.Data.UseBy(j.Model.Record).Trained
}

// addPopulation carries each share of the rows over to the inputs that they were drawn from. Rows
// that give no pass, as when the model was trained on them, are no sample of those.
func (a *assembly) addPopulation() {
	d, level := a.Data, a.job.Confidence()
	if d == nil || a.Unjudged != nil || a.job.schema1 || a.job.TrainedOnRows() {
		return
	}
	d.Sampled = d.Population(level, d.Accuracy, d.CertifiedAccuracy, d.AttackedAccuracy)
	if a.Terms.OnlyRate() || a.job.asksOnlyRate() { // its count of faults stands for no question
		d.Sampled = d.Population(level, d.Accuracy, nil, nil)
	} else if r := a.Requirement; r != nil && r.Budget != nil && a.Terms.Scope == configs.DataScope && r.Tightest().Verdict() == prove.Certified {
		d.Sampled = cmp.Or(d.Sampled, &audit.Population{Confidence: level})
		d.Sampled.WithinBudgetAtLeast = new(confidence.AtLeast(d.Rows, d.Rows, level))
	}
	for i, point := range a.Curve {
		a.Curve[i].Sampled = d.Population(level, nil, point.CertifiedAccuracy, point.AttackedAccuracy)
	}
}

// addHarm samples single flips, for a chart. It is no part of the verdict, so the result does without it if it cannot be had.
func (a *assembly) addHarm(ctx context.Context) {
	j, t := a.job, a.Terms
	subject := &inject.Subject{Network: j.MeasuredNetwork(), Classifier: t.Task == models.Classification}
	switch {
	case t.Model.Effect() != fault.Flip || j.schema1:
		return
	case t.Scope == configs.DataScope:
		subject.Rows = j.Data.Inputs
	case t.Box != nil && t.Box.Bounded():
		subject.Rows = randomPoints(t.Box, inject.MostProbedRows, j.Settings.Seed)
	default:
		return
	}
	a.Harm = j.ProbeFlips(ctx, subject, t.Behaviour)
}

// ProbeFlips is what a sample of single flips does to some of the subject's rows, or nil.
func (j *Job) ProbeFlips(ctx context.Context, subject *inject.Subject, flips fault.Behaviour) *audit.Harm {
	cells, rows, err := inject.ProbeFlips(ctx, subject, flips, j.Settings.NumberFormat, j.Settings.Seed)
	if err != nil || cells == nil {
		return nil
	}
	slices.SortStableFunc(cells, func(a, b inject.Cell) int { return a.Layer - b.Layer })
	return &audit.Harm{Rows: rows, Classes: subject.Classifier, Probed: true, Cells: cells}
}
