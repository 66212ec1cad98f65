// Package byrow evaluates a network under faults one row at a time, by following only what they change.
//
// It serves convolutional and integer networks, where most changes vanish in a ReLU or round away.
// An integer network is evaluated in integers, and its logits are those of the plain evaluation to
// the last bit. A result depends only on the network, the row and the faults.
//
// A [Network] and a [Row] may be shared. An [Evaluator] belongs to one goroutine.
//
//	prepared, err := byrow.Prepare(net, byrow.Options{})
//	e := prepared.NewEvaluator()
//	healthy := e.Enter(input)
//	faulty := e.Run(hits) // nil if no logit changed
package byrow

import (
	"cmp"
	"slices"

	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/op"
)

// Options says how to evaluate a network.
type Options struct {
	// Float32 evaluates a network that is not an integer one in float32, and not in float64.
	Float32 bool
	// Codings has, by node, how its values are held when their bits flip. Float sums then overflow
	// as float32's do. Without it, codes flip as codes and all else as a float32.
	Codings []models.Coding
}

// part is the way in which a node is evaluated.
type part uint8

const (
	front  part = iota // the input and its scaling: whole, in float64
	middle             // by changes, in cells
	back               // the scaling after an integer network's last codes: whole, in float64
)

// Network is a network laid out for rows.
type Network struct {
	net       *models.Network
	batched   *batch.Network[float64]
	integer   bool
	overflows bool
	codings   []models.Coding // by node
	parts     []part          // by node
	nodes     [3][]int        // by part
	costs     []int           // by node, in multiply-adds

	stages  []*stage
	stageOf []*stage // by node, if any; that of an integer layer also stands for its sums
	exits   []*stage // those that the back reads, or else the last
	largest int      // the most blocks in a stage, with its place for padding

	newCore func(*Evaluator) core
	program any // the *program of its type of cell
}

// Prepare takes a valid network, which must not change afterwards. It refuses an integer network
// with a step that is not integer arithmetic.
func Prepare(net *models.Network, options Options) (*Network, error) {
	n := &Network{net: net, batched: batch.Prepare[float64](net), integer: net.Integer(), overflows: options.Codings != nil, codings: options.Codings}
	for i := range len(net.Nodes) + 1 {
		if coding, _ := net.Coding(i); options.Codings == nil {
			coding.Format = cmp.Or(coding.Format, models.Float32)
			n.codings = append(n.codings, coding)
		}
		p, cost := front, 0
		if i > 0 {
			p, cost = n.partOf(i), models.MultiplyAdds(net.Node(i).Op)
		}
		n.parts, n.nodes[p], n.costs = append(n.parts, p), append(n.nodes[p], i), append(n.costs, cost)
	}
	switch {
	case n.integer:
		return n, build[int32](n)
	case options.Float32:
		return n, build[float32](n)
	default:
		return n, build[float64](n)
	}
}

// Suits reports whether a network is one that package changes leaves to this one.
func Suits(net *models.Network) bool {
	return net.Integer() || slices.ContainsFunc(net.Nodes, func(node models.Node) bool {
		_, convolves := node.Op.(*op.Conv)
		return convolves
	})
}

func (n *Network) partOf(i int) part {
	node := n.net.Node(i)
	reads := func(p part) bool {
		return slices.ContainsFunc(node.From, func(from int) bool { return n.parts[from] == p })
	}
	_, selects := node.Op.(*op.Select)
	first, alike := n.codingOfSources(i)
	switch node.Op.(type) {
	case *op.Scale, *op.Scale32, *op.Clip, *op.Select, *op.Quantise:
		mixesCodes := selects && first.Format != "" && !alike
		if !reads(middle) && !reads(back) && !mixesCodes {
			return front
		}
		if n.integer && (reads(back) || !selects || !alike) {
			return back
		}
	}
	return middle
}

// codingOfSources is the coding of all that node i reads, if they have the same one.
func (n *Network) codingOfSources(i int) (models.Coding, bool) {
	sources := n.net.Node(i).From
	first, coded := n.net.Coding(sources[0])
	return first, coded && !slices.ContainsFunc(sources, func(from int) bool {
		coding, _ := n.net.Coding(from)
		return coding != first
	})
}

func (n *Network) last() int { return len(n.net.Nodes) }

// RowBytes is about the memory of one [Row].
func (n *Network) RowBytes() (bytes int) {
	for _, s := range n.stages {
		bytes += 2 * s.size() * s.blockBytes
	}
	for _, i := range n.nodes[front] {
		bytes += 8 * n.net.Width(i)
	}
	return bytes + 8*n.net.Outputs()
}
