// Package fault says how a network can fail: the fault models, how many faults to allow, and
// sets of particular faults, which it replays in plain float64.
//
// Biases, inputs and output nodes never fail. Neuron faults sit in layers 1…L. A synapse fault
// belongs to the layer that the connection enters, 1…L+1.
package fault

import (
	"fmt"
	"math"
	"strings"

	"ftnet/models"
)

// Model is what a fault does.
type Model uint8

// The fault models.
const (
	Crash            Model = iota // a neuron outputs 0
	Byzantine                     // a neuron outputs any value within a limit
	SynapseCrash                  // one connection carries 0
	SynapseByzantine              // one connection carries any value within a limit
)

var modelNames = [...]string{"crash", "byzantine", "synapse-crash", "synapse-byzantine"}

// ModelNames lists the fault models.
func ModelNames() []string { return append([]string(nil), modelNames[:]...) }

// ParseModel reads a fault model's name, in any letter case.
func ParseModel(text string) (Model, error) {
	name := strings.NewReplacer("_", "-", " ", "-").Replace(strings.ToLower(strings.TrimSpace(text)))
	for m, known := range modelNames {
		if name == known {
			return Model(m), nil
		}
	}
	return Crash, fmt.Errorf("%q is not a fault model: choose from %s", text, strings.Join(ModelNames(), ", "))
}

func (m Model) String() string { return modelNames[m] }

// MarshalText writes the model's name.
func (m Model) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads as [ParseModel] does.
func (m *Model) UnmarshalText(text []byte) (err error) {
	*m, err = ParseModel(string(text))
	return err
}

// OnSynapses reports whether connections fail, and not whole neurons.
func (m Model) OnSynapses() bool { return m == SynapseCrash || m == SynapseByzantine }

// Arbitrary reports whether a faulty signal can take other values than 0.
func (m Model) Arbitrary() bool { return m == Byzantine || m == SynapseByzantine }

// Sites counts the places that can fail in each layer: entry l−1 is for layer l.
func (m Model) Sites(net *models.Network) []int {
	var sites []int
	for i := range net.Layers {
		if m.OnSynapses() {
			sites = append(sites, len(net.Layers[i].Weights))
		} else if i < net.Depth() {
			sites = append(sites, net.Layers[i].Out)
		}
	}
	return sites
}

// Behaviour is a fault model together with its limit.
type Behaviour struct {
	Model Model
	// Capacity is λ: a Byzantine signal lies in [−λ, λ]. At 0 it lies in its sender's range.
	Capacity float64
}

// Validate checks the capacity.
func (b Behaviour) Validate() error {
	if !(b.Capacity >= 0) || math.IsInf(b.Capacity, 1) {
		return fmt.Errorf("the capacity is %v, and it must be positive and finite", b.Capacity)
	}
	return nil
}

// Values holds what a faulty signal can carry, given the range of its healthy sender: the
// activation's range, or the input's range in the box.
func (b Behaviour) Values(sender models.Interval) models.Interval {
	switch {
	case !b.Model.Arbitrary():
		return models.Point(0)
	case b.Capacity > 0:
		return models.Interval{Lo: -b.Capacity, Hi: b.Capacity}
	default:
		return sender
	}
}

// ValuesAt is [Behaviour.Values] for the place of one fault.
func (b Behaviour) ValuesAt(net *models.Network, box models.Box, f Fault) models.Interval {
	switch {
	case !f.Synapse:
		return b.Values(net.Layer(f.Layer).Activation.Range())
	case f.Layer == 1:
		return b.Values(box[f.From])
	default:
		return b.Values(net.Layer(f.Layer - 1).Activation.Range())
	}
}
