package byrow

import (
	"slices"

	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

// channelwise is a product in which each channel reads only itself.
type channelwise[T kernel.Cell] struct {
	windows kernel.Windows
	reach   reach
}

// newChannelwise lays weights out by block of channels, then by place if they differ there, and then by tap.
func newChannelwise[T kernel.Cell](s *stage, w *op.Window, byPlace bool) *channelwise[T] {
	taps := area(w.Kernel)
	c := &channelwise[T]{windows: kernel.Windows{Taps: taps, BlockStep: taps}, reach: newReach(w)}
	if byPlace {
		c.windows.PlaceStep, c.windows.BlockStep = taps, taps*s.places
	}
	for _, source := range windows(w) {
		if source < 0 {
			source = area(w.Map)
		}
		c.windows.Sources = append(c.windows.Sources, int32(source*s.blocks()))
	}
	return c
}

func (c *channelwise[T]) Size(s *stage) int { return s.blocks() * c.windows.BlockStep }

func (c *channelwise[T]) Set(weights []kernel.Block[T], filter, _, tap int, weight T) {
	kernel.SetWeight(&weights[filter/blockCells*c.windows.BlockStep+tap][filter%blockCells], 0, weight)
}

func (c *channelwise[T]) Add(sums, signal *kernel.Sparse[T], weights []kernel.Block[T]) int64 {
	c.reach.spread(sums.Extents, signal.Extents)
	kernel.Combine(sums.Blocks, signal.Blocks, weights, sums.Extents, &c.windows)
	cells, _ := cellsIn(sums.Extents)
	return cells * int64(c.windows.Taps)
}

// blend is a linear operator with no weights of a layer: a mean, a sum of maps, or a scaling.
type blend[T kernel.Cell] struct {
	*channelwise[T]
	weights [][]kernel.Block[T] // by source
	offsets []kernel.Block[T]   // of one place, or of all
	pair    bool                // it only adds two maps, as a skip connection does
}

func newBlend[T kernel.Cell](s *stage, o models.Linear, w *op.Window) (*blend[T], error) {
	byPlace := variesByPlace(s, o)
	b, places, taps, sources := &blend[T]{channelwise: newChannelwise[T](s, w, byPlace)}, 1, area(w.Kernel), windows(w)
	if byPlace {
		places = s.places
	}
	if add, adds := o.(*op.Add); adds {
		b.pair = slices.Equal(add.Signs, []float64{1, 1})
	}
	b.offsets = kernel.NewBlocks[T](places * s.blocks())
	for range s.from {
		b.weights = append(b.weights, kernel.NewBlocks[T](b.Size(s)))
	}
	var row []models.Term
	for channel := range s.channels {
		for place := range places {
			j := channel*s.places + place
			offset, _ := o.Offset(j)
			kernel.Cells(b.offsets)[s.cell(j)] = toCell[T](offset / s.step(j))
			row = o.Row(row[:0], j)
			for k, source := range s.from {
				// A mean has one weight for all its taps, and any other has one tap for each source.
				weight := row[k].Weight * source.coding.Scale / s.step(j)
				if kernel.Whole[T]() && !isWeight(weight) {
					return nil, errNotInteger
				}
				for tap := range taps {
					if !byPlace || sources[place*taps+tap] >= 0 {
						b.Set(b.weights[k], channel, 0, place*taps+tap, toCell[T](weight))
					}
				}
			}
		}
	}
	return b, nil
}

// variesByPlace reports whether the places of a channel may differ in their weights or offsets.
func variesByPlace(s *stage, o models.Linear) bool {
	switch o := o.(type) {
	case *op.Add:
		return false
	case *op.AvgPool:
		return o.Ceil || o.Before != [2]int{} || o.After != [2]int{} || !unitsByChannel(s)
	}
	return op.BiasPlane(o)%s.places != 0
}

func (b *blend[T]) Afresh(w *walker[T], s *stage) {
	startSums(&w.changes[s.index], s, b.offsets)
	for k, source := range s.from {
		w.e.work += b.Add(&w.changes[s.index], w.present(source), b.weights[k])
	}
}

func (b *blend[T]) Follow(w *walker[T], s *stage) result {
	if w.blank {
		b.Afresh(w, s)
		b.rescale(w, s, &w.e.faults[s.sums])
		return absolute
	}
	if r := &w.responses[s.index]; b.pair && r.activation == nil && s.node != w.last() {
		own, first, second := &w.changes[s.index], &w.changes[s.from[0].index], &w.changes[s.from[1].index]
		w.inherit(s)
		return settledIf(r.vector.SettlePair(own, first.Blocks, second.Blocks, w.healthy.sums[s.index], w.healthy.values[s.index]))
	}
	for k, source := range s.from {
		if w.moved[source.index] {
			w.e.work += b.Add(&w.changes[s.index], &w.changes[source.index], b.weights[k])
		}
	}
	if f := &w.e.faults[s.sums]; f.onSums() {
		b.rescale(w, s, f)
	}
	return relative
}

// rescale works out again the values that a scaling's faulty constants serve.
func (b *blend[T]) rescale(w *walker[T], s *stage, f *faults) {
	if f.editedOp == nil {
		f.editedOp = changes.Edited(w.net.Node(s.sums).Op, f.biases)
	}
	o, source, extents := f.editedOp.(models.Linear), s.from[0].index, w.changes[s.index].Extents
	sums, healthySums := kernel.Cells(w.sums), kernel.Cells(w.healthy.sums[s.index])
	before, moved := kernel.Cells(w.healthy.values[source]), kernel.Cells(w.changes[source].Blocks)
	var row []models.Term
	for _, h := range f.biases {
		values, plane := len(o.Parameters()[h.Parameter].Values), op.BiasPlane(o)
		for first := int(h.To) * plane; first < s.width(); first += values * plane {
			row = o.Row(row[:0], first)
			offset, _ := o.Offset(first)
			for j := first; j < first+plane; j++ {
				cell, block := s.cell(j), j/s.places/blockCells
				sums[cell] = T(row[0].Weight*float64(before[cell]+moved[cell])+offset) - healthySums[cell]
				extents[block] = extents[block].Hull(at(j % s.places))
			}
			w.e.work += int64(plane)
		}
	}
}

// startSums sets all of a stage's sums to the offsets, over and over.
func startSums[T kernel.Cell](own *kernel.Sparse[T], s *stage, offsets []kernel.Block[T]) {
	sums := own.Blocks[:s.size()]
	for done := copy(sums, offsets); done < len(sums); {
		done += copy(sums[done:], sums[:done])
	}
	fill(own.Extents, s.everywhere())
}
