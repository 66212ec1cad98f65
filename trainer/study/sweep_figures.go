package study

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sort"
	"time"

	"ftnet/lint"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/trainer/job"
)

// measure is a column of a sweep's table.
type measure int

const (
	accuracy measure = iota
	certifiedAccuracy
	attackedAccuracy
	mse
	expectedMSE
	nominalError
	oneFaultBound
	theoremBound
	provedBound
	witnessError
	toleratedFaults
	seconds
	measures
)

var measureNames = [measures]string{
	"accuracy", "certified_accuracy", "attacked_accuracy", "mse", "expected_mse", "nominal_error",
	"one_fault_bound", "theorem_bound", "proved_bound", "witness_error", "tolerated_faults", "seconds",
}

// figures is what a point gave. A value that does not apply is NaN.
type figures struct {
	values  [measures]float64
	verdict prove.Verdict
	model   string
}

func (f *figures) set(column measure, value *float64) {
	if value != nil {
		f.values[column] = *value
	}
}

func figuresOf(ctx context.Context, r *job.Result) (*figures, error) {
	f := &figures{verdict: r.Lint.Verdict(), model: r.Config.Output}
	for i := range f.values {
		f.values[i] = math.NaN()
	}
	f.values[seconds] = r.Elapsed.Round(10 * time.Millisecond).Seconds()
	if score := r.Scores[len(r.Scores)-1]; r.Record.Task == models.Classification {
		f.values[accuracy] = score.Accuracy
	} else {
		f.values[mse], f.values[nominalError] = score.MSE, slices.Max(r.Lint.Terms.NominalError)
		f.set(expectedMSE, score.ExpectedMSE)
	}
	f.values[oneFaultBound] = 0
	for _, layer := range r.Lint.Layers {
		f.values[oneFaultBound] = max(f.values[oneFaultBound], float64(layer.ProvedBound))
	}
	if required := r.Lint.Requirement; required != nil {
		f.values[theoremBound], f.values[provedBound] = float64(required.TheoremBound), float64(required.ProvedBound)
		if required.Witness != nil {
			f.values[witnessError] = required.Witness.Error
		}
	}
	if data := r.Lint.Data; data != nil {
		f.set(certifiedAccuracy, data.CertifiedAccuracy)
		f.set(attackedAccuracy, data.AttackedAccuracy)
	}
	if terms := r.Lint.Terms; terms.Epsilon == nil && terms.MinCertifiedAccuracy == nil {
		return f, nil
	}
	total, err := toleratedInTotal(ctx, r)
	f.values[toleratedFaults] = float64(total)
	return f, err
}

// toleratedInTotal is the most faults, spread over the layers in any way, that are proved to meet
// the threshold. Each count has the closing proof's limits to itself.
func toleratedInTotal(ctx context.Context, r *job.Result) (int, error) {
	loaded, err := lint.Load(r.Config.Output, r.LintSettings())
	if err != nil {
		return 0, err
	}
	sites := fault.Count(r.Config.Faults.Sites(r.Network)).Total()
	total := largestProved(sites, func(count int) bool {
		question := loaded.Question()
		question.Count = fault.Count{count}
		answer, _, failed := prove.Decide(ctx, question, loaded.Limits())
		err = cmp.Or(err, failed)
		return answer.Verdict == prove.Certified
	})
	return total, err
}

// largestProved doubles and then bisects. It returns a count that was itself proved, or 0.
func largestProved(most int, proved func(count int) bool) int {
	known, beyond := 0, 1
	for beyond <= most && proved(beyond) {
		known, beyond = beyond, 2*beyond
	}
	return known + sort.Search(min(beyond-1, most)-known, func(i int) bool { return !proved(known + 1 + i) })
}
