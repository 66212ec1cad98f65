package harden

import (
	"ftnet/internal/parallel"
	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/kernel"
)

// lanes has a value for each row of a tile.
type lanes = kernel.Neuron[float64]

// trials tries changes of hidden neurons on some inputs, a tile of rows at a time.
type trials struct {
	setup      *changes.Setup[float64]
	tiles      []*changes.Tile[float64]
	evaluators []*changes.Evaluator[float64] // one for each worker
	logits     models.Matrix                 // with no fault
}

func newTrials(net *models.Network, inputs models.Matrix) *trials {
	scope := changes.Scope{Sums: make([]bool, len(net.Nodes)+1), Neurons: make([]bool, len(net.Nodes)+1)}
	for _, layer := range net.HiddenLayers() {
		scope.Neurons[layer.Node] = true
	}
	t := &trials{setup: changes.NewLayout[float64](net).Setup(scope), logits: models.NewMatrix(inputs.Rows, net.Outputs())}
	for range parallel.Workers() {
		t.evaluators = append(t.evaluators, t.setup.NewEvaluator())
	}
	t.tiles = make([]*changes.Tile[float64], (inputs.Rows+kernel.Lanes-1)/kernel.Lanes)
	parallel.For(len(t.tiles), func(worker, tile int) {
		var rows [kernel.Lanes][]float64
		first, count := t.rowsOf(tile)
		for lane := range rows {
			rows[lane] = inputs.Row(first + min(lane, count-1))
		}
		t.tiles[tile] = t.setup.NewTile()
		t.evaluators[worker].Enter(t.tiles[tile], rows)
		t.evaluators[worker].Observe()
		for lane := range count {
			t.setup.Logits(t.logits.Row(first+lane), t.tiles[tile], lane)
		}
	})
	t.setup.Gather(t.evaluators)
	return t
}

func (t *trials) rowsOf(tile int) (first, count int) {
	return tile * kernel.Lanes, min(kernel.Lanes, t.logits.Rows-tile*kernel.Lanes)
}

// trial is one worker's memory.
type trial struct {
	*trials
	evaluator *changes.Evaluator[float64]
	spans     []changes.Span[float64]
	faulty    []float64
}

func (t *trials) newTrial(worker int) *trial {
	spans := []changes.Span[float64]{{To: kernel.Lanes, Hits: make([]changes.Hit, 1)}}
	return &trial{trials: t, evaluator: t.evaluators[worker], spans: spans, faulty: make([]float64, t.logits.Cols)}
}

// run shifts a neuron of a node, or the channel that begins there, and visits the rows whose logits change.
func (t *trial) run(tile, node, neuron int, shifts []lanes, visit func(row int, logits []float64)) {
	span := &t.spans[0]
	span.Shifts = shifts
	span.Hits[0] = changes.Hit{Kind: changes.ShiftNeuron, Node: int32(node), To: int32(neuron / len(shifts)), Channel: len(shifts) > 1}
	t.setup.Index(span)
	moved := t.evaluator.Run(t.tiles[tile], t.spans)
	first, count := t.rowsOf(tile)
	for lane := 0; lane < count && moved != nil; lane++ {
		changed := false
		for k, healthy := range t.logits.Row(first + lane) {
			t.faulty[k], changed = healthy+moved[k][lane], changed || moved[k][lane] != 0
		}
		if changed {
			visit(first+lane, t.faulty)
		}
	}
}
