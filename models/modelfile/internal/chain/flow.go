package chain

import (
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// Flow is a value computed from the model's input: an operation, and the flow that it acts on.
//
// Its elements are always the samples one after another, each with its features in order, so a
// reshape changes nothing but the shape. The builder checks that each operation covers one sample.
type Flow struct {
	graph     *Graph
	parent    *Flow
	op        any // one of the types below, or nil where only the shape changes
	shape     []int
	byColumns bool        // a matrix whose transpose has the layout described above
	kind      tensor.Type // of the elements, or a coarser one; empty while only the caller's input decides it
	spelling
}

type (
	dense struct {
		name         string
		weight, bias *tensor.Tensor // out × in; bias may be nil
	}
	radial struct {
		name           string
		centres, sigma *tensor.Tensor
	}
	// scaling is arithmetic with constants that repeat along the elements.
	scaling struct {
		operator Operator
		values   []float64
		source   string  // for the assumptions; empty for plain arithmetic
		drift    float64 // the largest relative error of the values, as the file computes with them
	}
	activation models.Activation
	// unrecorded marks a place where code that the file does not hold may apply an activation.
	unrecorded struct{ module string }
	softmax    struct {
		head  models.Softmax
		group int
	}
	// decision turns scores into the index of the top class.
	decision struct{ group int }
	// bothClasses turns a probability p into the pair 1 − p, p.
	bothClasses struct{}
)

// Shape is the flow's shape, in which [Batch] and [AnyWidth] may appear.
func (f *Flow) Shape() []int { return f.shape }

func (f *Flow) then(op any) *Flow {
	return (&Flow{graph: f.graph, parent: f, op: op, shape: f.shape, byColumns: f.byColumns}).as(f.kind)
}

func (f *Flow) thenShaped(op any, shape []int) *Flow {
	if tensor.Count(shape) == 0 {
		refusal.Raise("a value has the shape %s, which holds nothing", describe(shape))
	}
	return (&Flow{graph: f.graph, parent: f, op: op, shape: shape}).as(f.kind)
}

func (f *Flow) requireRows(what string) {
	if f.byColumns {
		refusal.Raise("%s follows a transpose, so it would mix the rows of a batch", what)
	}
}

// layerShape is the shape after a layer acts on the last axis.
func (f *Flow) layerShape(name string, weight *tensor.Tensor) []int {
	f.requireRows("a layer")
	if weight.Rank() != 2 || weight.Count() == 0 || weight.FromBatch {
		refusal.Raise("layer %.80q has weights of shape %v, which is not a fully connected layer's matrix", name, weight.Shape)
	}
	last := len(f.shape) - 1
	if last < 0 || f.shape[last] != weight.Shape[1] && f.shape[last] != AnyWidth {
		refusal.Raise("layer %.80q takes %d values but gets the shape %s: the layers do not form a chain",
			name, weight.Shape[1], describe(f.shape))
	}
	return append(slices.Clone(f.shape[:last]), weight.Shape[0])
}

// Linear applies a matrix of out × in weights to the last axis. The bias may be nil.
func (f *Flow) Linear(name string, weight, bias *tensor.Tensor) *Flow {
	shape := f.layerShape(name, weight)
	if bias != nil && (!slices.Equal(bias.Shape, weight.Shape[:1]) || bias.FromBatch) {
		return f.Linear(name, weight, nil).withConstant(Add, bias)
	}
	return f.thenShaped(dense{name, weight, bias}, shape).meets(weight, bias)
}

// Radial applies Gaussian basis functions exp(−‖x − c‖²/σ) to the last axis.
func (f *Flow) Radial(name string, centres, sigma *tensor.Tensor) *Flow {
	shape := f.layerShape(name, centres)
	if !slices.Equal(sigma.Shape, centres.Shape[:1]) {
		refusal.Raise("layer %.80q has %d centres but sigma has the shape %v", name, centres.Shape[0], sigma.Shape)
	}
	return f.thenShaped(radial{name, centres, sigma}, shape).meets(centres, sigma)
}

// Activate applies an activation to every element.
func (f *Flow) Activate(a models.Activation) *Flow {
	if (a.Kind == models.LeakyReLU || a.Kind == models.ELU) && a.Alpha == 0 {
		a = models.NewActivation(models.ReLU)
	}
	if a.Kind == models.ReLU || a.Kind == models.ReLU6 {
		return f.Clip(0, a.Range().Hi)
	}
	if err := a.Validate(); err != nil {
		refusal.Raise("%w", err)
	}
	return f.then(activation(a))
}

// Unrecorded marks a place where the model's code may apply an activation that the file does not
// record. A module, if named, is one that certainly computes something there.
func (f *Flow) Unrecorded(module string) *Flow { return f.then(unrecorded{module}) }

// group is the size of the axes from…to−1, after which only single axes may follow.
func (f *Flow) group(what string, from, to int) int {
	if f.byColumns && from == 0 && to == 1 {
		return f.shape[0]
	}
	if f.byColumns || tensor.Count(f.shape[to:]) != 1 {
		refusal.Raise("%s runs over axis %d of the shape %s, not over one row's outputs", what, from, describe(f.shape))
	}
	return tensor.Count(f.shape[from:to])
}

// Softmax applies a softmax or log-softmax over the axes from…to−1.
func (f *Flow) Softmax(head models.Softmax, from, to int) *Flow {
	return f.then(softmax{head, f.group(string(head), from, to)})
}

// SoftmaxAlong applies a softmax or log-softmax along one axis.
func (f *Flow) SoftmaxAlong(head models.Softmax, axis int) *Flow {
	axis = tensor.Axis(axis, len(f.shape))
	return f.Softmax(head, axis, axis+1)
}

// ArgMax replaces the scores along an axis by the index of the largest.
func (f *Flow) ArgMax(axis int) *Flow {
	axis = tensor.Axis(axis, len(f.shape))
	shape := slices.Clone(f.shape)
	shape[axis] = 1
	return f.thenShaped(decision{f.group("argmax", axis, axis+1)}, shape)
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

// Norm is a batch normalisation's tensors. Weight and Bias may be nil.
type Norm struct {
	Name                         string
	Mean, Variance, Weight, Bias *tensor.Tensor
	Eps                          float64
}

// RequireStatistics refuses a normalisation that would use the batch's own.
func (n Norm) RequireStatistics() {
	if n.Mean == nil || n.Variance == nil {
		refusal.Raise("BatchNorm %.80q keeps no running statistics, so each row's output depends on the rest of its batch", n.Name)
	}
}

// BatchNorm normalises axis 1 with running statistics.
func (f *Flow) BatchNorm(n Norm) *Flow {
	n.RequireStatistics()
	if len(f.shape) < 2 {
		refusal.Raise("BatchNorm %.80q gets the shape %s, which has no axis of features", n.Name, describe(f.shape))
	}
	channels := slices.Repeat([]int{1}, len(f.shape)-1)
	channels[0] = -1
	deviation := n.Variance.Combine(f.graph.Scalar(n.Eps), tensor.Plus).Apply(math.Sqrt, false)
	source := "BatchNorm " + refusal.List([]string{n.Name}) + ", with its running statistics,"
	operators := []Operator{Subtract, Divide, Multiply, Add}
	for i, operand := range []*tensor.Tensor{n.Mean, deviation, n.Weight, n.Bias} {
		if operand == nil {
			continue
		}
		if operand.Count() != f.shape[1] && f.shape[1] != AnyWidth {
			refusal.Raise("BatchNorm %.80q has %d features but gets the shape %s", n.Name, operand.Count(), describe(f.shape))
		}
		f = f.scale(operators[i], operand.Reshape(channels...), source)
	}
	return f
}
