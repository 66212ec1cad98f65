package changes

import (
	"math"

	"ftnet/models/kernel"
)

// Shallow is a faster way for crashes just before a single output, as in most RBFs. There a tile
// is too little work for one call, so a call covers many tiles.
type Shallow[T kernel.Float] struct {
	weights []float64
	senders [][]kernel.Neuron[T] // by tile
}

// Shallow returns nil where that way does not apply, or where an output could overflow.
func (s *Setup[T]) Shallow(tiles []*Tile[T]) *Shallow[T] {
	out := &s.nodes[s.last()]
	if !s.onlyCrashes || !s.relative || out.dense.Out > 1 || len(s.live) != 2 || !s.nodes[s.live[0]].feedsDense {
		return nil
	}
	shallow, total := &Shallow[T]{weights: out.dense.Weights.Values}, 0.0
	for k, weight := range shallow.weights {
		total += math.Abs(weight) * s.peaks.values[out.inlet][k]
	}
	if total > SafeMagnitude {
		return nil
	}
	for _, t := range tiles {
		shallow.senders = append(shallow.senders, t.values[out.inlet])
	}
	return shallow
}

// Index takes the place of [Layout.Index].
func (s *Shallow[T]) Index(sp *Span[T]) {
	sp.terms = sp.terms[:0]
	for k := range sp.Hits {
		from := sp.Hits[k].To
		sp.terms = append(sp.terms, kernel.Term[T]{From: from, Weight: T(-s.weights[from])})
	}
}

// Run sets changes[n] to the output's change in tile first+n.
func (s *Shallow[T]) Run(changes []kernel.Neuron[T], first int, sp *Span[T]) {
	kernel.SumOverTiles(changes, s.senders[first:first+len(changes)], sp.terms)
}
