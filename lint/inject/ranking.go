package inject

import (
	"slices"

	"ftnet/models/changes"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// ranking says which layer and which neuron a hit counts for. A layer with feature maps is ranked
// by channel where one site can be a channel's own: the channel itself, or a weight of its filter.
type ranking struct {
	*atlas
	first  int     // the layer that a tally's lists start with
	units  []int32 // by layer, the neurons that are ranked as one
	serves []int32 // by node, the neurons in a row that one filter or bias serves
	mixes  bool    // only some hits of a run may flip bits
	chips  bool    // sets are counted by the rows that they lose
}

func newRanking(a *atlas, p *Plan) *ranking {
	r := &ranking{atlas: a, first: p.firstLayer(), units: slices.Repeat([]int32{1}, len(a.Layers)+2), serves: make([]int32, len(a.owner))}
	r.mixes, r.chips = len(p.Sources) > 1 || p.List != nil, p.MinAccuracy != nil
	byChannel := p.Aims(fault.OnWeight) || p.List != nil || slices.ContainsFunc(p.Sources, func(s fault.Hypothesis) bool { return s.Unit == fault.ChannelUnit })
	for l := 1; l <= len(a.Layers) && byChannel; l++ {
		r.units[l] = int32(max(a.Net.Node(a.Layers[l-1].Node).Plane, 1))
	}
	for i, node := range a.Net.Nodes {
		r.serves[i+1] = int32(op.BiasPlane(node.Op))
	}
	return r
}

// channels lists the layers that are ranked by channel.
func (r *ranking) channels() (layers []int) {
	for l, neurons := range r.units {
		if neurons > 1 {
			layers = append(layers, l)
		}
	}
	return layers
}

// unit is the neuron or channel of layer l that a hit counts for. A bias that serves several, or
// stands outside its layer, counts for none, which is −1.
func (r *ranking) unit(h *changes.Hit, l int) int32 {
	neuron := h.To
	switch {
	case h.Channel:
		return h.To
	case h.OnNeuron():
		neuron += int32(r.neurons[h.Node].Neuron)
	case h.Kind == changes.SetBias && !r.servesOneUnit(h, l):
		return -1
	default:
		neuron *= r.serves[h.Node]
	}
	if r.units[l] > 1 {
		return neuron / r.units[l]
	}
	return neuron
}

func (r *ranking) servesOneUnit(h *changes.Hit, l int) bool {
	node, serves := r.Net.Node(int(h.Node)), r.serves[h.Node]
	return r.inside[h.Node] && serves <= r.units[l] && len(node.Op.Parameters()[h.Parameter].Values)*int(serves) == node.Width()
}
