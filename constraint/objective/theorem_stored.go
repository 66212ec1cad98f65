package objective

import (
	"slices"

	"ftnet/internal/torch"
	"ftnet/models"
	"ftnet/models/fault"
)

// storedLayer is what T needs of a layer whose stored values fail.
type storedLayer struct {
	weights, biases exposure
	growth          exposure // of its weights, whatever the count
	k               float64
	in, summed      float64 // its inputs, and the neurons whose movements add up
}

// The largest magnitudes of a layer that T depends on.
const (
	ofWeights = iota
	ofBiases
	ofInputs
	sizesPerLayer
)

// storedTheorem is T on the logits for faults of stored values. As in package bound, a faulty weight is a
// connection that is off by the weight's change times its sender's fault-free value, among weights that
// are as large as faults can make them. Drift is such a fault of every connection.
func (n *Network) storedTheorem(f Faults, largest func(torch.Tensor) torch.Tensor) torch.Tensor {
	layers, sizes := make([]storedLayer, len(n.Layers)), make([]complex128, sizesPerLayer*len(n.Layers))
	var measured []torch.Tensor
	var at []int
	measure := func(l, which int, t torch.Tensor) {
		size := largest(t)
		sizes[sizesPerLayer*l+which] = complex(size.Item(), 0)
		measured, at = append(measured, size), append(at, sizesPerLayer*l+which)
	}
	everywhere := f
	everywhere.Count = fault.Count{1}
	var ranges []intervals
	for l, layer := range n.Layers {
		if layer.Radial() { // nothing fails in it or before it
			continue
		}
		shape := layer.Weight.Shape()
		layers[l] = storedLayer{
			f.exposure(l+1, fault.Weight), f.exposure(l+1, fault.Bias), everywhere.exposure(l+1, fault.Weight),
			layer.Activation.K(), float64(shape[1]), float64(shape[0]),
		}
		stored := n.asStored(l + 1)
		measure(l, ofWeights, stored.Weight)
		if layers[l].biases != (exposure{}) {
			measure(l, ofBiases, stored.Bias)
		}
		senders := f.Box
		if l > 0 {
			senders = models.Box{n.Layers[l-1].Activation.Range()}
		}
		if senders.Bounded() {
			sizes[sizesPerLayer*l+ofInputs] = complex(slices.Max(senders.Magnitudes()), 0)
			continue
		}
		if ranges == nil {
			ranges = n.ranges(f.Box)
		}
		measure(l, ofInputs, ranges[l].magnitude())
	}
	layers[n.depth()].summed = 1
	// A tiny imaginary step in one size gives T's derivative by it, with no rounding to speak of.
	const step = 1e-100
	var t torch.Tensor
	rest := real(f.storedBound(layers, sizes))
	for i, size := range measured {
		stepped := slices.Clone(sizes)
		stepped[at[i]] += step * 1i
		slope := imag(f.storedBound(layers, stepped)) / step
		t, rest = plus(t, size.Times(slope)), rest-slope*real(sizes[at[i]])
	}
	return t.Plus(rest)
}

// storedBound works back from the outputs. A total count goes to the layer where a fault does most.
func (f Faults) storedBound(layers []storedLayer, sizes []complex128) complex128 {
	number := func(x float64) complex128 { return complex(x, 0) }
	greater := func(a, b complex128) complex128 {
		if real(b) > real(a) {
			return b
		}
		return a
	}
	change := func(e exposure, size complex128) complex128 {
		return number(e.ofItself+e.ofLargest)*size + number(e.fixed)
	}
	var drift, counted complex128
	gain := complex128(1) // from a summed movement of the layer's values to an output
	for l, layer := range slices.Backward(layers) {
		w, b, x := sizes[sizesPerLayer*l+ofWeights], sizes[sizesPerLayer*l+ofBiases], sizes[sizesPerLayer*l+ofInputs]
		gain *= number(layer.k)
		drift += gain * number(layer.summed) * (number(layer.weights.drift*layer.in)*w*x + number(layer.biases.drift)*b)
		own := gain * number(float64(f.Count.In(l+1))) * greater(change(layer.weights, w)*x, change(layer.biases, b))
		if f.Count.IsTotal() {
			counted = greater(counted, own)
		} else {
			counted += own
		}
		grown := greater(w*number(1+layer.weights.drift), number(layer.growth.fixed)) + w*number(layer.growth.past)
		gain *= number(layer.summed) * grown
	}
	return drift + counted
}

// headSlopes has the head's slope for each output in the data's units, times any factor.
func (n *Network) headSlopes(factors models.PerOutput) []float64 {
	slopes := make([]float64, n.outputs())
	for k := range slopes {
		slopes[k] = 1
		if !n.foldsOutputs() {
			slopes[k] = n.headSlope(k) * n.outputScale(k)
		}
		if factors != nil {
			slopes[k] *= factors.Of(k)
		}
	}
	return slopes
}
