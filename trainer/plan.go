package trainer

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"ftnet/configs"
	"ftnet/constraint/objective"
	"ftnet/models"
	"ftnet/models/fault"
)

// The defaults. Small data gets more epochs, since it is the number of steps that matters.
const (
	largestBatch, smallestBatch = 128, 16
	leastSteps, mostSteps       = 6000, 100_000
	usualEpochs                 = 30

	adamRate, sgdRate = 0.002, 0.01

	warmUpShare = 0.02 // of the steps, over which the learning rate rises from 0
	rampShare   = 0.3  // and over which the faults' effects do
)

// plan is every setting that the weights depend on, with the defaults filled in.
type plan struct {
	Seed                  uint64
	Epochs, StepsPerEpoch int
	Optimizer, Schedule   string
	Rate, Decay, Noise    float64
	RandomStart, Int8     bool

	Faults                objective.Faults
	Mix                   objective.Mix
	Theorem               configs.Weight
	Epsilon, NominalError models.PerOutput // as given
	MaxWeight             []float64

	LearnCenters, LearnSigma, LearnBias bool // of an RBF network
}

func newPlan(cfg *configs.Train, data Data) plan {
	loop, rows := cfg.Train, data.Train.Inputs.Rows
	p := plan{
		Seed: cfg.Seed, Optimizer: loop.Optimizer, Schedule: loop.Schedule, Decay: loop.WeightDecay, Noise: loop.InputNoise,
		Theorem: cfg.Loss.Theorem2, MaxWeight: cfg.Loss.MaxWeight, RandomStart: cfg.Model.Start == configs.RandomStart,
		LearnCenters: cfg.Model.LearnCenters, LearnSigma: cfg.Model.LearnSigma, LearnBias: cfg.Model.Bias, Int8: cfg.Model.Int8(),
	}
	p.StepsPerEpoch = divideUp(rows, cmp.Or(loop.BatchSize, min(max(rows/8, smallestBatch), largestBatch)))
	p.Epochs = cmp.Or(loop.Epochs, divideUp(min(max(usualEpochs*p.StepsPerEpoch, leastSteps), mostSteps), p.StepsPerEpoch))
	p.Rate = cmp.Or(loop.LearningRate, adamRate)
	if p.Optimizer == configs.SGD {
		p.Rate = cmp.Or(loop.LearningRate, sgdRate)
	}
	p.Epsilon, p.NominalError = cfg.Faults.Epsilon, cfg.Faults.NominalError
	p.Faults = objective.Faults{
		Hypothesis: cfg.Faults.Hypothesis, Box: data.Box, Format: cfg.Model.Weights,
		WholeBox: cfg.Faults.Scope == "domain" || cfg.Faults.Scope == "" && data.Train.Labels == nil,
	}
	p.Mix = objective.Mix{
		MultiNode: cfg.Loss.MultiNode, Certified: cfg.Loss.Certified, Dropout: loop.Dropout, Epsilon: p.Epsilon, Budget: cfg.Faults.Budget(),
	}
	if cfg.Loss.KeepError && p.Mix.Budget != nil { // the budget is then no limit, so it only weighs the outputs
		p.Mix.Epsilon, p.Mix.Budget = p.Mix.Budget, nil
	}
	if p.aimsAtCount() || p.Faults.Model == fault.WeightDrift { // else the count changes no weight
		p.Faults.Count = cfg.Faults.Required()
	}
	return p
}

func divideUp(a, b int) int { return (a-1)/b + 1 }

func (p plan) steps() int { return p.Epochs * p.StepsPerEpoch }

// rateAt is the learning rate of a step, counted from 0.
func (p plan) rateAt(step int) float64 {
	done := float64(step) / float64(p.steps())
	rate := p.Rate * min(1, float64(step+1)/(warmUpShare*float64(p.steps())))
	switch p.Schedule {
	case configs.Constant:
		return rate
	case configs.Linear:
		return rate * (1 - done)
	default:
		return rate * (1 + math.Cos(math.Pi*done)) / 2
	}
}

// strengthAt is how much of the faults' effects a step faces.
func (p plan) strengthAt(step int) float64 {
	return min(1, float64(step+1)/(rampShare*float64(p.steps())))
}

// aimsAtCount reports whether a term works towards the fault count.
func (p plan) aimsAtCount() bool { return p.Mix.Certified > 0 || p.Theorem.On() }

// nominal is the ε′ that the budget is taken after: as given, else as measured. A classifier has none.
func (p plan) nominal(m *Metrics) models.PerOutput {
	switch {
	case p.NominalError != nil:
		return p.NominalError
	case m.Errors != nil:
		return m.Errors
	}
	return models.PerOutput{0}
}

// used is the largest share of its ε that an output needs, when faults add these effects to ε′.
func (p plan) used(m *Metrics, effects models.PerOutput) (share float64) {
	for k, effect := range effects {
		share = max(share, (p.nominal(m).Of(k)+effect)/p.Epsilon.Of(k))
	}
	return share
}

// evened gives the factors that make each output's limit as large as the largest, or 1 for no limits.
func evened(limits models.PerOutput) models.PerOutput {
	if limits == nil {
		return models.PerOutput{1}
	}
	factors, largest := make(models.PerOutput, len(limits)), slices.Max(limits)
	for k, limit := range limits {
		factors[k] = largest / limit
	}
	return factors
}

// The uses of random numbers, each with streams of its own.
const (
	forStart = iota
	forSample
	forOrder
	forMasks
)

func (p plan) random(use, index int) *rand.Rand {
	return rand.New(rand.NewPCG(p.Seed, uint64(use)<<56|uint64(index)))
}
