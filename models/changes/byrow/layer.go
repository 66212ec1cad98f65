package byrow

import (
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

// product multiplies a map by weights that it says how to lay out.
type product[T kernel.Cell] interface {
	// size counts the blocks of weights, and set puts one in its place.
	size(s *stage) int
	set(weights []kernel.Block[T], filter, channel, tap int, weight T)
	// add adds the weighted signal to the walker's sums, and widens the stage's extents.
	add(w *walker[T], s *stage, signal *kernel.Sparse[T], weights []kernel.Block[T])
}

// layer is a convolution, or a dense layer written as one whose kernel covers its source.
type layer[T kernel.Cell] struct {
	*op.Conv
	product         product[T]
	weights, biases []kernel.Block[T]
	scales          []float64 // by filter, what turns a weight into a cell
	steps           []float64 // by filter, what 1 in its sums stands for
	taps            []tap
	patch           int // the weights of a filter
	// gaps says that zeros stand for inputs which a filter does not read. They would make NaN of an infinity.
	gaps bool
}

// tap is a point of the kernel: the places where it meets the map, and the first cells that it joins there.
type tap struct {
	places kernel.Extent
	uses   []struct{ to, from int32 }
}

func newLayer[T kernel.Cell](s *stage, c *op.Conv) (*layer[T], error) {
	l := &layer[T]{Conv: c, taps: make([]tap, area(c.Kernel)), patch: len(c.Filter(0)), biases: kernel.NewBlocks[T](s.blocks())}
	if c.Groups > 1 && c.Groups == c.Channels && c.Groups == c.Filters {
		l.product = newChannelwise[T](s, &c.Window, false)
	} else {
		l.product = newScatter[T](s, c)
		l.gaps = c.Groups > 1 || s.places == 1 && len(slices.DeleteFunc(windows(&c.Window), func(place int) bool { return place < 0 })) < area(c.Map)
	}
	fill(l.taps, tap{places: kernel.Nowhere()})
	for k, source := range windows(&c.Window) {
		if t, place := &l.taps[k%len(l.taps)], k/len(l.taps); source >= 0 {
			t.places = t.places.Hull(at(place))
			t.uses = append(t.uses, struct{ to, from int32 }{int32(place * s.stride()), int32(source * s.from[0].stride())})
		}
	}
	l.weights = kernel.NewBlocks[T](l.product.size(s))
	integral := unitsByChannel(s)
	for f, bias := range c.Bias.Values {
		step := s.step(f * s.places)
		l.steps, l.scales = append(l.steps, step), append(l.scales, s.from[0].coding.Scale/step)
		kernel.Cells(l.biases)[f], integral = toCell[T](bias/step), integral && isBias(bias/step)
		for k, weight := range c.Filter(f) {
			l.store(l.weights, f, k, weight)
			integral = integral && isWeight(weight*l.scales[f])
		}
	}
	if kernel.Whole[T]() && !integral {
		return nil, errNotInteger
	}
	return l, nil
}

// meets is the channel and the tap of a filter's weight k.
func (l *layer[T]) meets(filter, k int) (channel, point int) {
	channel, point = int(uint32(k)/uint32(len(l.taps))), int(uint32(k)%uint32(len(l.taps)))
	if l.Groups > 1 {
		channel += filter / (l.Filters / l.Groups) * (l.Channels / l.Groups)
	}
	return channel, point
}

func (l *layer[T]) store(weights []kernel.Block[T], filter, k int, weight float64) {
	channel, point := l.meets(filter, k)
	l.product.set(weights, filter, channel, point, toCell[T](weight*l.scales[filter]))
}

// stored is the healthy weight at a hit, in real units.
func (l *layer[T]) stored(h *changes.Hit) float64 {
	return l.Weights.Values[int(h.To)*l.patch+int(h.From)]
}

// change is how far a hit moves its weight's cell.
func (l *layer[T]) change(h *changes.Hit) T {
	return toCell[T]((h.Value - l.stored(h)) * l.scales[h.To])
}

func (l *layer[T]) biasChange(h *changes.Hit) T {
	return toCell[T]((h.Value - l.Bias.Values[h.To]) / l.steps[h.To])
}

func (l *layer[T]) Afresh(w *walker[T], s *stage) {
	w.startSums(s, l.biases)
	l.product.add(w, s, w.present(s.from[0]), l.weights)
}

func (l *layer[T]) Follow(w *walker[T], s *stage) (wrote result) {
	f, source := &w.e.faults[s.sums], s.from[0]
	moved, synapses := w.moved[source.index], len(f.weights) > 0 && f.weights[0].Kind == changes.SetSynapse
	wild := moved && !kernel.Whole[T]() && l.meetsWildChange(w, source, f.weights)
	switch {
	case wild && synapses || l.gaps && moved && !w.finite(source):
		return whole[T]{}.Follow(w, s)
	case wild || !synapses && l.crowded(s, len(f.weights)):
		if !l.sumPatched(w, s, f.weights) {
			return whole[T]{}.Follow(w, s)
		}
		wrote = absolute
	default:
		if moved {
			l.product.add(w, s, &w.changes[source.index], l.weights)
		}
		for k := range f.weights {
			if h := &f.weights[k]; synapses {
				l.addTerm(w, s, h, -toCell[T](l.stored(h)*l.scales[h.To]))
				l.shift(w, s, int(h.To), toCell[T](l.stored(h)*h.Value/l.steps[h.To]))
			} else {
				l.addTerm(w, s, h, l.change(h))
			}
		}
	}
	for k := range f.biases {
		l.shift(w, s, int(f.biases[k].To), l.biasChange(&f.biases[k]))
	}
	return wrote
}

// crowded reports whether the terms of so many faulty weights would cost more than the whole layer.
func (l *layer[T]) crowded(s *stage, hits int) bool {
	const hitCost, useCost, cellCost = 600, 100, 8 // in the kernel's multiply-adds
	return hits > 1 && hits*(hitCost+useCost*s.places) > (len(l.Weights.Values)+cellCost*l.Filters)*s.places
}

// meetsWildChange reports whether a faulty weight reads a change so large that correcting its
// product would lose the rest of the sum.
func (l *layer[T]) meetsWildChange(w *walker[T], source *stage, hits []changes.Hit) bool {
	if len(hits) == 0 || hits[0].Kind == changes.SetWeight && l.crowded(w.stageOf[hits[0].Node], len(hits)) {
		return false
	}
	own, tame := &w.changes[source.index], 256*w.healthy.peaks[source.index]
	cells := kernel.Cells(own.Blocks)
	for k := range hits {
		channel, point := l.meets(int(hits[k].To), int(hits[k].From))
		for _, use := range l.taps[point].uses {
			if !(math.Abs(float64(cells[int(use.from)+channel])) <= tame) {
				return true
			}
		}
	}
	return false
}

// addTerm adds a factor times what a hit's weight reads, wherever it is used.
func (l *layer[T]) addTerm(w *walker[T], s *stage, h *changes.Hit, factor T) {
	channel, point := l.meets(int(h.To), int(h.From))
	t, source := &l.taps[point], s.from[0].index
	sums, before := kernel.Cells(w.sums)[h.To:], kernel.Cells(w.healthy.values[source])[channel:]
	if moved := kernel.Cells(w.changes[source].Blocks)[channel:]; w.moved[source] {
		for _, use := range t.uses {
			sums[use.to] += factor * (before[use.from] + moved[use.from])
		}
	} else {
		for _, use := range t.uses {
			sums[use.to] += factor * before[use.from]
		}
	}
	extent := &w.changes[s.index].Extents[h.To/blockCells]
	*extent, w.e.work = extent.Hull(t.places), w.e.work+int64(len(t.uses))
}

// shift moves all sums of a filter.
func (l *layer[T]) shift(w *walker[T], s *stage, filter int, by T) {
	sums, stride := kernel.Cells(w.sums), s.stride()
	for place := range s.places {
		sums[place*stride+filter] += by
	}
	w.changes[s.index].Extents[filter/blockCells], w.e.work = s.everywhere(), w.e.work+int64(s.places)
}

// patched is an evaluator's copy of a layer's weights, with the faults of one set in it.
type patched[T kernel.Cell] struct {
	weights []kernel.Block[T]
	version int
	// Weights that are not finite are left as 0, since the product passes over inputs that are 0.
	apart []changes.Hit
}

// sumPatched works out all sums from the faulty weights, unless a 0 that stands for one could meet an infinity.
func (l *layer[T]) sumPatched(w *walker[T], s *stage, hits []changes.Hit) bool {
	p := &w.patched[s.index]
	if p.weights == nil {
		p.weights = kernel.NewBlocks[T](len(l.weights))
	}
	if p.version != w.e.version {
		p.version, p.apart = w.e.version, p.apart[:0]
		copy(p.weights, l.weights)
		for k := range hits {
			h, weight := &hits[k], hits[k].Value
			if !kernel.Whole[T]() && !models.Finite(float64(T(weight))) {
				p.apart, weight = append(p.apart, *h), 0
			}
			l.store(p.weights, int(h.To), int(h.From), weight)
		}
	}
	if len(p.apart) > 0 && !w.finite(s.from[0]) {
		return false
	}
	w.startSums(s, l.biases)
	l.product.add(w, s, w.present(s.from[0]), p.weights)
	for k := range p.apart {
		l.addTerm(w, s, &p.apart[k], T(p.apart[k].Value))
	}
	return true
}
