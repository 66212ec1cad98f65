package inject

import (
	"slices"

	"ftnet/internal/kernel"
	"ftnet/models"
)

const lanes = kernel.Lanes

// layout deals rows to the lanes of tiles. With few rows, a tile holds them several times over,
// so that several trials share it.
type layout struct {
	rows, tiles, copies int
	order               []int // the rows in the order of the lanes
}

// newLayout puts rows of one class together, since they tend to silence the same neurons.
func newLayout(rows int, labels []int) layout {
	l := layout{rows: rows, tiles: (rows + lanes - 1) / lanes, copies: max(1, lanes/rows)}
	var byClass [64][]int // further classes share these
	for row := range rows {
		class := 0
		if labels != nil {
			class = labels[row] & (len(byClass) - 1)
		}
		byClass[class] = append(byClass[class], row)
	}
	l.order = slices.Concat(byClass[:]...)
	return l
}

// row is the row in a lane. A lane that is not live is padding, and repeats some row.
func (l *layout) row(tile, lane int) (row int, live bool) {
	if l.tiles == 1 {
		return lane % l.rows, lane < l.copies*l.rows
	}
	at := tile*lanes + lane
	return l.order[min(at, l.rows-1)], at < l.rows
}

// tile is some rows' way through the healthy network.
type tile[T kernel.Float] struct {
	// By layer, where values[0] is the inputs. The output layer's sums are 0, because only its
	// changes are computed.
	sums, values [][]kernel.Neuron[T]
	sending      [][]bool // a neuron whose output is not 0 in every lane
	senders      []int    // how many of those there are
	want         kernel.Expected[T]
	returned     returned // only with a head
}

// newTile has memory of its own for values from layer kept on, and for sums from layer summed on.
func newTile[T kernel.Float](net *models.Network, kept, summed int) *tile[T] {
	widths := net.Widths()
	t := &tile[T]{sums: make([][]kernel.Neuron[T], len(widths)), values: make([][]kernel.Neuron[T], len(widths))}
	t.senders = make([]int, len(widths))
	for l, width := range widths {
		if l >= kept {
			t.values[l] = kernel.NewNeurons[T](width)
		}
		if l >= summed {
			t.sums[l] = kernel.NewNeurons[T](width)
		}
		t.sending = append(t.sending, make([]bool, width))
	}
	t.want.Margins, t.want.Residuals = kernel.NewNeurons[T](net.Outputs()), kernel.NewNeurons[float64](net.Outputs())
	if !net.Head.None() {
		t.returned = newReturned(net.Outputs())
	}
	return t
}

// borrow gives the tile room for the other layers, which are needed only while it is worked out.
func (t *tile[T]) borrow(scratch *tile[T], kept, summed int) {
	copy(t.values[:kept], scratch.values)
	copy(t.sums[:summed], scratch.sums)
}

// healthyPass is one goroutine's means of working out tiles.
type healthyPass[T kernel.Float] struct {
	*campaign[T]
	scratch *tile[T]
	active  []int32
	outputs []float64 // of one row
	byRow   []float64 // a radial layer's inputs and sums
}

func newHealthyPass[T kernel.Float](c *campaign[T]) *healthyPass[T] {
	p := &healthyPass[T]{campaign: c, scratch: newTile[T](c.net, 0, 1), active: make([]int32, len(c.all)), outputs: make([]float64, c.net.Outputs())}
	if first := c.net.Layer(1); first.Radial() {
		p.byRow = make([]float64, lanes*(first.In+first.Out))
	}
	return p
}

func (p *healthyPass[T]) run(t *tile[T], index int) {
	t.borrow(p.scratch, p.kept, p.summed)
	rows := p.rowsOf(index)
	transpose(t.values[0], &rows)
	last := len(t.values) - 1
	for l := 1; l <= last; l++ {
		layer, senders := p.net.Layer(l), t.values[l-1]
		sending := kernel.Changes(senders, senders, p.zeros, p.all[:layer.In], kernel.NoFloor[T](), p.active)
		clear(t.sending[l-1])
		t.senders[l-1] = len(sending)
		for _, k := range sending {
			t.sending[l-1][k] = true
		}
		switch signal := (kernel.Signal[T]{Values: senders, Active: sending}); {
		case l == last: // its bias is added in float64, since it may dwarf the rest
			p.weights[l].Add(t.values[l], p.zeros, signal)
			continue
		case layer.Radial():
			p.radialSums(t.sums[l], rows)
		default:
			p.weights[l].Add(t.sums[l], p.biases[l], signal)
		}
		kernel.Activate(layer.Activation, kernel.Flat(t.values[l]), kernel.Flat(t.sums[l]))
	}
	t.want.Tile = index
	for lane := range lanes {
		for k, bias := range p.net.Output().Bias {
			p.outputs[k] = float64(t.values[last][k][lane]) + bias
		}
		for k := range t.returned.logits {
			t.returned.logits[k][lane] = p.outputs[k]
		}
		p.expect(&t.want, lane, p.outputs)
	}
	if !p.net.Head.None() {
		t.returned.apply(p.net.Head, p.outputs)
	}
}

// rowsOf gives the inputs in each lane of a tile.
func (c *campaign[T]) rowsOf(tile int) (rows [lanes][]float64) {
	for lane := range rows {
		row, _ := c.row(tile, lane)
		rows[lane] = c.Rows.Row(row)
	}
	return rows
}

// radialSums works in float64, so that centres far from the origin lose nothing.
func (p *healthyPass[T]) radialSums(to []kernel.Neuron[T], rows [lanes][]float64) {
	layer := p.net.Layer(1)
	inputs, sums := p.byRow[:lanes*layer.In], p.byRow[lanes*layer.In:]
	for lane := range rows {
		copy(inputs[lane*layer.In:], rows[lane])
		rows[lane] = sums[lane*layer.Out : (lane+1)*layer.Out]
	}
	p.radial.PreActivate(sums, inputs, lanes)
	transpose(to, &rows)
}

// transpose goes four rows at a time, so that each line of the result is visited less often.
func transpose[T kernel.Float](to []kernel.Neuron[T], rows *[lanes][]float64) {
	for lane := 0; lane < lanes; lane += 4 {
		a, b, c, d := rows[lane][:len(to)], rows[lane+1][:len(to)], rows[lane+2][:len(to)], rows[lane+3][:len(to)]
		for k := range to {
			four := (*[4]T)(to[k][lane:])
			four[0], four[1], four[2], four[3] = T(a[k]), T(b[k]), T(c[k]), T(d[k])
		}
	}
}

// expect notes a lane's class and residuals. It overwrites the logits that it is given.
func (p *healthyPass[T]) expect(want *kernel.Expected[T], lane int, outputs []float64) {
	row, live := p.row(want.Tile, lane)
	top, lead := models.TopClass(outputs), 0.0
	if len(outputs) > 1 {
		lead = outputs[top]
	}
	for k, y := range outputs {
		want.Margins[k][lane] = T(y - lead)
	}
	if p.Targets.Rows > 0 {
		p.net.Head.Apply(outputs)
		for k, target := range p.Targets.Row(row) {
			want.Residuals[k][lane] = outputs[k] - target
		}
	}
	label, c := top, &want.Classes
	if p.Labels != nil {
		label = p.Labels[row]
	}
	c.Top[lane], c.Label[lane], c.Live[lane], c.Right[lane] = T(top), T(label), T(count(live)), T(count(live && label == top))
}

func fill[T kernel.Float](values []T, x T) {
	for i := range values {
		values[i] = x
	}
}
