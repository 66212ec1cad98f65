package byrow

import (
	"math"

	"ftnet/models"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

const blockCells = kernel.BlockCells

// shape lays a node's values, which come channel by channel, into cells, which come place by place.
type shape struct{ places, channels int }

// blocks counts those of one place.
func (s shape) blocks() int { return (s.channels + blockCells - 1) / blockCells }
func (s shape) size() int   { return s.places * s.blocks() }
func (s shape) width() int  { return s.places * s.channels }

// stride is the number of cells from one place to the next.
func (s shape) stride() int { return s.blocks() * blockCells }

// cell is where value j is kept.
func (s shape) cell(j int) int {
	if s.places == 1 {
		return j
	}
	return j%s.places*s.stride() + j/s.places
}

func (s shape) everywhere() kernel.Extent { return kernel.Extent{To: int32(s.places)} }

func at(place int) kernel.Extent { return kernel.Extent{From: int32(place), To: int32(place) + 1} }

func area(size [2]int) int { return size[0] * size[1] }

// stage is a map of cells: the values of a node, or a copy of some in the shape that a node needs.
type stage struct {
	shape
	index, lastReader int
	from              []*stage
	blockBytes        int
	// sums is the node whose operator it applies, and node that whose values it holds. They differ
	// only in an integer layer. Both are −1 in a copy.
	sums, node int

	// In an integer network, a cell is a code of coding less its zero point. Otherwise the scale is 1.
	coding     models.Coding
	requantise *op.Requantise
}

// step is what 1 in the sum of value j stands for.
func (s *stage) step(j int) float64 {
	if s.requantise == nil {
		return s.coding.Scale
	}
	return s.requantise.UnitOf(j).Step
}

// holds reports whether a value is that of one of the stage's codes.
func (s *stage) holds(value float64) bool {
	return models.Finite(value) && s.coding.Value(s.coding.Code(value)) == value
}

// toCell turns a number of steps into a cell. An integer is rounded, and wraps.
func toCell[T kernel.Cell](steps float64) T {
	if kernel.Whole[T]() {
		return T(int32(int64(math.RoundToEven(steps))))
	}
	return T(steps)
}

// isWeight and isBias report whether a number of steps is whole, but for float64's rounding, and in range.
func isWeight(steps float64) bool {
	return math.Abs(steps) < 1<<9 && math.Abs(steps-math.RoundToEven(steps)) < 0x1p-32
}

func isBias(steps float64) bool {
	return math.Abs(steps) < 1<<33 && math.Abs(steps-math.RoundToEven(steps)) < 0x1p-12
}

// windows lists, for each place and then each point of the kernel, the place that it reads, or −1 in the padding.
func windows(w *op.Window) (sources []int) {
	places := w.Places()
	for place := range area(places) {
		for point := range area(w.Kernel) {
			y := place/places[1]*w.Stride[0] - w.Before[0] + point/w.Kernel[1]*w.Dilation[0]
			x := place%places[1]*w.Stride[1] - w.Before[1] + point%w.Kernel[1]*w.Dilation[1]
			if y < 0 || y >= w.Map[0] || x < 0 || x >= w.Map[1] {
				y, x = 0, -1
			}
			sources = append(sources, y*w.Map[1]+x)
		}
	}
	return sources
}

// across is a window with one place, which sees all of a map.
func across(places int) *op.Window {
	return &op.Window{Map: [2]int{1, places}, Kernel: [2]int{1, places}, Stride: [2]int{1, 1}, Dilation: [2]int{1, 1}}
}

// inPlace is a window in which each place sees only itself.
func inPlace(places int) *op.Window {
	w := across(places)
	w.Kernel[1] = 1
	return w
}

// reach finds the places that read an extent of a map. For each place it has the first that reads
// it or a later one, and the last that reads it or an earlier one.
type reach []kernel.Extent

func newReach(w *op.Window) reach {
	r, taps := make(reach, area(w.Map)), area(w.Kernel)
	for place := range r {
		r[place] = kernel.Nowhere()
	}
	for k, source := range windows(w) {
		if source >= 0 {
			r[source] = r[source].Hull(at(k / taps))
		}
	}
	for place := 1; place < len(r); place++ {
		mirror := len(r) - 1 - place
		r[place].To, r[mirror].From = max(r[place].To, r[place-1].To), min(r[mirror].From, r[mirror+1].From)
	}
	return r
}

func (r reach) of(e kernel.Extent) kernel.Extent {
	if e.Empty() || r[e.From].From >= r[e.To-1].To {
		return kernel.Nowhere()
	}
	return kernel.Extent{From: r[e.From].From, To: r[e.To-1].To}
}

// spread widens each of the extents to what reads that of the same channels.
func (r reach) spread(extents, read []kernel.Extent) {
	for b, e := range read {
		extents[b] = extents[b].Hull(r.of(e))
	}
}
