package harden

import (
	"slices"

	"ftnet/internal/batch"
	"ftnet/internal/kernel"
	"ftnet/models"
	"ftnet/models/op"
)

// healthy is a network's run on some inputs with no fault.
type healthy struct {
	net *batch.Network[float64]
	// Entry i is for node i. Only fully connected nodes have their sums kept.
	values, sums []models.Matrix
}

func runHealthy(net *models.Network, inputs models.Matrix) *healthy {
	h := &healthy{net: batch.Prepare[float64](net), values: []models.Matrix{inputs}, sums: make([]models.Matrix, len(net.Nodes)+1)}
	for i := 1; i <= len(net.Nodes); i++ {
		h.values = append(h.values, models.NewMatrix(inputs.Rows, net.Width(i)))
		if _, connected := net.Node(i).Op.(models.Connected); connected {
			h.sums[i] = models.NewMatrix(inputs.Rows, net.Width(i))
		}
	}
	batch.Each(net, 0, inputs, nil, func(_, first int, tile *batch.Tile[float64]) {
		for i := 1; i <= len(net.Nodes); i++ {
			values := tile.Sums(i)
			if h.sums[i].Rows > 0 {
				copy(h.sums[i].Values[first*net.Width(i):], values)
			}
			kernel.Activate(net.Node(i).Activation, values, values)
			copy(h.values[i].Values[first*net.Width(i):], values)
		}
	})
	return h
}

func (h *healthy) logits() models.Matrix { return h.values[len(h.values)-1] }

func (h *healthy) received(node, row int) (joined []float64) {
	for _, from := range h.net.Node(node).From {
		joined = append(joined, h.values[from].Row(row)...)
	}
	return joined
}

type trials struct {
	*healthy
	node         int
	visit        func(row int, logits []float64)
	tile         *batch.Tile[float64]
	rows, firsts []int
	changes      []float64
	memory       [][]float64
}

func (h *healthy) newTrials(node int, visit func(row int, logits []float64)) *trials {
	return &trials{healthy: h, node: node, visit: visit, tile: h.net.NewTile(), memory: make([][]float64, len(h.values))}
}

func (t *trials) add(row, first int, changes []float64) {
	if !slices.ContainsFunc(changes, func(c float64) bool { return c != 0 }) {
		return
	}
	t.rows, t.firsts, t.changes = append(t.rows, row), append(t.firsts, first), append(t.changes, changes...)
	if len(t.rows) == 48 {
		t.flush()
	}
}

func (t *trials) flush() {
	if len(t.rows) == 0 {
		return
	}
	tile, struck := t.tile, len(t.changes)/len(t.rows)
	tile.Rows = len(t.rows)
	clear(tile.Values)
	changed := make([]bool, len(t.values))
	changed[t.node] = true
	fill := func(i int, m models.Matrix) []float64 {
		t.memory[i] = t.memory[i][:0]
		for _, row := range t.rows {
			t.memory[i] = append(t.memory[i], m.Row(row)...)
		}
		tile.Values[i] = t.memory[i]
		return t.memory[i]
	}
	for i := t.node + 1; i < len(t.values); i++ {
		node := t.net.Node(i)
		changed[i] = slices.ContainsFunc(node.From, func(from int) bool { return changed[from] })
		if !changed[i] {
			continue
		}
		if d, ok := node.Op.(*op.Dense); ok && len(node.From) == 1 && node.From[0] == t.node && struck == 1 {
			sums := fill(i, t.sums[i])
			for k := range t.rows {
				for o := range d.Out {
					sums[k*d.Out+o] += t.changes[k] * d.Weights.Values[o*d.In+t.firsts[k]]
				}
			}
			kernel.Activate(node.Activation, sums, sums)
			continue
		}
		for _, from := range node.From {
			if tile.Values[from] == nil {
				values := fill(from, t.values[from])
				for k := 0; k < len(t.changes) && from == t.node; k++ {
					values[k/struck*t.values[from].Cols+t.firsts[k/struck]+k%struck] += t.changes[k]
				}
			}
		}
		tile.Run(i)
	}
	width := t.logits().Cols
	for k, row := range t.rows {
		t.visit(row, tile.Values[len(t.values)-1][k*width:][:width])
	}
	t.rows, t.firsts, t.changes = t.rows[:0], t.firsts[:0], t.changes[:0]
}
