package lint

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/kernel"
)

// leastUnit is the least relative error that a reference is expected to have in each value. It
// leaves room for long sums in float32, and for numbers that were printed.
const leastUnit = 0x1p-18

func unitOf(p models.Precision) float64 {
	return max(cmp.Or(p, models.Float64).Format().Unit, leastUnit)
}

// noisyRuntime stands in for a runtime's rounding with independent noise on every value. The worst
// case of rounding grows with depth until it would hide any misreading.
type noisyRuntime struct {
	net  *models.Network
	tile *batch.Tile[float64]
	rng  *rand.Rand
}

func newNoisyRuntime(net *models.Network) *noisyRuntime {
	prepared := batch.Prepare[float64](net)
	return &noisyRuntime{prepared.Network, prepared.NewTile(), rand.New(rand.NewPCG(1, 1))}
}

// shake moves each value by noise whose deviation is a share of its size, plus a floor.
func (r *noisyRuntime) shake(values []float64, share, floor float64) {
	for i, value := range values {
		values[i] += (share*math.Abs(value) + floor) * r.rng.NormFloat64()
	}
}

// tolerance is how far what the model returns for an input may plausibly be from ours: so many
// deviations of the noise, as some samples show it.
func (r *noisyRuntime) tolerance(input, logits []float64, samples int, deviations float64) []float64 {
	// A value's noise stands for its own rounding, and for that of each product with it.
	inputs, share := slices.Repeat(input, samples), 2*unitOf(r.net.Precision())
	r.shake(inputs, share, 0)
	r.tile.Enter(inputs)
	last := len(r.net.Nodes)
	for i := 1; i <= last; i++ {
		node, values := r.net.Node(i), r.tile.Sums(i)
		r.shake(values, unitOf(node.File.Sums), 0)
		if i < last {
			kernel.Activate(node.Activation, values, values)
			r.shake(values, max(share, unitOf(node.File.Activation)), approximation(node.Activation))
		}
	}
	tolerance := make([]float64, len(logits))
	for i, noisy := range r.tile.Values[last] {
		tolerance[i%len(logits)] = math.Hypot(tolerance[i%len(logits)], noisy-logits[i%len(logits)])
	}
	for k := range tolerance {
		tolerance[k] *= deviations / math.Sqrt(float64(samples))
	}
	if r.net.Head.None() {
		return tolerance
	}
	return throughHead(r.net.Head, logits, tolerance, deviations*unitOf(r.net.Node(last).File.Activation))
}

// approximation is a curved activation's own error: a few roundings of 1 in float32, even near zero.
func approximation(a models.Activation) float64 {
	if a.Kind == models.ReLU || a.Kind == models.LeakyReLU || a.Kind == models.Identity {
		return 0
	}
	return 4 * models.Float32.Format().Unit * max(1, math.Abs(a.Alpha))
}

// throughHead carries the logits' tolerance to what the model returns.
func throughHead(head models.Head, logits, tolerance []float64, unit float64) []float64 {
	widest, values := slices.Max(tolerance), slices.Clone(logits)
	models.Head{Softmax: head.Softmax}.Apply(values)
	for k, value := range values {
		switch a := head.Activation; head.Softmax {
		case models.SoftmaxHead:
			tolerance[k] = value*(math.Expm1(min(2*widest, 50))+unit) + leastUnit/4
		case models.LogSoftmaxHead:
			tolerance[k] = 2*widest + unit*(1+math.Abs(value))
		default:
			y := a.Eval(value)
			moved := max(math.Abs(a.Eval(value+tolerance[k])-y), math.Abs(a.Eval(value-tolerance[k])-y))
			tolerance[k] = math.Hypot(moved+approximation(a), unit*y) + leastUnit/4
		}
		tolerance[k] = tolerance[k]*math.Abs(head.ScaleOf(k)) + unit*math.Abs(head.ShiftOf(k))
	}
	return tolerance
}
