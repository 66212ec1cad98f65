package lint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"ftnet/configs"
	"ftnet/internal/version"
	"ftnet/lint/advice"
	"ftnet/lint/audit"
	"ftnet/lint/bound"
	"ftnet/lint/prove"
	"ftnet/lint/reliability"
	"ftnet/lint/rules"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
)

// Result is what a run gives.
type Result = audit.Result

// Options are the parts of a run that are not settings.
type Options struct {
	// Charts adds what charts need: the curves, the graph, the harm of flips and the weights' histograms.
	Charts bool
	// Progress, if set, is called a few times a second while proofs are refined.
	Progress func(prove.Progress)
	// Time, if set, replaces the settings' time limit, for a run that is part of a longer command.
	Time *time.Duration
	// Checkpoint, if set, saves the proofs as they go, and has any that a killed run left.
	Checkpoint *Checkpoint
	// Shards, if set, has the outcome of every shard of the job. They are merged in place of a search.
	Shards []*prove.Outcome
}

// Run lints the model at a path. Cancelling the context ends the proofs early, and the result
// is still sound. With an error there is a result too, which holds the error and what was learnt.
func Run(ctx context.Context, path string, settings configs.Lint, options Options) (*Result, error) {
	job, err := Load(path, settings)
	if err != nil {
		return UnreadFor(path, settings.Listing, err), err
	}
	result, err := job.Run(ctx, options)
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
		return UnreadFor(path, settings.Listing, err), err
	}
	return result, nil
}

// UnreadFor is [Unread] for one of a model's requirements.
func UnreadFor(path string, listing configs.Listing, err error) *Result {
	result := Unread(path, err)
	result.Listing = listing
	return result
}

// Unread is the result for a model that could not be judged.
func Unread(path string, err error) *Result {
	result := &Result{Path: path, Version: version.Number, Layers: []audit.Layer{}, Findings: []audit.Finding{}}
	if missing, ok := errors.AsType[*modelfile.MissingActivationsError](err); ok {
		result = describe(path, missing.Model, weighUnknown(missing.Model.Network))
	}
	result.Error = err.Error()
	return result
}

// Run is [Run] for a job that is already loaded.
func (j *Job) Run(ctx context.Context, options Options) (*Result, error) {
	levels, err := rules.LevelsOf(j.Settings.Rules)
	if err != nil {
		return nil, err
	}
	baseline, err := audit.ReadBaseline(j.Settings.Baseline, j.Path, j.Settings.Listing.ID)
	if err != nil {
		return nil, err
	}
	limits := j.Limits()
	limits.Time, limits.Progress = *cmp.Or(options.Time, &limits.Time), options.Progress
	if limits.Time != prove.NoTimeLimit {
		j.deadline = time.Now().Add(limits.Time)
	}
	census, err := j.censusFirst(ctx, &limits)
	if err != nil {
		return nil, err
	}
	found, err := j.analyse(ctx, limits, options)
	if err == nil {
		err = j.adviseProtection(ctx, found, limits)
	}
	if err != nil {
		return nil, err
	}
	j.adviseForRate(found, census)
	return j.Assemble(ctx, found, census, baseline, levels, options.Charts)
}

// Assemble makes a result from the prover's findings and any census of the bits. All else in it follows from those and the job.
func (j *Job) Assemble(ctx context.Context, found *prove.Findings, census *reliability.Census, baseline *Result, levels rules.Levels, charts bool) (*Result, error) {
	// On rows, the prover applies the theorem to their extent. The result's figures are for the box.
	shape := found.Shape
	if shape.Layers == nil || j.Terms.Scope == configs.DataScope {
		shape = bound.Of(cmp.Or(shape.Folded, j.Question().Network), j.Terms.Behaviour, j.Terms.Box)
	}
	a := j.measure(shape)
	a.Baseline, a.ToProtect = baseline, j.ToProtect
	a.addProofs(found)
	a.addReliability(census)
	a.RenumberRows(j.rowNumber)
	if err := a.addExpected(ctx, charts); err != nil {
		return nil, err
	}
	if charts {
		a.Weights, a.Graph = a.Weighed.Histograms(), audit.GraphOf(j.Model.Network)
		a.addHarm(ctx)
	}
	a.addPopulation()
	a.ServiceLife = a.serviceLife()
	a.Claim, a.Assumptions = a.claim(), a.assumptions()
	a.Advice = advice.For(a.Case)
	a.Findings = rules.Check(a.Case, levels)
	return a.Result, nil
}

// assembly is a case, with the job that fills it in.
type assembly struct {
	*audit.Case
	job *Job
	net *models.Network // as the prover was given it
}

// measure starts a result with all that needs no search: the facts and the theorem's figures.
func (j *Job) measure(shape bound.Shape) *assembly {
	q := j.Question()
	a := &assembly{job: j, net: q.Network, Case: &audit.Case{
		Weighed: audit.Weigh(shape), Given: j.Settings, Record: j.Model.Record, Rows: j.Data, MinAccuracy: q.MinAccuracy,
		CountAssumed: j.countAssumed, StatedBox: j.statedBox, OutputNames: j.outputNames(), CommandFor: j.command, WeightsOnly: j.Model.WeightsOnly,
	}}
	a.Result = describe(j.Path, j.Model, a.Weighed)
	a.Terms, a.Unjudged, a.Data = &j.Terms, j.Unjudged, j.DescribeData()
	a.FileAssumptions, a.Quantised = j.FileAssumptions(), j.DescribeQuantised(j.leads)
	a.ReferenceSHA256, a.Listing = j.ReferenceSHA256(), j.Settings.Listing
	a.Inputs, a.Outputs = j.signals()
	a.Command, a.Settings = j.command("", configs.AllFlags), j.Settings.Values(configs.AllFlags)

	count, budget := a.Terms.Count, a.Terms.Budget
	if budget != nil && a.Terms.Model.Paper() { // the advice is for training
		a.Theorem = a.Weighed.Shape.Advise(a.countOrOne(), bound.Allowed(shape.Folded, budget))
	}
	allowed, limited := a.allowedTheoremBound()
	for i := range a.Layers {
		layer := &a.Layers[i]
		layer.TheoremBound = audit.Bound(a.Weighed.Shape.Bound(fault.InLayer(len(a.Layers), i+1, 1)))
		if limited && allowed >= 0 && !shape.None && !a.net.Integer() { // T leaves out the rounding to codes
			layer.ToleratedTheorem = new(a.Weighed.Shape.Tolerated(i+1, allowed))
		}
		if i < len(a.Theorem.LayerK) {
			layer.RecommendedK = a.Theorem.LayerK[i]
		}
	}
	if a.Terms.Model.OnStored() {
		a.countSites()
	}
	if count != nil {
		a.Requirement = &audit.Requirement{Budget: budget, TheoremBound: audit.Bound(a.Weighed.Shape.Bound(count)), RecommendedK: a.Theorem.K}
	}
	return a
}

// countSites gives each layer the number of its stored values, or of their bits, that can fail.
func (a *assembly) countSites() {
	counted := a.Terms.Behaviour
	if counted.Model == fault.WeightDrift {
		counted.Model = fault.WeightStuckAt // which counts values, and not layers
	}
	for i, sites := range counted.Sites(a.net) {
		a.Layers[i].Sites = &sites
	}
}

// allowedTheoremBound is the largest T that meets every threshold, if there is any.
func (a *assembly) allowedTheoremBound() (allowed float64, limited bool) {
	q := a.job.Question()
	if q.Property != nil || q.Radius > 0 && q.MinAccuracy != nil {
		return 0, false // no room is known to be left for faults
	}
	allowed = math.Inf(1)
	if q.Budget != nil {
		allowed = bound.Allowed(a.Weighed.Network, q.Budget)
	}
	if q.MinAccuracy == nil || a.job.schema1 {
		return allowed, q.Budget != nil
	}
	margins := make([]float64, len(q.Labels))
	for row := range margins {
		margins[row] = q.Margin(a.job.HealthyOutputs().Row(row), row)
	}
	slices.Sort(margins)
	needed := sort.Search(len(margins), func(rows int) bool { return *a.Data.Share(rows) >= *q.MinAccuracy })
	if needed == 0 {
		return allowed, true
	}
	// T is after the head. A lead moves twice as far as a logit.
	reach := margins[len(margins)-needed] * a.Weighed.Shape.HeadGain / float64(min(a.net.Outputs(), 2))
	return min(allowed, math.Nextafter(reach, math.Inf(-1))), true
}

// countOrOne is the count that advice is for.
func (a *assembly) countOrOne() fault.Count {
	if a.Terms.Count == nil {
		return fault.Count{1}
	}
	return a.Terms.Count
}
