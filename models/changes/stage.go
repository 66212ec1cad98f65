package changes

import (
	"slices"

	"ftnet/models/kernel"
)

// stage is one node of the tile under way, or what a node with several sources receives.
type stage[T kernel.Float] struct {
	// values holds sums and then outputs: of every neuron if full is set, else of those touched.
	values, changes []kernel.Neuron[T]
	full            bool
	touched         []int32
	marked, moved   []bool
	active          []int32 // room for the signal's list
	// signal has the changes of the neurons whose output moved, in order.
	signal kernel.Signal[T]

	// These are made when first needed.
	broken    *brokenLayer[T]
	distances *distances[T]
	edit      edit[T]
}

func newStage[T kernel.Float](width int) stage[T] {
	return stage[T]{
		values: kernel.NewNeurons[T](width), changes: kernel.NewNeurons[T](width),
		marked: make([]bool, width), moved: kernel.NewFlags(width), active: make([]int32, 0, width),
	}
}

func (s *stage[T]) disturbed() bool { return len(s.signal.Active) > 0 }

// mark lists a neuron as touched, and reports whether its values have yet to be set.
func (s *stage[T]) mark(j int32) bool {
	if s.full || s.marked[j] {
		return false
	}
	s.marked[j], s.touched = true, append(s.touched, j)
	return true
}

// touch makes a neuron's values valid, starting from healthy.
func (s *stage[T]) touch(j int32, healthy []kernel.Neuron[T]) {
	if s.mark(j) {
		s.values[j] = healthy[j]
	}
}

// touchAll is touch for every neuron.
func (s *stage[T]) touchAll(healthy []kernel.Neuron[T]) {
	switch {
	case s.full:
	case len(s.touched) == 0:
		copy(s.values, healthy)
	default:
		for j, marked := range s.marked {
			if !marked {
				s.values[j] = healthy[j]
			}
		}
	}
	s.full = true
}

// order sorts the touched neurons, since the order of summing must not depend on which trials
// share the tile.
func (s *stage[T]) order() {
	if len(s.touched) < len(s.marked)/32 {
		slices.Sort(s.touched)
		return
	}
	s.touched = s.touched[:0]
	for j, marked := range s.marked {
		if marked {
			s.touched = append(s.touched, int32(j))
		}
	}
}

func (s *stage[T]) reset() {
	for _, j := range s.touched {
		s.marked[j] = false
	}
	s.full, s.touched, s.signal.Active = false, s.touched[:0], nil
}

// received is all that node i receives under the faults.
func (e *Evaluator[T]) received(i int) []kernel.Neuron[T] {
	inlet := e.nodes[i].inlet
	before := &e.stages[inlet]
	if !before.disturbed() {
		return e.tile.values[inlet]
	}
	before.touchAll(e.tile.values[inlet])
	return before.values
}

// sendersOf is what node i receives under the faults, of which only the terms' senders are valid.
func (e *Evaluator[T]) sendersOf(i int, terms []kernel.Term[T]) []kernel.Neuron[T] {
	inlet := e.nodes[i].inlet
	before, healthy := &e.stages[inlet], e.tile.values[inlet]
	if !before.disturbed() {
		return healthy
	}
	for k := 0; k < len(terms) && !before.full; k++ {
		before.touch(terms[k].From, healthy)
	}
	return before.values
}

// join gathers the changes of a node's several sources.
func (e *Evaluator[T]) join(n *node[T]) {
	s, offset := &e.stages[n.inlet], int32(0)
	s.reset()
	for _, from := range n.From {
		source := &e.stages[from]
		for _, j := range source.signal.Active {
			s.mark(offset + j)
			s.values[offset+j], s.changes[offset+j] = source.values[j], source.changes[j]
		}
		offset += int32(e.widths[from])
	}
	s.signal = kernel.Signal[T]{Values: s.changes, Active: append(s.active[:0], s.touched...)}
}
