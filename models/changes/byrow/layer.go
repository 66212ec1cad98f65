package byrow

import (
	"slices"
	"sync"

	"ftnet/models/changes"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

// product multiplies a map by weights that it says how to lay out.
type product[T kernel.Cell] interface {
	// Size counts the blocks of weights, and Set puts one in its place.
	Size(s *stage) int
	Set(weights []kernel.Block[T], filter, channel, tap int, weight T)
	// Add adds the weighted signal to some sums, widens their extents, and returns the multiply-adds.
	Add(sums, signal *kernel.Sparse[T], weights []kernel.Block[T]) int64
}

// layer is a convolution, or a dense layer written as one whose kernel covers its source.
type layer[T kernel.Cell] struct {
	*op.Conv
	product         product[T]
	weights, biases []kernel.Block[T]
	scales          []float64 // by filter, what turns a weight into a cell
	steps           []float64 // by filter, what 1 in its sums stands for
	taps            []tap
	perFilter       int // weights
	// gaps says that zeros stand for inputs which a filter does not read. They would make NaN of an infinity.
	gaps bool
	// inFloats is an integer layer for weights that lie between codes.
	inFloats func() *layer[float64]
}

// tap is a point of the kernel: the places where it meets the map, and the first cells that it joins there.
type tap struct {
	places kernel.Extent
	uses   []use
}

type use struct{ to, from int32 }

func newLayer[T kernel.Cell](s *stage, c *op.Conv) (*layer[T], error) {
	l := &layer[T]{Conv: c, taps: make([]tap, area(c.Kernel)), perFilter: len(c.Filter(0)), biases: kernel.NewBlocks[T](s.blocks())}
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
			t.uses = append(t.uses, use{int32(place * s.stride()), int32(source * s.from[0].stride())})
		}
	}
	l.weights = kernel.NewBlocks[T](l.product.Size(s))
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
	l.inFloats = sync.OnceValue(func() *layer[float64] {
		twin, _ := newLayer[float64](s, c) // only integers are refused
		return twin
	})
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
	l.product.Set(weights, filter, channel, point, toCell[T](weight*l.scales[filter]))
}

// stored is the healthy weight at a hit, in real units.
func (l *layer[T]) stored(h *changes.Hit) float64 {
	return l.Weights.Values[int(h.To)*l.perFilter+int(h.From)]
}

// change is how far a hit moves its weight's cell.
func (l *layer[T]) change(h *changes.Hit) T {
	return toCell[T]((h.Value - l.stored(h)) * l.scales[h.To])
}

func (l *layer[T]) biasChange(h *changes.Hit) T {
	return toCell[T]((h.Value - l.Bias.Values[h.To]) / l.steps[h.To])
}

func (l *layer[T]) Afresh(w *walker[T], s *stage) {
	if l.gaps && !w.finite(s.from[0]) {
		whole[T]{}.Afresh(w, s)
		return
	}
	w.e.work += l.sumAll(&w.changes[s.index], w.present(s.from[0]), l.weights, s)
}

func (l *layer[T]) sumAll(sums, received *kernel.Sparse[T], weights []kernel.Block[T], s *stage) int64 {
	startSums(sums, s, l.biases)
	return l.product.Add(sums, received, weights)
}

func (l *layer[T]) Follow(w *walker[T], s *stage) result {
	source, own := s.from[0], &w.changes[s.index]
	if l.gaps && !w.finite(source) {
		return whole[T]{}.Follow(w, s)
	}
	if f := &w.e.faults[s.sums]; f.onSums() {
		return l.followBroken(w, s, f)
	}
	w.e.work += l.product.Add(own, &w.changes[source.index], l.weights)
	return relative
}
