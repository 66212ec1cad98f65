// Package batch evaluates a network on many rows at once, on the vector kernels.
// A row's result does not depend on the other rows or on the number of cores.
package batch

import (
	"slices"
	"sync"

	"ftnet/internal/parallel"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

// Network is a network laid out for batches. Any number of goroutines may use it.
type Network[T kernel.Float] struct {
	*models.Network
	kernels []func() op.Kernel[T]
}

// Prepare lays each operator out when it is first used.
func Prepare[T kernel.Float](net *models.Network) *Network[T] {
	n := &Network[T]{Network: net}
	for _, node := range n.Nodes {
		n.kernels = append(n.kernels, sync.OnceValue(func() op.Kernel[T] { return op.Forward[T](node.Op) }))
	}
	return n
}

// Edited is [Prepare] for a copy of the network. It shares the layout of each operator that the copy shares.
func (n *Network[T]) Edited(net *models.Network) *Network[T] {
	edited := Prepare[T](net)
	for i := range net.Nodes {
		if net.Nodes[i].Op == n.Nodes[i].Op {
			edited.kernels[i] = n.kernels[i]
		}
	}
	return edited
}

// Kernel evaluates the operator of node i, without its activation.
func (n *Network[T]) Kernel(i int) op.Kernel[T] { return n.kernels[i-1]() }

// Tile is some rows on their way through a network, on one goroutine.
type Tile[T kernel.Float] struct {
	net  *Network[T]
	Rows int
	// Values has the rows of the input, and of each node that has run.
	Values [][]T

	memory [][]T
	joined []T
}

// NewTile returns a tile with no rows.
func (n *Network[T]) NewTile() *Tile[T] {
	return &Tile[T]{net: n, Values: make([][]T, len(n.Nodes)+1), memory: make([][]T, len(n.Nodes)+1)}
}

// Enter starts on rows of inputs, which the tile does not copy or change.
func (t *Tile[T]) Enter(inputs []T) { t.Values[0], t.Rows = inputs, len(inputs)/t.net.Inputs() }

// Received is the rows that node i's operator takes. They last until the next call.
func (t *Tile[T]) Received(i int) []T {
	node := t.net.Node(i)
	if len(node.From) == 1 {
		return t.Values[node.From[0]]
	}
	t.joined = t.joined[:0]
	for row := range t.Rows {
		for _, from := range node.From {
			width := len(t.Values[from]) / t.Rows
			t.joined = append(t.joined, t.Values[from][row*width:][:width]...)
		}
	}
	return t.joined
}

// Sums runs node i's operator, and leaves the arguments of its activation as its values.
func (t *Tile[T]) Sums(i int) []T {
	size := t.Rows * t.net.Width(i)
	t.memory[i] = slices.Grow(t.memory[i][:0], size)[:size]
	t.Values[i] = t.memory[i]
	t.net.Kernel(i)(t.Values[i], t.Received(i), t.Rows)
	return t.Values[i]
}

// Run computes node i from the values of the nodes before it.
func (t *Tile[T]) Run(i int) []T {
	values := t.Sums(i)
	kernel.Activate(t.net.Node(i).Activation, values, values)
	return values
}

// TileRows is how many rows should go through a network together, so that they stay in cache.
func TileRows(net *models.Network) int {
	const mostRows, mostValues = 48, 1 << 19
	return min(max(mostValues/net.Values(), 6), mostRows)
}

// Outputs returns, for each row, the logits under the faults of a valid set, in float64 and on all cores.
func Outputs(net *models.Network, rows models.Matrix, faults fault.Set) models.Matrix {
	return Values(net, len(net.Nodes), rows, faults)
}

// Values is [Outputs] for the values of any node.
func Values(net *models.Network, node int, rows models.Matrix, faults fault.Set) models.Matrix {
	values := models.NewMatrix(rows.Rows, net.Width(node))
	Each(net, node, rows, faults, func(_, first int, tile *Tile[float64]) { copy(values.Values[first*values.Cols:], tile.Values[node]) })
	return values
}

// Each runs the rows up to node last on all cores, and visits each tile with its worker and its first row.
func Each(net *models.Network, last int, rows models.Matrix, faults fault.Set, visit func(worker, first int, tile *Tile[float64])) {
	net, placed := faults.Place(net)
	prepared := Prepare[float64](net)
	parallel.For(last, func(_, i int) { prepared.Kernel(i + 1) })
	size, tiles := TileRows(prepared.Network), make([]*Tile[float64], parallel.Workers())
	parallel.For((rows.Rows+size-1)/size, func(worker, n int) {
		if tiles[worker] == nil {
			tiles[worker] = prepared.NewTile()
		}
		tile := tiles[worker]
		inputs := rows.Slice(n*size, min(rows.Rows, (n+1)*size))
		if placed[0] != nil {
			inputs.Values = slices.Clone(inputs.Values)
			for row := range inputs.Rows {
				placed.Strike(net, 0, nil, inputs.Row(row))
			}
		}
		tile.Enter(inputs.Values)
		for i := 1; i <= last; i++ {
			if values := tile.Run(i); placed[i] != nil {
				received, node := tile.Received(i), prepared.Node(i)
				in, out := node.Op.Size()
				for row := range tile.Rows {
					placed.Strike(net, i, received[row*in:][:in], values[row*out:][:out])
				}
			}
		}
		visit(worker, n*size, tile)
	})
}
