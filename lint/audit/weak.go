package audit

import (
	"cmp"
	"slices"
)

// MostHarmed lists the layers where a fault was seen to do most: by a proof's witnesses, or on average in a
// campaign. It is nil where nothing sets any layer apart.
func (r *Result) MostHarmed() (layers []int) {
	harm := map[int]float64{}
	for i, layer := range r.Layers {
		if layer.WitnessError != nil && !layer.Faultless() {
			harm[i+1] = *layer.WitnessError
		}
	}
	if c := r.Campaign; c != nil {
		for _, run := range c.Runs {
			for _, part := range run.Layers {
				if seen := cmp.Or(part.Harm(), part.Mean); seen != nil {
					harm[*part.Layer] = max(harm[*part.Layer], *seen)
				}
			}
		}
	}
	most := 0.0
	for _, seen := range harm {
		most = max(most, seen)
	}
	for l, seen := range harm {
		if seen == most {
			layers = append(layers, l)
		}
	}
	if len(layers) == len(harm) {
		return nil
	}
	return slices.Sorted(slices.Values(layers))
}

// Intolerant lists the layers in which not even one fault is proved to meet the requirement.
func (r *Result) Intolerant() (layers []int) {
	for i, layer := range r.Layers {
		if n := layer.ToleratedProved; n != nil && *n == 0 && !layer.Faultless() && !r.Terms.OnlyRate() {
			layers = append(layers, i+1)
		}
	}
	return layers
}
