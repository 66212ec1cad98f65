package kernel

import (
	"math"
	"unsafe"
)

// Lanes is the number of rows in a tile.
const Lanes = 32

// Neuron is one neuron's value for each row of a tile. A layer of a tile is a slice of them, so
// a neuron that is silent or unchanged for the whole tile can be left out of a product.
type Neuron[T Float] [Lanes]T

// spareNeurons is the most neurons that a product touches past the end of a layer.
const spareNeurons = 5

// NewNeurons allocates a layer of zeros, with the spare capacity that [Weights] needs.
func NewNeurons[T Float](n int) []Neuron[T] {
	values := aligned[T](nil, (n+spareNeurons)*Lanes)
	return unsafe.Slice((*Neuron[T])(values), n+spareNeurons)[:n]
}

// Flat returns the same memory as one slice of values.
func Flat[T Float](neurons []Neuron[T]) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(neurons))), len(neurons)*Lanes)
}

// Weights is a dense layer's weights, laid out for tiles.
type Weights[T Float] struct {
	in, out int
	values  []T // by panel of receivers, then by sender
}

func panelNeurons() int { return [...]int{portable: 1, avx2: 3, avx512: 6}[inUse] }

// Pack lays out out rows of in weights. It allocates.
func (w *Weights[T]) Pack(weights []float64, in, out int) {
	w.in, w.out, w.values = in, out, aligned[T](nil, in*roundUp(out, panelNeurons()))
	for j := range out {
		to, step := w.Row(j)
		for k, weight := range weights[j*in : (j+1)*in] {
			to[k*step] = T(weight)
		}
	}
}

// Row gives access to the weights into neuron j: that from sender k is values[k*step].
func (w *Weights[T]) Row(j int) (values []T, step int) {
	panel := panelNeurons()
	return w.values[j/panel*panel*w.in+j%panel:], panel
}

// CopyFrom makes w the same as other. It allocates unless w has the room.
func (w *Weights[T]) CopyFrom(other *Weights[T]) {
	w.in, w.out, w.values = other.in, other.out, aligned(w.values, len(other.values))
	copy(w.values, other.values)
}

// Signal is what one layer of a tile sends to the next.
type Signal[T Float] struct {
	Values  []Neuron[T]
	Active  []int32 // the neurons that count, in the order of summing
	Negated bool
}

// senderBytes is how much of a signal stays in the first-level cache while all receivers read it.
const senderBytes = 20 << 10

// Add sets sums to start plus the weighted signal. Both come from [NewNeurons], and they may be the same.
func (w *Weights[T]) Add(sums, start []Neuron[T], s Signal[T]) {
	if inUse == portable || len(s.Active) == 0 {
		w.addPortably(sums, start, s)
		return
	}
	v, panels, stride := w.panels(sums, start, s)
	for active := s.Active; len(active) > 0; start = sums {
		count := min(len(active), senderBytes/Lanes/sizeOf[T]())
		to, from, senders, weights := address(&sums[0]), address(&start[0]), address(&s.Values[0]), address(&w.values[0])
		if s.Negated {
			removeSenders(v, to, from, senders, &active[0], count, weights, stride, panels)
		} else {
			addSenders(v, to, from, senders, &active[0], count, weights, stride, panels)
		}
		active = active[count:]
	}
}

// panels also checks the bounds, which the assembly does not.
func (w *Weights[T]) panels(sums, start []Neuron[T], s Signal[T]) (v variant, panels, stride int) {
	panels = (w.out + 2) / 3
	if inUse == avx512 {
		panels = (w.out + 5) / 6
	}
	_, _, _ = sums[:panels*panelNeurons()], start[:panels*panelNeurons()], &s.Values[w.in-1]
	return variantOf[T](), panels, w.in * panelNeurons() * sizeOf[T]()
}

func (w *Weights[T]) addPortably(sums, start []Neuron[T], s Signal[T]) {
	copy(sums[:w.out], start)
	for j := range w.out {
		for _, k := range s.Active {
			weight, sum := w.values[j*w.in+int(k)], &sums[j]
			if s.Negated {
				weight = -weight
			}
			for lane, x := range &s.Values[k] {
				sum[lane] += weight * x
			}
		}
	}
}

// NewFlags allocates one flag for each neuron, with the spare capacity that [Weights.Rectify] needs.
func NewFlags(n int) []bool { return make([]bool, n, n+spareNeurons) }

// Rectify sets changes to ReLU(healthy + the weighted signal) − ReLU(healthy), and moved to
// whether that is other than 0 in any lane. It gives what Add and [Changes] do, in one pass.
func (w *Weights[T]) Rectify(changes, healthy []Neuron[T], s Signal[T], moved []bool) {
	if inUse == portable || len(s.Active) == 0 {
		w.addPortably(changes, healthy, s)
		for j := range w.out {
			for lane, sum := range &changes[j] {
				changes[j][lane] = max(sum, 0) - max(healthy[j][lane], 0)
			}
			moved[j] = changes[j] != Neuron[T]{}
		}
		return
	}
	start, active := healthy, s.Active
	if early := len(active) - senderBytes/Lanes/sizeOf[T](); early > 0 {
		w.Add(changes, healthy, Signal[T]{s.Values, active[:early], s.Negated})
		start, active = changes, active[early:]
	}
	v, panels, stride := w.panels(changes, healthy, s)
	flags := &moved[:panels*panelNeurons()][0]
	to, from, senders, weights := address(&changes[0]), address(&start[0]), address(&s.Values[0]), address(&w.values[0])
	if s.Negated {
		removeAndRectify(v, to, from, senders, &active[0], len(active), weights, stride, panels, address(&healthy[0]), flags)
	} else {
		addAndRectify(v, to, from, senders, &active[0], len(active), weights, stride, panels, address(&healthy[0]), flags)
	}
}

// NoFloor makes [Changes] leave the values as they are.
func NoFloor[T Float]() T { return T(math.Inf(-1)) }

// Changes raises the listed neurons' values to floor, which makes a ReLU free, and sets their
// changes to value − healthy. It returns those that changed in any lane, in active's memory.
func Changes[T Float](changes, values, healthy []Neuron[T], neurons []int32, floor T, active []int32) []int32 {
	active = active[:len(neurons)]
	if inUse != portable && len(neurons) > 0 {
		return active[:findChanges(variantOf[T](), address(&changes[0]), address(&values[0]), address(&healthy[0]),
			&neurons[0], len(neurons), address(&floor), &active[0])]
	}
	active = active[:0]
	for _, j := range neurons {
		for lane, value := range &values[j] {
			values[j][lane] = max(value, floor)
			changes[j][lane] = values[j][lane] - healthy[j][lane]
		}
		if changes[j] != (Neuron[T]{}) {
			active = append(active, j)
		}
	}
	return active
}

// Term is Weight times the value of sender From, plus Offset, for the sum of neuron To.
type Term[T Float] struct {
	To, From       int32
	Weight, Offset T
}

// AddTerms adds each term to its neuron's sums. It is fastest with a neuron's terms side by side.
func AddTerms[T Float](sums, senders []Neuron[T], terms []Term[T]) {
	if inUse != portable && len(terms) > 0 {
		addTerms(variantOf[T](), address(&sums[0]), address(&senders[0]), address(&terms[0]), len(terms))
		return
	}
	for _, term := range terms {
		for lane, x := range &senders[term.From] {
			sums[term.To][lane] += term.Weight*x + term.Offset
		}
	}
}

// AddSquares is [AddTerms] with the square of each term.
func AddSquares[T Float](sums, senders []Neuron[T], terms []Term[T]) {
	if inUse != portable && len(terms) > 0 {
		addSquares(variantOf[T](), address(&sums[0]), address(&senders[0]), address(&terms[0]), len(terms))
		return
	}
	for _, term := range terms {
		for lane, x := range &senders[term.From] {
			x = term.Weight*x + term.Offset
			sums[term.To][lane] += x * x
		}
	}
}

// SumOverTiles sets sums[i] to the sum of the terms over the senders tiles[i]. It reads only
// their From and Weight.
func SumOverTiles[T Float](sums []Neuron[T], tiles [][]Neuron[T], terms []Term[T]) {
	sums = sums[:len(tiles)]
	if inUse != portable && len(terms) > 0 && len(tiles) > 0 {
		sumOverTiles(variantOf[T](), address(&sums[0]), address(&tiles[0]), len(tiles), address(&terms[0]), len(terms))
		return
	}
	clear(sums)
	for i, senders := range tiles {
		for _, term := range terms {
			for lane, x := range &senders[term.From] {
				sums[i][lane] += term.Weight * x
			}
		}
	}
}

// Peak raises each of peaks to the magnitude of its value, unless that is NaN.
func Peak[T Float](peaks, values []Neuron[T]) {
	to, from := Flat(peaks), Flat(values)
	if !apply(opPeak, [4]T{}, to, from) {
		for i := range to {
			if magnitude := max(from[i], -from[i]); magnitude > to[i] {
				to[i] = magnitude
			}
		}
	}
}
