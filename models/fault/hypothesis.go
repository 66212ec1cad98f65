package fault

import (
	"cmp"

	"ftnet/models"
)

// Hypothesis is the faults that are asked about: what each does, and how many there are. Flags,
// configs and a model's record are all read into it. Its tags give its keys in a lint report and
// in a training config.
type Hypothesis struct {
	Behaviour `mapstructure:",squash"`
	// Count limits the faults in a worst case. Nil asks about none.
	Count Count `json:"faults" mapstructure:"count"`
	// Layers confines a campaign's faults. Nil is everywhere.
	Layers []int `json:"-" mapstructure:"-"`
	// Protect names what cannot fail, as --protect does. Protection is that, worked out for one network.
	Protect []string `json:"protect,omitempty" mapstructure:"protect"`
	// Rate is each site's own chance of failing, in an expected error. Proofs do not use it.
	Rate float64 `json:"-" mapstructure:"rate"`
}

// Ignored names, by its flag, a detail that is set though the model has no use for it, and the models that have.
func (h Hypothesis) Ignored() (flag, fitting string) {
	for _, detail := range []struct {
		flag string
		set  bool
		fits func(Model) bool
	}{
		{"drift", h.Drift != 0, Model.Drifts},
		{"stuck-at", h.StuckAt != "", func(m Model) bool { return m.Effect() == Stuck }},
		{"bits", !h.Bits.All(), func(m Model) bool { return m.Effect() == Flip }},
		{"protect", len(h.Protect) > 0, Model.ProvedOnStored},
	} {
		if detail.set && !detail.fits(h.Model) {
			return detail.flag, Choices(detail.fits)
		}
	}
	return "", ""
}

// Recorded reads the hypothesis in a model file's requirement.
func Recorded(r models.Requirement) (h Hypothesis, err error) {
	h.Capacity, h.Rate, h.Drift = r.Capacity, r.FaultRate, r.Drift
	if len(r.Protect) > 0 {
		h.Protect = r.Protect
	}
	if len(r.Faults) > 0 {
		h.Count = r.Faults
	}
	if r.FaultUnit != "" {
		h.Unit, err = ParseUnit(r.FaultUnit)
		if err != nil {
			return h, err
		}
	}
	if r.StuckAt != "" {
		h.StuckAt, err = ParseLevels(r.StuckAt)
	}
	err = cmp.Or(err, h.Bits.UnmarshalText([]byte(r.Bits)), h.Model.UnmarshalText([]byte(cmp.Or(r.FaultModel, Crash.String()))))
	return h, err
}

// Requirement is the hypothesis as a model file records it, with no thresholds yet.
func (h Hypothesis) Requirement() *models.Requirement {
	return &models.Requirement{
		FaultModel: h.Model.String(), FaultUnit: string(h.Unit), Capacity: h.Capacity, Faults: h.Count, FaultRate: h.Rate,
		StuckAt: string(h.StuckAt), Bits: h.Bits.String(), Drift: h.Drift, Protect: h.Protect,
	}
}
