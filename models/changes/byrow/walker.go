package byrow

import (
	"math"

	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/kernel"
)

// healthy is a row's maps with no faults, by stage.
type healthy[T kernel.Cell] struct {
	sums, values [][]kernel.Block[T]
	peaks        []float64 // about the largest magnitude among float values
}

// walker holds how the present row's maps differ from the healthy ones.
type walker[T kernel.Cell] struct {
	*program[T]
	e *Evaluator
	// healthy is the row's maps or, while blank is set, maps of zeros. The changes are then the values themselves.
	healthy *healthy[T]
	blank   bool
	changes []kernel.Sparse[T] // by stage
	moved   []bool             // by stage: its changes are not all 0
	dirty   []int              // those stages

	// sums is the blocks of the stage under way, which hold its sums until they become its changes.
	sums    []kernel.Block[T]
	scratch kernel.Sparse[T]
	broken  []broken[T] // by stage
	floats  *floatRoom  // made when first needed
}

func (p *program[T]) newWalker(e *Evaluator) *walker[T] {
	n := len(p.stages)
	w := &walker[T]{program: p, e: e, moved: make([]bool, n), broken: make([]broken[T], n), scratch: kernel.NewSparse[T](p.largest, 1)}
	for _, s := range p.stages {
		w.changes = append(w.changes, kernel.NewSparse[T](s.places, s.blocks()))
	}
	return w
}

func (w *walker[T]) use(r *Row) { w.healthy, w.blank = r.maps.(*healthy[T]), false }

func (w *walker[T]) value(r *Row, s *stage, j int) float64 {
	return s.coding.Scale * float64(kernel.Cells(r.maps.(*healthy[T]).values[s.index])[s.cell(j)])
}

func (w *walker[T]) enter(r *Row) {
	if r.maps == nil {
		h := &healthy[T]{peaks: make([]float64, len(w.stages))}
		for _, s := range w.stages {
			h.sums, h.values = append(h.sums, kernel.NewBlocks[T](s.size())), append(h.values, kernel.NewBlocks[T](s.size()))
		}
		r.maps = h
	}
	h := r.maps.(*healthy[T])
	w.healthy, w.blank = w.nothing, true
	for i, s := range w.stages {
		w.sums = w.changes[i].Blocks
		w.steps[i].Afresh(w, s)
		copy(h.sums[i], w.sums)
		w.respond(s, w.zeros, w.zeros, true)
		copy(h.values[i], w.sums)
		h.peaks[i], w.dirty = peak(h.values[i]), append(w.dirty, i)
	}
	w.forget()
}

// peak looks at some of the blocks only.
func peak[T kernel.Cell](blocks []kernel.Block[T]) (largest float64) {
	for b := 0; b < len(blocks) && !kernel.Whole[T](); b += len(blocks)/32 | 1 {
		for _, x := range &blocks[b] {
			if size := math.Abs(float64(x)); size > largest {
				largest = size
			}
		}
	}
	return largest
}

func (w *walker[T]) follow() bool {
	e := w.e
	first, latest := e.first, e.latest
	if e.widespread {
		w.healthy, w.blank, first, latest = w.nothing, true, 0, len(w.stages)-1
	}
	for i := first; i <= latest; i++ {
		s, moved := w.stages[i], false
		due := len(s.from) == 0 && e.inFront || s.sums >= 0 && e.faults[s.sums].onSums()
		for _, source := range s.from {
			due = due || w.moved[source.index]
		}
		if w.blank {
			moved = true
			w.rerun(s)
		} else if due {
			moved = w.advance(s)
		}
		if len(s.from) > 0 && s.node >= 0 && s.node < w.last() && len(e.faults[s.node].neurons) > 0 {
			moved = w.misreport(s, e.faults[s.node].neurons) || moved
		}
		if moved {
			w.moved[i], w.dirty, latest = true, append(w.dirty, i), max(latest, s.lastReader)
		}
	}
	for _, s := range w.exits {
		if w.moved[s.index] {
			return true
		}
	}
	return false
}

func (w *walker[T]) forget() {
	for _, i := range w.dirty {
		w.changes[i].Clear()
		w.moved[i] = false
	}
	w.dirty = w.dirty[:0]
	if w.blank {
		w.use(w.e.row)
	}
}

// rerun works out a stage's values on the blank row.
func (w *walker[T]) rerun(s *stage) {
	w.sums = w.changes[s.index].Blocks
	if len(s.from) > 0 && s.sums >= 0 && w.e.faults[s.sums].onSums() {
		w.steps[s.index].Follow(w, s)
	} else {
		w.steps[s.index].Afresh(w, s)
	}
	w.respond(s, w.zeros, w.zeros, true)
}

// advance works out a stage's changes, and reports whether it has any.
func (w *walker[T]) advance(s *stage) bool {
	sums, values := w.healthy.sums[s.index], w.healthy.values[s.index]
	w.sums = w.changes[s.index].Blocks
	switch w.steps[s.index].Follow(w, s) {
	case still:
		return false
	case settled:
		return true
	case absolute:
		return w.respond(s, w.zeros, values, true)
	}
	if s.node == w.last() && !w.integer {
		sums, values = w.zeros, w.zeros // a large logit must not round a small change
	}
	return w.respond(s, sums, values, false)
}

// respond turns the walker's sums, on top of base, into the stage's changes from values.
func (w *walker[T]) respond(s *stage, base, values []kernel.Block[T], absolute bool) bool {
	r, own := &w.responses[s.index], &w.changes[s.index]
	cells, all := cellsIn(own.Extents)
	w.e.work += cells
	switch {
	case all.Empty():
		return false
	case r.byCell != nil:
		w.requantiseByCell(s, base, values, absolute)
		base = w.zeros
	case r.activation != nil:
		return w.activate(s, base, values, all, absolute)
	}
	return r.vector.Settle(own, w.sums, base, values)
}

// inherit widens a stage's extents to those of its sources, which have its shape, and counts them as work.
func (w *walker[T]) inherit(s *stage) {
	extents := w.changes[s.index].Extents
	for _, source := range s.from {
		for b, extent := range w.changes[source.index].Extents {
			extents[b] = extents[b].Hull(extent)
		}
	}
	cells, _ := cellsIn(extents)
	w.e.work += cells
}

// cellsIn counts the cells in some extents, and gives their hull.
func cellsIn(extents []kernel.Extent) (cells int64, all kernel.Extent) {
	all = kernel.Nowhere()
	for _, extent := range extents {
		all, cells = all.Hull(extent), cells+int64(max(extent.To-extent.From, 0))
	}
	return cells * blockCells, all
}

// activate serves an activation that is more than a clamp. It takes all channels of some places,
// since those lie together.
func (w *walker[T]) activate(s *stage, base, values []kernel.Block[T], places kernel.Extent, absolute bool) bool {
	r, own := &w.responses[s.index], &w.changes[s.index]
	from, to := int(places.From)*s.blocks(), int(places.To)*s.blocks()
	for b, extent := range own.Extents {
		for place := places.From; absolute && place < places.To; place++ {
			if at := int(place)*s.blocks() + b; place < extent.From || place >= extent.To {
				w.sums[at] = w.healthy.sums[s.index][at]
			}
		}
	}
	fill(own.Extents, places)
	r.vector.Settle(own, w.sums, base, w.zeros)
	switch cells := any(kernel.Cells(own.Blocks[from:to])).(type) {
	case []float32:
		kernel.Activate(*r.activation, cells, cells)
	case []float64:
		kernel.Activate(*r.activation, cells, cells)
	}
	fill(own.Extents, places)
	return r.same.Settle(own, w.sums, w.zeros, values)
}

// requantiseByCell replaces the walker's sums with the values that they give.
func (w *walker[T]) requantiseByCell(s *stage, base, values []kernel.Block[T], absolute bool) {
	r := s.requantise
	unit := &r.Units[0]
	for b, extent := range w.changes[s.index].Extents {
		for place := int(extent.From); place < int(extent.To); place++ {
			at := place*s.blocks() + b
			sums := &w.sums[at]
			for lane, sum := range sums[:min(blockCells, s.channels-b*blockCells)] {
				sums[lane] = values[at][lane]
				if sum != 0 || absolute {
					if len(r.Units) > 1 {
						unit = r.UnitOf((b*blockCells+lane)*s.places + place)
					}
					sums[lane] = T(r.Code(unit, int32(base[at][lane]+sum)) - r.To.Zero)
				}
			}
		}
	}
}

func fill[E any](list []E, with E) {
	for i := range list {
		list[i] = with
	}
}

// misreport applies hits on a stage's neurons, and reports whether they changed any.
func (w *walker[T]) misreport(s *stage, hits []changes.Hit) (moved bool) {
	own := &w.changes[s.index]
	before, cells, stride := kernel.Cells(w.healthy.values[s.index]), kernel.Cells(own.Blocks), s.stride()
	for k := range hits {
		h := &hits[k]
		from, to := h.Neurons(w.net)
		channel, place, set := int(from)/s.places, int(from)%s.places, toCell[T](h.Value/s.coding.Scale)
		for range to - from {
			cell, value := place*stride+channel, set
			switch present := before[cell] + cells[cell]; {
			case h.Kind == changes.SetNeuron:
			case kernel.Whole[T]():
				value = T(s.coding.FlipCode(int32(present)+s.coding.Zero, h.Flips) - s.coding.Zero)
			default:
				value = T(w.damage(h, float64(present)))
			}
			if change := value - before[cell]; change != cells[cell] {
				cells[cell], moved = change, true
				own.Masks[cell/blockCells] |= 1 << (cell % blockCells)
				own.Extents[channel/blockCells] = own.Extents[channel/blockCells].Hull(at(place))
			}
			place++
			if place == s.places {
				channel, place = channel+1, 0
			}
		}
		w.e.work += int64(to - from)
	}
	return moved
}

// present is a stage's values under the faults. It lasts until the next call.
func (w *walker[T]) present(s *stage) *kernel.Sparse[T] {
	if w.blank {
		return &w.changes[s.index]
	}
	own := w.scratch.Reshaped(s.places, s.blocks())
	w.responses[s.index].same.Settle(own, w.changes[s.index].Blocks, w.healthy.values[s.index], w.zeros)
	return own
}

func (w *walker[T]) read(dst []float64, s *stage) {
	before, cells, stride := kernel.Cells(w.healthy.values[s.index]), kernel.Cells(w.changes[s.index].Blocks), s.stride()
	for channel := range s.channels {
		for place := range s.places {
			cell := place*stride + channel
			dst[channel*s.places+place] = s.coding.Scale * (float64(before[cell]) + float64(cells[cell]))
		}
	}
}

// write sets all of a stage's sums to values in real units.
func (w *walker[T]) write(s *stage, values []float64) {
	cells, stride := kernel.Cells(w.sums), s.stride()
	for channel := range s.channels {
		for place, value := range values[channel*s.places:][:s.places] {
			cells[place*stride+channel] = toCell[T](value / s.coding.Scale)
		}
	}
	fill(w.changes[s.index].Extents, s.everywhere())
}

// finite reports whether all of a stage's changes are.
func (w *walker[T]) finite(s *stage) bool {
	own := &w.changes[s.index]
	for b, extent := range own.Extents {
		for place := int(extent.From); place < int(extent.To) && !kernel.Whole[T](); place++ {
			for _, change := range &own.Blocks[place*s.blocks()+b] {
				if !models.Finite(float64(change)) {
					return false
				}
			}
		}
	}
	return true
}
