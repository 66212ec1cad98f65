package inject

import (
	"math"
	"slices"

	"ftnet/internal/parallel"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/changes"
	"ftnet/models/changes/byrow"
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
	// Faults lists the first of them, as [fault.Fault.String] writes them.
	Faults []string `json:"faults"`
	// Plain says that Faults is complete, and that as a [fault.Set] it replays the trial.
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
	for _, list := range [][]kept{t.Worst, t.Broken, t.Weakest} {
		for i := range list {
			trials = append(trials, &list[i].Trial)
		}
	}
	if trials == nil {
		return
	}
	var prepared *byrow.Network
	if byrow.Suits(s.net) && !s.runsWhole() { // the plain evaluation would take longer than most campaigns
		prepared, _ = byrow.Prepare(s.net, byrow.Options{Codings: s.scope().Codings}) // the campaign has met any error
	}
	evaluators := make([]*byrow.Evaluator, parallel.Workers())
	parallel.For(len(trials), func(worker, i int) {
		trial, d := trials[i], s.drawer()
		hits, input := d.draw(nil, trial.Number, trial.Row), rows.Row(trial.Row)
		var healthy, faulty []float64
		if prepared == nil {
			healthy, faulty = s.strike(nil).run(input, nil), s.strike(hits).run(input, d.noiseAt(trial.Number, trial.Row))
		} else {
			if evaluators[worker] == nil {
				evaluators[worker] = prepared.NewEvaluator()
			}
			healthy, faulty = slices.Clone(evaluators[worker].Enter(input)), slices.Clone(evaluators[worker].Run(hits))
		}
		set := s.setOf(hits[:min(len(hits), maxListed)])
		trial.FaultCount, trial.Plain = len(hits), len(hits) <= maxListed && s.noise == nil && !slices.ContainsFunc(hits, s.flipsOtherwise)
		if largest := s.largestChange(healthy, faulty); models.Finite(largest) {
			trial.Deviation = &largest
		} else if trial.Plain { // a set's sums do not overflow as float32's do
			trial.Plain = set.Breaks(batch.Outputs(s.net, rows.Slice(trial.Row, trial.Row+1), set).Values)
		}
		for _, f := range set {
			trial.Faults = append(trial.Faults, f.String())
		}
	})
}

// largestChange is that of what the model returns. It overwrites the logits. Faulty ones that are nil have not changed.
func (s *sampler) largestChange(healthy, faulty []float64) (largest float64) {
	if faulty == nil {
		return 0
	}
	if slices.ContainsFunc(faulty, func(y float64) bool { return !models.Finite(y) }) {
		return math.NaN() // whatever the head makes of it
	}
	s.net.Head.Apply(healthy)
	s.net.Head.Apply(faulty)
	for k, y := range faulty {
		largest = max(largest, math.Abs(y-healthy[k]))
	}
	return largest
}

// flipsOtherwise reports whether a hit flips a neuron's bits in another format than its notation would.
func (s *sampler) flipsOtherwise(h changes.Hit) bool {
	return h.Kind == changes.FlipNeuron && s.valuesCoding(s.net, int(h.Node)) != s.net.Held(int(h.Node))
}
