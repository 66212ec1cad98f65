package testnet

import (
	"math"
	"math/rand/v2"

	"ftnet/models"
)

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// Dense returns a layer with a row for each neuron: its weights, then its bias.
func Dense(activation models.Activation, neurons ...[]float64) models.Layer {
	layer := models.Layer{In: len(neurons[0]) - 1, Out: len(neurons), Activation: activation}
	for _, row := range neurons {
		layer.Weights, layer.Bias = append(layer.Weights, row[:layer.In]...), append(layer.Bias, row[layer.In])
	}
	return layer
}

// Linear is [Dense] with no activation.
func Linear(neurons ...[]float64) models.Layer {
	return Dense(models.NewActivation(models.Identity), neurons...)
}

// Radial returns a layer of one Gaussian neuron.
func Radial(sigma float64, centre ...float64) models.Layer {
	return models.Layer{In: len(centre), Out: 1, Weights: centre, Sigma: []float64{sigma}, Activation: models.NewActivation(models.Gaussian)}
}

// Computed returns the layer as a file computes it.
func Computed(file models.Computation, layer models.Layer) models.Layer {
	layer.File = file
	return layer
}

// Chain returns the network of these layers.
func Chain(layers ...models.Layer) *models.Network { return &models.Network{Layers: layers} }

// Row returns a matrix of one row.
func Row(values ...float64) models.Matrix {
	return models.Matrix{Rows: 1, Cols: len(values), Values: values}
}

// Hush makes about half of the hidden neurons nearly silent, so that a prover leaves their crashes out.
func Hush(rng *rand.Rand, net *models.Network) {
	for l := range net.Hidden() {
		layer := &net.Layers[l]
		for i := range layer.Out {
			switch {
			case layer.Radial() || rng.IntN(2) == 0:
			case layer.Activation.Eval(0) == 0:
				scaleNeuron(layer, i, 3e-5)
			default:
				layer.Bias[i] -= 12
			}
		}
	}
}

// Rescale multiplies what enters each neuron by one of the factors.
func Rescale(rng *rand.Rand, net *models.Network, factors ...float64) {
	for l := range net.Layers {
		for i := range net.Layers[l].Bias {
			scaleNeuron(&net.Layers[l], i, pick(rng, factors...))
		}
	}
}

func scaleNeuron(layer *models.Layer, neuron int, factor float64) {
	layer.Bias[neuron] *= factor
	for j := range layer.In {
		layer.Row(neuron)[j] *= factor
	}
}

// Head draws a softmax, a log-softmax or an activation. Half are scaled, also by 0 and by negative factors.
func Head(rng *rand.Rand, outputs int) (head models.Head) {
	if outputs > 1 && rng.IntN(3) == 0 {
		head.Softmax = pick(rng, models.SoftmaxHead, models.LogSoftmaxHead)
	}
	for head.None() || head.Activation.Kind == models.Identity {
		head.Activation = pick(rng, Activations()...)
	}
	if rng.IntN(2) == 0 {
		for range outputs {
			head.Scale, head.Shift = append(head.Scale, pick(rng, 0, -0.02, 0.7, -3, 50)), append(head.Shift, pick(rng, 0, 0.3, -100))
		}
	}
	return head
}

// Store has every layer computed in one precision.
func Store(net *models.Network, precision models.Precision) {
	for l := range net.Layers {
		net.Layers[l].File.Sums, net.Layers[l].File.Activation = precision, precision
	}
}

// Deploy draws how a file computes the network. Often only one step is coarse, so that the
// allowances for the others cannot cover for it.
func Deploy(rng *rand.Rand, net *models.Network) {
	coarse, only := pick(rng, models.Float32, models.Float16), rng.IntN(len(net.Layers)+1)
	for l := range net.Layers {
		layer := &net.Layers[l]
		file := &layer.File
		if only < len(net.Layers) && l != only {
			continue
		}
		file.Activation = coarse
		if rng.IntN(3) == 0 {
			continue
		}
		file.Sums = coarse
		if layer.Radial() || rng.IntN(3) == 0 {
			continue
		}
		// Many folded steps bring the true rounding close to its allowance.
		file.Folded, file.Swing = pick(rng, 2, 100, 100), pick(rng, 1.0, 1, 64)
		hidden := pick(rng, 0.0, 0, 100)
		for _, bias := range layer.Bias {
			file.Constants = append(file.Constants, hidden)
			if hidden > 0 {
				file.Constants[len(file.Constants)-1] += math.Abs(bias)
			}
		}
	}
}
