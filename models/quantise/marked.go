// Package quantise makes integer networks: of a float network and some rows, or of a network whose
// file marks where values are rounded to codes.
package quantise

import (
	"errors"
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/op"
)

// Marked returns the integer network that a network stands for whose weights have codings, and whose
// [Mark] nodes say where values become codes. What lies between two marks must be one
// operation of an integer runtime. A hidden layer whose least code stands for 0 counts as a ReLU,
// since quantisers drop those that change nothing.
func Marked(net *models.Network, rounding models.Rounding) (*models.Network, error) {
	return lower(joined(net), rounding, true)
}

// target is the codes that a mark makes of values, which are clipped first.
type target struct {
	Mark
	limits models.Interval
	// activated says that an activation follows the mark.
	activated bool
}

func (t target) clips() bool          { return t.limits != models.Everything() }
func (t target) code(x float64) int32 { return t.Code(t.limits.Clamp(x)) }

// ends is the least and the greatest code.
func (t target) ends() (lo, hi int32) { return t.code(math.Inf(-1)), t.code(math.Inf(1)) }

// requestsPerStep keeps a small file from asking for a vast network, by quantising joins in many ways.
const requestsPerStep = 4

type request struct {
	step int
	target
}

// lowering builds the integer network. Each mark asks for its codes from the steps that lead to it.
type lowering struct {
	*models.Network
	rounding models.Rounding
	fromFile bool   // the marks are a file's, and not those of [Network]
	steps    []step // from 1, as nodes are
	nodes    []int  // that holds each step's values, or 0 for a step between marks
	served   map[request]int
	summed   map[int]bool
}

func lower(net *models.Network, rounding models.Rounding, fromFile bool) (*models.Network, error) {
	l := &lowering{Network: &models.Network{InputShape: net.InputShape, Head: net.Head}, rounding: rounding, fromFile: fromFile,
		steps: split(net), served: map[request]int{}, summed: map[int]bool{}}
	l.nodes = make([]int, len(l.steps))
	for i := 1; i < len(l.steps); i++ {
		if err := l.place(i); err != nil {
			return nil, err
		}
	}
	l.prune(l.nodes[len(l.steps)-1])
	if !l.Integer() {
		return nil, errors.New("no layer has quantised inputs, weights and outputs")
	}
	if !net.Head.None() { // the last node says how the head is computed
		own, was := &l.Node(len(l.Nodes)).File, net.Node(len(net.Nodes)).File
		own.Activation, own.Steepest, own.HeadConstants, own.Folded = was.Activation, was.Steepest, was.HeadConstants, was.Folded
	}
	return l.Network, l.Validate()
}

// ErrFloat is wrapped by the error for an operation that computes in floating point among integer ones.
var ErrFloat = errors.New("float layers cannot be mixed with integer ones")

// add appends a node that stands for a step.
func (l *lowering) add(s *step, o models.Op, from ...int) int {
	l.Nodes = append(l.Nodes, models.Node{Name: s.Name, Op: o, From: from, Plane: s.Plane, Activation: models.NewActivation(models.Identity)})
	return len(l.Nodes)
}

// place adds the nodes of a step, unless it has to wait for a mark to ask for them.
func (l *lowering) place(i int) (err error) {
	s := &l.steps[i]
	var from []int
	for _, earlier := range s.From {
		if l.nodes[earlier] > 0 {
			from = append(from, l.nodes[earlier])
		}
	}
	switch mark, marks := s.Op.(*Mark); {
	case marks:
		t := target{Mark: *mark, limits: models.Everything()}
		t.activated = len(s.readers) == 1 && (l.steps[s.readers[0]].Op == nil || l.steps[s.readers[0]].Op.Role() == models.Activates)
		l.nodes[i], err = l.codes(s.From[0], t)
	case s.copies() && len(from) == len(s.From) && l.sameCoding(from):
		l.nodes[i] = l.add(s, s.Op, from...)
	case s.beforeMark && (s.afterMark || s.copies()):
	default:
		l.nodes[i], err = l.outside(s)
	}
	return err
}

func (l *lowering) sameCoding(nodes []int) bool {
	first, coded := l.Coding(nodes[0])
	return coded && !slices.ContainsFunc(nodes, func(node int) bool {
		c, _ := l.Coding(node)
		return c != first
	})
}

// outside adds a step that comes before the first codes, or after the last.
func (l *lowering) outside(s *step) (int, error) {
	from := make([]int, len(s.From))
	for k, earlier := range s.From {
		node, err := l.floats(earlier)
		if err != nil {
			return 0, err
		}
		from[k] = node
	}
	switch o := s.Op.(type) {
	case *op.Scale:
		return l.add(s, &op.Scale32{Step: *o}, from...), nil
	case *op.Scale32, *op.Select:
		return l.add(s, o, from...), nil
	case *op.Clip:
		if !s.afterMark {
			return l.add(s, o, from...), nil
		}
	}
	if limits, ok := s.limits(); ok && !s.afterMark {
		return l.add(s, &op.Clip{Limits: slices.Repeat([]models.Interval{limits}, s.width)}, from...), nil
	}
	if s.afterMark {
		return 0, s.refuse("has outputs that are not quantised, and %w", ErrFloat)
	}
	return 0, s.refuse("has inputs that are not quantised, and %w", ErrFloat)
}

// floats is the node of a step outside the codes. One that only copies has waited until now.
func (l *lowering) floats(i int) (node int, err error) {
	if i > 0 && l.nodes[i] == 0 {
		l.nodes[i], err = l.outside(&l.steps[i])
	}
	return l.nodes[i], err
}

// coded is the node that holds a step's values, which must be codes.
func (l *lowering) coded(reader *step, operand int) (int, models.Coding, error) {
	i := reader.From[operand]
	c, ok := l.unmarked(i)
	if !ok {
		return 0, c, reader.refuse("has inputs that are not quantised, and %w", ErrFloat)
	}
	if l.nodes[i] > 0 {
		return l.nodes[i], c, nil
	}
	node, err := l.codes(i, target{Mark: Mark{Quantise: op.Quantise{To: c}}, limits: models.Everything()})
	return node, c, err
}

// unmarked is the coding of a step whose values are codes even if no mark says so, as after a ReLU of codes.
func (l *lowering) unmarked(i int) (models.Coding, bool) {
	s := &l.steps[i]
	limits, clips := s.limits()
	if l.nodes[i] > 0 || len(s.From) != 1 || !clips && !s.copies() {
		return l.Coding(l.nodes[i])
	}
	c, ok := l.unmarked(s.From[0])
	isCode := func(x float64) bool { return c.Value(c.Code(x)) == x }
	return c, ok && (!clips || isCode(limits.Clamp(c.Range().Lo)) && isCode(limits.Clamp(c.Range().Hi)))
}

func (l *lowering) codedPair(reader *step) (nodes [2]int, codings [2]models.Coding, err error) {
	if len(reader.From) != len(nodes) {
		return nodes, codings, reader.refuse("does not take two whole tensors, which is all that is supported on codes")
	}
	for k := 0; k < len(nodes) && err == nil; k++ {
		nodes[k], codings[k], err = l.coded(reader, k)
	}
	return nodes, codings, err
}

// codes returns a node that holds the target's codes of step i.
func (l *lowering) codes(i int, t target) (node int, err error) {
	t.Width = l.steps[i].width
	if earlier, ok := l.served[request{i, t}]; ok {
		return earlier, nil
	}
	if len(l.served) > requestsPerStep*len(l.steps) {
		return 0, l.steps[i].refuse("has its values quantised in more ways than the limit of %d for each operator of the network", requestsPerStep)
	}
	node, err = l.serve(i, t)
	l.served[request{i, t}] = node
	return node, err
}

func (l *lowering) serve(i int, t target) (int, error) {
	s := &l.steps[i]
	limits, clips := s.limits()
	switch {
	case !s.afterMark && (i == 0 || l.nodes[i] > 0 || t.clips()):
		return l.enter(i, t)
	case l.nodes[i] > 0:
		return l.lookUp(i, t)
	case s.copies():
		return l.copied(s, t)
	case clips && l.nodes[s.From[0]] == 0:
		t.limits = models.Interval{Lo: t.limits.Clamp(limits.Lo), Hi: t.limits.Clamp(limits.Hi)}
		return l.codes(s.From[0], t)
	}
	switch o := s.Op.(type) {
	case *op.Dense, *op.Conv, *op.AvgPool:
		if l.summed[i] {
			return 0, s.refuse("has its outputs quantised in more than one way, which no integer kernel does")
		}
		l.summed[i] = true
		return l.sum(s, t)
	case *op.Add:
		return l.addition(s, o, t)
	case *product:
		return l.product(s, t)
	}
	return l.lookUp(i, t)
}

// enter quantises floats.
func (l *lowering) enter(i int, t target) (int, error) {
	from, err := l.floats(i)
	s := &l.steps[i]
	if t.clips() {
		from = l.add(s, &op.Clip{Limits: slices.Repeat([]models.Interval{t.limits}, s.width)}, from)
	}
	return l.add(s, &t.Quantise, from), err
}

// copied quantises what a step copies, since that gives the same codes as quantising the copies.
func (l *lowering) copied(s *step, t target) (int, error) {
	if pads, ok := s.Op.(*op.Select); ok && !t.limits.Contains(0) && slices.Contains(pads.From, op.Zero) {
		return 0, s.refuse("pads values that are not quantised, and %w", ErrFloat)
	}
	from := make([]int, len(s.From))
	for k, earlier := range s.From {
		node, err := l.codes(earlier, t)
		if err != nil {
			return 0, err
		}
		from[k] = node
	}
	return l.add(s, s.Op, from...), nil
}
