package objective

import (
	"math"
	"slices"

	"ftnet/internal/lists"
	"ftnet/internal/torch"
	"ftnet/models"
)

// sparse is a linear operator whose outputs have few terms, such as a sum, a selection or a scaling.
type sparse struct {
	terms   []sparseTerm
	offsets []float64
	fanOut  int // the most outputs that one input reaches
}

// sparseTerm holds an input and its weight for each output.
type sparseTerm struct {
	at      []int
	weights []float64
}

func newSparse(o models.Linear) *sparse {
	in, out := o.Size()
	m, reached := &sparse{offsets: make([]float64, out)}, make([]int, in)
	for i := range out {
		m.offsets[i], _ = o.Offset(i)
		row := o.Row(nil, i)
		for len(m.terms) < max(len(row), 1) {
			m.terms = append(m.terms, sparseTerm{make([]int, out), make([]float64, out)})
		}
		for k, term := range row {
			m.terms[k].at[i], m.terms[k].weights[i] = term.At, term.Weight
			reached[term.At]++
		}
	}
	m.fanOut = slices.Max(reached)
	return m
}

// pick takes the term's inputs out of rows.
func (t sparseTerm) pick(x torch.Tensor) torch.Tensor {
	for i, at := range t.at {
		if at != t.at[0]+i {
			return x.T().Rows(x.Scope().Indices(t.at, len(t.at))).T()
		}
	}
	return x.Narrow(1, t.at[0], len(t.at))
}

// weigh adds up the terms, with each weight changed by of.
func (m *sparse) weigh(x torch.Tensor, of func(float64) float64) (sum torch.Tensor) {
	for _, t := range m.terms {
		part, weights := t.pick(x), lists.Map(t.weights, of)
		if slices.ContainsFunc(weights, func(w float64) bool { return w != 1 }) {
			part = part.Mul(x.Scope().Floats(weights, len(weights)))
		}
		sum = plus(sum, part)
	}
	return sum
}

func unchanged(w float64) float64 { return w }

func (m *sparse) shift(x torch.Tensor) torch.Tensor {
	if !slices.ContainsFunc(m.offsets, func(offset float64) bool { return offset != 0 }) {
		return x
	}
	return x.Add(x.Scope().Floats(m.offsets, len(m.offsets)))
}

func (m *sparse) apply(x torch.Tensor) torch.Tensor { return m.shift(m.weigh(x, unchanged)) }

// move holds how far the outputs move when the inputs move so far.
func (m *sparse) move(v intervals) intervals {
	if v.isPoint() {
		return point(m.weigh(v.lo, unchanged))
	}
	if !slices.ContainsFunc(m.terms, func(t sparseTerm) bool { return slices.Min(t.weights) < 0 }) {
		return intervals{m.weigh(v.lo, unchanged), m.weigh(v.hi, unchanged)}
	}
	centre, radius := m.weigh(v.lo.Add(v.hi).Times(0.5), unchanged), m.weigh(v.hi.Sub(v.lo).Times(0.5), math.Abs)
	return intervals{centre.Sub(radius), centre.Add(radius)}
}

func (m *sparse) enclose(v intervals) intervals { return m.move(v).each(m.shift) }
