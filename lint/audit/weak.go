package audit

import (
	"cmp"
	"maps"
	"slices"

	"ftnet/lint/prove"
	"ftnet/models/fault"
)

// MostHarmed lists the layers where faults were seen to do most, and says whether that is sampled or witnessed.
// It goes by the evidence that is nearest to the requirement, and is nil where none sets any layer apart.
func (r *Result) MostHarmed() (layers []int, sampled bool) {
	for i, measure := range []func(harm map[int]float64){r.harmOfBreaks, r.harmOfWitnesses, r.harmOfCampaigns, r.harmOfFlips} {
		harm := map[int]float64{}
		measure(harm)
		most := slices.Max(append(slices.Collect(maps.Values(harm)), 0))
		all := len(harm)
		maps.DeleteFunc(harm, func(_ int, seen float64) bool { return seen < most })
		if most > 0 && (i == 0 || len(harm) < all) {
			return slices.Sorted(maps.Keys(harm)), i > 1
		}
	}
	return nil, false
}

// harmOfBreaks counts the faults that broke rows or a property. Drift is everywhere, and so points nowhere.
func (r *Result) harmOfBreaks(harm map[int]float64) {
	count := func(faults fault.Set) {
		for _, f := range faults {
			if !f.Drifts() {
				harm[f.Layer]++
			}
		}
	}
	if s := r.Safety(); s != nil && s.Verdict == prove.Violated {
		count(s.Closest.Faults)
	}
	if r.Requirement != nil && (r.Terms.MinCertifiedAccuracy != nil || r.Terms.Budget == nil) && r.Terms.Drift == 0 {
		for _, attack := range r.Requirement.Attacks {
			faults, _ := fault.ParseSet(attack.Faults) // ftlint wrote them
			count(faults)
		}
	}
}

func (r *Result) harmOfWitnesses(harm map[int]float64) {
	for i, layer := range r.Layers {
		if layer.WitnessError != nil && !layer.Faultless() {
			harm[i+1] = *layer.WitnessError
		}
	}
}

func (r *Result) harmOfCampaigns(harm map[int]float64) {
	for _, run := range cmp.Or(r.Campaign, &Campaign{}).Runs {
		for _, part := range run.Layers {
			if seen := cmp.Or(part.Harm(), part.Mean); seen != nil && (run.Sparse() || len(run.Layers) == 1) {
				harm[*part.Layer] = max(harm[*part.Layer], *seen)
			}
		}
	}
}

func (r *Result) harmOfFlips(harm map[int]float64) {
	for _, cell := range cmp.Or(r.Harm, &Harm{}).Cells {
		harm[cell.Layer] = max(harm[cell.Layer], cell.Largest)
	}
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
