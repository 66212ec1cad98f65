package byrow_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"ftnet/models"
	"ftnet/models/op"
	"ftnet/models/quantise"
	"ftnet/models/testnet"
)

// wide builds networks whose channels fill several blocks, and more than one word.
type wide struct {
	*models.Network
	rng      *rand.Rand
	channels int
	size     [2]int
}

func wideNetwork(rng *rand.Rand) (*models.Network, models.Matrix) {
	b := &wide{Network: &models.Network{}, rng: rng, channels: 1 + rng.IntN(3), size: [2]int{2 + rng.IntN(5), 3 + rng.IntN(4)}}
	b.InputShape = []int{b.channels, b.size[0], b.size[1]}
	b.conv(b.window(), []int{6, 16, 18, 36, 70}[rng.IntN(5)], 1)
	for range 2 {
		switch rng.IntN(6) {
		case 0:
			b.conv(b.window(), 2+2*rng.IntN(20), 1+rng.IntN(2))
		case 1:
			b.conv(b.window(), b.channels*(1+rng.IntN(3)/2), b.channels)
		case 2:
			w := b.window()
			b.size = w.Places()
			b.add([]models.Op{&op.MaxPool{Window: w, Channels: b.channels}, &op.AvgPool{Window: w, Channels: b.channels}}[rng.IntN(2)], models.Identity)
		default:
			before, one := len(b.Nodes), [2]int{1, 1}
			b.conv(op.Window{Map: b.size, Kernel: [2]int{1, 3}, Stride: one, Dilation: one, Before: [2]int{0, 1}, After: [2]int{0, 1}}, b.channels, 1)
			b.add(&op.Add{Width: b.Outputs(), Signs: []float64{1, 1}}, models.ReLU, before, len(b.Nodes))
		}
	}
	b.dense(5+rng.IntN(160), models.ReLU)
	b.dense(1+rng.IntN(20), models.Identity)
	return b.Network, testnet.Rows(rng, testnet.Box(rng, b.Inputs()), 3)
}

func (b *wide) add(o models.Op, kind models.Kind, from ...int) {
	if from == nil {
		from = []int{len(b.Nodes)}
	}
	b.Nodes = append(b.Nodes, models.Node{Op: o, From: from, Plane: b.size[0] * b.size[1], Activation: models.NewActivation(kind)})
}

func (b *wide) normals(n, terms int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = float64(float32(b.rng.NormFloat64() * 1.5 / math.Sqrt(float64(terms))))
	}
	return values
}

func (b *wide) window() op.Window {
	for {
		w := op.Window{Map: b.size}
		for axis := range 2 {
			w.Kernel[axis], w.Stride[axis], w.Dilation[axis] = 1+b.rng.IntN(4), 1+b.rng.IntN(5)/3+b.rng.IntN(5)/4, 1+b.rng.IntN(5)/4
			w.Before[axis], w.After[axis] = b.rng.IntN(3), b.rng.IntN(2)
		}
		if (&op.MaxPool{Window: w, Channels: 1}).Validate() == nil {
			return w
		}
	}
}

func (b *wide) conv(w op.Window, filters, groups int) {
	c, patch := &op.Conv{Window: w, Channels: b.channels, Filters: filters, Groups: groups}, b.channels/groups*w.Kernel[0]*w.Kernel[1]
	c.Weights.Values, c.Bias.Values = b.normals(filters*patch, patch), b.normals(filters, 9)
	b.channels, b.size = filters, w.Places()
	b.add(c, []models.Kind{models.ReLU, models.ReLU, models.ReLU6, models.Identity, models.Tanh}[b.rng.IntN(5)])
}

func (b *wide) dense(out int, kind models.Kind) {
	in := b.Outputs()
	b.channels, b.size = out, [2]int{1, 1}
	b.add(op.NewDense(b.normals(in*out, in), b.normals(out, 9)), kind)
}

func floatNetwork(rng *rand.Rand, seed int) (*models.Network, models.Matrix) {
	if seed%10 == 0 {
		return wideNetwork(rng)
	}
	net := testnet.Graph(rng)
	return net, testnet.Rows(rng, testnet.Box(rng, net.Inputs()), 3)
}

func integerNetwork(t *testing.T, rng *rand.Rand, seed int) (*models.Network, models.Matrix) {
	if seed%10 > 0 {
		return testnet.Integer(rng)
	}
	net, rows := wideNetwork(rng)
	net, err := quantise.Network(net, models.Int8, rows, models.Roundings()[seed/10%3])
	if err != nil {
		t.Fatal(err)
	}
	return net, rows
}
