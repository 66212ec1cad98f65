package relax

import (
	"cmp"
	"math"
	"slices"

	"ftnet/internal/rounding"
	"ftnet/lint/bound"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// This file finds the perturbations that faulty stored values make. A shared weight perturbs every
// output that uses it, and the effects of a channel's outputs are added up before they are ranked.

// offer takes one more fault that can perturb output i.
func (p perturbations) offer(i int, by models.Interval) {
	up, down := p.of(i)
	keep(up, by.Hi)
	keep(down, -by.Lo)
}

// rankStored offers the free faults of node l's own stored values.
func (b *Bounder) rankStored(l int, p perturbations) {
	stored, x := b.net.At(l).Stored, b.received(b.faulty, l)
	met := b.weightsMeet(l, x, p.depth > 1 && b.net.At(l).Dense != nil)
	for _, group := range b.space.Groups {
		b.eachEntered(group, l, func(unit, from, to int) {
			if b.unbounded || b.meter.Halted() { // no bound will come of it
				b.unbounded = true
				return
			}
			if weights := stored.Tensors[0].PerUnit; met != nil && from < weights {
				b.rankWeights(l, p, unit, from, min(to, weights), met)
				from = weights
			}
			for k := from; k < to; k++ {
				t, index := stored.Value(unit, k)
				b.rankValue(l, p, t, index, x)
			}
		})
	}
}

// met has the sizes of the positive and the negative parts of a linear operator's inputs, with the
// rounding of their products.
type met struct {
	ranges
	signed bool  // whether any has a negative part
	order  []int // of those that are not 0, the largest first
}

// weightsMeet is nil where the weights must be taken one by one.
func (b *Bounder) weightsMeet(l int, x []models.Interval, ordered bool) *met {
	if b.net.At(l).Stored.Steps == nil || !models.Box(x).Bounded() {
		return nil
	}
	m := &met{ranges: b.pool.ranges(len(x))}
	growth, tiny := 1+b.perturbationRate(l), b.net.Target.Tiny(l)
	for j, v := range x {
		if v.Hi > 0 {
			m.Hi[j] = growth * max(v.Hi, tiny) // a tiny input may round up to that
		}
		if v.Lo < 0 {
			m.Lo[j], m.signed = growth*max(-v.Lo, tiny), true
		}
		if ordered && v != (models.Interval{}) {
			m.order = append(m.order, j)
		}
	}
	slices.SortFunc(m.order, func(j, k int) int { return cmp.Compare(max(m.Lo[k], m.Hi[k]), max(m.Lo[j], m.Hi[j])) })
	return m
}

// perturbationRate is the share by which rounding can change a faulty term of node l.
func (b *Bounder) perturbationRate(l int) float64 {
	return b.net.Target.SumRate(l) + b.net.ProofRounding(1, b.faults)
}

// rankWeights offers the faults of weights from…to−1 of a unit, rank by rank, until the inputs are too small to count.
func (b *Bounder) rankWeights(l int, p perturbations, unit, from, to int, met *met) {
	facts := b.net.At(l)
	first := unit * facts.Stored.Tensors[0].PerUnit
	for _, lazy := range facts.Stored.Steps[:min(len(facts.Stored.Steps), p.depth)] {
		steps := lazy()
		rises, falls := steps.Rises[first+from:first+to], steps.Falls[first+from:first+to]
		if steps.Largest[unit] >= prepared.Wild && slices.Max(rises) >= prepared.Wild {
			b.unbounded = true
		}
		if facts.Dense == nil {
			for k := range rises {
				for out, in := range op.Uses(facts.Linear, 0, first+from+k) {
					p.offer(out, models.Interval{Lo: -max(falls[k]*met.Hi[in], rises[k]*met.Lo[in]), Hi: max(rises[k]*met.Hi[in], falls[k]*met.Lo[in])})
				}
			}
			b.meter.Charge(len(rises) * facts.Plane * 2 * prepared.CostScalar)
			continue
		}
		up, down := p.of(unit)
		if p.depth == 1 {
			met.peak(up, down, rises, falls, from)
			b.meter.Charge(len(rises) * 2 * prepared.CostStreamed)
			continue
		}
		looked := 0
		for _, j := range met.order {
			positive, negative := met.Hi[j], met.Lo[j]
			if steps.Largest[unit]*max(positive, negative) <= min(up[0], down[0]) {
				break
			}
			if j >= from && j < to {
				keep(up, max(rises[j-from]*positive, falls[j-from]*negative))
				keep(down, max(falls[j-from]*positive, rises[j-from]*negative))
			}
			looked++
		}
		b.meter.Charge((looked + 1) * 4 * prepared.CostScalar)
	}
}

// peak raises one neuron's largest perturbations to those of the weights that meet the inputs from one on.
func (m *met) peak(up, down, rises, falls []float64, from int) {
	for _, side := range [2]struct{ sizes, raising, lowering []float64 }{{m.Hi, rises, falls}, {m.Lo, falls, rises}} {
		sizes := ranges{Lo: side.sizes[from:][:len(rises)], Hi: side.sizes[from:][:len(rises)]}
		sizes.Peak(up, side.raising)
		sizes.Peak(down, side.lowering)
		if !m.signed {
			break
		}
	}
}

// rankValue offers each further fault of one stored value, for as long as that reaches further.
func (b *Bounder) rankValue(l int, p perturbations, t *fault.Tensor, index int, x []models.Interval) {
	facts, fewer := b.net.At(l), models.Point(t.Values[index])
	for n := 1; n <= min(p.depth, facts.Stored.Each); n++ {
		reach := b.net.Reach(t, n)(index)
		if reach == fewer {
			continue
		}
		for out, in := range op.Uses(b.net.Node(l).Op, t.Place, index) {
			after, before := b.perturbation(l, t, index, reach, x, in), models.Interval{}
			if n > 1 {
				before = b.perturbation(l, t, index, fewer, x, in)
			}
			p.offer(out, outward(models.Interval{Lo: after.Lo - before.Lo, Hi: after.Hi - before.Hi}).Sane())
			b.meter.Charge(prepared.CostInterval)
		}
		fewer = reach
	}
}

// perturbation holds what an output gains, with all rounding, when a stored value that meets input in is within to.
func (b *Bounder) perturbation(l int, t *fault.Tensor, index int, to models.Interval, x []models.Interval, in int) models.Interval {
	var met models.Interval
	if in >= 0 {
		met = x[in]
		if tiny := b.net.Target.Tiny(l); met != (models.Interval{}) && met.Magnitude() < tiny {
			met = met.Widen(tiny)
		}
	}
	b.unbounded = b.unbounded || !to.Bounded()
	gain, size := op.Perturbation(b.net.Node(l).Op, t.Place, index, to, met)
	return gain.Widen(rounding.MulUp(size, b.perturbationRate(l))).Sane()
}

// shiftByStored adds to the rest of node l what is known to be wrong with its stored values: pinned
// faults, and drift. Passes take in the drift of weights where they can, and then only its rounding is added here.
func (b *Bounder) shiftByStored(t *track, l int) {
	s, facts := t.stages[l], b.net.At(l)
	drifts := b.drifts(l)
	if t == b.healthy || facts.Stored == nil || len(s.pinned) == 0 && !drifts {
		return
	}
	x, shifts := b.received(b.faulty, l), b.pool.ranges(facts.Width)
	add := func(tensor *fault.Tensor, index int, to models.Interval) {
		for out, in := range op.Uses(b.net.Node(l).Op, tensor.Place, index) {
			set(shifts, out, outward(plus(at(shifts, out), b.perturbation(l, tensor, index, to, x, in))))
			b.meter.Charge(prepared.CostInterval / 2)
		}
	}
	for _, p := range s.pinned {
		tensor := b.net.Atlas.Tensor(p.Fault)
		add(tensor, tensor.Index(p.Fault), p.Values)
	}
	for _, tensor := range facts.Stored.Tensors {
		if drifts && tensor.Store == fault.Weight && facts.Linear != nil {
			b.driftWeights(t, l, shifts)
			continue
		}
		for index := 0; index < len(tensor.Values) && drifts; index++ {
			value := tensor.Values[index]
			add(tensor, index, outward(models.Point(value).Widen(rounding.MulUp(math.Abs(value), b.net.Drift))))
		}
	}
	for i := range facts.Width {
		shift := at(shifts, i).Sane()
		set(s.rest, i, outward(plus(at(s.rest, i), shift)).Sane())
		if facts.Curved != nil {
			set(s.z, i, outward(plus(at(s.z, i), shift)).Sane())
		}
		b.checkOverflow(l, i, shift.Magnitude())
	}
}

// checkOverflow gives up the bound if output i of node l could overflow with this much more in it.
func (b *Bounder) checkOverflow(l, i int, more float64) {
	if !b.net.Target.Holds(l, b.faulty.stages[l].size[i]+more) {
		b.overflows(math.Inf(1))
	}
}

// allowOverflow lets one faulty term take a sum to an infinity, which a clip or a saturating
// activation takes away again. Two could meet with opposite signs.
func (b *Bounder) allowOverflow(l int, p perturbations) {
	s := b.faulty.stages[l]
	absorbs := slices.Contains([]models.Kind{models.Identity, models.ReLU, models.ReLU6, models.Hardtanh, models.Sigmoid, models.Tanh}, b.net.Node(l).Activation.Kind)
	for i := range s.size {
		if b.faults > 1 || !absorbs || b.net.At(l).Stored == nil || b.net.At(l).Stored.Steps == nil {
			b.checkOverflow(l, i, p.total(i))
			continue
		}
		up, down := p.of(i)
		for _, side := range [2][]float64{up, down} {
			if !b.net.Target.Holds(l, s.size[i]+side[0]) {
				side[0] = math.Inf(1)
			}
		}
	}
}

// inherit offers, to the outputs of node l, the perturbations that the node before has left pending.
func (b *Bounder) inherit(l int, p perturbations) {
	s, facts := b.faulty.stages[l], b.net.At(l)
	before := b.faulty.stages[b.net.Node(l).From[0]]
	pending, n := before.pending, facts.Width
	if pending.depth == 0 {
		return
	}
	rises, falls, moved := b.pool.vector(n*pending.depth), b.pool.vector(n*pending.depth), make([]models.Interval, n)
	total, still := make([]models.Interval, n), b.intervals(1, n)
	if facts.Curved != nil {
		facts.Curved.Enclose(still, b.inputs(b.faulty, l, false))
	}
	for k := range pending.depth {
		for i := range n {
			up, down := pending.of(i)
			total[i] = outward(plus(total[i], models.Interval{Lo: -down[len(down)-1-k], Hi: up[len(up)-1-k]}))
		}
		b.passOn(l, moved, still, before.y, total)
		for i, by := range moved {
			rises[i*pending.depth+k], falls[i*pending.depth+k] = max(by.Hi, 0), max(-by.Lo, 0)
		}
	}
	for i := range s.size {
		up, down := rises[i*pending.depth:][:pending.depth], falls[i*pending.depth:][:pending.depth]
		b.concaveSteps(up)
		b.concaveSteps(down)
		for k := range up {
			p.offer(i, outward(models.Interval{Lo: -down[k], Hi: up[k]}))
		}
	}
	b.meter.Charge(n * pending.depth * prepared.CostInterval)
}

// passOn holds how far each output of element-wise node l moves, when inputs in y move by amounts in by.
// still holds a curved operator's outputs before that.
func (b *Bounder) passOn(l int, moved, still []models.Interval, y ranges, by []models.Interval) {
	facts := b.net.At(l)
	if facts.Linear != nil {
		var terms []models.Term
		for i := range moved {
			terms = facts.Linear.Row(terms[:0], i)
			moved[i] = by[i].Times(terms[0].Weight)
			moved[i] = moved[i].Widen(rounding.MulUp(moved[i].Magnitude(), b.perturbationRate(l))).Sane()
		}
		return
	}
	x, off, spread, noise := b.intervals(0, len(moved)), b.pool.vector(len(moved)), b.pool.vector(len(moved)), b.pool.vector(len(moved))
	for i := range x {
		x[i], off[i] = outward(plus(at(y, i), by[i])).Sane(), by[i].Magnitude()
	}
	facts.Curved.Enclose(moved, x)
	facts.Curved.Spread(spread, off, x)
	b.net.Target.CurvedError(noise, l, x)
	for i := range moved {
		moved[i] = overlap(outward(minus(moved[i], still[i])).Sane(), models.Interval{}.Widen(spread[i])).Widen(2 * b.overflows(noise[i]))
		if off[i] == 0 {
			moved[i] = models.Interval{}
		}
	}
}

// intervals is one of the Bounder's scratch lists.
func (b *Bounder) intervals(which, n int) []models.Interval {
	b.scratch[which] = slices.Grow(b.scratch[which][:0], n)[:n]
	return b.scratch[which]
}

// confine puts a case's limit on one value of node l in place of that value's inputs and free faults.
func (b *Bounder) confine(t *track, l int) {
	s, limit := t.stages[l], b.space.Confined
	if limit == nil || limit.Node != l || b.net.At(l).Continued {
		return
	}
	i, values := limit.Neuron, at(b.faulty.stages[l].y, limit.Neuron)
	if t == b.faulty {
		sent := s.sent(i).Widen(b.net.ProofRounding(s.sent(i).Magnitude(), b.faults)).Sane()
		if a := b.net.Node(l).Activation; a.Exact() {
			sent = overlap(sent, bound.Image(a, models.Everything()))
		}
		values = models.Interval{Lo: sent.Clamp(limit.Values.Lo), Hi: sent.Clamp(limit.Values.Hi)}
	}
	s.pinned = append(s.pinned, space.Pinned{Fault: fault.Fault{Neuron: i}, Node: l, Values: values})
	set(s.y, i, b.asTracked(t, l, i, values))
	for _, e := range s.effects {
		for _, rank := range slices.Concat(e.ranks, e.direct) {
			set(rank, i, models.Interval{})
		}
	}
}
