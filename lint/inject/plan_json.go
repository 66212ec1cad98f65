package inject

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"ftnet/models/fault"
)

// storedPlan is a plan as results, shards and replay commands have it. The particulars of each effect
// stand once, and a source has its own only where they differ.
type storedPlan struct {
	Sources  []storedSource `json:"sources"`
	Layers   []int          `json:"layers,omitempty"`
	Capacity float64        `json:"capacity,omitempty"`
	StuckAt  float64        `json:"stuck_at,omitempty"`
	Noise    float64        `json:"noise,omitempty"`
	Relative bool           `json:"relative_noise,omitempty"`
	Bits     []int          `json:"bits,omitempty"`
	plainPlan
	Protected []protectedTensor `json:"protected,omitempty"`
}

// plainPlan has none of Plan's methods.
type plainPlan Plan

type storedSource struct {
	Model   fault.Model   `json:"model"`
	Count   fault.Count   `json:"count,omitempty"`
	Rate    float64       `json:"rate,omitempty"`
	Unit    fault.Unit    `json:"unit,omitempty"`
	Layers  []int         `json:"layers,omitempty"`
	Drift   float64       `json:"drift,omitempty"`
	StuckAt string        `json:"stuck_at,omitempty"`
	Noise   *fault.Spread `json:"noise,omitempty"`
	Bits    *fault.Bits   `json:"bits,omitempty"`
}

// protectedTensor has masks of bits: that of all its values, and those of single ones.
type protectedTensor struct {
	Layer  int            `json:"layer"`
	Store  fault.Store    `json:"store"`
	Nth    int            `json:"nth,omitempty"`
	All    uint32         `json:"all,omitempty"`
	Values map[int]uint32 `json:"values,omitempty"`
}

// usual is the behaviour of a source that has no particulars of its own.
func (p *storedPlan) usual(model fault.Model) fault.Behaviour {
	b := fault.Behaviour{Model: model}
	switch model.Effect() {
	case fault.AnyValue:
		b.Capacity = p.Capacity
	case fault.Stuck:
		b.StuckAt, _ = fault.ParseLevels(fmt.Sprint(p.StuckAt)) // JSON's numbers are finite
	case fault.Noise:
		b.Noise = fault.Spread{Size: p.Noise, Relative: p.Relative}
	case fault.Flip:
		for _, bit := range p.Bits {
			b.Bits.Numbered |= 1 << uint(bit)
		}
	}
	return b
}

// MarshalJSON writes the stored form.
func (p Plan) MarshalJSON() ([]byte, error) {
	stored := storedPlan{Sources: []storedSource{}, Layers: p.Layers, Capacity: p.Capacity(), plainPlan: plainPlan(p)}
	for _, s := range slices.Backward(p.Sources) {
		switch s.Model.Effect() {
		case fault.Stuck:
			stored.StuckAt, _ = strconv.ParseFloat(string(s.StuckAt), 64) // 0 unless it is one number
		case fault.Noise:
			stored.Noise, stored.Relative = s.Noise.Size, s.Noise.Relative
		case fault.Flip:
			stored.Bits = slices.DeleteFunc(numbers(32), func(bit int) bool { return s.Bits.Numbered>>bit&1 == 0 })
		}
		if s.Protection != nil {
			stored.Protected = listProtected(s.Protection)
		}
	}
	for _, s := range p.Sources {
		own, usual := storedSource{Model: s.Model, Count: s.Count, Rate: s.Rate, Unit: s.Unit, Layers: s.Layers, Drift: s.Drift}, stored.usual(s.Model)
		if s.StuckAt != usual.StuckAt {
			own.StuckAt = s.StuckAt.String()
		}
		if s.Noise != usual.Noise {
			own.Noise = &s.Noise
		}
		if s.Bits != usual.Bits {
			own.Bits = &s.Bits
		}
		stored.Sources = append(stored.Sources, own)
	}
	return json.Marshal(stored)
}

func numbers(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

func listProtected(p *fault.Protection) (list []protectedTensor) {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(p.Tensors)), maps.Keys(p.Values))
	slices.SortFunc(ids, func(a, b fault.TensorID) int { return cmp.Or(a.Layer-b.Layer, int(a.Store)-int(b.Store), a.Nth-b.Nth) })
	for _, id := range slices.Compact(ids) {
		list = append(list, protectedTensor{id.Layer, id.Store, id.Nth, p.Tensors[id], p.Values[id]})
	}
	return list
}

// UnmarshalJSON reads what MarshalJSON writes.
func (p *Plan) UnmarshalJSON(data []byte) (err error) {
	var stored storedPlan
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*p = Plan(stored.plainPlan)
	p.Layers = stored.Layers
	protection := &fault.Protection{Tensors: map[fault.TensorID]uint32{}, Values: map[fault.TensorID]map[int]uint32{}}
	for _, t := range stored.Protected {
		id := fault.TensorID{Layer: t.Layer, Store: t.Store, Nth: t.Nth}
		protection.Tensors[id], protection.Values[id] = t.All, t.Values
	}
	for _, s := range stored.Sources {
		source := fault.Hypothesis{Behaviour: stored.usual(s.Model), Count: s.Count, Rate: s.Rate, Layers: s.Layers}
		source.Unit, source.Drift = s.Unit, s.Drift
		source.Noise, source.Bits = *cmp.Or(s.Noise, new(source.Noise)), *cmp.Or(s.Bits, new(source.Bits))
		if s.StuckAt != "" && err == nil {
			source.StuckAt, err = fault.ParseLevels(s.StuckAt)
		}
		if s.Model.OnStored() && stored.Protected != nil {
			source.Protection = protection
		}
		p.Sources = append(p.Sources, source)
	}
	return err
}
