package constraint

import (
	"errors"
	"fmt"
	"slices"

	"ftnet/constraint/objective"
	"ftnet/models"
	"ftnet/models/fault"
)

// faults reads the fields that say what fails, and refuses one that the fault model would ignore.
func (c Config) faults() (f objective.Faults, err error) {
	f.Box, f.WholeBox, f.Format = c.Box, c.WholeBox, c.Format
	f.Model, f.Capacity, f.Drift, f.Count, f.Rate = c.FaultModel, c.Capacity, c.Drift, c.Faults, c.FaultRate
	if err := f.Model.CheckProvable(); err != nil {
		return f, err
	}
	if c.Format != "" && c.Format != models.Float32 && c.Format != models.Int8 {
		return f, fmt.Errorf("Config.Format is %s: choose models.Float32 or models.Int8", c.Format)
	}
	if c.StuckAt != "" {
		f.StuckAt, err = fault.ParseLevels(c.StuckAt)
		if err != nil {
			return f, fmt.Errorf("Config.StuckAt: %w", err)
		}
	}
	if err := f.Bits.UnmarshalText([]byte(c.Bits)); err != nil {
		return f, fmt.Errorf("Config.Bits: %w", err)
	}
	if c.Protect != "" {
		f.Protect = []string{c.Protect}
	}
	if detail, fitting := f.Ignored(); detail != "" {
		field := map[string]string{"drift": "Drift", "stuck-at": "StuckAt", "bits": "Bits", "protect": "Protect"}[detail]
		return f, fmt.Errorf("the field Config.%s has no effect on %s faults: set FaultModel to %s", field, f.Model, fitting)
	}
	switch {
	case !(f.Drift >= 0 && f.Drift < 1) || f.Model == fault.WeightDrift && f.Drift == 0:
		return f, fmt.Errorf("Config.Drift is %v: give a share above 0 and below 1, such as 0.03", f.Drift)
	case f.Model != fault.WeightDrift:
	case len(f.Count) == 0:
		f.Count = fault.Count{1}
	case slices.Max(f.Count) > 1:
		return f, errors.New("with fault.WeightDrift every stored value is off at once: leave Config.Faults out, or add stuck cells with fault.WeightStuckAt")
	}
	return f, nil
}
