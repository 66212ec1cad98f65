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
	if s.question.Radius > 0 {
		found.Input = s.net.Store(found.Input, s.near(row))
	}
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
				if (faults != nil || other.rows.input(row) != nil) && c.rows.Verdicts[row] == Certified && s.net.Allows(c.count, faults) && s.clearlyBreaks(row, other.rows.input(row), faults) {
					return fmt.Errorf("%w (faults %s break row %d)", ErrUnsound, faults, row)
				}
			}
		}
	}
	return s.auditBreaches()
}

// auditBreaches holds each breach against the covers of its region, for every count that allows it.
func (s *prover) auditBreaches() error {
	for _, found := range s.propertySearches {
		b := found.closest
		for _, p := range s.propertySearches {
			if found.broken && b.Region < len(p.covers) && p.covers[b.Region].Bound() <= strictlyAhead && s.net.Allows(p.count, b.Faults) && s.clearlyUnsafe(b) {
				return fmt.Errorf("%w (faults %s reach the unsafe set of region %d)", ErrUnsound, b.Faults, b.Region)
			}
		}
	}
	return nil
}

// clearlyUnsafe reports whether a breach lies deeper than its replay can round.
func (s *prover) clearlyUnsafe(b *Breach) bool {
	if b.Depth == fault.Broken {
		return true
	}
	unsafe, off := s.question.Property.Regions[b.Region].Unsafe, s.outputRadius(b.Faults, b.Input)
	return unsafe.Depth(func(c int) float64 {
		excess := unsafe.Conditions[c].Excess(b.Outputs)
		for k, weight := range unsafe.Conditions[c].Weights {
			excess -= math.Abs(weight) * (off[k] + rounding.Proof.Sum(len(off), math.Abs(b.Outputs[k])))
		}
		return excess
	}) > 0
}

// witnessBeats reports whether the witness exceeds a bound by more than its replay can round.
func (e *errorSearch) witnessBeats(bound float64) bool {
	return e.witness != nil && e.witnessed() > bound && e.goal.Weigh(e.leastChanges(e.witness)) > bound
}

// leastChanges is a witness's changes, less all that its replay can have rounded.
func (s *prover) leastChanges(w *Witness) []float64 {
	least := slices.Clone(w.Changes)
	for _, faults := range []fault.Set{nil, w.Faults} {
		for k, radius := range s.outputRadius(faults, w.Input) {
			least[k] = max(least[k]-radius, 0)
		}
	}
	return least
}

// outputRadius bounds how far each returned output of a replay is from the exact one.
func (s *prover) outputRadius(faults fault.Set, input []float64) []float64 {
	var logits, off []models.Interval
	radius := replayRadius(s.question.Network, faults, input)
	for k, logit := range faults.Eval(s.question.Network, input) {
		logits, off = append(logits, models.Point(logit)), append(off, models.Interval{Lo: -radius[k], Hi: radius[k]})
	}
	bound.NewTarget(s.question.Network, models.Exact).HeadChange(radius, logits, off)
	return radius
}

func (s *prover) clearlyBreaks(row int, input []float64, faults fault.Set) bool {
	if input == nil {
		input = s.question.Rows.Row(row)
	}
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
