// Package fault says how a network can fail: the fault models, how many faults to allow, and
// sets of particular faults, which it replays in plain float64.
//
// Neuron faults sit in layers 1…L. A fault of a connection or a weight belongs to the layer that it
// enters, 1…L+1. Biases, inputs and outputs fail only in a campaign that asks for them.
package fault

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"ftnet/models"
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
	var sites []int
	for _, layer := range net.Layers() {
		switch {
		case b.Model.OnSynapses() && layer.Weights == 0:
			sites = append(sites, 0)
		case b.Model.OnSynapses():
			in, out := net.Node(layer.Weights).Op.Size()
			sites = append(sites, in*out)
		case !layer.Output:
			sites = append(sites, net.Width(layer.Node)/b.NeuronsPerSite(net.Node(layer.Node)))
		}
	}
	return sites
}

// NeuronsPerSite counts the values of a node that one neuron fault strikes.
func (b Behaviour) NeuronsPerSite(node *models.Node) int {
	if b.Unit == ChannelUnit {
		return max(node.Plane, 1)
	}
	return 1
}

// Site turns a site's number within layer l into a fault. node is the one that it strikes.
func (b Behaviour) Site(node *models.Node, l, index int) Fault {
	if b.Model.OnSynapses() {
		in, _ := node.Op.Size()
		return Fault{Layer: l, Neuron: index / in, From: index % in, Synapse: true}
	}
	return Fault{Layer: l, Neuron: index, Channel: b.NeuronsPerSite(node) > 1}
}

// Fits checks that the network has such sites.
func (b Behaviour) Fits(net *models.Network) error {
	for i, node := range net.Nodes {
		if _, ok := node.Op.(models.Connected); !ok && b.Model.OnSynapses() && node.Op.Role() == models.Weighs {
			return fmt.Errorf("%s faults are of fully connected layers, and %s shares its weights between connections: choose crash or byzantine", b.Model, net.NodeLabel(i+1))
		}
	}
	return nil
}

// Behaviour is a fault model together with its limit.
type Behaviour struct {
	Model Model `json:"fault_model" mapstructure:"model"`
	// Capacity is λ: a Byzantine signal lies in [−λ, λ]. At 0 it lies in its sender's range.
	Capacity float64 `json:"capacity,omitempty" mapstructure:"capacity"`
	// Unit says whether neurons or whole channels fail. Each value of a Byzantine channel may differ.
	Unit Unit `json:"fault_unit,omitempty" mapstructure:"-"`
}

// Validate checks the capacity, and that proofs can take the model.
func (b Behaviour) Validate() error {
	if err := b.Model.CheckProvable(); err != nil {
		return err
	}
	if !(b.Capacity >= 0) || math.IsInf(b.Capacity, 1) {
		return fmt.Errorf("the capacity is %v, and it must be positive and finite", b.Capacity)
	}
	return nil
}

// Values holds what a faulty signal can carry, given the range of its healthy sender: the
// activation's range, or the input's range in the box.
func (b Behaviour) Values(sender models.Interval) models.Interval {
	return b.Model.Effect().Enclose(sender, b.Capacity)
}

// ValuesAt is [Behaviour.Values] for the site of one fault.
func (b Behaviour) ValuesAt(net *models.Network, box models.Box, f Fault) models.Interval {
	if !b.Model.Arbitrary() || b.Capacity > 0 {
		return b.Values(models.Interval{})
	}
	node := f.Node(net.Layers())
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
