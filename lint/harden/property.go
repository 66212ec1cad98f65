package harden

import (
	"context"
	"fmt"
	"math"
	"slices"

	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/property"
)

// This file has what the search does for a property, and for a radius around rows.

var (
	errUnsafeWhenHealthy = fmt.Errorf("%w: the network breaks the property with no fault at all, and copies compute the same function. Retrain it", ErrCannotHelp)
	errTooNoisy          = fmt.Errorf("%w: the radius alone breaks too many rows, and copies compute the same function. Ask for less, or retrain", ErrCannotHelp)
)

// checkHealthy refuses a property or a radius that is seen to fail with no fault.
func (s *search) checkHealthy(ctx context.Context) error {
	if s.Property == nil && (s.Radius == 0 || s.MinAccuracy == nil) {
		return nil
	}
	q := s.Question
	q.Network, q.Hypothesis, q.Budget = s.asked(s.given), fault.Hypothesis{Behaviour: fault.Behaviour{Model: fault.Crash}, Count: fault.Count{0}}, nil
	answer, _, err := prove.Decide(ctx, q, s.Limits)
	switch {
	case err != nil || answer.Verdict != prove.Violated:
		return err
	case s.Property != nil:
		return errUnsafeWhenHealthy
	}
	return errTooNoisy
}

// sampleRegions draws the sample from the regions. A budget keeps its own inputs beside them.
func (s *search) sampleRegions(size int) {
	if s.Budget == nil {
		s.chosenOn = models.Matrix{Cols: s.probes.Cols}
	}
	s.unsafe = make([]*property.Unsafe, s.chosenOn.Rows)
	order := s.rng.Perm(len(s.Property.Regions))
	for i := range min(size, boxPoints) {
		region := s.Property.Regions[order[i%len(order)]]
		s.addToSample(region.Box.Sample(s.rng), region.Unsafe)
	}
}

// addToSample takes the unsafe set of the input's region, or nil if only its error counts.
func (s *search) addToSample(input []float64, unsafe *property.Unsafe) {
	s.chosenOn.Rows, s.chosenOn.Values = s.chosenOn.Rows+1, append(s.chosenOn.Values, input...)
	if s.Property != nil {
		s.unsafe = append(s.unsafe, unsafe)
	}
}

// wayIn is the share of the way from the healthy outputs to some clause that the faulty ones have gone. Several faults
// may each meet another of its conditions, so for those it is the mean share of the conditions that are not met.
func wayIn(unsafe *property.Unsafe, healthy, faulty []float64, several bool) (furthest float64) {
	for _, clause := range unsafe.Clauses {
		room, depth, shares, unmet := 0.0, math.Inf(1), 0.0, 0
		for _, c := range clause {
			before, after := unsafe.Conditions[c].Excess(healthy), unsafe.Conditions[c].Excess(faulty)
			room, depth = max(room, -before), min(depth, after)
			if before < 0 {
				shares, unmet = shares+max(1-after/before, 0), unmet+1
			}
		}
		switch {
		case unmet == 0: // no copy helps there
		case several:
			furthest = max(furthest, shares/float64(unmet))
		default:
			furthest = max(furthest, 1+depth/room)
		}
	}
	return furthest
}

// respondToBreach adds copies until no fault reaches the unsafe set on the sample, which the breach joins.
// Where there was no breach and no proof either, it leaves the proof more room.
func (s *search) respondToBreach(ctx context.Context, safety *prove.Safety) error {
	const afterBreach, afterUnknown = 0.97, 0.8
	before, actual := len(s.order), 1.0
	if b := safety.Closest; b != nil {
		unsafe, healthy := s.Property.Regions[b.Region].Unsafe, s.Network.Eval(b.Input)
		s.Network.Head.Apply(healthy)
		if unsafe.Contains(healthy) {
			return errUnsafeWhenHealthy
		}
		s.addToSample(b.Input, unsafe)
		if gone := wayIn(unsafe, healthy, b.Outputs, s.Count.Total() > 1); gone > 1 {
			actual = min(gone, 2)
		}
	}
	s.replan(ctx)
	stress, _ := s.planner.worstCase()
	target := afterBreach * min(stress/actual, 1) // the sample misses what faults do together
	if safety.Verdict == prove.Unknown {
		target = afterUnknown * min(stress, 1)
	}
	s.grow(ctx, func() bool {
		stress, _ := s.planner.worstCase()
		return stress > target || len(s.order) == before
	})
	return nil
}

// sampleAttacks adds the inputs near rows at which faults broke them, where there is less margin than at the rows.
// It reports whether there were any.
func (s *search) sampleAttacks(rows *prove.RowVerdicts) (added bool) {
	room := s.sampleSize() / 4
	for row, input := range rows.Inputs {
		_, held := slices.BinarySearch(s.heldOut, row)
		if input == nil || held || room == 0 || s.Margin(s.Network.Eval(input), row) <= 0 {
			continue
		}
		s.addToSample(input, nil)
		s.labels, room, added = append(s.labels, s.Labels[row]), room-1, true
	}
	return added
}
