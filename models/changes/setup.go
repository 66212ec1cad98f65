package changes

import (
	"slices"
	"unsafe"

	"ftnet/internal/parallel"
	"ftnet/models"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

// Scope says what a campaign's fault sets can hold. The less it allows, the less is kept and checked.
type Scope struct {
	// By node, from 0: whether its stored values or connections can be hit, and whether its neurons can.
	Sums, Neurons []bool
	// NeuronsOnlyCrash says that every hit on a neuron sets it to 0.
	NeuronsOnlyCrash bool
	// Wild says that a faulty value may be far larger than any healthy one.
	Wild bool
	// Codings has, by node, how its values are held, if any bits flip. Sums then overflow as float32's do.
	Codings []models.Coding
}

// Setup is what the evaluators of one campaign share.
type Setup[T kernel.Float] struct {
	*Layout[T]
	Scope
	steps []step[T]

	// start is the last node of the inputs' scaling. Up to there nothing fails, and rows are
	// evaluated in float64, so that it makes no difference whether a file holds the scaling.
	start int
	// live lists the nodes whose values can change.
	live                 []int
	changeable, summed   []bool // by stage: its values can change; its sums can
	kept, sendsToWeights []bool // by stage: tiles hold its values; they know which of them are 0
	// relative says that the last node is dense and works out only its changes, which a large
	// output then does not round.
	relative bool
	// exactStart says that a radial layer takes the start's values in float64.
	exactStart bool

	onSums, onlyCrashes, emulateOverflow bool

	peaks peaks
	tame  []float64 // by stage, a magnitude above which a value is far from any healthy one
}

// Setup lays out the operators side by side, before any evaluator would have to wait for one.
func (l *Layout[T]) Setup(scope Scope) *Setup[T] {
	s := &Setup[T]{Layout: l, Scope: scope, steps: make([]step[T], len(l.nodes)), onSums: slices.Contains(scope.Sums, true)}
	s.emulateOverflow = !single[T]() && scope.Codings != nil
	s.NeuronsOnlyCrash = s.NeuronsOnlyCrash && !s.emulateOverflow
	s.onlyCrashes = s.NeuronsOnlyCrash && !s.onSums
	s.relative = l.nodes[l.last()].dense != nil && !scope.Neurons[l.last()]
	s.findLive()
	s.findStart()
	parallel.For(2*(l.last()-s.start), func(_, job int) {
		if i := s.start + 1 + job/2; job%2 == 0 {
			s.steps[i] = l.nodes[i].step()
		} else if single[T]() {
			l.nodes[i].reach()
		}
	})
	return s
}

func single[T kernel.Float]() bool { return unsafe.Sizeof(T(0)) == 4 }

func (s *Setup[T]) findLive() {
	stages := len(s.widths)
	s.changeable, s.summed, s.kept, s.sendsToWeights = make([]bool, stages), make([]bool, stages), make([]bool, stages), make([]bool, stages)
	for i := range s.nodes {
		n := &s.nodes[i]
		reached := slices.ContainsFunc(n.From, func(from int) bool { return s.changeable[from] })
		s.summed[i] = reached || s.Sums[i]
		s.changeable[i] = s.summed[i] || s.Neurons[i]
		if s.changeable[i] {
			s.live, s.kept[i] = append(s.live, i), true
		}
		if i > 0 {
			s.changeable[n.inlet] = reached
			s.kept[n.inlet] = s.kept[n.inlet] || s.summed[i]
			s.sendsToWeights[n.inlet] = s.sendsToWeights[n.inlet] || s.weighs(i)
		}
	}
	s.kept[s.last()] = true
}

func (s *Setup[T]) findStart() {
	farthestReader := 0
	for i := 1; i < s.last() && !s.weighs(i) && !s.changeable[i]; i++ {
		farthestReader = max(farthestReader, slices.Max(s.nodes[i-1].readers))
		if farthestReader <= i {
			s.start = i
		}
	}
	s.exactStart = !s.changeable[s.start] && slices.ContainsFunc(s.nodes[s.start].readers, func(i int) bool {
		_, radial := s.nodes[i].Op.(*op.Radial)
		return radial
	})
}

// OnlyCrashes reports whether every fault is a neuron that outputs 0.
func (s *Setup[T]) OnlyCrashes() bool { return s.onlyCrashes }

// Live lists, in order, the nodes whose values can change. A tile has their healthy values.
func (s *Setup[T]) Live() []int { return s.live }
