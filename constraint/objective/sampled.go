package objective

import (
	"math/rand/v2"

	"ftnet/internal/torch"
	"ftnet/models"
)

// masking changes what the neurons of a hidden layer send.
type masking func(sent torch.Tensor, a models.Activation) torch.Tensor

// silencing crashes each neuron at the rate, and multiplies the others by kept.
func silencing(rate float64, kept float32, rng *rand.Rand) masking {
	return func(sent torch.Tensor, _ models.Activation) torch.Tensor {
		return sent.Mul(sent.Scope().Filled(func(mask []float32) { drawMask(mask, rate, kept, rng) }, sent.Shape()...))
	}
}

// masked gives the last hidden layer's outputs when layers 1…last are masked.
func (p *Pass) masked(last int, mask masking) torch.Tensor {
	if p.graph != nil {
		_, received, _ := p.run(mask)
		return received[p.depth()]
	}
	_, sent := p.healthy(1)
	for l := 1; l <= p.depth(); l++ {
		if l > 1 {
			layer := p.layers[l-1]
			sent = p.fire(layer.Activation, layer.sum(sent))
		}
		if l <= last {
			sent = mask(sent, p.layers[l-1].Activation)
		}
	}
	return sent
}

// drawMask uses Go's generator, whose state a checkpoint can hold, and not libtorch's.
func drawMask(mask []float32, rate float64, kept float32, rng *rand.Rand) {
	threshold, values := uint64(rate*(1<<32)), [2]float32{kept, 0}
	for i := range mask {
		mask[i] = values[(uint64(rng.Uint32())-threshold)>>63]
	}
}

func (p *Pass) withDropout(rate float64, rng *rand.Rand) torch.Tensor {
	if rate == 0 {
		return p.Healthy()
	}
	return p.layers[p.depth()].sum(p.masked(p.depth(), silencing(rate, float32(1/(1-rate)), rng)))
}

// multiNode is the expected loss when each site fails at the rate. For the paper's fault models, hidden
// neurons crash. That is exact in the last hidden layer of a regression with no head. All else is sampled.
func (p *Pass) multiNode(f Faults, weight float64, rng *rand.Rand) torch.Tensor {
	output, rate := p.layers[p.depth()], f.Rate
	switch {
	case f.Model.OnStored():
		return p.plain(p.withStruckValues(f, rng), weight)
	case !f.Model.Paper():
		strike := func(sent torch.Tensor, a models.Activation) torch.Tensor { return f.strikeNeurons(sent, a, rng) }
		return p.plain(output.sum(p.masked(p.depth(), strike)), weight)
	}
	if p.Labels != nil || !p.Head.None() || p.graph != nil {
		return p.plain(output.sum(p.masked(p.depth(), silencing(rate, 1, rng))), weight)
	}
	sent := p.masked(p.depth()-1, silencing(rate, 1, rng))
	mean := sent.Linear(output.Weight.Times(1-rate), output.Bias)
	variance := sent.Square().Linear(output.Weight.Square(), torch.Tensor{}).Mean().Times(weight * rate * (1 - rate))
	return p.plain(mean, weight).Add(variance)
}
