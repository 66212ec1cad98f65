package chain

import (
	"ftnet/models"
	"ftnet/models/op"
)

// integerHead is a [models.Head.Integer]. It turns the places of the logits' codes into places
// among the values that the model can return.
type integerHead struct {
	from, to models.Coding
	function func(places []int)
	returned [op.Codes]float64
}

func newIntegerHead(from, to models.Coding, function func(places []int)) *integerHead {
	h := &integerHead{from: from, to: to, function: function}
	first, _ := to.Limits()
	for i := range h.returned {
		h.returned[i] = to.Value(first + int32(i))
	}
	return h
}

func (h *integerHead) Coding() models.Coding { return h.to }

func (h *integerHead) Eval(dst, src []float64) {
	places := make([]int, len(src))
	for i, logit := range src {
		places[i] = op.Place(h.from, logit)
	}
	h.function(places)
	for i, place := range places {
		dst[i] = h.returned[place]
	}
}

// IntegerSoftmax is a softmax along the last axis, which a function computes on the places of codes.
func (f *Flow) IntegerSoftmax(from, to models.Coding, function func(places []int)) *Flow {
	last := len(f.shape) - 1
	g := f.SoftmaxAlong(models.SoftmaxHead, last)
	s := g.op.(softmax)
	s.integer = newIntegerHead(from, to, function)
	g.op = s
	return g
}

// followCodes makes a table the head, or adds to an integer head a step that changes how its results are held.
func (b *builder) followCodes(f *Flow) {
	h, _ := b.net.Head.Integer.(*integerHead)
	l, tabulated := f.op.(*lookup)
	switch {
	case tabulated && !l.Recodes:
		first, _ := l.To.Limits()
		b.net.Head.Activation, b.net.Head.Integer = l.Head, newIntegerHead(l.From, l.To, func(places []int) {
			for i, place := range places {
				places[i] = int(l.Table.Table[place]) - int(first)
			}
		})
	case h == nil:
		refuseAfterHead()
	default:
		if tabulated {
			h.to = l.To
		}
		for i, v := range h.returned {
			h.returned[i] = float64(float32(v))
			if tabulated {
				h.returned[i] = l.To.Value(int32(l.Table.Table[op.Place(l.From, v)]))
			}
		}
	}
}
