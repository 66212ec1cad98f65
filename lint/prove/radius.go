package prove

import (
	"math/rand/v2"

	"ftnet/internal/rounding"
	"ftnet/lint/prove/internal/attack"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/property"
)

// Under a radius each row is a region, and keeping its class is a property of that region.

// unseat is the goal of reaching logits in which some rival is level with a class, or ahead of it.
func (s *prover) unseat(class int) *prepared.Goal {
	rivals, unsafe := prepared.Goal{Class: class, Rectified: s.question.Rectified}, &property.Unsafe{}
	for d := range rivals.Directions(s.net.Outputs()) {
		weights := make([]float64, s.net.Outputs())
		rivals.Direction(weights, d)
		unsafe.Conditions, unsafe.Clauses = append(unsafe.Conditions, property.Condition{Weights: weights}), append(unsafe.Clauses, []int{d})
	}
	return &prepared.Goal{Class: prepared.NoClass, Unsafe: unsafe}
}

// near is the inputs within the radius of a row that the file can take. A value with none so near stays as it is.
func (s *prover) near(row int) models.Box {
	values, radius := s.question.Rows.Row(row), s.question.Radius
	box := make(models.Box, len(values))
	for j, x := range values {
		limits := s.net.Box[j].Hull(models.Point(x))
		box[j] = models.Interval{Lo: limits.Clamp(rounding.AddUp(x, -radius)), Hi: limits.Clamp(-rounding.AddUp(-x, -radius))}
	}
	storable := s.net.Storable(box)
	for j, v := range storable {
		if !box[j].Contains(v.Lo) {
			storable[j] = models.Point(values[j])
		}
	}
	return storable
}

// input is where the attack on a row was, or nil for the row itself.
func (r *RowVerdicts) input(row int) []float64 {
	if r.Inputs == nil {
		return nil
	}
	return r.Inputs[row]
}

func (r *RowVerdicts) setInput(row int, input []float64) {
	if input != nil {
		r.Inputs[row] = input
	}
}

const roomForRow = 2 << 20

// advanceNoisyRow is [worker.advanceRow] under a radius. Each turn starts with attacks, which cost less than a bound.
func (w *worker) advanceNoisyRow(t *rowSearch, count fault.Count) {
	a := aim{goal: w.classGoal(t.row), count: count, enough: strictlyAhead, within: w.near(t.row)}
	rng := rand.New(rand.NewPCG(w.seed(t.row), uint64(t.turns)))
	broken := w.breaksRow(t, w.approach(a, a.within, t.turns, rng), a)
	for !broken && w.meter.Spent < t.spent/32 && !w.meter.Halted() {
		broken = w.breaksRow(t, w.approach(a, a.within, t.turns, rng), a)
	}
	t.turns++
	for first := true; !broken && t.open.Len() > 0 && (first || w.meter.Spent < t.spent/4) && !w.meter.Halted(); first = false {
		c := t.next(roomForRow)
		c.next, a.curious = max(c.next, useLinear), first
		broken = w.breaksRow(t, w.step(c, a), a)
		t.put(w.net, c, a.enough)
	}
	if !broken && t.cover.Bound() <= a.enough {
		t.verdict = Certified
	}
	t.spent += w.meter.Spent
	t.outlook = float64(t.spent)
}

// breaksRow replays a find at the nearest input that the file can take, and settles the row if it loses its class there.
func (w *worker) breaksRow(t *rowSearch, found attack.Found, a aim) bool {
	if found.Input == nil || found.Harm < 0 {
		return false
	}
	w.meter.Charge(w.net.MultiplyAdds * prepared.CostScalar)
	for _, box := range [2]models.Box{w.net.OnCodes(a.within), a.within} {
		if box == nil {
			continue
		}
		if input := w.net.Store(found.Input, box); w.question.Margin(found.Faults.Eval(w.question.Network, input), t.row) <= 0 {
			t.verdict, t.attack, t.input = Violated, found.Faults.Sorted(), input
			return true
		}
	}
	return false
}
