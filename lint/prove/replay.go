package prove

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"ftnet/internal/rounding"
	"ftnet/lint/bound"
	"ftnet/lint/prove/internal/attack"
	"ftnet/lint/prove/internal/prepared"
	"ftnet/models"
	"ftnet/models/fault"
)

// ErrUnsound is behind the error for a witness that beats a proved bound by more than its replay
// can round. No answer of such a run can be trusted.
var ErrUnsound = errors.New("internal error: a witness beats a proved bound, so nothing is certified. This is a bug in ftnet: please report it with the model and the command")

func (s *prover) witnessOf(found attack.Found, row int) *Witness {
	faults := found.Faults.Sorted()
	s.work += int64(2 * s.net.MultiplyAdds() * prepared.CostScalar)
	changes := faults.Changes(s.net.Network, found.Input)
	return &Witness{Input: slices.Clone(found.Input), Row: row, Faults: faults, Error: slices.Max(changes), Changes: changes}
}

// audit holds every bound against its witness, and every certified row against the attacks on it.
func (s *prover) audit() error {
	for _, e := range s.errorSearches {
		if e.witness != nil && e.witnessed() > e.proved() && e.goal.Weigh(s.leastChanges(e.witness)) > e.proved() {
			return fmt.Errorf("%w (faults %s do %v, over the bound %v)", ErrUnsound, e.witness.Faults, e.witnessed(), e.proved())
		}
	}
	for _, c := range s.classSearches {
		for _, other := range s.classSearches {
			for row, faults := range other.rows.Attacks {
				if faults != nil && c.rows.Verdicts[row] == Certified && c.count.Allows(faults) && s.clearlyBreaks(row, faults) {
					return fmt.Errorf("%w (faults %s break row %d)", ErrUnsound, faults, row)
				}
			}
		}
	}
	return nil
}

// leastChanges is a witness's changes, less all that its replay can have rounded.
func (s *prover) leastChanges(w *Witness) []float64 {
	least := slices.Clone(w.Changes)
	exact := bound.NewTarget(s.net.Network, s.shape, models.Exact)
	for _, faults := range []fault.Set{nil, w.Faults} {
		var logits, off []models.Interval
		radius := replayRadius(s.net.Network, faults, w.Input)
		for k, logit := range faults.Eval(s.net.Network, w.Input) {
			logits, off = append(logits, models.Point(logit)), append(off, models.Interval{Lo: -radius[k], Hi: radius[k]})
		}
		exact.HeadChange(radius, logits, off)
		for k := range least {
			least[k] = max(least[k]-radius[k], 0)
		}
	}
	return least
}

func (s *prover) clearlyBreaks(row int, faults fault.Set) bool {
	input := s.question.Rows.Row(row)
	return s.question.Margin(faults.Eval(s.net.Network, input), row) < -2*slices.Max(replayRadius(s.net.Network, faults, input))
}

// replayRadius bounds how far each logit of [fault.Set.Eval] is from the exact one.
func replayRadius(net *models.Network, faults fault.Set, input []float64) []float64 {
	values, radius := input, make([]float64, len(input))
	for l := 1; l <= len(net.Layers); l++ {
		layer := net.Layer(l)
		outputs, next := faults.Eval(&models.Network{Layers: net.Layers[:l]}, input), make([]float64, layer.Out)
		for i := range next {
			size, moved := 0.0, 0.0
			if !layer.Radial() {
				size = math.Abs(layer.Bias[i])
			}
			for j, value := range values {
				size, moved = size+math.Abs(layer.Term(i, j, value)), moved+math.Abs(layer.Row(i)[j])*radius[j]
			}
			for _, f := range faults {
				if f.Synapse && f.Layer == l && f.Neuron == i {
					size += math.Abs(layer.Term(i, f.From, f.Value))
				}
			}
			next[i] = layer.Activation.K()*(moved+rounding.Proof.Sum(layer.In, size)) + rounding.Proof.Activation(size, math.Abs(outputs[i]))
		}
		values, radius = outputs, next
	}
	return radius
}
