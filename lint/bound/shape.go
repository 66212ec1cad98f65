// Package bound gives T, the bound of Theorems 1 to 3 of "When Neurons Fail" in the corrected
// form that docs/bounds.md derives.
//
// T is sound: no allowed fault set moves an output further, in exact arithmetic, and T's own
// arithmetic rounds up. It is also loose, so a T over budget means "not proved", never "unsafe".
// An unbounded T is +Inf.
package bound

import (
	"slices"

	"ftnet/internal/rounding"
	"ftnet/models"
	"ftnet/models/fault"
)

// Shape is all that T depends on.
type Shape struct {
	Synapses   bool    // whether connections fail, and not neurons
	Inputs     int     // N_0
	InputReach float64 // c_0, which only synapse faults use
	Layers     []Layer // layers 1…L+1
}

// Layer is what T needs of one layer.
type Layer struct {
	Neurons   int     // N_l
	K         float64 // as trained; for the output layer, its head's, or 1 with none
	WeightMax float64 // w_l, of the incoming weights as trained; 1 for a radial layer
	Reach     float64 // c_l, the furthest a faulty signal from here gets from its fault-free value
	Radial    bool    // K follows from σ, and is not tuned
}

// Of measures a network. A nil box is unlimited.
func Of(net *models.Network, b fault.Behaviour, box models.Box) Shape {
	if box == nil {
		box = models.UnlimitedBox(net.Inputs())
	}
	shape := Shape{Synapses: b.Model.OnSynapses(), Inputs: net.Inputs()}
	for _, input := range box {
		shape.InputReach = max(shape.InputReach, Reach(b, input, input.Magnitude()))
	}
	var ranges [][]models.Interval
	for l := range net.Layers {
		layer := &net.Layers[l]
		measured := Layer{Neurons: layer.Out, Radial: layer.Radial()}
		measured.K, measured.WeightMax = steepness(layer)
		if l < net.Depth() {
			possible := layer.Activation.Range()
			largest := possible.Magnitude()
			if !possible.Bounded() {
				if ranges == nil {
					ranges = Ranges(net, box)
				}
				largest = magnitude(ranges[l])
			}
			measured.Reach = Reach(b, possible, largest)
		} else if !net.Head.None() {
			measured.K = rounding.MulUp(measured.K, slices.Max(headGains(net)))
		}
		shape.Layers = append(shape.Layers, measured)
	}
	return shape
}

// Reach is c for a sender that can take the possible values, and whose fault-free outputs are at
// most largest in size.
func Reach(b fault.Behaviour, possible models.Interval, largest float64) float64 {
	if b.Model.Arbitrary() && b.Capacity == 0 {
		return rounding.AddUp(possible.Hi, -possible.Lo)
	}
	return rounding.AddUp(b.Values(possible).Magnitude(), largest)
}

func steepness(layer *models.Layer) (k, weightMax float64) {
	if layer.Radial() {
		return layer.K() + rounding.Proof.Sum(1, layer.K()), 1
	}
	gain := layer.FoldedGain()
	return rounding.MulUp(layer.Activation.K(), gain), rounding.DivUp(layer.WeightMax(), gain)
}

func magnitude(ranges []models.Interval) float64 {
	largest := 0.0
	for _, v := range ranges {
		largest = max(largest, v.Magnitude())
	}
	return largest
}

// Depth is L.
func (s Shape) Depth() int { return len(s.Layers) - 1 }

// FailingLayers counts the layers in which faults occur.
func (s Shape) FailingLayers() int {
	if s.Synapses {
		return len(s.Layers)
	}
	return s.Depth()
}

// Sites counts the places that can fail in layer l.
func (s Shape) Sites(l int) int {
	switch {
	case l > s.FailingLayers():
		return 0
	case !s.Synapses:
		return s.Layers[l-1].Neurons
	case l == 1:
		return s.Layers[0].Neurons * s.Inputs
	default:
		return s.Layers[l-1].Neurons * s.Layers[l-2].Neurons
	}
}

func (s Shape) clone() Shape {
	s.Layers = slices.Clone(s.Layers)
	return s
}
