package inject

import (
	"fmt"
	"slices"
	"strings"

	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// SiteKind is a part of a network that a campaign can let fail.
type SiteKind string

// The kinds. A neuron model strikes the first three, and a weight model the others.
const (
	Inputs  SiteKind = "inputs"
	Neurons SiteKind = "neurons" // the hidden ones
	Outputs SiteKind = "outputs" // before the head
	Weights SiteKind = "weights"
	Biases  SiteKind = "biases" // and a normalisation's scales and shifts
)

// SiteKinds lists every kind.
func SiteKinds() []SiteKind { return []SiteKind{Inputs, Neurons, Outputs, Weights, Biases} }

// ParseSiteKind reads a kind's name, in any letter case.
func ParseSiteKind(text string) (SiteKind, error) {
	kind := SiteKind(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains(SiteKinds(), kind) {
		return "", fmt.Errorf("%q is not a kind of site: choose from inputs, neurons, outputs, weights, biases", text)
	}
	return kind, nil
}

// Target is what the models that strike the kind have.
func (k SiteKind) Target() fault.Target {
	if k == Weights || k == Biases {
		return fault.OnWeight
	}
	return fault.OnNeuron
}

// Strikes reports whether a kind of site can fail, if the plan has a model for it.
func (p *Plan) Strikes(kind SiteKind) bool {
	if slices.ContainsFunc(p.Sites, func(k SiteKind) bool { return k.Target() == kind.Target() }) {
		return slices.Contains(p.Sites, kind)
	}
	return kind == Neurons || kind == Weights
}

// firstLayer is 0 if the inputs can fail.
func (p *Plan) firstLayer() int { return count(!p.Strikes(Inputs)) }

// block is sites that are numbered one after another: a node's neurons or connections, or a tensor.
type block struct {
	layer   int
	first   changes.Hit // at its first site
	size    int
	perUnit int       // the sites that share a To
	stored  []float64 // the tensor's values

	codings []models.Coding   // each serves an equal run of the values
	bits    []int             // that may flip in each value
	ranges  []models.Interval // of Byzantine values, by sender or input; one serves all
}

// coding is how a value of the block is held.
func (b *block) coding(index int) models.Coding {
	if len(b.codings) == 1 {
		return b.codings[0]
	}
	return b.codings[index/(b.size/len(b.codings))]
}

// atlas says where a network's sites are. The inputs are layer 0.
type atlas struct {
	net    *models.Network
	layers []models.Layer
	depth  int
	output int    // the layer of the outputs, which is one of its own unless the last layer gives them all
	owner  []int  // by node: the layer that it is part of, or else leads to
	inside []bool // by node: it is part of its layer, so its outputs are in the places of the neurons

	// The nodes that hold the inputs and the outputs. In an integer network they are the first and the last codes.
	inputs, outputs []int
}

func newAtlas(net *models.Network) *atlas {
	last := len(net.Nodes)
	a := &atlas{net: net, layers: net.Layers(), depth: net.Depth(), owner: make([]int, last+1), inside: make([]bool, last+1)}
	a.output, a.inside[0] = len(a.layers)+1, true
	if len(a.layers) == a.depth+1 && net.Width(a.layers[a.depth].Node) == net.Outputs() {
		a.output = len(a.layers)
	}
	for l, layer := range a.layers {
		for i := layer.Node; !a.inside[i]; i = net.Node(i).From[0] {
			a.owner[i], a.inside[i] = l+1, true
			if i == layer.Weights || layer.Weights == 0 {
				break
			}
		}
	}
	for i, next := last, len(a.layers); i > 0; i-- {
		if a.inside[i] {
			next = a.owner[i]
		}
		a.owner[i] = next
	}
	a.inputs, a.outputs = []int{0}, []int{last}
	if net.Integer() {
		a.inputs, a.outputs = firstCodes(net), lastCodes(net, last)
	}
	return a
}

func firstCodes(net *models.Network) (nodes []int) {
	for i, node := range net.Nodes {
		if _, quantises := node.Op.(*op.Quantise); quantises {
			nodes = append(nodes, i+1)
		}
	}
	return nodes
}

// lastCodes lists, in order, the nodes of codes that node i's values are made from by float arithmetic alone.
func lastCodes(net *models.Network, i int) (nodes []int) {
	if _, coded := net.Coding(i); coded || i == 0 {
		return []int{i}
	}
	for _, from := range net.Node(i).From {
		nodes = append(nodes, lastCodes(net, from)...)
	}
	return slices.Compact(slices.Sorted(slices.Values(nodes)))
}

func (a *atlas) layerOf(h *changes.Hit) int {
	switch node := int(h.Node); {
	case !h.OnNeuron() || a.hidden(node):
	case slices.Contains(a.inputs, node):
		return 0
	case slices.Contains(a.outputs, node):
		return a.output
	}
	return a.owner[h.Node]
}

// hidden reports whether node i's values are the neurons of a hidden layer.
func (a *atlas) hidden(i int) bool {
	l := a.owner[i]
	return l >= 1 && l <= a.depth && a.layers[l-1].Node == i
}

// countedLayers lists the layers that a source's counts are for.
func (a *atlas) countedLayers(p *Plan, model fault.Model) (layers []int) {
	onNeurons := model.Target() == fault.OnNeuron
	if onNeurons && p.Strikes(Inputs) {
		layers = append(layers, 0)
	}
	for l := 1; l <= len(a.layers); l++ {
		if !onNeurons || l <= a.depth && p.Strikes(Neurons) {
			layers = append(layers, l)
		}
	}
	if onNeurons && p.Strikes(Outputs) {
		layers = append(layers, a.output)
	}
	return layers
}

// blocks lists a source's sites in one of its counted layers.
func (a *atlas) blocks(p *Plan, source fault.Behaviour, l int) (blocks []block) {
	if source.Model.Target() == fault.OnNeuron {
		return a.neurons(p, source, l)
	}
	if i := a.layers[l-1].Weights; i > 0 {
		o := a.net.Node(i).Op
		b := p.tensor(l, changes.Hit{Node: int32(i), Kind: changes.SetWeight}, o.Parameters()[0], op.WeightsPerUnit(o))
		_, connected := o.(models.Connected)
		if source.Model.OnSynapses() {
			b.first.Kind, b.codings = changes.SetSynapse, []models.Coding{p.valuesCoding(a.net, a.net.Node(i).From[0])}
		}
		if source.Model.OnSynapses() && connected || !source.Model.OnSynapses() && p.Strikes(Weights) {
			blocks = append(blocks, b)
		}
	}
	for i := 1; i <= len(a.net.Nodes) && !source.Model.OnSynapses() && p.Strikes(Biases); i++ {
		if a.owner[i] != l || a.scalesEnds(i) {
			continue
		}
		o := a.net.Node(i).Op
		for _, parameter := range op.Biases(o) {
			first := changes.Hit{Node: int32(i), Kind: changes.SetBias, Parameter: uint8(parameter)}
			blocks = append(blocks, p.tensor(l, first, o.Parameters()[parameter], 1))
		}
	}
	return blocks
}

func (p *Plan) tensor(l int, first changes.Hit, stored *models.Parameter, perUnit int) block {
	return block{layer: l, first: first, size: len(stored.Values), perUnit: perUnit, stored: stored.Values, codings: p.storedCodings(stored)}
}

func (a *atlas) neurons(p *Plan, source fault.Behaviour, l int) (blocks []block) {
	nodes, plane := a.inputs, 1
	if l > a.depth {
		nodes = slices.DeleteFunc(slices.Clone(a.outputs), a.hidden) // a value is one site, in one layer
	} else if l > 0 {
		nodes = []int{a.layers[l-1].Node}
		plane = source.NeuronsPerSite(a.net.Node(nodes[0]))
	}
	for _, node := range nodes {
		first := changes.Hit{Node: int32(node), Kind: changes.SetNeuron, Channel: plane > 1}
		if source.Model.Effect() == fault.Flip {
			first.Kind = changes.FlipNeuron
		}
		blocks = append(blocks, block{layer: l, first: first, size: a.net.Width(node) / plane, perUnit: 1, codings: []models.Coding{p.valuesCoding(a.net, node)}})
	}
	return blocks
}

// scalesEnds reports whether node i is a scaling of the inputs or the outputs, which does not fail.
// One between weights is a normalisation that was written as plain arithmetic.
func (a *atlas) scalesEnds(i int) bool {
	if _, scales := a.net.Node(i).Op.(*op.Scale); !scales {
		return false
	}
	beforeLayer := slices.ContainsFunc(a.layers, func(t models.Layer) bool { return t.Weights > i })
	inHiddenLayer := a.inside[i] && a.owner[i] <= a.depth
	return !beforeLayer && !inHiddenLayer || !a.followsWeights(i)
}

func (a *atlas) followsWeights(i int) bool {
	follows := make([]bool, i+1)
	for k := 1; k <= i; k++ {
		node := a.net.Node(k)
		follows[k] = node.Op.Role() == models.Weighs || slices.ContainsFunc(node.From, func(from int) bool { return follows[from] })
	}
	return follows[i]
}

// HasConstants reports whether the network scales its inputs or outputs, or clips any value.
// No campaign lets those constants fail.
func HasConstants(net *models.Network) bool {
	a := newAtlas(net)
	for i, node := range a.net.Nodes {
		_, clips := node.Op.(*op.Clip)
		if clips || node.Activation.Kind == models.Hardtanh || node.Activation.Kind == models.ReLU6 || a.scalesEnds(i+1) {
			return true
		}
	}
	return net.Head.Scale != nil
}

// FailingLayers lists the layers in which a source of the plan has sites, whatever the plan's Layers.
func (p *Plan) FailingLayers(net *models.Network, source fault.Behaviour) []int {
	a := newAtlas(net)
	return slices.DeleteFunc(a.countedLayers(p, source.Model), func(l int) bool { return a.blocks(p, source, l) == nil })
}
