// Package attack looks for harmful fault sets and inputs: greedily, then by swapping faults and
// climbing on the input. It proves nothing, and what it finds is replayed before it is believed.
package attack

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/kernel"
)

// Found is an input and a fault set, with the harm that the vector kernels measured.
type Found struct {
	Input  []float64
	Faults fault.Set
	Harm   float64
}

// Nothing is worse for an attacker than anything that can be found.
func Nothing() Found { return Found{Harm: math.Inf(-1)} }

// Or returns the more harmful of two finds.
func (f Found) Or(other Found) Found {
	if other.Harm > f.Harm && other.Harm <= math.MaxFloat64 {
		return other
	}
	return f
}

// Attacker searches on one goroutine. Call [Attacker.Aim] first.
type Attacker struct {
	net             *prepared.Network
	meter           *prepared.Meter
	healthy, faulty *evaluation
	carried         [][]models.Interval // by node, what each faulty connection into it can carry

	goal          *prepared.Goal
	count         fault.Count
	inLayer       []candidate
	perturbations []kernel.Intervals // by node, the sizes of the largest fall and rise of each sum
	hit           []bool             // which neurons of a layer have a fault already
}

// New returns an Attacker that charges its work to the meter.
func New(net *prepared.Network, meter *prepared.Meter) *Attacker {
	a := &Attacker{
		net: net, meter: meter, healthy: newEvaluation(net, meter), faulty: newEvaluation(net, meter),
		hit: make([]bool, net.Widest), carried: make([][]models.Interval, net.Last()+1),
	}
	for l := range net.Last() + 1 {
		a.perturbations = append(a.perturbations, kernel.NewIntervals(net.Width(l)))
	}
	for _, l := range net.Failing {
		for j := 0; j < net.At(l).In && net.Model.OnConnections(); j++ {
			a.carried[l] = append(a.carried[l], Tame(net.At(l).Carried()[j]))
		}
	}
	return a
}

// Aim sets what later searches try to do, and with how many faults.
func (a *Attacker) Aim(goal *prepared.Goal, count fault.Count) { a.goal, a.count = goal, count }

const (
	trials          = 3      // candidates that are evaluated before one is added
	mostDirections  = 20     // directions that get an estimate
	largeNetwork    = 20_000 // values, from which estimates of hardware faults cost more than they gain
	mostSwaps       = 8
	mostRounds      = 48
	chunksPerSearch = 3 // a round adds this fraction of the faults left
)

// AtNeuron adds to a set, at one input, the worst of the furthest faults of or into neuron i of dense node l.
// It goes by no gradient, so it also finds those that wake other neurons. Node 0 adds none.
func (a *Attacker) AtNeuron(input []float64, set fault.Set, l, i int) Found {
	best := Nothing().Or(a.measureAt(input, set).kept())
	if l == 0 {
		return best
	}
	for _, f := range a.extremes(l, i) {
		if tried := append(slices.Clip(set), f); f.Layer > 0 {
			best = best.Or(a.measure(tried).kept())
		}
	}
	return best
}

// measureAt evaluates one set at one input. The find shares the Attacker's memory until it is kept.
func (a *Attacker) measureAt(input []float64, set fault.Set) Found {
	a.healthy.at(input)
	return a.measure(set)
}

func (a *Attacker) measure(set fault.Set) Found {
	a.faulty.under(set, a.healthy)
	if set.Breaks(a.faulty.result()) {
		return Found{Input: a.healthy.input, Faults: set, Harm: fault.Broken}
	}
	return Found{Input: a.healthy.input, Faults: set, Harm: a.goal.Harm(a.faulty.result(), a.healthy.result())}
}

// kept copies a find out of the Attacker's own memory.
func (f Found) kept() Found {
	f.Input, f.Faults = slices.Clone(f.Input), slices.Clone(f.Faults)
	return f
}

// value is the faulty evaluation's harm in one direction.
func (a *Attacker) value(direction int) float64 {
	if a.goal.Unsafe != nil {
		return slices.Min(a.faulty.excesses(a.goal, direction))
	}
	room := a.faulty.byOutput[a.net.Last()]
	if !a.goal.Relative() {
		a.goal.Direction(room, direction)
		return floats.Dot(room, a.faulty.result())
	}
	k := direction / 2
	if !a.goal.Counts(k) {
		return math.Inf(-1)
	}
	return float64(1-2*(direction%2)) * a.goal.Changes(room, a.faulty.result(), a.healthy.result())[k] / a.goal.Unit(k)
}

// Greedy adds faults to start, at one input, for as long as the count allows and they help.
func (a *Attacker) Greedy(input []float64, start fault.Set) Found {
	best := Nothing().Or(a.measureAt(input, start))
	for _, direction := range a.promising(start) {
		best = best.Or(a.extend(start, direction))
	}
	return best.kept()
}

// promising lists the directions in which the remaining faults could do most harm.
func (a *Attacker) promising(start fault.Set) []int {
	_, left := a.room(start)
	if left == 0 && a.net.Drift == 0 {
		return nil
	}
	var directions []int
	estimate := make([]float64, a.directions())
	for d := range estimate {
		if !a.goal.Relative() || a.goal.Counts(d/2) {
			directions, estimate[d] = append(directions, d), a.value(d)
		}
	}
	byEstimate := func(x, y int) int { return cmp.Compare(estimate[y], estimate[x]) }
	slices.SortStableFunc(directions, byEstimate)
	followed := 2
	if a.net.OnSums() && left > 1 || a.net.Drift > 0 {
		followed = 4 // the estimate counts one connection into each neuron, so it is rougher
	}
	if len(directions) > followed && (a.net.Model.Paper() && !a.net.Integer() || a.net.Values < largeNetwork) {
		directions = directions[:min(len(directions), mostDirections)]
		for _, d := range directions {
			if a.meter.Halted() || left == 0 {
				break
			}
			for _, c := range a.candidates(d, left) {
				estimate[d] += c.gain
			}
		}
		slices.SortStableFunc(directions, byEstimate)
	}
	return directions[:min(len(directions), followed)]
}

// extend is the greedy search in one direction.
func (a *Attacker) extend(start fault.Set, direction int) Found {
	set := slices.Clone(start)
	if a.net.Drift > 0 {
		set = slices.Clone(a.drift(set, direction))
	}
	best := Nothing().Or(a.measure(set))
	for round := 0; round < mostRounds && !a.meter.Halted(); round++ {
		inLayer, left := a.room(set)
		chunk := (left + chunksPerSearch - 1) / chunksPerSearch
		if chunk == 0 {
			break
		}
		if a.net.OnSums() && left <= mostRounds/2 {
			chunk = 1 // a neuron's second-best connection only shows once its best is taken
		}
		candidates := a.candidates(direction, max(chunk, trials))
		if len(candidates) == 0 {
			break
		}
		if chunk == 1 {
			candidates = a.bestByTrial(set, candidates, direction)
		}
		for _, c := range candidates[:min(chunk, len(candidates))] {
			inLayer[c.Layer]--
			if inLayer[c.Layer] >= 0 {
				set = append(set, c.Fault)
			}
		}
		best = best.Or(a.measure(set))
		if best.Harm == fault.Broken || !a.goal.Relative() && best.Harm > 0 && a.net.Model.OnStored() {
			break
		}
	}
	return best
}

func (a *Attacker) bestByTrial(set fault.Set, candidates []candidate, direction int) []candidate {
	for i := range candidates {
		a.measure(append(slices.Clip(set), candidates[i].Fault))
		candidates[i].gain = a.value(direction)
		if a.faulty.faults.Breaks(a.faulty.result()) {
			candidates[i].gain = fault.Broken
		}
	}
	return leading(candidates, 1)
}

// worstDirection is the one in which the faulty evaluation does its harm.
func (a *Attacker) worstDirection() int {
	worst, top := 0, math.Inf(-1)
	for d := range a.directions() {
		if value := a.value(d); value > top {
			worst, top = d, value
		}
	}
	return worst
}

// Swap fills any room that is left, then tries another fault in place of each of a few.
func (a *Attacker) Swap(found Found) Found {
	a.measureAt(found.Input, found.Faults)
	direction := a.worstDirection()
	best := found.Or(a.extend(found.Faults, direction))
	for _, swapped := range best.Faults[max(len(best.Faults)-mostSwaps, 0):] {
		if swapped.Drifts() {
			continue
		}
		others := slices.DeleteFunc(slices.Clone(best.Faults), func(f fault.Fault) bool { return f == swapped })
		best = best.Or(a.extend(others, direction))
	}
	return best.kept()
}

// Singles estimates which single faults do most harm at an input, and measures a few of them.
func (a *Attacker) Singles(input []float64, most int) []Found {
	var finds []Found
	a.measureAt(input, nil)
	for _, direction := range a.promising(nil) {
		a.measure(nil)
		for _, c := range a.candidates(direction, most) {
			finds = append(finds, a.measure(fault.Set{c.Fault}).kept())
		}
	}
	return finds
}
