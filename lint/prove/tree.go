package prove

import (
	"container/heap"
	"math"
	"slices"
	"sort"

	"ftnet/lint/prove/internal/prepared"
	"ftnet/lint/prove/internal/relax"
	"ftnet/lint/prove/internal/space"
	"ftnet/models"
)

// action is what a node needs next. A root goes through them in this order, cheapest first.
type action uint8

const (
	useIntervals action = iota
	useAttack
	useLinear
	useEnumeration
	useTracking         // enumeration in which each set has its own share of the target's rounding
	useExactEnumeration // with no crash left out
	divide
	exhausted // nothing can tighten its bound
)

// node is some inputs and some fault sets, with a proved bound on their harm.
type node struct {
	bound  float64
	region *region // the inputs, or nil for a row
	row    int
	space  space.Space

	next   action
	method relax.Method
	split  relax.Split
	depth  int
	// inputCuts counts the cuts above it that were of the inputs.
	inputCuts int
	effort    float64 // an estimate of the work that would settle it, where there is one
}

// region is a box of inputs. All searches of a run share regions, and so share the work on the
// healthy network.
type region struct {
	box     models.Box
	around  relax.Healthy // holds over some box around this one
	healthy relax.Healthy // holds over this box; nil unless it was worth keeping
	halves  map[int][2]*region
}

func (r *region) halve(input int) [2]*region {
	if halves, known := r.halves[input]; known {
		return halves
	}
	around := r.around
	if r.healthy != nil {
		around = r.healthy
	}
	lower, upper := &region{box: slices.Clone(r.box), around: around}, &region{box: slices.Clone(r.box), around: around}
	middle := r.box[input].Mid()
	lower.box[input].Hi, upper.box[input].Lo = middle, middle
	if r.healthy != nil {
		if r.halves == nil {
			r.halves = map[int][2]*region{}
		}
		r.halves[input] = [2]*region{lower, upper}
	}
	return [2]*region{lower, upper}
}

// tree is the state of a branch and bound. Its open and closed nodes together cover every input
// and fault set that it was given, so the largest of their bounds holds at every moment.
type tree struct {
	open   queue[*node] // the worst first
	closed float64      // the largest bound of any closed node
	bytes  int          // that the open nodes hold
}

func newTree() tree {
	return tree{closed: math.Inf(-1), open: queue[*node]{before: func(a, b *node) bool { return a.bound > b.bound }}}
}

func (t *tree) push(n *node) {
	t.bytes += n.bytes()
	t.open.push(n)
}

func (t *tree) pop() *node {
	n := t.open.pop()
	t.bytes -= n.bytes()
	return n
}

func (t *tree) bound() float64 {
	if t.open.Len() == 0 {
		return t.closed
	}
	return max(t.closed, t.open.items[0].bound)
}

// put takes back a node after a step. A node whose bound is at most enough is closed.
func (t *tree) put(net *prepared.Network, n *node, enough float64) {
	switch {
	case n.bound <= enough || n.next == exhausted:
		t.closed = max(t.closed, n.bound)
	case n.next == divide:
		for _, part := range n.parts(net) {
			t.push(part)
		}
	default:
		t.push(n)
	}
}

// parts divides a node. Each part starts with the bound of the whole.
func (n *node) parts(net *prepared.Network) []*node {
	var parts []*node
	add := func(r *region, s space.Space) {
		parts = append(parts, &node{bound: n.bound, region: r, row: n.row, space: s, next: useLinear, method: n.method, depth: n.depth + 1})
	}
	switch n.split.Cut {
	case relax.CutInput:
		for _, half := range n.region.halve(n.split.Index) {
			add(half, n.space)
		}
	case relax.CutValue:
		for _, half := range n.space.Halve(n.split.Index) {
			add(n.region, half)
		}
	default:
		for _, part := range n.space.Split(net, n.split.Index, n.split.Chosen) {
			add(n.region, part)
		}
	}
	for _, part := range parts {
		if part.inputCuts = n.inputCuts; n.split.Cut == relax.CutInput {
			part.inputCuts++
		}
		part.effort = n.effort / float64(len(parts))
	}
	return parts
}

// queue is a priority queue.
type queue[T any] struct {
	items  []T
	before func(a, b T) bool
}

func (q *queue[T]) push(item T) { heap.Push(q, item) }
func (q *queue[T]) pop() T      { return heap.Pop(q).(T) }

// dropLastHalf takes out the items that would come last, at least one.
func (q *queue[T]) dropLastHalf() []T {
	sort.Sort(q) // a sorted list is still a heap
	dropped := slices.Clone(q.items[len(q.items)/2:])
	q.items = slices.Delete(q.items, len(q.items)/2, len(q.items))
	return dropped
}

func (q *queue[T]) Len() int           { return len(q.items) }
func (q *queue[T]) Less(i, j int) bool { return q.before(q.items[i], q.items[j]) }
func (q *queue[T]) Swap(i, j int)      { q.items[i], q.items[j] = q.items[j], q.items[i] }
func (q *queue[T]) Push(item any)      { q.items = append(q.items, item.(T)) }

func (q *queue[T]) Pop() any {
	last := len(q.items) - 1
	item := q.items[last]
	q.items = slices.Delete(q.items, last, last+1)
	return item
}
