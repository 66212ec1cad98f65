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
	Synapse       bool
	From          int // the connection's sender: a neuron of the layer before, or an input
	Value         float64
}

// Site is the fault's place, without its value.
func (f Fault) Site() Fault {
	f.Value = 0
	return f
}

// String is LAYER:NEURON, then :FROM for a synapse, then =VALUE unless the value is 0.
func (f Fault) String() string {
	text := fmt.Sprintf("%d:%d", f.Layer, f.Neuron)
	if f.Synapse {
		text += fmt.Sprintf(":%d", f.From)
	}
	if f.Value != 0 {
		text += fmt.Sprintf("=%v", f.Value)
	}
	return text
}

type faultJSON struct {
	Layer  int     `json:"layer"`
	Neuron int     `json:"neuron"`
	From   *int    `json:"from,omitempty"`
	Value  float64 `json:"value"`
}

// MarshalJSON writes layer, neuron and value, and "from" for a synapse.
func (f Fault) MarshalJSON() ([]byte, error) {
	stored := faultJSON{Layer: f.Layer, Neuron: f.Neuron, Value: f.Value}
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
	*f = Fault{Layer: stored.Layer, Neuron: stored.Neuron, Value: stored.Value}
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
			return nil, fmt.Errorf("%q is not a fault: write LAYER:NEURON, or LAYER:NEURON:FROM for a connection, then =VALUE unless it is 0", part)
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
	f.Synapse = len(indices) == 3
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
	seen := make(map[Fault]bool, len(s))
	for _, f := range s {
		last := net.Depth()
		if f.Synapse {
			last++
		}
		if f.Layer < 1 || f.Layer > last {
			return fmt.Errorf("fault %s: such faults occur in layers 1 to %d", f, last)
		}
		layer := net.Layer(f.Layer)
		switch {
		case f.Neuron < 0 || f.Neuron >= layer.Out:
			return fmt.Errorf("fault %s: layer %d has neurons 0 to %d", f, f.Layer, layer.Out-1)
		case f.Synapse && (f.From < 0 || f.From >= layer.In):
			return fmt.Errorf("fault %s: layer %d reads senders 0 to %d", f, f.Layer, layer.In-1)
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
		if f.Synapse != b.Model.OnSynapses() || !b.ValuesAt(net, box, f).Contains(f.Value) {
			return fmt.Errorf("fault %s is outside the %s model", f, b.Model)
		}
	}
	return nil
}
