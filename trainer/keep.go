package trainer

import (
	"math"
	"slices"

	"ftnet/configs"
	"ftnet/constraint/objective"
)

// What keeping the start's error allows.
const (
	keptBudgetShare = 1.0 / 3 // of the budget that the start leaves, which a larger ε′ may take
	keptMSEGrowth   = 1.1
	keptAccuracy    = 0.01 // that may be lost, and at most half of the lead over the required accuracy
)

// The odds of the certified loss against the plain one move within this range, which they can cross in a third of a run.
const leastOdds, mostOdds, oddsSweepShare = 1e-4, 10.0, 1.0 / 3

// keeping steers the certified loss's share, so that a model gains what tolerance it can at about its own error.
type keeping struct {
	first       Metrics // of the start
	ownTargets  bool    // the targets are the start's outputs, so it has no error to compare with
	minAccuracy float64
}

func newKeeping(cfg *configs.Train) *keeping {
	if !cfg.Loss.KeepError {
		return nil
	}
	k := &keeping{ownTargets: cfg.Data.Source == configs.BoxSource, minAccuracy: 1}
	if required := cfg.Faults.MinCertifiedAccuracy; required != nil {
		k.minAccuracy = *required
	}
	return k
}

// noisyLoss is the share of the targets' variance past which a model's error is taken for noise.
const noisyLoss = 0.05

// beginKeeping notes the start's error. Noisy targets would be overfitted, so the steps then aim at the
// start's own outputs, and only the judge sees the true ones.
func (r *run) beginKeeping(first judgement) {
	r.keeping.first = first.Metrics
	if r.rows.Labels != nil || first.plainLoss <= noisyLoss {
		return
	}
	own := r.scope.Zeros(r.rows.Targets.Shape()...)
	r.scope.WithoutGradients(func() { own.Set(r.net.On(r.rows).Misses().Add(r.rows.Targets)) })
	r.rows.Targets = own
}

// errorKept reports whether an epoch is within what is allowed.
func (r *run) errorKept(m *Metrics) bool {
	first := &r.keeping.first
	if r.rows.Labels != nil {
		allowed := keptAccuracy
		if lead := first.Accuracy - r.keeping.minAccuracy; lead > 0 {
			allowed = min(allowed, lead/2)
		}
		return m.Accuracy >= first.Accuracy-allowed
	}
	if !r.keeping.ownTargets && m.MSE > keptMSEGrowth*first.MSE {
		return false
	}
	for k, miss := range m.Errors {
		if miss > first.Errors[k]+keptBudgetShare*math.Abs(r.Epsilon.Of(k)-r.nominal(first).Of(k)) && (r.NominalError == nil || r.keeping.ownTargets) {
			return false
		}
	}
	return true
}

// shortfall is 1 where the intervals meet the requirement with room to spare, and more the further they are from that.
func (r *run) shortfall(m *Metrics) float64 {
	if r.rows.Labels != nil {
		return 2 - m.CertifiedAccuracy // more is always better, as the holdout is only a sample
	}
	shortfalls := make([]float64, len(m.Deviations))
	for k, deviation := range m.Deviations {
		budget := r.Epsilon.Of(k) - r.nominal(m).Of(k)
		shortfalls[k] = deviation / (objective.Aim * max(budget, math.SmallestNonzeroFloat32))
	}
	return max(slices.Max(shortfalls), 1)
}

// rankKeeping is [run.rank]. The start keeps its own error, so no epoch that does not is ever chosen.
func (r *run) rankKeeping(m *Metrics) []float64 {
	if !r.errorKept(m) {
		return []float64{math.Inf(1)}
	}
	if r.rows.Labels != nil {
		return []float64{r.shortfall(m), -m.Accuracy}
	}
	return []float64{r.shortfall(m), m.MSE}
}

// certifiedShare is the one that the next steps use.
func (r *run) certifiedShare() float64 {
	if r.Odds == 0 {
		return r.Mix.Certified
	}
	return r.Odds / (1 + r.Odds)
}

// steer raises the share while the error is kept and the requirement is not met, and else lowers it.
func (r *run) steer(m *Metrics) {
	judgements := float64(r.Epochs) / float64(r.judge.epochsBetween)
	stride := min(math.Log(mostOdds/leastOdds)/(oddsSweepShare*judgements), 1)
	if !r.errorKept(m) || r.shortfall(m) == 1 && r.strengthAt(r.Step) == 1 {
		stride = -stride
	}
	share := r.certifiedShare()
	r.Odds = min(max(min(share/(1-share), mostOdds)*math.Exp(stride), leastOdds), mostOdds)
}
