package inject

import (
	"fmt"
	"slices"
	"strings"

	"ftnet/models/fault"
)

// Model is what an injected fault does.
type Model string

// The models that hit neurons, then those that hit connections. A Byzantine value is drawn
// evenly from its range.
const (
	Crash     Model = "crash"
	Byzantine Model = "byzantine"
	StuckAt   Model = "stuck-at"
	BitFlip   Model = "bit-flip"

	SynapseCrash     Model = "synapse-crash"
	SynapseByzantine Model = "synapse-byzantine"
	WeightStuckAt    Model = "weight-stuck-at"
	WeightNoise      Model = "weight-noise"
	WeightBitFlip    Model = "weight-bit-flip"
)

// Models lists every model.
func Models() []Model {
	return []Model{Crash, Byzantine, StuckAt, BitFlip, SynapseCrash, SynapseByzantine, WeightStuckAt, WeightNoise, WeightBitFlip}
}

// ParseModel reads a model's name, in any letter case.
func ParseModel(text string) (Model, error) {
	return parseName(text, "fault model", Models())
}

func parseName[S ~string](text, what string, known []S) (S, error) {
	bare := strings.NewReplacer("_", "", " ", "", "-", "").Replace
	names := make([]string, len(known))
	for i, name := range known {
		if bare(string(name)) == bare(strings.ToLower(text)) {
			return name, nil
		}
		names[i] = string(name)
	}
	return "", fmt.Errorf("%q is not a %s: choose from %s", text, what, strings.Join(names, ", "))
}

// OnConnections reports whether the model hits connections, and not whole neurons.
func (m Model) OnConnections() bool {
	return slices.Index(Models(), m) >= slices.Index(Models(), SynapseCrash)
}

// FlipsBits reports whether a site is one bit of a value, and not the whole value.
func (m Model) FlipsBits() bool { return m == BitFlip || m == WeightBitFlip }

// Arbitrary reports whether the faulty signal is drawn from a range.
func (m Model) Arbitrary() bool { return m == Byzantine || m == SynapseByzantine }

func (m Model) effect() effect {
	switch {
	case m == BitFlip:
		return flipNeuron
	case !m.OnConnections():
		return setNeuron
	case m == SynapseCrash || m == SynapseByzantine:
		return setSynapse
	default:
		return setWeight
	}
}

// places is the proofs' model that fails in the same places.
func (m Model) places() fault.Model {
	if m.OnConnections() {
		return fault.SynapseCrash
	}
	return fault.Crash
}
