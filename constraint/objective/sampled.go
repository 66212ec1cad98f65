package objective

import (
	"math/rand/v2"

	"ftnet/internal/torch"
)

// masked gives the last hidden layer's outputs when each neuron of layers 1…last is silenced at
// the rate, and the others are multiplied by kept.
func (p *Pass) masked(last int, rate float64, kept float32, rng *rand.Rand) torch.Tensor {
	mask := func(sent torch.Tensor) torch.Tensor {
		return sent.Mul(p.scope().Filled(func(mask []float32) { drawMask(mask, rate, kept, rng) }, sent.Shape()...))
	}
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
			sent = mask(sent)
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
	return p.layers[p.depth()].sum(p.masked(p.depth(), rate, float32(1/(1-rate)), rng))
}

// multiNode is the expected loss when each hidden neuron crashes at the rate. It is exact in the
// last hidden layer of a regression with no head, and sampled everywhere else.
func (p *Pass) multiNode(rate, weight float64, rng *rand.Rand) torch.Tensor {
	output := p.layers[p.depth()]
	if p.Labels != nil || !p.Head.None() || p.graph != nil {
		return p.plain(output.sum(p.masked(p.depth(), rate, 1, rng)), weight)
	}
	sent := p.masked(p.depth()-1, rate, 1, rng)
	mean := sent.Linear(output.Weight.Times(1-rate), output.Bias)
	variance := sent.Square().Linear(output.Weight.Square(), torch.Tensor{}).Mean().Times(weight * rate * (1 - rate))
	return p.plain(mean, weight).Add(variance)
}
