package relax

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
)

// openSums begins node l on a track: it works out the rest, with all rounding in it.
func (b *Bounder) openSums(t *track, l int) *stage {
	s, facts := t.begin(l), b.net.At(l)
	if b.net.OnSums() && t != b.healthy {
		b.pin(s, l)
		s.perturbations = b.faulty.stages[l].perturbations
		if t == b.faulty {
			s.perturbations = b.rankPerturbations(l)
		}
	}
	if facts.Curved != nil {
		b.openCurved(t, l)
	} else {
		b.openLinear(t, l)
	}
	b.shiftByStored(t, l)
	if t == b.faulty && b.net.Model.OnStored() && s.perturbations.depth > 0 {
		b.allowOverflow(l, s.perturbations)
	}
	return s
}

func (b *Bounder) openLinear(t *track, l int) {
	s, facts := t.stages[l], b.net.At(l)
	switch bounded, _ := t.sources(b.net.Node(l)); {
	case b.fromRow(t, l):
		b.sumRow(t, l)
	case bounded:
		b.net.Sizes(s.size, l, b.joined(t, l, magnitudesOf))
	default:
		fillWith(s.size, math.Inf(1))
	}
	fill(s.rest, models.Interval{})
	if t != b.change {
		for i, offset := range facts.Offsets {
			set(s.rest, i, models.Point(offset))
			s.size[i] += facts.OffsetSizes[i]
		}
	}
	for _, p := range s.pinned {
		if !p.Synapse {
			continue
		}
		term := b.pinnedTerm(t, l, p)
		set(s.rest, p.Neuron, plus(at(s.rest, p.Neuron), term))
		s.size[p.Neuron] += term.Magnitude()
	}
	b.addRounding(t, l)
	b.meter.Charge(prepared.CostCall + facts.MultiplyAdds*prepared.CostStreamed + facts.Width*prepared.CostInterval)
}

// pinnedTerm is what a connection that is known to fail adds to its neuron's sum on a track.
func (b *Bounder) pinnedTerm(t *track, l int, p space.Pinned) models.Interval {
	if t == b.change {
		return b.termChange(l, p.Neuron, p.From, p.Values, at(b.joined(b.healthy, l, outputsOf), p.From))
	}
	return b.net.At(l).Connected.TermRange(p.Neuron, p.From, p.Values)
}

// addRounding widens the rest of linear node l by the proof's and the target's rounding. The
// difference is between two evaluations, each of which the target rounds in its own way.
func (b *Bounder) addRounding(t *track, l int) {
	s, evaluations := t.stages[l], []*track{t}
	if t == b.change {
		evaluations = []*track{b.healthy, b.faulty}
	}
	for i := range s.size {
		// The target sums the faulty terms with the rest, as the proof does at the output.
		if b.net.Model.OnConnections() && b.net.Target.Rounds() || l == b.net.Last() {
			s.size[i] += s.perturbations.total(i)
		}
		set(s.rest, i, at(s.rest, i).Widen(b.net.ProofSumRounding(l, i, s.size[i], b.faultsOn(t))))
	}
	for _, evaluation := range evaluations {
		_, received := evaluation.sources(b.net.Node(l))
		received += float64(b.faultsOn(evaluation)) * b.net.Capacity
		for i := 0; i < len(s.size) && b.net.Target.Rounds(); i++ {
			set(s.rest, i, at(s.rest, i).Widen(b.overflows(b.net.Target.SumError(l, i, evaluation.stages[l].size[i], received))))
		}
	}
}

// overflows passes an allowance on, and notes if it is infinite: a later bounded activation would
// hide a NaN. A claim about unlimited inputs assumes that nothing overflows.
func (b *Bounder) overflows(allowance float64) float64 {
	if math.IsInf(allowance, 1) && b.limited {
		b.unbounded = true
	}
	return allowance
}

func (b *Bounder) faultsOn(t *track) int {
	if t == b.healthy {
		return 0
	}
	return b.faults
}

// intervalSums is step 2: it bounds node l's pre-activations from the ranges of its sources.
func (b *Bounder) intervalSums(t *track, l int) {
	facts := b.net.At(l)
	switch bounded, _ := t.sources(b.net.Node(l)); {
	case facts.Curved != nil: // opening it has done that
	case !bounded:
	case facts.Dense == nil:
		b.sparseSums(t, l)
	case b.fromRow(t, l):
		for i, sum := range b.healthy.stages[l].products {
			narrow(t.stages[l].z, i, plus(at(t.stages[l].rest, i), models.Point(sum)))
		}
	case t == b.healthy:
		b.faultlessSums(l)
	default:
		b.tighten(t, l, b.everyNeuron[:facts.Width], l-1)
	}
}

// fromRow reports whether dense node l receives exact values that no fault has touched, as from a row.
func (b *Bounder) fromRow(t *track, l int) bool {
	from := b.net.Node(l).From
	if !b.point || !b.net.Model.OnStored() || b.net.At(l).Dense == nil || len(from) > 1 || t == b.change || t == b.faulty && from[0] > t.fork {
		return false
	}
	y := b.healthy.stages[from[0]].y
	return b.healthy.stages[from[0]].bounded && slices.Equal(y.Lo, y.Hi)
}

// sumRow sums such a node once for both networks, and passes over the inputs that are 0.
func (b *Bounder) sumRow(t *track, l int) {
	s, facts := b.healthy.stages[l], b.net.At(l)
	if t == b.healthy {
		s.products, s.productSizes = zeroed(s.products, facts.Width), zeroed(s.productSizes, facts.Width)
		for j, x := range b.healthy.stages[b.net.Node(l).From[0]].y.Hi {
			if x != 0 {
				floats.AddScaled(s.products, x, facts.Columns().Row(j))
				floats.AddScaled(s.productSizes, math.Abs(x), facts.ColumnSizes().Row(j))
			}
		}
	}
	copy(t.stages[l].size, s.productSizes)
}

// faultlessSums needs no pass, and so no copy of the weights.
func (b *Bounder) faultlessSums(l int) {
	s, y, weights := b.healthy.stages[l], b.joined(b.healthy, l, outputsOf), b.net.At(l).Dense.Weights.Values
	sums := b.pool.ranges(len(s.size))
	assign(sums, s.rest)
	y.Sum(sums.Hi, weights)
	ranges{Lo: y.Hi, Hi: y.Lo}.Sum(sums.Lo, weights)
	for i := range s.size {
		narrow(s.z, i, at(sums, i))
	}
	b.meter.Charge(2 * len(weights) * prepared.CostStreamed)
}

// sparseSums is for an operator whose outputs each read few inputs. It takes the middles and the
// radii of the ranges through the operator, and then adds the free faults.
func (b *Bounder) sparseSums(t *track, l int) {
	s, facts, y := t.stages[l], b.net.At(l), b.joined(t, l, outputsOf)
	middles, radii, sums := b.pool.vector(facts.In), b.pool.vector(facts.In), b.pool.ranges(facts.Width)
	for j := range middles {
		middles[j], radii[j] = at(y, j).Mid(), at(y, j).Width()/2
	}
	b.net.Kernel(l)(sums.Lo, middles, 1)
	facts.Absolute()(sums.Hi, radii, 1)
	for i, offset := range facts.Offsets {
		// The kernel adds the offset, which the rest holds already or, in a difference, must not.
		slack := b.net.ProofRounding(facts.OffsetSizes[i], 0)
		set(sums, i, plus(at(s.rest, i), models.Point(sums.Lo[i]-offset).Widen(sums.Hi[i]+slack)))
	}
	b.meter.Charge(2*facts.MultiplyAdds*prepared.CostStreamed + facts.Width*prepared.CostScalar)
	b.addSparseFaults(t, l, sums)
	for i := range s.size {
		narrow(s.z, i, at(sums, i))
	}
}

// addSparseFaults widens each sum by the largest effects that the counts allow among its own inputs.
// Each source gets the whole counts, which can only add too much.
func (b *Bounder) addSparseFaults(t *track, l int, sums ranges) {
	facts, start := b.net.At(l), 0
	var terms []models.Term
	for _, from := range b.net.Node(l).From {
		end := start + b.net.Width(from)
		for _, e := range t.stages[from].effects {
			count := min(b.space.Groups[e.group].Count, facts.In*len(e.direct))
			rises, falls := b.pool.vector(count), b.pool.vector(count)
			for i := range facts.Width {
				terms = slices.DeleteFunc(facts.Linear.Row(terms[:0], i), func(term models.Term) bool { return term.At < start || term.At >= end })
				kept := min(count, len(terms)*len(e.direct))
				clear(rises[:kept])
				clear(falls[:kept])
				for _, rank := range e.direct {
					var site models.Interval // the terms of one site follow one another
					for n, term := range terms {
						site = plus(site, at(rank, term.At-start).Times(term.Weight))
						if n+1 == len(terms) || (terms[n+1].At-start)/e.plane != (term.At-start)/e.plane {
							keep(rises[:kept], site.Hi)
							keep(falls[:kept], -site.Lo)
							site = models.Interval{}
						}
					}
				}
				sums.Lo[i], sums.Hi[i] = sums.Lo[i]-floats.Sum(falls[:kept]), sums.Hi[i]+floats.Sum(rises[:kept])
			}
			b.meter.Charge(facts.MultiplyAdds * len(e.direct) * 4 * prepared.CostScalar)
		}
		start = end
	}
}

// linearSums is step 3, for the neurons whose lines would gain by it.
func (b *Bounder) linearSums(t *track, l int, gains func(i int) bool) {
	floor := 0
	if b.point {
		floor = t.fork // only rounding lies below, which the last passes take in
	}
	if !t.passes(b.net.Node(l), floor) || !b.rangesMatter(l) {
		return
	}
	b.chosen = b.chosen[:0]
	for i := range b.net.Width(l) {
		if gains(i) {
			b.chosen = append(b.chosen, i)
		}
	}
	b.tighten(t, l, b.chosen, floor)
}

// rangesMatter is false for a node that passes go straight through, whatever its ranges are.
func (b *Bounder) rangesMatter(l int) bool {
	node := b.net.Node(l)
	return node.Activation.Kind != models.Identity || node.Op.Role() == models.Weighs && b.net.At(l).Dense != nil ||
		b.net.At(l).Sites > 0 || l == b.net.Last() || b.feedsCurve(l)
}

func (b *Bounder) feedsCurve(l int) bool {
	return slices.ContainsFunc(b.net.At(l).Readers, func(reader int) bool { return b.net.At(reader).Curved != nil })
}

// tighten narrows pre-activations of node l by passes down to the floor. Cut short, it leaves
// the remaining ranges as they were, which is sound.
func (b *Bounder) tighten(t *track, l int, neurons []int, floor int) {
	groups := b.groupsOn(t)
	for len(neurons) > 0 && !b.meter.Halted() {
		tile := neurons[:min(len(neurons), b.pass.rows(groups)/2)]
		neurons = neurons[len(tile):]
		b.pass.startOnNeurons(t, l, tile, groups)
		upper := b.pass.finish(t, floor)
		for n, i := range tile {
			narrow(t.stages[l].z, i, models.Interval{Lo: -upper[2*n+1], Hi: upper[2*n]})
		}
	}
}
