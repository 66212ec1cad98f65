package attack

import (
	"cmp"
	"math"
	"slices"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/fault"
)

// candidate is a fault that could be added, with its estimated gain in one direction.
type candidate struct {
	fault.Fault
	gain float64
}

// wildest stands in for an unlimited Byzantine value or input.
const wildest = 1e6

// Tame cuts an unlimited range down to values that can be replayed.
func Tame(v models.Interval) models.Interval {
	if v.Bounded() {
		return v
	}
	return models.Interval{Lo: v.Clamp(-wildest), Hi: v.Clamp(wildest)}
}

// room counts the faults that the count still allows in each layer, and in all.
func (a *Attacker) room(set fault.Set) (inLayer []int, total int) {
	inLayer = make([]int, a.net.Counted+1)
	for l := 1; l <= a.net.Counted && a.net.Model != fault.WeightDrift; l++ {
		inLayer[l] = a.count.In(l)
	}
	for _, f := range set {
		inLayer[f.Layer] -= f.Size()
	}
	return inLayer, min(a.count.Total()-set.Size(), a.count.Total()*max(slices.Max(inLayer), 0))
}

// candidates lists the faults that would most raise a direction if added to the faulty
// evaluation's set, the best first.
func (a *Attacker) candidates(direction, most int) []candidate {
	e := a.faulty
	inLayer, _ := a.room(e.faults)
	first := slices.IndexFunc(a.net.Failing, func(l int) bool { return inLayer[a.net.At(l).Layer] > 0 })
	if first < 0 {
		return nil
	}
	e.differentiate(a.goal, direction, a.net.Failing[first])
	var all []candidate
	for _, l := range a.net.Failing[first:] {
		layer, plane := a.net.At(l).Layer, a.net.NeuronsPerSite(l)
		if inLayer[layer] <= 0 {
			continue
		}
		if a.net.At(l).Stored != nil {
			all = append(all, a.storedCandidates(l, min(most, max(inLayer[layer], trials)))...)
			continue
		}
		a.inLayer = a.inLayer[:0]
		clear(a.hit)
		for _, f := range e.faults {
			a.hit[f.Neuron] = a.hit[f.Neuron] || f.Layer == layer
		}
		best := a.bestOf
		if a.net.Model.OnConnections() {
			best = a.bestInto
			a.measurePerturbations(l)
		} else if !a.net.Model.Paper() {
			best = a.bestChoice(a.net.Choices(a.net.Atlas, a.net.Site(l, 0), 1))
		}
		for i := range a.net.Width(l) / plane {
			if plane == 1 && e.byOutput[l][i] == 0 {
				continue
			}
			if c := best(l, i); c.gain > 0 {
				a.inLayer = append(a.inLayer, c)
			}
		}
		for _, c := range leading(a.inLayer, min(most, max(inLayer[layer], trials))) {
			if c.Synapse {
				c.Fault, _ = a.strongest(l, c.Neuron, c.Value)
			}
			all = append(all, c)
		}
		a.meter.Charge(a.net.Width(l) * prepared.CostInterval / 4)
	}
	return leading(all, most)
}

// leading moves the n candidates with most gain to the front, in order, and returns them.
func leading(all []candidate, n int) []candidate {
	n = min(n, len(all))
	if n > 16 {
		slices.SortFunc(all, func(a, b candidate) int { return cmp.Compare(b.gain, a.gain) })
		return all[:n]
	}
	for front := range n {
		best := front
		for i := front + 1; i < len(all); i++ {
			if all[i].gain > all[best].gain {
				best = i
			}
		}
		all[front], all[best] = all[best], all[front]
	}
	return all[:n]
}

// bestOf gives the most harmful fault of neuron or channel i of node l.
func (a *Attacker) bestOf(l, i int) candidate {
	values, plane, c := Tame(a.net.Emitted(l)), a.net.NeuronsPerSite(l), candidate{Fault: a.net.Site(l, i)}
	if a.hit[i] {
		return c
	}
	slopes, outputs := a.faulty.byOutput[l][i*plane:][:plane], a.faulty.outputs(l)[i*plane:]
	total, lost := 0.0, 0.0
	for j, slope := range slopes {
		total, lost = total+slope, lost+slope*outputs[j]
	}
	c.Value = values.Lo
	if total > 0 {
		c.Value = values.Hi
	}
	c.gain = total*c.Value - lost
	return c
}

// bestChoice is bestOf for faults that come in these few kinds.
func (a *Attacker) bestChoice(choices []fault.Fault) func(l, i int) candidate {
	return func(l, i int) (best candidate) {
		held, plane := a.net.Node(l).Held(), a.net.NeuronsPerSite(l)
		slopes, outputs := a.faulty.byOutput[l][i*plane:][:plane], a.faulty.outputs(l)[i*plane:]
		for _, f := range choices {
			f.Neuron = i
			c := candidate{Fault: f}
			for j, slope := range slopes {
				c.gain += slope * (f.Sends(held, outputs[j]) - outputs[j])
			}
			if !models.Finite(c.gain) {
				c.gain = fault.Broken
			}
			if c.gain > best.gain && !a.hit[i] {
				best = c
			}
		}
		a.meter.Charge(len(choices) * plane * prepared.CostSettled)
		return best
	}
}

// extremes lists the faults that take neuron i of dense node l furthest each way. One in no layer stands for none.
func (a *Attacker) extremes(l, i int) (faults []fault.Fault) {
	if !a.net.OnSums() && !a.net.Model.Arbitrary() {
		return a.net.Choices(a.net.Atlas, a.net.Site(l, i), 1)
	}
	clear(a.hit)
	for _, way := range [2]float64{1, -1} {
		var f fault.Fault
		switch {
		case a.net.Model.OnConnections():
			f, _ = a.strongest(l, i, way)
		case a.net.OnSums():
			f, _ = a.strongestStored(l, i, way)
		default:
			f = a.net.Site(l, i)
			f.Value = Tame(a.net.Emitted(l)).Clamp(math.Inf(int(way)))
		}
		faults = append(faults, f)
	}
	return faults
}
