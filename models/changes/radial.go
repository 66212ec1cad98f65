package changes

import (
	"ftnet/models/kernel"
	"ftnet/models/op"
)

// radial is a layer of distances. It works in float64, so that centres far from the origin lose nothing.
type radial[T kernel.Float] struct{ *op.Radial }

// distances is an evaluator's memory for a radial layer with faulty connections.
type distances[T kernel.Float] struct {
	of           identity[T] // whose terms these are
	inputs, sums []kernel.Neuron[float64]
	neurons      []int32                // those that are hit, in the order of sums
	terms        []kernel.Term[float64] // one for each of their inputs
}

// readsExactly reports whether node i can take its inputs in float64.
func (e *Evaluator[T]) readsExactly(i int) bool { return e.exactStart && e.nodes[i].inlet == e.start }

func (r radial[T]) All(e *Evaluator[T], i int, sums []kernel.Neuron[T]) {
	if e.readsExactly(i) {
		rerun(&e.rows64, e.batched.Kernel(i), sums, e.tile.exact, 0, lanes)
	} else {
		whole[T]{}.All(e, i, sums)
	}
}

func (r radial[T]) Receive(e *Evaluator[T], i int, spans []Span[T]) {
	whole[T]{}.Receive(e, i, spans)
	if !e.Sums[i] {
		return
	}
	s := &e.stages[i]
	if s.distances == nil {
		s.distances = &distances[T]{inputs: kernel.NewNeurons[float64](r.In), sums: kernel.NewNeurons[float64](r.Out)}
	}
	inputs := e.tile.exact
	if !e.readsExactly(i) {
		inputs = s.distances.inputs
		to := kernel.Flat(inputs)
		for k, x := range kernel.Flat(e.received(i)) {
			to[k] = float64(x)
		}
	}
	for n := range spans {
		if len(spans[n].connections(i)) > 0 {
			r.sumDistances(e, i, inputs, &spans[n])
		}
	}
}

// sumDistances works out in full the sums of the neurons whose connections the span hits.
func (r radial[T]) sumDistances(e *Evaluator[T], i int, inputs []kernel.Neuron[float64], sp *Span[T]) {
	s := &e.stages[i]
	d := s.distances
	if d.of != sp.identity() {
		d.list(r.Radial, sp.connections(i))
		d.of = sp.identity()
	}
	if len(d.neurons) > r.Out/2 {
		s.touchAll(e.tile.sums[i])
	}
	const block = 32 // neurons whose sums stay in the first-level cache
	for first := 0; first < len(d.neurons); first += block {
		last := min(first+block, len(d.neurons))
		clear(d.sums[first:last])
		kernel.AddSquares(d.sums, inputs, d.terms[first*r.In:last*r.In])
		for n := first; n < last; n++ {
			j, from := d.neurons[n], d.sums[n][sp.From:sp.To]
			s.touch(j, e.tile.sums[i])
			to, scale := s.values[j][sp.From:][:len(from)], 1/r.Sigma.Values[j]
			for lane, sum := range from {
				to[lane] = T(scale * sum)
			}
		}
	}
}

// list makes the terms whose squares add up to each hit neuron's squared distance.
func (d *distances[T]) list(r *op.Radial, hits []Hit) {
	d.neurons, d.terms = d.neurons[:0], d.terms[:0]
	for len(hits) > 0 {
		j, first := hits[0].To, len(d.terms)
		for k, centre := range r.Centre(int(j)) {
			d.terms = append(d.terms, kernel.Term[float64]{To: int32(len(d.neurons)), From: int32(k), Weight: 1, Offset: -centre})
		}
		d.neurons = append(d.neurons, j)
		for ; len(hits) > 0 && hits[0].To == j; hits = hits[1:] {
			if h, term := &hits[0], &d.terms[first+int(hits[0].From)]; h.Kind == SetWeight {
				term.Offset = -h.Value
			} else {
				term.Weight, term.Offset = 0, h.Value+term.Offset
			}
		}
	}
}
