package byrow

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"ftnet/models"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

// step is an operator laid out for cells. Both methods write the walker's sums, which are 0
// before, and widen the stage's extents to hold what they wrote.
type step[T kernel.Cell] interface {
	// Afresh works out all the sums themselves.
	Afresh(w *walker[T], s *stage)
	// Follow works out what the faults do to them. On the blank row it serves only a node with
	// faults of its own, and gives all the sums themselves.
	Follow(w *walker[T], s *stage) result
}

// result is what a step has written.
type result uint8

const (
	relative result = iota // how the sums change
	absolute               // the sums themselves
	settled                // no sums, but the stage's own changes, some of which are not 0
	still                  // nothing
)

func settledIf(moved bool) result {
	if moved {
		return settled
	}
	return still
}

// program is what a network's stages do, in one type of cell.
type program[T kernel.Cell] struct {
	*Network
	steps     []step[T] // by stage
	responses []response[T]
	zeros     []kernel.Block[T]
	nothing   *healthy[T] // the blank row
	readers   [][]int     // by node
}

var errNotInteger = errors.New("it is not a step of integer arithmetic")

func build[T kernel.Cell](n *Network) error {
	p := &program[T]{Network: n, readers: n.net.Readers()}
	n.stageOf = make([]*stage, len(n.parts))
	for _, i := range n.nodes[front] {
		if slices.ContainsFunc(p.readers[i], func(reader int) bool { return n.parts[reader] == middle }) {
			p.add(&stage{shape: p.wanted(i), sums: i, node: i, coding: p.codingOf(i)}, entry[T]{})
		}
	}
	for _, i := range n.nodes[middle] {
		if n.stageOf[i] != nil {
			continue
		}
		if err := p.addNode(i); err != nil {
			return fmt.Errorf("%s: %w", n.net.NodeLabel(i), err)
		}
	}
	for _, s := range n.stages {
		if s.node == n.last() || s.node >= 0 && slices.ContainsFunc(p.readers[s.node], func(reader int) bool { return n.parts[reader] == back }) {
			n.exits = append(n.exits, s)
		}
	}
	p.zeros = kernel.NewBlocks[T](n.largest)
	p.nothing = &healthy[T]{sums: slices.Repeat([][]kernel.Block[T]{p.zeros}, len(n.stages))}
	p.nothing.values = p.nothing.sums
	n.newCore = func(e *Evaluator) core { return p.newWalker(e) }
	n.program = p
	return nil
}

func (p *program[T]) codingOf(i int) models.Coding {
	if !p.integer {
		return models.Coding{Scale: 1}
	}
	coding, _ := p.net.Coding(i)
	return coding
}

// wanted is the shape in which node i's first reader takes it.
func (p *program[T]) wanted(i int) shape {
	places := 1
	if i > 0 {
		places = max(p.net.Node(i).Plane, 1)
	}
	if len(p.readers[i]) > 0 && len(p.net.Node(p.readers[i][0]).From) == 1 {
		switch o := p.net.Node(p.readers[i][0]).Op.(type) {
		case *op.Conv:
			places = area(o.Map)
		case *op.MaxPool:
			places = area(o.Map)
		case *op.AvgPool:
			places = area(o.Map)
		case *op.Dense:
			places = 1
		}
	}
	return shape{places, p.net.Width(i) / places}
}

func (p *program[T]) add(s *stage, own step[T]) *stage {
	s.index, s.blockBytes = len(p.stages), int(unsafe.Sizeof(kernel.Block[T]{}))
	for _, source := range s.from {
		source.lastReader = s.index
	}
	if s.node >= 0 {
		p.stageOf[s.sums], p.stageOf[s.node] = s, s
	}
	p.stages, p.steps, p.responses = append(p.stages, s), append(p.steps, own), append(p.responses, p.newResponse(s))
	p.largest = max(p.largest, s.size()+s.blocks())
	return s
}

// joined has the values of some stages, one after another, in a shape.
func (p *program[T]) joined(sources []*stage, want shape) *stage {
	if len(sources) == 1 && sources[0].shape == want {
		return sources[0]
	}
	s := &stage{shape: want, from: sources, sums: -1, node: -1, coding: sources[0].coding}
	return p.add(s, newCopier[T](s, op.Copy(want.width())))
}

func (p *program[T]) addNode(i int) error {
	s := &stage{sums: i, node: i}
	if readers := p.readers[i]; len(readers) == 1 && isFloatMean(p.net.Node(readers[0])) && p.net.Node(readers[0]).From[0] == i {
		s.sums, s.node = readers[0], readers[0] // it computes with the pool's inputs alone
	}
	for _, from := range p.net.Node(i).From {
		if p.stageOf[from] == nil || p.stageOf[from].node != from || p.stageOf[from].coding.Scale == 0 {
			return errNotInteger
		}
		s.from = append(s.from, p.stageOf[from])
	}
	if readers := p.readers[i]; p.integer && len(readers) == 1 && len(p.net.Node(readers[0]).From) == 1 {
		if r, ok := p.net.Node(readers[0]).Op.(*op.Requantise); ok {
			s.node, s.requantise = readers[0], r
		}
	}
	s.coding = p.codingOf(s.node)
	if p.integer && !p.isIntegerStep(s) {
		return errNotInteger
	}
	own, err := p.newStep(s, p.net.Node(s.sums).Op)
	if err == nil {
		p.add(s, own)
	}
	return err
}

func isFloatMean(node *models.Node) bool {
	_, ok := node.Op.(*op.Mean32)
	return ok
}

func (p *program[T]) isIntegerStep(s *stage) bool {
	node := p.net.Node(s.sums)
	if kind := p.net.Node(s.node).Activation.Kind; kind != models.Identity && kind != models.ReLU {
		return false
	}
	coding, alike := p.codingOfSources(s.sums)
	switch o := node.Op.(type) {
	case *op.Dense, *op.Conv, *op.AvgPool:
		return alike && s.requantise != nil && !node.Activates()
	case *op.MaxPool, *op.Select:
		return alike && s.requantise == nil
	case *op.Lookup:
		return alike && s.requantise == nil && o.From == coding
	case *op.IntegerAdd, *op.Mean32:
		return s.requantise == nil
	}
	return false
}

// newStep also gives the stage its shape, and sources in the shapes that it needs.
func (p *program[T]) newStep(s *stage, o models.Op) (step[T], error) {
	slide := func(w *op.Window, channels, filters int) {
		s.from, s.shape = []*stage{p.joined(s.from, shape{area(w.Map), channels})}, shape{area(w.Places()), filters}
	}
	switch o := o.(type) {
	case *op.Conv:
		slide(&o.Window, o.Channels, o.Filters)
		return newLayer[T](s, o)
	case *op.Dense:
		if len(s.from) > 1 {
			s.from = []*stage{p.joined(s.from, shape{1, o.In})}
		}
		s.shape = shape{1, o.Out}
		source := s.from[0]
		return newLayer[T](s, &op.Conv{Window: *across(source.places), Channels: source.channels, Filters: o.Out, Groups: 1, Weights: o.Weights, Bias: o.Bias})
	case *op.AvgPool:
		slide(&o.Window, o.Channels, o.Channels)
		return newBlend[T](s, o, &o.Window)
	case *op.MaxPool:
		slide(&o.Window, o.Channels, o.Channels)
		return newMaxPool[T](s, o), nil
	case *op.Select:
		s.shape = p.wanted(s.node)
		return newCopier[T](s, o), nil
	case *op.Add, *op.Scale, *op.BatchNorm:
		if p.alignSources(s, o) {
			return newBlend[T](s, o.(models.Linear), inPlace(s.places))
		}
	case *op.Lookup, *op.IntegerAdd:
		if p.alignSources(s, o) {
			if own, ok := any(newLookup(s, o, p.net.Node(s.node).Activation.Kind == models.ReLU)).(step[T]); ok {
				return own, nil
			}
		}
	}
	s.shape = p.wanted(s.node)
	return whole[T]{}, nil
}

// alignSources gives a stage and all its sources one shape, if each is as wide as the operator's output.
func (p *program[T]) alignSources(s *stage, o models.Op) bool {
	_, out := o.Size()
	if slices.ContainsFunc(s.from, func(source *stage) bool { return source.width() != out }) {
		return false
	}
	s.shape = s.from[0].shape
	for k, source := range s.from {
		s.from[k] = p.joined([]*stage{source}, s.shape)
	}
	return true
}

// response turns a stage's sums into its values.
type response[T kernel.Cell] struct {
	vector *kernel.Response[T]
	// Where vector only clamps, one of these may come first.
	activation *models.Activation
	byCell     *op.Requantise

	same *kernel.Response[T] // leaves sums as they are
}

func (p *program[T]) newResponse(s *stage) (r response[T]) {
	top, limit := math.Inf(1), math.Inf(1)
	if p.integer {
		top = math.MaxInt32
	} else if p.overflows {
		limit = math.MaxFloat32
	}
	lo, hi := -top, top
	r.same = kernel.NewClamp(s.channels, T(lo), T(hi), T(top))
	if s.node < 0 || p.parts[s.node] == front {
		r.vector = r.same
		return r
	}
	switch a := &p.net.Node(s.node).Activation; a.Kind {
	case models.Identity:
	case models.ReLU:
		lo = 0
	case models.ReLU6, models.Hardtanh:
		lo, hi = a.Min, a.Max
	default:
		r.activation = a
	}
	r.vector = kernel.NewClamp(s.channels, T(lo), T(hi), T(min(limit, top)))
	if s.requantise == nil {
		return r
	}
	if vector := requantiser(s, lo == 0); vector != nil {
		r.vector = any(vector).(*kernel.Response[T])
	} else {
		r.byCell = s.requantise
	}
	return r
}

// requantiser returns nil unless each channel has one multiplier that the kernel can apply.
func requantiser(s *stage, rectified bool) *kernel.Response[int32] {
	r, multipliers := s.requantise, make([]models.Multiplier, s.channels)
	if !unitsByChannel(s) || rectified && r.Lo < r.To.Zero || slices.ContainsFunc(r.Units, func(u op.Unit) bool { return u.Count != 0 }) {
		return nil
	}
	for channel := range multipliers {
		multipliers[channel] = r.UnitOf(channel * s.places).Multiplier
	}
	return kernel.NewRequantiser(multipliers, r.Lo-r.To.Zero, r.Hi-r.To.Zero)
}

func unitsByChannel(s *stage) bool {
	r := s.requantise
	if r == nil || len(r.Units) == 1 || max(r.Plane, 1)%s.places == 0 {
		return true
	}
	for j := range s.width() {
		if *r.UnitOf(j) != *r.UnitOf(j - j%s.places) {
			return false
		}
	}
	return true
}
