package prove

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"ftnet/internal/rounding"
	"ftnet/lint/bound"
	"ftnet/lint/prove/internal/attack"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// ErrUnsound is behind the error for a witness that beats a proved bound by more than its replay
// can round. No answer of such a run can be trusted.
var ErrUnsound = errors.New("internal error: a witness beats a proved bound, so nothing is certified. This is a bug in ftnet: please report it with the model and the command")

func (s *prover) witnessOf(found attack.Found, row int) *Witness {
	faults := found.Faults.Sorted()
	s.work += int64(2 * s.net.MultiplyAdds * prepared.CostScalar)
	changes := faults.Changes(s.question.Network, found.Input)
	return &Witness{Input: slices.Clone(found.Input), Row: row, Faults: faults, Error: slices.Max(changes), Changes: changes}
}

// audit holds every bound against its witness, and every certified row against the attacks on it.
func (s *prover) audit() error {
	for _, e := range s.errorSearches {
		if e.witnessBeats(e.proved()) {
			return fmt.Errorf("%w (faults %s do %v, over the bound %v)", ErrUnsound, e.witness.Faults, e.witnessed(), e.proved())
		}
	}
	for _, c := range s.classSearches {
		for _, other := range s.classSearches {
			for row, faults := range other.rows.Attacks {
				if faults != nil && c.rows.Verdicts[row] == Certified && s.net.Allows(c.count, faults) && s.clearlyBreaks(row, faults) {
					return fmt.Errorf("%w (faults %s break row %d)", ErrUnsound, faults, row)
				}
			}
		}
	}
	return nil
}

// witnessBeats reports whether the witness exceeds a bound by more than its replay can round.
func (e *errorSearch) witnessBeats(bound float64) bool {
	return e.witness != nil && e.witnessed() > bound && e.goal.Weigh(e.leastChanges(e.witness)) > bound
}

// leastChanges is a witness's changes, less all that its replay can have rounded.
func (s *prover) leastChanges(w *Witness) []float64 {
	least := slices.Clone(w.Changes)
	exact := bound.NewTarget(s.question.Network, models.Exact)
	for _, faults := range []fault.Set{nil, w.Faults} {
		var logits, off []models.Interval
		radius := replayRadius(s.question.Network, faults, w.Input)
		for k, logit := range faults.Eval(s.question.Network, w.Input) {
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
	return s.question.Margin(faults.Eval(s.question.Network, input), row) < -2*slices.Max(replayRadius(s.question.Network, faults, input))
}

// replayRadius bounds how far each logit of [fault.Set.Eval] is from the exact one.
func replayRadius(net *models.Network, faults fault.Set, input []float64) []float64 {
	values := faults.Values(net, input)
	net, placed := faults.Place(net)
	radii := [][]float64{make([]float64, len(input))}
	for l := 1; l <= len(net.Nodes); l++ {
		node := net.Node(l)
		received, off := models.Received(node, values, nil), models.Received(node, radii, nil)
		around, sums := make([]models.Interval, len(received)), make([]models.Interval, node.Width())
		for j, value := range received {
			around[j] = models.Point(value).Widen(off[j])
		}
		// An enclosure is rounded outward by more than the plain evaluation can round.
		op.Enclose(node.Op, sums, around)
		radius := make([]float64, len(sums))
		for _, f := range placed[l] {
			if f.Synapse {
				radius[f.Neuron] += rounding.Proof.Sum(len(received), math.Abs(node.Op.(models.Connected).Term(f.Neuron, f.From, f.Value)))
			}
		}
		for i, sum := range sums {
			radius[i] = node.Activation.K()*(radius[i]+sum.Width()) + rounding.Proof.Activation(sum.Magnitude(), math.Abs(values[l][i]))
		}
		radii = append(radii, radius)
	}
	return radii[len(net.Nodes)]
}
