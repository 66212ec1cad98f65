package chain

import (
	"cmp"
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
)

var sigmoid = models.NewActivation(models.Sigmoid)

func refuseAfterHead() {
	refusal.Raise("the model goes on computing after a softmax or a choice of class, as in attention, and those are only supported at its very end")
}

// function is the activation that a flow applies, if any.
func (f *Flow) function() (models.Activation, bool) {
	switch o := f.op.(type) {
	case activation:
		return models.Activation(o), o.Kind != models.Identity
	case clip:
		return o.activation()
	}
	return models.Activation{}, false
}

// tailOf lists the flows that follow the logits: a final activation or softmax, any scaling and
// reordering after it, and a choice of class.
func tailOf(output *Flow) []*Flow {
	var path []*Flow
	length := 0
	for f, more := output, true; more && f.parent != nil; f = f.parent {
		path = append(path, f)
		switch o := f.op.(type) {
		case nil, permutation, scaling, unrecorded, toFloat32:
		case *lookup:
			if o.Head.Kind != models.Unknown {
				length = len(path)
			}
			more = o.Recodes
		case selection:
			more = !slices.Contains(o.places, op.Zero)
		case decision, bothClasses:
			length = len(path)
		case softmax:
			length, more = len(path), false
		default:
			if _, activates := f.function(); activates {
				length = len(path)
			}
			more = o == activation(models.NewActivation(models.Identity))
		}
	}
	slices.Reverse(path[:length])
	return path[:length]
}

// ending is what the tail has done so far.
type ending struct {
	logits   layout
	file     models.Computation
	scalings []scaling // with a constant for each output
	decided  bool      // by a choice or a pair of classes, which not even scaling may follow
}

// finish makes the last node give the logits, and sets the head.
func (b *builder) finish(logits *Flow, tail []*Flow) {
	b.closeLayer()
	e := &ending{logits: b.layouts[logits]}
	for _, f := range tail {
		b.follow(e, f)
	}
	l := b.ordered(logits, e.logits)
	if l.nodes[0] != len(b.net.Nodes) || len(l.nodes) > 1 || b.node(l).Activation.Kind != models.Identity {
		if len(l.nodes) == 1 && l.nodes[0] > 0 && b.node(l).Activation.Kind == models.Gaussian {
			refusal.Raise("the model ends in a radial layer, and a fully connected one must follow that")
		}
		l.sole = false
		l = b.bare(logits, l)
	}
	last := b.node(l)
	if b.net.Head.None() {
		last.File.Sums = coarser(coarser(last.File.Sums, l.casts), e.file.Activation)
		return
	}
	if b.net.Head.Softmax != "" { // its allowance does not cover the rounding of its logits
		last.File.Sums = coarser(last.File.Sums, l.casts)
	}
	last.File.Activation, last.File.Steepest = coarser(coarser(last.File.Activation, e.file.Activation), l.casts), e.file.Steepest
	b.scaleHead(last, e.scalings)
}

func (b *builder) follow(e *ending, f *Flow) {
	head, width := &b.net.Head, tensor.Count(f.parent.sample)
	e.file.Activation = coarser(e.file.Activation, f.precision)
	switch o := f.op.(type) {
	case nil:
	case unrecorded:
		o.refuseModule()
	case permutation, selection:
		moves := b.moves(f)
		if e.decided || head.Softmax != "" && !slices.Equal(slices.Sorted(slices.Values(moves)), Axes(width)) {
			refusal.Raise("the model keeps only some of the probabilities of its classes, which is not supported: export it with all of them")
		}
		e.logits = b.moved(e.logits, moves)
		for i := range e.scalings {
			e.scalings[i].values = picked(e.scalings[i].values, moves)
		}
	case scaling:
		if e.decided {
			refuseAfterHead()
		}
		if !o.idle() {
			c := o.within(f)
			o.values = picked(c.values, b.spread(c.shape, f.sample))
			e.scalings = append(e.scalings, o)
		}
	case softmax:
		if group := tensor.Count(f.sample[o.from:o.to]); group != width || group == 1 {
			refusal.Raise("%s runs over %d values and the last layer has %d outputs: it must cover one row's outputs, at least two", o.head, group, width)
		}
		head.Softmax, e.file.Steepest = o.head, f.steepest
		if o.integer != nil {
			head.Integer = o.integer
		}
	case *lookup, toFloat32:
		b.followCodes(f)
	case bothClasses:
		if width != 1 || len(e.scalings) > 0 || e.decided {
			refusal.Raise("probabilities are joined with their complements, which is only supported for one output")
		}
		e.decided = true
	case decision:
		keepsOrder := head.Activation.Kind == models.Unknown || head.Activation.Kind == models.Sigmoid
		if !keepsOrder || len(e.scalings) > 0 || f.parent.sample[o.axis] != width || width == 1 {
			refusal.Raise("argmax does not pick the top class of the last layer's %d outputs", width)
		}
		b.graph.Record.Task, e.decided = models.Classification, true
	default:
		if a, activates := f.function(); activates {
			head.Activation, e.file.Steepest = a, f.steepest
		}
	}
}

// scaleHead composes the arithmetic after the head into one factor and one shift for each output.
func (b *builder) scaleHead(last *models.Node, scalings []scaling) {
	if len(scalings) == 0 {
		return
	}
	width := last.Width()
	// The sizes are the shifts as they would be if nothing in them cancelled.
	scale, shift, sizes := slices.Repeat([]float64{1}, width), make([]float64, width), make([]float64, width)
	// The most that the values so far have since grown, and shrunk. A factor of 0 leaves nothing to compare with.
	grown, shrunk := slices.Clone(scale), slices.Clone(scale)
	for _, s := range scalings {
		for i, v := range s.values {
			switch s.operator {
			case Add:
				shift[i] += v
			case Subtract:
				shift[i] -= v
			case Multiply:
				scale[i], shift[i] = scale[i]*v, shift[i]*v
			default:
				scale[i], shift[i] = scale[i]/v, shift[i]/v
			}
			if !s.multiplies() {
				sizes[i] += math.Abs(v)
				continue
			}
			sizes[i] *= s.factor(v)
			factor := cmp.Or(s.factor(v), 1)
			grown[i], shrunk[i] = max(1, grown[i]*factor), max(1, shrunk[i]/factor)
		}
	}
	if tensor.FirstNotFinite(slices.Concat(scale, shift)) >= 0 {
		refusal.Raise("the scaling after the final %s is not finite: is a deviation zero?", b.net.Head.Name())
	}
	b.countSteps(last, scalings, max(slices.Max(grown), slices.Max(shrunk)))
	b.net.Head.Scale, b.net.Head.Shift, last.File.HeadConstants = unlessAll(scale, 1), unlessAll(shift, 0), unlessAll(sizes, 0)
}

func unlessAll(values []float64, neutral float64) []float64 {
	if slices.ContainsFunc(values, func(v float64) bool { return v != neutral }) {
		return values
	}
	return nil
}
