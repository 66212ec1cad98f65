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
)

// Shape is all that T depends on.
type Shape struct {
	// Folded is the network that [Of] measured. It is kept because folding can copy every weight.
	Folded *models.Network

	Connections bool // whether connections or stored values fail, and not neurons
	// None says that the theorem does not speak of these faults: drift, or those of centres, of a
	// normalisation, or of values that can become infinite.
	None       bool
	Inputs     int     // N_0
	InputReach float64 // c_0, which only connection faults use
	// Layers has the network's layers. Its last entry gives the outputs: if no layer does that
	// alone, it is an extra one with no weights.
	Layers []Layer
	// HeadGain is the factor in the last K that takes a bound on the logits through the head.
	HeadGain float64

	// order lists the layers so that each follows those it reads. It is nil if each reads only the one before.
	order []int
}

// Layer is what T needs of one layer.
type Layer struct {
	Neurons   int     // N_l
	K         float64 // as trained; for the output layer, its head's, or 1 with none
	WeightMax float64 // w_l, of the incoming weights as trained; 1 for a radial layer or with no weights
	Reach     float64 // c_l, the furthest a faulty signal from here gets from its fault-free value
	Radial    bool    // K follows from σ, and is not tuned

	wiring *wiring // nil for a fully connected layer that reads the one before as it is
}

// wiring is how a layer sits in a graph.
type wiring struct {
	from    []link
	fan     int     // R_l, the most neurons that one sender reaches; 0 if the layer is fully connected
	scaling float64 // the largest factor between the sums and the activation
	plane   int     // the neurons that one fault strikes
	output  bool    // its neurons do not fail
	extra   bool    // it is none of the network's layers

	senders     int     // of each neuron's connections that can fail
	senderReach float64 // c of those senders
}

// link says that a layer receives a summed movement of at most gain times e of another.
type link struct {
	layer int
	gain  float64
}

// Plain reports whether the shape is a chain of fully connected layers, as in the paper.
func (s Shape) Plain() bool {
	return !slices.ContainsFunc(s.Layers, func(layer Layer) bool { return layer.wiring != nil })
}

// direct is the wiring of a layer that has none of its own, without its links and its senders.
var direct = wiring{scaling: 1, plane: 1}

func (s *Shape) wiringOf(l int) *wiring {
	if w := s.Layers[l-1].wiring; w != nil {
		return w
	}
	return &direct
}

// senders counts the connections into a neuron of layer l that can fail, and gives c of their senders.
func (s *Shape) senders(l int) (count int, reach float64) {
	switch w := s.Layers[l-1].wiring; {
	case w != nil:
		return w.senders, w.senderReach
	case l == 1:
		return s.Inputs, s.InputReach
	}
	return s.Layers[l-2].Neurons, s.Layers[l-2].Reach
}

// links lists the layers that layer l reads. Layer 0 is the input, which never moves.
func (s *Shape) links(l int) []link {
	if w := s.Layers[l-1].wiring; w != nil {
		return w.from
	}
	return []link{{l - 1, 1}}
}

// Sources lists the layers whose values reach layer l through no other layer.
func (s Shape) Sources(l int) (layers []int) {
	for _, from := range s.links(l) {
		if from.layer > 0 {
			layers = append(layers, from.layer)
		}
	}
	return layers
}

// at is the layer that comes nth, from 0, when each follows those it reads.
func (s *Shape) at(n int) int {
	if s.order == nil {
		return n + 1
	}
	return s.order[n]
}

// gain is K_l·w_l, with any scaling between the two.
func (s *Shape) gain(l int) float64 {
	layer := &s.Layers[l-1]
	gain := rounding.MulUp(layer.K, layer.WeightMax)
	if layer.wiring != nil {
		return rounding.MulUp(gain, layer.wiring.scaling)
	}
	return gain
}

// Depth is L.
func (s Shape) Depth() int {
	depth := len(s.Layers) - 1
	for depth > 0 && s.wiringOf(depth).output {
		depth--
	}
	return depth
}

// FailingLayers counts the layers in which faults occur.
func (s Shape) FailingLayers() int {
	switch {
	case !s.Connections:
		return s.Depth()
	case s.wiringOf(len(s.Layers)).extra:
		return len(s.Layers) - 1
	}
	return len(s.Layers)
}

// Sites counts the sites that can fail in layer l.
func (s Shape) Sites(l int) int {
	if l > s.FailingLayers() {
		return 0
	}
	return s.sites(l)
}

// sites is Sites for a layer in which faults occur.
func (s *Shape) sites(l int) int {
	if s.Connections {
		senders, _ := s.senders(l)
		return s.Layers[l-1].Neurons * senders
	}
	return s.Layers[l-1].Neurons / s.wiringOf(l).plane
}

func (s Shape) clone() Shape {
	s.Layers = slices.Clone(s.Layers)
	return s
}
