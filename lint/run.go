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
	"ftnet/lint/bound"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
)

// Options are the parts of a run that are not settings.
type Options struct {
	// Charts adds what charts need: the curves and the weights' histograms.
	Charts bool
	// Progress, if set, is called a few times a second while proofs are refined.
	Progress func(prove.Progress)
	// Time, if set, replaces the settings' time limit, for a run that is part of a longer command.
	Time *time.Duration
}

// Run lints the model at a path. Cancelling the context ends the proofs early, and the result
// is still sound. With an error there is a result too, which holds the error and what was learnt.
func Run(ctx context.Context, path string, settings configs.Lint, options Options) (*Result, error) {
	job, err := Load(path, settings)
	if err != nil {
		return Unread(path, err), err
	}
	result, err := job.Run(ctx, options)
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
		return Unread(path, err), err
	}
	return result, nil
}

// Unread is the result for a model that could not be judged.
func Unread(path string, err error) *Result {
	result := &Result{Path: path, Version: version.Number, Layers: []Layer{}, Findings: []Finding{}}
	if missing, ok := errors.AsType[*modelfile.MissingActivationsError](err); ok {
		result = describe(path, missing.Model, weighUnknown(missing.Model.Network))
	}
	result.Error = err.Error()
	return result
}

// Run is [Run] for a job that is already loaded.
func (j *Job) Run(ctx context.Context, options Options) (*Result, error) {
	levels, err := ruleLevels(j.Settings.Rules)
	if err != nil {
		return nil, err
	}
	baseline, err := readBaseline(j.Settings.Baseline, j.Path)
	if err != nil {
		return nil, err
	}
	limits := j.Limits()
	limits.Time, limits.Progress = *cmp.Or(options.Time, &limits.Time), options.Progress
	if limits.Time != prove.NoTimeLimit {
		j.deadline = time.Now().Add(limits.Time)
	}
	found, err := prove.Survey(ctx, j.Question(), limits, prove.Extras{Curve: options.Charts})
	if err != nil {
		return nil, err
	}
	return j.assemble(ctx, found, baseline, levels, options.Charts)
}

// assemble makes a result from the prover's findings. All else in it follows from those and the job.
func (j *Job) assemble(ctx context.Context, found *prove.Findings, baseline *Result, levels map[string]Severity, charts bool) (*Result, error) {
	// On rows, the prover applies the theorem to their extent. The result's figures are for the box.
	shape := found.Shape
	if shape.Layers == nil || j.Terms.Scope == configs.DataScope {
		shape = bound.Of(j.Question().Network, j.Terms.Behaviour, j.Terms.Box)
	}
	a := j.measure(shape)
	a.baseline = baseline
	a.addProofs(found)
	a.renumberRows(j.rowNumber)
	if err := a.addExpected(ctx, charts); err != nil {
		return nil, err
	}
	if charts {
		a.Weights = a.weighed.histograms()
	}
	a.ServiceLife = a.serviceLife()
	a.Claim, a.Assumptions = a.claim(), a.assumptions()
	a.Advice = a.advise()
	a.Findings = a.check(levels)
	return a.Result, nil
}

// audit is a result in the making, with what it is made from.
type audit struct {
	*Result
	job      *Job
	net      *models.Network
	shape    bound.Shape
	weighed  weighed
	advice   bound.Advice // empty without a budget
	baseline *Result      // nil without one
}

// measure starts a result with all that needs no search: the facts and the theorem's figures.
func (j *Job) measure(shape bound.Shape) *audit {
	a := &audit{job: j, net: j.Question().Network, shape: shape}
	a.weighed = weigh(a.net, shape)
	a.Result = describe(j.Path, j.Model, a.weighed)
	a.Terms, a.Unjudged, a.Data = &j.Terms, j.Unjudged, j.describeData()
	a.FileAssumptions = j.FileAssumptions()
	if j.reference != nil {
		a.ReferenceSHA256 = j.reference.sha256
	}
	a.Command, a.Settings = j.command("", configs.AllFlags), j.Settings.Values(configs.AllFlags)

	count, budget := a.Terms.Count, a.Terms.Budget
	if budget != nil {
		a.advice = a.shape.Advise(a.countOrOne(), bound.Allowed(a.net, budget))
	}
	allowed, limited := a.allowedTheoremBound()
	for i := range a.Layers {
		layer := &a.Layers[i]
		layer.TheoremBound = Bound(a.shape.Bound(fault.InLayer(len(a.Layers), i+1, 1)))
		if limited && allowed >= 0 {
			layer.ToleratedTheorem = new(a.shape.Tolerated(i+1, allowed))
		}
		if i < len(a.advice.LayerK) {
			layer.RecommendedK = a.advice.LayerK[i]
		}
	}
	if count != nil {
		a.Requirement = &Requirement{Budget: budget, TheoremBound: Bound(a.shape.Bound(count)), RecommendedK: a.advice.K}
	}
	return a
}

// allowedTheoremBound is the largest T that meets every threshold, if there is any.
func (a *audit) allowedTheoremBound() (allowed float64, limited bool) {
	q := a.job.Question()
	allowed = math.Inf(1)
	if q.Budget != nil {
		allowed = bound.Allowed(a.net, q.Budget)
	}
	if q.MinAccuracy == nil || a.job.schema1 {
		return allowed, q.Budget != nil
	}
	margins := make([]float64, len(q.Labels))
	for row := range margins {
		margins[row] = q.Margin(a.job.healthyOutputs().Row(row), row)
	}
	slices.Sort(margins)
	needed := sort.Search(len(margins), func(rows int) bool { return *a.Data.share(rows) >= *q.MinAccuracy })
	if needed == 0 {
		return allowed, true
	}
	// T is after the head. A lead moves twice as far as a logit.
	reach := margins[len(margins)-needed] * a.shape.HeadGain / float64(min(a.net.Outputs(), 2))
	return min(allowed, math.Nextafter(reach, math.Inf(-1))), true
}

// countOrOne is the count that advice is for.
func (a *audit) countOrOne() fault.Count {
	if a.Terms.Count == nil {
		return fault.Count{1}
	}
	return a.Terms.Count
}
