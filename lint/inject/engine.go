package inject

import (
	"slices"

	"ftnet/internal/kernel"
	"ftnet/models"
)

// span is one fault set, and the lanes of a tile that it acts on.
type span[T kernel.Float] struct {
	trial    int64
	from, to int
	hits     []hit
	terms    []kernel.Term[T] // what each hit on a connection adds to a sum, in the order of hits
	// Layer l's hits on connections are hits[cuts[2l−2]:cuts[2l−1]], and those on neurons follow
	// up to cuts[2l].
	cuts []int
}

func (s *span[T]) connections(l int) []hit { return s.hits[s.cuts[2*l-2]:s.cuts[2*l-1]] }
func (s *span[T]) neurons(l int) []hit     { return s.hits[s.cuts[2*l-1]:s.cuts[2*l]] }
func (s *span[T]) whole() bool             { return s.to-s.from == lanes }

// index works out the cuts of freshly drawn hits, and their terms. A layer that is sure to be
// summed again in full needs none.
func (s *span[T]) index(net *models.Network) {
	s.cuts, s.terms = append(s.cuts[:0], 0), slices.Grow(s.terms[:0], len(s.hits))[:len(s.hits)]
	i := 0
	for l := 1; l <= len(net.Layers); l++ {
		if i < len(s.hits) && int(s.hits[i].layer) == l && s.hits[i].onConnection() {
			hits, _ := leading(s.hits[i:], func(h *hit) bool { return int(h.layer) == l && h.onConnection() })
			if layer := net.Layer(l); !s.whole() || !crowded(layer, hits) {
				listTerms(s.terms[i:], layer, hits)
			}
			i += len(hits)
		}
		s.cuts = append(s.cuts, i)
		for ; i < len(s.hits) && int(s.hits[i].layer) == l; i++ {
			s.terms[i] = kernel.Term[T]{To: s.hits[i].neuron}
		}
		s.cuts = append(s.cuts, i)
	}
}

func listTerms[T kernel.Float](terms []kernel.Term[T], layer *models.Layer, hits []hit) {
	for i := range hits {
		h, term := &hits[i], &terms[i]
		w := h.weight(layer)
		term.To, term.From, term.Weight, term.Offset = h.neuron, h.from, T(h.value-w), 0
		if h.effect == setSynapse {
			term.Weight, term.Offset = T(-w), T(w*h.value)
		}
	}
}

// stage is one layer of the tile under way.
type stage[T kernel.Float] struct {
	// values holds sums and then outputs: of every neuron if dense is set, else of those touched.
	values, changes []kernel.Neuron[T]
	dense           bool
	touched         []int32
	marked, moved   []bool
	active          []int32         // the neurons whose output changed
	broken          *brokenLayer[T] // made when first needed
}

// touch makes a neuron's values valid, starting from healthy.
func (s *stage[T]) touch(j int32, healthy []kernel.Neuron[T]) {
	if !s.dense && !s.marked[j] {
		s.marked[j], s.touched, s.values[j] = true, append(s.touched, j), healthy[j]
	}
}

func (s *stage[T]) reset() {
	for _, j := range s.touched {
		s.marked[j] = false
	}
	s.dense, s.touched, s.active = false, s.touched[:0], s.active[:0]
}

// engine takes a tile through the layers under faults. It propagates only changes: a layer's
// sums are the healthy ones plus the weighted changes of the neurons that moved. So whatever
// the faults leave alone costs nothing, and neither does a neuron that stays silent.
type engine[T kernel.Float] struct {
	*campaign[T]
	stages []stage[T] // by layer; stage 0, the inputs, never changes
	tile   *tile[T]

	// Scratch memory for sums that are done again.
	distances         *distances // made when first needed
	summer            summer
	lane, healthyLane []float64
	senders           []int32
}

func newEngine[T kernel.Float](c *campaign[T]) *engine[T] {
	e := &engine[T]{campaign: c, stages: make([]stage[T], len(c.net.Layers)+1)}
	for l, width := range c.net.Widths() {
		if l >= c.faulty {
			e.stages[l] = stage[T]{
				values: kernel.NewNeurons[T](width), changes: kernel.NewNeurons[T](width),
				marked: make([]bool, width), moved: kernel.NewFlags(width), active: make([]int32, 0, width),
			}
		}
	}
	return e
}

// run returns the change of each output, or nil if the faults changed nothing.
func (e *engine[T]) run(t *tile[T], spans []span[T]) []kernel.Neuron[T] {
	e.tile = t
	var signal kernel.Signal[T]
	first, last := e.faulty, len(e.stages)-1
	if sp := &spans[0]; e.onlyCrashes && len(spans) == 1 && len(sp.hits) == 1 { // most single crashes end here
		if first = int(sp.hits[0].layer); !t.sending[first][sp.hits[0].neuron] {
			return nil
		}
	}
	for l := first; l < last; l++ {
		s := &e.stages[l]
		s.reset()
		switch reached := len(signal.Active) > 0; {
		case reached && e.canRectify(l, spans):
			e.rectify(l, signal, spans)
		case !reached && e.onlyCrashes && spans[0].whole():
			signal = kernel.Signal[T]{Values: t.values[l], Active: e.listCrashes(l, &spans[0]), Negated: true}
			continue
		default:
			e.receive(l, signal, spans)
			e.respond(l, spans)
		}
		signal = kernel.Signal[T]{Values: s.changes, Active: s.active}
	}
	out := &e.stages[last]
	out.reset()
	if e.receive(last, signal, spans); out.dense {
		return out.values
	}
	return nil
}

// receive works out those of a layer's sums that are not the healthy ones.
func (e *engine[T]) receive(l int, signal kernel.Signal[T], spans []span[T]) {
	if e.onConnections && spans[0].whole() && e.shouldSumLayer(l, signal, &spans[0]) {
		e.sumLayer(l, signal, &spans[0])
		return
	}
	if s := &e.stages[l]; len(signal.Active) > 0 {
		s.dense = true
		e.weights[l].Add(s.values, e.tile.sums[l], signal)
	}
	if e.onConnections {
		e.breakConnections(l, spans)
	}
}

// canRectify reports whether a layer is of ReLUs whose outputs no fault needs to know.
func (e *engine[T]) canRectify(l int, spans []span[T]) bool {
	if e.net.Layer(l).Activation.Kind != models.ReLU || e.emulateOverflow {
		return false
	}
	for i := 0; i < len(spans) && !e.onlyCrashes; i++ {
		if sp := &spans[i]; len(sp.connections(l))+len(sp.connections(l+1)) > 0 || !e.neuronsOnlyCrash && len(sp.neurons(l)) > 0 {
			return false
		}
	}
	return true
}

// rectify does what receive and respond do, but finds only the changes.
func (e *engine[T]) rectify(l int, signal kernel.Signal[T], spans []span[T]) {
	s, healthy := &e.stages[l], e.tile.values[l]
	e.weights[l].Rectify(s.changes, e.tile.sums[l], signal, s.moved)
	for i := range spans {
		sp := &spans[i]
		for _, crash := range sp.terms[sp.cuts[2*l-1]:sp.cuts[2*l]] {
			j := crash.To
			if s.moved[j] = e.tile.sending[l][j] || s.moved[j] && !sp.whole(); s.moved[j] {
				changes := s.changes[j][sp.from:sp.to]
				for lane, value := range healthy[j][sp.from:sp.to] {
					changes[lane] = -value
				}
			}
		}
	}
	active, n := s.active[:len(s.moved)], 0
	for j, moved := range s.moved {
		active[n] = int32(j)
		n += count(moved)
	}
	s.active = active[:n]
}

// count compiles to no branch.
func count(yes bool) (n int) {
	if yes {
		n = 1
	}
	return n
}

// listCrashes serves the first layer that crashes: its changes are its healthy values, negated.
func (e *engine[T]) listCrashes(l int, sp *span[T]) []int32 {
	active, sending, n := e.stages[l].active[:len(e.stages[l].values)], e.tile.sending[l], 0
	for _, crash := range sp.terms[sp.cuts[2*l-1]:sp.cuts[2*l]] {
		active[n] = crash.To
		n += count(sending[crash.To])
	}
	return active[:n]
}

// respond turns a hidden layer's sums into outputs, applies its neuron faults, and finds what changed.
func (e *engine[T]) respond(l int, spans []span[T]) {
	s, activation, floor := &e.stages[l], e.net.Layer(l).Activation, kernel.NoFloor[T]()
	if activation.Kind == models.ReLU && e.neuronsOnlyCrash {
		floor = 0
	} else if s.dense {
		e.activate(activation, kernel.Flat(s.values))
	} else {
		for _, j := range s.touched {
			e.activate(activation, s.values[j][:])
		}
	}
	for i := range spans {
		hits := spans[i].neurons(l)
		for k := range hits {
			s.touch(hits[k].neuron, e.tile.values[l])
			e.breakNeuron(&hits[k], s.values[hits[k].neuron][spans[i].from:spans[i].to])
		}
	}
	neurons := e.all[:len(s.values)]
	if !s.dense {
		slices.Sort(s.touched) // the order of summing must not depend on which trials share the tile
		neurons = s.touched
	}
	s.active = kernel.Changes(s.changes, s.values, e.tile.values[l], neurons, floor, s.active)
}

func (e *engine[T]) activate(activation models.Activation, sums []T) {
	if e.emulateOverflow {
		for i, sum := range sums {
			sums[i] = T(overflow(float64(sum)))
		}
	}
	kernel.Activate(activation, sums, sums)
}

func (e *engine[T]) breakNeuron(h *hit, values []T) {
	switch {
	case h.effect == flipNeuron:
		flipAll(e.Format, values, h.flips, e.largestOutput[h.layer-1])
	case h.value == 0:
		clear(values)
	default:
		fill(values, T(h.value))
	}
}
