package testnet

import (
	"math"
	"math/rand/v2"

	"ftnet/models"
	"ftnet/models/op"
)

// builder adds random nodes to a network. Its latest value has channels of some height and width.
type builder struct {
	*models.Network
	rng      *rand.Rand
	channels int
	size     [2]int
}

// Graph returns a network that brute force can handle, of a few operators of any kind.
func Graph(rng *rand.Rand) *models.Network {
	b := &builder{Network: &models.Network{}, rng: rng, channels: 1 + rng.IntN(2), size: [2]int{1, 1}}
	if rng.IntN(3) > 0 {
		b.size = [2]int{1 + rng.IntN(3), 2 + rng.IntN(2)}
	}
	b.InputShape = []int{b.channels, b.size[0], b.size[1]}
	steps := []func(){b.scale, b.batchNorm, b.layerNorm, b.prelu, b.clip, b.pool, b.pool, b.skip, b.concatenate, b.shuffle, b.layer}
	if rng.IntN(3) == 0 {
		steps[rng.IntN(len(steps))]()
	}
	b.layer()
	for range 1 + rng.IntN(3) {
		steps[rng.IntN(len(steps))]()
	}
	b.dense(1 + rng.IntN(3))
	if rng.IntN(5) == 0 {
		steps[rng.IntN(2)]()
		b.Node(len(b.Nodes)).Activation = models.NewActivation(models.Identity)
	}
	return b.Network
}

func (b *builder) plane() int { return b.size[0] * b.size[1] }
func (b *builder) width() int { return b.channels * b.plane() }

func (b *builder) add(o models.Op, from ...int) {
	if from == nil {
		from = []int{len(b.Nodes)}
	}
	b.Nodes = append(b.Nodes, models.Node{Op: o, From: from, Plane: b.plane(), Activation: models.NewActivation(models.Identity)})
}

func (b *builder) maybeActivate() {
	if all := Activations(); b.rng.IntN(4) > 0 {
		b.Node(len(b.Nodes)).Activation = all[b.rng.IntN(len(all))]
	}
}

func (b *builder) values(n int, scale float64) models.Parameter {
	return models.Parameter{Values: normals(b.rng, n, scale)}
}

func (b *builder) positive(n int) models.Parameter {
	p := b.values(n, 1)
	for i, v := range p.Values {
		p.Values[i] = 0.3 + math.Abs(v)
	}
	return p
}

func (b *builder) repeat() op.Repeat { return op.Repeat{Width: b.width(), Plane: b.plane()} }

func (b *builder) dense(out int) {
	in := b.width()
	b.channels, b.size = out, [2]int{1, 1}
	b.add(op.NewDense(normals(b.rng, in*out, 1.5/math.Sqrt(float64(in))), normals(b.rng, out, 0.5)))
}

func (b *builder) window() op.Window {
	for {
		w := op.Window{Map: b.size, Ceil: b.rng.IntN(4) == 0}
		for axis := range 2 {
			w.Kernel[axis], w.Stride[axis], w.Dilation[axis] = 1+b.rng.IntN(2), 1+b.rng.IntN(2), 1+b.rng.IntN(5)/4
			w.Before[axis], w.After[axis] = b.rng.IntN(4)/3, b.rng.IntN(4)/3
		}
		if places := w.Places(); places[0]*places[1] <= 4 && (&op.MaxPool{Window: w, Channels: 1}).Validate() == nil {
			return w
		}
	}
}

func (b *builder) conv(w op.Window, filters int) {
	c := &op.Conv{Window: w, Channels: b.channels, Filters: filters, Groups: 1}
	if b.channels%2 == 0 && filters%2 == 0 {
		c.Groups += b.rng.IntN(2)
	}
	patch := b.channels / c.Groups * w.Kernel[0] * w.Kernel[1]
	c.Weights, c.Bias = b.values(filters*patch, 1.5/math.Sqrt(float64(patch))), b.values(filters, 0.5)
	b.channels, b.size = filters, w.Places()
	b.add(c)
}

func (b *builder) layer() {
	if b.plane() > 1 {
		b.conv(b.window(), 1+b.rng.IntN(4))
	} else {
		b.dense(2 + b.rng.IntN(3))
	}
	if b.rng.IntN(4) == 0 {
		b.batchNorm()
	} else {
		b.maybeActivate()
	}
}

func (b *builder) scale() {
	arithmetic := []op.Arithmetic{op.Plus, op.Minus, op.Times, op.Over}[b.rng.IntN(4)]
	by := b.values(b.channels, 1)
	if arithmetic == op.Over {
		by = b.positive(b.channels)
	}
	b.add(&op.Scale{Repeat: b.repeat(), Arithmetic: arithmetic, By: by})
}

func (b *builder) batchNorm() {
	n := b.channels
	b.add(&op.BatchNorm{Repeat: b.repeat(), Weight: b.values(n, 1), Bias: b.values(n, 0.5), Mean: b.values(n, 0.5), Variance: b.positive(n), Eps: 1e-5})
	b.maybeActivate()
}

func (b *builder) layerNorm() {
	run := []int{b.width(), b.size[1]}[b.rng.IntN(2)]
	b.add(&op.LayerNorm{Width: b.width(), Weight: b.values(run, 1), Bias: b.values(run, 0.5), Eps: []float64{1e-5, 0.1}[b.rng.IntN(2)]})
	b.maybeActivate()
}

func (b *builder) prelu() { b.add(&op.PReLU{Repeat: b.repeat(), Slopes: b.values(b.channels, 0.7)}) }

func (b *builder) clip() { b.add(&op.Clip{Limits: Box(b.rng, b.width())}) }

func (b *builder) pool() {
	w := b.window()
	b.size = w.Places()
	if b.rng.IntN(2) == 0 {
		b.add(&op.MaxPool{Window: w, Channels: b.channels})
	} else {
		b.add(&op.AvgPool{Window: w, Channels: b.channels, CountPadding: b.rng.IntN(2) == 0})
	}
}

// branch adds a layer that keeps the size of the maps, and returns the node before it.
func (b *builder) branch(channels int) (before int) {
	before = len(b.Nodes)
	if one := [2]int{1, 1}; b.plane() > 1 {
		b.conv(op.Window{Map: b.size, Kernel: [2]int{1, 2}, Stride: one, Dilation: one, After: [2]int{0, 1}}, channels)
	} else {
		b.dense(channels)
	}
	b.maybeActivate()
	return before
}

func (b *builder) skip() {
	before := b.branch(b.channels)
	b.add(&op.Add{Width: b.width(), Signs: []float64{1, float64(1 - 2*b.rng.IntN(2))}}, before, len(b.Nodes))
	b.maybeActivate()
}

func (b *builder) concatenate() {
	channels := b.channels
	before := b.branch(1)
	b.channels += channels
	b.add(op.Copy(b.width()), len(b.Nodes), before)
}

// shuffle reorders the values, with some dropped, repeated or 0.
func (b *builder) shuffle() {
	s := op.Copy(b.width())
	for i := range s.From {
		s.From[i] = b.rng.IntN(s.In+1) - 1
	}
	b.add(s)
}
