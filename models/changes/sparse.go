package changes

import (
	"ftnet/models"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

// sparse is a linear operator with no weights, or max pooling. Each output reads few inputs, so
// it is worked out afresh if any of them moved.
type sparse[T kernel.Float] struct {
	terms   []kernel.Term[T]
	starts  []int // of each output's terms, and the end of the last
	columns func([]models.Term, int) []models.Term
	largest bool // it takes the largest input, and not the sum of the terms
}

func newSparse[T kernel.Float](o models.Op) *sparse[T] {
	_, out := o.Size()
	linear, isLinear := o.(models.Linear)
	s := &sparse[T]{starts: make([]int, 1, out+1), columns: op.Columns(o), largest: !isLinear}
	var row []models.Term
	for j := range out {
		row = o.Row(row[:0], j)
		for _, term := range row {
			s.terms = append(s.terms, kernel.Term[T]{To: int32(j), From: int32(term.At), Weight: T(term.Weight)})
		}
		if isLinear && len(row) > 0 {
			offset, _ := linear.Offset(j)
			s.terms[len(s.terms)-1].Offset = T(offset)
		}
		s.starts = append(s.starts, len(s.terms))
	}
	return s
}

// combine sets the outputs that the terms are for, which must be 0 before.
func (p *sparse[T]) combine(sums, senders []kernel.Neuron[T], terms []kernel.Term[T]) {
	if !p.largest {
		kernel.AddTerms(sums, senders, terms)
		return
	}
	for k, term := range terms {
		top, other := &sums[term.To], &senders[term.From]
		if k == 0 || terms[k-1].To != term.To {
			*top = *other
			continue
		}
		for lane := range top {
			top[lane] = max(top[lane], other[lane])
		}
	}
}

func (p *sparse[T]) All(e *Evaluator[T], i int, sums []kernel.Neuron[T]) {
	clear(sums)
	p.combine(sums, e.tile.values[e.nodes[i].inlet], p.terms)
}

func (p *sparse[T]) Receive(e *Evaluator[T], i int, spans []Span[T]) {
	n, s := &e.nodes[i], &e.stages[i]
	if moved := e.stages[n.inlet].signal.Active; 4*len(moved) > 3*e.widths[n.inlet] {
		s.full = true
		clear(s.values)
		p.combine(s.values, e.received(i), p.terms)
	} else {
		for _, k := range moved {
			e.row = p.columns(e.row[:0], int(k))
			for _, term := range e.row {
				s.mark(int32(term.At))
			}
		}
		e.eachUseOfBiases(i, spans, func(j int, _ *Span[T]) { s.mark(int32(j)) })
		e.terms = e.terms[:0]
		for _, j := range s.touched {
			s.values[j], e.terms = kernel.Neuron[T]{}, append(e.terms, p.terms[p.starts[j]:p.starts[j+1]]...)
		}
		p.combine(s.values, e.sendersOf(i, e.terms), e.terms)
	}
	e.eachUseOfBiases(i, spans, func(j int, sp *Span[T]) {
		e.sumPlainly(i, e.edited(i, sp, sp.biases(i)).op.(models.Linear), j, sp)
	})
}

// eachUseOfBiases visits the outputs of node i that a span's faulty scales and shifts serve.
func (e *Evaluator[T]) eachUseOfBiases(i int, spans []Span[T], visit func(j int, sp *Span[T])) {
	for n := 0; n < len(spans) && e.Sums[i]; n++ {
		for _, h := range spans[n].biases(i) {
			o := e.nodes[i].Op
			values, plane := len(o.Parameters()[h.Parameter].Values), op.BiasPlane(o)
			for first := int(h.To) * plane; first < e.widths[i]; first += values * plane {
				for j := range plane {
					visit(first+j, &spans[n])
				}
			}
		}
	}
}
