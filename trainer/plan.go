package trainer

import (
	"cmp"
	"math"
	"math/rand/v2"

	"ftnet/configs"
	"ftnet/constraint/objective"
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
	RandomStart           bool

	Faults    objective.Faults
	Mix       objective.Mix
	Theorem   configs.Weight
	Epsilon   float64 // 0 for none
	MaxWeight []float64

	LearnCenters, LearnSigma, LearnBias bool // of an RBF network
}

func newPlan(cfg *configs.Train, data Data) plan {
	loop, rows := cfg.Train, data.Train.Inputs.Rows
	p := plan{
		Seed: cfg.Seed, Optimizer: loop.Optimizer, Schedule: loop.Schedule, Decay: loop.WeightDecay, Noise: loop.InputNoise,
		Theorem: cfg.Loss.Theorem2, MaxWeight: cfg.Loss.MaxWeight, RandomStart: cfg.Model.Start == configs.RandomStart,
		LearnCenters: cfg.Model.LearnCenters, LearnSigma: cfg.Model.LearnSigma, LearnBias: cfg.Model.Bias,
	}
	p.StepsPerEpoch = divideUp(rows, cmp.Or(loop.BatchSize, min(max(rows/8, smallestBatch), largestBatch)))
	p.Epochs = cmp.Or(loop.Epochs, divideUp(min(max(usualEpochs*p.StepsPerEpoch, leastSteps), mostSteps), p.StepsPerEpoch))
	if p.Rate = cmp.Or(loop.LearningRate, adamRate); p.Optimizer == configs.SGD {
		p.Rate = cmp.Or(loop.LearningRate, sgdRate)
	}
	if cfg.Faults.Epsilon != nil {
		p.Epsilon = *cfg.Faults.Epsilon
	}
	p.Faults = objective.Faults{
		Behaviour: cfg.Faults.Behaviour(), Count: cfg.Faults.Count, Rate: cfg.Faults.Rate, Box: data.Box,
		WholeBox: cfg.Faults.Scope == "domain" || cfg.Faults.Scope == "" && data.Train.Labels == nil,
	}
	p.Mix = objective.Mix{
		MultiNode: cfg.Loss.MultiNode, Certified: cfg.Loss.Certified, Dropout: loop.Dropout, Uniform: p.Epsilon > 0,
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
