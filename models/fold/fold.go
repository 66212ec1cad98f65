// Package fold merges a network's scaling into the weights next to it.
//
// A reader keeps every operator of a file. Bounds are tighter and faster without those that only
// scale, shift or reorder, and a layer's weight maximum means more with them inside.
package fold

import (
	"slices"

	"ftnet/models"
	"ftnet/models/op"
)

// Network returns a network with the same outputs, layers and fault sites, but fewer nodes.
//
// Scaling and BatchNorm merge into the dense layer or convolution whose sums they change. What is
// left of them, and any reordering, merges into a dense layer that alone reads it. That changes what
// the layer's connections carry, so keepConnections turns it off. Untouched nodes share their memory
// with net, which is itself returned if nothing merges.
func Network(net *models.Network, keepConnections bool) *models.Network {
	return fold(net, func(int) bool { return !keepConnections })
}

// Inner is [Network], but it leaves the scaling of the inputs apart, since a narrow format may not hold it in the weights.
func Inner(net *models.Network) *models.Network {
	afterWeights := make([]bool, len(net.Nodes)+1)
	for i, node := range net.Nodes {
		afterWeights[i+1] = slices.ContainsFunc(node.From, func(from int) bool {
			return afterWeights[from] || from > 0 && net.Node(from).Op.Role() == models.Weighs
		})
	}
	return fold(net, func(node int) bool { return afterWeights[node] })
}

// fold asks, of each dense node, whether what comes before it may merge into it.
func fold(net *models.Network, takesInputs func(node int) bool) *models.Network {
	if net.Integer() {
		return net
	}
	f := folder{net: net, readers: net.Readers(), isLayer: map[int]bool{}, nodes: slices.Clone(net.Nodes)}
	for _, layer := range net.Layers() {
		f.isLayer[layer.Node] = true
	}
	for i := 1; i <= len(net.Nodes); i++ {
		if _, dense := net.Node(i).Op.(*op.Dense); dense && takesInputs(i) {
			f.mergeInputs(i)
		}
		f.mergeSums(i)
	}
	return f.result()
}

// folder holds the nodes as merged so far, each in its old place. One that is gone has no operator.
type folder struct {
	net     *models.Network
	readers [][]int
	isLayer map[int]bool
	nodes   []models.Node
}

// source is the node that only node i reads and that may merge into it, or nil.
func (f *folder) source(i int) *models.Node {
	from := f.nodes[i-1].From
	if len(from) != 1 || from[0] == 0 || len(f.readers[from[0]]) != 1 || f.isLayer[from[0]] || f.nodes[from[0]-1].Activates() {
		return nil
	}
	return &f.nodes[from[0]-1]
}

// mergeInputs merges what comes before dense node i into it.
func (f *folder) mergeInputs(i int) {
	for f.source(i) != nil {
		var run []*models.Node
		for at := i; f.source(at) != nil && scales(f.source(at)); at = f.nodes[at-1].From[0] {
			run = append(run, f.source(at))
		}
		slices.Reverse(run)
		merge := intoColumns
		if run == nil {
			run, merge = []*models.Node{f.source(i)}, reordered
		}
		merged, ok := merge(f.nodes[i-1], run)
		if !ok {
			return
		}
		merged.From = run[0].From
		f.nodes[i-1] = merged
		remove(run)
	}
}

// mergeSums merges the scaling that follows node i with it. The result takes the place of the last
// node of the run, which keeps the layers in their order.
func (f *folder) mergeSums(i int) {
	plane := 1
	switch o := f.net.Node(i).Op.(type) {
	case *op.Dense:
	case *op.Conv:
		plane = f.net.Width(i) / o.Filters
	default:
		return
	}
	var run []*models.Node
	last := i
	for !f.nodes[last-1].Activates() && len(f.readers[last]) == 1 {
		next := &f.nodes[f.readers[last][0]-1]
		if len(next.From) != 1 || !scales(next) || !sameWithin(next, plane) {
			break
		}
		run, last = append(run, next), f.readers[last][0]
	}
	if run == nil {
		return
	}
	if merged, ok := intoRows(f.nodes[i-1], run, plane); ok {
		remove(append(run, &f.nodes[i-1]))
		f.nodes[last-1] = merged
	}
}

func remove(nodes []*models.Node) {
	for _, node := range nodes {
		node.Op = nil
	}
}

// result numbers the nodes that are left.
func (f *folder) result() *models.Network {
	folded := &models.Network{InputShape: f.net.InputShape, Head: f.net.Head}
	number := make([]int, len(f.nodes)+1)
	for i, node := range f.nodes {
		if node.Op == nil {
			continue
		}
		node.From = slices.Clone(node.From)
		for k, from := range node.From {
			node.From[k] = number[from]
		}
		folded.Nodes = append(folded.Nodes, node)
		number[i+1] = len(folded.Nodes)
	}
	if len(folded.Nodes) == len(f.nodes) {
		return f.net
	}
	return folded
}
