package inject

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"sync"

	"ftnet/internal/parallel"
	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/changes/byrow"
	"ftnet/models/fault"
	"ftnet/models/fold"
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
	// a weight starts with "w", a bias is its tensor's name and an index, and
	// "^" comes before each flipped bit.
	Faults []string `json:"faults"`
	// Plain says that Faults is complete and that [fault.ParseSet] reads it.
	Plain bool `json:"plain"`
}

// describe replays the trials that were kept on the network as it is stored, and fills in their faults.
func (s *Subject) describe(evaluated *sampler, totals *Totals) (err error) {
	stored := evaluated
	if evaluated.net != s.stored.net {
		stored, err = newSampler(s.stored.net, s.Rows, evaluated.Plan)
	}
	if err == nil {
		totals.Unfolded = fold.Network(stored.net, false) != stored.net
		stored.describe(s.Rows, &totals.Tally)
	}
	return err
}

func (s *sampler) describe(rows models.Matrix, t *tally) {
	var trials []*Trial
	for _, list := range [][]kept{t.Worst, t.Broken} {
		for i := range list {
			trials = append(trials, &list[i].Trial)
		}
	}
	deviation := s.deviation
	if byrow.Suits(s.net) && len(trials) > 0 { // the plain evaluation would take longer than most campaigns
		deviation = s.deviationByRow()
	}
	parallel.For(len(trials), func(_, i int) {
		trial := trials[i]
		hits := s.drawer().draw(nil, trial.Number, trial.Row)
		if largest := deviation(hits, rows.Row(trial.Row)); models.Finite(largest) {
			trial.Deviation = &largest
		}
		trial.FaultCount = len(hits)
		trial.Plain = len(hits) <= maxListed && !slices.ContainsFunc(hits, func(h changes.Hit) bool { return !s.plain(&h) })
		for _, h := range hits[:min(len(hits), maxListed)] {
			trial.Faults = append(trial.Faults, s.spell(&h))
		}
	})
}

// deviationByRow is [sampler.deviation] on the evaluator of single rows, in float64 or in integers.
func (s *sampler) deviationByRow() func([]changes.Hit, []float64) float64 {
	prepared, err := byrow.Prepare(s.net, byrow.Options{Codings: s.scope().Codings})
	if err != nil {
		return s.deviation
	}
	evaluators := sync.Pool{New: func() any { return prepared.NewEvaluator() }}
	return func(hits []changes.Hit, input []float64) float64 {
		e := evaluators.Get().(*byrow.Evaluator)
		defer evaluators.Put(e)
		healthy, faulty := slices.Clone(e.Enter(input)), e.Run(hits)
		if faulty == nil {
			return 0
		}
		return s.largestChange(healthy, slices.Clone(faulty))
	}
}

// plain reports whether a [fault.Fault] can stand for the hit.
func (s *sampler) plain(h *changes.Hit) bool {
	l := s.layerOf(h)
	return h.Kind == changes.SetSynapse || h.Kind == changes.SetNeuron && l >= 1 && l <= s.depth
}

func (s *sampler) spell(h *changes.Hit) string {
	f := fault.Fault{Layer: s.layerOf(h), Neuron: int(h.To), Channel: h.Channel, Synapse: !h.OnNeuron(), From: int(h.From), Value: h.Value}
	flips := ""
	for rest := h.Flips; rest != 0; rest &= rest - 1 {
		flips += fmt.Sprint("^", bits.TrailingZeros32(rest))
	}
	switch h.Kind {
	case changes.FlipNeuron:
		return f.Site().String() + flips
	case changes.SetWeight:
		return fmt.Sprintf("w%s%s=%v", f.Site(), flips, h.Value)
	case changes.SetBias:
		o := s.net.Node(int(h.Node)).Op
		name := cmp.Or(o.Parameters()[h.Parameter].Name, fmt.Sprintf("%s%d.%d", o.Kind(), f.Layer, h.Parameter))
		return fmt.Sprintf("%s[%d]%s=%v", name, h.To, flips, h.Value)
	default:
		return f.String()
	}
}
