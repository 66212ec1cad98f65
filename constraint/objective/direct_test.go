package objective

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/torch"
	"ftnet/models"
	"ftnet/models/testnet"
)

// The other tests use float64, which is always left to libtorch.
func TestDirectLossesAndGradientsAreLibtorchs(t *testing.T) {
	check := func(seed uint64, c trial) {
		c.faults.Bits.Numbered &^= 1 // the lowest bit of a float32 depends on the rounding
		mix := []Mix{
			{Certified: 1, Strength: 0.8}, {Certified: 0.5, MultiNode: 0.5, Strength: 1, Epsilon: models.PerOutput{0.1, 3}},
			{Certified: 1, Strength: 1, Budget: models.PerOutput{0.1, 3}},
		}[seed%3]
		s := c.net.scope()
		s.Kind = torch.Float32
		var tensors []torch.Tensor
		convert := func(t *torch.Tensor) {
			if t.Exists() { // uneven factors break ties, at which either gradient would be right
				uneven := s.Filled(func(v []float32) { FillEvenly(v, 1, 1e-2, testnet.Rand(seed)) }, t.Shape()...)
				*t = t.Detach().As(s.Kind).Mul(uneven).Learnable()
				tensors = append(tensors, *t)
			}
		}
		for l := range c.net.Layers {
			convert(&c.net.Layers[l].Weight)
			convert(&c.net.Layers[l].Bias)
		}
		convert(&c.batch.Inputs)
		convert(&c.batch.Targets)
		var results [2][]float64
		for i, compute := range []func(*Pass, Faults, Mix, *rand.Rand) torch.Tensor{(*Pass).mixed, (*Pass).Loss} {
			loss := compute(c.net.On(c.batch), c.faults, mix, testnet.Rand(seed))
			results[i] = loss.Float64s()
			for _, gradient := range loss.Gradients(tensors) {
				results[i] = append(results[i], gradient.Float64s()...)
			}
		}
		if gap := floats.Distance(results[0], results[1], math.Inf(1)); !(gap <= 1e-3*(0.1+floats.Norm(results[0], math.Inf(1)))) {
			t.Errorf("seed %d, %+v: the loss is %v and should be %v, and figures differ by %v", seed, c.faults, results[1][0], results[0][0], gap)
		}
	}
	eachTrial(t, 200, sometimesWithHead, check)
	eachHardwareTrial(t, 100, sometimesWithHead, check)
	eachTrial(t, 20, func(rng *rand.Rand) *models.Network {
		return testnet.MLP(rng, models.NewActivation(models.Tanh), 9, 21, 17, 11)
	}, check)
	eachTrial(t, 100, denseGraph, check)
}
