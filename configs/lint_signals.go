package configs

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"strings"
)

// Signal names one input or output of a model, or a run of several that are alike, such as an image's pixels.
type Signal struct {
	Name  string `json:"name" mapstructure:"name"`
	Unit  string `json:"unit,omitempty" mapstructure:"unit"`
	Count int    `json:"count" mapstructure:"count"`
}

// Signals is what the config calls a model's inputs and outputs, in their order. Either may be nil.
type Signals struct{ Inputs, Outputs []Signal }

var trailingUnit = regexp.MustCompile(`^(.*\S)\s*\[([^\[\]]*[^\[\]\d\s,][^\[\]]*)\]$|^(.*\S)\s+\(([^()]*[^()\d\s,][^()]*)\)$`)

// ParseSignal takes a name apart from its unit, as in "speed [m/s]" or "speed (m/s)". An index is no unit.
func ParseSignal(text string) Signal {
	text = strings.TrimSpace(text)
	if parts := trailingUnit.FindStringSubmatch(text); parts != nil {
		return Signal{Name: parts[1] + parts[3], Unit: strings.TrimSpace(parts[2] + parts[4]), Count: 1}
	}
	return Signal{Name: text, Count: 1}
}

// signalItem lets a config write a signal as one text too.
type signalItem Signal

func (s *signalItem) UnmarshalText(text []byte) error {
	*s = signalItem(ParseSignal(string(text)))
	return nil
}

func signalFields() []reflect.StructField {
	return []reflect.StructField{keyField("inputs", reflect.TypeFor[[]signalItem]()), keyField("outputs", reflect.TypeFor[[]signalItem]())}
}

func readSignals(d *Document, at, key string, section reflect.Value) (signals []Signal, _ error) {
	for i, item := range section.FieldByName(fieldName(key)).Interface().([]signalItem) {
		if item.Name == "" {
			return nil, d.Errorf(joinKey(at, key), "item %d has no name: write it as \"speed (m/s)\", or as {name: speed, unit: m/s}", i+1)
		}
		if count := joinKey(at, fmt.Sprintf("%s.%d.count", key, i)); item.Count == 0 && d.Has(count) {
			return nil, d.Errorf(count, "it must be 1 or more")
		}
		signals = append(signals, Signal{item.Name, item.Unit, cmp.Or(item.Count, 1)})
	}
	return signals, nil
}

// signalsFor takes each list from the last place that gives it.
func (f lintFile) signalsFor(modelPath string) (signals Signals) {
	for _, entry := range f.entriesFor(modelPath) {
		if entry.signals.Inputs != nil {
			signals.Inputs = entry.signals.Inputs
		}
		if entry.signals.Outputs != nil {
			signals.Outputs = entry.signals.Outputs
		}
	}
	return signals
}
