package chain

import (
	"cmp"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// Limits on what a file may ask for. A small file can describe very large maps.
const (
	// MaxLayers is the most weight tensors that a network may have.
	MaxLayers = 1000

	maxNodes        = 20_000
	maxWidth        = 1 << 24 // values of one sample in one node
	maxValues       = 1 << 27 // and in all nodes
	maxMultiplyAdds = 1 << 35 // for one sample

	costOfAFlow = 32 // in numbers of the budget
)

// builder turns flows into nodes, from the inputs on.
type builder struct {
	graph   *Graph
	net     models.Network
	readers map[*Flow]int
	layouts map[*Flow]layout
	tied    map[tensor.Identity]string
	final   map[*Flow]bool // see [finalFlows]
	integer bool           // a [Requantisation] has been lowered

	layers, values, multiplyAdds int
	marked                       bool  // some node is a [quantise.Mark]
	untyped                      []int // nodes that compute in the type of an input that the file does not describe

	// Only files that list one layer after another have gaps.
	open bool // the last layer has no activation yet
	gap  *gap
}

// Build returns the network that computes output. It is valid, but that a hidden activation may be unknown.
func (g *Graph) Build(output *Flow) *models.Network {
	b := &builder{graph: g, net: models.Network{Nodes: []models.Node{}}, readers: map[*Flow]int{}, layouts: map[*Flow]layout{}, tied: map[tensor.Identity]string{}}
	head := unmarkHead(output)
	flows := b.collect(nil, output)
	if !output.weighed {
		refusal.Raise("the model has no fully connected layer or convolution")
	}
	inputs := slices.DeleteFunc(slices.Clone(flows), func(f *Flow) bool { return f.parent != nil })
	slices.SortFunc(inputs, func(f, g *Flow) int { return f.input.number - g.input.number })
	g.findSamples(flows, inputs)
	output.requireWholeRows()
	b.start(inputs)
	tail := tailOf(output)
	b.final = finalFlows(output)
	for _, f := range flows[:len(flows)-len(tail)] {
		if f.parent != nil {
			b.place(f, b.lower(f))
		}
	}
	b.finish(flows[len(flows)-len(tail)-1], tail)
	b.prune()
	b.toIntegers(head)
	if b.integer {
		b.requireIntegers()
	}
	b.describeLayers()
	return &b.net
}

// collect appends the flows that lead to f, each after its operands, and then f.
func (b *builder) collect(flows []*Flow, f *Flow) []*Flow {
	b.readers[f]++
	if b.readers[f] > 1 {
		return flows
	}
	if len(b.readers) > 8*maxNodes {
		refusal.Raise("the model has more than the limit of %d operations", 8*maxNodes)
	}
	f.recognise()
	for _, operand := range f.operands() {
		flows = b.collect(flows, operand)
	}
	f.shape = f.closed()
	if open(f.shape) {
		refusal.Raise("no layer tells the input's width, and %w", ErrNoInputShape)
	}
	return append(flows, f)
}

// recognise replaces the last operation of a spelt-out function by that function.
func (f *Flow) recognise() {
	meant := f.literal
	switch o := f.op.(type) {
	case curve:
		meant = cmp.Or(f.speltActivation(o), meant)
		if meant == nil {
			refusal.Raise("a value is multiplied by itself or by a function of itself, in a way that spells no supported activation")
		}
	case function:
		if o == "abs" {
			meant = f.parent.Activate(models.Activation{Kind: models.LeakyReLU, Alpha: -1})
		}
		if o == "exp" {
			meant = f.speltGaussians()
		}
		if meant == nil {
			refusal.Raise("the function %s is not a supported activation", o)
		}
	case distances:
		refusal.Raise("the distances to the centres %.80q are not squared, scaled and passed through exp, and only Gaussian RBFs are supported", o.centres.Name)
	case offsets:
		meant = f.parent.broadcast(o.centres).scaled(Subtract, o.centres).Times(o.sign)
	case comparison:
		refusal.Raise("a comparison is used in a way that spells no supported activation")
	}
	if meant != nil {
		Label(meant, f.name)
		*f = *meant
	}
}

// start lays the inputs out in one row.
func (b *builder) start(inputs []*Flow) {
	width := 0
	for _, f := range inputs {
		width += tensor.Count(f.sample)
		if f.integer() {
			b.graph.Assume("The input holds %.40s, and the analysis also covers the numbers between whole ones.", f.kind)
		}
		if !f.input.recorded {
			b.graph.Assume("The file does not record the input's shape, which is taken to be one row of features for each sample, as floats.")
		}
	}
	if given := b.graph.InputShape; given != nil && tensor.Count(given) != width {
		refusal.Raise("--input-shape %v has %d values, but the model takes %d for each sample: leave the flag out, or correct it", given, tensor.Count(given), width)
	}
	b.net.InputShape = []int{width}
	if len(inputs) == 1 {
		b.net.InputShape = b.sampleShape(inputs[0])
		b.place(inputs[0], layout{nodes: []int{0}})
		return
	}
	var names []string
	first := 0
	for _, f := range inputs {
		index := b.strided(f.sample, strides(f.sample))
		for i := range index {
			index[i] += first
		}
		b.place(f, layout{nodes: []int{0}, index: index})
		first, names = first+len(index), append(names, f.name)
	}
	b.graph.Assume("A row holds the inputs %s, each flattened, one after another.", refusal.List(names))
}

// sampleShape is an input's shape without the axes of the batch.
func (b *builder) sampleShape(f *Flow) []int {
	first := 0
	for axis, size := range f.sample[:len(f.sample)-1] {
		if size != f.shape[axis] || axis == 0 && size == 1 {
			first = axis + 1
		}
	}
	if first > 1 {
		b.graph.Assume("The input has the shape %s, and each row of %d values along its last axis is taken as one sample.",
			describe(f.shape), tensor.Count(f.sample))
	}
	return f.sample[first:]
}

// place notes where a flow's values are.
func (b *builder) place(f *Flow, l layout) {
	l.sole = l.sole && b.readers[f] == 1
	b.layouts[f] = l
}

// add appends a node for a flow. Its operator takes the nodes of the layouts, whatever their indices.
func (b *builder) add(f *Flow, o models.Op, plane int, from ...layout) layout {
	node := models.Node{Name: f.name, Op: o, Activation: models.NewActivation(models.Identity), File: models.Computation{Sums: f.precision}}
	for _, l := range from {
		node.From, node.File.Sums = append(node.From, l.nodes...), coarser(node.File.Sums, l.casts)
	}
	if plane > 1 {
		node.Plane = plane
	}
	b.net.Nodes = append(b.net.Nodes, node)
	b.values += node.Width()
	if len(b.net.Nodes) > maxNodes || b.values > maxValues {
		refusal.Raise("the network has more than the limit of %d operators or %d values for each sample", maxNodes, maxValues)
	}
	if err := o.Validate(); err != nil {
		refusal.Raise("%s: %w", b.net.NodeLabel(len(b.net.Nodes)), err)
	}
	if f.kind == "" {
		b.untyped = append(b.untyped, len(b.net.Nodes))
	}
	return layout{nodes: []int{len(b.net.Nodes)}, sole: true}
}

// addInPlace adds an element-wise operator, whose values lie as those of its first operand do.
func (b *builder) addInPlace(f *Flow, o models.Op, from ...layout) layout {
	plane := 0
	for _, l := range from {
		plane = cmp.Or(plane, b.plane(l.nodes))
	}
	added := b.add(f, o, plane, from...)
	added.index = from[0].index
	return added
}

// node is the one node of a layout.
func (b *builder) node(l layout) *models.Node { return b.net.Node(l.nodes[0]) }

// unshared returns the node of a whole layout if the next operation may change it, and else nil.
func (b *builder) unshared(l layout) *models.Node {
	if !l.sole || len(l.nodes) > 1 {
		return nil
	}
	return b.node(l)
}

// prune drops the nodes of which no value is used, and fills in the formats that are left open.
func (b *builder) prune() {
	first := slices.IndexFunc(b.net.Nodes, func(n models.Node) bool { return n.Op.Role() == models.Weighs })
	for _, i := range b.untyped {
		b.net.Node(i).File.Sums = coarser(b.net.Node(i).File.Sums, b.net.Nodes[first].File.Sums)
	}
	last := len(b.net.Nodes)
	used, numbers := make([]bool, last+1), make([]int, last+1)
	used[last] = true
	for i := last; i > 0; i-- {
		for _, from := range b.net.Node(i).From {
			used[from] = used[from] || used[i]
		}
	}
	var kept []models.Node
	for i, node := range b.net.Nodes {
		if !used[i+1] {
			continue
		}
		for k, from := range node.From {
			node.From[k] = numbers[from]
		}
		node.File.Sums = cmp.Or(node.File.Sums, models.Float64)
		node.File.Activation = cmp.Or(node.File.Activation, node.File.Sums)
		if linear, ok := node.Op.(models.Linear); ok && node.File.Folded > 0 {
			node.File.Constants = make([]float64, node.Width())
			for k := range node.File.Constants {
				_, node.File.Constants[k] = linear.Offset(k)
			}
		}
		kept = append(kept, node)
		numbers[i+1] = len(kept)
	}
	b.net.Nodes = kept
}

func (b *builder) describeLayers() {
	hidden := b.net.HiddenLayers()
	if len(hidden) == 0 {
		refusal.Raise("the network has no hidden layer, so it has no neuron that could fail")
	}
	var bare []string
	for _, layer := range hidden {
		if !b.net.Node(layer.Node).Activates() {
			bare = append(bare, b.net.Node(layer.Weights).Name)
		}
	}
	if len(bare) == 1 {
		b.graph.Assume("Layer %.80q has no activation, and its outputs count as a hidden layer of identity neurons.", bare[0])
	} else if len(bare) > 1 {
		b.graph.Assume("Layers %s have no activation, and the outputs of each count as a hidden layer of identity neurons.", refusal.List(bare))
	}
}
