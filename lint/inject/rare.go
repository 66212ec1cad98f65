package inject

import (
	"slices"

	"ftnet/models/fault"
)

// rareChance is the probability of a fault in a set below which a campaign draws only sets that have one.
const rareChance = 0.1

func (s *sampler) findChances() {
	later := 0.0
	for i := len(s.pools) - 1; i >= 0; i-- {
		own := s.pools[i].chanceOfAny()
		later = own + (1-own)*later
		s.pools[i].chanceFromHere = later
	}
}

// chanceOfAny is the probability that a set has a drawn fault.
func (s *sampler) chanceOfAny() float64 {
	if len(s.pools) == 0 {
		return 0
	}
	return s.pools[0].chanceFromHere
}

// FaultsAreRare reports whether so few of the plan's sets have a fault that it should be [Plan.NeverEmpty].
func (s *Subject) FaultsAreRare(plan Plan) bool {
	if plan.List != nil || plan.Uses(fault.Model.Transient) || slices.ContainsFunc(plan.Sources, func(s fault.Hypothesis) bool { return s.Count.Total() > 0 }) {
		return false
	}
	drawn, err := s.sampler(plan) // the campaign itself meets any error
	return err == nil && drawn.chanceOfAny() > 0 && drawn.chanceOfAny() < rareChance
}

// mayMissRuin reports whether a few sites may do most of the harm and yet be missed by thousands of
// trials, as the high bits of the last layer can.
func (p *Plan) mayMissRuin() bool {
	return p.NeverEmpty || slices.ContainsFunc(p.Sources, func(s fault.Hypothesis) bool {
		return !Everywhere(s) && (s.Model.OnStored() || s.Model.Effect() == fault.Flip || s.Model.Target() == fault.OnNeuron && p.Strikes(Outputs))
	})
}
