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
	panel := panelNeurons()
	w.in, w.out, w.values = in, out, aligned[T](nil, in*roundUp(out, panel))
	for j := range out {
		to := w.values[j/panel*panel*in+j%panel:]
		for k, weight := range weights[j*in : (j+1)*in] {
			to[k*panel] = T(weight)
		}
	}
}

// Add sets sums to start plus the weighted senders that active lists, added in that order. Both
// come from [NewNeurons], and they may be the same.
func (w *Weights[T]) Add(sums, start, senders []Neuron[T], active []int32) {
	w.propagate(sums, start, senders, active, 1)
}

// Remove is [Weights.Add] with the senders negated.
func (w *Weights[T]) Remove(sums, start, senders []Neuron[T], active []int32) {
	w.propagate(sums, start, senders, active, -1)
}

// senderBytes is how much of the senders stays in the first-level cache while all receivers read it.
const senderBytes = 20 << 10

func (w *Weights[T]) propagate(sums, start, senders []Neuron[T], active []int32, sign T) {
	if inUse == portable || len(active) == 0 {
		copy(sums[:w.out], start)
		for j := range w.out {
			for _, k := range active {
				weight, sum := sign*w.values[j*w.in+int(k)], &sums[j]
				for lane, x := range &senders[k] {
					sum[lane] += weight * x
				}
			}
		}
		return
	}
	v, panel, size := variantOf[T](), panelNeurons(), sizeOf[T]()
	panels := (w.out + 2) / 3
	if inUse == avx512 {
		panels = (w.out + 5) / 6
	}
	_, _, _ = sums[:panels*panel], start[:panels*panel], senders[w.in-1] // the assembly checks no bounds
	for len(active) > 0 {
		count := min(len(active), senderBytes/Lanes/size)
		to, from, inputs, weights := address(&sums[0]), address(&start[0]), address(&senders[0]), address(&w.values[0])
		if sign > 0 {
			addSenders(v, to, from, inputs, &active[0], count, weights, w.in*panel*size, panels)
		} else {
			removeSenders(v, to, from, inputs, &active[0], count, weights, w.in*panel*size, panels)
		}
		start, active = sums, active[count:]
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
