package objective

import (
	"fmt"
	"slices"

	"ftnet/internal/torch"
	"ftnet/models"
	"ftnet/models/op"
)

// graph is what lies between the [Layer]s of a network that is no chain.
//
// The losses still see a chain: each dense node is a layer, and what it sends is whatever the next dense
// node receives. Unless the two are joined directly, the layer has no activation, and the graph supplies
// that and any faulty neurons. Its own numbers, such as a normalisation's, are not learnt and do not fail.
type graph struct {
	plain *models.Network
	nodes []graphNode // from 1, as plain's, and then a fixed layer if the last of those is not dense
	dense []int       // the node of each Layer
}

type graphNode struct {
	models.Node
	linear *sparse // nil for a dense node, a clip and a LayerNorm
	// The layers, as faults count them, whose neurons and whose weights are here. 0 is none.
	neurons, weights int
	direct           bool // the next node is dense, and reads only this dense one
}

// loadGraph fills in the layers and the graph.
func (n *Network) loadGraph(s *torch.Scope, net *models.Network) {
	g := &graph{plain: net, nodes: make([]graphNode, 1), dense: Learnt(net)}
	identity := models.NewActivation(models.Identity)
	for _, node := range net.Nodes {
		own := graphNode{Node: node}
		switch o := node.Op.(type) {
		case *op.Dense:
			layer := Layer{Weight: s.Floats(o.Weights.Values, o.Out, o.In).Learnable(), Activation: identity, Gain: node.Gain}
			if !o.Bias.Absent {
				layer.Bias = s.Floats(o.Bias.Values, o.Out).Learnable()
			}
			n.Layers = append(n.Layers, layer)
		case models.Linear:
			own.linear = newSparse(o)
		}
		g.nodes = append(g.nodes, own)
	}
	for l, layer := range net.Layers() {
		g.nodes[layer.Weights].weights = l + 1
		if !layer.Output {
			g.nodes[layer.Node].neurons = l + 1
		}
	}
	for l, i := range g.dense[:len(g.dense)-1] {
		if g.dense[l+1] == i+1 && slices.Equal(net.Node(i+1).From, []int{i}) {
			g.nodes[i].direct, n.Layers[l].Activation = true, net.Node(i).Activation
		}
	}
	if last := len(net.Nodes); !slices.Contains(g.dense, last) || net.Node(last).Activates() {
		n.Layers = append(n.Layers, Layer{Weight: unitRows(s, net.Outputs()), Activation: identity, Fixed: true})
		g.nodes, g.dense = append(g.nodes, graphNode{Node: models.Node{From: []int{last}, Activation: identity}}), append(g.dense, last+1)
	}
	n.graph = g
}

// unitRows is the identity matrix.
func unitRows(s *torch.Scope, size int) torch.Tensor {
	return s.Filled(func(values []float32) {
		clear(values)
		for i := range size {
			values[i*size+i] = 1
		}
	}, size, size)
}

// exportGraph is the plain network with the layers' weights.
func (n *Network) exportGraph() *models.Network {
	net := op.Clone(n.graph.plain)
	for l, node := range Learnt(net) {
		dense := net.Node(node).Op.(*op.Dense)
		dense.Weights.Values = n.Layers[l].Weight.Float64s()
		if !dense.Bias.Absent {
			dense.Bias.Values = n.Layers[l].Bias.Float64s()
		}
	}
	return net
}

// sideBySide joins some nodes' values.
func sideBySide(from []int, of func(node int) torch.Tensor) torch.Tensor {
	if len(from) == 1 {
		return of(from[0])
	}
	parts := make([]torch.Tensor, len(from))
	for k, node := range from {
		parts[k] = of(node)
	}
	return torch.Join(1, parts...)
}

// apply is the operator of a node that is not dense.
func (node *graphNode) apply(x torch.Tensor) torch.Tensor {
	switch o := node.Op.(type) {
	case *op.Clip:
		limits := intervalsOf(x.Scope(), len(o.Limits), Scaling{}, func(j int) models.Interval { return o.Limits[j] })
		return x.Maximum(limits.lo).Minimum(limits.hi)
	case *op.LayerNorm:
		return normalise(o, x)
	}
	return node.linear.apply(x)
}

// run gives every node's values, and what each layer receives and sums. mask, if not nil, changes hidden neurons.
func (p *Pass) run(mask masking) (values, received, sums []torch.Tensor) {
	g := p.graph
	values = []torch.Tensor{p.Batch.Inputs}
	for i := 1; i < len(g.nodes); i++ {
		node := &g.nodes[i]
		x := sideBySide(node.From, func(from int) torch.Tensor { return values[from] })
		if l := len(sums); g.dense[l] == i {
			received, sums = append(received, x), append(sums, p.layers[l].sum(x))
			x = sums[l]
		} else {
			x = node.apply(x)
		}
		x = activate(node.Activation, x)
		if mask != nil && node.neurons > 0 {
			x = mask(x, node.Activation)
		}
		values = append(values, x)
	}
	return values, received, sums
}

// validateGraph is the part of [Faults.Validate] that no chain can fail.
func (f Faults) validateGraph(net *models.Network, theorem bool) error {
	if NodesAreLayers(net) || !theorem {
		return nil
	}
	if f.Model.OnStored() {
		return fmt.Errorf("the Theorem 2 penalty covers %s faults only in a plain chain of layers, with no scaling or normalisation: use the certified loss", f.Model)
	}
	net, _ = op.Unclipped(net)
	for i, node := range net.Nodes {
		if _, linear := node.Op.(models.Linear); !linear || !slices.Equal(node.From, []int{i}) {
			return fmt.Errorf("the Theorem 2 penalty needs a chain of layers, and %s is no part of one: use the certified loss", net.NodeLabel(i+1))
		}
	}
	return nil
}

// folded is the network as a chain, for the theorem, with weights that follow from n's. Each layer is
// found by passing 0 and the unit rows through its nodes. A clip of the inputs only narrows them, and is left out.
func (n *Network) folded() *Network {
	g, s := n.graph, n.scope()
	if g == nil {
		return n
	}
	chain := &Network{Outputs: n.Outputs, Head: n.Head}
	probe := func(width int) torch.Tensor { return torch.Join(0, s.Zeros(1, width), unitRows(s, width)) }
	x, last := probe(g.plain.Inputs()), len(g.plain.Nodes)
	for i := 1; i <= last; i++ {
		node := &g.nodes[i]
		if l := slices.Index(g.dense, i); l >= 0 {
			x = n.Layers[l].sum(x)
		} else if node.linear != nil {
			x = node.apply(x)
		}
		if node.neurons > 0 || i == last {
			bias := x.Narrow(0, 0, 1)
			weight := x.Narrow(0, 1, x.Shape()[0]-1).Sub(bias).T()
			chain.Layers = append(chain.Layers, Layer{Weight: weight, Bias: bias.View(-1), Activation: node.Activation})
			x = probe(node.Width())
		}
	}
	return chain
}
