package audit

import (
	"cmp"
	"math"
	"slices"

	"ftnet/lint/bound"
	"ftnet/models"
	"ftnet/models/fold"
	"ftnet/models/op"
)

// Weighed is a network as the theorem sees it: with its scaling folded into the weights.
type Weighed struct {
	*models.Network
	All   []models.Layer // the layers: entry l−1 is layer l
	Shape bound.Shape
}

// Weigh takes a shape that [bound.Of] gave.
func Weigh(shape bound.Shape) Weighed { return Weighed{shape.Folded, shape.Folded.Layers(), shape} }

// NeuronsOf is the node whose values are layer l.
func (w Weighed) NeuronsOf(l int) *models.Node { return w.Node(w.All[l-1].Node) }

// First is the node that begins layer l: that of its weights, if it has any.
func (w Weighed) First(l int) *models.Node {
	return w.Node(cmp.Or(w.All[l-1].Weights, w.All[l-1].Node))
}

// WeightMax is w_l as trained. It is nil for a layer with centres, or with no weights.
func (w Weighed) WeightMax(l int) *float64 {
	if w.All[l-1].Weights == 0 || w.Shape.Layers[l-1].Radial {
		return nil
	}
	return Finite(w.Shape.Layers[l-1].WeightMax)
}

// k is layer l's K as trained, without any head's.
func (w Weighed) k(l int) *float64 {
	node := w.NeuronsOf(l)
	switch radial, isRadial := w.First(l).Op.(*op.Radial); {
	case node.Activation.Kind == models.Unknown:
		return nil
	case isRadial:
		return Finite(radial.K())
	case node.Op.Role() == models.Activates:
		return Finite(w.Shape.Layers[l-1].K)
	}
	return Finite(node.Activation.K() * w.First(l).FoldedGain())
}

// Describe gives what the file alone tells of each layer that can fail.
func (w Weighed) Describe() []Layer {
	layers, unbounded := make([]Layer, w.Shape.FailingLayers()), Bound(math.Inf(1))
	for i := range layers {
		l := i + 1
		layers[i] = Layer{
			Name: cmp.Or(w.First(l).Name, w.NeuronsOf(l).Name), Kind: w.First(l).Op.Kind(), Shape: w.axes(w.All[i].Node),
			Neurons: w.NeuronsOf(l).Width(), Activation: activationName(w.NeuronsOf(l)), K: w.k(l), WeightMaxIn: w.WeightMax(l),
			TheoremBound: unbounded, ProvedBound: unbounded,
		}
	}
	for l := 1; l <= len(w.All); l++ {
		in := w.WeightMax(l)
		for _, source := range w.Shape.Sources(l) {
			if in != nil && source <= len(layers) && (layers[source-1].WeightMaxOut == nil || *in > *layers[source-1].WeightMaxOut) {
				layers[source-1].WeightMaxOut = in
			}
		}
	}
	return layers
}

// axes is the shape of node i's values: its width, or its channels and the size of a map.
func (w Weighed) axes(i int) []int {
	plane, width := w.Node(i).Plane, w.Width(i)
	if plane <= 1 {
		return []int{width}
	}
	for ; i > 0; i = w.Node(i).From[0] {
		window, slides := w.Node(i).Op.(interface{ Places() [2]int })
		if !slides {
			continue
		}
		if size := window.Places(); size[0] > 1 && size[0]*size[1] == plane {
			return []int{width / plane, size[0], size[1]}
		}
		break
	}
	return []int{width / plane, plane}
}

// IsChain reports whether each layer is fully connected to the one before, and to nothing else.
// Anything may come before the first.
func IsChain(net *models.Network) bool {
	net = fold.Network(net, false)
	first := slices.IndexFunc(net.Nodes, func(node models.Node) bool { return node.Op.Role() == models.Weighs }) + 1
	for i := first; i <= len(net.Nodes); i++ {
		node := net.Node(i)
		_, connected := node.Op.(models.Connected)
		part := net.Integer() && (node.Op.Role() == models.Adjusts || node.Op.Role() == models.Activates) // of an integer layer
		if !connected && !part || i > first && !slices.Equal(node.From, []int{i - 1}) {
			return false
		}
	}
	return true
}

// activationName is an operator's, such as "prelu", where that is the activation.
func activationName(node *models.Node) string {
	if node.Op.Role() == models.Activates && node.Activation.Kind == models.Identity {
		return node.Op.Kind()
	}
	return node.Activation.String()
}

// ActivationNames has one for each hidden layer.
func ActivationNames(net *models.Network) (names []string) {
	for _, layer := range net.HiddenLayers() {
		names = append(names, activationName(net.Node(layer.Node)))
	}
	return names
}

// OperatorNames lists the kinds of the network's operators, as they first occur.
func OperatorNames(net *models.Network) (names []string) {
	for _, node := range net.Nodes {
		if !slices.Contains(names, node.Op.Kind()) {
			names = append(names, node.Op.Kind())
		}
	}
	return names
}

const histogramBins = 41 // odd, so that one bin is centred on 0

// Histograms has one for each layer with weights.
func (w Weighed) Histograms() (all []Histogram) {
	for i, layer := range w.All {
		if layer.Weights == 0 {
			continue
		}
		node := w.Node(layer.Weights)
		weights := node.Op.Parameters()[0]
		reach := cmp.Or(weights.Max(), 1)
		trained := min(reach/node.FoldedGain(), math.MaxFloat64)
		counts := make([]int, histogramBins)
		for _, weight := range weights.Values {
			counts[min(int((weight/reach+1)/2*histogramBins), histogramBins-1)]++
		}
		all = append(all, Histogram{Layer: i + 1, Min: -trained, Max: trained, Counts: counts})
	}
	return all
}
