// Package space describes families of fault sets, and cuts them into smaller ones.
package space

import (
	"cmp"
	"iter"
	"slices"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/fault"
)

// Span is sites From…To−1 of one node, numbered as [prepared.Network.Site] does.
type Span struct{ Node, From, To int }

// Group allows at most Count faults among its sites. Its spans rise by node, then by site.
type Group struct {
	Spans []Span
	Count int
	// Each is the most faults in one site, as where several bits of a value flip.
	Each int
}

// Pinned is a fault that is known to occur, with any of the values.
type Pinned struct {
	fault.Fault
	Node   int // that it strikes
	Values models.Interval
}

// Space is every set made of the pinned faults and of free faults that the groups allow.
// No site is in it twice. A Space is never changed, so that the parts of a split share memory.
type Space struct {
	Pinned []Pinned
	Groups []Group
	// Confined, if set, keeps only the sets under which one value of one node lies in a range.
	Confined *Pinned
}

// Whole is every set that the count allows.
func Whole(net *prepared.Network, count fault.Count) Space {
	var s Space
	groups := make([]Group, len(count))
	for _, l := range net.Failing {
		g := 0
		if !count.IsTotal() {
			g = net.At(l).Layer - 1
		}
		groups[g].Spans = append(groups[g].Spans, Span{Node: l, To: net.At(l).Sites})
		if net.Model.Effect() == fault.Flip {
			groups[g].Each = mostBits
		}
	}
	for _, l := range net.Failing { // groups come in the order of their first nodes
		for g, group := range groups {
			if group.Spans != nil && group.First() == l {
				s = s.with(group.counting(count[g]))
			}
		}
	}
	return s
}

const mostBits = 32

func (g Group) counting(count int) Group {
	g.Count = count
	return g
}

func (s Space) with(g Group) Space {
	g.Count = min(g.Count, g.room())
	if g.Count > 0 {
		s.Groups = append(slices.Clip(s.Groups), g)
	}
	return s
}

// Without leaves out group g, and its faults with it.
func (s Space) Without(g int) Space {
	s.Groups = slices.Delete(slices.Clone(s.Groups), g, g+1)
	return s
}

// PinnedFaults lists the faults that are known to occur.
func (s Space) PinnedFaults() (faults fault.Set) {
	for _, p := range s.Pinned {
		faults = append(faults, p.Fault)
	}
	return faults
}

// Concrete reports whether each pinned fault has one value.
func (s Space) Concrete() bool {
	return !slices.ContainsFunc(s.Pinned, func(p Pinned) bool { return p.Flips == 0 && p.Values.Lo != p.Values.Hi })
}

// Only is the space of one set of crashes.
func Only(net *prepared.Network, crashes fault.Set) (s Space) {
	for _, f := range crashes {
		s.Pinned = append(s.Pinned, Pinned{Fault: f, Node: net.NodeOf(f)})
	}
	return s
}

// Size counts the group's sites.
func (g Group) Size() int {
	size := 0
	for _, span := range g.Spans {
		size += span.To - span.From
	}
	return size
}

// Neurons gives the node and number of each neuron or channel that the group's faults hit or enter, some perhaps twice.
func (g Group) Neurons(net *prepared.Network) iter.Seq2[int, int] {
	return func(yield func(node, neuron int) bool) {
		for _, span := range g.Spans {
			n := net.SitesPerNeuron(span.Node)
			for i := span.From / n; i*n < span.To; i++ {
				if !yield(span.Node, i) {
					return
				}
			}
		}
	}
}

func (g Group) room() int { return g.Size() * max(g.Each, 1) }

// First is the group's first node.
func (g Group) First() int { return g.Spans[0].Node }

// Last is the group's last node.
func (g Group) Last() int { return g.Spans[len(g.Spans)-1].Node }

// Free is the most faults that the groups allow together.
func (s Space) Free() int {
	free := 0
	for _, g := range s.Groups {
		free += g.Count
	}
	return free
}

// Faults is the size of the largest set.
func (s Space) Faults() int { return len(s.Pinned) + s.Free() }

// FirstNode is the first node with a fault, or none if the space has no faults.
func (s Space) FirstNode(none int) int {
	first := none
	for _, p := range s.Pinned {
		first = min(first, p.Node)
	}
	for _, g := range s.Groups {
		first = min(first, g.First())
	}
	return first
}

// Split cuts group g in two, the chosen sites and the others, and shares its count between
// them in every way. The parts together hold every set of s. There are none unless the chosen
// spans rise and are some, but not none, of the group's.
func (s Space) Split(net *prepared.Network, g int, chosen []Span) []Space {
	count, rest := s.Groups[g].Count, s.Without(g)
	first, second := s.Groups[g], s.Groups[g]
	first.Spans, second.Spans = chosen, subtract(s.Groups[g].Spans, chosen)
	if first.Size() == 0 || !ordered(chosen) || !within(s.Groups[g].Spans, chosen) {
		return nil
	}
	if first.Size() == 1 {
		return rest.pinning(net, net.Site(chosen[0].Node, chosen[0].From), second)
	}
	var parts []Space
	for n := min(count, first.room()); n >= max(0, count-second.room()); n-- {
		parts = append(parts, rest.with(first.counting(n)).with(second.counting(count-n)))
	}
	return parts
}

// pinning shares a group's count between one site and the others. The part in which the site is
// healthy covers those sets, so in each other part it is known to fail, in one of its ways.
func (s Space) pinning(net *prepared.Network, site fault.Fault, others Group) (parts []Space) {
	choices := []fault.Fault{site}
	if !net.Model.Paper() {
		choices = net.Choices(net.Atlas, site, others.Count)
	}
	for _, f := range choices {
		pinned := s
		pinned.Pinned = append(slices.Clip(s.Pinned), Pinned{f, net.NodeOf(f), net.ValuesOf(f)})
		parts = append(parts, pinned.with(others.counting(others.Count-f.Size())))
	}
	if choices == nil {
		return nil
	}
	return append(parts, s.with(others))
}

// Confine cuts the space in two, by whether value i of node l is below a point or above it. A space
// confines only one value.
func (s Space) Confine(l, i int, at float64) []Space {
	limit := Pinned{Fault: fault.Fault{Neuron: i}, Node: l, Values: models.Everything()}
	if s.Confined != nil {
		limit = *s.Confined
	}
	if limit.Node != l || limit.Neuron != i || !limit.Values.Contains(at) {
		return nil
	}
	lower, upper, below, above := s, s, limit, limit
	below.Values.Hi, above.Values.Lo = at, at
	lower.Confined, upper.Confined = &below, &above
	return []Space{lower, upper}
}

// ordered reports whether spans rise, with none empty and no overlap.
func ordered(spans []Span) bool {
	for i, span := range spans {
		if span.From >= span.To || i > 0 && cmp.Or(span.Node-spans[i-1].Node, span.From-spans[i-1].To) < 0 {
			return false
		}
	}
	return true
}

// within reports whether each of some rising spans lies in one of all.
func within(all, some []Span) bool {
	for _, span := range all {
		for len(some) > 0 && some[0].Node == span.Node && span.From <= some[0].From && some[0].To <= span.To {
			some = some[1:]
		}
	}
	return len(some) == 0
}

// Halve cuts the values of pinned fault p in two. There are no halves of unlimited values, nor of a
// channel's, which need not agree with one another.
func (s Space) Halve(p int) []Space {
	if s.Pinned[p].Channel || s.Pinned[p].Flips != 0 || !s.Pinned[p].Values.Bounded() {
		return nil
	}
	lower, upper := s, s
	lower.Pinned, upper.Pinned = slices.Clone(s.Pinned), slices.Clone(s.Pinned)
	middle := s.Pinned[p].Values.Mid()
	lower.Pinned[p].Values.Hi, upper.Pinned[p].Values.Lo = middle, middle
	return []Space{lower, upper}
}

// subtract removes spans that each lie within one of all. Both lists rise.
func subtract(all, removed []Span) []Span {
	var left []Span
	for _, span := range all {
		for len(removed) > 0 && removed[0].Node == span.Node && removed[0].From < span.To {
			if removed[0].From > span.From {
				left = append(left, Span{span.Node, span.From, removed[0].From})
			}
			span.From, removed = removed[0].To, removed[1:]
		}
		if span.From < span.To {
			left = append(left, span)
		}
	}
	return left
}

// Adding is every set of neuron crashes made of these and at most one more that the count allows.
func Adding(net *prepared.Network, count fault.Count, crashes fault.Set) Space {
	s := Only(net, crashes.Sorted())
	var taken, open []Span
	for _, f := range crashes.Sorted() {
		taken = append(taken, Span{net.NodeOf(f), f.Neuron, f.Neuron + 1})
	}
	for _, l := range net.Failing {
		here := slices.DeleteFunc(slices.Clone(taken), func(span Span) bool { return span.Node != l })
		if count.Allows(append(slices.Clip(crashes), net.Site(l, 0))) {
			open = append(open, subtract([]Span{{Node: l, To: net.At(l).Sites}}, here)...)
		}
	}
	return s.with(Group{Spans: open, Count: 1})
}
