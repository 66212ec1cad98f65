package lint

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/lint/inject"
	"ftnet/models"
	"ftnet/models/fault"
)

const (
	chartRate  = 0.05 // the middle of the chart where no rate is set
	boxSamples = 2000 // the inputs to average over where there are no rows
	// samplingGrace is how far past the time limit an expected error that nobody asked for may run.
	samplingGrace = time.Second
)

// addExpected adds the error under random faults. Only a rate that the user set must succeed.
func (a *assembly) addExpected(ctx context.Context, charts bool) error {
	j := a.job
	asked := j.Settings.FaultRates != nil
	if !j.Terms.Model.Paper() || !asked && !charts && (j.FaultRate == nil || j.Limits().Time == 0) {
		return nil
	}
	if !asked && !j.deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(time.Until(j.deadline), 0)+samplingGrace)
		defer cancel()
	}
	expected, err := j.expected(ctx)
	if err != nil && asked && ctx.Err() == nil {
		return err
	} else if err != nil {
		return nil
	}
	if !charts {
		expected.Curve = nil
	}
	if j.FaultRate == nil {
		expected.At, expected.Worst = nil, nil
	} else if expected.Against == againstTargets {
		a.Data.ExpectedMSE = &expected.At.MSE
	}
	a.Expected = expected
	return nil
}

const againstTargets = "targets"

func (j *Job) expected(ctx context.Context) (*audit.Expected, error) {
	q := inject.RandomFaults{Network: j.Question().Network, Hypothesis: fault.Hypothesis{Behaviour: j.Terms.Behaviour, Rate: chartRate}, Box: j.Terms.Box, Rough: true, Seed: j.Settings.Seed}
	if j.FaultRate != nil {
		q.Rate, q.Rough = *j.FaultRate, false
	}
	expected := &audit.Expected{Against: "fault-free outputs"}
	switch {
	case j.Data != nil:
		q.Rows, expected.Over = j.Data.Inputs, figure.Count(j.Data.Inputs.Rows, "row")
		if j.Data.Targets.Cols > 0 && q.Network.Head.None() == j.Model.Network.Head.None() { // targets are in the units that the model returns
			q.Targets, expected.Against = j.Data.Targets, againstTargets
		}
	case q.Box != nil && q.Box.Bounded():
		q.Rows, expected.Over = randomPoints(q.Box, boxSamples, q.Seed), figure.Count(boxSamples, "random point")+" of the box"
	default:
		return nil, errors.New("--fault-rate needs inputs to average over: add --data FILE or --input-range=LO:HI")
	}
	answer, err := inject.ExpectedError(ctx, q)
	if err != nil {
		return nil, err
	}
	fillExpected(expected, answer)
	if !models.Finite(expected.Worst.High + expected.At.High) {
		return nil, errors.New("the error under random faults overflows, so it has no mean to give")
	}
	return expected, nil
}

func fillExpected(e *audit.Expected, answer *inject.Expectation) {
	if exact := answer.Exact; exact != nil {
		point := func(p inject.ExactPoint) audit.RatePoint {
			return audit.RatePoint{Rate: p.Rate, MSE: p.MSE, Low: p.MSE, High: p.MSE}
		}
		e.Exact, e.At, e.Worst = true, new(point(exact.ExactPoint)), new(point(exact.Max))
		for _, p := range exact.Curve {
			e.Curve = append(e.Curve, point(p))
		}
		return
	}
	point := func(p inject.SampledPoint) audit.RatePoint {
		return audit.RatePoint{Rate: p.Rate, MSE: p.MSE, Low: p.Interval.Lo, High: p.Interval.Hi}
	}
	e.At, e.Worst = new(point(answer.Sampled.SampledPoint)), new(point(answer.Sampled.Max))
	for _, p := range answer.Sampled.Curve {
		e.Curve = append(e.Curve, point(p))
	}
}

func randomPoints(box models.Box, count int, seed uint64) models.Matrix {
	points, rng := models.NewMatrix(count, len(box)), rand.New(rand.NewPCG(seed, 0))
	for i := range points.Values {
		input, share := box[i%len(box)], rng.Float64()
		points.Values[i] = input.Clamp((1-share)*input.Lo + share*input.Hi)
	}
	return points
}
