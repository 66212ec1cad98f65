package tflite

import (
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
)

// maxTerms is the longest sum of codes that float64 is sure to tell exactly.
const maxTerms = 1 << 17

func (n *node) weighs() bool {
	return n.op == "FULLY_CONNECTED" || n.op == "CONV_2D" || n.op == "DEPTHWISE_CONV_2D" || n.op == "BATCH_MATMUL"
}

// layer reads the operators that combine many values.
func (n *node) layer() bool {
	switch n.op {
	case "FULLY_CONNECTED":
		n.fullyConnected()
	case "BATCH_MATMUL":
		n.matMul()
	case "CONV_2D", "DEPTHWISE_CONV_2D":
		n.out().holdMaps(n.convolve(n.in(0).maps(), n.window()))
	case "MAX_POOL_2D", "AVERAGE_POOL_2D":
		n.pool()
	case "MEAN", "SUM", "REDUCE_MAX":
		n.reduce()
	default:
		return false
	}
	return true
}

// fused is the range that the activation in a field of the options clips to.
func (n *node) fused(field int) models.Interval {
	ranges := []models.Interval{models.Everything(), {Hi: math.Inf(1)}, {Lo: -1, Hi: 1}, {Hi: 6}}
	if n.options.small(field) >= len(ranges) {
		refusal.Raise("it has a fused activation other than a ReLU, on which runtimes differ")
	}
	return ranges[n.options.small(field)]
}

// parameters gives a layer's weights and any bias in real units. The filters lie along an axis of the weights.
func (n *node) parameters(axis, rank int) (weights, bias *tensor.Tensor) {
	x, w, b := n.in(0), n.in(1), n.optional(2)
	if w.constant().Rank() != rank || w.constant().Count() == 0 {
		refusal.Damaged("its weights have the shape %v", w.shape())
	}
	if x.kind.Float() && !w.kind.Float() {
		refusal.Raise("it has %s weights and float inputs, which the runtime quantises anew for each row. This dynamic-range quantisation is not supported: %s", w.kind, fullInteger)
	}
	n.requireAlike(x, w)
	filters := w.shape()[axis]
	if b != nil && b.constant().Count() != filters {
		refusal.Damaged("it has %d biases for %d outputs", b.constant().Count(), filters)
	}
	if !x.coded() {
		n.requireFloatModel()
		if b != nil {
			bias = b.constant().Reshape(filters)
		}
		return w.constant(), bias
	}
	perChannel := len(w.scales) > 1
	switch {
	case perChannel && (w.axis() != axis || w.kind != "int8"):
		refusal.Raise("its weights have several scales, and are not int8 with one for each output, which is not supported")
	case w.kind == "int8" && (perChannel || n.op != "FULLY_CONNECTED") && slices.ContainsFunc(w.zeros, func(zero int) bool { return zero != 0 }):
		refusal.Raise("its int8 weights have a zero point other than 0, on which runtimes differ: quantise them symmetrically")
	case b != nil && b.kind != "int32":
		refusal.Raise("its bias holds %s, and only int32 is supported: %s", b.kind, fullInteger)
	}
	requireFewTerms(w.constant().Count() / filters)
	weights = w.decoded()
	if b != nil { // the runtime adds its codes to the sums, whatever scale the file gives them
		steps := make([]float64, len(w.scales))
		for i, scale := range w.scales {
			steps[i] = x.coding().Scale * scale
		}
		bias = b.constant().Reshape(filters).Dequantise(steps, make([]int, len(steps)), 0)
	}
	return weights, bias
}

func requireFewTerms(terms int) {
	if terms > maxTerms {
		refusal.Raise("it sums %d codes, and the limit is %d", terms, maxTerms)
	}
}

// activated finishes a layer's sums, whose channels lie along an axis.
func (n *node) activated(sums *chain.Flow, axis int, limits models.Interval) *chain.Flow {
	if !n.out().coded() {
		return sums.Clip(limits.Lo, limits.Hi)
	}
	from, to, w := n.in(0).coding(), n.out().coding(), n.in(1)
	units := make([]op.Unit, len(w.scales))
	for i, scale := range w.scales {
		step := from.Scale * scale
		factor := step / to.Scale
		// The kernels that predate scales for each channel round this product.
		if w.kind == "uint8" || n.op != "CONV_2D" && n.op != "DEPTHWISE_CONV_2D" && len(units) == 1 || n.rounding == models.FloatRounding {
			factor = float64(float32(step)) / to.Scale
		}
		units[i] = op.Unit{Step: step, Multiplier: n.multiplier(factor)}
	}
	shape := slices.Repeat([]int{1}, len(sums.Shape()))
	shape[axis] = len(units)
	lo, hi := codesOf(limits, to)
	clips := limits != models.Everything() || !slices.ContainsFunc(n.out().readers, (*node).activates) // or it would be two layers of neurons
	return sums.Requantise(chain.Requantisation{Units: units, Shape: shape, To: to, Lo: lo, Hi: hi, Clips: clips, Rounding: n.rounding})
}

func (n *node) fullyConnected() {
	const activation, weightsFormat, keepAxes = 0, 1, 2
	if n.options.flag(weightsFormat) {
		refusal.Raise("its weights are shuffled for one kernel, which is not supported")
	}
	x := n.in(0).flow()
	var skip chain.Value // the converter may put a skip connection in the place of a bias
	if b := n.optional(2); b != nil && !b.isConstant() && !n.integer {
		skip, n.inputs = b.get(), n.inputs[:2]
	}
	weights, bias := n.parameters(0, 2)
	if !n.options.flag(keepAxes) {
		x = x.Reshape([]int{-1, weights.Shape[1]})
	}
	sums := x.Linear(n.name, weights, bias)
	if skip != nil {
		if tensor.Count(chain.ShapeOf(skip)) != weights.Shape[0] {
			refusal.Damaged("it has biases of shape %v for %d outputs", chain.ShapeOf(skip), weights.Shape[0])
		}
		sums = chain.AsFlow(chain.Binary(chain.Add, sums, chain.Reshape(skip, weights.Shape[:1])))
	}
	n.out().held = n.activated(sums, len(sums.Shape())-1, n.fused(activation))
}

func (n *node) matMul() {
	operands := make([]chain.Value, 2)
	for i := range operands {
		operands[i] = n.in(i).get()
		if n.options.flag(i) {
			operands[i] = chain.Permute(operands[i], chain.Swapped(len(n.in(i).shape()), -1, -2))
		}
	}
	if n.in(0).coded() || n.in(1).coded() {
		refusal.Raise("a quantised batch of matrix products is not supported: use a Dense layer")
	}
	n.requireFloatModel()
	n.out().held = chain.MatMul(operands[0], operands[1])
}

// window reads the strides of a convolution or a pool, and any dilation.
func (n *node) window() chain.Window {
	const strideAcross, strideDown = 1, 2
	w := chain.Window{Stride: []int{n.options.integer(strideDown), n.options.integer(strideAcross)}, Dilation: []int{1, 1}}
	if across, dilates := map[string]int{"CONV_2D": 4, "DEPTHWISE_CONV_2D": 5}[n.op]; dilates {
		for axis, field := range []int{across + 1, across} {
			if n.options.has(field) {
				w.Dilation[axis] = n.options.integer(field)
			}
		}
	}
	return w
}

// padded gives a window the padding that the options ask for.
func (n *node) padded(w chain.Window, maps *chain.Flow) chain.Window {
	switch n.options.small(padding) {
	case same:
		return w.Same(maps.Shape(), false)
	case valid:
	default:
		refusal.Damaged("it has an unknown kind of padding")
	}
	return w
}

func (n *node) convolve(maps *chain.Flow, w chain.Window) *chain.Flow {
	order, activation := toPlanar, 3
	if n.op == "DEPTHWISE_CONV_2D" {
		order, activation = []int{3, 0, 1, 2}, 4
	}
	weights, bias := n.parameters(order[0], len(order))
	weights = weights.Permute(order)
	if n.op == "DEPTHWISE_CONV_2D" && weights.Shape[1] != 1 {
		refusal.Damaged("its weights have the shape %v", n.in(1).shape())
	}
	w.Kernel = weights.Shape[2:]
	sums := maps.Conv(n.name, weights, bias, n.padded(w, maps), maps.Shape()[1]/weights.Shape[1])
	return n.activated(sums, 1, n.fused(activation))
}

func (n *node) pool() {
	const kernelAcross, kernelDown, activation = 3, 4, 5
	w, limits := n.window(), n.fused(activation)
	x := n.paddedWithLeast(&w)
	n.requireAlike(x)
	w.Kernel = []int{n.options.integer(kernelDown), n.options.integer(kernelAcross)}
	maps := x.maps()
	w = n.padded(w, maps)
	var pooled *chain.Flow
	if n.op == "MAX_POOL_2D" {
		pooled = maps.MaxPool(w)
	} else {
		pooled = maps.AvgPool(w, false)
	}
	if !x.coded() {
		n.requireFloatModel()
		n.out().holdMaps(pooled.Clip(limits.Lo, limits.Hi))
		return
	}
	if n.op == "AVERAGE_POOL_2D" {
		pooled = n.averaged(pooled, w, maps.Shape()[2:])
	}
	n.out().holdMaps(n.copied(pooled, x.coding(), n.out().coding(), limits))
}

// averaged rounds the mean of each window's codes. A window that hangs over an edge has fewer.
func (n *node) averaged(means *chain.Flow, w chain.Window, sizes []int) *chain.Flow {
	coding, shape := n.in(0).coding(), []int{1, 1, 1, 1}
	if slices.ContainsFunc(w.After, func(places int) bool { return places > 0 }) {
		copy(shape[2:], means.Shape()[2:])
	}
	covered := func(axis, place int) int {
		start := place * w.Stride[axis]
		if w.Before != nil {
			start -= w.Before[axis]
		}
		return min(start+w.Kernel[axis], sizes[axis]) - max(start, 0)
	}
	n.Spend(4 * tensor.Count(shape))
	units := make([]op.Unit, tensor.Count(shape))
	for i := range units {
		count := covered(0, i/shape[3]) * covered(1, i%shape[3])
		requireFewTerms(count)
		units[i] = op.Unit{Step: coding.Scale / float64(count), Count: int32(count)}
	}
	lo, hi := coding.Limits()
	return means.Requantise(chain.Requantisation{Units: units, Shape: shape, To: coding, Lo: lo, Hi: hi, Rounding: n.rounding})
}

func (n *node) reduce() {
	const keepAxes = 0
	x, axes := n.in(0), n.list(1)
	n.requireAlike(x)
	if len(axes) == 0 {
		chain.Unsupported(n.op + " over no axes")
	}
	kind := map[string]chain.Reduction{"MEAN": chain.Mean, "SUM": chain.Total, "REDUCE_MAX": chain.Largest}[n.op]
	switch keep := n.options.flag(keepAxes); {
	case !x.coded():
		n.requireFloatModel()
		n.out().held = x.flow().Reduce(kind, axes, keep)
	case kind == chain.Largest:
		n.out().held = n.copied(x.flow().Reduce(kind, axes, keep), x.coding(), n.out().coding(), models.Everything())
	case kind == chain.Mean:
		n.out().held = n.meanCodes(x.flow().Reduce(kind, axes, keep))
	default:
		refusal.Raise("runtimes differ on a sum of codes over an axis: use a mean, or average pooling")
	}
}

// meanCodes turns means in real units into the output's codes.
func (n *node) meanCodes(means *chain.Flow) *chain.Flow {
	from, to := n.in(0).coding(), n.out().coding()
	count := tensor.Count(n.in(0).shape()) / tensor.Count(means.Shape())
	requireFewTerms(count)
	if count == 1 {
		return n.recoded(means, from, to, n.rescaled(from.Scale/to.Scale, from, to))
	}
	unit := op.Unit{Step: from.Scale / float64(count), Multiplier: n.meanMultiplier(from.Scale/to.Scale, count)}
	lo, hi := to.Limits()
	return means.Requantise(chain.Requantisation{Units: []op.Unit{unit}, To: to, Lo: lo, Hi: hi, Rounding: n.rounding})
}
