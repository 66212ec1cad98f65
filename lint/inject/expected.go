package inject

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/fault"
	"ftnet/models/fold"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

// RandomFaults asks for the mean squared error, over rows and outputs, when every site fails
// independently. The error is of what the Network returns, after its head if it has one, from the
// Targets or without them from the fault-free outputs.
type RandomFaults struct {
	Network       *models.Network
	Rows, Targets models.Matrix
	fault.Hypothesis
	// Box limits a Byzantine connection from an input. Nil is the extent of the rows.
	Box models.Box
	// TrueRates is the range in which the real rate may lie. The zero value is 0 to twice Rate.
	TrueRates  models.Interval
	Seed       uint64
	Confidence float64 // 0 means 0.95
	Rough      bool    // sample an eighth as much, which is enough for a chart
}

// Expectation is the answer to [RandomFaults]. Exactly one of Exact and Sampled is set. It is
// an average: single fault sets can do far worse.
type Expectation struct {
	FaultFree float64 // the error at rate 0
	Exact     *ExactError
	Sampled   *SampledError
}

// ExactPoint is the expected error at one rate, from the closed form.
type ExactPoint struct{ Rate, MSE float64 }

// ExactError is the closed form, which holds for crashes in a network of one hidden layer and no head.
type ExactError struct {
	ExactPoint
	Max   ExactPoint // over all of the true rates
	Curve []ExactPoint
}

// SampledPoint is an estimate of the expected error at one rate.
type SampledPoint struct {
	Rate, MSE float64
	Interval  models.Interval
}

// SampledError is the estimate for every other case.
type SampledError struct {
	SampledPoint
	// Max is the highest point of the curve, with an interval that allows for having picked it.
	Max   SampledPoint
	Curve []SampledPoint
}

// ExpectedError gives the expected error at a fault rate, its curve over the range of true
// rates, and its maximum there. The same question gets the same answer on any number of cores.
func ExpectedError(ctx context.Context, q RandomFaults) (*Expectation, error) {
	subject := &Subject{Network: q.Network, Rows: q.Rows, Targets: q.Targets}
	if err := subject.validate(); err != nil {
		return nil, err
	}
	if err := q.Validate(); err != nil {
		return nil, err
	}
	if !rates.Contains(q.Rate) {
		return nil, fmt.Errorf("the fault rate is %v, and it must be from 0 to 1", q.Rate)
	}
	q.TrueRates, q.Confidence = cmp.Or(q.TrueRates, models.Interval{Hi: min(1, 2*q.Rate)}), cmp.Or(q.Confidence, 0.95)
	if v := q.TrueRates; !(0 <= v.Lo && v.Lo <= v.Hi && v.Hi <= 1) {
		return nil, fmt.Errorf("the true rates are %v to %v, and they must rise within 0 to 1", v.Lo, v.Hi)
	}
	answer := &Expectation{}
	if net := fold.Network(q.Network, false); q.hasClosedForm(net) {
		e := lastLayerError(net, q.Rows, q.Targets)
		answer.FaultFree, answer.Exact = e.at(0).MSE, e.describe(q.Rate, q.TrueRates)
		return answer, nil
	}
	if q.Targets.Rows > 0 {
		errors := q.Network.Head.Returned(batch.Outputs(q.Network, q.Rows, nil)).Values
		floats.Sub(errors, q.Targets.Values)
		answer.FaultFree = floats.Dot(errors, errors) / float64(len(errors))
	}
	var err error
	answer.Sampled, err = q.sample(ctx, subject, answer.FaultFree)
	if err != nil {
		return nil, err
	}
	return answer, nil
}

// hasClosedForm reports whether single neurons crash, in one layer, which the dense outputs read directly.
func (q *RandomFaults) hasClosedForm(net *models.Network) bool {
	hidden, out := net.HiddenLayers(), net.Node(len(net.Nodes))
	_, dense := out.Op.(*op.Dense)
	return q.Model == fault.Crash && net.Head.None() && dense && len(hidden) == 1 &&
		slices.Equal(out.From, []int{hidden[0].Node}) && q.NeuronsPerSite(net.Node(hidden[0].Node)) == 1
}

// quadratic is the expected error at rate q: mean[(r − q·s)²] + q(1 − q)·mean[Σ θᵢ²φᵢ²], where r
// is the fault-free residual and s = θᵀφ.
type quadratic struct{ rr, rs, ss, diagonal float64 }

func lastLayerError(net *models.Network, rows, targets models.Matrix) (e quadratic) {
	last := net.Node(len(net.Nodes))
	out := last.Op.(*op.Dense)
	var theta kernel.Packed[float64]
	theta.Pack(out.Weights.Values, out.In, out.Out, 1, out.In)
	energy := make([]float64, out.In) // of each neuron's outgoing weights
	for i, w := range out.Weights.Values {
		energy[i%out.In] += w * w
	}
	step, share := max(1024, 4<<20/out.In), 1/float64(rows.Rows*out.Out)
	for from := 0; from < rows.Rows; from += step {
		phi := batch.Values(net, last.From[0], rows.Slice(from, min(rows.Rows, from+step)), nil)
		sums := make([]float64, phi.Rows*out.Out)
		theta.Mul(sums, out.Out, phi.Values, out.In, phi.Rows)
		for row := range phi.Rows {
			for i, x := range phi.Row(row) {
				e.diagonal += share * energy[i] * x * x
			}
		}
		for i, s := range sums {
			e.ss += share * s * s
			if targets.Rows > 0 {
				r := s + out.Bias.Values[i%out.Out] - targets.Values[from*out.Out+i]
				e.rr, e.rs = e.rr+share*r*r, e.rs+share*r*s
			}
		}
	}
	return e
}

func (e quadratic) at(q float64) ExactPoint {
	return ExactPoint{q, max(0, e.rr-2*q*e.rs+q*q*e.ss) + q*(1-q)*e.diagonal}
}

func (e quadratic) describe(rate float64, trueRates models.Interval) *ExactError {
	exact := &ExactError{ExactPoint: e.at(rate)}
	for _, q := range spread(trueRates, 41) {
		exact.Curve = append(exact.Curve, e.at(q))
	}
	candidates := []ExactPoint{e.at(trueRates.Lo), e.at(trueRates.Hi)}
	if bend := e.ss - e.diagonal; bend < 0 { // weights that cancel one another put a peak inside
		candidates = append(candidates, e.at(trueRates.Clamp((2*e.rs-e.diagonal)/(2*bend))))
	}
	exact.Max = slices.MaxFunc(candidates, func(a, b ExactPoint) int { return cmp.Compare(a.MSE, b.MSE) })
	return exact
}

func spread(v models.Interval, points int) []float64 {
	grid := floats.Span(make([]float64, points), v.Lo, v.Hi)
	grid[points-1] = v.Hi
	return slices.Compact(grid)
}

// The effort of sampling is counted in work, not time, so that it is the same on every machine.
const (
	curvePoints             = 9
	workAtRate, workOnCurve = 8e9, 1.5e9 // multiply-adds
	workOfAFault            = 1000
	workOfACode             = 100 // rounding and looking up a value of an integer network
	fewestSets, mostSets    = 256, 400_000
)

func (q *RandomFaults) sample(ctx context.Context, subject *Subject, faultFree float64) (*SampledError, error) {
	centre, err := q.sampleAt(ctx, subject, q.Rate, workAtRate)
	if err != nil {
		return nil, err
	}
	answer := &SampledError{SampledPoint: centre.point(faultFree, q.Confidence)}
	grid := spread(q.TrueRates, curvePoints)
	answer.Max.MSE = -1
	for _, rate := range grid {
		sample := centre
		if math.Abs(rate-q.Rate) > 1e-12*q.Rate {
			sample, err = q.sampleAt(ctx, subject, rate, workOnCurve)
			if err != nil {
				return nil, err
			}
		}
		answer.Curve = append(answer.Curve, sample.point(faultFree, q.Confidence))
		// If every point's interval holds, the highest ends enclose the highest point.
		joint, highest := sample.point(faultFree, 1-(1-q.Confidence)/float64(len(grid))), &answer.Max
		if joint.MSE > highest.MSE {
			highest.Rate, highest.MSE = joint.Rate, joint.MSE
		}
		highest.Interval = models.Interval{Lo: max(highest.Interval.Lo, joint.Interval.Lo), Hi: max(highest.Interval.Hi, joint.Interval.Hi)}
	}
	return answer, nil
}

// rateSample is fault sets drawn at one rate, each on a row of its own.
type rateSample struct {
	tally
	rate   float64
	figure int
	scale  float64
}

// sampleAt draws only sets that have a fault, and weights them by the chance of that, so that a
// very low rate is measured as well as a high one.
func (q *RandomFaults) sampleAt(ctx context.Context, subject *Subject, rate, work float64) (*rateSample, error) {
	plan := Plan{
		Sources: []fault.Hypothesis{{Behaviour: q.Behaviour, Rate: rate}}, InputRange: q.Box.String(),
		PerRow: true, Trials: 1, Seed: q.Seed, NeverEmpty: true, Format: models.AsFile,
	}
	s, err := subject.sampler(plan)
	if err != nil || rate == 0 {
		return &rateSample{}, err
	}
	if q.Rough {
		work /= 8
	}
	perSet := float64(s.work) + workOfAFault*s.expectedHits()
	if s.net.Integer() {
		perSet += workOfACode * float64(s.net.Values())
	}
	sets := int(max(fewestSets, min(mostSets*work/workAtRate, work/perSet)))
	s.Trials = int64(sets / q.Rows.Rows)
	if s.Trials == 0 {
		rows, rng := make([]int, sets), rand.New(rand.NewPCG(q.Seed, 0))
		for i := range rows {
			rows[i] = rng.IntN(q.Rows.Rows)
		}
		subject, s.Trials = subject.withRows(rows), 1
	}
	totals, err := run(ctx, subject, s, Options{})
	if err != nil {
		return nil, err
	}
	if totals.Tally.All.total(brokenRows) > 0 {
		return nil, fmt.Errorf("at a fault rate of %v some outputs overflow, so there is no expected error to give", rate)
	}
	sample := &rateSample{tally: totals.Tally, rate: rate, figure: squaredDeviation, scale: s.pools[0].chanceOfAny() / float64(totals.Outputs)}
	if totals.HasTargets {
		sample.figure = addedError
	}
	return sample, nil
}

func (s *rateSample) point(faultFree, confidence float64) SampledPoint {
	estimate := estimator{sampled: true, confidence: confidence}.mean(&s.All, s.figure, faultFree, s.scale, magnitudes)
	return SampledPoint{s.rate, estimate.Value, *estimate.Interval}
}
