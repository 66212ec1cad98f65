package byrow

import (
	"math"

	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/kernel"
)

// broken is one set's faults in a layer, worked out once for all rows.
type broken[T kernel.Cell] struct {
	version              int
	connections, crowded bool
	between              bool      // some value lies between the codes of an integer layer
	terms                []term[T] // what the faults of weights or connections add, unless they are crowded
	shifts               []term[T] // what the faults add to all sums of a filter

	// weights is a copy with the faults in it, if patched is set. Those that are not finite are left
	// as 0 and kept apart, since the product passes over inputs that are 0.
	patched bool
	weights []kernel.Block[T]
	apart   []term[T]
}

// term is a factor times what a filter reads in a channel at a tap.
type term[T kernel.Cell] struct {
	filter, channel, tap int32
	factor               T
}

func (l *layer[T]) term(h *changes.Hit, factor T) term[T] {
	channel, point := l.meets(int(h.To), int(h.From))
	return term[T]{h.To, int32(channel), int32(point), factor}
}

func (l *layer[T]) takeFaults(b *broken[T], s *stage, f *faults, version int) {
	if b.version == version {
		return
	}
	b.version, b.patched, b.terms, b.shifts = version, false, b.terms[:0], b.shifts[:0]
	b.connections = len(f.weights) > 0 && f.weights[0].Kind == changes.SetConnection
	b.crowded, b.between = !b.connections && l.crowded(s, len(f.weights)), false
	for k := range f.weights {
		switch h := &f.weights[k]; {
		case b.connections:
			b.terms = append(b.terms, l.term(h, -toCell[T](l.stored(h)*l.scales[h.To])))
			b.shifts = append(b.shifts, term[T]{filter: h.To, factor: toCell[T](l.stored(h) * h.Value / l.steps[h.To])})
		case kernel.Whole[T]() && !isWeight(h.Value*l.scales[h.To]):
			b.between = true
		case !b.crowded:
			b.terms = append(b.terms, l.term(h, l.change(h)))
		}
	}
	for k := range f.biases {
		h := &f.biases[k]
		b.shifts, b.between = append(b.shifts, term[T]{filter: h.To, factor: l.biasChange(h)}), b.between || kernel.Whole[T]() && !s.stores(h)
	}
}

// crowded reports whether the terms of so many faulty weights would cost more than the whole layer.
func (l *layer[T]) crowded(s *stage, hits int) bool {
	const useCost, cellCost = 100, 8 // in the kernel's multiply-adds
	return hits > 1 && hits*useCost*(1+s.places) > (len(l.Weights.Values)+cellCost*l.Filters)*s.places
}

// followBroken is Follow for a layer with faults of its own.
func (l *layer[T]) followBroken(w *walker[T], s *stage, f *faults) (wrote result) {
	b, source, own := &w.broken[s.index], s.from[0], &w.changes[s.index]
	l.takeFaults(b, s, f, w.e.version)
	moved := w.moved[source.index]
	switch wild := w.blank || moved && !kernel.Whole[T]() && l.meetsWildChange(w, source, b.terms); {
	case b.between:
		l.sumInFloats(w, s, f)
		return absolute
	case wild && b.connections:
		return whole[T]{}.Follow(w, s)
	case wild || b.crowded:
		l.patch(b, f.weights)
		if len(b.apart) > 0 && !w.finite(source) { // a 0 in their place would make NaN
			return whole[T]{}.Follow(w, s)
		}
		w.e.work += l.sumAll(own, w.present(source), b.weights, s)
		l.addTerms(w, s, b.apart)
		wrote = absolute
	default:
		if moved {
			w.e.work += l.product.Add(own, &w.changes[source.index], l.weights)
		}
		l.addTerms(w, s, b.terms)
	}
	w.e.work += shift(own, s, b.shifts)
	return wrote
}

// meetsWildChange reports whether a term reads a change so large that correcting its product would
// lose the rest of the sum.
func (l *layer[T]) meetsWildChange(w *walker[T], source *stage, terms []term[T]) bool {
	cells, tame := kernel.Cells(w.changes[source.index].Blocks), 256*w.healthy.peaks[source.index]
	for _, t := range terms {
		for _, u := range l.taps[t.tap].uses {
			if change := float64(cells[u.from+t.channel]); !(change*change <= tame*tame) {
				return true
			}
		}
	}
	return false
}

func (l *layer[T]) addTerms(w *walker[T], s *stage, terms []term[T]) {
	source, own, uses := s.from[0].index, &w.changes[s.index], 0
	sums, before, moves := kernel.Cells(own.Blocks), kernel.Cells(w.healthy.values[source]), kernel.Cells(w.changes[source].Blocks)
	for _, t := range terms {
		tap := &l.taps[t.tap]
		if w.moved[source] {
			for _, u := range tap.uses {
				sums[u.to+t.filter] += t.factor * (before[u.from+t.channel] + moves[u.from+t.channel])
			}
		} else {
			for _, u := range tap.uses {
				sums[u.to+t.filter] += t.factor * before[u.from+t.channel]
			}
		}
		extent := &own.Extents[uint32(t.filter)/blockCells]
		*extent, uses = extent.Hull(tap.places), uses+len(tap.uses)
	}
	w.e.work += int64(uses)
}

// shift adds each factor to all sums of its filter, and returns how many those are.
func shift[T kernel.Cell](own *kernel.Sparse[T], s *stage, shifts []term[T]) int64 {
	sums, stride := kernel.Cells(own.Blocks), s.stride()
	for _, t := range shifts {
		for place := range s.places {
			sums[place*stride+int(t.filter)] += t.factor
		}
		own.Extents[t.filter/blockCells] = s.everywhere()
	}
	return int64(len(shifts) * s.places)
}

func (l *layer[T]) patch(b *broken[T], hits []changes.Hit) {
	if b.patched {
		return
	}
	if b.weights == nil {
		b.weights = kernel.NewBlocks[T](len(l.weights))
	}
	b.patched, b.apart = true, b.apart[:0]
	copy(b.weights, l.weights)
	for k := range hits {
		h, weight := &hits[k], hits[k].Value
		if !kernel.Whole[T]() && !models.Finite(float64(T(weight))) {
			b.apart, weight = append(b.apart, l.term(h, T(weight))), 0
		}
		l.store(b.weights, int(h.To), int(h.From), weight)
	}
}

// floatRoom is a walker's memory for integer layers that sum in floats.
type floatRoom struct {
	received, sums kernel.Sparse[float64]
	broken         []broken[float64] // by stage
}

// sumInFloats works out an integer layer's sums in float64 and rounds them, as the plain evaluation does.
func (l *layer[T]) sumInFloats(w *walker[T], s *stage, f *faults) {
	if w.floats == nil {
		w.floats = &floatRoom{kernel.NewSparse[float64](w.largest, 1), kernel.NewSparse[float64](w.largest, 1), make([]broken[float64], len(w.stages))}
	}
	twin, b, source := l.inFloats(), &w.floats.broken[s.index], s.from[0]
	twin.takeFaults(b, s, f, w.e.version)
	if b.connections {
		twin.patch(b, nil)
	} else {
		twin.patch(b, f.weights)
	}
	present, received, sums := w.present(source), w.floats.received.Reshaped(source.places, source.blocks()), w.floats.sums.Reshaped(s.places, s.blocks())
	codes, values := kernel.Cells(present.Blocks[:source.size()]), kernel.Cells(received.Blocks)
	for i, code := range codes {
		values[i] = float64(code)
	}
	copy(received.Masks, present.Masks[:source.size()])
	w.e.work += twin.sumAll(sums, received, b.weights, s) + shift(sums, s, b.shifts)
	rounded, exact := kernel.Cells(w.sums[:s.size()]), kernel.Cells(sums.Blocks)
	for i := range rounded {
		// Adding this leaves the nearest whole number in the last bits, which is faster than rounding.
		const pivot = 0x1.8p52
		rounded[i] = T(int32(math.Float64bits(exact[i] + pivot)))
		if !(exact[i]*exact[i] < 0x1p100) {
			rounded[i] = toCell[T](exact[i])
		}
	}
	fill(w.changes[s.index].Extents, s.everywhere())
	if b.connections {
		l.addTerms(w, s, w.broken[s.index].terms)
	}
}
