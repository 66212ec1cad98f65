package byrow

import (
	"math/bits"

	"ftnet/models"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

// entry takes the values of a node of the front.
type entry[T kernel.Cell] struct{}

func (entry[T]) Afresh(w *walker[T], s *stage) { w.write(s, w.e.values[s.node]) }

func (n entry[T]) Follow(w *walker[T], s *stage) result {
	n.Afresh(w, s)
	return absolute
}

// whole is any operator whose outputs are values: its own kernel runs again, in float64.
type whole[T kernel.Cell] struct{}

func (whole[T]) Afresh(w *walker[T], s *stage) {
	e := w.e
	e.joined = e.joined[:0]
	if node := w.net.Node(s.sums); isFloatMean(node) { // room for the exact means
		e.joined = append(e.joined, make([]float64, node.Width())...)
	}
	for _, source := range s.from {
		start := len(e.joined)
		e.joined = append(e.joined, make([]float64, source.width())...)
		w.read(e.joined[start:], source)
	}
	e.apply(s.sums, e.roomOf(s.sums), e.joined)
	w.write(s, e.room[s.sums])
}

func (o whole[T]) Follow(w *walker[T], s *stage) result {
	o.Afresh(w, s)
	return absolute
}

// copier is a [op.Select]. It has, for each source, the copies of each cell.
type copier[T kernel.Cell] struct {
	first [][]int32 // by source and cell: its first copy, from 1
	// copies is linked lists, since most cells have one.
	copies []copied
}

type copied struct{ cell, block, place, next int32 }

func newCopier[T kernel.Cell](s *stage, o *op.Select) *copier[T] {
	c := &copier[T]{copies: make([]copied, 1, 1+len(o.From))}
	for _, source := range s.from {
		c.first = append(c.first, make([]int32, source.size()*blockCells))
	}
	for j, from := range o.From {
		if from == op.Zero {
			continue
		}
		k := 0
		for ; from >= s.from[k].width(); k++ {
			from -= s.from[k].width()
		}
		head := &c.first[k][s.from[k].cell(from)]
		c.copies = append(c.copies, copied{int32(s.cell(j)), int32(j / s.places / blockCells), int32(j % s.places), *head})
		*head = int32(len(c.copies) - 1)
	}
	return c
}

func (c *copier[T]) Afresh(w *walker[T], s *stage) {
	for k, source := range s.from {
		c.send(w, s, k, w.present(source))
	}
	fill(w.changes[s.index].Extents, s.everywhere())
}

func (c *copier[T]) Follow(w *walker[T], s *stage) result {
	for k, source := range s.from {
		c.send(w, s, k, &w.changes[source.index])
	}
	return relative
}

func (c *copier[T]) send(w *walker[T], s *stage, k int, signal *kernel.Sparse[T]) {
	sums, cells, extents := kernel.Cells(w.sums), kernel.Cells(signal.Blocks), w.changes[s.index].Extents
	for b, extent := range signal.Extents {
		for place := int(extent.From); place < int(extent.To); place++ {
			block := place*len(signal.Extents) + b
			for mask := signal.Masks[block]; mask != 0; mask &= mask - 1 {
				cell := block*blockCells + bits.TrailingZeros16(mask)
				for next := c.first[k][cell]; next > 0; next = c.copies[next].next {
					to := &c.copies[next]
					sums[to.cell], extents[to.block] = cells[cell], extents[to.block].Hull(at(int(to.place)))
				}
			}
		}
	}
}

// maxPool reads a place twice where its window has padding.
type maxPool[T kernel.Cell] struct {
	windows kernel.Windows
	reach   reach
}

func newMaxPool[T kernel.Cell](s *stage, o *op.MaxPool) *maxPool[T] {
	m := &maxPool[T]{windows: kernel.Windows{Taps: area(o.Kernel)}, reach: newReach(&o.Window)}
	var seen []models.Term
	for place := range s.places {
		seen = o.Row(seen[:0], place)
		for tap := range m.windows.Taps {
			m.windows.Sources = append(m.windows.Sources, int32(seen[tap%len(seen)].At*s.blocks()))
		}
	}
	return m
}

func (m *maxPool[T]) Afresh(w *walker[T], s *stage) {
	fill(w.changes[s.index].Extents, s.everywhere())
	m.Follow(w, s)
}

func (m *maxPool[T]) Follow(w *walker[T], s *stage) result {
	source, extents := s.from[0].index, w.changes[s.index].Extents
	m.reach.spread(extents, w.changes[source].Extents)
	kernel.Largest(w.sums, w.healthy.values[source], w.changes[source].Blocks, extents, &m.windows)
	return absolute
}

// lookup is a table of one or two codes.
type lookup struct{ table *kernel.Table }

// newLookup returns the general step where the table differs between the places of a channel.
func newLookup(s *stage, o models.Op, rectified bool) step[int32] {
	origin := func(c models.Coding) int32 {
		least, _ := c.Limits()
		return c.Zero - least
	}
	var codes []int16
	origins := make([]int32, s.channels)
	switch o := o.(type) {
	case *op.IntegerAdd:
		if o.From != [2]models.Coding{s.from[0].coding, s.from[1].coding} {
			return whole[int32]{}
		}
		codes = o.Table
		fill(origins, origin(o.From[0])+op.Codes*origin(o.From[1]))
	case *op.Lookup:
		if len(o.By.Values) > 1 && max(o.Plane, 1)%s.places != 0 {
			return whole[int32]{}
		}
		codes = o.Table
		fill(origins, origin(o.From))
		for channel := 0; channel < s.channels && o.By.Values != nil; channel++ {
			by := o.By.Values[channel*s.places/max(o.Plane, 1)%len(o.By.Values)]
			origins[channel] += op.Codes * int32(op.Place(o.By.Codings[0], by))
		}
	}
	entries := make([]int16, len(codes))
	for k, code := range codes {
		entries[k] = code - int16(s.coding.Zero)
		if rectified {
			entries[k] = max(entries[k], 0)
		}
	}
	if a, adds := o.(*op.IntegerAdd); adds {
		return lookup{kernel.NewSumTable(entries, origins, a.From[0].Scale/a.To.Scale, a.Sign*a.From[1].Scale/a.To.Scale)}
	}
	return lookup{kernel.NewTable(entries, origins)}
}

func (l lookup) Afresh(w *walker[int32], s *stage) {
	own := &w.changes[s.index]
	fill(own.Extents, s.everywhere())
	l.settle(w, s, own, w.zeros)
	fill(own.Extents, s.everywhere())
}

func (l lookup) Follow(w *walker[int32], s *stage) result {
	if w.e.faults[s.sums].onSums() {
		return whole[int32]{}.Follow(w, s)
	}
	w.inherit(s)
	return settledIf(l.settle(w, s, &w.changes[s.index], w.healthy.values[s.index]))
}

func (l lookup) settle(w *walker[int32], s *stage, own *kernel.Sparse[int32], values []kernel.Block[int32]) bool {
	operands := [2]kernel.Operand{1: {Healthy: w.zeros, Changes: w.zeros}}
	for k, source := range s.from {
		operands[k] = kernel.Operand{Healthy: w.healthy.values[source.index], Changes: w.changes[source.index].Blocks}
	}
	return l.table.Settle(own, &operands[0], &operands[1], values)
}
