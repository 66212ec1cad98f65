package bound

import (
	"cmp"
	"math"
	"slices"

	"ftnet/internal/rounding"
	"ftnet/models"
	"ftnet/models/fault"
)

// Target says how far the arithmetic that a claim is about can stray from exact arithmetic.
// Every allowance of an exact target is 0.
type Target struct {
	net    *models.Network
	layers []targetLayer // nil for exact arithmetic
}

type targetLayer struct {
	sums, activation rounding.Format
	weightMax        float64
}

// NewTarget describes the evaluation of a network in a precision. The shape is the network's.
func NewTarget(net *models.Network, shape Shape, precision models.Precision) *Target {
	t := &Target{net: net}
	if precision == "" || precision == models.Exact {
		return t
	}
	for l := range net.Layers {
		layer := &net.Layers[l]
		sums, activation := precision, precision
		if precision == models.AsFile {
			sums = cmp.Or(layer.File.Sums, models.Float64)
			activation = sums.Coarser(layer.File.Activation)
		}
		if layer.Activation.Exact() && (l < net.Depth() || net.Head.None()) {
			sums = activation // such an activation rounds only by a cast, as its sum might
		}
		t.layers = append(t.layers, targetLayer{sums.Format(), activation.Format(), shape.Layers[l].WeightMax * layer.FoldedGain()})
	}
	return t
}

// Rounds reports whether the target is floating point.
func (t *Target) Rounds() bool { return t.layers != nil }

// SumError bounds the rounding of a pre-activation of layer l, summed in any order. Its terms'
// magnitudes add up to size, and those of the layer's inputs to received. It is +Inf if a value
// on the way could overflow.
func (t *Target) SumError(l, neuron int, size, received float64) float64 {
	if !t.Rounds() {
		return 0
	}
	layer, target := t.net.Layer(l), &t.layers[l-1]
	swing := max(layer.File.Swing, 1)
	if layer.File.Constants != nil {
		size += layer.File.Constants[neuron]
	}
	if layer.Radial() {
		swing *= max(layer.Sigma[neuron], 1/layer.Sigma[neuron])
	}
	if !(max(size, received, target.weightMax)*swing < target.sums.Largest/2) {
		return math.Inf(1)
	}
	// An input or a weight that underflows loses up to Tiny, which the other then multiplies.
	// So do the bias, each folded step and constant, and each term: x² − 2xc + c² counts as four.
	underflow := target.sums.Tiny * swing * (float64(layer.In)*(4+target.weightMax) + received + float64(2*layer.File.Folded))
	return target.sums.Sum(layer.In+layer.File.Folded, size) + underflow
}

// SumRate is how much [Target.SumError] grows with the size.
func (t *Target) SumRate(l int) float64 {
	if !t.Rounds() {
		return 0
	}
	return t.layers[l-1].sums.Sum(t.net.Layer(l).In+t.net.Layer(l).File.Folded, 1)
}

// LeastDistance is the least pre-activation of a radial neuron. A target that expands ‖x − c‖²
// can round it below 0, by no more than this for any x, as (|x| + |c|)² ≤ 2 (x − c)² + 8 c².
func (t *Target) LeastDistance(neuron int) float64 {
	layer, squares := t.net.Layer(1), 0.0
	if !t.Rounds() {
		return 0
	}
	for _, centre := range layer.Row(neuron) {
		squares += centre * centre
	}
	if t.SumRate(1) > 0.5 {
		return math.Inf(-1)
	}
	return -t.SumError(1, neuron, 8*squares/layer.Sigma[neuron], 0)
}

// ActivationError bounds the rounding of layer l's activation, for arguments in z and values in y.
func (t *Target) ActivationError(l int, z, y models.Interval) float64 {
	if a := t.net.Layer(l).Activation; t.Rounds() && !a.Exact() {
		return t.functionError(l, a, z, y)
	}
	return 0
}

// Beyond saturated, a bounded activation is flat, so the size of its argument adds no error.
const saturated = 16

// softplusSwitch is how far PyTorch's softplus, which gives z above β·z = 20, is from the smooth one, times β.
const softplusSwitch = 2.1e-9

func (t *Target) functionError(l int, a models.Activation, z, y models.Interval) float64 {
	format, argument := t.layers[l-1].activation, z.Magnitude()
	if steepest := t.net.Layer(l).File.Steepest; steepest > 0 && argument > steepest {
		return math.Inf(1)
	}
	if a.Range().Bounded() && y.Magnitude() <= 2*a.Range().Magnitude() {
		argument = min(argument, saturated)
	}
	allowance := format.Activation(argument, y.Magnitude())
	switch a.Kind {
	case models.ELU:
		return max(a.Alpha, 1) * allowance // α (exp(z) − 1) rounds at the size of α
	case models.Softplus:
		return max(1/a.Alpha, 1)*allowance + softplusSwitch/a.Alpha
	}
	return allowance
}

// Deviation bounds, from weight maxima alone, what rounding adds to the theorem's bound on each
// output, whatever faults occur. It may be +Inf.
func (t *Target) Deviation(b fault.Behaviour, box models.Box) []float64 {
	deviation := make([]float64, t.net.Outputs())
	if !t.Rounds() {
		return deviation
	}
	// Each value is within off of what exact arithmetic gives under the same faults, and both are within largest of 0.
	off, largest := 0.0, magnitude(box)
	for l := 1; l <= len(t.net.Layers); l++ {
		layer := t.net.Layer(l)
		if l > 1 {
			largest = max(largest, b.Values(t.net.Layer(l-1).Activation.Range()).Magnitude())
		} else if b.Model.OnSynapses() {
			largest = max(largest, b.Capacity)
		}
		inputs := float64(layer.In)
		gain, noise := inputs*t.layers[l-1].weightMax, 0.0
		var size float64
		if layer.Radial() {
			size = inputs * math.Pow(largest+layer.WeightMax(), 2) / slices.Min(layer.Sigma)
		} else {
			size = gain*largest + max(slices.Max(layer.Bias), -slices.Min(layer.Bias))
		}
		for i := range layer.Out {
			noise = max(noise, t.SumError(l, i, size, inputs*largest))
		}
		z := models.Interval{Lo: -size - 2*noise, Hi: size + 2*noise}
		if layer.Radial() {
			z.Lo = -noise
		}
		y := Image(layer.Activation, z)
		own := t.ActivationError(l, z, y)
		off, largest = max(layer.Activation.K(), layer.Activation.Slopes(z).Magnitude())*(gain*off+noise)+own, y.Magnitude()+own
		off += rounding.Proof.Sum(1, off)
	}
	if !models.Finite(off) {
		return slices.Repeat([]float64{math.Inf(1)}, len(deviation))
	}
	within := func(limit float64) []models.Interval {
		return slices.Repeat([]models.Interval{{Lo: -limit, Hi: limit}}, len(deviation))
	}
	t.HeadChange(deviation, within(largest), within(off))
	for k := range deviation {
		deviation[k] *= 2 // the faulty and the healthy network each round
	}
	return deviation
}
