package kernel

import (
	"math"
	"math/bits"
)

// StripRows is the number of states in a strip.
const StripRows = 6

// stripStep is what the rows of strips are padded to, on every processor.
const stripStep = 16

// NewRow returns n zeros, with the spare capacity that a [Strip] reads.
func NewRow[T Float](n int) []T { return aligned[T](nil, roundUp(n, stripStep))[:n] }

// Strip is a layer's values in a few states, row by row. States that are alike have much the same
// ReLUs at 0, and a product leaves out those that are at 0 in all of them.
type Strip[T Float] struct {
	n, stride int
	values    []T
	awake     []int32
	flags     []uint64
}

// NewStrip allocates a strip of n neurons.
func NewStrip[T Float](n int) *Strip[T] {
	stride := roundUp(n, stripStep)
	return &Strip[T]{n: n, stride: stride, values: aligned[T](nil, StripRows*stride), awake: make([]int32, 0, n), flags: make([]uint64, (n+63)/64)}
}

// Row is the values of state r.
func (s *Strip[T]) Row(r int) []T { return s.values[r*s.stride:][:s.n] }

// Awake counts the neurons that the last [Strip.Rectify] left above 0 in any state.
func (s *Strip[T]) Awake() int { return len(s.awake) }

// Spread is the least and the greatest sum that each neuron has had.
type Spread[T Float] struct {
	Lo, Hi []T
	both   []T
}

// NewSpread allocates an empty spread of n neurons.
func NewSpread[T Float](n int) *Spread[T] {
	stride := roundUp(n, stripStep)
	both := aligned[T](nil, 2*stride)
	e := &Spread[T]{Lo: both[:n], Hi: both[stride:][:n], both: both}
	e.Empty()
	return e
}

// Empty forgets all sums.
func (e *Spread[T]) Empty() {
	for j := range e.Lo {
		e.Lo[j], e.Hi[j] = T(math.Inf(1)), T(math.Inf(-1))
	}
}

// Rectify sets row r to ReLU(base + scales[r]·terms[r]), and stretches the spread to hold those sums.
// The base and the terms come from [NewRow], a [Fan] or a strip, which may be this one.
func (s *Strip[T]) Rectify(base []T, terms *[StripRows][]T, scales *[StripRows]T, spread *Spread[T]) {
	s.awake = s.awake[:0]
	if inUse == portable {
		s.rectifyPortably(base, terms, scales, spread)
		return
	}
	var starts [StripRows]*byte
	for r, term := range terms {
		starts[r] = address(&term[:s.stride][0]) // the assembly checks no bounds
	}
	_ = spread.both[2*s.stride-1]
	rectifyStrip(variantOf[T](), address(&s.values[0]), s.stride*sizeOf[T](), address(&base[:s.stride][0]), &starts, address(scales), address(&spread.both[0]), address(&s.flags[0]))
	for i, word := range s.flags {
		for ; word != 0; word &= word - 1 {
			s.awake = append(s.awake, int32(64*i+bits.TrailingZeros64(word)))
		}
	}
}

func (s *Strip[T]) rectifyPortably(base []T, terms *[StripRows][]T, scales *[StripRows]T, spread *Spread[T]) {
	for j, start := range base[:s.n] {
		awake := false
		for r, term := range terms {
			sum := start + scales[r]*term[j]
			spread.Lo[j], spread.Hi[j] = min(spread.Lo[j], sum), max(spread.Hi[j], sum)
			s.values[r*s.stride+j], awake = max(sum, 0), awake || sum > 0
		}
		if awake {
			s.awake = append(s.awake, int32(j))
		}
	}
}

// Fan is a dense layer's weights, laid out by sender for strips.
type Fan[T Float] struct {
	in, out, stride int
	values          []T
}

// NewFan lays out out rows of in weights.
func NewFan[T Float](weights []float64, in, out int) *Fan[T] {
	f := &Fan[T]{in: in, out: out, stride: roundUp(out, stripStep)}
	f.values = aligned[T](nil, in*f.stride)
	for i := range out {
		for j, weight := range weights[i*in : (i+1)*in] {
			f.values[j*f.stride+i] = T(weight)
		}
	}
	return f
}

// From is the weights from sender j.
func (f *Fan[T]) From(j int) []T { return f.values[j*f.stride:][:f.out] }

// Weigh sets sums to the weighted outputs of a rectified strip, added in the order of the senders.
func (f *Fan[T]) Weigh(sums, outputs *Strip[T]) {
	if sums.n != f.out || outputs.n != f.in {
		panic("kernel: a strip does not fit the weights")
	}
	if inUse != portable && len(outputs.awake) > 0 {
		size := sizeOf[T]()
		weighStrip(variantOf[T](), address(&sums.values[0]), f.stride*size, address(&outputs.values[0]), outputs.stride*size,
			address(&f.values[0]), &outputs.awake[0], len(outputs.awake))
		return
	}
	clear(sums.values)
	for r := range StripRows {
		row, from := sums.Row(r), outputs.Row(r)
		for _, j := range outputs.awake {
			for i, weight := range f.From(int(j)) {
				row[i] += weight * from[j]
			}
		}
	}
}
