package harden

import "ftnet/lint/prove"

// candidate is a part of the order, and how far its proof was from the budget.
type candidate struct {
	added    int
	distance float64
}

// outgrowsProof reports whether copies now cost an unfinished proof more than they gain it: the faults that are
// seen are far within the budget, and yet the bound is worse than with fewer. It keeps the closest candidate so far.
func (s *search) outgrowsProof(a prove.Answer, added int, closest *candidate) bool {
	const farWithin = 1.0 / 8
	if a.Verdict != prove.Unknown || s.Budget == nil || s.labels != nil || s.Property != nil {
		return false
	}
	if distance := s.distance(a); distance <= closest.distance {
		*closest = candidate{added, distance}
		return false
	}
	witness := s.worstWitness(a)
	return s.unfinished && (witness == nil || s.shareOf(witness) < farWithin)
}

// tighterProof names the limit that the proofs ran under.
func (s *search) tighterProof() string {
	if s.Limits.Work > 0 {
		return "raise --work-limit, or narrow the input range."
	}
	return "raise --time-limit, or narrow the input range."
}
