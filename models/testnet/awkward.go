package testnet

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"ftnet/models"
	"ftnet/models/op"
)

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// Neurons returns a layer with a row for each neuron: its weights, then its bias.
func Neurons(activation models.Activation, neurons ...[]float64) models.Node {
	var weights, bias []float64
	for _, row := range neurons {
		weights, bias = append(weights, row[:len(row)-1]...), append(bias, row[len(row)-1])
	}
	return op.DenseNode(weights, bias, activation)
}

// Linear is [Neurons] with no activation.
func Linear(neurons ...[]float64) models.Node {
	return Neurons(models.NewActivation(models.Identity), neurons...)
}

// Radial returns a layer of one Gaussian neuron.
func Radial(sigma float64, centre ...float64) models.Node {
	return op.RadialNode(centre, []float64{sigma})
}

// Computed returns the node as a file computes it.
func Computed(file models.Computation, node models.Node) models.Node {
	node.File = file
	return node
}

// Row returns a matrix of one row.
func Row(values ...float64) models.Matrix {
	return models.Matrix{Rows: 1, Cols: len(values), Values: values}
}

// Hush makes about half of the hidden dense neurons nearly silent, so that a prover leaves their crashes out.
func Hush(rng *rand.Rand, net *models.Network) {
	for _, node := range net.Nodes[:len(net.Nodes)-1] {
		dense, ok := node.Op.(*op.Dense)
		for i := range node.Width() {
			switch {
			case !ok || rng.IntN(2) == 0:
			case node.Activation.Eval(0) == 0:
				scaleNeuron(dense, i, 3e-5)
			default:
				dense.Bias.Values[i] -= 12
			}
		}
	}
}

// Rescale multiplies what enters each dense neuron by one of the factors.
func Rescale(rng *rand.Rand, net *models.Network, factors ...float64) {
	for _, node := range net.Nodes {
		if dense, ok := node.Op.(*op.Dense); ok {
			for i := range dense.Out {
				scaleNeuron(dense, i, pick(rng, factors...))
			}
		}
	}
}

func scaleNeuron(dense *op.Dense, neuron int, factor float64) {
	dense.Bias.Values[neuron] *= factor
	floats.Scale(factor, dense.Into(neuron))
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
	for l := range net.Nodes {
		net.Nodes[l].File.Sums, net.Nodes[l].File.Activation = precision, precision
	}
}

// Deploy draws how a file computes the network. Often only one step is coarse, so that the
// allowances for the others cannot cover for it.
func Deploy(rng *rand.Rand, net *models.Network) {
	coarse, only := pick(rng, models.Float32, models.Float16), rng.IntN(len(net.Nodes)+1)
	for l := range net.Nodes {
		dense, isDense := net.Nodes[l].Op.(*op.Dense)
		file := &net.Nodes[l].File
		if only < len(net.Nodes) && l != only {
			continue
		}
		file.Activation = coarse
		if rng.IntN(3) == 0 {
			continue
		}
		file.Sums = coarse
		if !isDense || rng.IntN(3) == 0 {
			continue
		}
		// Many folded steps bring the true rounding close to its allowance.
		file.Folded, file.Swing = pick(rng, 2, 100, 100), pick(rng, 1.0, 1, 64)
		hidden := pick(rng, 0.0, 0, 100)
		for _, bias := range dense.Bias.Values {
			file.Constants = append(file.Constants, hidden)
			if hidden > 0 {
				file.Constants[len(file.Constants)-1] += math.Abs(bias)
			}
		}
	}
}

// PaperModels names the paper's fault models, as flags and configs take them.
var PaperModels = []string{"crash", "byzantine", "synapse-crash", "synapse-byzantine"}
