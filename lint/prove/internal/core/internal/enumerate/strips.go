package enumerate

import (
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/kernel"
)

// Most sets get their last crash from a state that many others share. Where only dense layers of
// ReLUs follow, those sets go to the logits in strips, whose products leave out silent neurons.

// stripsAtOnce go through a layer together, while its weights are in the cache.
const stripsAtOnce = 8

// StripsFrom is the first node from which all are dense layers of ReLUs, up to dense logits. It is
// past the last node if there is none.
func StripsFrom(net *prepared.Network) int {
	l, kind := net.Last(), models.Identity
	for l > Tail(net) && net.At(l).Dense != nil && net.Node(l).Activation.Kind == kind {
		l, kind = l-1, models.ReLU
	}
	return l + 1
}

// finisher is [strips] in either format.
type finisher interface {
	// finish visits the state that is being chosen at node l, with each of the crashes added.
	finish(l int, crashes []site, outputs, sums []float64)
	// collect adds the sums that the strips have had to those that the walk has seen.
	collect()
}

type strips[T kernel.Float] struct {
	*Enumerator
	nodes  []stripNode[T] // from Enumerator.stripsFrom on
	cost   int            // of a multiply-add, in halves
	logits []float64
}

type stripNode[T kernel.Float] struct {
	fan          func() *kernel.Fan[T]
	bias, parent []T
	spread       *kernel.Spread[T]
	strips       [stripsAtOnce]*kernel.Strip[T]
}

func newStrips[T kernel.Float](e *Enumerator, cost int, fan func(*prepared.Facts) func() *kernel.Fan[T]) finisher {
	s := &strips[T]{Enumerator: e, nodes: make([]stripNode[T], len(e.levels)), cost: cost, logits: make([]float64, e.net.Outputs())}
	for l := e.stripsFrom; l < len(s.nodes); l++ {
		node, n := &s.nodes[l], e.net.Width(l)
		node.fan, node.bias, node.parent, node.spread = fan(e.net.At(l)), kernel.NewRow[T](n), kernel.NewRow[T](n), kernel.NewSpread[T](n)
		for i, bias := range e.net.At(l).Offsets {
			node.bias[i] = T(bias)
		}
		for i := range node.strips {
			node.strips[i] = kernel.NewStrip[T](n)
		}
	}
	return s
}

// finisherFor is nil if the run cannot use strips.
func (e *Enumerator) finisherFor(run Run) finisher {
	switch {
	case run.Tracked || run.Node != e.net.Last() || e.stripsFrom > run.Node:
		return nil
	case run.Rough:
		if e.rough == nil {
			e.rough = newStrips(e, 1, func(f *prepared.Facts) func() *kernel.Fan[float32] { return f.RoughFan })
		}
		return e.rough
	default:
		if e.precise == nil {
			e.precise = newStrips(e, 2, func(f *prepared.Facts) func() *kernel.Fan[float64] { return f.Fan })
		}
		return e.precise
	}
}

// finalCrashes picks the neurons whose crash the state that is being chosen can still take.
func (e *Enumerator) finalCrashes(l int, sites []site, outputs []float64) []site {
	lv := &e.levels[l]
	lv.final = lv.final[:0]
	for _, s := range sites {
		if outputs[s.index] != 0 && lv.left[s.group] > 0 && !e.leftOut(s, outputs, nil) {
			lv.final = append(lv.final, s)
		}
	}
	e.meter.Charge(len(sites) * prepared.CostScalar)
	return lv.final
}

func (s *strips[T]) finish(l int, crashes []site, outputs, sums []float64) {
	last := s.net.Last()
	if l+1 == last {
		columns := s.net.At(last).Columns()
		for _, crash := range crashes {
			for k, weight := range columns.Row(int(crash.index)) {
				s.logits[k] = sums[k] - float64(outputs[crash.index]*weight)
			}
			s.visit(l, crash)
		}
		return
	}
	for i, sum := range sums {
		s.nodes[l+1].parent[i] = T(sum)
	}
	for len(crashes) > 0 && !s.halted() {
		some := crashes[:min(len(crashes), stripsAtOnce*kernel.StripRows)]
		crashes = crashes[len(some):]
		count := s.start(l+1, some, outputs)
		for k := l + 2; k <= last; k++ {
			s.pass(k, count)
		}
		for i, crash := range some {
			for k, sum := range s.nodes[last].strips[i/kernel.StripRows].Row(i % kernel.StripRows) {
				s.logits[k] = float64(sum) + s.net.At(last).Offsets[k]
			}
			s.visit(l, crash)
		}
	}
}

// start fills strips of node l from crashes in the node before, and counts them. The last crash
// also takes the rows that are left over.
func (s *strips[T]) start(l int, crashes []site, outputs []float64) (count int) {
	node := &s.nodes[l]
	fan := node.fan()
	var columns [kernel.StripRows][]T
	var lost [kernel.StripRows]T
	for ; count*kernel.StripRows < len(crashes); count++ {
		for r := range columns {
			j := int(crashes[min(count*kernel.StripRows+r, len(crashes)-1)].index)
			columns[r], lost[r] = fan.From(j), T(-outputs[j])
		}
		s.rectify(l, node.strips[count], node.parent, &columns, &lost)
	}
	return count
}

// pass takes the first strips of the node before l to node l.
func (s *strips[T]) pass(l, count int) {
	node, ones := &s.nodes[l], [kernel.StripRows]T{1, 1, 1, 1, 1, 1}
	fan := node.fan()
	for i, strip := range node.strips[:count] {
		from := s.nodes[l-1].strips[i]
		fan.Weigh(strip, from)
		s.meter.Charge(kernel.StripRows * from.Awake() * (len(node.bias) + prepared.CostScalar) * s.cost / 2)
		if l < s.net.Last() {
			var rows [kernel.StripRows][]T
			for r := range rows {
				rows[r] = strip.Row(r)
			}
			s.rectify(l, strip, node.bias, &rows, &ones)
		}
	}
}

func (s *strips[T]) rectify(l int, strip *kernel.Strip[T], base []T, terms *[kernel.StripRows][]T, scales *[kernel.StripRows]T) {
	strip.Rectify(base, terms, scales, s.nodes[l].spread)
	for _, p := range s.run.Space.Pinned {
		for r := 0; r < kernel.StripRows && p.Node == l; r++ {
			clear(strip.Row(r)[p.Neuron*s.levels[l].plane:][:s.levels[l].plane])
		}
	}
	s.meter.Charge(prepared.CostCall + kernel.StripRows*len(base)*s.cost)
}

func (s *strips[T]) visit(l int, crash site) {
	seen, lv := s.levels[s.net.Last()].seen, &s.levels[l]
	for k, logit := range s.logits {
		if logit < seen.Lo[k] {
			seen.Lo[k] = logit
		}
		if logit > seen.Hi[k] {
			seen.Hi[k] = logit
		}
	}
	lv.path = append(lv.path, crash)
	s.run.Visit(s.logits, nil, lv.path)
	lv.path = lv.path[:len(lv.path)-1]
	s.meter.Charge(prepared.CostInterval + len(s.logits)*prepared.CostActivation)
}

func (s *strips[T]) collect() {
	for l := s.stripsFrom; l < s.net.Last(); l++ {
		seen, spread := s.levels[l].seen, s.nodes[l].spread
		for i := range seen.Lo {
			seen.Lo[i], seen.Hi[i] = min(seen.Lo[i], float64(spread.Lo[i])), max(seen.Hi[i], float64(spread.Hi[i]))
		}
		spread.Empty()
	}
}
