package inject

import (
	"fmt"
	"maps"
	"math/bits"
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
func (p *Plan) firstLayer() int {
	return count(!p.Strikes(Inputs) && (p.List == nil || !p.List.Inputs))
}

// block is sites that are numbered one after another: a node's neurons or connections, or a tensor.
type block struct {
	layer   int
	first   changes.Hit // at its first site
	size    int
	perUnit int           // the sites that share a To
	tensor  *fault.Tensor // nil for neurons

	codings []models.Coding   // each serves an equal run of the values
	bits    []int             // that may flip in each value
	skips   []int             // for each site that is protected on its own, how many open ones come before it
	ranges  []models.Interval // of Byzantine values, by sender or input; one serves all
	levels  []float64         // of stuck values
}

// coding is how a value of the block is held.
func (b *block) coding(index int) models.Coding {
	if len(b.codings) == 1 {
		return b.codings[0]
	}
	return b.codings[index/(b.size/len(b.codings))]
}

// open leaves out what the source cannot strike, and counts the sites that remain.
func (b *block) open(source fault.Behaviour) int {
	flips, format := source.Model.Effect() == fault.Flip, b.coding(0).Format
	mask, single := format.AllBits(), map[int]uint32(nil)
	if flips {
		mask = source.Bits.Of(format)
	}
	if source.Model.OnStored() && source.Protection != nil {
		mask &^= source.Protection.Safe(b.tensor, -1)
		if source.Model != fault.WeightDrift { // as in proofs, only protecting all of a tensor stops its drift
			single = source.Protection.Values[b.tensor.TensorID]
		}
	}
	masks := []uint32{mask} // of a value's sites
	if flips || mask == 0 {
		masks = nil
	}
	for rest := mask; flips && rest != 0; rest &= rest - 1 {
		b.bits, masks = append(b.bits, bits.TrailingZeros32(rest)), append(masks, rest&-rest)
	}
	for _, index := range slices.Sorted(maps.Keys(single)) {
		for k, own := range masks {
			if own&^single[index] == 0 {
				b.skips = append(b.skips, index*len(masks)+k-len(b.skips))
			}
		}
	}
	return b.size*len(masks) - len(b.skips)
}

// countedLayers lists the layers in which a model can have sites.
func (a *atlas) countedLayers(p *Plan, model fault.Model) (layers []int) {
	if model.Target() == fault.OnInput {
		return []int{0}
	}
	onNeurons := model.Target() == fault.OnNeuron
	if onNeurons && p.Strikes(Inputs) {
		layers = append(layers, 0)
	}
	for l := 1; l <= len(a.Layers); l++ {
		if !onNeurons || l <= a.Depth && p.Strikes(Neurons) {
			layers = append(layers, l)
		}
	}
	if onNeurons && p.Strikes(Outputs) {
		layers = append(layers, a.OutputLayer())
	}
	return layers
}

// ownLayers lists the layers that a source's counts are for.
func (a *atlas) ownLayers(p *Plan, source fault.Hypothesis) []int {
	return slices.DeleteFunc(a.countedLayers(p, source.Model), func(l int) bool { return !among(source.Layers, l) })
}

// among takes no layers to mean all.
func among(layers []int, l int) bool { return len(layers) == 0 || slices.Contains(layers, l) }

// blocks lists a source's sites in one of its counted layers, protected ones included.
func (a *atlas) blocks(p *Plan, source fault.Behaviour, l int) (blocks []block) {
	switch source.Model.Target() {
	case fault.OnNeuron:
		return a.neuronBlocks(p, source, l)
	case fault.OnInput:
		return []block{{size: a.Net.Inputs()}}
	}
	for _, t := range a.Tensors() {
		if t.Layer != l {
			continue
		}
		b := block{layer: l, first: changes.Hit{Node: int32(t.Node)}, size: len(t.Values), perUnit: t.PerUnit, tensor: t, codings: p.storedCodings(t.Parameter)}
		node := a.Net.Node(t.Node)
		_, connected := node.Op.(models.Connected)
		switch weights := t.Store == fault.Weight; {
		case weights && source.Model.OnConnections() && connected:
			b.first.Kind, b.codings = changes.SetConnection, []models.Coding{p.valuesCoding(a.Net, node.From[0])}
			return []block{b}
		case weights && source.Model.Target() == fault.OnSum:
			return []block{{layer: l, first: b.first, size: node.Width()}}
		case weights && source.Model.OnStored() && p.Strikes(Weights):
			blocks = slices.Insert(blocks, 0, b)
		case !weights && source.Model.OnStored() && p.Strikes(Biases):
			b.first.Kind, b.first.Parameter = changes.SetBias, uint8(t.Place)
			blocks = append(blocks, b)
		}
	}
	return blocks
}

func (a *atlas) neuronBlocks(p *Plan, source fault.Behaviour, l int) (blocks []block) {
	for _, node := range a.NeuronNodes(l) {
		plane := 1
		if l > 0 && l <= a.Depth {
			plane = source.NeuronsPerSite(a.Net.Node(node))
		}
		first := changes.Hit{Node: int32(node), Kind: changes.SetNeuron, Channel: plane > 1}
		if source.Model.Effect() == fault.Flip {
			first.Kind = changes.FlipNeuron
		}
		blocks = append(blocks, block{layer: l, first: first, size: a.Net.Width(node) / plane, perUnit: 1, codings: []models.Coding{p.valuesCoding(a.Net, node)}})
	}
	return blocks
}

// HasConstants reports whether the network scales its inputs or outputs, or clips any value.
// No campaign lets those constants fail.
func HasConstants(net *models.Network) bool {
	return net.Head.Scale != nil || slices.Contains(fault.NewAtlas(net).ScalesEnds(), true) || slices.ContainsFunc(net.Nodes, func(node models.Node) bool {
		_, clips := node.Op.(*op.Clip)
		return clips || node.Activation.Kind == models.Hardtanh || node.Activation.Kind == models.ReLU6
	})
}

// FailingLayers lists the layers in which a source of the plan has sites, whatever the plan's Layers.
func (p *Plan) FailingLayers(net *models.Network, source fault.Hypothesis) []int {
	a := newAtlas(net)
	return slices.DeleteFunc(a.ownLayers(p, source), func(l int) bool {
		return !slices.ContainsFunc(a.blocks(p, source.Behaviour, l), func(b block) bool { return source.Model.Transient() || b.open(source.Behaviour) > 0 })
	})
}
