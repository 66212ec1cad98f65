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
		if e.net.Layer(l).Radial() {
			e.sumDistances(sp)
			continue
		}
		addTerms(s.values, senders, terms, sp)
		if disturbed && e.wildValues && !sp.whole() { // see shouldSumLayer for a whole span
			e.sumAfresh(l, sp, senders, e.tame[l-1])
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
	if lane := sp.from; sp.to == lane+1 {
		for _, term := range terms {
			sums[term.To][lane] += term.Weight*senders[term.From][lane] + term.Offset
		}
		return
	}
	for _, term := range terms {
		to := sums[term.To][sp.from:sp.to]
		for lane, x := range senders[term.From][sp.from:sp.to] {
			to[lane] += term.Weight*x + term.Offset
		}
	}
}

// sumAfresh redoes in full, lane by lane, the sums that cannot be corrected by adding a term,
// because a signal beyond tame would have to be taken away again.
func (e *engine[T]) sumAfresh(l int, sp *span[T], senders []kernel.Neuron[T], tame float64) {
	layer := e.net.Layer(l)
	for lane := sp.from; lane < sp.to; lane++ {
		var received []float64
		for hits := sp.connections(l); len(hits) > 0; {
			hits = hits[firstCancelling(layer, hits, senders, lane, tame):]
			if len(hits) == 0 {
				break
			}
			if received == nil {
				received = e.received(l, lane)
			}
			j := hits[0].neuron
			_, own := leading(sp.connections(l), func(h *hit) bool { return h.neuron < j })
			own, hits = leading(own, func(h *hit) bool { return h.neuron == j })
			sum := e.summer.sum(layer, int(j), own, received)
			if l == len(e.stages)-1 { // the output layer holds changes
				sum -= e.summer.sum(layer, int(j), nil, e.healthyLane)
			}
			e.stages[l].values[j][lane] = T(sum)
		}
	}
}

// firstCancelling finds the first hit whose term would take most of a huge signal away again, and
// with it the rest of the sum. With none, it gives len(hits).
func firstCancelling[T kernel.Float](layer *models.Layer, hits []hit, senders []kernel.Neuron[T], lane int, tame float64) int {
	for i := range hits {
		h := &hits[i]
		signal := math.Abs(float64(senders[h.from][lane]))
		if signal <= tame {
			continue
		}
		if h.effect == setSynapse || signal > math.MaxFloat32/0x1p16 || !math.IsNaN(signal) && math.Abs(h.value) < math.Abs(h.weight(layer))/16 {
			return i
		}
	}
	return len(hits)
}

// received is what layer l receives in a lane. It also sets healthyLane.
func (e *engine[T]) received(l, lane int) []float64 {
	before, healthy := &e.stages[l-1], e.tile.values[l-1]
	e.lane, e.healthyLane = e.lane[:0], e.healthyLane[:0]
	for k := range healthy {
		value := healthy[k][lane]
		e.healthyLane = append(e.healthyLane, float64(value))
		if before.dense || before.marked[k] {
			value = before.values[k][lane]
		}
		e.lane = append(e.lane, float64(value))
	}
	return e.lane
}
