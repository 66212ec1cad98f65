package core

import (
	"math"
	"slices"
	"unsafe"

	"ftnet/lint/prove/internal/core/internal/vertices"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
	"ftnet/models/fault"
)

// siteBounds is what is known of a case that allows at most one free fault. The halves of its box share it, so it is never changed.
type siteBounds struct {
	// bounds has one for no free fault, and then one for each neuron of the case's group, rounded up.
	bounds []float32
	// silent holds with no free fault, and with each site whose bound is over heard.
	silent vertices.Silent
	heard  float64
}

func float32Above(x float64) float32 {
	if rounded := float32(x); float64(rounded) >= x {
		return rounded
	}
	return math.Nextafter32(float32(x), float32(math.Inf(1)))
}

// Bytes is the memory of the case's bounds for each site.
func (c *Case) Bytes() int {
	if c.sites == nil {
		return c.notes.Bytes()
	}
	return c.notes.Bytes() + int(unsafe.Sizeof(*c.sites)) + 4*len(c.sites.bounds) + 8*len(c.sites.silent)
}

// HasVertices reports whether [Prover.RelaxAtVertices] can take a case.
func (p *Problem) HasVertices(c *Case) bool { return c.space.Free() <= 1 && p.SuitsVertices(c) }

// SuitsVertices reports whether it could, once all the case's faults but one are known.
func (p *Problem) SuitsVertices(c *Case) bool {
	// Other faults are often small, and their error is then bounded better by the difference of the two networks.
	oneOther := c.space.Faults() == 1 && len(c.space.Pinned) == 0 && c.cover.goal.Unsafe != nil
	faultsSuit := p.Net.Model == fault.Crash || c.space.Faults() == 0 || oneOther
	return p.suitsVertices && c.region != nil && faultsSuit && c.space.Confined == nil && vertices.Takes(c.region.box, c.cover.goal)
}

// Shared is what the lines that all sites share make of one of them.
type Shared = vertices.Shared

// Lead is what [Prover.RelaxAtVertices] suggests for a case that stays open. It proves nothing.
type Lead struct {
	Blame []float64 // what halving each input might gain
	// The bound is largest at this input, for a free fault at this neuron. Node is 0 for none.
	Input        []float64
	Node, Neuron int
}

// RelaxAtVertices bounds a case of a deep ReLU chain. It passes over the sites whose bounds are at most enough, and may
// shrink the box to where the harm can be over that. The case's bound then never falls below enough.
func (p *Prover) RelaxAtVertices(c *Case, enough float64, alone func(Shared) bool) (lead Lead, ok bool) {
	if !p.HasVertices(c) {
		return Lead{}, false
	}
	if p.vertices == nil {
		p.vertices = vertices.New(p.Net, p.meter)
	}
	r := vertices.Request{Box: c.region.box, Goal: c.cover.goal, Enough: enough, Alone: alone}
	for _, f := range c.space.Pinned {
		r.Known = append(r.Known, vertices.Site{Node: f.Node, Neuron: f.Neuron})
	}
	bounds, places := c.openSites(p.Net, &r)
	result, ok := p.vertices.Bound(r)
	if !ok {
		return Lead{}, false
	}
	bounds[0] = min(bounds[0], float32Above(result.Known))
	for f, place := range places {
		bounds[place] = float32Above(result.Sites[f])
	}
	c.sites = &siteBounds{bounds, result.Silent, enough}
	c.lower(float64(slices.Max(bounds)))
	c.shrink(result.Open, enough)

	lead = Lead{Blame: result.Blame, Input: result.Input}
	if result.Worst >= 0 {
		lead.Node, lead.Neuron = r.Sites[result.Worst].Node, r.Sites[result.Worst].Neuron
	}
	return lead, true
}

// openSites copies the case's bounds, and adds the sites that are over enough to a request. It gives their places among the bounds.
func (c *Case) openSites(net *prepared.Network, r *vertices.Request) (bounds []float32, places []int) {
	var group space.Group
	if len(c.space.Groups) > 0 {
		group = c.space.Groups[0]
	}
	known, none := c.sites, float32(math.Inf(1))
	if known == nil {
		known = &siteBounds{bounds: []float32{none}}
		for range group.Neurons(net) {
			known.bounds = append(known.bounds, none)
		}
	}
	bounds, r.Silent = slices.Clone(known.bounds), known.silent
	place := 0
	for node, i := range group.Neurons(net) {
		place++
		if bound := float64(bounds[place]); bound > r.Enough {
			r.Sites, r.Bounds, places = append(r.Sites, vertices.Site{Node: node, Neuron: i}), append(r.Bounds, bound), append(places, place)
			if bound <= known.heard {
				r.Silent = nil
			}
		}
	}
	return bounds, places
}

// shrink takes a box, perhaps empty, outside which the case's harm is at most a bound.
func (c *Case) shrink(open models.Box, outside float64) {
	if len(open) == 0 {
		c.lower(outside)
	} else if !slices.Equal(open, c.region.box) {
		if c.shrunk {
			outside = max(outside, c.outside)
		}
		c.region, c.shrunk, c.outside = &Region{box: slices.Clone(open), around: c.region.around}, true, outside
	}
}
