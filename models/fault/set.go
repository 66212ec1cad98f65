package fault

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"ftnet/models"
)

// Store says what kind of stored value a fault is in.
type Store uint8

// The stores.
const (
	Signal Store = iota // none: it is in what a neuron or a connection carries
	Weight
	Bias // or a normalisation's scale or shift
)

// Fault is a site that holds Value in place of its own, or has bits flipped; or a tensor that drifts.
// [Fault.String] gives its notation.
type Fault struct {
	Layer, Neuron int
	Channel       bool // Neuron is the number of a feature map, all of whose values fail
	Synapse       bool // the site is one connection into the neuron
	Store         Store
	// From is a connection's sender, a weight's place among those of its neuron or filter, or a bias's [TensorID.Nth].
	From  int
	Value float64
	Flips uint32 // the mask of the flipped bits
	// Moves says that Value is added to a stored value, which need not then be a code, as in an analog cell.
	Moves bool
	// Signs, if set, has +, - or 0 for each neuron or filter: its values rise, fall or stay, by the
	// share Value of their magnitudes. For weights, a colon and a sign for each From may follow, and multiply.
	Signs string
}

// Site is the fault's place, without what happens there.
func (f Fault) Site() Fault {
	f.Value, f.Flips, f.Signs, f.Moves = 0, 0, "", false
	return f
}

// Drifts reports whether the fault is a whole tensor's drift.
func (f Fault) Drifts() bool { return f.Signs != "" }

// Size is how many faults it counts as: one for each flipped bit, and none for drift.
func (f Fault) Size() int {
	if f.Drifts() {
		return 0
	}
	return max(bits.OnesCount32(f.Flips), 1)
}

// OnNeuron reports whether the fault changes a node's values after its activation.
func (f Fault) OnNeuron() bool { return !f.Synapse && f.Store == Signal }

// Neurons is the values from…to−1 of its node that a neuron fault strikes, or that a connection enters.
func (f Fault) Neurons(node *models.Node) (from, to int) {
	if f.Channel {
		return f.Neuron * node.Plane, (f.Neuron + 1) * node.Plane
	}
	return f.Neuron, f.Neuron + 1
}

// Set is the faults that happen together, each in a place of its own.
type Set []Fault

// Size adds up [Fault.Size].
func (s Set) Size() (size int) {
	for _, f := range s {
		size += f.Size()
	}
	return size
}

// Sorted returns a copy ordered by layer, store, neuron and sender.
func (s Set) Sorted() Set {
	sorted := append(Set{}, s...)
	slices.SortStableFunc(sorted, func(a, b Fault) int {
		return cmp.Or(a.Layer-b.Layer, int(a.Store)-int(b.Store), a.Neuron-b.Neuron, a.From-b.From)
	})
	return sorted
}

// Validate checks that every fault has a finite value and its own place in the network.
func (s Set) Validate(net *models.Network) error { return NewAtlas(net).Validate(s) }

// Validate is [Set.Validate].
func (a *Atlas) Validate(s Set) error {
	type place struct {
		Fault
		drifts bool
	}
	seen := make(map[place]bool, len(s))
	for _, f := range s {
		err := a.validate(f)
		switch {
		case !models.Finite(f.Value):
			err = errors.New("the value must be finite")
		case seen[place{f.Site(), f.Drifts()}]:
			err = errors.New("that place is listed twice")
		}
		if err != nil {
			return fmt.Errorf("fault %.80s: %w", f, err)
		}
		seen[place{f.Site(), f.Drifts()}] = true
	}
	return nil
}

func (a *Atlas) validate(f Fault) error {
	last := len(a.Layers)
	switch {
	case a.AtEnd(f):
		return a.validateEnd(f)
	case f.Layer < 1 || f.Layer > last:
		return fmt.Errorf("such faults occur in layers 1 to %d", last)
	case f.Store != Signal:
		return a.validateStored(f)
	case a.Node(f) == 0:
		return fmt.Errorf("layer %d has no weights, and so no connections", f.Layer)
	}
	node := a.Net.Node(a.Node(f))
	in, out := node.Op.Size()
	_, connected := node.Op.(models.Connected)
	switch {
	case f.Synapse && (!connected || f.Channel):
		return fmt.Errorf("layer %d is not fully connected", f.Layer)
	case f.Synapse && f.Flips != 0:
		return errors.New("a connection has no bits: put w before it for its weight")
	case f.Channel && node.Plane <= 1:
		return fmt.Errorf("layer %d has no feature maps, so name a neuron", f.Layer)
	case f.Channel && (f.Neuron < 0 || f.Neuron >= out/node.Plane):
		return fmt.Errorf("layer %d has channels 0 to %d", f.Layer, out/node.Plane-1)
	case f.Neuron < 0 || f.Neuron >= out:
		return fmt.Errorf("layer %d has neurons 0 to %d", f.Layer, out-1)
	case f.Synapse && (f.From < 0 || f.From >= in):
		return fmt.Errorf("layer %d reads senders 0 to %d", f.Layer, in-1)
	}
	return validateFlips(f, node.Held())
}

func (a *Atlas) validateEnd(f Fault) error {
	width := 0
	for _, node := range a.NeuronNodes(f.Layer) {
		width += a.Net.Width(node)
	}
	switch {
	case width == 0:
		return fmt.Errorf("neurons are in layers 1 to %d, the inputs in layer 0 and the outputs in layer %d", a.Depth, a.OutputLayer())
	case f.Channel || f.Neuron < 0 || f.Neuron >= width:
		return fmt.Errorf("layer %d has values 0 to %d", f.Layer, width-1)
	}
	return validateFlips(f, a.Net.Held(a.Node(f)))
}

func validateFlips(f Fault, held models.Coding) error {
	if f.Flips&^held.Format.AllBits() != 0 {
		return fmt.Errorf("the value is held in %s, whose bits are 0 to %d", cmp.Or(held.Format, models.Float32), held.Format.Bits()-1)
	}
	return nil
}

func (a *Atlas) validateStored(f Fault) error {
	t := a.Tensor(f)
	units, senders, _ := strings.Cut(f.Signs, ":")
	switch {
	case t == nil && f.Store == Weight:
		return fmt.Errorf("layer %d has no weights", f.Layer)
	case t == nil:
		return fmt.Errorf("the file holds no such biases for layer %d", f.Layer)
	case f.Drifts() && (len(units) != t.Units() || senders != "" && len(senders) != t.PerUnit || strings.Contains(senders, ":")):
		return fmt.Errorf("that tensor needs %d signs, and for weights may have %d more", t.Units(), t.PerUnit)
	case f.Neuron < 0 || f.Neuron >= t.Units():
		return fmt.Errorf("that tensor serves neurons or channels 0 to %d", t.Units()-1)
	case f.Store == Weight && (f.From < 0 || f.From >= t.PerUnit):
		return fmt.Errorf("each neuron or filter of layer %d has weights 0 to %d", f.Layer, t.PerUnit-1)
	}
	return validateFlips(f, t.Coding(t.Index(f)))
}

// Conforms checks that every fault of a valid set is one that the behaviour allows.
func (s Set) Conforms(net *models.Network, box models.Box, b Behaviour) error {
	a := NewAtlas(net)
	for _, f := range s {
		if !b.allows(a, box, f) {
			return fmt.Errorf("fault %.80s is outside the %s model", f, b.Model)
		}
	}
	return nil
}

func (b Behaviour) allows(a *Atlas, box models.Box, f Fault) bool {
	switch effect := b.Model.Effect(); {
	case f.Synapse != b.Model.OnConnections() || (f.Store != Signal) != b.Model.OnStored() || f.Channel && b.Unit != ChannelUnit:
		return false
	case a.AtEnd(f) || f.Moves:
		return false
	case f.Drifts():
		return b.Drifting(a.Tensor(f)) && f.Value >= 0 && f.Value <= b.Drift
	case effect == Flip:
		return f.Flips != 0 && f.Flips&^b.OpenBits(a, f) == 0
	case effect == Stuck:
		return slices.Contains(b.Choices(a, f.Site(), 1), f)
	}
	return f.Flips == 0 && f.Store == Signal && b.ValuesAt(a.Net, box, f).Contains(f.Value)
}
