package changes

import (
	"unsafe"

	"ftnet/models"
	"ftnet/models/kernel"
)

// Tile is some rows' way through the healthy network.
type Tile[T kernel.Float] struct {
	// By stage. Only a node with weights has sums. Where the last node is relative, its sums are 0
	// and its values lack the bias.
	sums, values [][]kernel.Neuron[T]
	sending      [][]bool                 // a value that is not 0 in every lane
	senders      []int                    // how many of those there are
	exact        []kernel.Neuron[float64] // see exactStart
}

// Values is the values of a live node other than the last.
func (t *Tile[T]) Values(node int) []kernel.Neuron[T] { return t.values[node] }

// Silent reports whether a value is known to be 0 in every lane.
func (t *Tile[T]) Silent(node, j int) bool { return t.sending[node] != nil && !t.sending[node][j] }

// NewTile has memory for what faults need of the healthy network.
func (s *Setup[T]) NewTile() *Tile[T] { return s.newTile(false) }

func (s *Setup[T]) newTile(complete bool) *Tile[T] {
	n := len(s.widths)
	t := &Tile[T]{sums: make([][]kernel.Neuron[T], n), values: make([][]kernel.Neuron[T], n), sending: make([][]bool, n), senders: make([]int, n)}
	for i := s.start; i < n; i++ {
		if complete || s.kept[i] {
			t.values[i] = kernel.NewNeurons[T](s.widths[i])
		}
		if s.hasSums(i) && (complete || s.summed[i]) {
			t.sums[i] = kernel.NewNeurons[T](s.widths[i])
		}
		if s.sendsToWeights[i] {
			t.sending[i] = make([]bool, s.widths[i])
		}
	}
	if s.exactStart && (complete || s.kept[s.start]) {
		t.exact = kernel.NewNeurons[float64](s.widths[s.start])
	}
	return t
}

func (s *Setup[T]) hasSums(stage int) bool { return stage <= s.last() && s.weighs(stage) }

// TileBytes is about the memory of one [Setup.NewTile].
func (s *Setup[T]) TileBytes() (bytes int) {
	for i, width := range s.widths {
		bytes += width * int(unsafe.Sizeof(kernel.Neuron[T]{})) * (count(s.kept[i]) + count(s.hasSums(i) && s.summed[i]))
	}
	return bytes + count(s.exactStart && s.kept[s.start])*s.widths[s.start]*lanes*8
}

// Scratch is a tile of the evaluator's own, which the next call of Enter on any tile overwrites.
func (e *Evaluator[T]) Scratch() *Tile[T] { return e.scratch }

// Enter works out a tile for some rows of inputs. It takes the same steps as a run with faults, so
// that a sum which they leave alone comes out the same to the last bit.
func (e *Evaluator[T]) Enter(t *Tile[T], rows [lanes][]float64) {
	e.tile = t
	for i := range t.values { // what the tile does not keep is needed only now
		if !e.kept[i] {
			t.values[i] = e.scratch.values[i]
		}
		if !e.summed[i] {
			t.sums[i] = e.scratch.sums[i]
		}
	}
	if !e.kept[e.start] {
		t.exact = e.scratch.exact
	}
	e.scaleInputs(&rows)
	transpose(t.values[e.start], &rows)
	transpose(t.exact, &rows)
	e.findSenders(e.start)
	for i := e.start + 1; i < len(e.nodes); i++ {
		n := &e.nodes[i]
		if len(n.From) > 1 {
			to := t.values[n.inlet]
			for _, from := range n.From {
				to = to[copy(to, t.values[from]):]
			}
			e.findSenders(n.inlet)
		}
		sums := t.sums[i]
		if sums == nil || i == e.last() && e.relative {
			sums = t.values[i]
		}
		e.steps[i].All(e, i, sums)
		kernel.Activate(n.Activation, kernel.Flat(t.values[i]), kernel.Flat(sums))
		e.findSenders(i)
	}
}

// scaleInputs replaces rows of inputs with the values of the start.
func (e *Evaluator[T]) scaleInputs(rows *[lanes][]float64) {
	if e.start == 0 {
		return
	}
	e.inputs = e.inputs[:0]
	for _, row := range rows {
		e.inputs = append(e.inputs, row...)
	}
	e.scaling.Enter(e.inputs)
	for i := 1; i <= e.start; i++ {
		e.scaling.Run(i)
	}
	scaled := models.Matrix{Rows: lanes, Cols: e.widths[e.start], Values: e.scaling.Values[e.start]}
	for lane := range rows {
		rows[lane] = scaled.Row(lane)
	}
}

func (e *Evaluator[T]) findSenders(stage int) {
	t := e.tile
	if t.sending[stage] == nil {
		return
	}
	values := t.values[stage]
	senders := kernel.Changes(values, values, e.zeros, e.all[:len(values)], kernel.NoFloor[T](), e.senders)
	clear(t.sending[stage])
	t.senders[stage] = len(senders)
	for _, k := range senders {
		t.sending[stage][k] = true
	}
}

// healthySignal is what a stage of the tile sends to weights. It lasts until the next call.
func (e *Evaluator[T]) healthySignal(stage int) kernel.Signal[T] {
	sending := e.tile.sending[stage]
	active, n := e.senders[:len(sending)], 0
	for k, sends := range sending {
		active[n] = int32(k)
		n += count(sends)
	}
	return kernel.Signal[T]{Values: e.tile.values[stage], Active: active[:n]}
}

// Logits gives the healthy outputs in one lane.
func (s *Setup[T]) Logits(dst []float64, t *Tile[T], lane int) {
	values := t.values[s.last()]
	for k := range dst {
		dst[k] = float64(values[k][lane])
	}
	if s.relative {
		for k, bias := range s.nodes[s.last()].dense.Bias.Values {
			dst[k] += bias
		}
	}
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
