package inject

import (
	"cmp"
	"slices"

	"ftnet/models/changes"
	"ftnet/models/fault"
)

// stage orders the effects that meet at one site: bits flip in memory, drift and noise are added to
// what is read, and a site that is dead or stuck holds its value whatever else happens.
func stage(effect fault.Effect) int {
	return slices.Index([]fault.Effect{fault.Flip, fault.Drift, fault.Noise, fault.AnyValue, fault.Stuck, fault.Zero}, effect)
}

// moves reports whether the effect adds to a value.
func moves(effect fault.Effect) bool { return effect == fault.Noise || effect == fault.Drift }

// partOrder lists by stage the sources that give hits. The list is one more, and comes last.
func (s *sampler) partOrder() (order []int) {
	for i, source := range s.Sources {
		if !source.Model.Transient() {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return stage(s.Sources[a].Model.Effect()) - stage(s.Sources[b].Model.Effect()) })
	if s.List != nil {
		order = append(order, len(s.Sources))
	}
	return order
}

// mixesNeuronFaults reports whether one layer can have both flipped neurons and neurons that hold a value.
func (p *Plan) mixesNeuronFaults() bool {
	return p.Uses(func(m fault.Model) bool { return m == fault.BitFlip }) &&
		p.Uses(func(m fault.Model) bool { return m.Target() == fault.OnNeuron && m != fault.BitFlip })
}

// compareRuns orders hits by layer, then weights, connections, biases and neurons, then by node.
func (a *atlas) compareRuns(x, y *changes.Hit) int {
	place := [...]int{changes.SetWeight: 0, changes.SetConnection: 1, changes.SetBias: 2, changes.SetNeuron: 3, changes.FlipNeuron: 3}
	return cmp.Or(a.layerOf(x)-a.layerOf(y), place[x.Kind]-place[y.Kind], int(x.Node-y.Node))
}

// compareSites orders the hits of a run. A channel comes before single neurons, which so override it.
func compareSites(x, y *changes.Hit) int {
	switch {
	case x.Channel != y.Channel:
		return count(y.Channel) - count(x.Channel)
	case x.Parameter != y.Parameter:
		return int(x.Parameter) - int(y.Parameter)
	case x.To != y.To:
		return int(x.To - y.To)
	}
	return int(x.From - y.From)
}

func (d *drawer) startParts(trial int64) {
	for i := range d.parts {
		d.parts[i] = d.parts[i][:0]
	}
	if d.List != nil {
		d.parts[len(d.Sources)] = d.listed[trial]
	}
}

// combine merges the parts, each of which is in order, in the memory of hits.
func (d *drawer) combine(hits []changes.Hit) []changes.Hit {
	merged := d.parts[d.order[0]]
	if len(d.order) == 1 { // a list alone
		merged = append(hits[:0], merged...)
	}
	for _, part := range d.order[1:] {
		adds := part < len(d.Sources) && moves(d.Sources[part].Model.Effect())
		merged = d.merge(d.spare[:0], merged, d.parts[part], adds)
		hits, d.spare = merged, hits
	}
	return d.groupKinds(merged)
}

// merge appends the hits of both lists. At a site in both, the later hit adds to the earlier or else overrides it.
func (a *atlas) merge(merged, earlier, later []changes.Hit, adds bool) []changes.Hit {
	for len(earlier) > 0 && len(later) > 0 {
		first := &earlier[0]
		if a.compareRuns(&later[0], first) < 0 {
			first = &later[0]
		}
		inRun := func(h *changes.Hit) bool { return a.compareRuns(h, first) == 0 }
		var x, y []changes.Hit
		x, earlier = changes.Leading(earlier, inRun)
		y, later = changes.Leading(later, inRun)
		for len(x) > 0 && len(y) > 0 {
			switch order := compareSites(&x[0], &y[0]); {
			case order < 0:
				merged, x = append(merged, x[0]), x[1:]
			case order > 0:
				merged, y = append(merged, y[0]), y[1:]
			default:
				merged, x, y = append(merged, a.compose(x[0], y[0], adds)), x[1:], y[1:]
			}
		}
		merged = append(append(merged, x...), y...)
	}
	return append(append(merged, earlier...), later...)
}

func (a *atlas) compose(earlier, later changes.Hit, adds bool) changes.Hit {
	switch {
	case later.Kind == changes.FlipNeuron && earlier.Kind == changes.FlipNeuron:
		later.Flips |= earlier.Flips
	case adds:
		t, index := a.storedAt(&later)
		later.Value, later.Flips = earlier.Value+(later.Value-t.Values[index]), earlier.Flips
	case !later.OnNeuron() && later.Flips != 0 && earlier.Flips != 0:
		t, index := a.storedAt(&later)
		later.Flips |= earlier.Flips
		later.Value = t.Coding(index).Flip(t.Values[index], later.Flips)
	}
	return later
}

// groupKinds puts a node's flipped neurons before those that hold a value, since a run is of one kind.
func (s *sampler) groupKinds(hits []changes.Hit) []changes.Hit {
	if s.mixesNeurons {
		slices.SortStableFunc(hits, func(x, y changes.Hit) int { return cmp.Or(s.compareRuns(&x, &y), int(y.Kind)-int(x.Kind)) })
	}
	return hits
}
