package inject

import "ftnet/internal/kernel"

// distances is a worker's memory for a radial layer with faulty connections. It is in float64, so
// that centres far from the origin lose nothing.
type distances struct {
	tile        int // whose inputs these are
	inputs, sum []kernel.Neuron[float64]
	terms       []kernel.Term[float64]
}

// sumDistances works out in full the sums of the radial neurons whose connections the span hits.
func (e *engine[T]) sumDistances(sp *span[T]) {
	layer, d := e.net.Layer(1), e.distancesOf(e.tile.want.Tile)
	for hits := sp.connections(1); len(hits) > 0; {
		j := hits[0].neuron
		centre := layer.Row(int(j))
		for k, c := range centre {
			d.terms[k] = kernel.Term[float64]{From: int32(k), Weight: 1, Offset: -c}
		}
		for ; len(hits) > 0 && hits[0].neuron == j; hits = hits[1:] {
			if h, term := &hits[0], &d.terms[hits[0].from]; h.effect == setWeight {
				term.Offset = -h.value
			} else {
				term.Weight, term.Offset = 0, h.value-centre[h.from]
			}
		}
		d.sum[0] = kernel.Neuron[float64]{}
		kernel.AddSquares(d.sum, d.inputs, d.terms)
		sums, scale := e.stages[1].values[j][sp.from:sp.to], 1/layer.Sigma[j]
		for lane, sum := range d.sum[0][sp.from:sp.to] {
			sums[lane] = T(scale * sum)
		}
	}
}

func (e *engine[T]) distancesOf(tile int) *distances {
	if n := e.net.Inputs(); e.distances == nil {
		e.distances = &distances{-1, kernel.NewNeurons[float64](n), kernel.NewNeurons[float64](1), make([]kernel.Term[float64], n)}
	}
	if d := e.distances; d.tile != tile {
		rows := e.rowsOf(tile)
		transpose(d.inputs, &rows)
		d.tile = tile
	}
	return e.distances
}
