package attack

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
)

// An attack on an unsafe set has a direction for each clause, in which it raises the least excess.

func (a *Attacker) directions() int {
	if a.goal.Unsafe != nil {
		return len(a.goal.Unsafe.Clauses)
	}
	return a.goal.Directions(a.net.Outputs())
}

// excesses has that of each condition of a clause, in the evaluation's own memory.
func (e *evaluation) excesses(goal *prepared.Goal, clause int) []float64 {
	if !e.returnedKnown {
		e.returned, e.returnedKnown = append(e.returned[:0], e.result()...), true
		if !goal.Head.None() {
			goal.Head.Apply(e.returned)
		}
	}
	e.excess = e.excess[:0]
	for _, c := range goal.Unsafe.Clauses[clause] {
		e.excess = append(e.excess, goal.Unsafe.Conditions[c].Excess(e.returned))
	}
	e.meter.Charge(len(e.excess) * (len(e.returned) + 4) * prepared.CostStreamed)
	return e.excess
}

// towardsClause sets the derivatives by the logits of a soft minimum of the clause's excesses, so that
// raising one does not undo another that is nearly as low.
func (e *evaluation) towardsClause(goal *prepared.Goal, clause int) {
	excesses, byLogit := e.excesses(goal, clause), e.byOutput[e.net.Last()]
	least := slices.Min(excesses)
	for n, c := range goal.Unsafe.Clauses[clause] {
		floats.AddScaled(byLogit, math.Exp((least-excesses[n])/(math.Abs(least)/2+math.SmallestNonzeroFloat64)), goal.Unsafe.Conditions[c].Weights)
	}
	head := goal.Head
	for k := range byLogit {
		byLogit[k] *= head.ScaleOf(k)
		if !head.None() && head.Softmax == "" {
			byLogit[k] *= headSlope(head, e.result()[k])
		}
	}
	if head.Softmax == "" {
		return
	}
	shares := slices.Clone(e.result())
	models.Head{Softmax: models.SoftmaxHead}.Apply(shares)
	if head.Softmax == models.SoftmaxHead {
		floats.Mul(byLogit, shares)
	}
	floats.AddScaled(byLogit, -floats.Sum(byLogit), shares)
}

// Approach moves the input within a box, and chooses the faults, to meet one clause: that which is
// nearest at the start, or the next nearest for each rank. It takes long strides first, and so leaves its start behind.
func (a *Attacker) Approach(start Found, box models.Box, rank, steps int) Found {
	const turns = 3
	best := Nothing().Or(a.measureAt(start.Input, start.Faults)).kept()
	clauses, values := make([]int, a.directions()), make([]float64, a.directions())
	for d := range clauses {
		clauses[d], values[d] = d, a.value(d)
	}
	slices.SortStableFunc(clauses, func(x, y int) int { return cmp.Compare(values[y], values[x]) })
	clause, here := clauses[rank%len(clauses)], start.kept()
	for turn := 0; turn < turns && !a.meter.Halted(); turn++ {
		here = a.ascend(here, box, clause, longStride/float64(1+turn), steps)
		best = best.Or(here)
		if here.Input == nil || a.count.Total() == 0 && a.net.Drift == 0 {
			break
		}
		a.healthy.at(here.Input)
		afresh := a.extend(nil, clause).kept()
		best = best.Or(afresh)
		if afresh.Input == nil || slices.Equal(afresh.Faults, here.Faults) {
			break
		}
		here = afresh
	}
	return best
}

// The first and the last stride of an ascent, as shares of each range.
const (
	longStride  = 0.3
	shortStride = 0.004
)

// ascend follows the sign of a clause's gradient, with momentum, in strides that shrink. It returns the most harmful point on its way.
func (a *Attacker) ascend(start Found, box models.Box, clause int, stride float64, steps int) Found {
	const momentum = 0.6
	best, input, heading := Nothing(), slices.Clone(start.Input), make([]float64, len(box))
	shrink := math.Pow(shortStride/stride, 1/float64(steps))
	for step, moved := 0, true; step <= steps && moved && (step == 0 || !a.meter.Halted()); step++ {
		if here := a.measureAt(input, start.Faults); here.Harm > best.Harm {
			best = best.Or(here.kept())
		}
		a.faulty.differentiate(a.goal, clause, 0)
		slopes := a.faulty.byOutput[0]
		if size := floats.Norm(slopes, 1); size > 0 && models.Finite(size) {
			floats.Scale(momentum, heading)
			floats.AddScaled(heading, 1/size, slopes)
		}
		moved = false
		for j, slope := range heading {
			if slope != 0 {
				next := Tame(box[j]).Clamp(input[j] + math.Copysign(stride*extent(box[j], input[j]), slope))
				input[j], moved = next, moved || next != input[j]
			}
		}
		stride *= shrink
		a.meter.Charge(len(box) * 4 * prepared.CostScalar)
	}
	return best
}
