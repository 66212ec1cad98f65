package relax

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/rounding"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
)

// conclude bounds every direction of the goal: by intervals, then by each method's passes for the
// directions that are still open.
func (b *Bounder) conclude(r Request, fork int, differences bool) Result {
	last, directions := b.net.Last(), r.Goal.Directions(b.net.Outputs())
	alone, difference, harms := b.pool.vector(directions), b.pool.vector(directions), b.pool.vector(directions)
	for d := range directions {
		alone[d], difference[d] = math.Inf(1), math.Inf(1)
	}
	improve := func(bounds []float64, t *track, floor int) {
		if !t.stages[last].passable {
			return
		}
		open := b.chosen[:0]
		for d, harm := range b.harms(harms, alone, difference) {
			if harm > r.Enough {
				open = append(open, d)
			}
		}
		b.chosen = open
		for len(open) > 0 && !b.meter.Halted() {
			tile := open[:min(len(open), b.pass.rows(b.space.Groups))]
			open = open[len(tile):]
			for n, upper := range b.boundDirections(t, r.Goal, tile, fork, floor) {
				if upper < bounds[tile[n]] && upper >= -math.MaxFloat64 {
					bounds[tile[n]] = upper
				}
			}
		}
	}
	if b.net.OnSums() {
		b.failSums(last)
	}
	b.openOutputs(b.faulty)
	improve(alone, b.faulty, last-1)
	if differences {
		b.openOutputs(b.change)
		if s := b.change.stages[last]; s.tangents != nil && len(s.effects) == 0 { // its range may say more than its tangent
			for k := range s.size {
				difference[2*k], difference[2*k+1] = s.z.Hi[k], -s.z.Lo[k]
			}
		}
		improve(difference, b.change, last-1)
		if b.change.passes(b.net.Node(last), 0) {
			improve(difference, b.change, 0)
		}
	}
	if r.Method.Alone && b.faulty.passes(b.net.Node(last), 0) {
		improve(alone, b.faulty, 0)
	}
	return Result{
		Alone:      floats.Max(b.harms(harms, alone, alone)),
		Difference: floats.Max(b.harms(harms, difference, difference)),
		Best:       floats.Max(b.harms(harms, alone, difference)),
	}
}

// harms turns two sets of bounds on the directions into a bound on the harm that each direction
// bears on.
func (b *Bounder) harms(harms, bounds, others []float64) []float64 {
	for d := range harms {
		harms[d] = min(bounds[d], others[d])
	}
	if !b.goal.Relative() {
		return harms
	}
	if b.goal.Head.None() {
		for d, change := range harms {
			harms[d] = b.goal.WeighOne(d/2, max(change, 0))
		}
		return harms
	}
	for k := range b.logits {
		b.logits[k], b.deltas[k] = at(b.healthy.stages[b.net.Last()].z, k), models.Interval{Lo: -harms[2*k+1], Hi: harms[2*k]}
	}
	changes := b.pool.vector(len(b.logits))
	b.net.Target.HeadChange(changes, b.logits, b.deltas)
	for d := range harms {
		harms[d] = b.goal.WeighOne(d/2, changes[d/2])
	}
	cost := prepared.CostInterval
	if b.goal.Head.Softmax != "" { // every logit bears on every output
		fillWith(harms, floats.Max(harms))
		cost *= len(changes)
	}
	b.meter.Charge(cost * len(changes))
	return harms
}

func fillWith(values []float64, value float64) {
	for i := range values {
		values[i] = value
	}
}

// openOutputs gives the output layer its lines, which are the identity.
func (b *Bounder) openOutputs(t *track) {
	s := t.stages[b.net.Last()]
	faulty, total := b.faulty.stages[b.net.Last()], 0.0
	s.effects = append(s.effects[:0], faulty.effects...)
	for k := range s.size {
		total += s.size[k] + at(s.rest, k).Magnitude()
	}
	fill(s.slope, models.Point(1))
	assign(s.offset, s.rest)
	s.passable = total <= math.MaxFloat64
}

func (b *Bounder) boundDirections(t *track, goal *prepared.Goal, tile []int, fork, floor int) []float64 {
	last, p, healthy := b.net.Last(), b.pass, b.healthyPass
	directions := p.startOnOutputs(len(tile), last, b.space.Groups)
	for n, d := range tile {
		goal.Direction(directions.Row(n), d)
	}
	if t == b.change || !goal.Relative() {
		return p.finish(t, floor)
	}
	floats.ScaleTo(healthy.startOnOutputs(len(tile), last, nil).Values, -1, directions.Values)
	if floor <= fork && t.reachable == nil && t.passesDownTo(fork) && b.healthy.passesDownTo(fork) {
		return b.boundJointly(fork, floor)
	}
	upper := p.finish(t, floor)
	for n, reference := range healthy.finish(b.healthy, last) {
		upper[n] = rounding.AddUp(upper[n], reference)
	}
	return upper
}

// boundJointly takes both networks down to the fork, where their coefficients largely cancel,
// and goes on from there with the sum.
func (b *Bounder) boundJointly(fork, floor int) []float64 {
	p, healthy, s := b.pass, b.healthyPass, b.faulty.stages[fork]
	p.descend(b.faulty, fork)
	healthy.descend(b.healthy, fork)
	p.meetAll(s, p.coefficients[fork])
	for n := range p.upper {
		row := p.coefficients[fork][n*len(s.size):]
		for _, f := range s.pinned {
			for j := range b.struck(f) {
				p.upper[n] += max(row[j]*f.Values.Lo, row[j]*f.Values.Hi)
				row[j] = 0
			}
		}
	}
	for l, coefficients := range p.coefficients[:fork+1] {
		if coefficients == nil {
			continue
		}
		if b.net.FromExact {
			p.add(b.healthy.stages[l].slip, coefficients)
		}
		floats.Add(coefficients, healthy.coefficients[l])
		healthy.release(healthy.take(l))
	}
	floats.Add(p.upper, healthy.upper)
	return p.finish(b.healthy, floor)
}
