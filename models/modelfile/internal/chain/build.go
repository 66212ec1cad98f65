package chain

import (
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// builder folds operations into layers, from the input on.
type builder struct {
	graph   *Graph
	net     models.Network
	names   []string
	used    map[tensor.Identity]string
	pending []scaling // not yet folded into a layer
	open    bool      // the last layer has no activation yet
	gap     *unrecorded
	ended   bool // by a softmax or a decision
}

// Build folds the chain that ends in output, and returns the network and its layers' names. The
// network is valid, but that a hidden activation may be unknown.
func (g *Graph) Build(output *Flow) (*models.Network, []string) {
	var ops []any
	input := output
	for ; input.parent != nil; input = input.parent {
		if input.op != nil {
			ops = append(ops, input.op)
		}
	}
	b := &builder{graph: g, used: map[tensor.Identity]string{}}
	for _, op := range slices.Backward(ops) {
		b.add(op)
	}
	b.finish()
	column := len(output.shape) == 2 && output.shape[1] == 1 // skl2onnx lists all outputs one below another
	if !endsInRow(input.shape, b.net.Inputs()) || !b.ended && !output.byColumns && !column && !endsInRow(output.shape, b.net.Outputs()) {
		refusal.Raise("a reshape splits or joins rows: the model maps the shape %s to %s, but its layers map %d values to %d",
			describe(input.shape), describe(output.shape), b.net.Inputs(), b.net.Outputs())
	}
	if rank := len(input.shape); rank > 2 && input.shape[rank-1] == b.net.Inputs() && tensor.Count(input.shape[1:rank-1]) > 1 {
		g.Assume("The input has the shape %s, and each row of %d values along its last axis is taken as one sample.",
			describe(input.shape), b.net.Inputs())
	}
	return &b.net, b.names
}

func (b *builder) last() *models.Layer { return &b.net.Layers[len(b.net.Layers)-1] }

func (b *builder) add(op any) {
	switch op := op.(type) {
	case unrecorded:
		b.addGap(op)
		return
	case decision:
		b.addDecision(op)
		return
	}
	if b.ended {
		refusal.Raise("the model goes on computing after a softmax or a choice of class, which is only supported at its very end")
	}
	switch op := op.(type) {
	case dense:
		b.addDense(op)
	case radial:
		b.addRadial(op.name, op.centres, op.sigma.Finite())
		b.closeRadial()
	case distances:
		if !op.squared {
			refusal.Raise("a distance to centres is used without being squared, and only Gaussian RBFs are supported")
		}
		b.addRadial(op.centres.Name, op.centres, nil)
	case scaling:
		b.pending = append(b.pending, op)
	case activation:
		b.activate(models.Activation(op))
	case clip:
		b.activate(op.activation())
	case curve:
		a, before, after := op.activation()
		b.pending = append(b.pending, scaling{Multiply, []float64{before}, ""})
		b.activate(a)
		b.pending = append(b.pending, scaling{Multiply, []float64{after}, ""})
	case function:
		if op != "exp" || !b.open || !b.last().Radial() {
			refusal.Raise("the function %s is not a supported activation", op)
		}
		b.foldIntoSigma()
		b.closeRadial()
	case softmax:
		b.addSoftmax(op)
	case bothClasses:
		b.finishLayers()
		if b.net.Head.Activation.Kind != models.Sigmoid || b.net.Outputs() != 1 {
			Unsupported("Concat")
		}
		b.ended = true
	default:
		refusal.Raise("a comparison, or a difference from several centres, is used in a way that is not supported")
	}
}

func (b *builder) addGap(op unrecorded) {
	if op.module != "" && (!b.open || b.gap != nil && b.gap.module != "") {
		b.refuseModule(op)
	}
	if b.open && (b.gap == nil || op.module != "") {
		b.foldIntoRows()
		b.gap = &op
	}
}

func (b *builder) refuseModule(op unrecorded) {
	refusal.Raise("module %s runs code that the file does not hold, where no --activation could stand for it: %s",
		op.module, refusal.ExportCure)
}

// takeGap clears the note of a possible activation, when something else turns out to be there.
func (b *builder) takeGap() {
	if b.gap != nil && b.gap.module != "" {
		b.refuseModule(*b.gap)
	}
	b.gap = nil
}

func (b *builder) requireDense() {
	if b.open && b.last().Radial() {
		refusal.Raise("the squared distances of layer %.80q do not pass through exp, and only Gaussian RBFs are supported", b.names[0])
	}
}

func (b *builder) addDense(op dense) {
	b.requireDense()
	if b.open && b.gap == nil {
		b.foldIntoRows()
		b.graph.Assume("Layer %.80q has no activation, and its outputs count as a hidden layer of identity neurons.", b.names[len(b.names)-1])
	} else if b.open {
		b.last().Activation = models.Activation{}
	}
	layer := b.newLayer(op.name, op.weight, models.Identity)
	if op.bias != nil {
		layer.Bias = op.bias.Finite()
	} else {
		layer.Bias = make([]float64, layer.Out)
	}
	b.foldIntoColumns()
}

func (b *builder) newLayer(name string, weight *tensor.Tensor, kind models.Kind) *models.Layer {
	out, in := weight.Shape[0], weight.Shape[1]
	if len(b.names) == MaxLayers {
		refusal.Raise("the network has more than the limit of %d layers", MaxLayers)
	}
	if len(b.names) > 0 && b.last().Out != in {
		refusal.Raise("layer %.80q takes %d values but the layer before gives %d for each row: a reshape mixes rows, which is not supported",
			name, in, b.last().Out)
	}
	if earlier, tied := b.used[weight.Identity()]; tied {
		b.graph.Assume("The weights of layer %.80q are used more than once. Each use counts as a layer of its own, whose neurons fail separately.", earlier)
	} else {
		b.used[weight.Identity()] = name
	}
	b.net.Layers = append(b.net.Layers, models.Layer{In: in, Out: out, Weights: weight.Finite(), Activation: models.NewActivation(kind)})
	b.names, b.open, b.gap = append(b.names, name), true, nil
	return b.last()
}

func (b *builder) addRadial(name string, centres *tensor.Tensor, sigma []float64) {
	if len(b.names) > 0 || len(b.pending) > 0 {
		refusal.Raise("the radial layer %.80q must read the model's input directly", name)
	}
	b.newLayer(name, centres, models.Gaussian).Sigma = sigma
}

func (b *builder) closeRadial() {
	if sigma := b.last().Sigma; !(slices.Min(sigma) > 0) || tensor.FirstNotFinite(sigma) >= 0 {
		refusal.Raise("every sigma of the radial layer %.80q must be positive and finite", b.names[0])
	}
	b.open = false
}

func (b *builder) activate(a models.Activation) {
	b.requireDense()
	switch {
	case a.Kind == models.Identity:
		return
	case len(b.names) == 0:
		refusal.Raise("the model applies %s to its input before any layer, which is not supported: apply it to the data instead", a)
	case !b.open:
		refusal.Raise("layer %.80q is followed by both %s and %s, and a layer may have one activation", b.names[len(b.names)-1], b.last().Activation, a)
	}
	b.takeGap()
	b.foldIntoRows()
	b.last().Activation, b.open = a, false
}

func (b *builder) addSoftmax(op softmax) {
	b.finishLayers()
	if !b.net.Head.None() {
		refusal.Raise("the last layer is followed by both %s and %s, and only one final activation can be set aside", b.net.Head.Name(), op.head)
	}
	if op.group != b.net.Outputs() || op.group == 1 {
		refusal.Raise("%s runs over %s values and the last layer has %d outputs: it must cover one row's outputs, at least two",
			op.head, describe([]int{op.group}), b.net.Outputs())
	}
	b.net.Head.Softmax, b.ended = op.head, true
}

func (b *builder) addDecision(op decision) {
	if !b.ended {
		b.finishLayers()
	}
	binary := b.ended && b.net.Head.Activation.Kind == models.Sigmoid
	keepsOrder := b.net.Head.Activation.Kind == models.Unknown || b.net.Head.Activation.Kind == models.Sigmoid
	if !keepsOrder || op.group != b.net.Classes() || b.net.Outputs() == 1 && !binary {
		refusal.Raise("argmax does not pick the top class of the last layer's %d outputs", b.net.Outputs())
	}
	b.graph.Record.Task, b.ended = models.Classification, true
}

// finishLayers makes the last layer the linear output, setting its activation aside as the head.
func (b *builder) finishLayers() {
	if len(b.names) == 0 {
		refusal.Raise("the model has no fully connected layer")
	}
	b.requireDense()
	b.takeGap()
	if b.open {
		b.foldIntoRows()
		return
	}
	if scale, shift := b.takePending(b.last().Out, "the head"); scale != nil || shift != nil || b.last().Radial() {
		refusal.Raise("the model does not end in a fully connected layer and at most one activation: "+
			"remove what follows its final %s, and state ε for the values before it", b.last().Activation)
	}
	b.net.Head.Activation = b.last().Activation
	b.last().Activation = models.NewActivation(models.Identity)
}

func (b *builder) finish() {
	if !b.ended {
		b.finishLayers()
	}
	if len(b.names) < 2 {
		refusal.Raise("the network has no hidden layer, so it has no neuron that could fail")
	}
}
