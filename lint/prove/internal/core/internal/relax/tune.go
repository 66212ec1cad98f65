package relax

import (
	"math"
	"slices"

	"ftnet/internal/rounding"
	"ftnet/models"
	"ftnet/models/fault"
)

// Tuning says how hard [Bounder.Tune] works.
type Tuning struct {
	// The steps of descent for the range of each bent neuron, and for each clause.
	NeuronSteps, ClauseSteps int
	afresh                   bool // whether to narrow every range again, where those in the notes would serve
}

// Tune bounds the depth in an unsafe set over a box, as [Bounder.Bound] does, but follows only the faulty
// network, keeps to the limits in the notes, and tunes each pass. The notes may be nil.
func (b *Bounder) Tune(box models.Box, r Request, notes *Notes, how Tuning) (float64, *Notes) {
	b.enterInput(box)
	b.point, b.alone = false, true
	b.ask(Request{Space: r.Space, Goal: r.Goal})
	b.faulty.stages[0], b.faulty.fork, b.faulty.reachable = b.healthy.stages[0], 0, nil
	b.tuner.knobs, b.tuner.lines, b.tuner.first, b.tuner.lead = b.tuner.knobs[:0], b.tuner.lines[:0], append(b.tuner.first[:0], 0, 0), lead{}
	next := Notes{settled: math.Inf(-1)}
	if notes != nil {
		next = *notes
	} else {
		for index := range r.Goal.Unsafe.Clauses {
			next.open = append(next.open, openClause{index: index, bound: math.Inf(1)})
		}
	}
	how.afresh, next.loose = how.NeuronSteps > 0 || next.ranges == nil || next.loose, false
	if !b.followAlone(&next, how) {
		if b.unbounded {
			return math.Inf(1), notes
		}
		return -math.MaxFloat64, notes // no input keeps to the limits
	}
	if how.afresh && (!b.net.OnSums() || len(r.Space.Groups) == 0 || b.net.Model == fault.WeightDrift) {
		next.ranges = b.faulty.sums(b.net.Last() - 1)
	}
	f := b.newRefutation(r, 0, how.afresh)
	if f == nil || b.unbounded {
		return math.Inf(1), notes
	}
	return f.tuneClauses(&next, how), &next
}

// followAlone takes the faulty track through the network, and reports false if a range is left empty.
func (b *Bounder) followAlone(notes *Notes, how Tuning) bool {
	first := 0
	for l := 1; l < b.net.Last(); l++ {
		s := b.openSums(b.faulty, l)
		if notes.ranges != nil {
			s.recall(notes.ranges[2*first:])
		}
		for _, limit := range notes.limits {
			if limit.Node == l {
				narrow(s.z, limit.Neuron, limit.Values)
			}
		}
		if how.afresh {
			b.intervalSums(b.faulty, l)
			gains := b.gainsOnFaulty(l, stillForMargin)
			b.linearSums(b.faulty, l, gains)
			b.tuneSums(l, gains, how.NeuronSteps)
		}
		for i := range s.size {
			if s.z.Lo[i] > s.z.Hi[i] {
				return false
			}
		}
		b.activate(b.faulty, l)
		b.finish(b.faulty, l, true)
		b.addKnobs(l, first, notes.limits)
		first += len(s.size)
	}
	b.openSums(b.faulty, b.net.Last())
	return true
}

// The first stride of a descent, and the factor by which it shrinks at each step.
const (
	neuronStride, neuronDecay = 0.5, 0.8
	clauseStride, clauseDecay = 0.25, 0.92
)

// tuneSums narrows the ranges of node l's neurons further, each end with settings of its own.
func (b *Bounder) tuneSums(l int, gains func(i int) bool, steps int) {
	if steps == 0 || len(b.tuner.knobs) == 0 || !b.faulty.passes(b.net.Node(l), 0) || !b.rangesMatter(l) {
		return
	}
	s, bent := b.faulty.stages[l], slices.DeleteFunc(slices.Clone(b.everyNeuron[:b.net.Width(l)]), func(i int) bool { return !gains(i) })
	for tile := range slices.Chunk(bent, b.pass.rows(b.space.Groups)/2) {
		b.startSettings(2*len(tile), nil)
		b.descent.start(len(b.tuner.settings.Values))
		for step := 0; step <= steps && !b.meter.Halted(); step++ {
			if step > 0 {
				b.peak(l - 1)
				b.descend(neuronStride*math.Pow(neuronDecay, float64(step-1)), math.Inf(1))
			}
			b.pass.startOnNeurons(b.faulty, l, tile, b.space.Groups)
			upper := b.tunedPass()
			for n, i := range tile {
				narrow(s.z, i, models.Interval{Lo: -upper[2*n+1], Hi: upper[2*n]})
			}
		}
	}
}

// tuneClauses lowers the bounds of the notes' open clauses, keeps those that stay open, and returns the case's bound.
func (f *refutation) tuneClauses(notes *Notes, how Tuning) float64 {
	fillWith(f.bounds, math.Inf(-1))
	for _, clause := range notes.open {
		f.bounds[clause.index] = clause.bound
	}
	if how.afresh {
		f.boundConditions(f.net.Last() - 1)
		f.boundConditions(0)
	}
	f.open()
	var open []openClause
	worst := notes.settled
	for _, clause := range notes.open {
		clause.bound = f.bounds[clause.index]
		if clause.bound > f.enough && !f.meter.Halted() {
			f.tuneClause(&clause, len(notes.limits), how.ClauseSteps)
		}
		worst = max(worst, clause.bound)
		if clause.bound > f.enough {
			open = append(open, clause)
		} else {
			notes.settled = max(notes.settled, clause.bound)
		}
	}
	notes.open = open
	return worst
}

// tuneClause descends on the settings, and on the shares of the clause's conditions.
func (f *refutation) tuneClause(clause *openClause, limits, steps int) {
	t, last, conditions := f.tuner, f.net.Last(), f.unsafe.Clauses[clause.index]
	shares, stride := slices.Clone(clause.shares), clauseStride
	if shares == nil {
		shares = f.shares(conditions, 0)
	}
	f.startSettings(1, clause.hint)
	f.descent.start(len(t.knobs))
	best := lead{bound: math.Inf(1), weights: make([]float64, f.Weights.Cols)}
	weights := f.pool.vector(f.Weights.Cols)
	beyond := 0.0 // it aims this far past the bound that would do, or it would never arrive
	for step := 0; step <= steps && clause.bound > f.enough && !f.meter.Halted(); step++ {
		offset := f.weightedSum(weights, conditions, shares)
		copy(f.pass.startOnOutputs(1, last, f.space.Groups).Values, weights)
		bound := sane(rounding.AddUp(f.tunedPass()[0], offset))
		clause.bound = min(clause.bound, bound)
		f.peak(last)
		best.take(f.Bounder, bound, weights)
		if bound == best.bound {
			clause.shares = slices.Clone(shares)
		}
		if step == 0 {
			beyond = (bound - f.enough) / 10
		}
		wanted := 0.8*(bound-f.enough) + beyond
		f.descend(stride, wanted)
		f.reshare(shares, conditions, f.descent.values[last], stride, wanted)
		stride *= clauseDecay
	}
	if best.corner == nil || clause.bound <= f.enough {
		return
	}
	clause.hint = make([]float32, f.net.Values+limits)
	for n, k := range t.knobs {
		clause.hint[k.kept] = float32(best.settings[n])
	}
	if t.lead.corner == nil || best.bound > t.lead.bound {
		t.lead = best
	}
}

// reshare moves weight towards the conditions that are least met at these logits.
func (f *refutation) reshare(shares []float64, conditions []int, logits []float64, stride, enough float64) {
	if len(conditions) == 1 {
		return
	}
	values, total := f.pool.vector(len(shares)), 0.0
	for n, c := range conditions {
		values[n] = f.Offsets[c]
		for k, w := range f.Weights.Row(c) {
			values[n] += w * logits[k]
		}
	}
	lowest, spread := slices.Min(values), slices.Max(values)-slices.Min(values)
	if !(spread > 0) || !models.Finite(spread) {
		return
	}
	for n, value := range values {
		shares[n] = max(shares[n], 1e-3) * math.Exp(-4*min(stride, enough/spread)*(value-lowest)/spread)
		total += shares[n]
	}
	for n := range shares {
		shares[n] /= total
	}
}
