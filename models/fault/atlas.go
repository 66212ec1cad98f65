package fault

import (
	"slices"
	"sync"

	"ftnet/models"
	"ftnet/models/op"
)

// Atlas says where in a network the sites of faults are.
type Atlas struct {
	Net    *models.Network
	Layers []models.Layer
	Depth  int // counts the hidden ones, which come first

	tensors func() []*Tensor
}

// Tensor is stored values that can fail: a layer's weights or biases, or a normalisation's scales or shifts.
type Tensor struct {
	*models.Parameter
	TensorID
	Node, Place int // the operator, and the tensor's place among its parameters
	PerUnit     int // the values that belong to one neuron or filter

	// Extent holds its values.
	Extent func() models.Interval
}

// TensorID names a tensor by its layer, and so stays the same when nodes are renumbered.
type TensorID struct {
	Layer int
	Store Store
	Nth   int // among the layer's tensors of biases, from 0
}

// NewAtlas takes a valid network.
func NewAtlas(net *models.Network) *Atlas {
	a := &Atlas{Net: net, Layers: net.Layers()}
	for _, layer := range a.Layers {
		if !layer.Output {
			a.Depth++
		}
	}
	a.tensors = sync.OnceValue(a.findTensors)
	return a
}

// Tensors lists those that can fail, by node. Each belongs to the layer that its node is part of,
// or else leads to. The scaling of inputs and outputs is not among them.
func (a *Atlas) Tensors() []*Tensor { return a.tensors() }

// Owners has, for each node, the layer that it is part of or else leads to, and whether it is part of it.
func (a *Atlas) Owners() (owner []int, inside []bool) {
	last := len(a.Net.Nodes)
	owner, inside = make([]int, last+1), make([]bool, last+1)
	inside[0] = true
	for l, layer := range a.Layers {
		for i := layer.Node; !inside[i]; i = a.Net.Node(i).From[0] {
			owner[i], inside[i] = l+1, true
			if i == layer.Weights || layer.Weights == 0 {
				break
			}
		}
	}
	for i, next := last, len(a.Layers); i > 0; i-- {
		if inside[i] {
			next = owner[i]
		}
		owner[i] = next
	}
	return owner, inside
}

// ScalesEnds says, for each node, whether it scales the inputs or the outputs, and so does not fail.
// Scaling between weights is a normalisation that was written as plain arithmetic.
func (a *Atlas) ScalesEnds() []bool {
	owner, inside := a.Owners()
	ends, followsWeights, lastWeights := make([]bool, len(owner)), make([]bool, len(owner)), 0
	for _, layer := range a.Layers {
		lastWeights = max(lastWeights, layer.Weights)
	}
	for i := 1; i < len(ends); i++ {
		node := a.Net.Node(i)
		followsWeights[i] = node.Op.Role() == models.Weighs || slices.ContainsFunc(node.From, func(from int) bool { return followsWeights[from] })
		switch node.Op.(type) {
		case *op.Scale, *op.Scale32, *op.Lookup:
			inHiddenLayer := inside[i] && !a.Layers[owner[i]-1].Output
			ends[i] = len(node.Op.Parameters()) > 0 && node.Op.Role() == models.Adjusts && (!followsWeights[i] || i > lastWeights && !inHiddenLayer)
		}
	}
	return ends
}

func (a *Atlas) findTensors() (tensors []*Tensor) {
	owner, _ := a.Owners()
	biases := make([]int, len(a.Layers)+1)
	add := func(node, place, perUnit int, id TensorID) {
		p := a.Net.Node(node).Op.Parameters()[place]
		extent := sync.OnceValue(func() models.Interval { return models.Interval{Lo: slices.Min(p.Values), Hi: slices.Max(p.Values)} })
		tensors = append(tensors, &Tensor{Parameter: p, TensorID: id, Node: node, Place: place, PerUnit: perUnit, Extent: extent})
	}
	for i, scales := range a.ScalesEnds() {
		if i == 0 || scales {
			continue
		}
		o, l := a.Net.Node(i).Op, owner[i]
		if perUnit := op.WeightsPerUnit(o); perUnit > 0 {
			add(i, 0, perUnit, TensorID{Layer: l, Store: Weight})
		}
		for _, place := range op.Biases(o) {
			add(i, place, 1, TensorID{Layer: l, Store: Bias, Nth: biases[l]})
			biases[l]++
		}
	}
	return tensors
}

// TensorID names the tensor of a stored value's fault.
func (f Fault) TensorID() TensorID {
	if f.Store == Bias {
		return TensorID{f.Layer, Bias, f.From}
	}
	return TensorID{f.Layer, f.Store, 0}
}

// Tensor is the one that holds a fault's stored value, or nil if the network has none such.
func (a *Atlas) Tensor(f Fault) *Tensor {
	id := f.TensorID()
	for _, t := range a.Tensors() {
		if t.TensorID == id {
			return t
		}
	}
	return nil
}

// Index is the place in the tensor of a fault's value.
func (t *Tensor) Index(f Fault) int {
	if t.Store == Bias {
		return f.Neuron
	}
	return f.Neuron*t.PerUnit + f.From
}

// Site is the fault, as yet with no effect, of a value of the tensor.
func (t *Tensor) Site(index int) Fault {
	if t.Store == Bias {
		return Fault{Layer: t.Layer, Store: Bias, Neuron: index, From: t.Nth}
	}
	return Fault{Layer: t.Layer, Store: Weight, Neuron: index / t.PerUnit, From: index % t.PerUnit}
}

// Units counts the neurons, filters or channels that the tensor serves.
func (t *Tensor) Units() int { return len(t.Values) / t.PerUnit }

// Node is the node that a valid fault strikes.
func (a *Atlas) Node(f Fault) int {
	switch {
	case f.Store == Bias:
		return a.Tensor(f).Node
	case f.Synapse || f.Store == Weight:
		return a.Layers[f.Layer-1].Weights
	case a.AtEnd(f):
		node, _ := a.Locate(f)
		return node
	}
	return a.Layers[f.Layer-1].Node
}
