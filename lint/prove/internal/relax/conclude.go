package relax

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/rounding"
	"ftnet/lint/prove/internal/prepared"
	"ftnet/models"
)

// conclude bounds every direction of the goal: by intervals, then by each method's passes for the
// directions that are still open.
func (b *Bounder) conclude(r Request, fork int, differences bool) Result {
	depth, directions := b.net.Depth(), r.Goal.Directions(b.net.Outputs())
	alone, difference, harms := b.pool.vector(directions), b.pool.vector(directions), b.pool.vector(directions)
	for d := range directions {
		alone[d], difference[d] = math.Inf(1), math.Inf(1)
	}
	improve := func(bounds []float64, t *track, floor int) {
		if !t.stages[floor].bounded || !t.stages[depth+1].passable {
			return
		}
		open := b.chosen[:0]
		for d, harm := range b.harms(harms, alone, difference) {
			if harm > r.Enough {
				open = append(open, d)
			}
		}
		for b.chosen = open; len(open) > 0 && !b.meter.Halted(); {
			tile := open[:min(len(open), rowsPerPass(b.space.Groups))]
			open = open[len(tile):]
			for n, upper := range b.boundDirections(t, r.Goal, tile, fork, floor) {
				if upper < bounds[tile[n]] && upper >= -math.MaxFloat64 {
					bounds[tile[n]] = upper
				}
			}
		}
	}
	if b.net.Model.OnSynapses() {
		b.failSynapses(depth + 1)
	}
	b.openOutputs(b.faulty)
	improve(alone, b.faulty, depth)
	if differences {
		b.openOutputs(b.change)
		improve(difference, b.change, depth)
		if b.change.floor < depth {
			improve(difference, b.change, b.change.floor)
		}
	}
	if r.Method.Alone && b.faulty.floor < depth {
		improve(alone, b.faulty, b.faulty.floor)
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
		total += s.size[k] + at(s.shift, k).Magnitude()
	}
	fill(s.slope, models.Point(1))
	assign(s.offset, s.shift)
	s.passable = total <= math.MaxFloat64
}

func (b *Bounder) boundDirections(t *track, goal *prepared.Goal, tile []int, fork, floor int) []float64 {
	last, p := b.net.Last(), b.pass
	p.start(len(tile), last, b.space.Groups)
	for n, d := range tile {
		goal.Direction(p.row(n), d)
	}
	if t == b.change || !goal.Relative() {
		p.descend(t, last, floor)
		return p.end(t, floor)
	}
	healthy := b.healthyPass
	healthy.start(len(tile), last, nil)
	floats.ScaleTo(healthy.coefficients, -1, p.coefficients)
	if floor <= fork && b.healthy.floor <= floor && t.cloud == nil {
		return b.boundJointly(fork, floor)
	}
	if !b.healthy.stages[last].bounded {
		return nil
	}
	p.descend(t, last, floor)
	upper := p.end(t, floor)
	for n, reference := range healthy.end(b.healthy, last) {
		upper[n] = rounding.AddUp(upper[n], reference)
	}
	return upper
}

// boundJointly takes both networks down to the fork, where their coefficients largely cancel,
// and goes on from there with the sum.
func (b *Bounder) boundJointly(fork, floor int) []float64 {
	p, healthy, s := b.pass, b.healthyPass, b.faulty.stages[fork]
	p.descend(b.faulty, b.net.Last(), fork)
	healthy.descend(b.healthy, b.net.Last(), fork)
	p.meetAll(s)
	for n := range p.upper {
		row := p.row(n)
		for _, f := range s.pinned {
			p.upper[n] += max(row[f.Neuron]*f.Values.Lo, row[f.Neuron]*f.Values.Hi)
			row[f.Neuron] = 0
		}
	}
	if b.net.FromExact {
		p.add(b.healthy.stages[fork].drift)
	}
	floats.Add(p.coefficients, healthy.coefficients)
	floats.Add(p.upper, healthy.upper)
	p.descend(b.healthy, fork, floor)
	return p.end(b.healthy, floor)
}
