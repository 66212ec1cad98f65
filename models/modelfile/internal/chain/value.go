package chain

import (
	"math"
	"strings"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// Value is a *[Flow] or a constant *[tensor.Tensor]. Operations on constants alone are computed at once.
type Value any

// AsFlow returns a value that must depend on the input.
func AsFlow(v Value) *Flow {
	f, ok := v.(*Flow)
	if !ok {
		refusal.Raise("an operand that should depend on the model's input does not")
	}
	return f
}

// AsConstant returns a value that must not depend on the input. It is nil for nil.
func AsConstant(v Value) *tensor.Tensor {
	t, ok := v.(*tensor.Tensor)
	if f, flows := v.(*Flow); flows && f.parent == nil && f.graph.inputs > 1 {
		refusal.Raise("the input %.80q is used as a weight or a setting: export the model with its weights", f.name)
	}
	if !ok && v != nil {
		refusal.Raise("a weight or a setting is not a constant tensor, as in attention or a gate, which is not supported")
	}
	return t
}

// Required is [AsConstant] for an operand that may not be left out.
func Required(v Value) *tensor.Tensor {
	if v == nil {
		refusal.Damaged("an operand is missing")
	}
	return AsConstant(v)
}

// ShapeOf returns a value's shape.
func ShapeOf(v Value) []int {
	if f, ok := v.(*Flow); ok {
		return f.closed()
	}
	return Required(v).Shape
}

// TypeOf returns the type of a value's elements. It is empty for an input that the file does not describe.
func TypeOf(v Value) tensor.Type {
	if f, ok := v.(*Flow); ok {
		return f.kind
	}
	return Required(v).Type
}

// Reshape gives a value another shape, of which one size may be −1.
func Reshape(v Value, shape []int) Value {
	if f, ok := v.(*Flow); ok {
		return f.Reshape(shape)
	}
	return Required(v).Reshape(shape...)
}

// Permute reorders a value's axes.
func Permute(v Value, order []int) Value {
	if f, ok := v.(*Flow); ok {
		return f.Permute(order)
	}
	return Required(v).Permute(order)
}

// Sum adds along the listed axes, or along all if none is listed.
func Sum(v Value, axes []int, keep bool) Value {
	if len(axes) == 0 {
		axes = Axes(len(ShapeOf(v)))
	}
	if f, ok := v.(*Flow); ok {
		return f.Reduce(Total, axes, keep)
	}
	sums := Required(v).Sum(axes)
	if keep {
		return sums
	}
	return sums.Reshape(Squeezed(sums.Shape, axes)...)
}

// Norm is the Euclidean length along the axes, as for [Sum].
func (g *Graph) Norm(v Value, axes []int, keep bool) Value {
	if f, ok := v.(*Flow); ok {
		if _, ok := f.op.(offsets); !ok {
			Unsupported("normalize")
		}
	}
	return Unary("sqrt", Sum(Binary(Power, v, g.Scalar(2)), axes, keep))
}

// Axes lists 0…rank−1.
func Axes(rank int) []int {
	axes := make([]int, rank)
	for i := range axes {
		axes[i] = i
	}
	return axes
}

var operators = map[Operator]func(a, b float64) float64{
	Add: tensor.Plus, Subtract: tensor.Minus, Multiply: tensor.Times, Divide: tensor.Over,
	Power: math.Pow, Maximum: math.Max, Minimum: math.Min,
}

var tests = map[Operator]func(a, b float64) bool{
	Greater: func(a, b float64) bool { return a > b },
	AtLeast: func(a, b float64) bool { return a >= b },
	Less:    func(a, b float64) bool { return a < b },
	AtMost:  func(a, b float64) bool { return a <= b },
	Equal:   func(a, b float64) bool { return a == b },
	Unequal: func(a, b float64) bool { return a != b },
}

// Integer reports whether a value holds whole numbers, and not floats.
func Integer(v Value) bool {
	if f, ok := v.(*Flow); ok {
		return f.integer()
	}
	return !Required(v).Type.Float()
}

func refuseIntegers() {
	refusal.Raise("the model computes on its input as integers, which round and overflow: cast the input to a float first")
}

// Negate changes the sign of every element.
func (g *Graph) Negate(v Value) Value { return Binary(Multiply, v, g.Of(tensor.Int64, []float64{-1})) }

// Binary computes a ∘ b for every element.
func Binary(operator Operator, a, b Value) Value {
	f, aFlows := a.(*Flow)
	g, bFlows := b.(*Flow)
	switch {
	case (aFlows || bFlows) && Integer(a) && Integer(b):
		refuseIntegers()
	case aFlows && bFlows:
		return f.withFlow(operator, g)
	case aFlows:
		return f.withConstant(operator, Required(b))
	case bFlows:
		return g.fromConstant(operator, Required(a))
	case repeatsOverBatch(Required(a)) || repeatsOverBatch(Required(b)): // compute one row, not all
		row := Binary(operator, Required(a).Unrepeated(), Required(b).Unrepeated())
		return Required(row).Expand(tensor.BroadcastShape(ShapeOf(a), ShapeOf(b)))
	case tests[operator] != nil:
		return Required(a).Compare(Required(b), tests[operator])
	}
	result := Required(a).Combine(Required(b), operators[operator])
	if operator == Add || operator == Subtract {
		result.RefuseCancelled()
	}
	return result
}

func repeatsOverBatch(t *tensor.Tensor) bool {
	return Dynamic(t.Count()) && t.Unrepeated().Count() < t.Count()
}

var functions = map[string]func(float64) float64{
	"exp": math.Exp, "expm1": math.Expm1, "log": math.Log, "log1p": math.Log1p, "erf": math.Erf, "sqrt": math.Sqrt, "abs": math.Abs,
	"rsqrt":      func(v float64) float64 { return 1 / math.Sqrt(v) },
	"reciprocal": func(v float64) float64 { return 1 / v },
}

// IsFunction reports whether [Unary] knows a name.
func IsFunction(name string) bool { return functions[name] != nil }

// Choice picks each element from one of two values, by a third.
func Choice(condition, whenTrue, whenFalse Value) Value {
	if flows(condition) || flows(whenTrue) || flows(whenFalse) {
		return Where(AsFlow(condition), AsFlow(whenTrue), AsFlow(whenFalse))
	}
	return Required(condition).Choose(Required(whenTrue), Required(whenFalse))
}

// Unary applies a function to every element.
func Unary(name string, v Value) Value {
	if f, ok := v.(*Flow); ok {
		return f.apply(name)
	}
	if t := Required(v); name == "abs" {
		return t.Map(t.Type, math.Abs)
	}
	return Required(v).Apply(functions[name], false)
}

// Activate applies an activation to every element.
func Activate(v Value, a models.Activation) Value {
	if f, ok := v.(*Flow); ok {
		return f.Activate(a)
	}
	if t := Required(v); a.Kind == models.ReLU || a.Kind == models.ReLU6 {
		return t.Map(t.Type, a.Eval)
	}
	return Required(v).Apply(a.Eval, true)
}

// LayerName is the name of the layer that a weight tensor belongs to.
func LayerName(weight *tensor.Tensor) string { return strings.TrimSuffix(weight.Name, ".weight") }

// MatMul is the matrix product, as NumPy defines it.
func MatMul(a, b Value) Value {
	if f, ok := a.(*Flow); ok {
		weight := Required(b)
		if rank := weight.Rank(); rank > 2 && tensor.Count(weight.Shape[:rank-2]) == 1 {
			f, weight = f.Reshape(ranked(f.shape, max(rank, len(f.shape)))), weight.Reshape(weight.Shape[rank-2:]...)
		}
		if weight.Rank() == 1 {
			sums := f.Linear(LayerName(weight), weight.Reshape(1, -1), nil)
			return sums.Reshape(Squeezed(sums.shape, []int{-1}))
		}
		return f.Linear(LayerName(weight), weight.Transpose(), nil)
	}
	weight := Required(a)
	f, ok := b.(*Flow)
	switch {
	case !ok:
		return weight.Product(Required(b))
	case len(f.shape) < 2:
		return f.Linear(LayerName(weight), weight, nil)
	}
	swap := Swapped(len(f.shape), -1, -2)
	return f.Permute(swap).Linear(LayerName(weight), weight, nil).Permute(swap)
}

// Swapped is the order of axes in which two have changed places.
func Swapped(rank, a, b int) []int {
	order := Axes(rank)
	a, b = tensor.Axis(a, rank), tensor.Axis(b, rank)
	order[a], order[b] = b, a
	return order
}

// Gemm is alpha·a·b + beta·c, where c may be nil.
func (g *Graph) Gemm(a, b, c Value, alpha, beta float64) Value {
	scaled := func(v Value, factor float64) Value {
		if factor == 1 {
			return v
		}
		return Binary(Multiply, v, g.Scalar(factor))
	}
	product := scaled(MatMul(a, b), alpha)
	if c == nil || beta == 0 {
		return product
	}
	return Binary(Add, product, scaled(c, beta))
}

// Dropout passes a value on, unless the graph was saved in a way that keeps dropout running.
func (g *Graph) Dropout(v Value, active bool) Value {
	if active {
		refusal.Raise("the graph was saved in training mode, so its dropout makes the outputs random: call model.eval() before exporting")
	}
	g.Assume("Dropout is left out, as in eval mode.")
	return v
}
