// Package prepared holds what the parts of a proof share: the network laid out for products,
// its rounding allowances, the goal, and the meter that counts work.
package prepared

import (
	"math"
	"math/bits"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/rounding"
	"ftnet/lint/bound"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/changes/byrow"
	"ftnet/models/fault"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

// Network is a network, the way that it fails, and the arithmetic that a claim is about.
// Any number of goroutines may use it. Its methods take the numbers of nodes, not of layers.
type Network struct {
	*batch.Network[float64]
	fault.Behaviour
	Box    models.Box // limits Byzantine connections from the inputs
	Target *bound.Target
	Atlas  *fault.Atlas
	// Rough has the allowances for those of the proof's own sums that are in float32.
	Rough func() *bound.Target
	// ByRow evaluates fault sets exactly. It is nil unless the network is an integer one whose faults can be listed.
	ByRow func() *byrow.Network
	// FromExact has the error taken from the exact fault-free outputs, as well as from the target's.
	FromExact bool

	// Failing lists the nodes that faults can strike, in order.
	Failing []int
	Counted int // the layers that a count has a number for
	Widest  int // of all nodes' inputs and outputs
	// MultiplyAdds is the cost of one evaluation, and Values counts the values of all nodes.
	MultiplyAdds, Values int

	terms   int // no sum in a proof has more
	facts   []Facts
	integer bool
	input   rounding.Format // of the inputs; zero for float64
}

// Facts is what the prover needs of one node. The layouts are made on first use, as many questions
// need only some of them.
type Facts struct {
	Width, In    int
	Readers      []int
	MultiplyAdds int
	// Layer is the number by which faults name the node, and Sites counts them. Both are 0 if none strikes it.
	Layer, Sites int

	Stored *Stored // nil unless its stored values can fail
	// Run lists the nodes up to this one through which perturbations of sums come value by value, and
	// Continued says that they go on. Plane is as in [Stored].
	Run       []int
	Continued bool
	Plane     int
	// Each of these is nil unless the operator is one.
	Linear    models.Linear
	Curved    models.Curved
	Connected models.Connected
	Dense     *op.Dense

	// Offsets has a linear operator's constants, and OffsetSizes the magnitudes that they are made of.
	Offsets, OffsetSizes []float64

	Backward, Absolute, AbsoluteBackward func() op.Kernel[float64]
	Column                               func() func(terms []models.Term, j int) []models.Term
	// Columns has, in row j, a dense operator's weights from input j, and ColumnSizes their magnitudes.
	Columns, ColumnSizes func() models.Matrix
	// Fan and RoughFan are the same weights, laid out for strips.
	Fan      func() *kernel.Fan[float64]
	RoughFan func() *kernel.Fan[float32]
	// Carried holds what each faulty connection into the node can carry.
	Carried func() []models.Interval
}

// New prepares a network, folded where that changes no claim.
func New(net *models.Network, b fault.Behaviour, box models.Box, precision models.Precision) *Network {
	net = b.Folded(net)
	n := &Network{
		Network: batch.Prepare[float64](net), Behaviour: b, Box: box,
		facts: make([]Facts, len(net.Nodes)+1), Atlas: fault.NewAtlas(net),
	}
	n.facts[0].Width = net.Inputs()
	folded := 0
	for l, readers := range net.Readers() {
		n.facts[l].Readers = readers
		if l > 0 {
			n.describe(l)
			folded = max(folded, min(net.Node(l).File.Folded, mostFolded))
		}
	}
	n.findSites()
	if format := inputFormat(net, precision); format != models.Float64 {
		n.input = format.Format()
	}
	n.integer = net.Integer()
	n.ByRow = sync.OnceValue(func() *byrow.Network {
		if !net.Integer() || b.Drift > 0 || b.Model.Arbitrary() && (b.Model.OnConnections() || b.Unit == fault.ChannelUnit) {
			return nil
		}
		exact, _ := byrow.Prepare(net, byrow.Options{}) // relaxation alone then serves
		return exact
	})
	n.Target = bound.NewTarget(n.atTheirLargest(), precision)
	n.Rough = sync.OnceValue(func() *bound.Target { return bound.NewTarget(net, models.Float32) })
	// A bound's terms meet in one product, then in one sum over a node, then in a running total.
	n.terms = 2*n.Widest + 8*len(net.Nodes) + 2*folded
	return n
}

func (n *Network) findSites() {
	n.Counted = len(n.Atlas.Layers)
	if n.Model.OnStored() {
		n.describeStored()
	} else {
		sites := n.Sites(n.Network.Network)
		n.Counted = len(sites)
		for layer, count := range sites {
			if f := n.At(n.NodeOf(fault.Fault{Layer: layer + 1, Synapse: n.Model.OnConnections()})); count > 0 {
				f.Layer, f.Sites = layer+1, count
			}
		}
	}
	for l := range n.facts {
		if n.At(l).Sites > 0 {
			n.Failing = append(n.Failing, l)
		}
	}
	if n.OnSums() {
		n.findRuns()
	}
}

// mostFolded is more steps than folding in float64 takes. A file's own count of roundings may be far larger.
const mostFolded = 4096

func (n *Network) describe(l int) {
	f, o := &n.facts[l], n.Node(l).Op
	f.In, f.Width = o.Size()
	f.MultiplyAdds = models.MultiplyAdds(o)
	n.Widest, n.Values, n.MultiplyAdds = max(n.Widest, f.In, f.Width), n.Values+f.Width, n.MultiplyAdds+f.MultiplyAdds
	f.Linear, _ = o.(models.Linear)
	f.Curved, _ = o.(models.Curved)
	f.Connected, _ = o.(models.Connected)
	f.Dense, _ = o.(*op.Dense)
	for i := 0; i < f.Width && f.Linear != nil; i++ {
		offset, size := f.Linear.Offset(i)
		f.Offsets, f.OffsetSizes = append(f.Offsets, offset), append(f.OffsetSizes, size)
	}
	f.Backward = sync.OnceValue(func() op.Kernel[float64] { return op.Backward(f.Linear) })
	f.Absolute = sync.OnceValue(func() op.Kernel[float64] { return op.Absolute(f.Linear) })
	f.AbsoluteBackward = sync.OnceValue(func() op.Kernel[float64] { return op.AbsoluteBackward(f.Dense) })
	f.Column = sync.OnceValue(func() func([]models.Term, int) []models.Term { return op.Columns(o) })
	f.Columns = sync.OnceValue(func() models.Matrix { return transposed(f.Dense) })
	f.Fan = sync.OnceValue(func() *kernel.Fan[float64] { return kernel.NewFan[float64](f.Dense.Weights.Values, f.In, f.Width) })
	f.RoughFan = sync.OnceValue(func() *kernel.Fan[float32] { return kernel.NewFan[float32](f.Dense.Weights.Values, f.In, f.Width) })
	f.ColumnSizes = sync.OnceValue(func() models.Matrix {
		sizes := transposed(f.Dense)
		for i, weight := range sizes.Values {
			sizes.Values[i] = math.Abs(weight)
		}
		return sizes
	})
	f.Carried = sync.OnceValue(func() []models.Interval {
		carried := slices.Clone(fault.Senders(n.Network.Network, n.Box, l))
		for j, sender := range carried {
			carried[j] = n.onCodes(n.Node(l).From[0], n.Behaviour.Values(sender))
		}
		return carried
	})
}

func transposed(dense *op.Dense) models.Matrix {
	columns := models.NewMatrix(dense.In, dense.Out)
	for i := range dense.Out {
		for j, weight := range dense.Into(i) {
			columns.Values[j*dense.Out+i] = weight
		}
	}
	return columns
}

// Integer reports whether the network computes in integers.
func (n *Network) Integer() bool { return n.integer }

// At gives the facts of node l. Those of node 0, the input, are only its width and its readers.
func (n *Network) At(l int) *Facts { return &n.facts[l] }

// Last is the node that gives the logits.
func (n *Network) Last() int { return len(n.Nodes) }

// Width counts the values of node l.
func (n *Network) Width(l int) int { return n.facts[l].Width }

// Outputs counts the logits.
func (n *Network) Outputs() int { return n.Width(n.Last()) }

// NodeOf is the node that a fault strikes.
func (n *Network) NodeOf(f fault.Fault) int { return n.Atlas.Node(f) }

// Follows reports whether node l reads only the node before it, which nothing else reads.
func (n *Network) Follows(l int) bool {
	return len(n.Node(l).From) == 1 && n.Node(l).From[0] == l-1 && len(n.At(l-1).Readers) == 1
}

// Emitted holds what a faulty neuron of node l can output.
func (n *Network) Emitted(l int) models.Interval {
	return n.onCodes(l, n.Sent(n.Node(l)))
}

// Flipped holds what flipping any one bit of a mask makes of a value of node l.
func (n *Network) Flipped(l int, v models.Interval, mask uint32) models.Interval {
	held, all := n.Node(l).Held(), models.Interval{Lo: math.Inf(1), Hi: math.Inf(-1)}
	for ; mask != 0; mask &= mask - 1 {
		all = all.Hull(held.Flipped(v, bits.TrailingZeros32(mask)))
	}
	return all
}

// onCodes narrows values that node l sends to those of its codes, if it has any.
func (n *Network) onCodes(l int, v models.Interval) models.Interval {
	held, coded := n.Coding(l)
	if !coded {
		return v
	}
	lo, hi := held.Code(v.Lo), held.Code(v.Hi)
	if held.Value(lo) < v.Lo && lo < hi {
		lo++
	}
	if held.Value(hi) > v.Hi && lo < hi {
		hi--
	}
	return models.Interval{Lo: held.Value(lo), Hi: held.Value(hi)}
}

// Nearest is the closest to a value that a faulty neuron or connection can carry.
func (n *Network) Nearest(f fault.Fault, value float64) float64 {
	sender := n.NodeOf(f)
	if f.Synapse {
		sender = n.Node(sender).From[0]
	}
	held, _ := n.Coding(sender)
	return held.Nearest(value)
}

// OnSums reports whether faults act before the activations, as those of connections and stored values do.
func (n *Network) OnSums() bool { return n.Model.Target() != fault.OnNeuron }

// ValuesOf holds what a fault can carry.
func (n *Network) ValuesOf(f fault.Fault) models.Interval {
	switch {
	case f.Store != fault.Signal:
		return models.Point(f.Stores(n.Atlas.Tensor(f)))
	case n.Model == fault.StuckAt:
		return models.Point(f.Value)
	case f.Synapse:
		return n.At(n.NodeOf(f)).Carried()[f.From]
	}
	return n.Emitted(n.NodeOf(f))
}

// SitesPerNeuron counts the sites of node l that belong to one neuron, or one channel.
func (n *Network) SitesPerNeuron(l int) int {
	if n.Model.OnConnections() {
		return n.At(l).In
	}
	if stored := n.At(l).Stored; stored != nil {
		return stored.PerUnit
	}
	return 1
}

// NeuronsPerSite counts the values of node l that one fault strikes.
func (n *Network) NeuronsPerSite(l int) int {
	if n.OnSums() {
		return n.At(l).Plane
	}
	return n.Behaviour.NeuronsPerSite(n.Node(l))
}

// Site turns a site's number within node l into a fault.
func (n *Network) Site(l, index int) fault.Fault {
	if stored := n.At(l).Stored; stored != nil {
		t, at := stored.Value(index/stored.PerUnit, index%stored.PerUnit)
		return t.Site(at)
	}
	return n.Behaviour.Site(n.Node(l), n.At(l).Layer, index)
}

// Sizes sets, for each output of linear node l, the summed magnitudes of its terms without the
// offset, given ± the magnitudes of its inputs.
func (n *Network) Sizes(sizes []float64, l int, magnitudes kernel.Intervals) {
	if dense := n.At(l).Dense; dense != nil { // this needs no copy of the weights
		clear(sizes)
		magnitudes.Sum(sizes, dense.Weights.Values)
		return
	}
	n.At(l).Absolute()(sizes, magnitudes.Hi, 1)
}

// AddToSources adds a figure for each input of node l to those of the nodes that send them.
func (n *Network) AddToSources(figures [][]float64, l int, received []float64) {
	for _, from := range n.Node(l).From {
		floats.Add(figures[from], received[:n.Width(from)])
		received = received[n.Width(from):]
	}
}
