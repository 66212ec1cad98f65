package prepared

import (
	"math"
	"slices"

	"ftnet/internal/rounding"
	"ftnet/models"
	"ftnet/models/property"
)

// Goal is what faults try to do: move what the model returns, or unseat a class. Its harm follows
// from a few linear functions of the logits, its directions.
type Goal struct {
	// Class is the class to unseat, and the harm is then minus its margin. It is NoClass where the
	// harm is the largest change of any returned output.
	Class int
	// Rectified says that a ReLU follows the logits, so a class that is not above 0 is unseated.
	Rectified bool

	// Unsafe, if set, is the outputs to reach. The harm is then their depth in it, and its conditions are the directions.
	Unsafe *property.Unsafe

	Head models.Head
	// Units, if not nil, divides each output's change. An output with an infinite unit does not count.
	Units []float64
}

// NoClass is the class of a goal that is about the error.
const NoClass = -1

// Relative reports whether the directions apply to the change in the logits.
func (g *Goal) Relative() bool { return g.Class == NoClass && g.Unsafe == nil }

// Unit is what output k's change is measured in.
func (g *Goal) Unit(k int) float64 {
	if g.Units == nil {
		return 1
	}
	return g.Units[k]
}

// FinestUnit is the least of the units.
func (g *Goal) FinestUnit() float64 {
	if g.Units == nil {
		return 1
	}
	return slices.Min(g.Units)
}

// Counts reports whether output k adds to the harm.
func (g *Goal) Counts(k int) bool { return !math.IsInf(g.Unit(k), 1) }

// Directions counts the goal's directions.
func (g *Goal) Directions(outputs int) int {
	switch {
	case g.Unsafe != nil:
		return len(g.Unsafe.Conditions)
	case g.Relative():
		return 2 * outputs
	case g.Rectified:
		return outputs
	default:
		return max(outputs-1, 1)
	}
}

// Direction writes the coefficients of direction d on the logits or, for a condition, on what the head returns.
func (g *Goal) Direction(coefficients []float64, d int) {
	clear(coefficients)
	switch {
	case g.Unsafe != nil:
		copy(coefficients, g.Unsafe.Conditions[d].Weights)
	case g.Relative():
		coefficients[d/2] = float64(1 - 2*(d%2))
	case len(coefficients) == 1:
		coefficients[0] = float64(1 - 2*g.Class)
	default:
		if d >= g.Class {
			d++
		}
		coefficients[g.Class] = -1
		if d < len(coefficients) { // the last rival of a rectified class is 0
			coefficients[d] = 1
		}
	}
}

// Harm measures logits against the fault-free ones.
func (g *Goal) Harm(logits, healthy []float64) float64 {
	switch {
	case g.Unsafe != nil:
		return g.depth(logits)
	case g.Relative():
		var room [32]float64
		return g.Weigh(g.Changes(room[:0], logits, healthy))
	case g.Rectified:
		return -min(models.Margin(logits, g.Class), logits[g.Class])
	default:
		return -models.Margin(logits, g.Class)
	}
}

// depth is as large as it can be for outputs that are not finite.
func (g *Goal) depth(logits []float64) float64 {
	if !g.Head.None() {
		logits = slices.Clone(logits)
		g.Head.Apply(logits)
	}
	if slices.ContainsFunc(logits, func(y float64) bool { return !models.Finite(y) }) {
		return math.MaxFloat64
	}
	return min(g.Unsafe.DepthAt(logits), math.MaxFloat64)
}

// Changes gives, in the memory of room, how far each returned output is from its fault-free value.
func (g *Goal) Changes(room, logits, healthy []float64) []float64 {
	changes := append(room[:0], logits...)
	if !g.Head.None() {
		healthy = slices.Clone(healthy)
		g.Head.Apply(healthy)
		g.Head.Apply(changes)
	}
	for k := range changes {
		changes[k] -= healthy[k]
	}
	return changes
}

// Weigh is the harm of these changes of the returned outputs, rounded up.
func (g *Goal) Weigh(changes []float64) (harm float64) {
	for k, change := range changes {
		harm = max(harm, g.WeighOne(k, change))
	}
	return harm
}

// WeighOne is the harm of a change of output k, rounded up.
func (g *Goal) WeighOne(k int, change float64) float64 {
	switch {
	case g.Units == nil:
		return math.Abs(change)
	case !g.Counts(k):
		return 0
	default:
		return rounding.DivUp(math.Abs(change), g.Units[k])
	}
}
