package chain

import (
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// Flow is a value computed from the model's inputs: an operation, and the flows that it acts on.
// Its shape is the one that it has in the file, with any batch.
type Flow struct {
	graph  *Graph
	input  *input // that its first operands lead back to
	parent *Flow
	others []*Flow // the operands after the first
	op     any     // nil for an input, or where only the shape or the type changes
	name   string
	shape  []int
	kind   tensor.Type // of the elements, or a coarser one; empty while only the caller's input decides it
	spelling
	weighed bool  // a layer comes before it
	literal *Flow // what a curve means if it spells no activation

	// The builder finds where the batch lies in the shape.
	run    int   // how many elements of one sample follow one another, before those of the next
	sample []int // the shape without the batch
}

type (
	dense struct {
		weight, bias *tensor.Tensor // out × in; bias may be nil
	}
	activation models.Activation
	// unrecorded marks a place where code that the file does not hold may apply an activation.
	unrecorded struct{ module string }
	// decision turns scores into the index of the top class.
	decision struct{ axis int }
	// bothClasses turns a probability p into the pair 1 − p, p.
	bothClasses struct{ axis int }
)

// Shape is the flow's shape, in which [Batch] and [AnyWidth] may appear.
func (f *Flow) Shape() []int { return f.shape }

// Label names the operations and inputs that lead to a value and have no name yet.
func Label(v Value, name string) {
	f, _ := v.(*Flow)
	for ; f != nil && f.name == "" && name != ""; f = f.parent {
		f.name = name
	}
}

func (f *Flow) then(op any) *Flow { return f.thenShaped(op, f.shape) }

func (f *Flow) thenShaped(op any, shape []int) *Flow {
	if tensor.Count(shape) == 0 {
		refusal.Raise("a value has the shape %s, which holds nothing", describe(shape))
	}
	f.input.learn(f.shape, shape)
	return (&Flow{graph: f.graph, input: f.input, parent: f, op: op, shape: shape, weighed: f.weighed}).as(f.kind)
}

// with gives a new flow its further operands.
func (f *Flow) with(others ...*Flow) *Flow {
	precision := f.precision
	for _, other := range others {
		precision, f.weighed = coarser(precision, other.kind.Precision()), f.weighed || other.weighed
	}
	f.others = others
	if precision == f.precision {
		return f
	}
	return f.as(tensor.Type(precision))
}

func (f *Flow) operands() []*Flow {
	if f.parent == nil {
		return nil
	}
	return append([]*Flow{f.parent}, f.others...)
}

// layer makes a new flow a layer with weights. Some of the tensors may be nil.
func (f *Flow) layer(name string, tensors ...*tensor.Tensor) *Flow {
	f.name, f.weighed = name, true
	return f.meets(tensors...)
}

// into checks that a matrix can act on the last axis. It returns the flow that the matrix takes, and the shape that it gives.
func (f *Flow) into(name string, weight *tensor.Tensor) (*Flow, []int) {
	if weight.Rank() != 2 || weight.Count() == 0 || weight.FromBatch {
		refusal.Raise("layer %.80q has weights of shape %v, which is not a fully connected layer's matrix", name, weight.Shape)
	}
	f = f.endingIn(weight.Shape[1:])
	last := len(f.shape) - 1
	if last < 0 || f.shape[last] != weight.Shape[1] {
		f.tryOneRow(last >= 0 && Dynamic(f.shape[last]))
		refusal.Raise("layer %.80q takes %d values but gets the shape %s: the layers do not form a chain",
			name, weight.Shape[1], describe(f.shape))
	}
	return f, append(slices.Clone(f.shape[:last]), weight.Shape[0])
}

// Linear applies a matrix of out × in weights to the last axis. The bias may be nil.
func (f *Flow) Linear(name string, weight, bias *tensor.Tensor) *Flow {
	f, shape := f.into(name, weight)
	if bias != nil && (!slices.Equal(bias.Shape, weight.Shape[:1]) || bias.FromBatch) {
		return f.Linear(name, weight, nil).withConstant(Add, bias)
	}
	return f.thenShaped(dense{weight, bias}, shape).layer(name, weight, bias)
}

// Activate applies an activation to every element.
func (f *Flow) Activate(a models.Activation) *Flow {
	if (a.Kind == models.LeakyReLU || a.Kind == models.ELU) && a.Alpha == 0 {
		a = models.NewActivation(models.ReLU)
	}
	switch {
	case a.Kind == models.ReLU || a.Kind == models.ReLU6:
		return f.Clip(0, a.Range().Hi)
	case a.Kind == models.LeakyReLU && a.Alpha < 0:
		return f.then(prelu{f.constant(f.graph.Scalar(a.Alpha))})
	case a.Kind == models.Tanh && f.uncast().op == activation(models.NewActivation(models.Softplus)):
		return f.uncast().parent.then(mishGate).standsFor(f.uncast().parent, f).meaning(f.then(activation(a)))
	}
	if err := a.Validate(); err != nil {
		refusal.Raise("%w", err)
	}
	return f.then(activation(a))
}

// meaning says what a new flow stands for if it turns out to be no part of an activation.
func (f *Flow) meaning(literal *Flow) *Flow {
	f.literal = literal
	return f
}

// Unrecorded marks a place where the model's code may apply an activation that the file does not
// record. A module, if named, is one that certainly computes something there.
func (f *Flow) Unrecorded(module string) *Flow { return f.then(unrecorded{module}) }

// ArgMax replaces the scores along an axis by the index of the largest.
func (f *Flow) ArgMax(axis int) *Flow {
	f, axis = f.sized("argmax"), tensor.Axis(axis, len(f.shape))
	return f.thenShaped(decision{axis}, resized(f.shape, axis, 1))
}

// Decided reports whether the flow holds class indices, as [Flow.ArgMax] gives them.
func (f *Flow) Decided() bool {
	for f.op == nil && f.parent != nil {
		f.graph.Spend(1)
		f = f.parent
	}
	_, ok := f.op.(decision)
	return ok
}
