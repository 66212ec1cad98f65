package changes

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/models"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

// dense is a fully connected layer. Its sums are the healthy ones plus the weighted changes of
// the neurons that moved, plus a term for each faulty connection.
type dense[T kernel.Float] struct {
	*op.Dense
	weights kernel.Weights[T]
	biases  []kernel.Neuron[T]
}

func newDense[T kernel.Float](o *op.Dense) *dense[T] {
	d := &dense[T]{Dense: o, biases: repeated[T](o.Bias.Values)}
	d.weights.Pack(o.Weights.Values, o.In, o.Out)
	return d
}

// weightAt is the healthy weight of a hit's connection.
func weightAt(d *op.Dense, h *Hit) float64 { return d.Weights.Values[int(h.To)*d.In+int(h.From)] }

func listTerms[T kernel.Float](terms []kernel.Term[T], d *op.Dense, hits []Hit) {
	for i := range hits {
		h, term := &hits[i], &terms[i]
		w := weightAt(d, h)
		term.To, term.From, term.Weight, term.Offset = h.To, h.From, T(h.Value-w), 0
		if h.Kind == SetConnection {
			term.Weight, term.Offset = T(-w), T(w*h.Value)
		}
	}
}

// holdsChanges reports whether node i is the last, and its values are changes and not sums.
func (e *Evaluator[T]) holdsChanges(i int) bool { return e.relative && i == e.last() }

func (d *dense[T]) All(e *Evaluator[T], i int, sums []kernel.Neuron[T]) {
	start := d.biases
	if e.holdsChanges(i) { // its bias is added in float64, since it may dwarf the rest
		start = e.zeros
	}
	d.weights.Add(sums, start, e.healthySignal(e.nodes[i].inlet))
}

func (d *dense[T]) Receive(e *Evaluator[T], i int, spans []Span[T]) {
	s, before := &e.stages[i], &e.stages[e.nodes[i].inlet]
	switch {
	case e.Sums[i] && spans[0].whole() && d.shouldSumLayer(e, i, &spans[0]):
		d.sumLayer(e, i, &spans[0])
	case before.disturbed():
		s.full = true
		d.weights.Add(s.values, e.tile.sums[i], before.signal)
		fallthrough
	default:
		for n := 0; n < len(spans) && e.Sums[i]; n++ {
			d.breakConnections(e, i, &spans[n])
		}
	}
	if e.Sums[i] && (len(spans) > 1 || spans[0].cuts[i].biases[1] > 0) {
		e.shiftByBiases(i, d.Bias.Values, 1, spans)
	}
}

// canRectify reports whether node i is a dense layer of ReLUs whose outputs no fault needs to know.
func (e *Evaluator[T]) canRectify(i int, spans []Span[T]) bool {
	n := &e.nodes[i]
	if n.dense == nil || !n.feedsDense || n.Activation.Kind != models.ReLU || e.emulateOverflow {
		return false
	}
	for k := 0; k < len(spans) && e.onSums; k++ {
		sp := &spans[k]
		if sp.changesSums(i) {
			return false
		}
		for _, reader := range n.readers {
			if sp.changesSums(reader) {
				return false
			}
		}
	}
	return e.NeuronsOnlyCrash || !hitsNeurons(i, spans)
}

// rectify does what Receive and respond do, but finds only the changes.
func (e *Evaluator[T]) rectify(i int, spans []Span[T]) {
	s, healthy := &e.stages[i], e.tile.values[i]
	e.steps[i].(*dense[T]).weights.Rectify(s.changes, e.tile.sums[i], e.stages[e.nodes[i].inlet].signal, s.moved)
	for k := range spans {
		sp := &spans[k]
		for _, crash := range part(sp.terms, sp.cuts[i].neurons) {
			j := crash.To
			s.moved[j] = e.tile.sending[i][j] || s.moved[j] && !sp.whole()
			if s.moved[j] {
				changes := s.changes[j][sp.From:sp.To]
				for lane, value := range healthy[j][sp.From:sp.To] {
					changes[lane] = -value
				}
			}
		}
	}
	active, n := s.active[:len(s.moved)], 0
	for j, moved := range s.moved {
		active[n] = int32(j)
		n += count(moved)
	}
	s.signal = kernel.Signal[T]{Values: s.changes, Active: active[:n]}
}

// breakConnections corrects the sums for a span's faulty weights and connections.
func (d *dense[T]) breakConnections(e *Evaluator[T], i int, sp *Span[T]) {
	inlet, terms := e.nodes[i].inlet, part(sp.terms, sp.cuts[i].connections)
	s, disturbed := &e.stages[i], e.stages[inlet].disturbed()
	if len(terms) == 0 || !disturbed && carryNothing(terms, e.tile.sending[inlet]) {
		return
	}
	if len(terms) > len(s.values)/2 {
		s.touchAll(e.tile.sums[i])
	}
	for k := 0; k < len(terms) && !s.full; k++ {
		s.touch(terms[k].To, e.tile.sums[i])
	}
	senders := e.sendersOf(i, terms)
	addTerms(s.values, senders, terms, sp)
	if disturbed && e.Wild && !sp.whole() { // see shouldSumLayer for a whole span
		d.sumAfresh(e, i, sp, senders, e.tame[inlet])
	}
}

// carryNothing reports whether the terms come to 0 because their healthy senders are silent.
func carryNothing[T kernel.Float](terms []kernel.Term[T], sending []bool) bool {
	return !slices.ContainsFunc(terms, func(t kernel.Term[T]) bool {
		return sending[t.From] || t.Offset != 0 || !models.Finite(float64(t.Weight))
	})
}

// afresh is scratch memory for sums that are done again in one lane.
type afresh struct{ received, healthy, edited []float64 }

// sumAfresh redoes in full, lane by lane, the sums that cannot be corrected by adding a term,
// because a signal beyond tame would have to be taken away again.
func (d *dense[T]) sumAfresh(e *Evaluator[T], i int, sp *Span[T], senders []kernel.Neuron[T], tame float64) {
	for lane := sp.From; lane < sp.To; lane++ {
		gathered := false
		for hits := sp.connections(i); len(hits) > 0; {
			hits = hits[firstCancelling(d.Dense, hits, senders, lane, tame):]
			if len(hits) == 0 {
				break
			}
			if !gathered {
				e.gatherLane(e.nodes[i].inlet, lane)
				gathered = true
			}
			j := hits[0].To
			_, own := Leading(sp.connections(i), func(h *Hit) bool { return h.To < j })
			own, hits = Leading(own, func(h *Hit) bool { return h.To == j })
			sum := e.afresh.sum(d.Dense, own)
			if e.holdsChanges(i) {
				sum -= floats.Dot(d.Into(int(j)), e.afresh.healthy) + d.Bias.Values[j]
			}
			e.stages[i].values[j][lane] = T(sum)
		}
	}
}

// sum is one neuron's sum under the hits on its connections.
func (a *afresh) sum(d *op.Dense, hits []Hit) float64 {
	weights, received := d.Into(int(hits[0].To)), a.received
	changed := &weights
	if hits[0].Kind == SetConnection {
		changed = &received
	}
	a.edited = append(a.edited[:0], *changed...)
	for i := range hits {
		a.edited[hits[i].From] = hits[i].Value
	}
	*changed = a.edited
	return floats.Dot(weights, received) + d.Bias.Values[hits[0].To]
}

// firstCancelling finds the first hit whose term would take most of a huge signal away again, and
// with it the rest of the sum. With none, it gives len(hits).
func firstCancelling[T kernel.Float](d *op.Dense, hits []Hit, senders []kernel.Neuron[T], lane int, tame float64) int {
	for i := range hits {
		h := &hits[i]
		signal := math.Abs(float64(senders[h.From][lane]))
		if signal <= tame {
			continue
		}
		if h.Kind == SetConnection || signal > math.MaxFloat32/0x1p16 || !math.IsNaN(signal) && math.Abs(h.Value) < math.Abs(weightAt(d, h))/16 {
			return i
		}
	}
	return len(hits)
}

// gatherLane notes a stage's healthy and faulty values in one lane.
func (e *Evaluator[T]) gatherLane(stage, lane int) {
	a, before, healthy := &e.afresh, &e.stages[stage], e.tile.values[stage]
	a.received, a.healthy = a.received[:0], a.healthy[:0]
	for k := range healthy {
		value := healthy[k][lane]
		a.healthy = append(a.healthy, float64(value))
		if before.full || before.marked[k] {
			value = before.values[k][lane]
		}
		a.received = append(a.received, float64(value))
	}
}
