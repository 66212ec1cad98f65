package changes

import (
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/kernel"
)

// Evaluator takes tiles through the network on one goroutine.
type Evaluator[T kernel.Float] struct {
	*Setup[T]
	stages []stage[T]
	tile   *Tile[T] // the one under way

	// Scratch memory.
	scratch, observed *Tile[T]
	scaling           *batch.Tile[float64]
	inputs            []float64
	senders           []int32
	terms             []kernel.Term[T]
	row               []models.Term
	rows64            rowMemory[float64]
	afresh            afresh
}

// NewEvaluator allocates a few times the memory of a tile.
func (s *Setup[T]) NewEvaluator() *Evaluator[T] {
	e := &Evaluator[T]{
		Setup: s, stages: make([]stage[T], len(s.widths)),
		scratch: s.newTile(true), scaling: s.batched.NewTile(), senders: make([]int32, len(s.all)),
	}
	for i, width := range s.widths {
		if s.changeable[i] {
			e.stages[i] = newStage[T](width)
		}
	}
	return e
}

// Run returns the change of each logit under spans that share no lane, or nil if they changed
// nothing. The caller may overwrite it. [Setup.Gather] must have been called, and
// [Evaluator.Release] must be before a span of a whole tile gets other hits.
func (e *Evaluator[T]) Run(t *Tile[T], spans []Span[T]) []kernel.Neuron[T] {
	e.tile = t
	first, last := 0, e.last()
	if sp := &spans[0]; len(spans) == 1 {
		first = sp.first
		if e.onlyCrashes && len(sp.Hits) == 1 && !sp.Hits[0].Channel && t.Silent(first, int(sp.Hits[0].To)) {
			return nil // most single crashes end here
		}
	}
	for _, i := range e.live {
		n, s := &e.nodes[i], &e.stages[i]
		s.reset()
		if i < first {
			continue
		}
		if len(n.From) > 1 {
			e.join(n)
		}
		switch reached := i > 0 && e.stages[n.inlet].disturbed(); {
		case !reached && len(spans) == 1 && spans[0].cuts[i] == cuts{}:
		case reached && e.canRectify(i, spans):
			e.rectify(i, spans)
		case !reached && e.onlyCrashes && n.feedsDense && spans[0].whole():
			e.listCrashes(i, &spans[0])
		default:
			if reached || e.Sums[i] {
				e.steps[i].Receive(e, i, spans)
			}
			if i < last || !e.relative {
				e.respond(i, spans)
			}
		}
	}
	return e.outputChanges()
}

func (e *Evaluator[T]) outputChanges() []kernel.Neuron[T] {
	out := &e.stages[e.last()]
	switch {
	case e.relative && (out.full || len(out.touched) > 0):
		out.touchAll(e.zeros)
		return out.values
	case e.relative || !out.disturbed():
		return nil
	}
	for j := 0; j < len(out.changes) && !out.full; j++ {
		if !out.marked[j] {
			out.changes[j] = kernel.Neuron[T]{}
		}
	}
	return out.changes
}

// Outputs is the logits themselves, after a Run that changed them, in a scope where the last node's
// neurons can fail.
func (e *Evaluator[T]) Outputs() []kernel.Neuron[T] {
	out := &e.stages[e.last()]
	out.touchAll(e.tile.values[e.last()])
	return out.values
}

// listCrashes serves a node whose only changes are crashes: they are its healthy values, negated.
func (e *Evaluator[T]) listCrashes(i int, sp *Span[T]) {
	s := &e.stages[i]
	active, sending, n := s.active[:len(s.values)], e.tile.sending[i], 0
	for _, crash := range part(sp.terms, sp.cuts[i].neurons) {
		active[n] = crash.To
		n += count(sending[crash.To])
	}
	s.signal = kernel.Signal[T]{Values: e.tile.values[i], Active: active[:n], Negated: true}
}

// respond turns a node's sums into outputs, applies its neuron faults, and finds what changed.
func (e *Evaluator[T]) respond(i int, spans []Span[T]) {
	s, activation, floor := &e.stages[i], e.nodes[i].Activation, kernel.NoFloor[T]()
	switch {
	case activation.Kind == models.ReLU && !e.emulateOverflow && (e.NeuronsOnlyCrash || !hitsNeurons(i, spans)):
		floor = 0
	case activation.Kind == models.Identity && !e.emulateOverflow:
	case s.full:
		e.activate(activation, kernel.Flat(s.values))
	default:
		for _, j := range s.touched {
			e.activate(activation, s.values[j][:])
		}
	}
	for n := range spans {
		sp := &spans[n]
		hits := sp.neurons(i)
		for k := range hits {
			for j, end := hits[k].Neurons(e.net); j < end; j++ {
				s.touch(j, e.tile.values[i])
				if hits[k].Kind != ShiftNeuron {
					e.breakNeuron(&hits[k], s.values[j][sp.From:sp.To])
					continue
				}
				for lane := sp.From; lane < sp.To; lane++ {
					s.values[j][lane] += sp.Shifts[int(j)%len(sp.Shifts)][lane]
				}
			}
		}
	}
	neurons := e.all[:len(s.values)]
	if !s.full {
		if len(s.touched) > 1 {
			s.order()
		}
		neurons = s.touched
	}
	s.signal = kernel.Signal[T]{Values: s.changes, Active: kernel.Changes(s.changes, s.values, e.tile.values[i], neurons, floor, s.active)}
}

func hitsNeurons[T kernel.Float](i int, spans []Span[T]) bool {
	for n := range spans {
		if spans[n].cuts[i].neurons[1] > 0 {
			return true
		}
	}
	return false
}

func (e *Evaluator[T]) activate(activation models.Activation, sums []T) {
	if e.emulateOverflow {
		for i, sum := range sums {
			sums[i] = T(Overflow(float64(sum)))
		}
	}
	kernel.Activate(activation, sums, sums)
}

func (e *Evaluator[T]) breakNeuron(h *Hit, values []T) {
	switch {
	case h.Kind == FlipNeuron:
		models.FlipAll(e.Codings[h.Node], values, h.Flips)
	case h.Value == 0:
		clear(values)
	default:
		fill(values, T(h.Value))
	}
}

// shiftByBiases adds to a node's sums what its faulty biases differ by. Each serves plane neurons.
func (e *Evaluator[T]) shiftByBiases(i int, biases []float64, plane int32, spans []Span[T]) {
	s := &e.stages[i]
	for n := range spans {
		sp := &spans[n]
		for _, h := range sp.biases(i) {
			shift := T(h.Value - biases[h.To])
			for j := h.To * plane; j < (h.To+1)*plane; j++ {
				s.touch(j, e.tile.sums[i])
				for lane := sp.From; lane < sp.To; lane++ {
					s.values[j][lane] += shift
				}
			}
		}
	}
}

// addTerms is [kernel.AddTerms] in a span's lanes.
func addTerms[T kernel.Float](sums, senders []kernel.Neuron[T], terms []kernel.Term[T], sp *Span[T]) {
	if sp.whole() {
		kernel.AddTerms(sums, senders, terms)
		return
	}
	if lane := sp.From; sp.To == lane+1 {
		for _, term := range terms {
			sums[term.To][lane] += term.Weight*senders[term.From][lane] + term.Offset
		}
		return
	}
	for _, term := range terms {
		to := sums[term.To][sp.From:sp.To]
		for lane, x := range senders[term.From][sp.From:sp.To] {
			to[lane] += term.Weight*x + term.Offset
		}
	}
}
