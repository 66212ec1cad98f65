package trainer

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// divergence is how many times its starting value the plain loss may reach.
const divergence = 1000

// finish takes the remaining steps, and returns the best network seen.
func (r *run) finish(ctx context.Context) (outcome *Outcome, err error) {
	saver := r.newSaver()
	first := r.judge.measure()
	r.StartLoss = first.plainLoss
	if r.keeping != nil {
		r.beginKeeping(first)
	}
	if r.options.Start != nil {
		r.Best, r.BestValues = &first.Metrics, copyOut(r.optimizer.values)
	}
	if r.options.Resume {
		if err := saver.restore(); err != nil {
			return nil, err
		}
	}
	outcome = &Outcome{Steps: r.steps(), Epochs: r.Epochs, ResumedAt: r.Step}
	log, err := openLog(r.loop.Metrics, r.LogBytes)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, log.close()) }()
	var order []int
	for r.Step < r.steps() {
		if ctx.Err() != nil {
			return nil, saver.interrupt()
		}
		inEpoch := r.Step % r.StepsPerEpoch
		if order == nil || inEpoch == 0 {
			order = r.random(forOrder, r.Step/r.StepsPerEpoch).Perm(r.data.Train.Inputs.Rows)
		}
		err := r.step(part(order, inEpoch, r.StepsPerEpoch))
		if err == nil && r.Step%r.StepsPerEpoch == 0 {
			err = r.endEpoch(log)
		}
		if err == nil {
			err = saver.saveIfDue()
		}
		if err != nil {
			return nil, err
		}
		if r.options.Progress != nil {
			r.options.Progress(Progress{r.Step, r.steps(), r.epoch(), r.Epochs, r.EpochLoss, r.Latest})
		}
	}
	copyIn(r.optimizer.values, r.BestValues)
	outcome.Network, outcome.Kept = r.export(), *r.Best
	return outcome, nil
}

// epoch is the one that the last step belonged to, counted from 1.
func (r *run) epoch() int { return divideUp(r.Step, r.StepsPerEpoch) }

func (r *run) diverged(sign string) error {
	return fmt.Errorf("%w at step %d, in epoch %d: %s; lower train.learning_rate from %v", ErrDiverged, r.Step, r.epoch(), sign, r.Rate)
}

func (r *run) endEpoch(log *metricsLog) (err error) {
	r.EpochLoss, r.LossSum = r.LossSum/float64(r.StepsPerEpoch), 0
	due := r.epoch()%r.judge.epochsBetween == 0 || r.Step == r.steps()
	if !due && log == nil {
		return nil
	}
	judged := r.judge.measure()
	metrics := &judged.Metrics
	metrics.Epoch = r.epoch()
	r.LogBytes, err = log.add(r.Step, r.rateAt(r.Step-1), r.EpochLoss, metrics)
	if err != nil || !due {
		return err // keeping a log must not change the result
	}
	if !(judged.plainLoss <= divergence*(1+r.StartLoss)) {
		return r.diverged(fmt.Sprintf("the fault-free loss went from %.3g to %.3g", r.StartLoss, judged.plainLoss))
	}
	r.Latest = metrics
	if r.keeping != nil {
		r.steer(metrics)
	}
	if r.Best == nil || slices.Compare(r.rank(metrics), r.rank(r.Best)) <= 0 {
		r.Best, r.BestValues = metrics, copyOut(r.optimizer.values)
	}
	return nil
}

// rank orders epochs, the best first, by what the run is meant to achieve.
func (r *run) rank(m *Metrics) []float64 {
	if r.keeping != nil {
		return r.rankKeeping(m)
	}
	loss := m.Loss
	if r.Theorem.Value > 0 {
		loss += r.Theorem.Value * r.judge.evenedMax(m.TheoremBounds) / r.judge.targetSpread
	}
	switch classifier := r.rows.Labels != nil; {
	case r.Theorem.Auto && classifier:
		return []float64{max(r.used(m, m.TheoremBounds), 1), -m.CertifiedAccuracy, loss}
	case r.Theorem.Auto && r.NominalError != nil:
		// A given ε′ does not reward the fit, so the loss decides among the epochs within budget.
		return []float64{max(r.used(m, m.TheoremBounds), 1), loss}
	case r.Theorem.Auto:
		return []float64{r.used(m, m.TheoremBounds)}
	case r.aimsAtCount() && classifier:
		// Before the faults have their full effect, a network that only names the commonest class can lead.
		return []float64{-r.strengthAt(m.Epoch * r.StepsPerEpoch), -m.CertifiedAccuracy, loss}
	case r.Mix.Certified > 0 && r.NominalError != nil:
		return []float64{max(r.used(m, m.Deviations), 1), loss}
	case r.aimsAtCount() && r.Epsilon != nil && r.NominalError == nil:
		return []float64{r.used(m, m.Deviations)}
	case classifier && r.Mix.MultiNode == 0:
		return []float64{-m.Accuracy, loss}
	default:
		return []float64{loss}
	}
}
