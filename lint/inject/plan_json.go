package inject

import (
	"encoding/json"

	"ftnet/models/fault"
)

// storedPlan is a plan as results, shards and replay commands have it: with one capacity for all sources.
type storedPlan struct {
	Sources  []storedSource `json:"sources"`
	Layers   []int          `json:"layers,omitempty"`
	Capacity float64        `json:"capacity,omitempty"`
	plainPlan
}

// plainPlan has none of Plan's methods.
type plainPlan Plan

type storedSource struct {
	Model fault.Model `json:"model"`
	Count fault.Count `json:"count,omitempty"`
	Rate  float64     `json:"rate,omitempty"`
	Unit  fault.Unit  `json:"unit,omitempty"`
}

// MarshalJSON writes the stored form.
func (p Plan) MarshalJSON() ([]byte, error) {
	stored := storedPlan{Layers: p.Layers, Capacity: p.Capacity(), plainPlan: plainPlan(p)}
	for _, s := range p.Sources {
		stored.Sources = append(stored.Sources, storedSource{s.Model, s.Count, s.Rate, s.Unit})
	}
	return json.Marshal(stored)
}

// UnmarshalJSON reads what MarshalJSON writes.
func (p *Plan) UnmarshalJSON(data []byte) error {
	var stored storedPlan
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*p = Plan(stored.plainPlan)
	p.Layers = stored.Layers
	for _, s := range stored.Sources {
		source := fault.Hypothesis{Behaviour: fault.Behaviour{Model: s.Model, Unit: s.Unit}, Count: s.Count, Rate: s.Rate}
		if s.Model.Arbitrary() {
			source.Capacity = stored.Capacity
		}
		p.Sources = append(p.Sources, source)
	}
	return nil
}
