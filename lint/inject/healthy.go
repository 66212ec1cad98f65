package inject

import (
	"math"

	"ftnet/internal/kernel"
	"ftnet/models"
)

const lanes = kernel.Lanes

// layout deals rows to the lanes of tiles. With few rows, a tile holds them several times over,
// so that several trials share it.
type layout struct{ rows, tiles, copies int }

func newLayout(rows int) layout { return layout{rows, (rows + lanes - 1) / lanes, max(1, lanes/rows)} }

// row is the row in a lane. A lane that is not live is padding, and repeats some row.
func (l layout) row(tile, lane int) (row int, live bool) {
	if l.tiles == 1 {
		return lane % l.rows, lane < l.copies*l.rows
	}
	row = tile*lanes + lane
	return min(row, l.rows-1), row < l.rows
}

// healthyPass evaluates one tile with no faults, in float64 whatever the campaign computes in.
type healthyPass struct {
	*Subject
	layout
	sums, values [][]kernel.Neuron[float64] // by layer; values[0] is the inputs
	zeros        []kernel.Neuron[float64]
	active       []int32
	byRow        []float64 // a radial layer's inputs and sums
}

func newHealthyPass(s *Subject) *healthyPass {
	p := &healthyPass{Subject: s, layout: newLayout(s.Rows.Rows), zeros: kernel.NewNeurons[float64](len(s.all)), active: make([]int32, len(s.all))}
	p.sums, p.values = newLayers[float64](s.Network, 1), newLayers[float64](s.Network, 0)
	if first := s.Network.Layer(1); first.Radial() {
		p.byRow = make([]float64, lanes*(first.In+first.Out))
	}
	return p
}

// newLayers allocates the layers from first on, where layer 0 is the inputs.
func newLayers[T kernel.Float](net *models.Network, first int) [][]kernel.Neuron[T] {
	layers := make([][]kernel.Neuron[T], len(net.Layers)+1)
	for l, width := range net.Widths() {
		if l >= first {
			layers[l] = kernel.NewNeurons[T](width)
		}
	}
	return layers
}

func (p *healthyPass) run(tile int) {
	var rows [lanes][]float64
	for lane := range rows {
		row, _ := p.row(tile, lane)
		rows[lane] = p.Rows.Row(row)
	}
	transpose(p.values[0], &rows)
	for l := 1; l < len(p.sums); l++ {
		layer, sums, senders := p.Network.Layer(l), p.sums[l], p.values[l-1]
		if layer.Radial() {
			p.radialSums(rows)
		} else {
			for j, bias := range layer.Bias {
				fill(sums[j][:], bias)
			}
			sending := kernel.Changes(senders, senders, p.zeros, p.all[:layer.In], kernel.NoFloor[float64](), p.active)
			p.layers[l-1].double().Add(sums, sums, senders, sending)
		}
		kernel.Activate(layer.Activation, kernel.Flat(p.values[l]), kernel.Flat(sums))
	}
}

func (p *healthyPass) radialSums(rows [lanes][]float64) {
	layer := p.Network.Layer(1)
	inputs, sums := p.byRow[:lanes*layer.In], p.byRow[lanes*layer.In:]
	for lane := range rows {
		copy(inputs[lane*layer.In:], rows[lane])
		rows[lane] = sums[lane*layer.Out : (lane+1)*layer.Out]
	}
	p.radial.PreActivate(sums, inputs, lanes)
	transpose(p.sums[1], &rows)
}

// transpose goes four rows at a time, so that each line of the result is visited less often.
func transpose(to []kernel.Neuron[float64], rows *[lanes][]float64) {
	for lane := 0; lane < lanes; lane += 4 {
		a, b, c, d := rows[lane][:len(to)], rows[lane+1][:len(to)], rows[lane+2][:len(to)], rows[lane+3][:len(to)]
		for k := range to {
			four := (*[4]float64)(to[k][lane:])
			four[0], four[1], four[2], four[3] = a[k], b[k], c[k], d[k]
		}
	}
}

func fill[T kernel.Float](values []T, x T) {
	for i := range values {
		values[i] = x
	}
}

// tile is what a campaign keeps of a healthy pass, in the precision that it computes in.
type tile[T kernel.Float] struct {
	sums, values [][]kernel.Neuron[T] // by layer, for those that faults can reach
	silent       [][]bool             // a neuron that outputs 0 in every lane
	want         kernel.Expected[T]
}

// newTile has room for the hidden layers from first on, where layer 0 is the inputs.
func newTile[T kernel.Float](net *models.Network, first int) *tile[T] {
	t := &tile[T]{sums: newLayers[T](net, max(first, 1)), values: newLayers[T](net, first)}
	for _, layer := range t.values {
		t.silent = append(t.silent, make([]bool, len(layer)))
	}
	t.want.Margins, t.want.Residuals = kernel.NewNeurons[T](net.Outputs()), kernel.NewNeurons[float64](net.Outputs())
	return t
}

// load takes over the pass that was just run. The values are worked out again from the rounded
// sums, so that an unchanged sum gives exactly an unchanged value. The output layer's stay 0:
// only its changes are computed.
func (t *tile[T]) load(p *healthyPass, index int) {
	convert(t.values[0], p.values[0])
	for l := 1; l <= p.Network.Depth(); l++ {
		convert(t.sums[l], p.sums[l])
		kernel.Activate(p.Network.Layer(l).Activation, kernel.Flat(t.values[l]), kernel.Flat(t.sums[l]))
		for j := range t.values[l] {
			t.silent[l][j] = t.values[l][j] == kernel.Neuron[T]{}
		}
	}
	t.want.Tile = index
	outputs := make([]float64, p.Network.Outputs())
	for lane := range lanes {
		for k := range outputs {
			outputs[k] = p.values[len(p.values)-1][k][lane]
		}
		t.expect(p, lane, outputs)
	}
}

func (t *tile[T]) expect(p *healthyPass, lane int, outputs []float64) {
	row, live := p.row(t.want.Tile, lane)
	top, lead := models.TopClass(outputs), 0.0
	if len(outputs) > 1 {
		lead = outputs[top]
	}
	for k, y := range outputs {
		t.want.Margins[k][lane] = T(y - lead)
		if p.Targets.Rows > 0 {
			t.want.Residuals[k][lane] = y - p.Targets.Row(row)[k]
		}
	}
	label, c := top, &t.want.Classes
	if p.Labels != nil {
		label = p.Labels[row]
	}
	c.Top[lane], c.Label[lane], c.Live[lane], c.Right[lane] = T(top), T(label), one[T](live), one[T](live && label == top)
}

func one[T kernel.Float](yes bool) T {
	if yes {
		return 1
	}
	return 0
}

func convert[T kernel.Float](to []kernel.Neuron[T], from []kernel.Neuron[float64]) {
	for j := range to {
		target := &to[j]
		for lane, x := range &from[j] {
			target[lane] = T(x)
		}
	}
}

// magnitude is the largest absolute value, or NaN if there is one.
func magnitude(n *kernel.Neuron[float64]) float64 {
	var largest uint64
	for _, x := range n {
		largest = max(largest, math.Float64bits(x)<<1)
	}
	return math.Float64frombits(largest >> 1)
}
