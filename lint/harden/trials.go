package harden

import (
	"ftnet/internal/parallel"
	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/changes/byrow"
	"ftnet/models/kernel"
)

// lanes has a value for each row of a tile.
type lanes = kernel.Neuron[float64]

func tilesOf(rows int) int { return (rows + kernel.Lanes - 1) / kernel.Lanes }

func rowsOf(tile, rows int) (first, count int) {
	return tile * kernel.Lanes, min(kernel.Lanes, rows-tile*kernel.Lanes)
}

// trials tries changes of hidden neurons on some inputs, a tile of rows at a time.
type trials interface {
	// values is those of a neuron with no fault.
	values(tile, node, neuron int) lanes
	newTrial(worker int) trial
}

// trial shifts a neuron of a node, or the channel that begins there, and visits the rows whose logits change.
type trial func(tile, node, neuron int, shifts []lanes, visit func(row int, logits []float64))

// newTrials also fills in the logits with no fault.
func newTrials(net *models.Network, inputs, logits models.Matrix) trials {
	if byrow.Suits(net) && !net.Integer() {
		return newRowTrials(net, inputs, logits)
	}
	return newTileTrials(net, inputs, logits)
}

type tileTrials struct {
	setup      *changes.Setup[float64]
	tiles      []*changes.Tile[float64]
	evaluators []*changes.Evaluator[float64] // one for each worker
	logits     models.Matrix
}

func newTileTrials(net *models.Network, inputs, logits models.Matrix) *tileTrials {
	scope := changes.Scope{Sums: make([]bool, len(net.Nodes)+1), Neurons: make([]bool, len(net.Nodes)+1)}
	for _, layer := range net.HiddenLayers() {
		scope.Neurons[layer.Node] = true
	}
	t := &tileTrials{setup: changes.NewLayout[float64](net).Setup(scope), tiles: make([]*changes.Tile[float64], tilesOf(inputs.Rows)), logits: logits}
	for range parallel.Workers() {
		t.evaluators = append(t.evaluators, t.setup.NewEvaluator())
	}
	parallel.For(len(t.tiles), func(worker, tile int) {
		var rows [kernel.Lanes][]float64
		first, count := rowsOf(tile, inputs.Rows)
		for lane := range rows {
			rows[lane] = inputs.Row(first + min(lane, count-1))
		}
		t.tiles[tile] = t.setup.NewTile()
		t.evaluators[worker].Enter(t.tiles[tile], rows)
		t.evaluators[worker].Observe()
		for lane := range count {
			t.setup.Logits(logits.Row(first+lane), t.tiles[tile], lane)
		}
	})
	t.setup.Gather(t.evaluators)
	return t
}

func (t *tileTrials) values(tile, node, neuron int) lanes { return t.tiles[tile].Values(node)[neuron] }

func (t *tileTrials) newTrial(worker int) trial {
	spans, faulty := []changes.Span[float64]{{To: kernel.Lanes, Hits: make([]changes.Hit, 1)}}, make([]float64, t.logits.Cols)
	return func(tile, node, neuron int, shifts []lanes, visit func(int, []float64)) {
		span := &spans[0]
		span.Shifts = shifts
		span.Hits[0] = changes.Hit{Kind: changes.ShiftNeuron, Node: int32(node), To: int32(neuron / len(shifts)), Channel: len(shifts) > 1}
		t.setup.Index(span)
		moved := t.evaluators[worker].Run(t.tiles[tile], spans)
		first, count := rowsOf(tile, t.logits.Rows)
		for lane := 0; lane < count && moved != nil; lane++ {
			changed := false
			for k, healthy := range t.logits.Row(first + lane) {
				faulty[k], changed = healthy+moved[k][lane], changed || moved[k][lane] != 0
			}
			if changed {
				visit(first+lane, faulty)
			}
		}
	}
}

type rowTrials struct {
	rows       []*byrow.Row
	evaluators []*byrow.Evaluator // one for each worker
}

func newRowTrials(net *models.Network, inputs, logits models.Matrix) *rowTrials {
	prepared, _ := byrow.Prepare(net, byrow.Options{}) // it refuses only integer networks
	t := &rowTrials{rows: make([]*byrow.Row, inputs.Rows)}
	for range parallel.Workers() {
		t.evaluators = append(t.evaluators, prepared.NewEvaluator())
	}
	parallel.For(inputs.Rows, func(worker, row int) {
		t.rows[row] = t.evaluators[worker].NewRow(inputs.Row(row))
		copy(logits.Row(row), t.rows[row].Logits())
	})
	return t
}

func (t *rowTrials) values(tile, node, neuron int) (values lanes) {
	first, count := rowsOf(tile, len(t.rows))
	for lane := range count {
		values[lane] = t.evaluators[0].Value(t.rows[first+lane], node, neuron)
	}
	return values
}

func (t *rowTrials) newTrial(worker int) trial {
	var hits []changes.Hit
	return func(tile, node, neuron int, shifts []lanes, visit func(int, []float64)) {
		first, count := rowsOf(tile, len(t.rows))
		for lane := range count {
			hits = hits[:0]
			for j := range shifts {
				if shift := shifts[j][lane]; shift != 0 {
					hits = append(hits, changes.Hit{Kind: changes.ShiftNeuron, Node: int32(node), To: int32(neuron + j), Value: shift})
				}
			}
			t.evaluators[worker].Use(t.rows[first+lane])
			if logits := t.evaluators[worker].Run(hits); logits != nil {
				visit(first+lane, logits)
			}
		}
	}
}
