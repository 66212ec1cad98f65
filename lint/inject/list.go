package inject

import (
	"cmp"
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/fault"
)

// List is fault sets that the user has chosen, one for each trial. Stored, it names its file and
// says what kinds of fault that holds.
type List struct {
	Path   string        `json:"path"`
	SHA256 string        `json:"sha256"`
	Models []fault.Model `json:"models"`
	Inputs bool          `json:"inputs,omitempty"` // some fail

	sets    []fault.Set
	longest int     // the most hits in a set
	largest float64 // the magnitude of any value
}

// NewList takes sets that are valid for the network.
func NewList(net *models.Network, sets []fault.Set) *List {
	l, a := &List{sets: sets}, newAtlas(net)
	for _, set := range sets {
		hits := a.hitsOf(set)
		l.longest = max(l.longest, len(hits))
		for i := range hits {
			h := &hits[i]
			if model := modelOf(h); !slices.Contains(l.Models, model) {
				l.Models = append(l.Models, model)
			}
			if h.Flips == 0 {
				l.largest = max(l.largest, math.Abs(h.Value))
			}
			l.Inputs = l.Inputs || a.layerOf(h) == 0
		}
	}
	slices.Sort(l.Models)
	return l
}

// modelOf is the simplest model that can give a hit.
func modelOf(h *changes.Hit) fault.Model {
	switch {
	case h.Kind == changes.FlipNeuron:
		return fault.BitFlip
	case h.Kind == changes.SetNeuron && h.Value == 0:
		return fault.Crash
	case h.Kind == changes.SetNeuron:
		return fault.StuckAt
	case h.Kind == changes.SetConnection && h.Value == 0:
		return fault.SynapseCrash
	case h.Kind == changes.SetConnection:
		return fault.SynapseByzantine
	case h.Flips != 0:
		return fault.WeightBitFlip
	}
	return fault.WeightStuckAt
}

func (s *sampler) placeList() {
	for i := 0; s.List != nil && i < len(s.List.sets); i++ {
		s.listed = append(s.listed, s.hitsOf(s.List.sets[i]))
	}
}

// hitsOf places a valid set, in the order in which hits are drawn.
func (a *atlas) hitsOf(set fault.Set) []changes.Hit {
	var drifted, hits []changes.Hit
	for _, f := range set {
		if f.Drifts() {
			t := a.Tensor(f)
			for index := range t.Values {
				h := changes.HitOf(a.Atlas, t.Site(index))
				h.Value = f.Drifted(t, index)
				drifted = append(drifted, h)
			}
			continue
		}
		h := changes.HitOf(a.Atlas, f)
		switch h.Kind {
		case changes.SetNeuron:
			h.Value = a.Net.Held(int(h.Node)).Nearest(h.Value)
		case changes.SetConnection:
			h.Value = a.Net.Held(a.Net.Node(int(h.Node)).From[0]).Nearest(h.Value)
		}
		hits = append(hits, h)
	}
	inOrder := func(x, y changes.Hit) int { return cmp.Or(a.compareRuns(&x, &y), compareSites(&x, &y)) }
	slices.SortFunc(hits, inOrder)
	if drifted == nil {
		return hits
	}
	slices.SortFunc(drifted, inOrder)
	return a.merge(nil, drifted, hits, false)
}
