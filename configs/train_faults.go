package configs

import (
	"slices"
	"strings"

	"ftnet/models/fault"
)

// parsed reads a key's words as ftlint reads the flag of that name. A key that is not set gives the zero value.
func parsed[T any](c *trainCheck, key string, parse func(string) (T, error), words ...string) (value T) {
	text := strings.Join(words, ",")
	if text == "" {
		return value
	}
	value, err := parse(text)
	c.require(err == nil, key, "%v", err)
	return value
}

// readFaults fills in the hypothesis. As in ftlint, a drift with no model chooses its own.
func (c *trainCheck) readFaults() {
	f := &c.cfg.Faults
	f.Drift = parsed(c, "faults.drift", drift, f.Written.Drift)
	f.StuckAt = parsed(c, "faults.stuck_at", fault.ParseLevels, f.Written.StuckAt...)
	f.Bits = parsed(c, "faults.bits", fault.ParseBits, f.Written.Bits...)
	named := slices.Compact(slices.Sorted(slices.Values(parsed(c, "faults.model", listOf(fault.ParseModel), f.Written.Model...))))
	c.require(f.Drift > 0 || !slices.Contains(named, fault.WeightDrift), "faults.model", "weight-drift needs the share by which stored values are off: set faults.drift, such as 3%%")
	switch {
	case len(named) == 1:
		f.Model = named[0]
	case len(named) > 1:
		f.Model = fault.WeightStuckAt
		c.require(slices.Equal(named, []fault.Model{fault.WeightStuckAt, fault.WeightDrift}), "faults.model", "name one model, or weight-drift with weight-stuck-at")
	case f.Drift > 0 && len(f.Written.StuckAt) > 0:
		f.Model = fault.WeightStuckAt
	case f.Drift > 0:
		f.Model = fault.WeightDrift
	}
}

// hardware refuses a key that the fault model would ignore.
func (c *trainCheck) hardware() {
	f := c.cfg.Faults
	err := f.Model.CheckProvable()
	c.require(err == nil, "faults.model", "%v", err)
	flag, fitting := f.Ignored()
	c.require(flag == "", "faults."+canonical(flag), "this has no effect on %s faults: set faults.model to %s", f.Model, fitting)
	if f.Model == fault.WeightDrift {
		const instead = "with weight-drift every stored value is off at once: remove the key, or add stuck cells with faults.model: weight-stuck-at"
		c.require(len(f.Count) == 0 || slices.Max(f.Count) <= 1, "faults.count", instead)
		c.require(f.Rate == 0, "faults.rate", instead)
	}
}
