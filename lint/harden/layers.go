package harden

import (
	"fmt"
	"slices"

	"ftnet/lint/bound"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// Neuron names a hidden neuron of the network that was given or, in a layer of feature maps, a channel.
type Neuron struct {
	Layer   int  `json:"layer"`
	Neuron  int  `json:"neuron"`
	Channel bool `json:"channel,omitempty"` // Neuron is the number of a channel
}

// layer is a hidden layer, as far as splitting cares.
type layer struct {
	models.Layer
	nodes []int // from its weights to its neurons
	// plane counts the neurons that are copied together. Those of a channel share their weights.
	plane, units int
	whole        string // why it cannot be split, if so
}

func layersOf(net *models.Network) (layers []layer) {
	for _, hidden := range net.HiddenLayers() {
		l := layer{Layer: hidden, nodes: []int{hidden.Node}, plane: max(net.Node(hidden.Node).Plane, 1)}
		for hidden.Weights != 0 && l.nodes[0] != hidden.Weights {
			l.nodes = slices.Insert(l.nodes, 0, net.Node(l.nodes[0]).From[0])
		}
		for _, i := range l.nodes {
			switch o := net.Node(i).Op.(type) {
			case *op.Dense, *op.Radial, *op.Scale, *op.BatchNorm, *op.PReLU, *op.Clip, *op.Add, *op.Select:
			case interface{ Places() [2]int }:
				for step := l.plane; l.plane%(o.Places()[0]*o.Places()[1]) != 0; {
					l.plane += step
				}
			case *op.LayerNorm:
				l.whole = "copies would change the mean and the variance in its LayerNorm"
			default:
				l.whole = fmt.Sprintf("its operator %s cannot be widened", o.Kind())
			}
		}
		l.units = net.Width(hidden.Node) / l.plane
		layers = append(layers, l)
	}
	return layers
}

// layersUnder is layersOf, for a fault model.
func layersUnder(net *models.Network, model fault.Model) []layer {
	layers, readers := layersOf(net), net.Readers()
	for l := range layers {
		if model.OnStored() && layers[l].whole == "" && !weightsTakeMean(net, readers, layers[l].Node) {
			layers[l].whole = "the mean of its copies would take stored divisors, which could fail too"
		}
	}
	return layers
}

// weightsTakeMean reports whether copies of a node's values reach the next weights with no nodes to merge them.
func weightsTakeMean(net *models.Network, readers [][]int, node int) bool {
	return node < len(net.Nodes) && !slices.ContainsFunc(readers[node], func(i int) bool {
		switch o := net.Node(i).Op.(type) {
		case *op.Dense:
			return false
		case *op.Conv:
			return o.Groups > 1
		case *op.Scale, *op.BatchNorm, *op.Select, *op.MaxPool, *op.AvgPool:
			return net.Node(i).Activates() || !weightsTakeMean(net, readers, i)
		}
		return true
	})
}

// copies says how many neurons stand for each hidden neuron or channel: entry l−1 is for layer l.
type copies [][]int

func oneOfEach(layers []layer) (c copies) {
	for _, l := range layers {
		c = append(c, slices.Repeat([]int{1}, l.units))
	}
	return c
}

func (c copies) of(n Neuron) *int { return &c[n.Layer-1][n.Neuron] }

// findConstants gives no copy to the neurons and channels that are proved constant over the box,
// but leaves each layer one. Those values of a run that depend on them alone are then constant too,
// and it returns such a run.
func findConstants(net *models.Network, layers []layer, box models.Box) (start copies, values [][]float64) {
	ranges := bound.Ranges(net, box)
	start, constant := oneOfEach(layers), map[int][]models.Interval{}
	for l, layer := range layers {
		node, left := net.Node(layer.Node), layer.units
		constant[layer.Node] = ranges[l]
		for unit := 0; unit < layer.units && left > 1 && layer.whole == "" && readsAll(net.Node(layer.nodes[0])); unit++ {
			outputs := ranges[l][unit*layer.plane:][:layer.plane]
			for j := range outputs {
				if value, ignores := ignoresInputs(node, unit*layer.plane+j); ignores {
					outputs[j] = models.Point(value)
				} else if outputs[j].Width() != 0 {
					break
				}
			}
			if !slices.ContainsFunc(outputs, func(v models.Interval) bool { return v.Width() != 0 }) {
				start[l][unit], left = 0, left-1
			}
		}
	}
	return start, net.Run(make([]float64, net.Inputs()), func(node int, _, values []float64) {
		for j, v := range constant[node] {
			values[j] = v.Lo
		}
	})
}

// readsAll reports whether a node still reads each of its sources when it loses outputs. Otherwise
// a whole layer could drop out of the network.
func readsAll(node *models.Node) bool {
	switch o := node.Op.(type) {
	case models.Connected, *op.Add:
		return true
	case *op.Conv:
		return o.Groups == 1 || len(node.From) == 1
	}
	return len(node.From) == 1
}

// ignoresInputs finds a neuron whose weights are all 0. Intervals, being rounded outward, miss it.
func ignoresInputs(node *models.Node, i int) (value float64, ignores bool) {
	linear, ok := node.Op.(models.Linear)
	if !ok || slices.ContainsFunc(linear.Row(nil, i), func(t models.Term) bool { return t.Weight != 0 }) {
		return 0, false
	}
	offset, _ := linear.Offset(i)
	return node.Activation.Eval(offset), true
}
