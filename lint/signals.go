package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/audit"
)

// checkSignals makes sure that the config names every input or output, if it names any.
func (j *Job) checkSignals() error {
	check := func(thing string, signals []configs.Signal, width int) error {
		named := 0
		for _, signal := range signals {
			if signal.Count < 1 || signal.Count > width {
				return fmt.Errorf("the config's %s %q has a count of %d, and the model has %s", thing, signal.Name, signal.Count, figure.Count(width, thing))
			}
			named += signal.Count
		}
		if signals != nil && named != width {
			return fmt.Errorf("the config names %s, and the model has %s: name each, or give a run of them one name and a count", figure.Count(named, thing), figure.Whole(width))
		}
		return nil
	}
	given, net := j.Settings.Signals, j.Model.Network
	return cmp.Or(check("input", given.Inputs, net.Inputs()), check("output", given.Outputs, net.Outputs()))
}

// naming is names from one source. They count only if there is one for each signal.
type naming struct {
	source audit.NameSource
	names  []string
}

func (j *Job) outputNamings() []naming {
	record := j.Model.Record
	namings := []naming{{audit.ByRecord, record.TargetNames}, {audit.ByRecord, record.ClassNames}}
	if j.Data != nil && j.Data.Targets.Cols > 0 {
		namings = append(namings, naming{audit.ByData, j.Data.TargetNames})
	}
	return namings
}

// outputNames are those of the config, the record or the rows, else the graph's, else those that eval prints.
func (j *Job) outputNames() (names []string) {
	outputs := j.Model.Network.Outputs()
	signals := j.Settings.Signals.Outputs
	if at := slices.IndexFunc(j.outputNamings(), func(n naming) bool { return len(n.names) == outputs }); at >= 0 && signals == nil {
		return j.outputNamings()[at].names
	}
	if signals == nil && j.Model.OutputName != "" {
		signals = []configs.Signal{{Name: j.Model.OutputName, Count: outputs}}
	}
	for _, signal := range (&audit.Signals{List: signals}).Each(outputs) {
		names = append(names, signal.Name)
	}
	for k := len(names); k < outputs; k++ {
		names = append(names, fmt.Sprint("output_", k))
	}
	return names
}

// signals describes the inputs and the outputs.
func (j *Job) signals() (inputs, outputs *audit.Signals) {
	net, given := j.Model.Network, j.Settings.Signals
	ofInputs, ofOutputs := []naming{{audit.ByRecord, j.Model.Record.InputNames}}, j.outputNamings()
	if j.Data != nil {
		ofInputs = append(ofInputs, naming{audit.ByData, j.Data.InputNames})
		if slices.ContainsFunc(j.Data.ClassNames, func(name string) bool { return stem(name) != "" }) { // a number says no more than its place
			ofOutputs = append(ofOutputs, naming{audit.ByData, j.Data.ClassNames})
		}
	}
	return signalsOf("input", net.Inputs(), given.Inputs, ofInputs, j.Model.InputName), signalsOf("output", net.Outputs(), given.Outputs, ofOutputs, j.Model.OutputName)
}

func signalsOf(thing string, width int, given []configs.Signal, namings []naming, inGraph string) *audit.Signals {
	switch at := slices.IndexFunc(namings, func(n naming) bool { return len(n.names) == width }); {
	case given != nil:
		return &audit.Signals{NamedBy: audit.ByConfig, List: given}
	case at >= 0:
		return &audit.Signals{NamedBy: namings[at].source, List: runsOf(namings[at].names)}
	case inGraph != "":
		return &audit.Signals{NamedBy: audit.ByGraph, List: []configs.Signal{{Name: inGraph, Count: width}}}
	}
	return &audit.Signals{NamedBy: audit.ByPlace, List: []configs.Signal{{Name: thing, Count: width}}}
}

// stem is a name without its digits.
func stem(name string) string {
	return strings.Join(strings.FieldsFunc(name, func(r rune) bool { return r >= '0' && r <= '9' }), "")
}

// runsOf gives a long run of names that differ only in their numbers, such as an image's pixels, one signal.
func runsOf(names []string) (signals []configs.Signal) {
	const longestListed = 32
	for len(names) > 0 {
		first, run := configs.ParseSignal(names[0]), 1
		for run < len(names) && stem(names[run]) == stem(names[0]) && configs.ParseSignal(names[run]).Unit == first.Unit {
			run++
		}
		if run > longestListed {
			signals = append(signals, configs.Signal{Name: first.Name + " … " + configs.ParseSignal(names[run-1]).Name, Unit: first.Unit, Count: run})
		}
		for i := 0; i < run && run <= longestListed; i++ {
			signals = append(signals, configs.ParseSignal(names[i]))
		}
		names = names[run:]
	}
	return signals
}
