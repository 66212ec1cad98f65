package inject

import (
	"ftnet/internal/kernel"
	"ftnet/models"
)

// distances is a worker's memory for a radial layer with faulty connections. It is in float64, so
// that centres far from the origin lose nothing.
type distances struct {
	tile         int   // whose inputs these are
	trial        int64 // whose terms these are
	inputs, sums []kernel.Neuron[float64]
	neurons      []int32                // those that are hit, in the order of sums
	terms        []kernel.Term[float64] // one for each of their inputs
}

// sumDistances works out in full the sums of the radial neurons whose connections the span hits.
func (e *engine[T]) sumDistances(sp *span[T]) {
	layer, d := e.net.Layer(1), e.distancesOf(e.tile.want.Tile)
	if d.trial != sp.trial || e.PerRow {
		d.list(layer, sp.connections(1))
		d.trial = sp.trial
	}
	const block = 32 // neurons whose sums stay in the first-level cache
	for first := 0; first < len(d.neurons); first += block {
		last := min(first+block, len(d.neurons))
		clear(d.sums[first:last])
		kernel.AddSquares(d.sums, d.inputs, d.terms[first*layer.In:last*layer.In])
		for i := first; i < last; i++ {
			j, from := d.neurons[i], d.sums[i][sp.from:sp.to]
			to, scale := e.stages[1].values[j][sp.from:][:len(from)], 1/layer.Sigma[j]
			for lane, sum := range from {
				to[lane] = T(scale * sum)
			}
		}
	}
}

// list makes the terms whose squares add up to each hit neuron's squared distance.
func (d *distances) list(layer *models.Layer, hits []hit) {
	d.neurons, d.terms = d.neurons[:0], d.terms[:0]
	for len(hits) > 0 {
		j, first := hits[0].neuron, len(d.terms)
		for k, centre := range layer.Row(int(j)) {
			d.terms = append(d.terms, kernel.Term[float64]{To: int32(len(d.neurons)), From: int32(k), Weight: 1, Offset: -centre})
		}
		d.neurons = append(d.neurons, j)
		for ; len(hits) > 0 && hits[0].neuron == j; hits = hits[1:] {
			if h, term := &hits[0], &d.terms[first+int(hits[0].from)]; h.effect == setWeight {
				term.Offset = -h.value
			} else {
				term.Weight, term.Offset = 0, h.value+term.Offset
			}
		}
	}
}

func (e *engine[T]) distancesOf(tile int) *distances {
	if layer := e.net.Layer(1); e.distances == nil {
		e.distances = &distances{tile: -1, trial: -1, inputs: kernel.NewNeurons[float64](layer.In), sums: kernel.NewNeurons[float64](layer.Out)}
	}
	if d := e.distances; d.tile != tile {
		rows := e.rowsOf(tile)
		transpose(d.inputs, &rows)
		d.tile = tile
	}
	return e.distances
}
