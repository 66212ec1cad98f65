package inject

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"ftnet/internal/parallel"
	"ftnet/models"
	"ftnet/models/fault"
)

// maxListed is the most faults that a [Trial] spells out.
const maxListed = 200

// Trial is one fault set at the row where it did most harm.
type Trial struct {
	Number int64 `json:"trial"` // from 0
	Row    int   `json:"row"`   // from 0
	// Deviation is the largest change of an output, replayed in float64. It is nil if not finite.
	Deviation  *float64 `json:"deviation"`
	FaultCount int      `json:"fault_count"`
	// Faults lists the first of them. A neuron or synapse is as [fault.Fault.String] writes it,
	// a weight starts with "w", and "^" comes before each flipped bit.
	Faults []string `json:"faults"`
	// Plain says that Faults is complete and that [fault.ParseSet] reads it.
	Plain bool `json:"plain"`
}

// describe replays the trials that were kept, and fills in their faults.
func (s *sampler) describe(rows models.Matrix, t *tally) {
	var trials []*Trial
	for _, list := range [][]kept{t.Worst, t.Broken} {
		for i := range list {
			trials = append(trials, &list[i].Trial)
		}
	}
	parallel.For(len(trials), func(_, i int) {
		trial := trials[i]
		hits := s.drawer().draw(nil, trial.Number, trial.Row)
		if deviation := s.deviation(hits, rows.Row(trial.Row)); models.Finite(deviation) {
			trial.Deviation = &deviation
		}
		trial.FaultCount = len(hits)
		trial.Plain = len(hits) <= maxListed && !slices.ContainsFunc(hits, func(h hit) bool { return h.effect == setWeight || h.flips != 0 })
		for _, h := range hits[:min(len(hits), maxListed)] {
			trial.Faults = append(trial.Faults, h.String())
		}
	})
}

func (h hit) String() string {
	var text strings.Builder
	f := fault.Fault{Layer: int(h.layer), Neuron: int(h.neuron), Synapse: h.onConnection(), From: int(h.from), Value: h.value}
	if h.effect != setWeight && h.flips == 0 {
		return f.String()
	}
	text.WriteString(f.Site().String())
	for flips := h.flips; flips != 0; flips &= flips - 1 {
		fmt.Fprintf(&text, "^%d", bits.TrailingZeros32(flips))
	}
	if h.effect == setWeight {
		return fmt.Sprintf("w%s=%v", &text, h.value)
	}
	return text.String()
}
