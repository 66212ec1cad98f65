package chain

import (
	"math"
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
	biased  bool // the last layer has its bias
	ended   bool // by a softmax or a decision
	decided bool // by a decision or a pair of classes, which not even scaling may follow

	accounts        []account        // one for each layer
	casts, scalings models.Precision // the coarsest of those that no layer answers for yet
	activated       bool             // nothing but casts has followed the last activation
}

// Build folds the chain that ends in output, and returns the network and its layers' names. The
// network is valid, but that a hidden activation may be unknown.
func (g *Graph) Build(output *Flow) (*models.Network, []string) {
	var steps []*Flow
	for step := output; step != nil; step = step.parent {
		steps = append(steps, step)
	}
	input := steps[len(steps)-1]
	b := &builder{graph: g, used: map[tensor.Identity]string{}}
	for _, step := range slices.Backward(steps) {
		b.round(step)
		b.add(step.op, step.spelling)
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

func (b *builder) account() *account { return &b.accounts[len(b.accounts)-1] }

func (b *builder) add(op any, how spelling) {
	switch op := op.(type) {
	case nil:
		return
	case scaling:
		if !b.decided {
			b.postpone(op)
			return
		}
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
		b.addDense(op, how)
	case radial:
		b.addRadial(op.name, op.centres, op.sigma.Finite(), how)
		b.account().drift += op.sigma.Drift(op.sigma.Type)
		b.roundActivation(how)
		b.closeRadial()
	case distances:
		if !op.squared {
			refusal.Raise("a distance to centres is used without being squared, and only Gaussian RBFs are supported")
		}
		b.addRadial(op.centres.Name, op.centres, nil, how)
	case activation:
		b.activate(models.Activation(op), how)
	case clip:
		b.activate(op.activation(), how)
	case curve:
		b.addCurve(op, how)
	case function:
		if op != "exp" || !b.open || !b.last().Radial() {
			refusal.Raise("the function %s is not a supported activation", op)
		}
		b.foldIntoSigma()
		b.roundActivation(how)
		b.closeRadial()
	case softmax:
		b.addSoftmax(op)
		b.roundActivation(how)
	case bothClasses:
		b.finishLayers()
		if b.net.Head.Activation.Kind != models.Sigmoid || b.net.Outputs() != 1 || len(b.pending) > 0 {
			Unsupported("Concat")
		}
		b.ended, b.decided = true, true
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

func (b *builder) addDense(op dense, how spelling) {
	b.requireDense()
	if b.open && b.gap == nil {
		b.foldIntoRows()
		b.graph.Assume("Layer %.80q has no activation, and its outputs count as a hidden layer of identity neurons.", b.names[len(b.names)-1])
	} else if b.open {
		b.last().Activation = models.Activation{}
		b.last().File.Activation = coarser(b.last().File.Sums, how.precision) // a cast may be on either side of it
	}
	layer := b.newLayer(op.name, op.weight, models.Identity, how)
	b.biased = op.bias != nil
	if b.biased {
		layer.Bias = op.bias.Finite()
		b.account().drift += op.bias.Drift(op.bias.Type)
	} else {
		layer.Bias = make([]float64, layer.Out)
	}
	b.foldIntoColumns()
}

func (b *builder) newLayer(name string, weight *tensor.Tensor, kind models.Kind, how spelling) *models.Layer {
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
	b.last().File.Sums, b.accounts = how.precision, append(b.accounts, account{drift: weight.Drift(weight.Type)})
	b.names, b.open, b.gap = append(b.names, name), true, nil
	return b.last()
}

func (b *builder) addRadial(name string, centres *tensor.Tensor, sigma []float64, how spelling) {
	if len(b.names) > 0 || len(b.pending) > 0 {
		refusal.Raise("the radial layer %.80q must read the model's input directly", name)
	}
	b.newLayer(name, centres, models.Gaussian, how).Sigma = sigma
	b.roundScalings(&b.last().File.Sums)
	if b.account().drift != 0 { // near a centre, that is any share of the distance
		b.account().drift = math.Inf(1)
	}
}

func (b *builder) closeRadial() {
	if sigma := b.last().Sigma; !(slices.Min(sigma) > 0) || tensor.FirstNotFinite(sigma) >= 0 {
		refusal.Raise("every sigma of the radial layer %.80q must be positive and finite", b.names[0])
	}
	b.open = false
}

func (b *builder) activate(a models.Activation, how spelling) {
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
	b.roundActivation(how)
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
	if !keepsOrder || len(b.pending) > 0 || op.group != b.net.Classes() || b.net.Outputs() == 1 && !binary {
		refusal.Raise("argmax does not pick the top class of the last layer's %d outputs", b.net.Outputs())
	}
	b.graph.Record.Task, b.ended, b.decided = models.Classification, true, true
}

// finishLayers makes the last layer the linear output, setting its activation aside as the head.
func (b *builder) finishLayers() {
	if len(b.names) == 0 {
		refusal.Raise("the model has no fully connected layer")
	}
	b.requireDense()
	b.takeGap()
	if b.open {
		b.roundCasts()
		b.foldIntoRows()
		return
	}
	if b.last().Radial() {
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
	b.foldIntoHead()
	for i := range b.net.Layers {
		b.settle(&b.accounts[i], &b.net.Layers[i], b.names[i])
	}
}
