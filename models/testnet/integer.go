package testnet

import (
	"math"
	"math/rand/v2"
	"slices"

	"ftnet/models"
	"ftnet/models/op"
)

// integerBuilder adds integer layers, with codings that suit its rows or, at times, saturate on them.
type integerBuilder struct {
	builder
	rows     models.Matrix
	rounding models.Rounding
	format   models.Precision
}

// Integer returns an integer network that brute force can handle, of a few operators of any kind and
// in any rounding, and some rows that it suits.
func Integer(rng *rand.Rand) (*models.Network, models.Matrix) {
	size := [2]int{1, 1}
	if rng.IntN(3) > 0 {
		size = [2]int{1 + rng.IntN(3), 2 + rng.IntN(2)}
	}
	b := newIntegerBuilder(rng, models.Roundings()[rng.IntN(3)], 1+rng.IntN(2), size)
	steps := []func(){b.layer, b.layer, b.depthwise, b.pool, b.pool, b.skip, b.skip, b.concatenate, b.shuffle, b.byConstant}
	b.layer()
	for range 1 + rng.IntN(3) {
		steps[rng.IntN(len(steps))]()
	}
	return b.finish(1 + rng.IntN(3))
}

// IntegerMLP is [Integer] for a chain of dense layers with the given widths, from inputs to outputs.
func IntegerMLP(rng *rand.Rand, rounding models.Rounding, widths ...int) (*models.Network, models.Matrix) {
	b := newIntegerBuilder(rng, rounding, widths[0], [2]int{1, 1})
	b.InputShape = []int{widths[0]}
	for _, width := range widths[1 : len(widths)-1] {
		b.dense(width)
		b.activate()
	}
	return b.finish(widths[len(widths)-1])
}

func newIntegerBuilder(rng *rand.Rand, rounding models.Rounding, channels int, size [2]int) *integerBuilder {
	b := &integerBuilder{rounding: rounding, format: []models.Precision{models.Int8, models.Uint8}[rng.IntN(2)]}
	b.builder = builder{Network: &models.Network{InputShape: []int{channels, size[0], size[1]}}, rng: rng, channels: channels, size: size}
	b.rows = Rows(rng, Box(rng, b.width()), 6)
	if rng.IntN(4) == 0 {
		b.scale32()
	}
	b.add(&op.Quantise{Width: b.width(), To: b.suit(b.seen()), TiesAway: rounding != models.FloatRounding})
	return b
}

func (b *integerBuilder) finish(outputs int) (*models.Network, models.Matrix) {
	b.dense(outputs)
	b.requantise(b.codeLayer(), b.suit(b.seen()), math.Inf(1), false)
	switch b.rng.IntN(4) {
	case 0:
		b.scale32()
	case 1:
		b.add(op.ToFloat32(outputs))
	}
	return b.Network, b.rows
}

func (b *integerBuilder) scale32() {
	b.scale()
	last := b.Node(len(b.Nodes))
	last.Op = &op.Scale32{Step: *last.Op.(*op.Scale)}
}

// seen holds 0, and the latest values on all rows.
func (b *integerBuilder) seen() (all models.Interval) {
	for row := range b.rows.Rows {
		all = all.Hull(extent(b.Eval(b.rows.Row(row))))
	}
	return all
}

func extent(values []float64) models.Interval {
	return models.Interval{Lo: min(slices.Min(values), 0), Hi: max(slices.Max(values), 0)}
}

func (b *integerBuilder) suit(values models.Interval) models.Coding {
	c := models.Coding{Format: b.format, Scale: float64(float32((values.Width() + 0.05) * (0.7 + b.rng.Float64()) / 255))}
	lo, _ := c.Limits()
	c.Zero = lo + int32(255*-values.Lo/(values.Width()+0.05))
	return c
}

func (b *integerBuilder) coding() models.Coding {
	c, _ := b.Coding(len(b.Nodes))
	return c
}

func encode(p *models.Parameter, codings []models.Coding) {
	p.Format, p.Codings = codings[0].Format, codings
	for i, v := range p.Values {
		p.Values[i] = p.Coding(i).Value(p.Coding(i).Code(v))
	}
}

// codeLayer codes the parameters of the latest node, and returns the step of each channel's sums.
func (b *integerBuilder) codeLayer() (steps []float64) {
	node := b.Node(len(b.Nodes))
	in, _ := b.Coding(node.From[0])
	weights, parts := node.Op.Parameters()[0], []int{1, b.channels}[b.rng.IntN(2)]
	var ofWeights, ofBias []models.Coding
	for part := range slices.Chunk(weights.Values, len(weights.Values)/parts) {
		c := b.suit(extent(part))
		if b.format == models.Int8 {
			c.Scale, c.Zero = float64(float32(extent(part).Magnitude()/127)), 0
		}
		steps = append(steps, in.Scale*c.Scale)
		ofWeights, ofBias = append(ofWeights, c), append(ofBias, models.Coding{Format: models.Int32, Scale: in.Scale * c.Scale})
	}
	encode(weights, ofWeights)
	encode(node.Op.Parameters()[1], ofBias)
	return steps
}

func (b *integerBuilder) requantise(steps []float64, to models.Coding, ceiling float64, rectify bool) *op.Requantise {
	units := make([]op.Unit, len(steps))
	for i, step := range steps {
		units[i] = op.Unit{Step: step, Multiplier: b.rounding.Multiplier(step / to.Scale)}
	}
	lo, _ := to.Limits()
	if rectify {
		lo = to.Zero
	}
	r, activation := op.NewRequantise(b.repeat(), units, to, lo, to.Code(ceiling), rectify)
	b.add(r)
	last := b.Node(len(b.Nodes))
	last.Activation, last.File.Rounding = activation, b.rounding
	return r
}

// activate ends the layer whose weights are the latest node.
func (b *integerBuilder) activate() {
	steps := b.codeLayer()
	seen := b.seen()
	switch b.rng.IntN(6) {
	case 0, 1:
		b.requantise(steps, b.suit(models.Interval{Hi: seen.Hi}), math.Inf(1), true)
	case 2:
		b.requantise(steps, b.suit(seen), 0.1+0.8*seen.Hi, true)
	case 3:
		b.requantise(steps, b.suit(seen), math.Inf(1), false)
	default:
		b.requantise(steps, b.suit(seen), math.Inf(1), false)
		a := Activations()[b.rng.IntN(len(Activations()))]
		b.lookUp(&op.Lookup{Name: a.Name(), Part: models.Activates, K: a.K(), To: b.suit(a.Image(seen).Hull(models.Interval{}))},
			func(x, _ float64) float64 { return a.Eval(x) })
	}
}

func (b *integerBuilder) lookUp(l *op.Lookup, function func(x, by float64) float64) {
	l.Repeat, l.From = b.repeat(), b.coding()
	var by models.Coding
	if l.By.Values != nil {
		by = b.suit(extent(l.By.Values))
		encode(&l.By, []models.Coding{by})
	}
	l.Table = op.Tabulate(l.From, by, l.To, func(x, y int32) int32 { return l.To.Code(function(l.From.Value(x), by.Value(y))) })
	b.add(l)
}

func (b *integerBuilder) byConstant() {
	l := &op.Lookup{Name: "shift", Part: models.Adjusts, K: 1, To: b.suit(b.seen().Widen(0.5)), By: b.values(b.channels, 0.7)}
	function := func(x, by float64) float64 { return x + by }
	if b.rng.IntN(2) == 0 {
		l.Name, l.K, function = "multiply", l.By.Max()*1.1+0.1, func(x, by float64) float64 { return x * by }
	}
	b.lookUp(l, function)
}

func (b *integerBuilder) layer() {
	if b.plane() > 1 {
		b.conv(b.window(), 1+b.rng.IntN(4))
	} else {
		b.dense(2 + b.rng.IntN(3))
	}
	b.activate()
}

func (b *integerBuilder) depthwise() {
	w := b.window()
	b.size = w.Places()
	b.add(&op.Conv{Window: w, Channels: b.channels, Filters: b.channels, Groups: b.channels,
		Weights: b.values(b.channels*w.Kernel[0]*w.Kernel[1], 1), Bias: b.values(b.channels, 0.5)})
	b.activate()
}

func (b *integerBuilder) pool() {
	in := b.coding()
	b.builder.pool()
	mean, ok := b.Node(len(b.Nodes)).Op.(*op.AvgPool)
	if !ok {
		return
	}
	if b.rounding == models.FloatRounding && b.rng.IntN(2) == 0 {
		m := &op.Mean32{Pool: mean, From: in, To: in, Early: in.Zero * b.rng.Int32N(2), ByColumns: b.rng.IntN(2) == 0}
		m.Lo, m.Hi = in.Limits()
		b.add(m, len(b.Nodes), len(b.Nodes)-1)
		return
	}
	steps, to := make([]float64, b.plane()), in
	for place := range steps {
		steps[place] = in.Scale * mean.Row(nil, place)[0].Weight
	}
	if b.rounding == models.FloatRounding {
		to = b.suit(b.seen())
	}
	r := b.requantise(steps, to, math.Inf(1), false)
	r.Plane = 0
	for place := 0; place < len(steps) && b.rounding != models.FloatRounding; place++ {
		r.Units[place].Count = int32(math.Round(in.Scale / steps[place]))
	}
}

// branch is [builder.branch] with a layer of integers.
func (b *integerBuilder) branch(channels int) (before int) {
	before = b.builder.branch(channels)
	b.Node(len(b.Nodes)).Activation = models.NewActivation(models.Identity)
	return before
}

func (b *integerBuilder) skip() {
	first, seen := b.coding(), b.seen()
	before := b.branch(b.channels)
	b.activate()
	from, sign, rectify := [2]models.Coding{first, b.coding()}, float64(1-2*b.rng.IntN(2)), b.rng.IntN(2) == 0
	seen = seen.Widen(b.seen().Magnitude() / 2)
	if rectify {
		seen.Lo = 0
	}
	to := b.suit(seen)
	b.add(op.NewIntegerAdd(b.width(), sign, from, to, op.AddCodes(b.rounding, sign, from, to)), before, len(b.Nodes))
	if rectify {
		b.Node(len(b.Nodes)).Activation = models.NewActivation(models.ReLU)
	}
}

func (b *integerBuilder) concatenate() {
	channels, shared := b.channels, b.coding()
	before := b.branch(1)
	b.requantise(b.codeLayer(), shared, math.Inf(1), b.rng.IntN(2) == 0)
	b.channels += channels
	b.add(op.Copy(b.width()), len(b.Nodes), before)
}
