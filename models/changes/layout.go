// Package changes evaluates a network under faults by following only what they change.
//
// It works on tiles of [kernel.Lanes] rows, stored neuron by neuron. A tile's healthy values are
// worked out once. A fault set then starts at its first faulty node, and whatever it leaves alone
// costs nothing. The result in a lane does not depend on the faults in other lanes.
//
// Package byrow serves convolutional and integer networks, with the same hits.
//
// A [Layout] belongs to a network, a [Setup] to a campaign, and an [Evaluator] to a goroutine.
package changes

import (
	"fmt"
	"slices"
	"sync"

	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

const lanes = kernel.Lanes

// step is an operator laid out for tiles. Both methods leave the arguments of node i's activation.
type step[T kernel.Float] interface {
	// All works out every one of them for the healthy tile under way.
	All(e *Evaluator[T], i int, sums []kernel.Neuron[T])
	// Receive works out those that the spans change, in the node's stage.
	Receive(e *Evaluator[T], i int, spans []Span[T])
}

type node[T kernel.Float] struct {
	models.Node
	// inlet is the stage that holds the operator's input. Each node is a stage, and so is what a
	// node with several sources receives.
	inlet   int
	readers []int
	dense   *op.Dense // if that is its operator
	// feedsDense says that it has no maps and only dense layers read it, which need only its changes.
	feedsDense bool

	step  func() step[T]
	reach func() []float64
}

// Layout is a network laid out for tiles, each part when it is first used.
type Layout[T kernel.Float] struct {
	net     *models.Network
	batched *batch.Network[float64]
	nodes   []node[T] // node 0 is the input
	widths  []int     // by stage
	all     []int32   // 0, 1, 2… up to the widest stage
	zeros   []kernel.Neuron[T]
}

// NewLayout takes a valid network, which must not change afterwards.
func NewLayout[T kernel.Float](net *models.Network) *Layout[T] {
	l := &Layout[T]{net: net, batched: batch.Prepare[float64](net), nodes: make([]node[T], len(net.Nodes)+1)}
	l.nodes[0].Activation = models.NewActivation(models.Identity)
	for i := range l.nodes {
		l.widths = append(l.widths, net.Width(i))
	}
	for i, stored := range net.Nodes {
		n := &l.nodes[i+1]
		n.Node, n.inlet = stored, stored.From[0]
		n.dense, _ = n.Op.(*op.Dense)
		n.step = sync.OnceValue(func() step[T] { return newStep[T](n.Op) })
		n.reach = sync.OnceValue(func() []float64 { return reach(n.Op) })
		if in, _ := n.Op.Size(); len(n.From) > 1 {
			n.inlet, l.widths = len(l.widths), append(l.widths, in)
		}
	}
	for i, readers := range net.Readers() {
		needsValues := func(reader int) bool { return l.nodes[reader].dense == nil || l.nodes[reader].inlet != i }
		l.nodes[i].readers = readers
		l.nodes[i].feedsDense = len(readers) > 0 && l.nodes[i].Plane <= 1 && !slices.ContainsFunc(readers, needsValues)
	}
	for j := range slices.Max(l.widths) {
		l.all = append(l.all, int32(j))
	}
	l.zeros = kernel.NewNeurons[T](len(l.all))
	return l
}

// newStep picks the fastest way that an operator has. Any operator can be run again whole.
func newStep[T kernel.Float](o models.Op) step[T] {
	switch o := o.(type) {
	case *op.Dense:
		return newDense[T](o)
	case *op.Radial:
		return radial[T]{o}
	case *op.MaxPool, models.Linear:
		return newSparse[T](o)
	default:
		return whole[T]{}
	}
}

func (l *Layout[T]) last() int { return len(l.nodes) - 1 }

// weighs reports whether node i has weights. Only such a node corrects its healthy sums.
func (l *Layout[T]) weighs(i int) bool { return i > 0 && l.nodes[i].Op.Role() == models.Weighs }

func repeated[T kernel.Float](values []float64) []kernel.Neuron[T] {
	neurons := kernel.NewNeurons[T](len(values))
	for j, value := range values {
		fill(neurons[j][:], T(value))
	}
	return neurons
}

func fill[T kernel.Float](values []T, x T) {
	for i := range values {
		values[i] = x
	}
}

// count compiles to no branch.
func count(yes bool) (n int) {
	if yes {
		n = 1
	}
	return n
}

// Each core's evaluator of tiles needs about 2 kB for each value of a network.
const mostValues = 2_000_000

// CheckSize refuses a network that has too many values for an evaluator.
func CheckSize(net *models.Network) error {
	if values := net.Values(); values > mostValues {
		return fmt.Errorf("the network computes %d values for each row, and campaigns and repairs take at most %d, since each needs up to 2 kB on every core", values, mostValues)
	}
	return nil
}
