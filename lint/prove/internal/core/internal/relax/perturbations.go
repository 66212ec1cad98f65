package relax

import (
	"math"
	"slices"

	"ftnet/lint/bound"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
	"ftnet/models/fault"
)

// Free faults of connections and stored values are turned into effects on the outputs of the neurons that they enter. The
// ranges and lines of all the other neurons then stay as narrow as if the layer were healthy.

// perturbations is how far the free faults of a layer can move each neuron's sum.
type perturbations struct {
	depth    int       // the most such faults that meet in one neuron
	up, down []float64 // depth sizes for each neuron, the largest last
}

func (p perturbations) of(neuron int) (up, down []float64) {
	return p.up[neuron*p.depth:][:p.depth], p.down[neuron*p.depth:][:p.depth]
}

// total adds up all of a neuron's perturbations, both ways.
func (p perturbations) total(neuron int) (sum float64) {
	up, down := p.of(neuron)
	for k := range up {
		sum += up[k] + down[k]
	}
	return sum
}

// termChange holds what a connection into node l adds to a pre-activation by carrying values in place of sent.
func (b *Bounder) termChange(l, neuron, from int, values, sent models.Interval) models.Interval {
	connected := b.net.At(l).Connected
	if b.net.At(l).Linear == nil {
		return minus(connected.TermRange(neuron, from, values), connected.TermRange(neuron, from, sent)).Sane()
	}
	return connected.TermRange(neuron, from, minus(values, sent))
}

// rankPerturbations finds the largest perturbations into node l, over the sites of all groups.
func (b *Bounder) rankPerturbations(l int) (p perturbations) {
	facts := b.net.At(l)
	room := 0
	for _, node := range facts.Run {
		if stored := b.net.At(node).Stored; stored != nil {
			room += stored.PerUnit * stored.Each
		} else if b.net.At(node).Sites > 0 {
			room += b.net.At(node).In
		}
	}
	for _, group := range b.space.Groups {
		if b.entersRun(group, l) && b.net.Model != fault.WeightDrift {
			p.depth = min(p.depth+group.Count, room)
		}
	}
	if p.depth == 0 || l == b.net.Last() && b.oneOutputAtATime {
		return perturbations{}
	}
	p.up, p.down = b.pool.vector(facts.Width*p.depth), b.pool.vector(facts.Width*p.depth)
	if len(facts.Run) > 1 {
		b.inherit(l, p)
	}
	if facts.Stored != nil {
		b.rankStored(l, p)
	} else if facts.Sites > 0 {
		b.rankConnections(l, p)
	}
	for i := 0; i < facts.Width && p.depth > 1; i++ {
		up, down := p.of(i)
		slices.Sort(up)
		slices.Sort(down)
	}
	return p
}

// entersRun reports whether a group has sites in node l, or in the run that leads to it.
func (b *Bounder) entersRun(group space.Group, l int) bool {
	return slices.ContainsFunc(b.net.At(l).Run, func(node int) bool { return sitesIn(group, node) != nil })
}

// rankConnections offers the free faulty connections into node l.
func (b *Bounder) rankConnections(l int, p perturbations) {
	facts := b.net.At(l)
	changes, opposite, finite := b.pool.ranges(facts.In), b.pool.ranges(facts.In), true
	sent, carried := b.received(b.faulty, l), facts.Carried()
	for j := range facts.In {
		change := outward(minus(carried[j], sent[j]))
		set(changes, j, change)
		set(opposite, j, minus(models.Interval{}, change))
		finite = finite && change.Bounded()
	}
	rank := func(i, from, to int) {
		up, down := p.of(i)
		switch {
		case b.meter.Halted():
			b.unbounded = true
		case facts.Dense == nil || !finite:
			for j := from; j < to; j++ {
				perturbation := b.termChange(l, i, j, carried[j], sent[j])
				keep(up, perturbation.Hi)
				keep(down, -perturbation.Lo)
			}
		default:
			weights := facts.Dense.Into(i)[from:to]
			b.pass.keepLargest(up, ranges{Lo: changes.Lo[from:to], Hi: changes.Hi[from:to]}, weights, 1)
			b.pass.keepLargest(down, ranges{Lo: opposite.Lo[from:to], Hi: opposite.Hi[from:to]}, weights, 1)
		}
		b.meter.Charge((to-from)*min(p.depth*2*prepared.CostStreamed, 2*prepared.CostScalar) + p.depth*prepared.CostInterval)
	}
	for _, group := range b.space.Groups {
		b.eachEntered(group, l, rank)
	}
}

// eachEntered visits a group's sites in node l, as runs within one neuron or filter.
func (b *Bounder) eachEntered(group space.Group, l int, visit func(neuron, from, to int)) {
	in := b.net.SitesPerNeuron(l)
	for _, span := range sitesIn(group, l) {
		for i := span.From / in; i*in < span.To; i++ {
			visit(i, max(span.From-i*in, 0), min(span.To-i*in, in))
		}
	}
}

// failSums turns the perturbations into node l into effects on the faulty track. A neuron that
// several groups enter offers each of them its largest effects, which can only count too much.
func (b *Bounder) failSums(l int) {
	s, n := b.faulty.stages[l], b.net.Width(l)
	if b.net.At(l).Continued {
		s.pending = b.pending(l)
		return
	}
	steps := max(s.perturbations.depth, 1)
	rises, falls := b.pool.vector(steps), b.pool.vector(steps)
	for g, group := range b.space.Groups {
		entered, cutOff := b.marks(group, l)
		if entered == nil && cutOff == nil {
			continue
		}
		ranks := make([]ranges, min(steps, group.Count))
		for k := range ranks {
			ranks[k] = b.pool.ranges(n)
		}
		for i := range n {
			if b.meter.Halted() {
				b.unbounded = true
				return
			}
			clear(rises)
			clear(falls)
			if entered != nil && entered[i] {
				b.responses(l, i, rises, falls)
			}
			if cutOff != nil && cutOff[i] {
				replaced := outward(minus(b.net.At(l + 1).Carried()[i], at(s.y, i)))
				for k := range rises {
					rises[k], falls[k] = max(rises[k], replaced.Hi), max(falls[k], -replaced.Lo)
				}
			}
			b.concaveSteps(rises)
			b.concaveSteps(falls)
			for k, rank := range ranks {
				rank.Lo[i], rank.Hi[i] = -falls[k], rises[k]
			}
		}
		s.effects = append(s.effects, effect{group: g, plane: max(b.net.At(l).Plane, 1), ranks: ranks, direct: ranks, through: ranks})
	}
}

// pending is what the perturbations into node l do to its outputs.
func (b *Bounder) pending(l int) perturbations {
	p := b.faulty.stages[l].perturbations
	if p.depth == 0 || b.net.Node(l).Activation.Kind == models.Identity {
		return p
	}
	pending := perturbations{p.depth, b.pool.vector(len(p.up)), b.pool.vector(len(p.up))}
	for i := range b.net.Width(l) {
		rises, falls := pending.of(i)
		b.responses(l, i, rises, falls)
		for _, steps := range [2][]float64{rises, falls} {
			b.concaveSteps(steps)
			slices.Sort(steps)
		}
	}
	return pending
}

// marks says which neurons of node l the group's connections enter, and which they cut off from
// the output. To a single output, a faulty connection from a neuron looks like a fault of that
// neuron, and hides any fault into it, so the two must not add up. Each list is nil if empty.
func (b *Bounder) marks(group space.Group, l int) (entered, cutOff []bool) {
	if b.faulty.stages[l].perturbations.depth > 0 && b.entersRun(group, l) {
		entered = make([]bool, b.net.Width(l))
		plane := b.net.At(l).Plane
		for _, node := range b.net.At(l).Run {
			b.eachEntered(group, node, func(unit, _, _ int) {
				first := unit * plane % len(entered)
				for i := first; i < first+plane; i++ {
					entered[i] = true
				}
			})
		}
	}
	if l == b.net.Last()-1 && b.oneOutputAtATime && sitesIn(group, l+1) != nil {
		cutOff = make([]bool, b.net.Width(l))
		b.eachEntered(group, l+1, func(_, from, to int) {
			for j := from; j < to; j++ {
				cutOff[j] = true
			}
		})
	}
	return entered, cutOff
}

// responses sets how far a neuron's output can rise and fall with 1, 2, … faulty connections.
func (b *Bounder) responses(l, i int, rises, falls []float64) {
	s := b.faulty.stages[l]
	a, z := b.net.Node(l).Activation, at(s.z, i)
	up, down := s.perturbations.of(i)
	var perturbation models.Interval
	for k := range rises {
		rise, fall := up[len(up)-1-k], down[len(down)-1-k]
		if k > 0 && rise == 0 && fall == 0 {
			rises[k], falls[k] = rises[k-1], falls[k-1]
			continue
		}
		perturbation = plus(perturbation, models.Interval{Lo: -fall, Hi: rise})
		response := perturbation
		if l < b.net.Last() {
			response = b.response(l, i, a, z, at(s.y, i), perturbation)
			b.meter.Charge(4 * prepared.CostInterval)
		}
		slack := b.net.ProofRounding(response.Magnitude(), b.faults)
		rises[k], falls[k] = max(response.Hi, 0)+slack, max(-response.Lo, 0)+slack
	}
}

// response holds φ(z + perturbation) − φ(z).
func (b *Bounder) response(l, i int, a models.Activation, z, y, perturbation models.Interval) models.Interval {
	size := perturbation.Magnitude()
	if b.net.At(l).Curved != nil {
		size += z.Magnitude() // a perturbation is a difference of terms, and rounds with their size
	}
	perturbation = perturbation.Widen(b.net.ProofRounding(size, b.faults))
	perturbed := outward(plus(z, perturbation)).Sane()
	if perturbed.Lo < 0 && b.net.At(l).Stored == nil {
		perturbed.Lo = max(perturbed.Lo, b.net.Target.Least(l, i))
	}
	image := bound.Image(a, perturbed)
	ofTarget := b.net.Target.ActivationError(l, perturbed, image)
	response := minus(image.Widen(ofTarget), y).Sane()
	if perturbation.Bounded() {
		slopes := a.Slopes(perturbed)
		slack := b.net.ProofSlopeRounding(l, slopes)*perturbation.Magnitude() + 2*ofTarget
		response = overlap(response, chordRange(slopes, perturbation.Lo).Hull(chordRange(slopes, perturbation.Hi)).Widen(slack))
	}
	return response
}

// concaveSteps turns rising totals into steps that never grow, and whose running sums are at
// least those totals. It averages each run of steps in which a later one is the larger.
func (b *Bounder) concaveSteps(totals []float64) {
	if math.IsInf(totals[len(totals)-1], 1) {
		totals[0] = math.Inf(1)
		return
	}
	total := func(steps int) float64 {
		if steps == 0 {
			return 0
		}
		return totals[steps-1]
	}
	slope := func(from, to int) float64 { return (total(to) - total(from)) / float64(to-from) }
	corners := append(b.chosen[:0], 0)
	for steps := 1; steps <= len(totals); steps++ {
		for n := len(corners); n > 1 && slope(corners[n-2], corners[n-1]) <= slope(corners[n-1], steps); n-- {
			corners = corners[:n-1]
		}
		corners = append(corners, steps)
	}
	for n := len(corners) - 1; n > 0; n-- {
		step := max(slope(corners[n-1], corners[n]), 0)
		for k := corners[n-1]; k < corners[n]; k++ {
			totals[k] = step
		}
	}
	b.chosen = corners
}
