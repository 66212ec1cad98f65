package attack

import (
	"cmp"
	"math"
	"slices"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

// storedCandidates lists the best faults of node l's stored values, at most one for each neuron or filter.
func (a *Attacker) storedCandidates(l, most int) []candidate {
	facts := a.net.At(l)
	var found []candidate
	if f, ok := a.fatal(l); ok {
		found = append(found, candidate{f, math.MaxFloat64})
	}
	if facts.Dense == nil {
		return append(found, a.byGradient(l, most)...)
	}
	// The neuron's own response counts in full, since a silent or saturated one has no slope to go by.
	a.measureStored(l)
	end := a.net.End(l)
	gains := make([]candidate, facts.Width)
	for side, way := range [2]float64{1, -1} {
		sizes := [2][]float64{a.perturbations[l].Hi, a.perturbations[l].Lo}[side]
		for i, y := range a.faulty.response(l, sizes, way) {
			if gain := a.faulty.byOutput[end][i] * (y - a.faulty.outputs(end)[i]); gain > gains[i].gain {
				gains[i] = candidate{fault.Fault{Neuron: i, Value: way}, gain}
			}
		}
	}
	for _, c := range leading(gains, most) {
		if f, size := a.strongestStored(l, c.Neuron, c.Value); c.gain > 0 && size > 0 {
			found = append(found, candidate{f, c.gain})
		}
	}
	return found
}

// fatal finds a flip in node l that makes a weight NaN or infinite.
func (a *Attacker) fatal(l int) (fault.Fault, bool) {
	stored := a.net.At(l).Stored
	if stored.Steps == nil || slices.Max(stored.Steps[0]().Largest) < prepared.Wild {
		return fault.Fault{}, false
	}
	t := stored.Tensors[0]
	f, change := a.furthest(t, slices.Index(stored.Steps[0]().Rises, prepared.Wild), 1)
	return f, change >= prepared.Wild
}

// furthest is the fault of a healthy stored value that moves it most in one way, ±1, and by how much.
func (a *Attacker) furthest(t *fault.Tensor, index int, way float64) (best fault.Fault, change float64) {
	site := t.Site(index)
	if slices.ContainsFunc(a.faulty.faults, func(taken fault.Fault) bool { return !taken.Drifts() && taken.Site() == site }) {
		return best, 0
	}
	for _, f := range a.net.Choices(a.net.Atlas, site, 1) {
		moved := way * (f.Stores(t) - t.Values[index])
		if !models.Finite(moved) {
			moved = prepared.Wild
		}
		if moved > change {
			best, change = f, moved
		}
	}
	a.meter.Charge(4 * prepared.CostInterval)
	return best, change
}

// measureStored finds how far one more faulty stored value can move each sum of dense node l, each way.
func (a *Attacker) measureStored(l int) {
	if a.faulty.perturbationsKnown[l] {
		return
	}
	a.faulty.perturbationsKnown[l] = true
	facts, rises, falls := a.net.At(l), a.perturbations[l].Hi, a.perturbations[l].Lo
	clear(rises)
	clear(falls)
	if facts.Stored.Steps != nil {
		steps, positive, negative := facts.Stored.Steps[0](), kernel.NewIntervals(facts.In), kernel.NewIntervals(facts.In)
		for j, x := range a.faulty.tile.Received(l) {
			positive.Hi[j], negative.Hi[j] = max(x, 0), max(-x, 0)
		}
		positive.Peak(rises, steps.Rises)
		positive.Peak(falls, steps.Falls)
		if slices.Max(negative.Hi) > 0 {
			negative.Peak(rises, steps.Falls)
			negative.Peak(falls, steps.Rises)
		}
		a.meter.Charge(2 * facts.MultiplyAdds * prepared.CostStreamed)
	}
	if bias := facts.Stored.Tensors[len(facts.Stored.Tensors)-1]; bias.Store == fault.Bias {
		reach := a.net.Reach(bias, 1)
		for i, value := range bias.Values {
			rises[i], falls[i] = max(rises[i], min(reach(i).Hi-value, prepared.Wild)), max(falls[i], min(value-reach(i).Lo, prepared.Wild))
		}
	}
	for _, f := range a.faulty.faults {
		if !f.Drifts() && a.net.NodeOf(f) == l {
			_, rises[f.Neuron] = a.strongestStored(l, f.Neuron, 1)
			_, falls[f.Neuron] = a.strongestStored(l, f.Neuron, -1)
		}
	}
}

// strongestStored finds the healthy stored value that would move a dense neuron's sum furthest in one way.
func (a *Attacker) strongestStored(l, i int, way float64) (best fault.Fault, size float64) {
	stored, x := a.net.At(l).Stored, a.faulty.tile.Received(l)
	for _, t := range stored.Tensors {
		index, met := i, 1.0
		if t.Store == fault.Weight {
			index = a.strongestWeight(stored.Steps[0](), t, i, x, way)
			met = x[index%t.PerUnit]
		}
		if f, change := a.furthest(t, index, math.Copysign(1, way*met)); change*math.Abs(met) > size {
			best, size = f, change*math.Abs(met)
		}
	}
	return best, size
}

func (a *Attacker) strongestWeight(steps *prepared.Steps, t *fault.Tensor, i int, x []float64, way float64) (best int) {
	best, largest := i*len(x), 0.0
	rises, falls := steps.Rises[best:], steps.Falls[best:]
	for j, input := range x {
		if size := max(way*input*rises[j], -way*input*falls[j]); size > largest && !slices.ContainsFunc(a.faulty.faults, func(f fault.Fault) bool {
			return f.From == j && f.Neuron == i && f.TensorID() == t.TensorID && !f.Drifts()
		}) {
			best, largest = i*len(x)+j, size
		}
	}
	a.meter.Charge(len(x) * prepared.CostScalar)
	return best
}

// byGradient estimates each value's faults to first order, in the few units that matter most.
func (a *Attacker) byGradient(l, most int) (found []candidate) {
	facts, o, x := a.net.At(l), a.net.Node(l).Op, a.faulty.tile.Received(l)
	slopes, weights := a.faulty.bySums(l), make([]float64, facts.Sites/facts.Stored.PerUnit)
	units := make([]int, len(weights))
	for unit := range units {
		units[unit] = unit
	}
	plane := op.BiasPlane(o)
	for i, slope := range slopes {
		weights[i/plane%len(weights)] += math.Abs(slope)
	}
	slices.SortStableFunc(units, func(x, y int) int { return cmp.Compare(weights[y], weights[x]) })
	for _, unit := range units[:min(len(units), most+1)] {
		var best candidate
		for k := range facts.Stored.PerUnit {
			t, index := facts.Stored.Value(unit, k)
			slope := storedSlope(o, t, index, slopes, x)
			reach := a.net.Reach(t, 1)(index)
			if estimate := max(slope*(reach.Hi-t.Values[index]), slope*(reach.Lo-t.Values[index])); estimate > best.gain {
				if f, change := a.furthest(t, index, math.Copysign(1, slope)); change*math.Abs(slope) > best.gain {
					best = candidate{f, change * math.Abs(slope)}
				}
			}
		}
		a.meter.Charge(facts.Stored.PerUnit * (facts.Plane*prepared.CostScalar + prepared.CostInterval))
		if best.gain > 0 {
			found = append(found, best)
		}
	}
	return found
}

// storedSlope is about the derivative by a stored value, given those by the operator's outputs.
func storedSlope(o models.Op, t *fault.Tensor, index int, slopes, x []float64) (slope float64) {
	_, linear := o.(models.Linear)
	step := 1e-6 * (1 + math.Abs(t.Values[index]))
	for out, in := range op.Uses(o, t.Place, index) {
		if linear && t.Store == fault.Weight {
			slope += slopes[out] * x[in]
			continue
		}
		gain, _ := op.Perturbation(o, t.Place, index, models.Point(t.Values[index]+step), models.Point(x[max(in, 0)]))
		slope += slopes[out] * gain.Hi / step
	}
	return slope
}

// drift replaces a set's drift by that which raises a direction most: each neuron's goes by the sign
// of its gradient, which is then taken again.
func (a *Attacker) drift(set fault.Set, direction int) fault.Set {
	const turns = 3
	best, highest := set, math.Inf(-1)
	a.measure(set)
	for range turns {
		a.faulty.differentiate(a.goal, direction, a.net.Failing[0])
		set = slices.DeleteFunc(slices.Clone(set), fault.Fault.Drifts)
		for _, l := range a.net.Failing {
			for _, t := range a.net.At(l).Stored.Tensors {
				if a.net.Model != fault.WeightDrift || a.count.In(t.Layer) > 0 {
					f := t.Site(0)
					f.Value, f.Signs = a.net.Drift, a.driftSigns(l, t)
					set = append(set, f)
				}
			}
		}
		a.measure(set)
		if !(a.value(direction) > highest) {
			break
		}
		best, highest = set, a.value(direction)
	}
	return best
}

func (a *Attacker) driftSigns(l int, t *fault.Tensor) string {
	e, facts, o := a.faulty, a.net.At(l), a.net.Node(l).Op
	wanted, x := slices.Clone(e.byOutput[l]), e.tile.Received(l)
	for i, slope := range wanted { // a silent neuron may wake
		wanted[i] = cmp.Or(slope, 1e-9*e.byOutput[a.net.End(l)][i])
	}
	slopes, senders := make([]float64, t.Units()), ""
	switch {
	case t.Store == fault.Bias:
		for unit := range slopes {
			slopes[unit] = storedSlope(o, t, unit, wanted, x)
		}
	case facts.Dense != nil:
		slopes = wanted
		if slices.Min(x) < 0 {
			senders = ":" + signs(x)
		}
	default:
		gains := slices.Repeat([]float64{1}, facts.Width)
		if facts.Linear != nil {
			facts.Absolute()(gains, x, 1)
		}
		plane := op.BiasPlane(o)
		for i, gain := range gains {
			slopes[i/plane] += wanted[i] * gain
		}
	}
	a.meter.Charge(facts.Width * prepared.CostInterval / 4)
	return signs(slopes) + senders
}

func signs(values []float64) string {
	text := make([]byte, len(values))
	for i, value := range values {
		text[i] = "-0+"[cmp.Compare(value, 0)+1]
	}
	return string(text)
}

// perturb adds to the sums of node l what the set's faulty stored values do to them.
func (e *evaluation) perturb(l int, sums []float64) {
	facts, o, x := e.net.At(l), e.net.Node(l).Op, e.tile.Received(l)
	own := slices.DeleteFunc(slices.Clone(e.faults), func(f fault.Fault) bool { return e.net.NodeOf(f) != l })
	if facts.Linear == nil && len(own) > 0 {
		edited, _ := own.Place(e.net.Atlas.Net)
		edited.Node(l).Op.Eval(sums, x)
		e.meter.Charge(facts.MultiplyAdds * 2 * prepared.CostScalar)
		return
	}
	add := func(t *fault.Tensor, index int, value float64) {
		for out, in := range op.Uses(o, t.Place, index) {
			gain, _ := op.Perturbation(o, t.Place, index, models.Point(value), models.Point(x[max(in, 0)]))
			sums[out] += gain.Mid()
		}
	}
	for _, f := range own {
		switch t := e.net.Atlas.Tensor(f); {
		case !f.Drifts():
			add(t, t.Index(f), f.Stores(t))
		case t.Store == fault.Bias:
			for index := range t.Values {
				add(t, index, f.Drifted(t, index))
			}
		default:
			e.driftWeights(l, f, t.Units(), sums)
		}
		e.meter.Charge(facts.Plane * prepared.CostInterval)
	}
}

func (e *evaluation) driftWeights(l int, f fault.Fault, units int, sums []float64) {
	facts, x := e.net.At(l), slices.Clone(e.tile.Received(l))
	for j := 0; j < len(x) && len(f.Signs) > units; j++ {
		x[j] *= f.Sign(units + 1 + j)
	}
	gains := e.bySum[:len(sums)]
	facts.Absolute()(gains, x, 1)
	for i, gain := range gains {
		sums[i] += f.Value * f.Sign(i*units/len(sums)) * gain
	}
	e.meter.Charge(facts.MultiplyAdds * prepared.CostStreamed)
}

// response is the values at the end of node l's run, were each of its sums to move by its size, one way.
func (e *evaluation) response(l int, sizes []float64, way float64) []float64 {
	values := make([]float64, len(sizes))
	for i, size := range sizes {
		values[i] = e.sums[l][i] + way*size
	}
	for {
		kernel.Activate(e.net.Node(l).Activation, values, values)
		e.meter.Charge(len(values) * prepared.CostSettled)
		if !e.net.At(l).Continued {
			return values
		}
		l = e.net.At(l).Readers[0]
		e.net.Kernel(l)(values, slices.Clone(values), 1)
	}
}

// bySums is the derivatives by the pre-activations of node l.
func (e *evaluation) bySums(l int) []float64 {
	slopes := slices.Clone(e.byOutput[l])
	for i, z := range e.sums[l] {
		slopes[i] *= e.net.Node(l).Activation.Slope(z)
	}
	return slopes
}
