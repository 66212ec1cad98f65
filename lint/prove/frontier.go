package prove

import (
	"container/heap"
	"math"
	"slices"
	"sort"

	"ftnet/lint/prove/internal/core"
	"ftnet/lint/prove/internal/core/prepared"
)

// action is what a case needs next. A first case goes through them in this order, cheapest first.
type action uint8

const (
	useIntervals action = iota
	useAttack
	useLinear
	useTunedRanges // for a region of many inputs
	useListing
	useTracking     // a listing in which each set has its own share of the target's rounding
	useExactListing // with no crash left out
	divide
	exhausted // nothing can tighten its bound
)

// openCase is a case, with the plan for it.
type openCase struct {
	*core.Case
	next   action
	method core.Method
	split  core.Split
	depth  int
	// precise says that a listing in float32 has left it open.
	precise bool
	// These count the cuts above it that were of the inputs, and of a neuron's output.
	inputCuts, outputCuts int
	effort                float64 // an estimate of the work that would settle it, where there is one
}

// frontier is the cases of a cover that are still worked on. The cover's bound never depends on it.
type frontier struct {
	open   queue[*openCase] // the worst first
	closed float64          // the largest bound of any case that was given up or closed
	bytes  int              // that the open cases hold
}

func newFrontier() frontier {
	return frontier{closed: math.Inf(-1), open: queue[*openCase]{before: func(a, b *openCase) bool { return a.Bound() > b.Bound() }}}
}

func (f *frontier) push(c *openCase) {
	f.bytes += c.bytes()
	f.open.push(c)
}

func (f *frontier) pop() *openCase {
	c := f.open.pop()
	f.bytes -= c.bytes()
	return c
}

// next is the worst case until the open ones hold more than room. It is then one of the latest and easiest, so that
// a proof, which must close them all, goes on in that memory.
func (f *frontier) next(room int) *openCase {
	if f.bytes <= room {
		return f.pop()
	}
	c := f.open.Pop().(*openCase)
	f.bytes -= c.bytes()
	return c
}

// worst is the largest bound of any open case.
func (f *frontier) worst() float64 {
	if f.open.Len() == 0 {
		return math.Inf(-1)
	}
	return f.open.items[0].Bound()
}

// put takes back a case after a step. A case whose bound is at most enough is closed.
func (f *frontier) put(net *prepared.Network, c *openCase, enough float64) {
	c.Commit()
	var parts []*core.Case
	if c.next == divide && c.Bound() > enough {
		parts = c.Divide(net, c.split)
	}
	for _, part := range parts {
		open := &openCase{Case: part, next: useLinear, method: c.method, depth: c.depth + 1, inputCuts: c.inputCuts, outputCuts: c.outputCuts, effort: c.effort / float64(len(parts))}
		switch c.split.Cut {
		case core.CutInput:
			open.inputCuts++
		case core.CutOutput:
			open.outputCuts++
		}
		f.push(open)
	}
	switch {
	case parts != nil:
	case c.Bound() <= enough || c.next >= divide:
		f.closed = max(f.closed, c.Bound())
	default:
		f.push(c)
	}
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
