// Package prepared holds what the parts of a proof share: the network laid out for products,
// its rounding allowances, the goal, and the meter that counts work.
package prepared

import (
	"math"
	"slices"
	"sync"

	"ftnet/internal/kernel"
	"ftnet/internal/rounding"
	"ftnet/lint/bound"
	"ftnet/models"
	"ftnet/models/fault"
)

// Network is a network, the way that it fails, and the arithmetic that a claim is about.
// Any number of goroutines may use it.
type Network struct {
	*models.Network
	fault.Behaviour
	Box    models.Box // limits Byzantine connections from the inputs
	Target *bound.Target
	// FromExact has the error taken from the exact fault-free outputs, as well as from the target's.
	FromExact bool
	Widest    int

	terms   int // no sum in a proof has more
	layouts []layouts
	reach   func() []float64
}

// layouts are made on first use, as many questions need only some of them.
type layouts struct {
	forward  func() *kernel.Layer[float64]
	backward func() *kernel.Packed[float64]
	absolute func() *kernel.Packed[float64]
	columns  func() models.Matrix
}

// New prepares a network.
func New(net *models.Network, b fault.Behaviour, box models.Box, target *bound.Target) *Network {
	n := &Network{Network: net, Behaviour: b, Box: box, Target: target}
	for l := range net.Layers {
		layer := &net.Layers[l]
		n.Widest = max(n.Widest, layer.In, layer.Out)
		n.layouts = append(n.layouts, layouts{
			forward: sync.OnceValue(func() *kernel.Layer[float64] {
				packed := &kernel.Layer[float64]{}
				packed.Pack(layer)
				return packed
			}),
			backward: sync.OnceValue(func() *kernel.Packed[float64] {
				packed := &kernel.Packed[float64]{}
				packed.Pack(layer.Weights, layer.Out, layer.In, layer.In, 1)
				return packed
			}),
			absolute: sync.OnceValue(func() *kernel.Packed[float64] {
				packed, sizes := &kernel.Packed[float64]{}, make([]float64, len(layer.Weights))
				for i, weight := range layer.Weights {
					sizes[i] = math.Abs(weight)
				}
				packed.Pack(sizes, layer.In, layer.Out, 1, layer.In)
				return packed
			}),
			columns: sync.OnceValue(func() models.Matrix { return transposed(layer) }),
		})
	}
	n.reach = sync.OnceValue(n.measureReach)
	// A bound's terms meet in one product, then in one sum over a layer, then in a running total.
	n.terms = 2*n.Widest + 8*len(net.Layers)
	return n
}

func transposed(layer *models.Layer) models.Matrix {
	columns := models.NewMatrix(layer.In, layer.Out)
	for i := range layer.Out {
		for j, weight := range layer.Row(i) {
			columns.Values[j*layer.Out+i] = weight
		}
	}
	return columns
}

// Last is L+1, the output layer.
func (n *Network) Last() int { return len(n.Layers) }

// Width counts the values that layer l gives. Layer 0 is the input.
func (n *Network) Width(l int) int {
	if l == 0 {
		return n.Inputs()
	}
	return n.Layer(l).Out
}

// Forward computes layer l's pre-activations.
func (n *Network) Forward(l int) *kernel.Layer[float64] { return n.layouts[l-1].forward() }

// Backward turns coefficients on layer l's pre-activations into coefficients on its inputs.
func (n *Network) Backward(l int) *kernel.Packed[float64] { return n.layouts[l-1].backward() }

// Absolute multiplies by the magnitudes of layer l's weights.
func (n *Network) Absolute(l int) *kernel.Packed[float64] { return n.layouts[l-1].absolute() }

// Columns has, in row j, the weights from sender j into layer l.
func (n *Network) Columns(l int) models.Matrix { return n.layouts[l-1].columns() }

// Carried holds what a faulty signal sent by neuron j of layer l can carry. Layer 0 is the input.
func (n *Network) Carried(l, j int) models.Interval {
	if l == 0 {
		return n.Values(n.Box[j])
	}
	return n.Values(n.Layer(l).Activation.Range())
}

// PlacesPerNeuron counts the places of layer l that belong to one neuron.
func (n *Network) PlacesPerNeuron(l int) int {
	if n.Model.OnSynapses() {
		return n.Layer(l).In
	}
	return 1
}

// Site turns a place's number within its layer into a fault.
func (n *Network) Site(l, index int) fault.Fault {
	if !n.Model.OnSynapses() {
		return fault.Fault{Layer: l, Neuron: index}
	}
	in := n.Layer(l).In
	return fault.Fault{Layer: l, Neuron: index / in, From: index % in, Synapse: true}
}

// OwnError bounds the proof's own rounding in sums of this size, with this many faults. A fault
// takes a term out and puts another in, so each term is met at most three times.
func (n *Network) OwnError(size float64, faults int) float64 {
	return rounding.Proof.Sum(n.terms+faults, 3*size)
}

// OwnActivationError bounds the proof's own rounding in an activation of layer l, or in its lines.
func (n *Network) OwnActivationError(l int, z, y models.Interval) float64 {
	a := n.Layer(l).Activation
	if a.Exact() {
		return 0
	}
	return rounding.Proof.Activation(max(a.K(), 1)*z.Magnitude(), y.Magnitude())
}

// OwnSlopeError bounds the proof's own rounding in these slopes of layer l's activation.
func (n *Network) OwnSlopeError(l int, slopes models.Interval) float64 {
	return rounding.Proof.Slope(n.Layer(l).Activation.K() + slopes.Magnitude())
}

// Sizes sets, for each neuron of layer l, the summed magnitudes of the terms of its
// pre-activation, given ± the magnitudes of its inputs. A radial neuron is sized as
// ‖x‖² − 2x·c + ‖c‖², which a deployment may compute in place of ‖x − c‖².
func (n *Network) Sizes(sizes []float64, l int, magnitudes kernel.Sided) {
	layer := n.Layer(l)
	if !layer.Radial() {
		clear(sizes)
		magnitudes.Sum(sizes, layer.Weights)
		return
	}
	for i := range sizes {
		sum := 0.0
		for j, centre := range layer.Row(i) {
			reach := magnitudes.Hi[j] + math.Abs(centre)
			sum += reach * reach
		}
		sizes[i] = sum / layer.Sigma[i]
	}
}

// Reach has, for each layer, the most that a unit change in one of its outputs can move an
// output of the network. It only guides choices, so it is not rounded outward.
func (n *Network) Reach() []float64 { return n.reach() }

func (n *Network) measureReach() []float64 {
	reach, pull := make([]float64, n.Last()+1), slices.Repeat([]float64{1}, n.Outputs())
	for l := n.Last(); l > 1; l-- {
		pull = n.Spread(l, pull, func(int) float64 { return n.Layer(l).Activation.K() })
		reach[l-1] = slices.Max(pull)
	}
	return reach
}

// Spread carries weights on the outputs of dense layer l back to its inputs, ignoring signs.
func (n *Network) Spread(l int, weights []float64, slope func(neuron int) float64) []float64 {
	layer := n.Layer(l)
	spread := make([]float64, layer.In)
	for i, weight := range weights {
		if weight *= slope(i); weight != 0 {
			for j, w := range layer.Row(i) {
				spread[j] += weight * math.Abs(w)
			}
		}
	}
	return spread
}
