package changes

import (
	"math"
	"slices"
	"sort"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

// Kind is what a hit replaces.
type Kind uint8

// The kinds.
const (
	SetWeight     Kind = iota // weight From of neuron or filter To is Value
	SetConnection             // the connection from input From to neuron To carries Value
	SetNeuron                 // neuron To outputs Value
	FlipNeuron                // the output of neuron To has the bits of Flips inverted
	SetBias                   // value To of the operator's tensor Parameter is Value
	ShiftNeuron               // the output of neuron To moves by its span's Shifts
)

// Hit is one fault, placed at its node. Node 0 is the input.
type Hit struct {
	Node, To, From int32
	Flips          uint32 // also kept for a stored value, whose Value already has them flipped
	Value          float64
	Kind           Kind
	Parameter      uint8
	Channel        bool // To is the number of a feature map, all of whose neurons are hit
}

// HitOf places a valid fault that is not a tensor's drift.
func HitOf(a *fault.Atlas, f fault.Fault) Hit {
	node, f := a.Locate(f)
	h := Hit{Node: int32(node), To: int32(f.Neuron), From: int32(f.From), Flips: f.Flips, Value: f.Value, Kind: SetNeuron, Channel: f.Channel}
	switch {
	case f.Store == fault.Weight:
		h.Kind, h.Value = SetWeight, f.Stores(a.Tensor(f))
	case f.Store == fault.Bias:
		t := a.Tensor(f)
		h.Kind, h.From, h.Parameter, h.Value = SetBias, 0, uint8(t.Place), f.Stores(t)
	case f.Synapse:
		h.Kind = SetConnection
	case f.Flips != 0:
		h.Kind = FlipNeuron
	}
	return h
}

// OnNeuron reports whether the hit changes a node's values after its activation.
func (h *Hit) OnNeuron() bool {
	return h.Kind == SetNeuron || h.Kind == FlipNeuron || h.Kind == ShiftNeuron
}

// Neurons is the values from…to−1 that a hit on neurons strikes.
func (h *Hit) Neurons(net *models.Network) (from, to int32) {
	if h.Channel {
		plane := int32(net.Node(int(h.Node)).Plane)
		return h.To * plane, (h.To + 1) * plane
	}
	return h.To, h.To + 1
}

// Leading splits off the hits that belong, which must all come before those that do not. It
// doubles its stride, so that neither a short run nor a long one takes many steps.
func Leading(hits []Hit, belongs func(*Hit) bool) (run, rest []Hit) {
	low, high := 0, 1
	for high <= len(hits) && belongs(&hits[high-1]) {
		low, high = high, 2*high
	}
	n := low + sort.Search(min(high-1, len(hits))-low, func(i int) bool { return !belongs(&hits[low+i]) })
	return hits[:n], hits[n:]
}

// NextRun splits off the first hit, and those after it of the same node and kind.
func NextRun(hits []Hit) (run, rest []Hit) {
	node, kind := hits[0].Node, hits[0].Kind
	if last := &hits[len(hits)-1]; last.Node == node && last.Kind == kind {
		return hits, nil
	}
	return Leading(hits, func(h *Hit) bool { return h.Node == node && h.Kind == kind })
}

// Edited is a copy of an operator with the stored values that some hits give it.
func Edited(o models.Op, hits []Hit) models.Op {
	edited := op.CloneOp(o)
	parameters, row := edited.Parameters(), op.WeightsPerUnit(o)
	for i := range hits {
		if h := &hits[i]; h.Kind == SetWeight {
			parameters[0].Values[int(h.To)*row+int(h.From)] = h.Value
		} else {
			parameters[h.Parameter].Values[h.To] = h.Value
		}
	}
	return edited
}

// Overflow is x, or an infinity where x is too large for a float32.
func Overflow(x float64) float64 {
	if math.Abs(x) > math.MaxFloat32 {
		return x * math.Inf(1)
	}
	return x
}

// Span is one fault set, and the lanes From…To−1 of a tile that it acts on.
type Span[T kernel.Float] struct {
	From, To int
	// Hits of one node and kind stand together, in the order of Parameter, To and From. A node has
	// one kind of hit on its weights or connections, and one on its neurons.
	Hits []Hit
	// Shifts has an entry for each neuron that a hit of the kind ShiftNeuron strikes.
	Shifts []kernel.Neuron[T]

	terms   []kernel.Term[T] // what each hit on a dense layer's connection adds to a sum, in the order of Hits
	cuts    []cuts           // by node
	first   int              // the first node that is hit
	version int              // tells apart the sets that have had this memory
}

// cuts says where a node's hits start and end.
type cuts struct{ connections, biases, neurons [2]int32 }

func part[E any](list []E, cut [2]int32) []E { return list[cut[0]:cut[1]] }

func (s *Span[T]) connections(i int) []Hit { return part(s.Hits, s.cuts[i].connections) }
func (s *Span[T]) biases(i int) []Hit      { return part(s.Hits, s.cuts[i].biases) }
func (s *Span[T]) neurons(i int) []Hit     { return part(s.Hits, s.cuts[i].neurons) }
func (s *Span[T]) whole() bool             { return s.To-s.From == lanes }

// changesSums reports whether node i has a hit before its activation.
func (s *Span[T]) changesSums(i int) bool {
	return s.cuts[i].connections[1]+s.cuts[i].biases[1] > 0
}

// identity names a span's present fault set, for what is kept between tiles.
type identity[T kernel.Float] struct {
	span    *Span[T]
	version int
}

func (s *Span[T]) identity() identity[T] { return identity[T]{s, s.version} }

// Index must be called whenever a span gets new hits or lanes.
func (l *Layout[T]) Index(s *Span[T]) {
	s.cuts, s.terms = slices.Grow(s.cuts[:0], len(l.nodes))[:len(l.nodes)], slices.Grow(s.terms[:0], len(s.Hits))[:len(s.Hits)]
	s.first, s.version = len(l.nodes), s.version+1
	clear(s.cuts)
	for rest := s.Hits; len(rest) > 0; {
		var hits []Hit
		hits, rest = NextRun(rest)
		end := int32(len(s.Hits) - len(rest))
		i, cut := int(hits[0].Node), [2]int32{end - int32(len(hits)), end}
		s.first = min(s.first, i)
		switch terms := part(s.terms, cut); {
		case hits[0].OnNeuron():
			s.cuts[i].neurons = cut
			for k := range hits {
				terms[k] = kernel.Term[T]{To: hits[k].To}
			}
		case hits[0].Kind == SetBias:
			s.cuts[i].biases = cut
		default:
			s.cuts[i].connections = cut
			// A layer that is sure to be summed again in full needs no terms.
			if d := l.nodes[i].dense; d != nil && (!s.whole() || !crowded(d, hits)) {
				listTerms(terms, d, hits)
			}
		}
	}
}
