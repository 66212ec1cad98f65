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

	largest float64           // the magnitude that int8's 127 stands for
	ranges  []models.Interval // of Byzantine values, by sender or input; one serves all
}

// atlas says where a network's sites are. The inputs are layer 0.
type atlas struct {
	net    *models.Network
	layers []models.Layer
	depth  int
	output int    // the layer of the outputs, which is one of its own unless the last layer gives them all
	owner  []int  // by node: the layer that it is part of, or else leads to
	inside []bool // by node: it is part of its layer, so its outputs are in the places of the neurons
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
	return a
}

func (a *atlas) layerOf(h *changes.Hit) int {
	if int(h.Node) == len(a.net.Nodes) && h.OnNeuron() {
		return a.output
	}
	return a.owner[h.Node]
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
		return []block{a.neurons(source, l)}
	}
	if i := a.layers[l-1].Weights; i > 0 {
		o := a.net.Node(i).Op
		weights := o.Parameters()[0].Values
		b := block{layer: l, first: changes.Hit{Node: int32(i), Kind: changes.SetWeight}, size: len(weights), perUnit: op.WeightsPerUnit(o), stored: weights}
		_, connected := o.(models.Connected)
		if source.Model.OnSynapses() {
			b.first.Kind = changes.SetSynapse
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
			values := o.Parameters()[parameter].Values
			first := changes.Hit{Node: int32(i), Kind: changes.SetBias, Parameter: uint8(parameter)}
			blocks = append(blocks, block{layer: l, first: first, size: len(values), perUnit: 1, stored: values})
		}
	}
	return blocks
}

func (a *atlas) neurons(source fault.Behaviour, l int) block {
	b, node, plane := block{layer: l, first: changes.Hit{Kind: changes.SetNeuron}, perUnit: 1}, 0, 1
	if l > a.depth {
		node = len(a.net.Nodes)
	} else if l > 0 {
		node = a.layers[l-1].Node
		plane = source.NeuronsPerSite(a.net.Node(node))
	}
	if source.Model.Effect() == fault.Flip {
		b.first.Kind = changes.FlipNeuron
	}
	b.first.Node, b.first.Channel, b.size = int32(node), plane > 1, a.net.Width(node)/plane
	return b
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
