// Package fault says how a network can fail: the fault models, how many faults to allow, and
// sets of particular faults, which it replays in plain float64.
//
// Neuron faults sit in layers 1…L. A fault of a connection or a weight belongs to the layer that it
// enters, 1…L+1. Inputs and outputs fail only in a campaign that asks for them.
package fault

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"

	"ftnet/models"
	"ftnet/models/fold"
	"ftnet/models/op"
)

// Unit is what one neuron fault strikes in a convolution.
type Unit string

// The units. The empty one is a neuron.
const (
	NeuronUnit  Unit = "neuron"  // one output value
	ChannelUnit Unit = "channel" // a whole feature map; in a layer with no maps, one neuron
)

// ParseUnit reads a unit's name, in any letter case.
func ParseUnit(text string) (Unit, error) {
	unit := Unit(strings.ToLower(strings.TrimSpace(text)))
	if unit != NeuronUnit && unit != ChannelUnit {
		return "", fmt.Errorf("%q is not a fault unit: choose neuron or channel", text)
	}
	return unit, nil
}

// Sites counts the sites that can fail in each layer: entry l−1 is for layer l.
func (b Behaviour) Sites(net *models.Network) []int {
	if b.Model.OnStored() {
		return b.storedSites(NewAtlas(net))
	}
	var sites []int
	for _, layer := range net.Layers() {
		switch {
		case b.Model.OnConnections() && layer.Weights == 0:
			sites = append(sites, 0)
		case b.Model.OnConnections():
			in, out := net.Node(layer.Weights).Op.Size()
			sites = append(sites, in*out)
		case !layer.Output:
			sites = append(sites, net.Width(layer.Node)/b.NeuronsPerSite(net.Node(layer.Node)))
		}
	}
	return sites
}

// storedSites counts bits where they flip. A layer's drift is one site.
func (b Behaviour) storedSites(a *Atlas) []int {
	sites := make([]int, len(a.Layers))
	for _, t := range a.Tensors() {
		if b.Model == WeightDrift {
			sites[t.Layer-1] = max(sites[t.Layer-1], min(int(b.Open(t, -1)), 1))
			continue
		}
		count := func(index int) int {
			if b.Model.Effect() != Flip {
				return min(bits.OnesCount32(b.Open(t, index)), 1)
			}
			return bits.OnesCount32(b.Open(t, index))
		}
		usual := count(-1)
		sites[t.Layer-1] += usual * len(t.Values)
		if b.Protection != nil {
			for index := range b.Protection.Values[t.TensorID] {
				sites[t.Layer-1] -= usual - count(index)
			}
		}
	}
	return sites
}

// Folded is the network with as few nodes as keeps the same sites.
func (b Behaviour) Folded(net *models.Network) *models.Network {
	if b.Model.OnStored() {
		return net
	}
	return fold.Network(net, b.Model.OnConnections())
}

// Allows reports whether a set stays within a count. For drift alone, that says which layers drift.
func (b Behaviour) Allows(count Count, set Set) bool {
	if b.Model == WeightDrift {
		return !slices.ContainsFunc(set, func(f Fault) bool { return count.In(f.Layer) == 0 })
	}
	return count.Allows(set)
}

// NeuronsPerSite counts the values of a node that one neuron fault strikes.
func (b Behaviour) NeuronsPerSite(node *models.Node) int {
	if b.Unit == ChannelUnit && !b.Model.OnStored() {
		return max(node.Plane, 1)
	}
	return 1
}

// Site turns a site's number within layer l into a fault. node is the one that it strikes.
func (b Behaviour) Site(node *models.Node, l, index int) Fault {
	if b.Model.OnConnections() {
		in, _ := node.Op.Size()
		return Fault{Layer: l, Neuron: index / in, From: index % in, Synapse: true}
	}
	return Fault{Layer: l, Neuron: index, Channel: b.NeuronsPerSite(node) > 1}
}

// Fits checks that the network has such sites.
func (b Behaviour) Fits(net *models.Network) error {
	if b.Model.OnStored() && slices.Max(b.Sites(net)) == 0 {
		return errors.New("every stored value is protected, so none can fail")
	}
	if b.Model.OnStored() && b.Model != WeightDrift { // drift that differs between the uses covers drift that does not
		return b.checkUnshared(NewAtlas(net))
	}
	for l, layer := range net.HiddenLayers() {
		if b.Model == StuckAt && !b.Sent(net.Node(layer.Node)).Bounded() {
			return fmt.Errorf("layer %d's activation has no least or greatest value to be stuck at: give --stuck-at a number", l+1)
		}
	}
	for i, node := range net.Nodes {
		if _, ok := node.Op.(models.Connected); !ok && b.Model.OnConnections() && node.Op.Role() == models.Weighs {
			return fmt.Errorf("%s faults are of fully connected layers, and %s shares its weights between connections: choose crash or byzantine", b.Model, net.NodeLabel(i+1))
		}
	}
	return nil
}

// Behaviour is a fault model together with its limit.
type Behaviour struct {
	Model Model `json:"fault_model" mapstructure:"-"`
	// Capacity is λ: a Byzantine signal lies in [−λ, λ]. At 0 it lies in its sender's range.
	Capacity float64 `json:"capacity,omitempty" mapstructure:"capacity"`
	// Unit says whether neurons or whole channels fail. Each value of a Byzantine channel may differ.
	Unit Unit `json:"fault_unit,omitempty" mapstructure:"-"`
	// StuckAt has the values that a stuck site can hold. Each stuck site may hold another.
	StuckAt Levels `json:"stuck_at,omitempty" mapstructure:"-"`
	// Bits chooses those that can flip.
	Bits Bits `json:"bits,omitzero" mapstructure:"-"`
	// Drift is the share of itself by which every stored value may be off, besides any stuck ones.
	Drift      float64     `json:"drift,omitempty" mapstructure:"-"`
	Noise      Spread      `json:"-" mapstructure:"-"`
	Protection *Protection `json:"-" mapstructure:"-"`
}

// Validate checks the capacity, and that proofs can take the model.
func (b Behaviour) Validate() error {
	if err := b.Model.CheckProvable(); err != nil {
		return err
	}
	if !(b.Capacity >= 0) || math.IsInf(b.Capacity, 1) {
		return fmt.Errorf("the capacity is %v, and it must be positive and finite", b.Capacity)
	}
	switch {
	case !(b.Drift >= 0 && b.Drift < 1):
		return fmt.Errorf("the drift is %v, and it must be a share from 0 to under 1, such as 0.03 or 3%%", b.Drift)
	case b.Model == WeightDrift && b.Drift == 0:
		return errors.New("weight-drift needs the share by which stored values are off: add --drift 3%")
	case b.Drift > 0 && !b.Model.Drifts():
		return fmt.Errorf("drift combines only with weight-stuck-at, and the fault model is %s", b.Model)
	}
	return nil
}

// Values holds what a faulty signal can carry, given the range of its healthy sender: the
// activation's range, or the input's range in the box.
func (b Behaviour) Values(sender models.Interval) models.Interval {
	return b.Model.Effect().Enclose(sender, b.Capacity)
}

// Sent holds what a faulty neuron of a node can send, unless its bits flip.
func (b Behaviour) Sent(node *models.Node) models.Interval {
	if b.Model != StuckAt {
		return b.Values(node.Range())
	}
	levels := b.StuckAt.Values(node.Range(), node.Held())
	return models.Interval{Lo: slices.Min(levels), Hi: slices.Max(levels)}
}

// ValuesAt is [Behaviour.Values] for the site of one fault.
func (b Behaviour) ValuesAt(net *models.Network, box models.Box, f Fault) models.Interval {
	if !b.Model.Arbitrary() || b.Capacity > 0 {
		return b.Values(models.Interval{})
	}
	node := NewAtlas(net).Node(f)
	if f.Synapse {
		return Senders(net, box, node)[f.From]
	}
	return net.Node(node).Range()
}

// Senders holds, for each input of a node's operator, the range of whatever sends it: the box or an
// activation's range, after any scaling on the way.
func Senders(net *models.Network, box models.Box, node int) []models.Interval {
	ranges := make([][]models.Interval, node)
	ranges[0] = box
	var of func(i int) []models.Interval
	of = func(i int) []models.Interval {
		for _, from := range net.Node(i).From {
			if ranges[from] != nil {
				continue
			}
			sender := net.Node(from)
			ranges[from] = slices.Repeat([]models.Interval{sender.Range()}, sender.Width())
			if sender.Activation.Kind == models.Identity && sender.Op.Role() != models.Weighs {
				op.Enclose(sender.Op, ranges[from], of(from))
			}
		}
		return models.Received(net.Node(i), ranges, nil)
	}
	return of(node)
}
