package inject

import (
	"math"
	"slices"

	"ftnet/internal/kernel"
	"ftnet/models"
)

// breakConnections corrects the layer's sums for its faulty weights and synapses.
func (e *engine[T]) breakConnections(l int, spans []span[T]) {
	s, before := &e.stages[l], &e.stages[l-1]
	disturbed := before.dense || len(before.touched) > 0
	senders := e.tile.values[l-1]
	if disturbed {
		senders = before.values
	}
	for i := range spans {
		sp := &spans[i]
		terms := sp.terms[sp.cuts[2*l-2]:sp.cuts[2*l-1]]
		if len(terms) == 0 || !disturbed && e.carryNothing(l, terms) {
			continue
		}
		if !s.dense && len(s.touched) == 0 && (l == len(e.stages)-1 || len(terms) > len(s.values)/2) {
			s.dense = true
			copy(s.values, e.tile.sums[l])
		}
		for k := 0; k < len(terms) && (!s.dense || disturbed && !before.dense); k++ {
			if s.touch(terms[k].To, e.tile.sums[l]); disturbed {
				before.touch(terms[k].From, e.tile.values[l-1])
			}
		}
		if !e.net.Layer(l).Radial() {
			addTerms(s.values, senders, terms, sp)
		}
		if e.net.Layer(l).Radial() || disturbed && e.wildValues {
			e.sumAfresh(l, sp, senders)
		}
	}
}

// carryNothing reports whether the terms come to 0 because their healthy senders are silent.
func (e *engine[T]) carryNothing(l int, terms []kernel.Term[T]) bool {
	sending := e.tile.sending[l-1]
	return !e.net.Layer(l).Radial() && !slices.ContainsFunc(terms, func(t kernel.Term[T]) bool {
		return sending[t.From] || t.Offset != 0 || !models.Finite(float64(t.Weight))
	})
}

func addTerms[T kernel.Float](sums, senders []kernel.Neuron[T], terms []kernel.Term[T], sp *span[T]) {
	if sp.whole() {
		kernel.AddTerms(sums, senders, terms)
		return
	}
	for _, term := range terms {
		to := sums[term.To][sp.from:sp.to]
		for lane, x := range senders[term.From][sp.from:sp.to] {
			to[lane] += term.Weight*x + term.Offset
		}
	}
}

// sumAfresh redoes in full the sums that cannot be corrected by adding a term: a radial
// neuron's, and one from which a huge or infinite signal would have to be taken away again.
func (e *engine[T]) sumAfresh(l int, sp *span[T], senders []kernel.Neuron[T]) {
	layer := e.net.Layer(l)
	for hits := sp.connections(l); len(hits) > 0; {
		var own []hit
		j := hits[0].neuron
		own, hits = leading(hits, func(h *hit) bool { return h.neuron == j })
		for lane := sp.from; lane < sp.to; lane++ {
			if layer.Radial() || e.wouldCancel(l, own, senders, lane) {
				e.stages[l].values[j][lane] = T(e.freshSum(l, own, lane))
			}
		}
	}
}

func (e *engine[T]) wouldCancel(l int, own []hit, senders []kernel.Neuron[T], lane int) bool {
	for i := range own {
		h := &own[i]
		signal := math.Abs(float64(senders[h.from][lane]))
		if signal <= e.tame[l-1] {
			continue
		}
		if h.effect == setSynapse || signal > math.MaxFloat32/0x1p16 ||
			!math.IsNaN(signal) && math.Abs(h.value) < math.Abs(e.net.Layer(l).Row(int(h.neuron))[h.from])/16 {
			return true
		}
	}
	return false
}

func (e *engine[T]) freshSum(l int, own []hit, lane int) float64 {
	layer, j := e.net.Layer(l), int(own[0].neuron)
	if l == 1 {
		row, _ := e.row(e.tile.want.Tile, lane)
		return faultySum(layer, j, own, e.Rows.Row(row))
	}
	before, healthy := &e.stages[l-1], e.tile.values[l-1]
	e.received = e.received[:0]
	for k := range healthy {
		if before.dense || before.marked[k] {
			e.received = append(e.received, float64(before.values[k][lane]))
		} else {
			e.received = append(e.received, float64(healthy[k][lane]))
		}
	}
	sum := faultySum(layer, j, own, e.received)
	if l == len(e.stages)-1 { // the output layer holds changes
		for k := range healthy {
			e.received[k] = float64(healthy[k][lane])
		}
		sum -= faultySum(layer, j, nil, e.received)
	}
	return sum
}
