package harden

import (
	"slices"

	"ftnet/lint/bound"
	"ftnet/models"
)

// Neuron names a hidden neuron of the network that was given.
type Neuron struct {
	Layer  int `json:"layer"`
	Neuron int `json:"neuron"`
}

// copies says how many neurons stand for each hidden neuron: entry l−1 is for layer l.
type copies [][]int

func oneOfEach(net *models.Network) copies {
	var c copies
	for _, layer := range net.Hidden() {
		c = append(c, slices.Repeat([]int{1}, layer.Out))
	}
	return c
}

func (c copies) of(n Neuron) *int { return &c[n.Layer-1][n.Neuron] }

// rewrite replaces each neuron by its copies, which share its outgoing weights equally. A neuron
// with none is dropped. The first copies keep their order, and the others follow them.
func rewrite(net *models.Network, c copies) *models.Network {
	rewritten := &models.Network{Head: net.Head}
	senders, shares := originals(slices.Repeat([]int{1}, net.Inputs())), slices.Repeat([]int{1}, net.Inputs())
	for l, layer := range net.Layers {
		counts := slices.Repeat([]int{1}, layer.Out)
		if l < len(c) {
			counts = c[l]
		}
		neurons, old := originals(counts), layer
		layer.In, layer.Out = len(senders), len(neurons)
		layer.Weights = make([]float64, 0, layer.In*layer.Out)
		for _, i := range neurons {
			for _, j := range senders {
				layer.Weights = append(layer.Weights, old.Row(i)[j]/float64(shares[j]))
			}
		}
		layer.File = models.Computation{Sums: old.File.Sums, Activation: old.File.Activation} // nothing is folded any more
		layer.Bias, layer.Sigma = pick(old.Bias, neurons), pick(old.Sigma, neurons)
		rewritten.Layers, senders, shares = append(rewritten.Layers, layer), neurons, counts
	}
	return rewritten
}

// originals gives, for each neuron of a rewritten layer, the one that it copies.
func originals(counts []int) []int {
	var first, others []int
	for i, count := range counts {
		if count > 0 {
			first, others = append(first, i), append(others, slices.Repeat([]int{i}, count-1)...)
		}
	}
	return append(first, others...)
}

func pick(values []float64, indices []int) []float64 {
	if values == nil {
		return nil
	}
	picked := make([]float64, len(indices))
	for k, i := range indices {
		picked[k] = values[i]
	}
	return picked
}

// constant is a neuron that sends one value, whatever the input.
type constant struct {
	Neuron
	value float64
}

// findConstants lists the neurons that are proved constant over the box, but leaves each layer one.
func findConstants(net *models.Network, box models.Box) (constants []constant) {
	for l, ranges := range bound.Ranges(net, box) {
		layer, left := &net.Layers[l], len(ranges)
		for i, output := range ranges {
			if !layer.Radial() && !slices.ContainsFunc(layer.Row(i), func(w float64) bool { return w != 0 }) {
				output = models.Point(layer.Activation.Eval(layer.Bias[i]))
			}
			if output.Width() == 0 && left > 1 {
				constants, left = append(constants, constant{Neuron{l + 1, i}, output.Lo}), left-1
			}
		}
	}
	return constants
}

// foldConstants moves what the neurons send into the next layer's biases, which cannot fail. They
// are left with no outgoing weight.
func foldConstants(net *models.Network, constants []constant) *models.Network {
	if len(constants) == 0 {
		return net
	}
	folded := net.Clone()
	for _, c := range constants {
		next, i := folded.Layer(c.Layer+1), c.Neuron.Neuron
		for k := range next.Out {
			next.Bias[k] += next.Row(k)[i] * c.value
			next.Row(k)[i] = 0
		}
	}
	return folded
}
