package trainer

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/constraint/objective"
	"ftnet/models"
)

// Metrics describes the network after an epoch. They are float32 estimates on the holdout that
// steer training, and are not proofs. What does not apply to the run is NaN.
type Metrics struct {
	Epoch int
	Loss  float64 // the mixed loss, without the Theorem 2 penalty, on standardised targets

	Accuracy          float64
	CertifiedAccuracy float64 // by the certified loss's intervals

	// The rest are in the data's units, and each list has a figure for each output or is nil.
	// Errors and Deviations cover training rows too.
	MSE           float64
	Errors        models.PerOutput // the largest with no faults
	Deviations    models.PerOutput // the most that faults move the output, by the same intervals
	TheoremBounds models.PerOutput // T
}

const (
	judgedHoldoutRows, judgedTrainingRows = 16384, 4096
	rowsAtOnce                            = 512
	// Where epochs are short, judging waits for this many steps, and this many rows for each of its own.
	leastStepsBetween, rowsPerJudgedRow = 64, 3
)

// judge measures the network on the holdout or, without one, on a sample of the training rows.
type judge struct {
	plan          plan
	net           *objective.Network
	main, extra   sample           // extra only adds to the largest error and deviation
	factors       models.PerOutput // put each output's T on the scale of the largest ε
	targetSpread  float64          // the largest, on that scale
	epochsBetween int
}

type sample struct {
	from objective.Batch
	rows []int
}

func newJudge(p plan, net *objective.Network, training objective.Batch, data Data, inputs models.Coding) *judge {
	draw := func(from objective.Batch, most int) sample {
		rows := from.Inputs.Shape()[0]
		return sample{from, p.random(forSample, 0).Perm(rows)[:min(rows, most)]}
	}
	j := &judge{plan: p, net: net, main: draw(training, judgedTrainingRows), factors: evened(p.Epsilon), targetSpread: 1}
	if data.Holdout != nil {
		if training.Labels == nil && p.Epsilon != nil {
			j.extra = j.main
		}
		j.main = draw(onDevice(training.Inputs.Scope(), data.Holdout, inputs, net.Inputs, net.Outputs), judgedHoldoutRows)
	}
	if training.Labels == nil {
		j.targetSpread = j.evenedMax(net.Outputs.Scale)
	}
	j.epochsBetween = max(divideUp(leastStepsBetween, p.StepsPerEpoch),
		divideUp(rowsPerJudgedRow*(len(j.main.rows)+len(j.extra.rows)), data.Train.Inputs.Rows))
	return j
}

func (j *judge) evenedMax(figures []float64) (largest float64) {
	for k, figure := range figures {
		largest = max(largest, figure*j.factors.Of(k))
	}
	return largest
}

type judgement struct {
	Metrics
	plainLoss float64
}

func (j *judge) measure() (m judgement) {
	j.net.WithRoundedWeights(func() { m = j.measureAsItIs() })
	return m
}

func (j *judge) measureAsItIs() judgement {
	m, nan := j.over(j.main), math.NaN()
	extra := j.over(j.extra)
	m.Errors, m.Deviations = raised(m.Errors, extra.Errors), raised(m.Deviations, extra.Deviations)
	if j.main.from.Labels == nil {
		m.Accuracy, m.CertifiedAccuracy = nan, nan
	} else {
		m.MSE = nan
	}
	if !j.plan.aimsAtCount() {
		m.CertifiedAccuracy = nan
	}
	if j.plan.Theorem.On() {
		m.TheoremBounds = j.net.Bounds(j.plan.Faults)
	}
	return m
}

func (j *judge) over(s sample) (m judgement) {
	mix := j.plan.Mix
	mix.Strength, mix.Dropout = 1, 0
	masks := j.plan.random(forSample, 1) // every epoch faces the same sampled crashes
	for rows := range slices.Chunk(s.rows, rowsAtOnce) {
		s.from.Inputs.Scope().WithoutGradients(func() {
			pass, share := j.net.On(pick(s.from.Inputs.Scope(), s.from, rows)), float64(len(rows))/float64(len(s.rows))
			m.Loss += share * pass.Loss(j.plan.Faults, mix, masks).Item()
			m.plainLoss += share * pass.Loss(j.plan.Faults, objective.Mix{}, nil).Item()
			if pass.Labels == nil {
				j.addRegression(&m.Metrics, pass, share)
				return
			}
			m.Accuracy += float64(countRight(pass.Healthy().Float64s(), pass.Labels))
			if j.plan.aimsAtCount() {
				m.CertifiedAccuracy += float64(countRight(pass.WorstScores(j.plan.Faults, 1).Float64s(), pass.Labels))
			}
		})
	}
	m.Accuracy /= float64(len(s.rows))
	m.CertifiedAccuracy /= float64(len(s.rows))
	return m
}

func (j *judge) addRegression(m *Metrics, pass *objective.Pass, share float64) {
	scales := j.net.Outputs.Scale
	errors := pass.Misses().Float64s()
	for row := range slices.Chunk(errors, len(scales)) {
		floats.Mul(row, scales)
		m.MSE += share * floats.Dot(row, row) / float64(len(errors))
		m.Errors = raised(m.Errors, row)
	}
	if j.plan.aimsAtCount() {
		for row := range slices.Chunk(pass.Deviations(j.plan.Faults, 1).Float64s(), len(scales)) {
			floats.Mul(row, scales)
			m.Deviations = raised(m.Deviations, row)
		}
	}
}

// raised lifts each output's largest magnitude so far, which may be nil, to that in a row.
func raised(largest models.PerOutput, row []float64) models.PerOutput {
	if largest == nil && row != nil {
		largest = make(models.PerOutput, len(row))
	}
	for k, value := range row {
		largest[k] = max(largest[k], math.Abs(value))
	}
	return largest
}

func countRight(scores []float64, labels []int) int {
	table := models.Matrix{Rows: len(labels), Cols: len(scores) / len(labels), Values: scores}
	return len(models.RightRows(table, labels))
}
