package relax

import (
	"slices"

	"ftnet/models"
)

// Notes is what [Bounder.Tune] has found about a case. It also holds for every part of the case, and is never changed.
type Notes struct {
	// ranges holds the faulty network's pre-activations, in the form of [Healthy]. It is nil where a part's
	// pre-activations might mean something else, because a free fault of a sum has become a known one.
	ranges []float64
	loose  bool // whether they were found for more inputs or more faults
	limits []Limit
	// open has the clauses that are not refuted, and settled is the largest bound of the others.
	open    []openClause
	settled float64
}

// Limit keeps only the inputs and faults under which a pre-activation of the faulty network lies in a range.
type Limit struct {
	Node, Neuron int
	Values       models.Interval
}

type openClause struct {
	index int
	bound float64
	// The settings and the shares of its conditions that did best are only a place to start from.
	hint   []float32
	shares []float64
}

// Cuttable reports whether [Notes.Cut] gives any parts.
func (n *Notes) Cuttable() bool { return n != nil && n.ranges != nil }

// Fits reports whether there are ranges, and they were found for these very inputs and faults.
func (n *Notes) Fits() bool { return n.Cuttable() && !n.loose }

// Open counts the clauses that are not refuted.
func (n *Notes) Open() int { return len(n.open) }

// Bytes is about the memory that the notes do not share with many others.
func (n *Notes) Bytes() int {
	if n == nil {
		return 0
	}
	size := 128 + 32*len(n.limits)
	if n.loose {
		size += 8 * len(n.ranges)
	}
	for _, clause := range n.open {
		size += 64 + 4*len(clause.hint)
	}
	return size
}

// ForFewer is the notes for a part of the inputs or of the faults.
func (n *Notes) ForFewer() *Notes {
	if n == nil {
		return nil
	}
	part := *n
	part.loose = true
	return &part
}

// ByClause gives notes for each open clause alone, each with its bound. The largest of those bounds holds for the case.
func (n *Notes) ByClause() (parts []*Notes, bounds []float64) {
	for c := 0; n != nil && c < len(n.open); c++ {
		part := *n
		part.open = n.open[c : c+1]
		parts, bounds = append(parts, &part), append(bounds, max(n.open[c].bound, n.settled))
	}
	return parts, bounds
}

// Cut gives notes for where a pre-activation is below a point, and for where it is above. It gives none without ranges.
func (n *Notes) Cut(node, neuron int, at float64) []*Notes {
	if !n.Cuttable() || !models.Finite(at) {
		return nil
	}
	place := slices.IndexFunc(n.limits, func(limit Limit) bool { return limit.Node == node && limit.Neuron == neuron })
	below, above := *n, *n
	below.limits = slices.Clone(n.limits)
	if place < 0 {
		place, below.limits = len(n.limits), append(below.limits, Limit{node, neuron, models.Everything()})
	}
	above.limits = slices.Clone(below.limits)
	below.limits[place].Values.Hi, above.limits[place].Values.Lo = min(at, below.limits[place].Values.Hi), max(at, above.limits[place].Values.Lo)
	return []*Notes{&below, &above}
}

// StoredNotes is notes without their hints, in a form that can be written down. It is zero for none.
type StoredNotes struct {
	Ranges []float64
	// RangesFrom, if not 0, is the number from 1 of the earlier notes that hold the ranges.
	RangesFrom int
	Loose      bool
	Limits     []Limit
	Clauses    []int
	Bounds     []float64
	Settled    float64
}

// StoreNotes writes ranges that several notes share only once.
func StoreNotes(all []*Notes) []StoredNotes {
	stored, holder := make([]StoredNotes, len(all)), map[*float64]int{}
	for i, n := range all {
		if n == nil {
			continue
		}
		stored[i] = StoredNotes{Loose: n.loose, Limits: n.limits, Settled: n.settled}
		for _, clause := range n.open {
			stored[i].Clauses, stored[i].Bounds = append(stored[i].Clauses, clause.index), append(stored[i].Bounds, clause.bound)
		}
		if len(n.ranges) == 0 {
			continue
		}
		stored[i].RangesFrom = holder[&n.ranges[0]]
		if stored[i].RangesFrom == 0 {
			stored[i].Ranges, holder[&n.ranges[0]] = n.ranges, i+1
		}
	}
	return stored
}

// RestoreNotes undoes [StoreNotes].
func RestoreNotes(stored []StoredNotes) []*Notes {
	all := make([]*Notes, len(stored))
	for i, s := range stored {
		if s.Clauses == nil {
			continue
		}
		all[i] = &Notes{ranges: s.Ranges, loose: s.Loose, limits: s.Limits, settled: s.Settled}
		if s.RangesFrom > 0 {
			all[i].ranges = stored[s.RangesFrom-1].Ranges
		}
		for c, index := range s.Clauses {
			all[i].open = append(all[i].open, openClause{index: index, bound: s.Bounds[c]})
		}
	}
	return all
}
