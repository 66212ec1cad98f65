// Package testnet gives tests seeded random networks, brute force over fault sets, and the
// published files that are kept outside the project.
package testnet

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"ftnet/models"
	"ftnet/models/op"
)

// Rand returns a generator that the seed fixes.
func Rand(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0x66746e6574)) }

// Activations lists every dense activation, some also with other parameters than the default.
func Activations() []models.Activation {
	all := []models.Activation{
		{Kind: models.LeakyReLU, Alpha: 1.5}, {Kind: models.ELU, Alpha: 1.7}, {Kind: models.ELU, Alpha: 0.4},
		{Kind: models.Softplus, Alpha: 3}, {Kind: models.Hardtanh, Min: 0.25, Max: 2}, {Kind: models.CELU, Alpha: 0.6},
	}
	for kind := models.Identity; kind < models.Gaussian; kind++ {
		all = append(all, models.NewActivation(kind))
	}
	return all
}

// MLP returns a random network with the given widths, from inputs to outputs.
func MLP(rng *rand.Rand, activation models.Activation, widths ...int) *models.Network {
	var nodes []models.Node
	for l := 1; l < len(widths); l++ {
		in, out := widths[l-1], widths[l]
		nodes = append(nodes, op.DenseNode(normals(rng, in*out, 1.5/math.Sqrt(float64(in))), normals(rng, out, 0.5), activation))
	}
	nodes[len(nodes)-1].Activation = models.NewActivation(models.Identity)
	return op.Chain(nodes...)
}

// Relay returns a network whose errors can be worked out by hand: its logits are the weights times relu(x).
func Relay(head models.Head, weights ...float64) *models.Network {
	net := op.Chain(Neurons(models.NewActivation(models.ReLU), []float64{1, 0}), op.DenseNode(weights, make([]float64, len(weights)), models.NewActivation(models.Identity)))
	net.Head = head
	return net
}

// RBF returns a random Gaussian network.
func RBF(rng *rand.Rand, inputs, centres, outputs int) *models.Network {
	dense, sigma := MLP(rng, models.NewActivation(models.Identity), inputs, centres, outputs), make([]float64, centres)
	for i := range sigma {
		sigma[i] = float64(inputs) * (0.2 + rng.Float64())
	}
	return op.Chain(op.RadialNode(Dense(dense, 1).Weights.Values, sigma), *dense.Node(2))
}

// Dense is the operator of a fully connected node.
func Dense(net *models.Network, node int) *op.Dense { return net.Node(node).Op.(*op.Dense) }

// Small returns a network that brute force can handle: an RBF, or an MLP of mixed activations.
func Small(rng *rand.Rand) *models.Network {
	inputs, outputs := 1+rng.IntN(2), 1+rng.IntN(3)
	if rng.IntN(8) == 0 {
		return RBF(rng, inputs, 2+rng.IntN(4), outputs)
	}
	widths := []int{inputs}
	for range 1 + rng.IntN(3) {
		widths = append(widths, 1+rng.IntN(4))
	}
	all := Activations()
	net := MLP(rng, all[0], append(widths, outputs)...)
	for l := range net.Depth() {
		net.Nodes[l].Activation = all[rng.IntN(len(all))]
	}
	return op.Chain(net.Nodes...)
}

// Box returns a random bounded box near the origin.
func Box(rng *rand.Rand, inputs int) models.Box {
	box := make(models.Box, inputs)
	for i := range box {
		lo := -2 + 2.5*rng.Float64()
		box[i] = models.Interval{Lo: lo, Hi: lo + 0.1 + 2.5*rng.Float64()}
	}
	return box
}

// Rows returns inputs drawn evenly from the box.
func Rows(rng *rand.Rand, box models.Box, rows int) models.Matrix {
	m := models.NewMatrix(rows, len(box))
	for i := range m.Values {
		v := box[i%len(box)]
		m.Values[i] = v.Lo + rng.Float64()*v.Width()
	}
	return m
}

func normals(rng *rand.Rand, n int, scale float64) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = scale * rng.NormFloat64()
	}
	return values
}

// Shared returns a path under the folder that FTNET_SHARED names, or skips the test.
func Shared(tb testing.TB, parts ...string) string {
	tb.Helper()
	root := os.Getenv("FTNET_SHARED")
	if root == "" {
		tb.Skip("FTNET_SHARED is not set")
	}
	return filepath.Join(append([]string{root}, parts...)...)
}
