package fault

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"ftnet/models"
)

// Fault is one neuron, or one connection into it, that carries Value in place of its signal.
type Fault struct {
	Layer, Neuron int
	Channel       bool // Neuron is the number of a feature map, all of whose values fail
	Synapse       bool
	From          int // the connection's sender: a neuron of the layer before, or an input
	Value         float64
}

// Site is the fault's place, without its value.
func (f Fault) Site() Fault {
	f.Value = 0
	return f
}

// Node is the node that the fault strikes, given the network's layers.
func (f Fault) Node(layers []models.Layer) int {
	if f.Synapse {
		return layers[f.Layer-1].Weights
	}
	return layers[f.Layer-1].Node
}

// Neurons is the values from…to−1 of its node that the fault strikes, or that its connection enters.
func (f Fault) Neurons(node *models.Node) (from, to int) {
	if f.Channel {
		return f.Neuron * node.Plane, (f.Neuron + 1) * node.Plane
	}
	return f.Neuron, f.Neuron + 1
}

// String is LAYER:NEURON or LAYER:cCHANNEL, then :FROM for a synapse, then =VALUE unless the value is 0.
func (f Fault) String() string {
	text := fmt.Sprintf("%d:%d", f.Layer, f.Neuron)
	if f.Channel {
		text = fmt.Sprintf("%d:c%d", f.Layer, f.Neuron)
	}
	if f.Synapse {
		text += fmt.Sprintf(":%d", f.From)
	}
	if f.Value != 0 {
		text += fmt.Sprintf("=%v", f.Value)
	}
	return text
}

type faultJSON struct {
	Layer   int     `json:"layer"`
	Neuron  int     `json:"neuron"`
	Channel bool    `json:"channel,omitempty"`
	From    *int    `json:"from,omitempty"`
	Value   float64 `json:"value"`
}

// MarshalJSON writes layer, neuron and value, and "from" for a synapse.
func (f Fault) MarshalJSON() ([]byte, error) {
	stored := faultJSON{Layer: f.Layer, Neuron: f.Neuron, Channel: f.Channel, Value: f.Value}
	if f.Synapse {
		stored.From = &f.From
	}
	return json.Marshal(stored)
}

// UnmarshalJSON reads what MarshalJSON writes.
func (f *Fault) UnmarshalJSON(data []byte) error {
	var stored faultJSON
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*f = Fault{Layer: stored.Layer, Neuron: stored.Neuron, Channel: stored.Channel, Value: stored.Value}
	if stored.From != nil {
		f.Synapse, f.From = true, *stored.From
	}
	return nil
}

// Set is the faults that happen together, each in a place of its own.
type Set []Fault

// ParseSet reads faults in the form of [Fault.String], with commas between them.
func ParseSet(text string) (Set, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	var set Set
	for part := range strings.SplitSeq(text, ",") {
		f, ok := parseFault(strings.TrimSpace(part))
		if !ok {
			return nil, fmt.Errorf("%q is not a fault: write LAYER:NEURON, LAYER:cCHANNEL, or LAYER:NEURON:FROM for a connection, then =VALUE unless it is 0", part)
		}
		set = append(set, f)
	}
	return set, nil
}

func parseFault(text string) (f Fault, ok bool) {
	place, value, hasValue := strings.Cut(text, "=")
	indices := strings.Split(place, ":")
	if len(indices) != 2 && len(indices) != 3 {
		return f, false
	}
	if f.Synapse = len(indices) == 3; !f.Synapse {
		indices[1], f.Channel = strings.CutPrefix(strings.ToLower(indices[1]), "c")
	}
	var err error
	for i, slot := range []*int{&f.Layer, &f.Neuron, &f.From}[:len(indices)] {
		if *slot, err = strconv.Atoi(indices[i]); err != nil {
			return f, false
		}
	}
	if hasValue {
		f.Value, err = strconv.ParseFloat(value, 64)
	}
	return f, err == nil
}

func (s Set) String() string {
	parts := make([]string, len(s))
	for i, f := range s {
		parts[i] = f.String()
	}
	return strings.Join(parts, ",")
}

// Sorted returns a copy ordered by layer, neuron and sender.
func (s Set) Sorted() Set {
	sorted := append(Set{}, s...)
	slices.SortFunc(sorted, func(a, b Fault) int {
		return cmp.Or(a.Layer-b.Layer, a.Neuron-b.Neuron, a.From-b.From)
	})
	return sorted
}

// Validate checks that every fault has a finite value and its own place in the network.
func (s Set) Validate(net *models.Network) error {
	seen, layers, depth := make(map[Fault]bool, len(s)), net.Layers(), net.Depth()
	for _, f := range s {
		last := depth
		if f.Synapse {
			last = len(layers)
		}
		if f.Layer < 1 || f.Layer > last {
			return fmt.Errorf("fault %s: such faults occur in layers 1 to %d", f, last)
		}
		if f.Node(layers) == 0 {
			return fmt.Errorf("fault %s: layer %d has no weights, and so no connections", f, f.Layer)
		}
		node := net.Node(f.Node(layers))
		in, out := node.Op.Size()
		_, connected := node.Op.(models.Connected)
		switch {
		case f.Synapse && (!connected || f.Channel):
			return fmt.Errorf("fault %s: layer %d is not fully connected", f, f.Layer)
		case f.Channel && node.Plane <= 1:
			return fmt.Errorf("fault %s: layer %d has no feature maps, so name a neuron", f, f.Layer)
		case f.Channel && (f.Neuron < 0 || f.Neuron >= out/node.Plane):
			return fmt.Errorf("fault %s: layer %d has channels 0 to %d", f, f.Layer, out/node.Plane-1)
		case f.Neuron < 0 || f.Neuron >= out:
			return fmt.Errorf("fault %s: layer %d has neurons 0 to %d", f, f.Layer, out-1)
		case f.Synapse && (f.From < 0 || f.From >= in):
			return fmt.Errorf("fault %s: layer %d reads senders 0 to %d", f, f.Layer, in-1)
		case math.IsNaN(f.Value) || math.IsInf(f.Value, 0):
			return fmt.Errorf("fault %s: the value must be finite", f)
		case seen[f.Site()]:
			return fmt.Errorf("fault %s: that place is listed twice", f)
		}
		seen[f.Site()] = true
	}
	return nil
}

// Conforms checks that every fault of a valid set is one that the behaviour allows.
func (s Set) Conforms(net *models.Network, box models.Box, b Behaviour) error {
	for _, f := range s {
		if f.Synapse != b.Model.OnSynapses() || f.Channel && b.Unit != ChannelUnit || !b.ValuesAt(net, box, f).Contains(f.Value) {
			return fmt.Errorf("fault %s is outside the %s model", f, b.Model)
		}
	}
	return nil
}
