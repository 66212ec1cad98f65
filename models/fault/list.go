package fault

import (
	"fmt"
	"strings"

	"ftnet/models"
)

// Model is a kind of fault: a [Target], and an [Effect] on it.
type Model uint8

// The fault models. Proofs take all but noise, which has no limit.
const (
	Crash            Model = iota // a neuron outputs 0
	Byzantine                     // a neuron outputs any value within a limit
	SynapseCrash                  // one connection carries 0
	SynapseByzantine              // one connection carries any value within a limit
	StuckAt                       // a neuron outputs one given value
	BitFlip                       // a bit of a neuron's output is inverted
	WeightStuckAt                 // a stored weight is one given value
	WeightNoise                   // a stored weight has noise added
	WeightBitFlip                 // a bit of a stored weight is inverted
	WeightDrift                   // every stored weight is off by at most a share of itself
	SumNoise                      // every sum of a layer has noise added, afresh for each row
	InputNoise                    // so has every input
)

// Target is the kind of site that a fault strikes.
type Target uint8

// The targets.
const (
	OnNeuron     Target = iota // what a neuron, or each neuron of a channel, sends
	OnConnection               // what one connection of a fully connected layer carries
	OnWeight                   // a stored value, wherever it is used
	OnSum                      // what a layer's weights give, before anything else is done to it
	OnInput                    // a value of a row
)

var list = [...]struct {
	name   string
	target Target
	effect Effect
}{
	Crash:            {"crash", OnNeuron, Zero},
	Byzantine:        {"byzantine", OnNeuron, AnyValue},
	SynapseCrash:     {"synapse-crash", OnConnection, Zero},
	SynapseByzantine: {"synapse-byzantine", OnConnection, AnyValue},
	StuckAt:          {"stuck-at", OnNeuron, Stuck},
	BitFlip:          {"bit-flip", OnNeuron, Flip},
	WeightStuckAt:    {"weight-stuck-at", OnWeight, Stuck},
	WeightNoise:      {"weight-noise", OnWeight, Noise},
	WeightBitFlip:    {"weight-bit-flip", OnWeight, Flip},
	WeightDrift:      {"weight-drift", OnWeight, Drift},
	SumNoise:         {"sum-noise", OnSum, Noise},
	InputNoise:       {"input-noise", OnInput, Noise},
}

// Models lists every fault model.
func Models() []Model {
	all := make([]Model, len(list))
	for i := range all {
		all[i] = Model(i)
	}
	return all
}

// Choices names, for a message, the models that fit.
func Choices(fits func(Model) bool) string {
	var names []string
	for _, m := range Models() {
		if fits(m) {
			names = append(names, m.String())
		}
	}
	return strings.Join(names, " or ")
}

// ParseModel reads a fault model's name, in any letter case.
func ParseModel(text string) (Model, error) { return parseName(text, "fault model", Models()) }

func parseName[T any](text, what string, known []T) (none T, _ error) {
	bare := strings.NewReplacer("_", "", " ", "", "-", "").Replace
	names := make([]string, len(known))
	for i, value := range known {
		names[i] = fmt.Sprint(value)
		if bare(names[i]) == bare(strings.ToLower(strings.TrimSpace(text))) {
			return value, nil
		}
	}
	return none, fmt.Errorf("%q is not a %s: choose from %s", text, what, strings.Join(names, ", "))
}

func (m Model) String() string { return list[m].name }

// MarshalText writes the model's name.
func (m Model) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads as [ParseModel] does.
func (m *Model) UnmarshalText(text []byte) (err error) {
	*m, err = ParseModel(string(text))
	return err
}

// Target is what the model strikes.
func (m Model) Target() Target { return list[m].target }

// Effect is what the model does there.
func (m Model) Effect() Effect { return list[m].effect }

// OnConnections reports whether connections fail.
func (m Model) OnConnections() bool { return m.Target() == OnConnection }

// Arbitrary reports whether a faulty signal can take any value within a limit.
func (m Model) Arbitrary() bool { return m.Effect() == AnyValue }

// OnStored reports whether stored values fail.
func (m Model) OnStored() bool { return m.Target() == OnWeight }

// ProvedOnStored reports whether stored values fail, in a way that proofs take.
func (m Model) ProvedOnStored() bool { return m.OnStored() && m.provable() }

// Drifts reports whether the model takes a drift: alone, or besides stuck values.
func (m Model) Drifts() bool { return m == WeightDrift || m == WeightStuckAt }

// Transient reports whether the model is noise that every row has afresh, at every site.
func (m Model) Transient() bool { return m.Target() == OnSum || m.Target() == OnInput }

// Paper reports whether it is one of the four models of "When Neurons Fail".
func (m Model) Paper() bool { return m.Effect() == Zero || m.Effect() == AnyValue }

func (m Model) provable() bool { return m.Effect() != Noise }

// Validate checks that the number is one of the constants.
func (m Model) Validate() error {
	if int(m) >= len(list) {
		return fmt.Errorf("%d is not a fault model: use a constant such as fault.Crash", uint8(m))
	}
	return nil
}

// CheckProvable refuses a model that only campaigns take.
func (m Model) CheckProvable() error {
	if err := m.Validate(); err != nil || m.provable() {
		return err
	}
	return fmt.Errorf("only ftlint inject takes %s faults, since noise has no limit: weight-drift is its bounded form", m)
}

// Formats lists the formats that a network's numbers can be put in before their bits flip.
func Formats() []models.Precision {
	return []models.Precision{models.Float32, models.Float16, models.BFloat16, models.Int8}
}

// ParseFormat reads a format's name.
func ParseFormat(text string) (models.Precision, error) {
	return parseName(text, "number format", Formats())
}
